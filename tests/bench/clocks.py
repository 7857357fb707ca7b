#!/usr/bin/env python3
"""Errors at other clocks, under other power limits and on other GPUs. It needs kernwatt in PATH.

usage: clocks.py [--test TEST] FILE...

tables    (the default) Tables with workloads at many clocks. Each real workload is held out of
          training in turn, and prediction uses only its counts and its time at one pair of clocks.
sweeps    Tables with times and powers alone. Each workload is held out in turn.
bundled   Tables of an H100 or H200: what a bundled model predicts for core-bound work of 500 to 680 W.
ticks     Sensor logs of an H200: its bundled time model, on the clock changes at the power limit.
transfer  Tables of several GPUs with the same workloads, from each GPU to each other one.
"""

import argparse
import csv
import gzip
import itertools
import json
import math
import statistics
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

Row = dict[str, str]

# Between two tables, the median ratio of these counts is the ratio of a workload's problem sizes.
WORK_COUNTERS = ("warps", "inst_executed", "flop_count_sp", "inst_integer", "l2_write_transactions")
TEMP_DIRECTORY = tempfile.TemporaryDirectory()


def run_kernwatt(command, *arguments):
    command_line = ["kernwatt", command, "--format", "json", *map(str, arguments)]
    return json.loads(
        subprocess.run(command_line, cwd=TEMP_DIRECTORY.name, check=True, capture_output=True).stdout
    )


def import_tables(header, *tables):
    """Makes a new database, with a run for each list of rows."""
    Path(TEMP_DIRECTORY.name, "kernwatt.db").unlink(missing_ok=True)
    for number, rows in enumerate(tables):
        with open(f"{TEMP_DIRECTORY.name}/{number}.csv", "w") as out:
            table = csv.DictWriter(out, header)
            table.writeheader()
            table.writerows(rows)
        run_kernwatt("import", f"{number}.csv")


def get_clocks(row):
    return round(float(row["core_mhz"])), round(float(row["mem_mhz"] or 0))


def evaluate_held_out(header, rows, workload):
    """The advice's measured cost and slowdown, and errors when training has one pair of clocks."""
    workload_rows = {get_clocks(row): row for row in rows if row["workload"] == workload}
    others = [row for row in rows if row["workload"] != workload]
    profile = next(row for row in workload_rows.values() if any(row[name] for name in header[7:]))
    unseen = [{**profile, "power_w": ""}]
    import_tables(header, others, [profile])
    run_kernwatt("train", "--run", 1)
    scaled = run_kernwatt("predict", "--scale-to-measured", "--clocks", "all")
    metrics = {
        "scaled": statistics.mean(
            abs(row["power_w"] / float(workload_rows[get_clocks(row)]["power_w"]) - 1)
            for row in scaled
            if get_clocks(row) in workload_rows.keys() - {get_clocks(profile)}
        )
    }
    if profile["time_s"]:
        energy_j = {pair: float(row["power_w"]) * float(row["time_s"]) for pair, row in workload_rows.items()}
        unconstrained, limited = (
            get_clocks(run_kernwatt("advise", *arguments)[0]) for arguments in (["--max-slowdown", "1e9"], [])
        )
        metrics["regret"] = energy_j[unconstrained] / min(energy_j.values()) - 1
        metrics["too_slow"] = float(workload_rows[limited]["time_s"]) > 1.05 * float(profile["time_s"])

    import_tables(header, [row for row in others if get_clocks(row) == get_clocks(profile)], unseen)
    run_kernwatt("train", "-o", "model.json")
    model = json.loads(Path(TEMP_DIRECTORY.name, "model.json").read_text())
    model["clock_pairs"] = [[core, mem or None] for core, mem in workload_rows]
    Path(TEMP_DIRECTORY.name, "model.json").write_text(json.dumps(model))
    pairs = [
        (row, workload_rows[get_clocks(row)])
        for row in run_kernwatt("predict", "--model", "model.json", "--clocks", "all")
    ]
    for name in ("power_w", "time_s") if profile["time_s"] else ("power_w",):
        metrics[name] = statistics.mean(abs(row[name] / float(measured[name]) - 1) for row, measured in pairs)
    metrics["inside"] = statistics.mean(
        r["power_lo_w"] <= float(t["power_w"]) <= r["power_hi_w"] for r, t in pairs
    )
    return metrics


def print_header(*names: str) -> None:
    print("|", " | ".join(names), "|\n" + "|---" * len(names) + "|")


def print_row(name: str, values: Iterable[float | None], digits: int = 1) -> None:
    print("|", " | ".join([name, *("" if n is None else f"{n:.{digits}f}" for n in values)]), "|", flush=True)


def read_rows(path: Path) -> list[Row]:
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as file:
        return list(csv.DictReader(file))


def evaluate_tables(paths: list[Path]) -> None:
    print_header(
        *("table", "power", "time", "energy", "power covered", "energy covered", "advice", "too slow"),
        *("from one clock: power", "time", "power covered", "scaled power"),
    )
    for path in paths:
        table = csv.DictReader(path.open())
        rows = list(table)
        import_tables(table.fieldnames, rows)
        (errors,) = run_kernwatt("validate", "--group", "real")
        real = sorted({row["workload"] for row in rows if row["group"] == "real"})
        results = [evaluate_held_out(table.fieldnames, rows, workload) for workload in real]
        means = {name: 100 * statistics.mean(metrics[name] for metrics in results) for name in results[0]}
        values = [
            *(
                errors[f"{name}_percent"]
                for name in ("error", "time_error", "energy_error", "coverage", "energy_coverage")
            ),
            means.get("regret"),
            means.get("too_slow"),
            *(means.get(name) for name in ("power_w", "time_s", "inside", "scaled")),
        ]
        print_row(path.stem, values)


def evaluate_sweeps(paths: list[Path]) -> None:
    print_header("sweep", "power", "covered", "constant guess")
    for path in paths:
        rows = read_rows(path)
        import_tables(list(rows[0]), rows)
        (errors,) = run_kernwatt("validate")
        print_row(path.stem, (errors[f"{name}_percent"] for name in ("error", "coverage", "constant_guess")))


def get_bundled_name(rows: list[Row]) -> str:
    return "h200" if "h200" in rows[0]["device"].lower() else "h100"


def evaluate_bundled(paths: list[Path]) -> None:
    """Work is core-bound if 1,095 MHz slows it more than 1.7 times."""
    print_header("table", "energy at 1,095 MHz", "lower bound", "upper bound", "slowdown under 350 W")
    for path in paths:
        rows = read_rows(path)
        import_tables(list(rows[0]), rows)
        predictions = (
            run_kernwatt("predict", "--model", get_bundled_name(rows), "--any-device", *setting)
            for setting in ([], ["--clocks", 1095], ["--power-limit", 350])
        )
        ratios = [
            [locked[name] / top["energy_j"] for name in ("energy_j", "energy_lo_j", "energy_hi_j")]
            + [limited["time_s"] / top["time_s"]]
            for top, locked, limited in zip(*predictions, strict=True)
            if 500 <= top["power_w"] <= 680 and locked["time_s"] > 1.7 * top["time_s"]
        ]
        print_row(path.stem, map(statistics.mean, zip(*ratios, strict=True)), digits=3)


def compute_tick_errors(ticks: list[Row]) -> list[float]:
    """Predicts one workload's slowdown from its fastest ticks to those with a clock 5% lower or more."""

    def compute_rate(rows: list[Row], name: str) -> float:
        return sum(float(row[name]) for row in rows) / sum(float(row["time_s"]) for row in rows)

    cycles, instructions = "gpc__cycles_elapsed.sum", "sm__inst_executed_realtime.sum"
    max_rate = max(compute_rate([tick], cycles) for tick in ticks)
    fastest = [tick for tick in ticks if compute_rate([tick], cycles) >= 0.99 * max_rate]
    slower = [tick for tick in ticks if compute_rate([tick], cycles) < 0.95 * compute_rate(fastest, cycles)]
    if not slower:
        return []
    mhz_per_rate = 1e-6 / 8  # the counter is a sum over eight GPCs
    profile = {"device": "NVIDIA H200", "group": "real", "workload": "w", "mem_mhz": 3201, "power_w": ""}
    profile |= {"time_s": 1, "core_mhz": mhz_per_rate * compute_rate(fastest, cycles)}
    profile |= {name: compute_rate(fastest, name) for name in ticks[0] if "__" in name}
    import_tables(list(profile), [profile])
    predictions = run_kernwatt("predict", "--clocks", "all", "--power-limit", 3000)
    errors = []
    for tick in slower:
        distances = [
            abs(row["core_mhz"] - mhz_per_rate * compute_rate([tick], cycles)) for row in predictions
        ]
        slowdown = compute_rate(fastest, instructions) / compute_rate([tick], instructions)
        errors.append(predictions[distances.index(min(distances))]["time_s"] / slowdown - 1)
    return errors


def evaluate_ticks(paths: list[Path]) -> None:
    errors: dict[str, list[float]] = {}
    for path in paths:
        workloads: dict[str, list[Row]] = {}
        for previous, tick in itertools.pairwise(read_rows(path)):
            if tick["workload"] and tick["gpc__cycles_elapsed.sum"]:
                time_s = (float(tick["t_ms"]) - float(previous["t_ms"])) / 1000
                workloads.setdefault(tick["workload"].split("/")[0], []).append(
                    tick | {"time_s": str(time_s)}
                )
        for name, ticks in workloads.items():
            # A workload with idle gaps, such as a duty cycle, has no single rate at a clock.
            is_steady = all(float(tick["busy_percent"]) > 80 for tick in ticks)
            if is_steady and any(tick["capped"] == "1" for tick in ticks):
                errors.setdefault(name, []).extend(compute_tick_errors(ticks))
    print_header("workload", "time", "bias")
    means = {
        name: [100 * statistics.mean(map(abs, values)), 100 * statistics.mean(values)]
        for name, values in sorted(errors.items())
        if values
    }
    for name, values in means.items():
        print_row(name, values)
    print_row("mean", map(statistics.mean, zip(*means.values(), strict=True)))


def get_profiles(rows: list[Row]) -> dict[str, Row]:
    counters = list(rows[0])[7:]
    return {row["workload"]: row for row in rows if row["group"] == "real" and any(map(row.get, counters))}


def train_model(rows: list[Row], name: str) -> str:
    import_tables(list(rows[0]), rows)
    run_kernwatt("train", "-o", name)
    return name


def compare_transfer(source: Row, target: Row, predicted: dict) -> list[float]:
    """The errors of time and energy, and whether their intervals cover the measurement."""
    ratios = [
        float(source[name]) / float(target[name])
        for name in WORK_COUNTERS
        if float(source.get(name, 0)) > 0 and float(target.get(name, 0)) > 0
    ]
    time_s = float(target["time_s"]) * (statistics.median(ratios) if ratios else 1)
    energy_j = time_s * float(target["power_w"])
    return [
        abs(predicted["time_s"] / time_s - 1),
        abs(predicted["energy_j"] / energy_j - 1),
        predicted["time_lo_s"] <= time_s <= predicted["time_hi_s"],
        predicted["energy_lo_j"] <= energy_j <= predicted["energy_hi_j"],
    ]


def evaluate_pair(source: list[Row], target: list[Row], models: dict[str, tuple[str, str]]) -> list[float]:
    """`models` maps a workload to the models of the two GPUs that did not see it."""
    sources, targets, results = get_profiles(source), get_profiles(target), []
    for pair in sorted(set(models.values())):
        names = [name for name in models if models[name] == pair and name in sources.keys() & targets.keys()]
        if not names:
            continue
        import_tables(list(source[0]), [sources[name] | {"power_w": ""} for name in names])
        rows = run_kernwatt("predict", "--model", pair[0], "--any-device", "--target-model", pair[1])
        results += [compare_transfer(sources[row["workload"]], targets[row["workload"]], row) for row in rows]
    return [100 * math.fsum(column) / len(results) for column in zip(*results, strict=True)]


def evaluate_transfer(paths: list[Path]) -> None:
    """Tables with micro-benchmarks train on those, and are of Hopper GPUs. Others hold out each workload."""
    tables = {path.stem: read_rows(path) for path in paths}
    workloads = sorted({name for rows in tables.values() for name in get_profiles(rows)})
    models: dict[str, dict[str, dict[str, str]]] = {"trained": {}}
    for stem, rows in tables.items():
        if micro := [row for row in rows if row["group"] == "micro"]:
            models["trained"][stem] = dict.fromkeys(workloads, train_model(micro, f"{stem}.json"))
            models.setdefault("bundled", {})[stem] = dict.fromkeys(workloads, get_bundled_name(rows))
        else:
            models["trained"][stem] = {
                name: train_model([row for row in rows if row["workload"] != name], f"{stem}-{name}.json")
                for name in workloads
            }
    print_header("from, to, models", "time", "energy", "time covered", "energy covered")
    for origin, by_table in models.items():
        for source, target in itertools.permutations(by_table, 2):
            pairs = {name: (by_table[source][name], by_table[target][name]) for name in workloads}
            print_row(f"{source}, {target}, {origin}", evaluate_pair(tables[source], tables[target], pairs))


def main() -> None:
    tests = {
        "tables": evaluate_tables,
        "sweeps": evaluate_sweeps,
        "bundled": evaluate_bundled,
        "ticks": evaluate_ticks,
        "transfer": evaluate_transfer,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--test", choices=tests, default="tables")
    parser.add_argument("paths", nargs="+", type=Path, metavar="FILE")
    arguments = parser.parse_args()
    tests[arguments.test](arguments.paths)


if __name__ == "__main__":
    main()
