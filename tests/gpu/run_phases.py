"""Loops test workloads in phases, and logs each phase as a line of JSON.

usage: run_phases.py LOG_FILE [--windows] NAME[+NAME...]:SECONDS...

The workloads of a phase are called in turn, and the name `idle` only waits. With --windows, all but
the first quarter of each phase is declared as a window.
"""

import json
import os
import sys
import time
import warnings

import torch
from run_workloads import run_bursts
from workloads import WORKLOADS

WARMUP_FRACTION = 0.25
BURST_S = 0.05


def prepare_phase(names):
    """Returns one round of the workloads, and the number of rounds between synchronisations."""
    calls = [(lambda: time.sleep(0.01)) if name == "idle" else WORKLOADS[name]() for name in names.split("+")]

    def run_round():
        for call in calls:
            call()

    run_round()
    torch.cuda.synchronize()
    start_s = time.monotonic()
    run_bursts(run_round, 2, 0)
    return run_round, max(1, round(2 * BURST_S / (time.monotonic() - start_s)))


def main():
    warnings.simplefilter("ignore")
    torch.manual_seed(1)
    has_windows = "--windows" in sys.argv
    phases = [argument.split(":") for argument in sys.argv[2:] if argument != "--windows"]
    prepared = [prepare_phase(names) for names, _ in phases]
    for (names, seconds), (run_round, burst) in zip(phases, prepared, strict=True):
        if has_windows:
            run_bursts(run_round, burst, WARMUP_FRACTION * float(seconds))
        start_ns = time.time_ns()
        rounds = run_bursts(run_round, burst, (1 - has_windows * WARMUP_FRACTION) * float(seconds))
        end_ns = time.time_ns()
        with open(sys.argv[1], "a") as log:
            print(
                json.dumps({"names": names, "time_s": (end_ns - start_ns) / 1e9, "rounds": rounds}), file=log
            )
        if has_windows:
            with open(os.environ["KERNWATT_WINDOWS"], "a") as windows:
                print(start_ns, end_ns, rounds, names, file=windows)


if __name__ == "__main__":
    main()
