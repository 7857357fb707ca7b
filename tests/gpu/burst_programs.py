"""Runs the phases of a program for bursts.py, and writes what each block of calls took as JSON.

usage: burst_programs.py OUTPUT PLAN [profiler] NAME=SECONDS...

The first run times its phases, and writes their blocks to the file PLAN. Later runs repeat exactly
that work. A name that ends in "+range" puts each call in an NVTX range.
"""

import contextlib
import json
import os
import sys
import time
from pathlib import Path

import pynvml
import torch
from torch import nn
from workloads import BF16, WORKLOADS, make_inference_call, make_normal

BLOCK_S = 0.1


def set_up_tiny():
    one = torch.zeros(1, device="cuda")

    def call():
        for _ in range(1000):
            one.add_(1)

    return call


def set_up_eager_decode():
    layer = nn.TransformerDecoderLayer(1024, 16, 4096, batch_first=True, device="cuda", dtype=BF16)
    inputs = make_normal(1, 1, 1024, dtype=BF16), make_normal(1, 256, 1024, dtype=BF16)
    return make_inference_call(nn.TransformerDecoder(layer, 12), *inputs)


def set_up_short_threads():
    values = make_normal(1 << 23)
    return lambda: [values.neg_() for _ in range(50)]


PROGRAMS = WORKLOADS | {
    "tiny": set_up_tiny,
    "eager_decode": set_up_eager_decode,
    "short_threads": set_up_short_threads,
}


def find_sampler():
    """Returns the /proc directory of kernwatt's sampler, or None."""
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            name, fields = path.read_text().rsplit(")", 1)
            if "(kernwatt-sample" in name and int(fields.split()[1]) == os.getppid():
                return path.parent
    return None


def read_cpu_s(directory):
    fields = (directory / "stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def read_energy_j(device):
    return pynvml.nvmlDeviceGetTotalEnergyConsumption(device) / 1000


def time_block(call, call_count):
    start_ns = time.time_ns()
    for _ in range(call_count):
        call()
    torch.cuda.synchronize()
    return start_ns, time.time_ns()


def wrap_in_range(name, call):
    def wrapped():
        with torch.cuda.nvtx.range(name):
            call()

    return wrapped


def run_phases(phases, plan):
    pynvml.nvmlInit()
    device = pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{torch.cuda.get_device_properties(0).uuid}")
    sampler = find_sampler()
    results = []
    for index, (name, seconds, call, call_s) in enumerate(phases):
        is_planned = index < len(plan)
        call_count, block_count = plan[index] if is_planned else (max(1, round(BLOCK_S / call_s)), None)
        blocks, energy_j, end_s = [], read_energy_j(device), time.monotonic() + seconds
        while len(blocks) < block_count if is_planned else time.monotonic() < end_s:
            blocks.append((*time_block(call, call_count), read_cpu_s(sampler) if sampler else 0))
        energy_j = read_energy_j(device) - energy_j
        results.append({"name": name, "call_count": call_count, "blocks": blocks, "energy_j": energy_j})
    threads = (sampler / "task").iterdir() if sampler else ()
    return {
        "phases": results,
        "sampler_threads": [((path / "comm").read_text().strip(), read_cpu_s(path)) for path in threads],
    }


def main(output_path, plan_path, *arguments):
    phases = []
    for name, seconds in (argument.split("=") for argument in arguments if "=" in argument):
        call = PROGRAMS[name.removesuffix("+range")]()
        time_block(call, 1)
        start_ns, end_ns = time_block(call, 2)
        call = wrap_in_range(name, call) if name.endswith("+range") else call
        phases.append((name, float(seconds), call, (end_ns - start_ns) / 2e9))
    plan_file = Path(plan_path)
    plan = json.loads(plan_file.read_text()) if plan_file.exists() else []
    profiler = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
    if "profiler" in arguments:
        profiler.start()
    result = run_phases(phases, plan)
    plan_file.write_text(json.dumps([(p["call_count"], len(p["blocks"])) for p in result["phases"]]))
    Path(output_path).write_text(json.dumps(result))
    if "profiler" in arguments:
        os._exit(0)  # processing millions of events would take minutes


if __name__ == "__main__":
    main(*sys.argv[1:])
