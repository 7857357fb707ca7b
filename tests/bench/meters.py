"""Times record with four fake RAPL zones, and the import and attachment of power logs."""

import os
import random
import threading
import time
from pathlib import Path

import timing

ZONES = {"0": "package-0", "0:0": "dram", "1": "package-1", "1:0": "dram"}
ZONE_POWER_W = 50
LOG_PERIOD_S = 0.1
HPL_OUTPUT = """HPLinpack 2.3  --  High-Performance Linpack benchmark  --   December 2, 2018
T/V                N    NB     P     Q               Time                 Gflops
WR11C2R4       20000   192     1     2              {time_s:.2f}             2.6667e+02
HPL_pdgesv() start time Sat Feb  3 10:00:30 2024
"""


def update_zones() -> None:
    energy_uj = int(time.monotonic() * ZONE_POWER_W * 1e6)
    for zone, name in ZONES.items():
        directory = Path(f"class/powercap/intel-rapl:{zone}")
        directory.mkdir(parents=True, exist_ok=True)
        for file_name, value in (("name", name), ("energy_uj", energy_uj)):
            (directory / "new").write_text(f"{value}\n")
            (directory / "new").replace(directory / file_name)


def update_zones_until(stop_event: threading.Event) -> None:
    while not stop_event.wait(0.002):
        update_zones()


def measure_recording() -> None:
    update_zones()
    os.environ["KERNWATT_SYSFS"] = os.getcwd()
    stop_event = threading.Event()
    updater = threading.Thread(target=update_zones_until, args=[stop_event])
    updater.start()
    try:
        for seconds in timing.list_sizes(1, 3):
            timing.print_heading(f"record of sleep {seconds}")
            timing.measure_command("with RAPL", "kernwatt", "record", "sleep", seconds)
            timing.measure_command(
                "baseline: no meter", "kernwatt", "record", "--no-meter", "--no-counters", "sleep", seconds
            )
    finally:
        stop_event.set()
        updater.join()


def write_power_log(row_count: int, run_time_s: float) -> None:
    """Writes log.csv: noisy idle power, and a higher power for run_time_s from the middle row on."""
    busy_rows = range(row_count // 2, row_count // 2 + round(run_time_s / LOG_PERIOD_S))
    with open("log.csv", "w") as file:
        file.write("time,watts\n")
        for row in range(row_count):
            power_w = (400 if row in busy_rows else 100) + random.uniform(-20, 20)
            file.write(f"{1.7e9 + row * LOG_PERIOD_S:.1f},{power_w:.1f}\n")


def measure_log_import(row_count: int, run_time_s: float) -> None:
    timing.print_heading(f"time,watts: {row_count} rows, attached to a run of {run_time_s} s")
    write_power_log(row_count, run_time_s)
    Path("hpl.txt").write_text(HPL_OUTPUT.format(time_s=run_time_s))
    command = ["kernwatt", "import", "--db", "log.db"]
    attach_options = ["--scope", "machine", "--attach", "hpl.txt", "--offset", "auto", "hpl.txt"]
    timing.measure_command(
        "import --attach --offset auto", *command, *attach_options, "log.csv", fresh="log.db"
    )
    timing.measure_command("import", *command, "log.csv", fresh="log.db")
    timing.measure_command(
        "baseline: sqlite3 .import", "sqlite3", "log.db", ".import --csv log.csv t", fresh="log.db"
    )


def main() -> None:
    # A run of 14 s is the slowest to search for: it has the most bins that are one reading wide.
    for row_count in timing.list_sizes(2000, 200_000):
        measure_log_import(row_count, 14)
    measure_recording()
