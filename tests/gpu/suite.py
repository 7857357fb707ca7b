#!/usr/bin/env python3
"""Measures the benchmark suite on this machine's GPU, and collects the data of the three studies.

usage: suite.py DIRECTORY STEP...

quick     every GPU variant's check, and the speed targets from those brief runs
table     the default suite alone
suite     the default suite, its time, and the speed targets from its steady windows
repeat    the suite again, and how well its joules repeat
host      the host variants, for GPU against multicore by dwarf
models    lu and cg in the four programming models, over size
validate  the suite with counted runs, and the error on it of DIRECTORY/model.json or a new calibration

It needs kernwatt in PATH, and CuPy. Each step leaves STEP.csv in DIRECTORY, and all but the first a
STEP.db without its launches. One whose table is there is not measured again. No setting of the GPU
is changed.
"""

import csv
import io
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

OUTPUT_DIRECTORY = Path(sys.argv[1]).resolve()
# Lanes of fused multiply-add in a multiprocessor, by compute capability.
LANES = {"80": (64, 32), "90": (128, 64)}
MODEL_SIZES = {"lu": [2048, 4096, 8192], "cg": [32, 64, 128]}


def get_output(*arguments):
    return subprocess.run(list(map(str, arguments)), stdout=subprocess.PIPE, text=True).stdout


def parse_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


def run_benchmarks(step, *option_lists):
    """Runs kernwatt bench once for each list of options, and returns the step's right results."""
    path, db = OUTPUT_DIRECTORY / f"{step}.csv", OUTPUT_DIRECTORY / f"{step}.db"
    if not path.exists():
        db.unlink(missing_ok=True)
        start_s = time.monotonic()
        for options in option_lists:
            text = get_output("kernwatt", "bench", "--db", db, "--format", "csv", *options)
        print(f"{step}: {time.monotonic() - start_s:.0f} s")
        if db.exists():
            sqlite3.connect(db).executescript("DELETE FROM launch; VACUUM")
            query = (
                "SELECT b.*, m.core_mhz, m.capped FROM benchmark_results b "
                "LEFT JOIN measurements m USING (run) ORDER BY run"
            )
            text = get_output("kernwatt", "sql", "--db", db, "--format", "csv", query)
        if not text:
            sys.exit(f"{step} gave no results")
        path.write_text(text)
    rows = parse_csv(path.read_text())
    for row in rows:
        speed = (
            f"{float(row['throughput']):10.4g} {row['throughput_unit']:8}" if row["throughput"] else "FAILED"
        )
        power = f"{float(row['power_w']):4.0f} W" if row.get("power_w") else ""
        print(f"  {row['benchmark']:14}{row['variant']:10}{row['size']:>10} {speed} {power}", flush=True)
    return [row for row in rows if row["passed"] == "1"]


def make_library_call(name, n):
    """The library call behind a benchmark, on data of the same kind."""
    import cupy
    import cupyx.cusparse
    import cupyx.scipy.fft
    import cupyx.scipy.linalg
    import cupyx.scipy.sparse

    def make_uniform(*shape):
        return cupy.random.uniform(-1, 1, shape)

    if name in ("gemm", "gemm_fp32"):
        a, b, c = (make_uniform(n, n).astype("f8" if name == "gemm" else "f4") for _ in range(3))
        return lambda: cupy.dot(a, b, out=c)
    if name in ("fft", "fft3d"):
        shape, axes = ((4096, n), (1,)) if name == "fft" else ((n, n, n), (0, 1, 2))
        a, b = (make_uniform(*shape, 2).view("c16").reshape(shape) for _ in range(2))
        plan = cupyx.scipy.fft.get_fft_plan(a, axes=axes)
        return lambda: plan.fft(a, b, cupy.cuda.cufft.CUFFT_FORWARD)
    if name == "lu":
        a, b, linalg = cupy.asfortranarray(make_uniform(n, n)), make_uniform(n), cupyx.scipy.linalg
        return lambda: linalg.lu_solve(linalg.lu_factor(a, check_finite=False), b, check_finite=False)
    if name == "spmv":
        band, lengths = min(n, 65536), cupy.random.randint(8, 41, n)
        starts = cupy.concatenate([cupy.zeros(1, "i8"), lengths.cumsum()])
        entry = cupy.arange(int(starts[-1]))
        row = cupy.searchsorted(starts, entry, side="right") - 1
        within = entry - starts[row] + cupy.random.random(entry.size)
        columns = cupy.clip(row - band // 2, 0, n - band) + within * (band // lengths[row])
        parts = (make_uniform(entry.size), columns.astype("i4"), starts.astype("i4"))
        a, x, y = cupyx.scipy.sparse.csr_matrix(parts, shape=(n, n)), make_uniform(n), make_uniform(n)
        a.has_canonical_format = True
        return lambda: cupyx.cusparse.spmv(a, x, y)
    if name == "reduction":
        return make_uniform(n).sum
    arguments = (cupy.random.random(n) * 2**32).astype("u4")
    return (lambda: arguments.cumsum(dtype="u4")) if name == "scan" else (lambda: cupy.sort(arguments))


def measure_call_time_s(call, seconds):
    import cupy

    start_s, calls = time.perf_counter(), 0
    while not calls or time.perf_counter() - start_s < seconds:
        batch = min(calls + 1, 64)
        for _ in range(batch):
            call()
        cupy.cuda.Device().synchronize()
        calls += batch
    return (time.perf_counter() - start_s) / calls


def print_speed_targets(rows, is_steady):
    import cupy

    native = {row["benchmark"]: row for row in rows if row["variant"] == "native"}
    speed = {name: float(row["throughput"]) for name, row in native.items()}
    if {"triad", "memory_copy"} <= speed.keys():
        print(f"triad: {speed['triad'] / speed['memory_copy']:.1%} of a device copy (target 90%)")

    gpu = cupy.cuda.Device()
    max_mhz = get_output("nvidia-smi", "--query-gpu=clocks.max.sm", "--format=csv,noheader,nounits").split()[
        0
    ]
    for name, lanes in zip(("peak_fp32", "peak_fp64"), LANES.get(gpu.compute_capability, ()), strict=False):
        if name in native:
            mhz = float(native[name].get("core_mhz") or max_mhz)
            peak = 2 * lanes * gpu.attributes["MultiProcessorCount"] * mhz / 1000
            print(f"{name}: {speed[name] / peak:.1%} of the peak at {mhz:.0f} MHz (target 90%)", flush=True)

    for name in ("gemm", "gemm_fp32", "fft", "fft3d", "lu", "spmv", "reduction", "scan", "sort"):
        if name in native:
            row = native[name]
            settle_s, window_s = (
                (0, 0.03) if not is_steady else (4.5, 3) if row["capped"] == "1" else (0.5, 1.5)
            )
            call = make_library_call(name, int(row["size"]))
            measure_call_time_s(call, 0)
            measure_call_time_s(call, settle_s)
            relative_speed = measure_call_time_s(call, window_s) / float(row["time_s"])
            print(
                f"{name}: {relative_speed:.1%} of the library's speed through CuPy (target 95%)", flush=True
            )


def check_variants():
    print_speed_targets(run_benchmarks("quick", ["--check", "--variant", "native,offload,symmetric"]), False)


def run_default_suite():
    return run_benchmarks("suite", [])


def measure_suite():
    print_speed_targets(run_default_suite(), True)


def measure_repeatability():
    first = {row["benchmark"]: float(row["energy_j"] or "nan") for row in run_default_suite()}
    second = {row["benchmark"]: float(row["energy_j"] or "nan") for row in run_benchmarks("repeat", [])}
    changes = {name: abs(second[name] / first[name] - 1) for name in first if name in second}
    beyond = {name: f"{change:.1%}" for name, change in changes.items() if not change <= 0.03}
    print(f"joules repeat within {max(changes.values()):.1%} (target 3%); beyond that: {beyond}")


def measure_host():
    run_benchmarks("host", ["--variant", "host"])


def measure_programming_models():
    run_benchmarks(
        "models",
        *(
            ["--variant", "all", "--window", 0.8, "--size", n, name]
            for name in MODEL_SIZES
            for n in MODEL_SIZES[name]
        ),
    )


def validate_on_suite():
    run_benchmarks("validate", ["--counted"])
    db, model = OUTPUT_DIRECTORY / "validate.db", OUTPUT_DIRECTORY / "model.json"
    if not model.exists():
        get_output("kernwatt", "calibrate", "--db", OUTPUT_DIRECTORY / "calibration.db", "-o", model)
    for by in ("device", "workload"):
        print(
            get_output("kernwatt", "validate", "--db", db, "--model", model, "--group", "bench", "--by", by)
        )


STEPS = {
    "quick": check_variants,
    "table": run_default_suite,
    "suite": measure_suite,
    "repeat": measure_repeatability,
    "host": measure_host,
    "models": measure_programming_models,
    "validate": validate_on_suite,
}
if len(sys.argv) < 3 or not set(sys.argv[2:]) <= STEPS.keys():
    sys.exit(__doc__)
OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
for step_name in sys.argv[2:]:
    STEPS[step_name]()
