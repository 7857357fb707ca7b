"""Loops test workloads, and tells kernwatt in which window each ran steadily.

usage: run_workloads.py SETTLE_S WINDOW_S WINDOW_AT_LIMIT_S [NAME...]
"""

import contextlib
import os
import sys
import time
import warnings

import pynvml
import torch
from distributions import SEALED_DISTRIBUTIONS, TUNING_DISTRIBUTIONS
from workloads import WORKLOADS


def run_bursts(call, burst, seconds):
    until, calls = time.time() + seconds, 0
    while not calls or time.time() < until:
        for _ in range(burst):
            call()
        torch.cuda.synchronize()
        calls += burst
    return calls


def measure_window(call, settle_s, window_s, window_at_limit_s, range_name=None):
    """With range_name, each window is also an NVTX range. A second one, at the limit, gets a suffix."""
    gpu = pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{torch.cuda.get_device_properties(0).uuid}")
    run_bursts(call, 6, 0)
    burst = max(run_bursts(call, 1, 0.01), run_bursts(call, 1, 0.01))  # a replay may delay one
    run_bursts(call, burst, settle_s)
    for seconds, suffix in ((window_s, ""), (window_at_limit_s, " at the limit")):
        start_ns = time.time_ns()
        with torch.cuda.nvtx.range(range_name + suffix) if range_name else contextlib.nullcontext():
            calls = run_bursts(call, burst, seconds)
        end_ns = time.time_ns()
        reasons = pynvml.nvmlDeviceGetCurrentClocksEventReasons(gpu)
        if not reasons & pynvml.nvmlClocksEventReasonSwPowerCap:
            break
    return start_ns, end_ns, calls


def loop_workloads(names, durations_s, marks_ranges=False):
    warnings.simplefilter("ignore")
    pynvml.nvmlInit()
    workloads = WORKLOADS | TUNING_DISTRIBUTIONS | SEALED_DISTRIBUTIONS
    with open(os.environ["KERNWATT_WINDOWS"], "a", buffering=1) as windows:
        for name in names:
            torch.manual_seed(1)
            try:
                window = measure_window(workloads[name](), *durations_s, marks_ranges and name)
                print(*window, name, file=windows)
            except (RuntimeError, ValueError, TypeError) as error:
                print(f"{name} failed: {error}", file=sys.stderr)


if __name__ == "__main__":
    loop_workloads(sys.argv[4:] or WORKLOADS, list(map(float, sys.argv[1:4])))
