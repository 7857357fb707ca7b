#!/usr/bin/env python3
"""Prints the error of predictions with temperatures, on the two GPUs of tests/data/sensors.

usage: thermal.py FIT_REFERENCE [--write MODEL]

FIT_REFERENCE is the program that `make check` builds from tests/commands/fit_reference.c. Each GPU is
tested with the bundled H200 model and the other GPU's thermal coefficients, against its own pass with
counters off.
--write instead fits both GPUs, and stores the coefficients in the file MODEL. It needs kernwatt in PATH.
"""

import csv
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import sensor_logs

ROOT = Path(__file__).resolve().parents[2]
LOG_PATHS = sorted((ROOT / "tests/data/sensors").glob("h200-*.csv.gz"))
MIN_WINDOW_TICKS = 4
MAX_TIME_DIFFERENCE = 0.03  # between the passes; a workload with more is left out
HOT_START_TICKS = 450


def run_program(*arguments):
    return subprocess.run(list(map(str, arguments)), check=True, capture_output=True, text=True).stdout


def fit_to_meter(directory, gpus):
    """Returns the key "thermal" of a model that is trained on all passes of `gpus`."""
    directory.mkdir()
    captures = [
        sensor_logs.write_capture(
            directory / f"{index}-{name}-{is_counted}.kwcap", rows, "pm-sampling" if is_counted else None
        )
        for index, passes in enumerate(gpus)
        for (name, is_counted), rows in passes.items()
    ]
    database = ["--db", directory / "train.db"]
    run_program("kernwatt", "import", *database, *captures)
    run_program("kernwatt", "train", *database, "--from", "h200", "-o", directory / "model.json")
    return json.loads((directory / "model.json").read_text())["thermal"]


def list_windows(rows):
    windows = {}
    for row in rows:
        windows.setdefault(row["workload"], []).append(row)
    return {name: ticks for name, ticks in windows.items() if name and len(ticks) >= MIN_WINDOW_TICKS}


def predict_workloads(path, model_path, passes, source="pm-sampling", skipped_ticks=0, options=(), **capture):
    """Returns (workload, measured watts, predicted row) for each workload that both passes have."""
    rows = passes["tuning", source == "pm-sampling"][skipped_ticks:]
    database = ["--db", path.with_suffix(".db")]
    run_program("kernwatt", "import", *database, sensor_logs.write_capture(path, rows, source, **capture))
    output = run_program("kernwatt", "predict", *database, "--model", model_path, "--format", "csv", *options)
    predicted = {row["kernel"]: row for row in csv.DictReader(output.splitlines())}
    counted, metered = list_windows(rows), list_windows(passes["tuning", False])
    return [
        (name, statistics.fmean(tick["power_w"] for tick in metered[name]), predicted[name])
        for name in counted.keys() & metered.keys() & predicted.keys()
        if abs(float(counted[name][0]["call_s"]) / float(metered[name][0]["call_s"]) - 1)
        < MAX_TIME_DIFFERENCE
    ]


def summarize_results(results):
    errors = [100 * abs(float(row["power_w"]) / power_w - 1) for _, power_w, row in results]
    bounds = [(float(row["power_lo_w"]), power_w, float(row["power_hi_w"])) for _, power_w, row in results]
    figures = [
        statistics.fmean(errors),
        statistics.quantiles(errors, n=10)[-1],
        max(errors),
        100 * statistics.fmean(low <= power_w <= high for low, power_w, high in bounds),
        100 * statistics.median((high - low) / (high + low) for low, _, high in bounds),
    ]
    return [len(results), *(f"{figure:.1f}" for figure in figures)]


def test_gpu(directory, fit_reference, passes, lab_thermal, own_thermal):
    """Returns the results of each case on one GPU."""
    directory.mkdir()
    model_path = directory / "lab.json"
    model = json.loads((ROOT / "models/bundled/h200.json").read_text())
    model_path.write_text(json.dumps(model | {"thermal": lab_thermal}))
    reference = sensor_logs.write_capture(directory / "ref.kwcap", passes["reference", True], "pm-sampling")
    run_program("kernwatt", "import", "--db", directory / "ref.db", reference)
    level_2 = run_program(fit_reference, directory / "ref.db", model_path)
    cases = {
        "counters alone": {"options": ["--no-temperature"]},
        "level 1": {},
        "level 2": {"calibration": level_2},
        "level 3": {"calibration": json.dumps({"thermal": own_thermal})},
        "level 2 with a hot start": {"calibration": level_2, "skipped_ticks": HOT_START_TICKS},
        "level 2 with the core sensor": {"calibration": level_2, "has_memory_sensor": False},
        "utilisation alone": {"source": "utilisation", "options": ["--no-temperature"]},
        "utilisation at level 3": {
            "source": "utilisation",
            "calibration": json.dumps({"thermal": own_thermal}),
        },
        "utilisation at level 2": {"source": "utilisation", "calibration": level_2},
    }
    return {
        name: predict_workloads(directory / f"{index}.kwcap", model_path, passes, **options)
        for index, (name, options) in enumerate(cases.items())
    }


def print_errors(directory, fit_reference, gpus):
    thermal = [fit_to_meter(directory / f"train-{index}", [passes]) for index, passes in enumerate(gpus)]
    results = [
        test_gpu(directory / f"test-{index}", fit_reference, passes, thermal[1 - index], thermal[index])
        for index, passes in enumerate(gpus)
    ]
    selections = {
        "workloads": lambda name, _: "/" not in name,
        "workloads below the limit": lambda name, power_w: "/" not in name and power_w < 680,
        "distributions": lambda name, _: "/" in name,
    }
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["case", "set", "count", "mean", "p90", "worst", "coverage", "half_width"])
    for set_name, is_selected in selections.items():
        for case in results[0]:
            selected = [result for gpu in results for result in gpu[case] if is_selected(*result[:2])]
            writer.writerow([case, set_name, *summarize_results(selected)])


def main():
    gpus = [sensor_logs.read_passes(path) for path in LOG_PATHS]
    with tempfile.TemporaryDirectory() as directory:
        if sys.argv[2:3] == ["--write"]:
            model_path = Path(sys.argv[3])
            thermal = fit_to_meter(Path(directory, "train"), gpus) | {"fitted_s": 0}
            model = json.loads(model_path.read_text()) | {"thermal": thermal}
            model_path.write_text(json.dumps(model, indent=1) + "\n")
        else:
            print_errors(Path(directory), sys.argv[1], gpus)


if __name__ == "__main__":
    main()
