#!/usr/bin/env python3
"""Measures the accuracy, coverage and slowdown of `predict --by module` on a Llama-style model.

It needs kernwatt in PATH, and PyTorch, transformers and pynvml. Raw captures and timings go into
DIRECTORY. What is there already is not measured again, so a directory can be replayed through a
newer kernwatt on a machine with no GPU. No setting of the GPU is changed. If standard input is a
pipe, the GPU is not used until it ends.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAM = Path(__file__).resolve().parent / "run_llama.py"
LAYER = "model.layers.8"
WARM_UP_CALLS = 2  # as in run_llama.py


def run_kernwatt(db, command, *arguments):
    return subprocess.run(
        list(map(str, ("kernwatt", command, "--db", db, *arguments))),
        check=True,
        stdin=subprocess.DEVNULL if sys.stdin.isatty() else None,
        stdout=subprocess.PIPE,
        text=True,
    ).stdout


def query_rows(db, sql):
    return json.loads(run_kernwatt(db, "sql", "--format", "json", sql))


def print_figure(label, text):
    print(f"{label:66}{text}", flush=True)


def print_coverage(db):
    (row,) = query_rows(
        db,
        "select sum(energy_j) as total_j, total(energy_j) filter (where kind = 'operator') as named_j, "
        "total(energy_j) filter (where root not null) as rooted_j, "
        "total(energy_j) filter (where root = 'AdamW') as optimizer_j "
        "from operators where kind in ('operator', 'unlabelled')",
    )
    for label, key in (
        ("kernel energy with an operator", "named_j"),
        ("with an operator, and a module or the optimizer", "rooted_j"),
        ("with the optimizer", "optimizer_j"),
    ):
        print_figure(label, f"{100 * row[key] / row['total_j']:.2f}%")


def print_operator_errors(operators, step_count, loops):
    errors = []
    for row in operators:
        name = f"{row['module']} {row['operator']}"
        loop = loops[name]
        predicted_j, metered_j = row["energy_j"] / step_count, loop["power_w"] * loop["time_s"]
        errors.append(100 * (predicted_j / metered_j - 1))
        print_figure(
            name,
            f"{1e3 * predicted_j:.1f} mJ in {1e6 * row['time_s'] / step_count:.0f} us; alone "
            f"{1e3 * metered_j:.1f} mJ in {1e6 * loop['time_s']:.0f} us: {errors[-1]:+.1f}%",
        )
    print_figure("mean error of the five", f"{statistics.mean(map(abs, errors)):.1f}%")


def print_slowdowns(labelled, plain):
    for phase in ("training", "decoding"):
        baseline_s = statistics.mean(plain[phase][WARM_UP_CALLS:])
        print_figure(f"{phase}, a call with no profiler", f"{1e3 * baseline_s:.1f} ms")
        for tool, durations_s in (
            ("predict --by module", labelled[phase]),
            ("the PyTorch profiler", plain.get(f"profiled {phase}")),
        ):
            if durations_s:
                slowdown = statistics.mean(durations_s[WARM_UP_CALLS:]) / baseline_s - 1
                print_figure(f"{phase}, slowdown under {tool}", f"{100 * slowdown:.1f}%")


def measure(directory, seconds, loop_s, db):
    capture, labelled_path, plain_path = (
        directory / name for name in ("llama.kwcap", "labelled.json", "plain.json")
    )
    durations = [str(seconds), str(seconds / 2)]
    plain_process = None
    if not plain_path.exists():
        plain_process = subprocess.Popen(
            [sys.executable, PROGRAM, plain_path, *durations, str(loop_s), str(seconds / 20)],
            stdin=subprocess.PIPE,
            text=True,
        )
    options = ("predict", "--by", "module", "--top", 25)
    if capture.exists():
        run_kernwatt(db, "import", capture)
        print(run_kernwatt(db, *options))
    else:
        program = (sys.executable, PROGRAM, labelled_path, *durations)
        print(run_kernwatt(db, *options, "--capture", capture, "--", *program))
    print_coverage(db)
    operators = query_rows(
        db,
        "select module, operator, sum(energy_j) as energy_j, sum(time_s) as time_s from operators "
        f"where root = 'LlamaForCausalLM' and pass = 'forward' and module || '.' glob '{LAYER}.*' "
        "group by 1, 2 order by 3 desc limit 5",
    )
    if plain_process:
        plain_process.communicate(json.dumps([[row["module"], row["operator"]] for row in operators]))
    labelled, plain = json.loads(labelled_path.read_text()), json.loads(plain_path.read_text())
    print_slowdowns(labelled, plain)
    print_operator_errors(operators, len(labelled["training"]), plain["loops"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--seconds", type=float, default=60, help="of training; decoding takes half")
    parser.add_argument("--loop-seconds", type=float, default=8, help="of each operator alone")
    arguments = parser.parse_args()
    arguments.directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as temp_directory:
        measure(arguments.directory, arguments.seconds, arguments.loop_seconds, f"{temp_directory}/run.db")
