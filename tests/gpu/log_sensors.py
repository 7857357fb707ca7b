#!/usr/bin/env python3
"""Logs the GPU's energy counter and temperatures, with its counters, over a fixed series of workloads.

usage: log_sensors.py OUTPUT.csv.gz

It needs what measure.py needs, takes about six minutes, and changes no setting of the GPU.
tests/data/README.md describes the columns.
"""

import shutil
import struct
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pynvml
from cut_capture import COUNTERS, SAMPLE, WINDOW, read_records
from distributions import TUNING_DISTRIBUTIONS
from workloads import WORKLOADS, is_sealed

SCRIPT_DIRECTORY = Path(__file__).resolve().parent
CALIBRATION_HELPER = Path(shutil.which("kernwatt")).parent / "../libexec/kernwatt/kernwatt-workloads"
TUNING_SET = [name for name in WORKLOADS if not is_sealed(name)] + list(TUNING_DISTRIBUTIONS)
# Each pass's name, its option of kernwatt record, and its program.
PASSES = [
    ("reference", "--no-meter", [CALIBRATION_HELPER, "quick", 0.3, 1.7, 1]),
    ("reference", "--no-counters", [CALIBRATION_HELPER, "quick", 0.3, 0.9, 1]),
    ("tuning", "--no-meter", ["python3", "run_workloads.py", 0.3, 0.8, 0.8, *TUNING_SET]),
    ("tuning", "--no-counters", ["python3", "run_workloads.py", 0.4, 0.8, 0.8, *TUNING_SET]),
]


def poll_sensors(gpu, ticks, stop_event):
    """Appends a row to `ticks` each time that the energy counter changes."""
    previous_mj = None
    while not stop_event.wait(0.002):
        energy_mj = pynvml.nvmlDeviceGetTotalEnergyConsumption(gpu)
        if energy_mj == previous_mj:
            continue
        previous_mj, t_ns = energy_mj, time.time_ns()
        (memory,) = pynvml.nvmlDeviceGetFieldValues(gpu, [pynvml.NVML_FI_DEV_MEMORY_TEMP])
        reasons = pynvml.nvmlDeviceGetCurrentClocksEventReasons(gpu)
        utilisation = pynvml.nvmlDeviceGetUtilizationRates(gpu)
        ticks.append(
            {
                "t_ns": t_ns,
                "energy_mj": energy_mj,
                "core_c": pynvml.nvmlDeviceGetTemperature(gpu, pynvml.NVML_TEMPERATURE_GPU),
                "memory_c": memory.value.uiVal,
                "core_mhz": pynvml.nvmlDeviceGetClockInfo(gpu, pynvml.NVML_CLOCK_SM),
                "capped": int(bool(reasons & pynvml.nvmlClocksEventReasonSwPowerCap)),
                "busy_percent": utilisation.gpu,
                "memory_percent": utilisation.memory,
            }
        )


def add_capture(log, pass_name, capture_path):
    """Labels the rows that lie in a window, and adds the counts since each row's predecessor."""
    names, end_times_ns, samples = [], [], []
    for record_type, payload in read_records(capture_path):
        if record_type == WINDOW:
            start_ns, end_ns, calls = struct.unpack_from("<qqd", payload)
            inside = (log.t_ns.shift() >= start_ns) & (log.t_ns <= end_ns)
            log.loc[inside, "set"] = pass_name
            log.loc[inside, "workload"] = payload[24:-1].decode()
            log.loc[inside, "call_s"] = 1e-9 * (end_ns - start_ns) / calls
        elif record_type == COUNTERS:
            names = payload[4:-1].decode().split("\0")[1:]
        elif record_type == SAMPLE:
            end_times_ns.append(struct.unpack_from("<q", payload, 8)[0])
            samples.append(np.frombuffer(payload, "<f4", offset=24))
    if samples:
        row_indices = np.searchsorted(log.t_ns, np.maximum.accumulate(end_times_ns))
        sums = pd.DataFrame(samples[1:], columns=names, dtype=float).groupby(row_indices[1:]).sum()
        sums = sums[sums.index < len(log)]
        for name in names:
            log.loc[sums.index, name] = sums[name]


def main():
    pynvml.nvmlInit()
    gpu, ticks, stop_event = pynvml.nvmlDeviceGetHandleByIndex(0), [], threading.Event()
    print(pynvml.nvmlDeviceGetName(gpu), pynvml.nvmlDeviceGetUUID(gpu), flush=True)
    poller = threading.Thread(target=poll_sensors, args=(gpu, ticks, stop_event), daemon=True)
    poller.start()
    with tempfile.TemporaryDirectory() as directory:
        captures = []
        for pass_name, mode, program in PASSES:
            time.sleep(3)
            captures.append((pass_name, Path(directory, f"{pass_name}{mode}.kwcap")))
            options = ["--db", f"{directory}/log.db", "--capture", captures[-1][1], mode]
            command = map(str, ["kernwatt", "record", *options, "--", *program])
            subprocess.run(list(command), cwd=SCRIPT_DIRECTORY, check=True, timeout=300)
        time.sleep(10)
        stop_event.set()
        poller.join()
        log = pd.DataFrame(ticks)
        for capture in captures:
            add_capture(log, *capture)
    log.insert(0, "t_ms", (log.t_ns - log.t_ns[0]) // 1_000_000)
    log.energy_mj -= log.energy_mj[0]
    log.drop(columns="t_ns").to_csv(sys.argv[1], index=False, float_format="%.3g")


if __name__ == "__main__":
    main()
