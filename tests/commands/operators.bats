#!/usr/bin/env bats
# PyTorch operators and modules: real CPU operators that launch on the fake GPU, at 400 W.
# tests/fakes/fake_torch.py has the kernels. --detail makes every launch labelled.
load common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    use_fake_gpu
    write_fake_model
    PYTHON=$BUILD/python-env/bin/python PROGRAM=$SOURCE/tests/fakes/fake_torch.py
}

needs_torch() {
    [ -x "$PYTHON" ] || skip "needs the Python environment that ./bootstrap check creates"
}

# usage: record_mode MODE STEPS
record_mode() {
    needs_torch
    kernwatt predict --model fake.json --by module --detail 600 -- "$PYTHON" "$PROGRAM" "$@" >output
}

# Prints operator, pass, module and launches for the modules that match the pattern.
list_operators() {
    query_db "select operator, pass, module, sum(launches) from operators where module glob '$1'
              group by 1, 2, 3 order by 3, 1, 2 desc" | paste -sd,
}

find_line() {
    grep -n -F -m 1 "$1" "$PROGRAM" | cut -d: -f1
}

# usage: sum_predicted COLUMN OPTION...
sum_predicted() {
    kernwatt predict --model fake.json --format json "${@:2}" >rows.json
    query_db "select sum(value ->> '$1') from json_each(readfile('rows.json'))"
}

@test "each launch gets its operator, module and line, and backward ones those of the forward operator" {
    record_mode thread 10
    assert_equal "$(list_operators 'layers.3*')" "aten::tanh|forward|layers.3.mlp|10,aten::tanh|backward|layers.3.mlp|10,aten::linear|forward|layers.3.mlp.down|10,aten::linear|backward|layers.3.mlp.down|20,aten::linear|forward|layers.3.mlp.up|10,aten::linear|backward|layers.3.mlp.up|20"
    assert_equal "$(query_db "select distinct source from operators where root = 'Net'")" "$PROGRAM:$(find_line "the line of Mlp")"
    assert_equal "$(query_db "select operator, module, launches from operators where root = 'SGD'")" "aten::add_||120"
    assert_near "$(query_db "select energy_j from modules where module = 'layers.3.mlp.down'")" 4.8 2
    assert_equal "$(query_db "select depth, launches, round(total_time_s, 4) from modules where module = 'layers.3'")" "2|0|0.028"
    assert_equal "$(cat output)" "$("$PYTHON" "$PROGRAM" thread 10)"

    local run_j view grouping
    run_j=$(query_db "select predicted_energy_j from runs")
    for view in operators modules; do
        assert_near "$(query_db "select sum(energy_j) from $view")" "$run_j" 0.001
    done
    for grouping in operator module; do
        assert_near "$(sum_predicted energy_j --by $grouping)" "$run_j" 0.001
        assert_equal "$(sum_predicted launches --by $grouping)" 470
    done
    run -0 kernwatt predict --model fake.json --by operator --explain
    assert_output_contains "aten::linear  backward" bound_by
}

@test "a range has only the operators that ran in it; labels are exported, merged and deleted" {
    record_mode ranges 5
    run -0 --separate-stderr kernwatt predict --model fake.json --by operator --range forward --format csv
    assert_equal "$(cut -d, -f1,2,6 <<<"$output" | paste -sd' ')" "operator,pass,launches aten::linear,forward,40 aten::tanh,forward,20 ,,"
    kernwatt export --model fake.json -o run.folded
    assert_equal "$(grep 'layers.3;mlp;down' run.folded | cut -d' ' -f1 | paste -sd' ')" \
        "Net;layers.3;mlp;down;aten::linear forward;Net;layers.3;mlp;down;aten::linear;gemm"
    assert_near "$(awk '{ sum += $NF } END { print sum / 1e6 }' run.folded)" "$(query_db "select predicted_energy_j from runs")" 0.01

    local query="select count(*), round(sum(energy_j), 6) from operators"
    kernwatt import --db merged.db "$EXAMPLES/h100-resnet.kwcap"
    kernwatt merge --db merged.db kernwatt.db
    assert_equal "$(sqlite3 merged.db "$query")" "$(query_db "$query")"
    assert_equal "$(sum_predicted launches --db merged.db --run 2 --by module)" 235
    kernwatt delete 1
    assert_equal "$(query_db "select count(*) from label union select count(*) from label_mix union select count(*) from mix_label
                              union select count(*) from slice_mix union select count(*) from label_prediction")" 0
}

@test "a checkpointed forward pass that is repeated goes to its own modules" {
    record_mode checkpoint-reentrant 5
    assert_equal "$(list_operators 'layers.1.mlp.*')" "aten::linear|forward|layers.1.mlp.down|5,aten::linear|backward|layers.1.mlp.down|15,aten::linear|forward|layers.1.mlp.up|5,aten::linear|backward|layers.1.mlp.up|15"
    rm kernwatt.db
    record_mode checkpoint 5
    assert_equal "$(list_operators 'layers.1.mlp')" "aten::tanh|forward|layers.1.mlp|5,aten::tanh|backward|layers.1.mlp|10"
}

@test "a custom autograd function, a collective and a launch outside any operator get their module" {
    record_mode extension 5
    assert_equal "$(list_operators 'layers.1*')" "Fused|forward|layers.1.mlp|5,Fused|backward|layers.1.mlp|5,direct launch|forward|layers.1.mlp|5"
    assert_equal "$(query_db "select pass, module, launches from operators where operator = 'c10d_fake::allreduce'")" "backward|layers.2.mlp.up|5"
}

@test "a compiled module is one region, and is compiled once, as a full graph" {
    record_mode compile 5
    assert_equal "$(list_operators 'layers.1*')" "torch.compile(forward)|forward|layers.1|15,torch.compile(forward)|backward|layers.1|25"
    assert_equal "$(head -1 output)" "graphs 1"
    assert_sql_true "$(query_db "select count(*) from modules where root = 'compilation'") = 1"
}

@test "a CUDA graph goes to the module and the line that were captured" {
    record_mode graph 5
    assert_equal "$(query_db "select root, module, source, launches from operators where operator = 'CUDA graph'")" \
        "Net|layers.2|$PROGRAM:$(find_line cuStreamEndCapture)|5"
}

@test "only a sample is labelled within the overhead, and it stands for all iterations" {
    needs_torch
    run -0 kernwatt record --operators --overhead 0.01 --capture run.kwcap -- "$PYTHON" "$PROGRAM" brief 1500
    assert_equal "$(query_db "select sum(launches) from operators where kind <> 'operator'")" ""
    local layer
    for layer in 0 3; do
        assert_near "$(query_db "select launches from operators where module = 'layers.$layer.mlp' and pass = 'forward'")" 1500 2
    done
    assert_sql_true "$("$PYTHON" - <<'EOF'
import gzip, struct
data, offset, count = gzip.open("run.kwcap").read(), 0, 0
while offset < len(data):
    kind, size = struct.unpack_from("<II", data, offset)
    offset, count = offset + 8 + size, count + (kind == 61) * size // 8  # KW_REC_LABELLED_CALLS
print(count)
EOF
) < 47 * 1500 / 2"
}

@test "a forked child and the program's own sitecustomize are undisturbed" {
    mkdir site
    echo 'print("customised", flush=True)' >site/sitecustomize.py
    PYTHONPATH=site record_mode fork 3
    assert_equal "$(head -1 output)" customised
    assert_equal "$(query_db "select complete, sum(o.launches) from runs, operators o")" "1|141"
}

@test "a program without PyTorch runs, and has no operators" {
    run -1 kernwatt predict --model fake.json --by module -- fake-steps 3
    assert_output_contains "run 1 has no PyTorch operators"
    assert_equal "$(query_db "select complete, (select count(*) from notes) from runs")" "1|0"
    run -2 kernwatt predict --model fake.json --by operator --exact -- fake-steps 3
    assert_output_contains "--exact cannot be combined with --operators"
}

@test "an H100's eager, compiled, graph and Triton launches have labels that add up to the run" {
    kernwatt import "$DATA/h100-operators.kwcap"
    kernwatt predict --by module
    assert_equal "$(list_operators 'layers.1.*')" "aten::linear|forward|layers.1.0|10,aten::linear|backward|layers.1.0|48,aten::gelu|forward|layers.1.1|10,aten::gelu|backward|layers.1.1|10"
    assert_equal "$(query_db "select operator, root, sum(launches) from operators
        where operator not glob 'aten::*' and root <> 'compilation' group by 1, 2 order by 1" | paste -sd,)" \
        "CUDA graph|Graphed|60,direct launch|Doubler|10,torch.compile(forward)|Compiled|2472"
    assert_near "$(query_db "select sum(energy_j) from operators")" "$(query_db "select sum(energy_j) from latest_predictions")" 0.001
    kernwatt export --as folded >stacks
    grep -q '^Eager;layers.0;0;aten::linear (backward);' stacks
}
