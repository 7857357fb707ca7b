"""Loops a set's workloads, each as a window and an NVTX range, and then runs its whole programs.

usage: run_test_set.py sealed|tuning OUTPUT.json [EARLIER.json]

Each program is a forked process with its own CUDA context, so modules are imported only once. It works
for PROGRAM_S, or for as many steps as in EARLIER.json. OUTPUT.json gets each one's start, end and steps.
"""

import ctypes
import json
import multiprocessing
import os
import sys
import tempfile
import time
from pathlib import Path

os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # an import must not initialise CUDA before a fork
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import learning_programs
import solver_programs
import torch
from distributions import SEALED_DISTRIBUTIONS, TUNING_DISTRIBUTIONS
from run_workloads import loop_workloads, run_bursts
from workloads import WORKLOADS, is_sealed

PROGRAM_S = 3
PROGRAM_TIMEOUT_S = 40
WINDOW_DURATIONS_S = (0.3, 1, 1.2)
PROGRAMS = {
    name.removeprefix("set_up_"): function
    for module in (learning_programs, solver_programs)
    for name, function in vars(module).items()
    if name.startswith("set_up_")
}


def start_process(function, *arguments):
    def run_and_exit():
        function(*arguments)
        ctypes.CDLL(None).exit(0)  # multiprocessing calls _exit, which would skip the tracer's last flush

    process = multiprocessing.get_context("fork").Process(target=run_and_exit)
    process.start()
    return process


def run_program(name, step_count, completed_steps):
    torch.manual_seed(1)
    step = PROGRAMS[name]()
    run_bursts(step, 1, 0)
    if step_count:
        completed_steps.value = sum(run_bursts(step, 1, 0) for _ in range(step_count))
    else:
        completed_steps.value = run_bursts(step, 1, PROGRAM_S)


def run_programs(earlier):
    results = {}
    for name in PROGRAMS:
        start_ns, completed_steps = time.time_ns(), multiprocessing.Value("q")
        process = start_process(run_program, name, earlier.get(name, {}).get("steps"), completed_steps)
        process.join(PROGRAM_TIMEOUT_S)
        process.kill()
        if completed_steps.value:
            results[name] = {"start_ns": start_ns, "end_ns": time.time_ns(), "steps": completed_steps.value}
    return results


def main():
    uses_sealed = sys.argv[1] == "sealed"
    names = list(SEALED_DISTRIBUTIONS if uses_sealed else TUNING_DISTRIBUTIONS)
    names += [name for name in WORKLOADS if is_sealed(name) == uses_sealed]
    earlier = json.loads(Path(sys.argv[3]).read_text()) if sys.argv[3:] else {}
    with tempfile.TemporaryDirectory() as cache_directory:  # so that every pass compiles the same kernels
        os.environ["TRITON_CACHE_DIR"] = os.environ["CUPY_CACHE_DIR"] = cache_directory
        start_process(loop_workloads, names, WINDOW_DURATIONS_S, True).join()
        Path(sys.argv[2]).write_text(json.dumps(run_programs(earlier) if uses_sealed else {}))


if __name__ == "__main__":
    main()
