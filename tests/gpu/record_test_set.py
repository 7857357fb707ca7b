#!/usr/bin/env python3
"""Records the sealed test set on this machine's GPU, for temperature.py. It takes about 11 minutes.

usage: record_test_set.py DIRECTORY

It needs what measure.py needs, and transformers, timm, Triton and JAX. No setting of the GPU is changed.
It runs `calibrate --no-meter`, with a state directory of its own, and then the set twice: with the meter and
the coarse sources, and with counters. DIRECTORY gets these, as databases without their launches:

reference        the calibration's run
metered          the first pass
SOURCE           a pass with that counter source
SOURCE-programs  a run for each whole program, cut from that pass
SOURCE-hot       that pass from the end of its first workloads, when the GPU is hot

SOURCE.kwcap has a coarse source's readings without launches, as `monitor` gets them.
"""

import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cut_capture

HEATING_WINDOW_COUNT = 6


def run_kernwatt(command, database_path, *arguments):
    subprocess.run(
        list(map(str, ["kernwatt", command, "--db", database_path, *arguments])),
        cwd=Path(__file__).parent,
        check=True,
    )
    sqlite3.connect(database_path).executescript("DELETE FROM launch; VACUUM")


def find_spans(streams, programs):
    """Returns the spans of each database, by the suffix of its name and the run's name."""
    records = [record for stream in streams for record in stream]
    start_ns, end_ns = (
        next(cut_capture.read_time_ns(payload) for kind, payload in records if kind == record_type)
        for record_type in (cut_capture.RUN, cut_capture.RUN_END)
    )
    window_ends_ns = [
        cut_capture.read_time_ns(payload, 8) for kind, payload in records if kind == cut_capture.WINDOW
    ]
    return {
        "": {"pass": (start_ns, end_ns)},
        "-hot": {"hot": (window_ends_ns[HEATING_WINDOW_COUNT - 1], end_ns)},
        "-programs": {name: (span["start_ns"], span["end_ns"]) for name, span in programs.items()},
    }


def import_cuts(directory, capture_path, source, suffix):
    streams = cut_capture.read_streams(capture_path)
    spans = find_spans(streams, json.loads(capture_path.with_suffix(".json").read_text()))[suffix]
    if not suffix:
        untraced = [stream for stream in streams if cut_capture.LAUNCHES not in dict(stream)]
        cut_capture.write_cut(directory / f"{source}.kwcap", untraced, *spans["pass"], source)
    with tempfile.TemporaryDirectory() as cut_directory:
        paths = [
            cut_capture.write_cut(Path(cut_directory, f"{name}.kwcap"), streams, *span, source)
            for name, span in spans.items()
        ]
        run_kernwatt("import", directory / f"{source}{suffix}.db", *paths)


def record_pass(database_path, capture_path, options, *earlier):
    program = ["python3", "run_test_set.py", "sealed", capture_path.with_suffix(".json"), *earlier]
    run_kernwatt(
        "record", database_path, "--name", "sealed", "--capture", capture_path, *options, "--", *program
    )


def main():
    directory = Path(sys.argv[1]).resolve()
    (directory / "captures").mkdir(parents=True)
    metered, counted = (directory / "captures" / f"{name}.kwcap" for name in ("metered", "counted"))
    os.environ["XDG_STATE_HOME"] = str(directory / "state")
    run_kernwatt("calibrate", directory / "reference.db", "--no-meter")
    record_pass(directory / "metered.db", metered, ["--no-counters", "--group", "micro"])
    with ProcessPoolExecutor(4) as pool:
        jobs = [
            pool.submit(import_cuts, directory, metered, source, suffix)
            for source in cut_capture.TRACKS
            for suffix in ("", "-hot", "-programs")
        ]
        record_pass(directory / "pm-sampling.db", counted, ["--no-meter"], metered.with_suffix(".json"))
        jobs += [
            pool.submit(import_cuts, directory, counted, "pm-sampling", suffix)
            for suffix in ("-hot", "-programs")
        ]
        for job in jobs:
            job.result()


if __name__ == "__main__":
    main()
