#!/usr/bin/env python3
"""Measures what recording in bursts costs on this machine's GPU, and how well it estimates.

Each program does the same work in each mode, and the order of the modes alternates between rounds.
Figures are means with 95% confidence intervals. Captures and timings go into DIRECTORY. What is there
already is not measured again, so a directory can be replayed through a newer kernwatt with no GPU.
It needs kernwatt in PATH, and what measure.py needs. No setting of the GPU is changed.
"""

import argparse
import collections
import contextlib
import json
import sqlite3
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

SCRIPT_DIRECTORY = Path(__file__).resolve().parent
# Each phase has a fraction of --seconds. The phase with None runs for 2 s.
PROGRAMS = {
    "resnet": [("resnet50_b64", 1)],
    "decode": [("eager_decode", 1)],
    "tiny": [("tiny", 1)],
    "tiny-range": [("tiny+range", 1)],
    "host-bound": [("eager_decode", 0.45), ("tiny+range", 0.35), ("short_threads", 0.2)],
    "phases": [
        ("resnet50_b64", 0.3),
        ("small_mlp_train", 0.2),
        ("sort", None),
        ("encoder_fp32", 0.2),
        ("resnet18_train_fp32", 0.3),
    ],
}
DEFAULT_PROGRAMS = "resnet,decode,tiny,tiny-range,phases"
RECORD_OPTIONS = {
    "bursts": ["--overhead", "0.3"],
    "detach": ["--overhead", "0.3", "--detach"],
    "detail": ["--detail", "120"],
}
T_QUANTILES = [12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26]  # 97.5%, by degrees of freedom


def summarize_run(capture):
    """Returns what kernwatt makes of a capture."""
    with tempfile.TemporaryDirectory() as directory:
        for command in (["import", capture], ["predict"]):
            subprocess.run(["kernwatt", *command], cwd=directory, check=True, stdout=subprocess.DEVNULL)
        with contextlib.closing(sqlite3.connect(f"{directory}/kernwatt.db")) as db:
            queries = {
                "started": "SELECT started_ns FROM run",
                "joules": "SELECT coalesce(kernel, kind), energy_j FROM latest_predictions",
                "kernels": "SELECT kernel, launches, time_s, traced_fraction FROM kernels",
                "bursts": "SELECT start_s, on_s, off_s, end_s FROM bursts",
                "ranges": "SELECT path, count, time_s, energy_j FROM ranges",
                "totals": "SELECT time_s, tracer_delay_s, predicted_energy_j, measured_energy_j FROM runs",
                "notes": "SELECT note FROM notes",
            }
            return {name: db.execute(query).fetchall() for name, query in queries.items()}


def measure_run(options, program, mode, round_index):
    stem = options.directory / f"{program}-{mode}-{round_index}"
    timings, capture, summary = (stem.with_suffix(s) for s in (".json", ".kwcap", ".summary"))
    if not timings.exists():
        phases = [f"{name}={part * options.seconds if part else 2}" for name, part in PROGRAMS[program]]
        command = ["python3", "burst_programs.py", timings, options.directory / f"{program}.plan", mode]
        with tempfile.TemporaryDirectory() as directory:
            recorder = ["kernwatt", "record", "--db", f"{directory}/run.db", "--capture", capture]
            prefix = [*recorder, *RECORD_OPTIONS[mode], "--"] if mode in RECORD_OPTIONS else []
            launched_ns = time.time_ns()
            subprocess.run([*prefix, *command, *phases], cwd=SCRIPT_DIRECTORY, check=True)
        timings.write_text(json.dumps(json.loads(timings.read_text()) | {"launched_ns": launched_ns}))
    if capture.exists():
        summary.write_text(json.dumps(summarize_run(capture)))
    run = json.loads(timings.read_text()) | (json.loads(summary.read_text()) if summary.exists() else {})
    run["blocks"] = [block for phase in run["phases"] for block in phase["blocks"]]
    return run


def sum_time_s(blocks):
    return sum(end_ns - start_ns for start_ns, end_ns, _ in blocks) / 1e9


def compute_core_fraction(blocks):
    return 1e9 * (blocks[-1][2] - blocks[0][2]) / (blocks[-1][1] - blocks[0][1])


def count_first_burst_blocks(run):
    end_ns = run["started"][0][0] + 1e9 * run["bursts"][0][3]
    return min(sum(start_ns < end_ns for start_ns, _, _ in run["blocks"]), len(run["blocks"]) - 2)


def compare_with_plain(run, plain, first_count):
    def get_energy_j(measured):
        return sum(phase["energy_j"] for phase in measured["phases"])

    def get_start_up_s(measured):
        return (measured["blocks"][0][0] - measured["launched_ns"]) / 1e9

    first, later = slice(first_count), slice(first_count, None)
    slowdown = sum_time_s(run["blocks"][later]) / sum_time_s(plain["blocks"][later]) - 1
    yield "slowdown after the first burst, %", 100 * slowdown
    yield (
        "time added in the first burst, s",
        sum_time_s(run["blocks"][first]) - sum_time_s(plain["blocks"][first]),
    )
    yield "start-up added, s", get_start_up_s(run) - get_start_up_s(plain)
    yield "extra GPU energy, %", 100 * (get_energy_j(run) / get_energy_j(plain) - 1)
    for path, _, _, energy_j in run.get("ranges", ()):
        metered_j = next(phase["energy_j"] for phase in plain["phases"] if phase["name"] == path)
        yield f"predicted energy of the range {path}, error %", 100 * (energy_j / metered_j - 1)


def compare_with_detail(run, detail):
    actual, expected = ({name: joules or 0 for name, joules in r["joules"]} for r in (run, detail))
    names = actual.keys() | expected.keys()
    differences = {name: abs(actual.get(name, 0) - expected.get(name, 0)) for name in names}
    total_j = sum(expected.values())
    yield "joules by row against full detail, %", 100 * sum(differences.values()) / total_j
    kernel_j = sum(joules for name, joules in differences.items() if name not in ("idle", "unattributed"))
    yield "the same without idle time, %", 100 * kernel_j / total_j
    # A phase is missed if most launches of a kernel with 0.1% of the energy are.
    launch_counts = {name: launch_count for name, launch_count, _, _ in run["kernels"]}
    yield (
        "kernels missed",
        sum(
            expected[name] > 1e-3 * total_j and launch_counts.get(name, 0) < launch_count / 2
            for name, launch_count, _, _ in detail["kernels"]
        ),
    )


def compute_figures(runs, first_mode):
    """Yields the mode, name and value of each figure of one round."""
    first_count = count_first_burst_blocks(runs[first_mode])
    for mode, run in runs.items():
        if mode != "plain" and "plain" in runs:
            yield from ((mode, *figure) for figure in compare_with_plain(run, runs["plain"], first_count))
        if mode in RECORD_OPTIONS:
            yield mode, "sampler, cores", compute_core_fraction(run["blocks"])
            later_fraction = compute_core_fraction(run["blocks"][first_count:])
            yield mode, "sampler after the first burst, cores", later_fraction
        if mode in ("bursts", "detach") and "detail" in runs:
            yield from ((mode, *figure) for figure in compare_with_detail(run, runs["detail"]))


def format_mean(values):
    text = f"{statistics.mean(values):.3f}"
    if len(values) < 2:
        return text
    quantile = T_QUANTILES[min(len(values) - 2, len(T_QUANTILES) - 1)]
    return f"{text} ± {quantile * statistics.stdev(values) / len(values) ** 0.5:.3f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=lambda path: Path(path).resolve())
    parser.add_argument("--seconds", type=float, default=60, help="of each run (default: 60)")
    parser.add_argument("--rounds", type=int, default=4, help="runs in each mode (default: 4)")
    parser.add_argument("--programs", default=DEFAULT_PROGRAMS, help=f"some of {', '.join(PROGRAMS)}")
    parser.add_argument(
        "--modes", default="bursts,detach,plain,detail,profiler", help="the first records in bursts"
    )
    options = parser.parse_args()
    options.directory.mkdir(parents=True, exist_ok=True)
    modes = options.modes.split(",")
    for program in options.programs.split(","):
        figures = collections.defaultdict(list)
        for index in range(options.rounds):
            order = modes[::-1] if index % 2 else modes
            runs = {mode: measure_run(options, program, mode, index) for mode in order}
            for mode, name, value in compute_figures(runs, modes[0]):
                figures[mode, name].append(value)
        for (mode, name), values in figures.items():
            print(f"{program:12}{mode:10}{name:58}{format_mean(values)}", flush=True)


if __name__ == "__main__":
    main()
