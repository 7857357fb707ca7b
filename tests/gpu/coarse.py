#!/usr/bin/env python3
"""Measures GPM's and utilisation's accuracy on this machine's GPU, and tries what a fake cannot show.

usage: coarse.py DIRECTORY [STEP...]

It needs what measure.py needs, and keeps its captures in the same way. DIRECTORY must not hold a
calibration from before these sources. No setting of the GPU is changed.
"""

import subprocess
import sys

from measure import (
    MODEL,
    MODES,
    OUTPUT_DIRECTORY,
    SCRIPT_DIRECTORY,
    get_rows,
    get_workload_names,
    print_figure,
    record_program,
    run_calibration,
    run_kernwatt,
)

TARGETS = {"gpm": 7, "utilisation": 13}
# A metered run of this group reads both sources beside the meter.
MODES["coarse"] = "--no-counters --group=micro"
PROFILED = """
import torch
x = torch.rand(1 << 26, device="cuda")
def work():
    for _ in range(3000):
        x.sin_()
    torch.cuda.synchronize()
work()
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
    work()
work()
print(sum(event.count for event in profile.key_averages() if "sin_kernel" in event.key))
"""


def measure_accuracy():
    """These sources draw no power, so one run has both the counts and the measured power."""
    record_program(
        "coarse", "sealed", "coarse", "run_workloads.py", 0.45, 0.95, 2.2, *get_workload_names(True)
    )
    for row in get_rows("validate", "coarse", "--model", MODEL):
        source = row["counter_source"]
        print_figure(
            f"power error by {source}, {row['rows']} sealed workloads",
            f"mean {row['error_percent']:.2f}% (target {TARGETS[source]}%), p90 {row['p90_percent']:.1f}%; "
            f"intervals cover {row['coverage_percent']:.0f}% at +-{row['half_width_percent']:.1f}%; "
            f"constant guess {row['constant_guess_percent']:.0f}%",
        )


def get_unattributed_s(db):
    results = get_rows("predict", db, "--model", MODEL)
    return sum(row["time_s"] for row in results if row["kind"] == "unattributed")


def check_pytorch_profiler():
    launch_count = run_kernwatt("record", "profiler", "--", "python3", "-c", PROFILED).strip()
    print_figure("launches that the PyTorch profiler saw under record", f"{launch_count} of 3000")
    print_figure("unattributed after it start_s", f"{get_unattributed_s('profiler'):.2f} s")


def check_sharing():
    program = ["run_calls.py", "3000", "sort"]
    record_program("unshared", "unshared", "counted", *program)
    with subprocess.Popen([sys.executable, *program], cwd=SCRIPT_DIRECTORY):
        record_program("shared", "shared", "counted", *program)
    for db in ("unshared", "shared"):
        print_figure(f"unattributed on a GPU that is {db}", f"{get_unattributed_s(db):.2f} s")


STEPS = {
    "calibrate": run_calibration,
    "accuracy": measure_accuracy,
    "profiler": check_pytorch_profiler,
    "sharing": check_sharing,
}

if __name__ == "__main__":
    OUTPUT_DIRECTORY.mkdir(exist_ok=True)
    for step in sys.argv[2:] or STEPS:
        STEPS[step]()
