"""Measures and prints the CPU time, wall time and peak memory of commands, for run.py's topics."""

import contextlib
import os
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

SOURCE = Path(__file__).resolve().parents[2]
LABEL_WIDTH = 48
COLUMNS = f"{'CPU s':>9}{'wall s':>9}{'peak MB':>9}"
SINGLE_RUN_THRESHOLD_S = 3  # a command that takes longer is not repeated

build, shrink = SOURCE / "build", 1


class Failure(Exception):
    pass


class Cost(NamedTuple):
    cpu_s: float  # user and system, including child processes
    wall_s: float
    peak_mb: float | None  # of the largest process


def configure_environment(build_tree, divisor):
    """Hides the machine's GPUs and meters, and limits libraries to one thread, as in most baselines."""
    global build, shrink
    build, shrink = build_tree, divisor
    os.environ.update(
        BUILD=str(build),
        PATH=f"{build / 'bin'}:{os.environ['PATH']}",
        CUDA_VISIBLE_DEVICES="",
        KERNWATT_SYSFS="/dev/null",
        OMP_NUM_THREADS="1",
        OPENBLAS_NUM_THREADS="1",
    )


def list_sizes(small, large):
    """Returns the distinct sizes among small, large and 10 * large, after dividing large by --shrink."""
    large = max(small, large // shrink)
    return sorted({small, large, 10 * large})


@contextlib.contextmanager
def enter_temporary_directory():
    """Changes to a temporary directory, and restores the environment variables on exit."""
    environment = os.environ.copy()
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        try:
            yield
        finally:
            os.environ.clear()
            os.environ.update(environment)


def run_command(*command):
    """Returns the standard output of a command that is not timed."""
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if result.returncode:
        raise Failure(f"{' '.join(result.args)[:200]}: {result.stderr[-500:]}")
    return result.stdout


def compile_c(program, *arguments):
    run_command("cc", "-std=c23", "-D_GNU_SOURCE", f"-I{SOURCE}", *arguments, "-o", program)


def get_cpu_s(who):
    usage = resource.getrusage(who)
    return usage.ru_utime + usage.ru_stime


def time_command(command):
    # GNU time measures peak memory, since a forked child inherits this process's ru_maxrss.
    start_cpu_s, start_wall_s = get_cpu_s(resource.RUSAGE_CHILDREN), time.monotonic()
    with open("output", "w") as output:
        argv = ["time", "-f", "%M", "-o", "peak", *map(str, command)]
        result = subprocess.run(
            argv, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE, text=True
        )
    wall_s = time.monotonic() - start_wall_s
    if result.returncode:
        raise Failure(f"{' '.join(argv[5:])[:200]}: {result.stderr[-500:]}")
    return Cost(
        get_cpu_s(resource.RUSAGE_CHILDREN) - start_cpu_s, wall_s, int(Path("peak").read_text()) * 1024 / 1e6
    )


def time_call(function):
    start_cpu_s, start_wall_s = time.process_time(), time.monotonic()
    function()
    return Cost(time.process_time() - start_cpu_s, time.monotonic() - start_wall_s, None)


def measure_median(run_once, repeats):
    costs = [run_once()]
    while len(costs) < repeats and costs[0].wall_s < SINGLE_RUN_THRESHOLD_S:
        costs.append(run_once())
    return Cost(
        *(None if None in column else statistics.median(column) for column in zip(*costs, strict=True))
    )


def print_cost(label, cost):
    peak = "" if cost.peak_mb is None else f"{cost.peak_mb:9.0f}"
    print(f"  {label:{LABEL_WIDTH}}{cost.cpu_s:9.3f}{cost.wall_s:9.3f}{peak}", flush=True)
    return cost


def measure_command(label, *command, fresh=None, repeats=3):
    """Prints and returns a command's median cost. `fresh` is a file to delete before each run.

    Its standard output is written to the file `output`.
    """

    def run_once():
        if fresh:
            Path(fresh).unlink(missing_ok=True)
        return time_command(command)

    return print_cost(label, measure_median(run_once, repeats))


def measure_call(label, function, repeats=3):
    """Prints and returns the median cost of calling `function`, without peak memory."""
    return print_cost(label, measure_median(lambda: time_call(function), repeats))


def print_heading(text):
    print(text, flush=True)


def print_note(label, text):
    print(f"  {label:{LABEL_WIDTH}}{text:>9}", flush=True)
