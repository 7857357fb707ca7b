"""Times report and export, the page's drawing in Chromium, and runs of many kernels or power limits.

The baseline is the sqlite3 shell, printing the same launches as JSON.
"""

import csv
import statistics
from pathlib import Path

import inputs
import timing
from timing import measure_command


def print_open_times() -> None:
    """The target is 2 s with a million launches."""
    script = str(Path(__file__).with_name("open_page.js"))
    trials = [timing.run_command("node", script, "page.html").split() for _ in range(3)]
    for index, label in enumerate(("main thread CPU s", "wall s")):
        median_s = statistics.median(float(trial[index]) for trial in trials)
        timing.print_note(f"opening the page, {label}", f"{median_s:.3f}")


def measure_many_kernels() -> None:
    """The target is 1.5 CPU seconds and 200 MB for each command, on 50,000 kernels."""
    kernel_count = max(100, 50_000 // timing.shrink)
    timing.print_heading(f"a run of {kernel_count} kernels")
    inputs.make_capture(2 * kernel_count, kernel_count)
    Path("kernwatt.db").unlink(missing_ok=True)
    timing.run_command("kernwatt", "import", "run.kwcap")
    measure_command("advise", "kernwatt", "advise")
    measure_command("report", "kernwatt", "report", "-o", "page.html")


def measure_power_limits() -> None:
    """The target is that distinct limits cost at most twice the time and memory of one limit."""
    row_count = max(100, 8000 // timing.shrink)
    inputs.make_table(row_count)
    header, *rows = csv.reader(Path("table.csv").read_text().splitlines())
    for label, step_w in (("one power limit", 0), ("distinct power limits", 0.01)):
        timing.print_heading(f"a table of {row_count} rows with {label}")
        with open("limits.csv", "w") as file:
            table = csv.writer(file)
            table.writerow([*header, "power_limit_w"])
            table.writerows([*row, 700 + index * step_w] for index, row in enumerate(rows))
        measure_command("import", "kernwatt", "import", "limits.csv", fresh="kernwatt.db")
        measure_command("predict", "kernwatt", "predict")
        measure_command("report", "kernwatt", "report", "-o", "page.html")


def main() -> None:
    measure_many_kernels()
    measure_power_limits()
    for launches, kernels in inputs.list_run_sizes(100_000):
        timing.print_heading(f"a run of {launches} launches of {kernels} kernels")
        inputs.make_capture(launches, kernels)
        Path("kernwatt.db").unlink(missing_ok=True)
        timing.run_command("kernwatt", "import", "run.kwcap")
        measure_command("report", "kernwatt", "report", "-o", "page.html")
        print_open_times()
        measure_command("export a trace", "kernwatt", "export", "-o", "trace.json")
        measure_command(
            "baseline: sqlite3 -json", "sqlite3", "-json", "kernwatt.db", "select * from launches"
        )
        for name in ("page.html", "trace.json"):
            timing.print_note(f"{name}, MB", f"{Path(name).stat().st_size / 1e6:.2f}")
