#!/usr/bin/env python3
"""Measures the accuracy of record's total and of its split, on this machine's GPU.

usage: metered.py DIRECTORY [--seconds=60] [--pairs=3] [STEP...]

It needs what measure.py needs, and keeps its captures in the same way, so a directory can be
replayed on a machine with no GPU. No setting of the GPU is changed.
"""

import json
import os
import statistics
import subprocess
import sys
import time

from measure import (
    INTERLEAVED,
    OUTPUT_DIRECTORY,
    SCRIPT_DIRECTORY,
    TEMP_DIRECTORY,
    get_rows,
    make_resnet_command,
    print_figure,
    run_kernwatt,
)

OPTIONS = dict(argument[2:].split("=") for argument in sys.argv[2:] if argument.startswith("--"))
SECONDS = int(OPTIONS.get("seconds", 60))
PAIR_COUNT = int(OPTIONS.get("pairs", 3))
# Their powers above idle differ by a factor of two and a half.
SHARING = {"1": "message_passing", "2": "n_body"}
PHASES = ["max_pool", "scan_rows", "mandelbrot", "transpose", "lgamma"]
NO_PROFILER = "env -u CUDA_INJECTION64_PATH -u NVTX_INJECTION64_PATH".split()


def start_recording(name, *arguments, job=None):
    """Returns the process that records a capture, or None if the capture exists."""
    capture = OUTPUT_DIRECTORY / f"{name}.kwcap"
    if capture.exists():
        return None
    options = ("--db", f"{TEMP_DIRECTORY.name}/recorded-{name}.db", "--name", name, "--capture", capture)
    if "--no-counters" not in arguments:
        options += ("--overhead", 0.3)
    return subprocess.Popen(
        ["kernwatt", "record", *map(str, (*options, *arguments))],
        cwd=SCRIPT_DIRECTORY,
        env=os.environ | ({"SLURM_JOB_ID": job} if job else {}),
    )


def load_run(name, *arguments):
    """Stores a run in the database of that name, from its capture if there is one."""
    if recorder := start_recording(name, *arguments):
        recorder.wait()
    run_kernwatt("import", name, OUTPUT_DIRECTORY / f"{name}.kwcap")


def make_phases_command(name, *arguments):
    return "--", "python3", "run_phases.py", OUTPUT_DIRECTORY / f"{name}.jsonl", *arguments


def read_phases(name):
    return [json.loads(line) for line in (OUTPUT_DIRECTORY / f"{name}.jsonl").read_text().splitlines()]


def format_errors(errors):
    magnitudes = list(map(abs, errors))
    return f"mean {statistics.mean(magnitudes):.1f}%, worst {max(magnitudes):.1f}%"


def load_references():
    """Returns each workload's row of `measurements`, from a run with no counters and no tracer."""
    names = ("idle", *INTERLEAVED, SHARING["1"])
    phases = (f"{name}:{max(0.7, SECONDS / 12):g}" for name in names)
    _, *program = make_phases_command("alone", "--windows", *phases)
    load_run("alone", "--no-counters", "--", *NO_PROFILER, *program)
    return {row["workload"]: row for row in get_rows("sql", "alone", "select * from measurements")}


def measure_total():
    errors = []
    for pair in range(PAIR_COUNT):
        load_run(f"total-{pair}", "--", *make_resnet_command(SECONDS))
        load_run(f"plain-{pair}", "--no-counters", "--", *NO_PROFILER, *make_resnet_command(SECONDS))
        recorded, plain = (
            get_rows("sql", f"{name}-{pair}", "select * from metered_totals join runs using (run)")[0]
            for name in ("total", "plain")
        )
        errors.append(100 * (recorded["energy_j"] / plain["energy_j"] - 1))
        print_figure(
            f"ResNet-50's total, pair {pair}",
            f"{errors[-1]:+.2f}%: {recorded['energy_j']:.0f} +- "
            f"{recorded['energy_hi_j'] - recorded['energy_j']:.0f} J in {recorded['time_s']:.2f} s, "
            f"{plain['energy_j']:.0f} J in {plain['time_s']:.2f} s with no profiler; "
            f"counters {recorded['counting_w']:.1f} W",
        )
    if len(errors) > 1:
        print_figure(
            "record's total, against no profiler",
            f"{statistics.mean(errors):+.2f}%, standard error "
            f"{statistics.stdev(errors) / len(errors) ** 0.5:.2f}",
        )


def print_kernel_errors(label, name, workloads, references):
    """Compares joules per launch with each kernel metered alone, with the GPU's model and another's."""
    (run,) = get_rows("sql", name, "select device from runs")
    other_model = "h100" if "H200" in run["device"] else "h200"
    for method, options in (
        ("", ()),
        (f", by the {other_model} model", ("--model", other_model, "--any-device")),
    ):
        run_kernwatt("import", name, *options, OUTPUT_DIRECTORY / f"{name}.kwcap")
        rows = get_rows(
            "sql", name, "select * from kernel_energies where kind = 'kernel' order by energy_j desc"
        )
        errors, covered_count = [], 0
        for workload in workloads:
            row = next(row for row in rows if INTERLEAVED[workload] in row["kernel"])
            expected_j = references[workload]["energy_j"] * row["launches"]
            errors.append(100 * (row["energy_j"] / expected_j - 1))
            covered_count += row["energy_lo_j"] <= expected_j <= row["energy_hi_j"]
        print_figure(
            label + method,
            f"{format_errors(errors)}; {covered_count} in their intervals; "
            + " ".join(f"{error:+.1f}" for error in errors),
        )


def measure_interleaved():
    references = load_references()
    load_run("interleaved", *make_phases_command("interleaved", f"{'+'.join(INTERLEAVED)}:{SECONDS}"))
    print_kernel_errors("ten interleaved kernels", "interleaved", INTERLEAVED, references)


def measure_phases():
    references = load_references()
    load_run(
        "phases", *make_phases_command("phases", *(f"{name}:{max(2, SECONDS / 5):g}" for name in PHASES))
    )
    print_kernel_errors("five kernels in phases", "phases", PHASES, references)
    labels = [row["power_w"] for row in get_rows("sql", "phases", "select power_w from measurements")]
    print_figure(
        "training rows of those phases, and each alone",
        " ".join(f"{power_w:.0f}" for power_w in labels)
        + " W; "
        + " ".join(f"{references[name]['power_w']:.0f}" for name in PHASES)
        + " W",
    )


def record_shared_gpu():
    """Job 2 starts after job 1, and ends after it. Each has a recording and a monitor."""
    monitors = {job: ("--db", OUTPUT_DIRECTORY / f"monitor-{job}.db", "--job", job) for job in SHARING}
    recorders, timeout = [], f"--duration={3 * SECONDS + 30}"
    for job, workload in SHARING.items():
        command = make_phases_command(f"shared-{job}", f"{workload}:{SECONDS * 3 / 2:g}")
        subprocess.run(["kernwatt", "monitor", *map(str, monitors[job]), "--detach", timeout], check=True)
        recorders.append(start_recording(f"shared-{job}", *command, job=job))
        time.sleep(SECONDS / 6)
    for job, recorder in zip(SHARING, recorders, strict=True):
        recorder.wait()
        subprocess.run(["kernwatt", "monitor", *map(str, monitors[job]), "--stop"], check=True)


def get_meter_energies(db):
    """The meter's energy over the union of the database's two runs, and the counters' part of it."""
    query = """
        with span as (select id as run, started_ns / 1e9 as start_s, time_s from run),
        part as (select run, max(0, coalesce(lag(start_s + time_s) over (order by start_s) - start_s, 0))
                 as from_s, time_s as to_s from span)
        select sum(power_w * part_s) as energy_j, total(counting_w * part_s) as counting_j
        from (select power_w, p.counting_w,
                     max(0, min(to_s, t_s + time_s / 2) - max(from_s, t_s - time_s / 2)) as part_s
              from power_sample p join card c on c.id = p.card join part using (run))"""
    return get_rows("sql", db, query)[0]


def format_job_errors(energies_j, references):
    """Compares each job's energy above idle with that of the same calls alone."""
    errors = []
    for job, workload in SHARING.items():
        alone = references[workload]
        call_j = (alone["power_w"] - references["idle"]["power_w"]) * alone["time_s"]
        errors.append(100 * (energies_j[job] / (call_j * read_phases(f"shared-{job}")[0]["rounds"]) - 1))
    return ", ".join(
        f"{workload} {error:+.1f}%" for workload, error in zip(SHARING.values(), errors, strict=True)
    )


def measure_shared():
    references = load_references()
    if not (OUTPUT_DIRECTORY / "shared-1.kwcap").exists():
        record_shared_gpu()
    run_kernwatt("import", "shared", *(OUTPUT_DIRECTORY / f"shared-{job}.kwcap" for job in SHARING))
    run_kernwatt("merge", "monitored", *(OUTPUT_DIRECTORY / f"monitor-{job}.db" for job in SHARING))
    own_query = (
        "select job, sum(energy_j) as energy_j from process_energies join job_runs using (run) "
        "where kind = 'own' group by job"
    )
    for db in ("shared", "monitored"):
        for label, query in (
            ("each by itself", own_query),
            ("reconciled", "select job, energy_j - idle_j as energy_j from jobs"),
        ):
            energies_j = {row["job"]: row["energy_j"] for row in get_rows("sql", db, query)}
            print_figure(f"two {db} jobs above idle, {label}", format_job_errors(energies_j, references))
    (jobs,) = get_rows("sql", "shared", "select sum(energy_j) as energy_j from jobs")
    meter = get_meter_energies("shared")
    print_figure(
        "their sum, against the meter",
        f"{100 * (jobs['energy_j'] / meter['energy_j'] - 1):+.2f}%; "
        f"{100 * (jobs['energy_j'] / (meter['energy_j'] - meter['counting_j']) - 1):+.2f}% less the counters",
    )


STEPS = {
    "shared": measure_shared,
    "interleaved": measure_interleaved,
    "total": measure_total,
    "phases": measure_phases,
}

if __name__ == "__main__":
    OUTPUT_DIRECTORY.mkdir(exist_ok=True)
    for step in [argument for argument in sys.argv[2:] if not argument.startswith("--")] or STEPS:
        STEPS[step]()
