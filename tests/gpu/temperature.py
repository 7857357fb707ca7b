#!/usr/bin/env python3
"""Prints the errors on the sealed test set, and fails if one passes its limit.

usage: temperature.py DIRECTORY [--model MODEL --fit-reference PROGRAM]

DIRECTORY is from record_test_set.py. It needs kernwatt in PATH, and no GPU. The model must be from another
machine, and is the bundled one by default. For any other than the recording used, give the program that
`make check` builds from tests/commands/fit_reference.c, which fits level 2 again.
"""

import argparse
import json
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from replay_monitor import replay_monitor

AT_LIMIT = " at the limit"
CAPPED_FRACTION = 0.97  # of the power limit
COVERAGE_LIMITS = (85, 97)
# The highest allowed percentages, by counter source, signals and set.
LIMITS = {
    ("pm-sampling", "level 2"): {
        "workloads": {"mean": 2.5, "p90": 6, "half_width": 6},
        "programs": {"mean": 3, "half_width": 6},
        "distributions": {"mean": 4, "worst": 12, "half_width": 6},
        "hot": {"mean": 3},
    },
    ("pm-sampling", "level 1"): {
        "workloads": {"mean": 3.5},
        "programs": {"mean": 4},
        "distributions": {"mean": 6, "worst": 20},
    },
    ("pm-sampling", "core sensor"): {"workloads": {"mean": 3.5}, "distributions": {"mean": 6}},
    ("pm-sampling", "counters"): {},
    **{
        (source, signals): {"workloads": {"mean": mean, "half_width": 10}} if signals != "counters" else {}
        for source, mean in (("gpm", 3.5), ("utilisation", 4.5))
        for signals in ("level 2", "monitor", "counters")
    },
}


def get_output(*arguments):
    return subprocess.run(list(map(str, arguments)), check=True, capture_output=True, text=True).stdout


def query_database(path, sql):
    return sqlite3.connect(path).execute(sql).fetchall()


def select_last_windows(rows):
    """`rows` maps range names to values. A workload at the power limit has a second, settled window."""
    return {name: rows.get(name + AT_LIMIT, row) for name, row in rows.items() if not name.endswith(AT_LIMIT)}


class TestSet:
    """Each predict_ method returns {set: [(name, measured watts, (low, predicted, high))]}."""

    def __init__(self, directory, model, calibration):
        self.directory, self.model, self.calibration = directory, model, calibration
        self.measured_w = dict(
            query_database(directory / "metered.db", "SELECT workload, power_w FROM measurements")
        )
        sql = "SELECT power_w FROM power_samples ORDER BY 1"
        powers_w = query_database(directory / "metered.db", sql)
        self.idle_w = powers_w[len(powers_w) // 10][0]

    def predict_runs(self, name, signals, by):
        with tempfile.TemporaryDirectory() as directory:
            path = shutil.copy(self.directory / f"{name}.db", directory)
            with sqlite3.connect(path) as database:
                database.execute(
                    "UPDATE card SET thermal_calibration = ?",
                    [None if signals == "level 1" else self.calibration],
                )
                database.execute(
                    "UPDATE temperature_sample SET memory_c = NULL WHERE ?", [signals == "core sensor"]
                )
            options = ["--db", path, "--model", self.model, "--by", by, "--format", "json"]
            options += ["--no-temperature"] * (signals == "counters")
            return {
                run_name: json.loads(get_output("kernwatt", "predict", *options, "--run", run))
                for run, run_name in query_database(path, "SELECT id, name FROM run")
            }

    def pair_windows(self, bounds_w):
        results = {"workloads": [], "distributions": []}
        for name, bounds in select_last_windows(bounds_w).items():
            if name in self.measured_w:
                results["distributions" if "/" in name else "workloads"].append(
                    (name, self.measured_w[name], bounds)
                )
        return results

    def predict_windows(self, source, signals):
        (rows,) = self.predict_runs(source, signals, "range").values()
        return self.pair_windows({row["path"]: get_bounds_w(row) for row in rows if row["energy_j"]})

    def predict_monitored(self, source):
        sql = "SELECT path, start_s, end_s FROM nvtx_range r JOIN instance ON nvtx_range = r.id"
        spans = {path: span for path, *span in query_database(self.directory / f"{source}.db", sql)}
        return self.pair_windows(
            replay_monitor(self.directory / f"{source}.kwcap", self.model, self.calibration, spans)
        )

    def predict_whole_runs(self, source, signals, name):
        """The passes differ in their hosts' set-up times, and that difference is charged at idle power."""
        sql = "SELECT name, measured_energy_j, time_s FROM runs"
        metered = {run: rest for run, *rest in query_database(self.directory / f"gpm-{name}.db", sql)}
        results = []
        for run, (row,) in self.predict_runs(f"{source}-{name}", signals, "workload").items():
            energy_j, time_s = metered[run]
            energy_j += self.idle_w * (row["time_s"] - time_s)
            results.append((run, energy_j / row["time_s"], get_bounds_w(row)))
        return {name: results}

    def predict_sets(self, source, signals):
        if signals == "monitor":
            return self.predict_monitored(source)
        whole = (self.predict_whole_runs(source, signals, name) for name in ("programs", "hot"))
        return self.predict_windows(source, signals) | next(whole) | next(whole)


def get_bounds_w(row):
    return tuple(row[key] / row["time_s"] for key in ("energy_lo_j", "energy_j", "energy_hi_j"))


def summarize_results(results):
    errors = sorted(100 * abs(power_w / measured_w - 1) for _, measured_w, (_, power_w, _) in results)
    return {
        "mean": statistics.fmean(errors),
        "p90": statistics.quantiles(errors, n=10, method="inclusive")[8] if errors[1:] else errors[0],
        "worst": errors[-1],
        "coverage": 100
        * statistics.fmean(low <= measured_w <= high for _, measured_w, (low, _, high) in results),
        "half_width": 100 * statistics.median(high / power_w - 1 for _, _, (_, power_w, high) in results),
    }


def find_missed_limits(figures, limits):
    missed = [f"{name} > {limit}" for name, limit in limits.items() if figures[name] > limit]
    if "half_width" in limits and not COVERAGE_LIMITS[0] <= figures["coverage"] <= COVERAGE_LIMITS[1]:
        missed.append("coverage")
    return missed


def open_test_set():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--fit-reference")
    options = parser.parse_args()
    sql = "SELECT gpu, device, power_limit_w, thermal_calibration FROM card"
    ((uuid, device, limit_w, calibration),) = query_database(options.directory / "pm-sampling.db", sql)
    print(device, uuid)
    model = options.model or Path(__file__).parents[2] / f"models/bundled/{device.split()[1].lower()}.json"
    if options.fit_reference:
        calibration = get_output(options.fit_reference, options.directory / "reference.db", model)
    return TestSet(options.directory, model, calibration), limit_w


def main():
    test_set, limit_w = open_test_set()
    missed_count = 0
    print("source,signals,set,count,mean,p90,worst,coverage,half_width,missed")
    for (source, signals), limits in LIMITS.items():
        for set_name, results in test_set.predict_sets(source, signals).items():
            below_limit = [result for result in results if result[1] < CAPPED_FRACTION * limit_w]
            selections = {set_name: results}
            if len(below_limit) < len(results):
                selections[f"{set_name} below the limit"] = below_limit
            for label, selected in selections.items():
                figures = summarize_results(selected)
                missed = find_missed_limits(figures, limits.get(set_name, {}))
                missed_count += len(missed)
                cells = (f"{figure:.1f}" for figure in figures.values())
                print(source, signals, label, len(selected), *cells, "; ".join(missed), sep=",", flush=True)
    sys.exit(f"{missed_count} figures passed their limits" if missed_count else 0)


if __name__ == "__main__":
    main()
