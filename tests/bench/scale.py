"""Loads ten million launches, and runs of an hour and a day at 45,000 launches per second.

make_run.c writes them through the tracer's and the sampler's own code, and prints the exact totals.
"""

import os
import random
import shutil
import sqlite3
import subprocess
from pathlib import Path

import inputs
import timing
from runs import TOP_TEN_QUERY
from timing import SOURCE, measure_command, print_note

LOGGING_SOURCES = [
    f"profiler/logging/{name}" for name in ("launch_log", "sample_log", "detail_schedule", "tracing_state")
]
COMPARED_INDEX = next(i for i, name in enumerate(inputs.COUNTERS) if "sm__inst_executed_realtime" in name)


def move_compared_first(values):
    return [values[COMPARED_INDEX], *values[:COMPARED_INDEX], *values[COMPARED_INDEX + 1 :]]


def generate_run(seconds, rate, detail_s):
    shutil.rmtree("run", ignore_errors=True)
    os.mkdir("run")
    rows = random.choices(inputs.ROWS, k=100)
    rates = " ".join(
        str(float(n) / float(row[5]) / 1e9) for row in rows for n in move_compared_first(row[7:])
    )
    argv = [
        "./make_run",
        "run",
        seconds,
        rate,
        random.randrange(10**9),
        rows[0][0],
        *move_compared_first(inputs.COUNTERS),
    ]
    environment = {"KERNWATT_DETAIL": f"{inputs.capture.START_NS} {detail_s * 10**9}"}
    text = subprocess.check_output(list(map(str, argv)), input=rates, env=environment, text=True)
    *expected, heap_kib = (line.split() for line in text.splitlines())
    return [(int(n), int(ns), float(count)) for n, ns, count in expected], heap_kib


def measure_run(seconds, rate, detail_s):
    expected, heap_kib = generate_run(seconds, rate, detail_s)
    launch_count = sum(n for n, *_ in expected)
    timing.print_heading(
        f"{seconds:g} s with {launch_count} launches" + ("" if detail_s else ", none aggregated")
    )
    measure_command("import", "kernwatt", "import", "run", fresh="kernwatt.db")
    measure_command("predict", "kernwatt", "predict")
    measure_command("sql: the top ten", "kernwatt", "sql", TOP_TEN_QUERY)
    database_bytes = Path("kernwatt.db").stat().st_size
    print_note("capture size, MB", f"{sum(path.stat().st_size for path in Path('run').iterdir()) / 1e6:.0f}")
    print_note("database size, MB", f"{database_bytes / 1e6:.0f}")
    print_note("database size, bytes per launch", f"{database_bytes / launch_count:.3g}")
    print_note("heap KiB after 10% and 100% of the run", " ".join(heap_kib))

    query = (
        "select launches, time_s, value from kernels join kernel_counters using (kernel) where counter = ?"
    )
    actual = sqlite3.connect("kernwatt.db").execute(
        f"{query} order by 0 + kernel", [inputs.COUNTERS[COMPARED_INDEX]]
    )
    pairs = list(zip(actual, expected, strict=True))
    expected_total = sum(count for *_, count in expected)
    print_note("launches lost or added", sum(abs(a[0] - b[0]) for a, b in pairs))
    print_note("worst error in a kernel's time", f"{max(abs(1e9 * a[1] / b[1] - 1) for a, b in pairs):.0e}")
    print_note("error in all instructions", f"{abs(sum(a[2] for a, _ in pairs) / expected_total - 1):.0e}")
    print_note(
        "misattributed instructions, %",
        f"{100 * sum(abs(a[2] - b[2]) for a, b in pairs) / expected_total:.2f}",
    )


def main():
    sources = [
        SOURCE / f"{name}.c"
        for name in [
            "tests/bench/make_run",
            "common/error",
            "common/clock",
            "profiler/capture/writer",
            *LOGGING_SOURCES,
        ]
    ]
    timing.compile_c("make_run", "-O3", "-flto", "-march=native", *sources)
    for seconds in (30, 300):
        measure_run(seconds / timing.shrink, 33334, 0)
    for seconds in (3600, 86400):
        measure_run(seconds / timing.shrink, 45000, 120)
