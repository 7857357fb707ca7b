#!/usr/bin/env bats
# Which counts a measured power is paired with for training.
load common

# Prints the held-out errors, which change if any training row does.
print_validation() {
    kernwatt validate --format csv
}

@test "tables with both power and counts are not paired by workload name" {
    print_fake_table >first.csv
    kernwatt import first.csv
    expected=$(print_validation)
    # Another study with the same names: other counters, other powers, and one row with no counts.
    print_fake_table | sed 's/sm__inst_executed_realtime.sum/sm_active/; s/dram__bytes_read.sum/dram_active/; s/,0\.5,/,0.5,1/
                      s/\([0-9]\)e10/\1e-3/g; $s/,[^,]*,[^,]*$/,,/' >second.csv
    kernwatt import second.csv
    assert_equal "$(print_validation | grep -v dcgm)" "$expected"
    kernwatt train --method nnls
    assert_equal "$(query_db "select count(*) from residuals join models using (model) group by counter_source")" $'11\n12'
}

@test "a table of power alone is paired with a table of counts alone" {
    print_fake_table | cut -d, -f1-7 >power.csv
    print_fake_table | sed 's/,[0-9]*\.0,/,,/' >counts.csv
    kernwatt import power.csv counts.csv
    run -0 kernwatt train --method nnls
    assert_output_contains "12 rows"
}

@test "runs of one name are paired only if they spend most of their time in the same kernels" {
    use_fake_gpu
    write_fake_model
    kernwatt record --no-counters --name job -- fake-program 1 solve,900,9e8,0 fill,100,1e8,0
    kernwatt record --name job -- fake-program 0.5 other,1000,0,1e9
    kernwatt record --name job -- fake-program 0.5 other,900,0,9e8 fill,100,1e8,0
    run -1 kernwatt validate --model fake.json
    assert_output_contains job "kernels differ"

    # The matching run is further away than the other two.
    kernwatt record --name job -- fake-program 0.5 solve,900,9e8,0 fill,100,1e8,0
    assert_near "$(kernwatt validate --model fake.json --by workload --format json | jq '.[0].power_w')" 400 2
}

@test "real runs of ResNet-50 are paired, and not with another program of the same name" {
    kernwatt import "$DATA/h100-resnet-metered.kwcap" "$DATA/h100-at-limit.kwcap"
    query_db "update observation set workload = 'job'"
    run -1 kernwatt validate --model h100
    kernwatt import "$EXAMPLES/h100-resnet.kwcap"
    query_db "update observation set workload = 'job'"
    assert_near "$(kernwatt validate --model h100 --by workload --format json | jq '.[0].power_w')" \
        "$(query_db "select power_w from measurements")" 7
}

@test "a run records the time in which another process used its GPU" {
    use_fake_gpu
    export FAKE_GPU_NVML=processes CUDA_VISIBLE_DEVICES=0
    kernwatt record --no-counters -- fake-program 0.3 mine,1000,1e8,0
    kernwatt record --no-counters -- sh -c \
        '(sleep 1; env -u CUDA_INJECTION64_PATH fake-program 0.5 foreign,1000,1e9,0) & fake-program 3 mine,1000,1e8,0; wait'
    assert_equal "$(query_db "select run from runs where shared_s > 0.2")" 2
    assert_equal "$(query_db "select count(shared_s) from runs")" 1
}
