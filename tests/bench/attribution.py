#!/usr/bin/env python3
"""Prints the percentage of counts that are attributed to the wrong kernel, against exact replay.

usage: attribution.py DIRECTORY [CAPTURE]

DIRECTORY has exact.csv with the replayed counts of one iteration, and launches.csv.gz and samples.csv.gz
of a run. Each three samples are merged, to be about as long as kernwatt's. A CAPTURE of the same
program replaces that run. With a CAPTURE, DIRECTORY may be a capture of one iteration by `record --exact`,
and kernels are then identified by name alone. It needs kernwatt in PATH.
"""

import ast
import csv
import gzip
import sqlite3
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import capture

# The counters whose totals agree between sampling and replay.
COMPARED_COUNTERS = ["l1tex__data_pipe_lsu_wavefronts.sum", "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum"]


def load_csv_run(directory):
    _, *launches = csv.reader(gzip.open(directory / "launches.csv.gz", "rt"))
    header, *short_samples = csv.reader(gzip.open(directory / "samples.csv.gz", "rt"))
    samples = [
        (int(a[0]), int(c[1]), *(sum(map(float, values)) for values in zip(a[3:], b[3:], c[3:], strict=True)))
        for a, b, c in zip(short_samples[::3], short_samples[1::3], short_samples[2::3], strict=False)
        if int(b[0]) - int(a[1]) < 1000 and int(c[0]) - int(b[1]) < 1000
    ]
    return (
        header[3:],
        samples,
        [(int(start), int(end) - int(start), int(kernel)) for start, end, kernel in launches],
    )


def load_captured_run(path, exact):
    """Returns the trailing iterations of the capture whose grids match the replayed iteration."""
    counters, samples, traced = capture.read_capture(path)
    grids, launches = [ast.literal_eval(row["grid"]) for row in exact], []
    while [grid for *_, grid in traced[-len(exact) :]] == grids:
        last = zip(traced[-len(exact) :], exact, strict=True)
        launches[:0] = [(start, time_ns, int(row["kernel"])) for (start, time_ns, _), row in last]
        del traced[-len(exact) :]
    if not launches:
        sys.exit(f"{path} does not end with the launches of exact.csv")
    origin_ns = launches[0][0]
    samples = [
        (start - origin_ns, end - origin_ns, *counts) for start, end, *counts in samples if start >= origin_ns
    ]
    return counters, samples, [(start - origin_ns, time_ns, kernel) for start, time_ns, kernel in launches]


def load_replayed_counts(path, work_directory):
    """Returns rows like those of exact.csv. Each launch has the mean counts of its kernel."""
    subprocess.run(
        ["kernwatt", "import", "--db", f"{work_directory}/exact.db", path], check=True, capture_output=True
    )
    db = sqlite3.connect(f"{work_directory}/exact.db")
    query = "select kernel, counter, value / launches from kernel_counters join kernels using (kernel)"
    means, kernel_indices = {(kernel, counter): mean for kernel, counter, mean in db.execute(query)}, {}
    return [
        {
            "kernel": str(kernel_indices.setdefault(kernel, len(kernel_indices))),
            "grid": grid.replace("x", ","),
        }
        | {counter: means[kernel, counter] for counter in COMPARED_COUNTERS}
        for kernel, grid in db.execute("select kernel, grid from launches order by start_s")
    ]


def main(directory, path, work_directory):
    exact = (
        list(csv.DictReader((directory / "exact.csv").open()))
        if directory.is_dir()
        else load_replayed_counts(directory, work_directory)
    )
    counters, samples, launches = load_captured_run(path, exact) if path else load_csv_run(directory)
    print(f"{len(launches) // len(exact)} iterations in {sum(launches[-1][:2]) / 1e9:.1f} s")
    with open(f"{work_directory}/run.kwcap", "wb") as output:
        output.write(capture.encode_start("GPU", counters, 1 + max(kernel for *_, kernel in launches)))
        output.write(capture.encode_launches(launches))
        output.writelines(capture.encode_sample(start, end, counts) for start, end, *counts in samples)
        output.write(capture.encode_end(sum(launches[-1][:2])))
    subprocess.run(["kernwatt", "import", "run.kwcap"], cwd=work_directory, check=True, capture_output=True)

    db = sqlite3.connect(f"{work_directory}/kernwatt.db")
    for counter in COMPARED_COUNTERS:
        expected = Counter()
        for row in exact:
            expected[row["kernel"]] += float(row[counter]) * len(launches) / len(exact)
        actual = db.execute("select kernel, value from kernel_counters where counter = ?", [counter])
        misattributed = sum(abs(value - expected[kernel]) for kernel, value in actual)
        print(f"{counter}: {100 * misattributed / expected.total():.1f}%")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(sys.argv[1]), sys.argv[2] if sys.argv[2:] else None, temporary_directory)
