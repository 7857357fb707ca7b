# usage: write_coarse_model gpm|utilisation
# Writes SOURCE.json, a model of the fake GPU, whose peaks are 1e12 instructions and 2e12 bytes a second.
write_coarse_model() {
    local names=gpm_fp32_cycles,gpm_dram_cycles i b
    [ "$1" = gpm ] || names=unused,nvml_memory_cycles
    {
        echo "device,group,workload,core_mhz,mem_mhz,time_s,power_w,$names"
        for i in 0 2 5 10; do
            [ "$1" = gpm ] || [ $i = 0 ] || break
            for b in 0 3 7 11 16 20; do
                echo "Fake GPU,micro,w$i-$b,1000,2000,1,$((100 + 30 * i + 10 * b)),${i}e8,${b}e8"
            done
        done
    } >"$1.csv"
    kernwatt import --db "$1.db" "$1.csv"
    kernwatt train --db "$1.db" --method nnls -o "$1.json"
}
