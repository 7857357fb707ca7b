#!/usr/bin/env python3
"""Measures kernwatt's accuracy and cost on this machine's GPU, and prints the figures.

usage: measure.py DIRECTORY [STEP...]

It needs kernwatt in PATH, and PyTorch, torchvision, CuPy and pynvml. Raw captures and timings go
into DIRECTORY. What is there already is not measured again, so a directory can be replayed through a
newer kernwatt on a machine with no GPU. No setting of the GPU is changed.
"""

import collections
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SCRIPT_DIRECTORY = Path(__file__).resolve().parent
OUTPUT_DIRECTORY = Path(sys.argv[1]).resolve()
TEMP_DIRECTORY = tempfile.TemporaryDirectory()
MODEL = OUTPUT_DIRECTORY / "model.json"

PROGRAMS = {
    "resnet": ["../../examples/resnet.py", 1300],
    "at-limit": ["run_calls.py", 50000, "complex_product"],
    "training": ["run_calls.py", 120, "resnet18_train_fp32"],
    "sort-and-fft": ["run_calls.py", 1000, "sort", "fft2_real"],
}
# Single kernels below the power limit, and a part of each one's name.
INTERLEAVED = {
    "small_log_softmax": "softmax",
    "depthwise": "depthwise",
    "max_pool": "max_pool",
    "transpose": "direct_copy",
    "argmax": "ArgMax",
    "lgamma": "lgamma",
    "scan_rows": "scan_innermost",
    "binary_search": "searchsorted",
    "n_body": "n_body",
    "mandelbrot": "mandelbrot",
}


def run_command(*arguments):
    return subprocess.run(
        list(map(str, arguments)), cwd=SCRIPT_DIRECTORY, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def run_kernwatt(command, db, *arguments):
    return run_command("kernwatt", command, "--db", f"{TEMP_DIRECTORY.name}/{db}.db", *arguments)


def get_rows(command, db, *arguments):
    return json.loads(run_kernwatt(command, db, "--format", "json", *arguments))


def load_or_measure(name, measure):
    path = OUTPUT_DIRECTORY / f"{name}.json"
    if not path.exists():
        path.write_text(json.dumps(measure()))
    return json.loads(path.read_text())


MODES = {"counted": "--no-meter", "metered": "--no-counters", "replayed": "--exact"}


def record_program(db, name, mode, *program):
    """Stores a run of a Python program, from its capture if there is one."""
    capture = OUTPUT_DIRECTORY / f"{name}-{mode}.kwcap"
    if capture.exists():
        run_kernwatt("import", db, capture)
    else:
        options = ("--name", name, "--capture", capture, *MODES[mode].split())
        run_kernwatt("record", db, *options, "--", "python3", *program)


def time_kernwatt(*arguments):
    start_s = time.monotonic()
    run_kernwatt(*arguments)
    return time.monotonic() - start_s


def print_figure(label, text):
    print(f"{label:58}{text}", flush=True)


def run_calibration():
    prefix = OUTPUT_DIRECTORY / "calibration"
    seconds = load_or_measure(
        "calibration", lambda: time_kernwatt("calibrate", "first", "-o", MODEL, "--capture", prefix)
    )
    run_kernwatt("import", "calibration", *sorted(OUTPUT_DIRECTORY.glob("calibration-*.kwcap")))
    run_kernwatt("train", "calibration", "-o", MODEL)
    print_figure(
        f"calibrate on {json.loads(MODEL.read_text())['device']}, start to model", f"{seconds:.0f} s"
    )


def loop_workloads(db, name, mode, workloads):
    seconds = (0.45, 0.95, 2.2) if mode == "metered" else (0.25, 0.25, 1.1)
    record_program(db, name, mode, "run_workloads.py", *seconds, *workloads)


def get_workload_names(is_sealed):
    code = f"from workloads import *; print(*(w for w in WORKLOADS if is_sealed(w) == {is_sealed}))"
    return load_or_measure(
        "sealed" if is_sealed else "shaping", lambda: run_command("python3", "-c", code).split()
    )


def print_power_errors(label, name, mode, model=MODEL):
    """A model's errors on the sealed or the shaping workloads."""
    db, workloads = f"{name}-{mode}", get_workload_names(name == "sealed")
    for recording_mode in (mode, "metered"):
        loop_workloads(db, name, recording_mode, workloads)
    results = get_rows("validate", db, "--model", model, "--by", "workload")
    results = [row for row in results if row["workload"] in workloads]
    guess_w = json.loads(model.read_text())["models"][0]["mean_power_w"]
    errors = sorted(abs(row["error_percent"]) for row in results)
    p90 = statistics.quantiles(errors, n=10, method="inclusive")[8]
    inside = [row["power_lo_w"] <= row["measured_w"] <= row["power_hi_w"] for row in results]
    widths = [100 * (row["power_hi_w"] / row["power_w"] - 1) for row in results]
    guess = statistics.mean(100 * abs(guess_w / row["measured_w"] - 1) for row in results)
    print_figure(
        f"power error, {len(results)} {label}",
        f"mean {statistics.mean(errors):.2f}%, p90 {p90:.1f}%, "
        f"worst {errors[-1]:.0f}%; intervals cover {100 * statistics.mean(inside):.0f}% "
        f"at +-{statistics.median(widths):.1f}%; constant guess {guess:.0f}%",
    )


def measure_accuracy():
    print_power_errors("sealed workloads", "sealed", "counted")


def measure_shaping():
    print_power_errors("workloads that shaped the model", "shaping", "counted")


def measure_exact():
    print_power_errors("sealed workloads, by replay", "sealed", "replayed")


def measure_adaptation():
    """Meant for a GPU that is not an H100."""
    model = OUTPUT_DIRECTORY / "adapted.model"
    start = ("--from", SCRIPT_DIRECTORY / "../../models/bundled/h100.json", "-o", model)
    quick = ("calibrate", "first", "--quick", "--capture", OUTPUT_DIRECTORY / "quick", *start)
    print_figure(
        "calibrate --quick --from the H100's model",
        f"{load_or_measure('quick', lambda: time_kernwatt(*quick)):.0f} s",
    )
    run_kernwatt("import", "quick", *sorted(OUTPUT_DIRECTORY.glob("quick-*.kwcap")))
    run_kernwatt("train", "quick", *start)
    print_power_errors("sealed workloads, adapted", "sealed", "counted", model)


def measure_replay_cost():
    keep = ("--name", "iteration", "--capture", OUTPUT_DIRECTORY / "iteration-replayed.kwcap")
    seconds = load_or_measure(
        "iteration",
        lambda: float(
            run_kernwatt("record", "iteration", "--exact", *keep, "--", "python3", "first_iteration.py")
        ),
    )
    print_figure("first iteration of ResNet-50 under record --exact", f"{seconds:.1f} s")


def measure_overhead():
    def measure_pair():
        plain = run_command("python3", "overhead.py")
        recorded = run_kernwatt("record", "overhead", "--", "python3", "overhead.py")
        return [list(map(float, text.split())) for text in (plain, recorded)]

    pairs = load_or_measure("overhead", lambda: [measure_pair() for _ in range(3)])
    for i, label, unit, change in (
        (0, "ResNet-50 slowdown under record", "ms", lambda a, b: 100 * (b / a - 1)),
        (1, "added cost of a tiny launch", "us", lambda a, b: b - a),
    ):
        low, median, high = sorted(change(plain[i], recorded[i]) for plain, recorded in pairs)
        base = statistics.median(plain[i] for plain, _ in pairs)
        print_figure(
            label, f"{median:.2f} {'%' if i == 0 else unit} ({low:.2f} to {high:.2f}), on {base:.2f} {unit}"
        )


def check_tracing():
    record_program("follow", "follow", "counted", "follow.py")
    for part, how, expected in (
        ("sin", "a child process", 700),
        ("cos", "8 streams", 400),
        ("tanh", "a graph", 900),
    ):
        query = f"select total(launches) as n from kernels where kernel like '%::{part}_kernel%'"
        print_figure(
            f"launches traced from {how}", f"{get_rows('sql', 'follow', query)[0]['n']:.0f} of {expected}"
        )


def measure_programs():
    for name, program in PROGRAMS.items():
        for mode in ("counted", "metered"):
            record_program(name, name, mode, *program)
        run_kernwatt("predict", name, "--model", MODEL, "--run", 1)
        counted, metered = get_rows("sql", name, "select * from runs order by run")
        predicted_j, measured_j = counted["predicted_energy_j"], metered["measured_energy_j"]
        print_figure(
            f"energy of the whole program {name}",
            f"{100 * (predicted_j / measured_j - 1):+.1f}% ({predicted_j:.0f} J in {counted['time_s']:.1f} s "
            f"predicted, {measured_j:.0f} J in {metered['time_s']:.1f} s measured)",
        )


def measure_interleaved():
    loop_workloads("alone", "alone", "metered", INTERLEAVED)
    alone_j = {
        row["workload"]: row["energy_j"] for row in get_rows("sql", "alone", "select * from measurements")
    }
    record_program("interleaved", "interleaved", "counted", "run_calls.py", 600, *INTERLEAVED)
    results = get_rows("predict", "interleaved", "--model", MODEL)
    errors = []
    for name, part in INTERLEAVED.items():
        (row,) = (row for row in results if part in (row["kernel"] or ""))
        errors.append(100 * abs(row["energy_j"] / row["launches"] / alone_j[name] - 1))
    print_figure(
        "joules per launch of ten interleaved kernels",
        f"mean {statistics.mean(errors):.1f}%, worst {max(errors):.1f}%",
    )


def measure_ranges():
    record_program("steps", "steps", "metered", "steps.py", 60)
    measured = {row["workload"]: row for row in get_rows("sql", "steps", "select * from measurements")}
    record_program("steps", "steps", "counted", "steps.py", 60, "marked")
    for row in get_rows("predict", "steps", "--model", MODEL, "--by", "range", "--run", 2):
        text = f"{row['median_j']:.4g} J, {row['launches'] / row['count']:.1f} launches"
        if alone := measured.get(row["path"]):
            added_us = 1e6 * (row["time_s"] - row["count"] * alone["time_s"]) / row["launches"]
            error = 100 * (row["median_j"] / alone["energy_j"] - 1)
            text += f"; {error:+.1f}% of metered, {added_us:+.2f} us a launch"
        print_figure(f"range {row['path']}, {row['count']} times", text)


def read_process_usage(pid):
    """A process's MiB, and the processor seconds of its threads by name."""
    threads = collections.Counter()
    for task in Path(f"/proc/{pid}/task").iterdir():
        fields = (task / "stat").read_text().rsplit(")", 1)[1].split()
        threads[(task / "comm").read_text().strip()] += (int(fields[11]) + int(fields[12])) / 100
    return int(fields[21]) * 4096 / 2**20, threads


def watch_recording(db, moments_s, *arguments):
    """Records a program, and reads its and the sampler's resource usage at each of moments_s."""
    start_s, observations = time.monotonic(), []
    command = ["kernwatt", "record", "--db", f"{TEMP_DIRECTORY.name}/{db}.db", *map(str, arguments)]
    with subprocess.Popen(command, cwd=SCRIPT_DIRECTORY) as recorder:
        for moment_s in moments_s:
            time.sleep(max(0, start_s + moment_s - time.monotonic()))
            sampler, program = (
                read_process_usage(int(run_command("pgrep", "-P", recorder.pid, "-f", name)))
                for name in ("kernwatt-sampler", "python3")
            )
            observations.append([time.monotonic() - start_s, *sampler, program[0]])
    return observations


def print_sampler_cost(label, a, b):
    shares = {name: (seconds - a[2].get(name, 0)) / (b[0] - a[0]) for name, seconds in b[2].items()}
    parts = ", ".join(f"{name} {share:.3f}" for name, share in shares.items() if share >= 0.001)
    print_figure(
        f"sampler {label}, {a[0]:.0f} to {b[0]:.0f} s",
        f"{sum(shares.values()):.3f} of a core ({parts}), {a[1]:.0f} to {b[1]:.0f} MiB; "
        f"program {a[3]:.0f} to {b[3]:.0f} MiB",
    )


def compare_with_full_detail(db):
    """Joules a launch in the database's one run, against those of a short run that is kept in full."""
    record_program(db, "resnet", "counted", *PROGRAMS["resnet"])
    long, full = (
        {row["kernel"]: row for row in get_rows("predict", db, "--run", i) if row["launches"]} for i in (1, 2)
    )
    pairs = [
        (row["energy_j"], full[name]["energy_j"] / full[name]["launches"] * row["launches"])
        for name, row in long.items()
    ]
    total_j = sum(b for _, b in pairs)
    (gaps,) = get_rows("sql", db, "select count(*) as n, total(time_s) as s from gaps where run = 1")
    return (
        f"{100 * (sum(a for a, _ in pairs) / total_j - 1):+.2f}% in all, "
        f"{100 * sum(abs(a - b) for a, b in pairs) / total_j:.2f}% by kernel; "
        f"{gaps['n']} gaps, {gaps['s']:.1f} s"
    )


def make_resnet_command(seconds):
    return "python3", "../../examples/resnet.py", 131 * seconds


def measure_long_run():
    """Seven minutes with default settings. The later interval holds six whole cycles."""
    observations = load_or_measure(
        "long", lambda: watch_recording("long", (35, 115, 150, 390), "--", *make_resnet_command(400))
    )
    print_sampler_cost("at first", *observations[:2])
    print_sampler_cost("later", *observations[2:])
    print_figure(
        "kernels' joules, against a run kept in full",
        load_or_measure("kept", lambda: compare_with_full_detail("long")),
    )


def measure_late_start():
    """The program begins its work only after the detailed start."""

    def measure():
        program = ("sh", "-c", 'sleep 27; exec "$@"', "sh", *make_resnet_command(22))
        run_kernwatt("record", "late", "--detail", 30, "--", *program)
        return compare_with_full_detail("late")

    print_figure("kernels' joules after a late start", load_or_measure("late", measure))


def measure_long_metered():
    options = ("--no-counters", "--detail", 24, "--", *make_resnet_command(40))
    observations = load_or_measure("metered", lambda: watch_recording("metered", (12, 23, 26, 40), *options))
    print_sampler_cost("with the meter alone, at first", *observations[:2])
    print_sampler_cost("with the meter alone, later", *observations[2:])


def measure_start_up():
    def measure_pair():
        program = ("python3", "-c", "import cupy; cupy.ones(9).sum().get()")
        start_s = time.monotonic()
        run_command(*program)
        plain_s = time.monotonic() - start_s
        return time_kernwatt("record", "start", "--", *program) - plain_s

    added = sorted(load_or_measure("start", lambda: [measure_pair() for _ in range(4)][1:]))
    print_figure("time that record adds to a short program", "{1:.2f} s ({0:.2f} to {2:.2f})".format(*added))


STEPS = {
    "calibrate": run_calibration,
    "accuracy": measure_accuracy,
    "shaping": measure_shaping,
    "exact": measure_exact,
    "adapt": measure_adaptation,
    "replay_cost": measure_replay_cost,
    "overhead": measure_overhead,
    "follow": check_tracing,
    "programs": measure_programs,
    "interleaved": measure_interleaved,
    "ranges": measure_ranges,
    "long_run": measure_long_run,
    "late_start": measure_late_start,
    "long_metered": measure_long_metered,
    "start_up": measure_start_up,
}

if __name__ == "__main__":
    OUTPUT_DIRECTORY.mkdir(exist_ok=True)
    for step in sys.argv[2:] or STEPS:
        STEPS[step]()
