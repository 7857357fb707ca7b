"""Times the commands that need a GPU, on the fake GPU of the tests.

The fake programs mostly sleep, and the fake driver runs inside the sampler, so this measures kernwatt's
own overhead, not that of a real driver.
"""

import os
import shutil
from pathlib import Path

import timing
from timing import measure_command

WINDOW_S = 0.25
# These scripts replace the helpers that run real kernels, and accept the same arguments.
WORKLOADS_SCRIPT = f"""#!/bin/sh
case $1 in
matmul,*) names=$(for size in $(echo "${{1#*,}}" | tr , ' '); do echo "matmul $size naive"; done) ;;
*) names=$(seq "$WORKLOADS") ;;
esac
echo "$names" | while read -r name; do
    n=$((n + 1))
    fake-program {WINDOW_S} k,100,$((n % 7 + 1))e7,$((n % 5 * 4))e7 "window=$name" >/dev/null
done
"""
BENCHMARK_SCRIPT = """#!/bin/sh
start=$(date +%s%N)
fake-program "$1" k,1000,1e8,1e8 "window=bench $3 $4 $5" >/dev/null
echo "0.5 16 0.001 0.00004 2 2 $start $(date +%s%N)"
"""


def use_fake_gpu():
    """Prepends to PATH a copy of kernwatt whose workloads run on the fake GPU."""
    helpers, fakes = Path("moved/libexec/kernwatt").resolve(), timing.build / "tests/fakes"
    if not (fakes / "lib/libcuda.so.1").exists():
        raise timing.Failure("there is no fake GPU; build with CUDA, and run make check TESTS=")
    helpers.mkdir(parents=True)
    Path("moved/bin").mkdir()
    shutil.copy(timing.build / "bin/kernwatt", "moved/bin")
    for name in ("kernwatt-sampler", "kernwatt-tracer.so"):
        shutil.copy(timing.build / "libexec/kernwatt" / name, helpers)
    for name, script in (("kernwatt-workloads", WORKLOADS_SCRIPT), ("kernwatt-bench-gpu", BENCHMARK_SCRIPT)):
        (helpers / name).write_text(script)
        (helpers / name).chmod(0o755)
    os.environ.update(
        PATH=f"{Path('moved/bin').resolve()}:{fakes}:{os.environ['PATH']}",
        LD_LIBRARY_PATH=str(fakes / "lib"),
        FAKE_GPU_LOG=str(Path("fake.log").resolve()),
        FAKE_GPU_NVML="gpm,utilisation",
        CUDA_VISIBLE_DEVICES="0",
        TMPDIR=os.getcwd(),
    )
    if "Fake GPU" not in timing.run_command("kernwatt", "doctor"):
        raise timing.Failure("kernwatt does not see the fake GPU")


def measure_on_fake_gpu(label, *command):
    """The fake GPU computes counts from a log of all earlier work, so the log is deleted before each run."""
    measure_command(label, *command, fresh="fake.log")


def main():
    use_fake_gpu()
    timing.print_heading("probing the hardware")
    measure_on_fake_gpu("doctor", "kernwatt", "doctor")
    for count in timing.list_sizes(7, 7):
        timing.print_heading(f"{count} workloads of {WINDOW_S} s")
        os.environ["WORKLOADS"] = str(count)
        measure_on_fake_gpu(
            "calibrate: three passes", "kernwatt", "calibrate", "--db", f"{count}.db", "-o", "model.json"
        )
    for count in timing.list_sizes(1, 1):
        timing.print_heading(f"{count} sizes, benchmarks or scenarios of {WINDOW_S} s")
        sizes = ",".join(str(128 * (i + 1)) for i in range(min(count, 8)))
        measure_on_fake_gpu(
            "matmul: two passes, 8 sizes at most",
            "kernwatt",
            "matmul",
            "--model=model.json",
            f"--sizes={sizes}",
        )
        measure_on_fake_gpu("bench", "kernwatt", "bench", f"--window={WINDOW_S}", *["gemm"] * count)
        values = ",".join(map(str, range(count)))
        measure_on_fake_gpu(
            "sweep", "kernwatt", "sweep", f"--param=n={values}", "fake-program", WINDOW_S, "k,100,5e7,1e8"
        )
    for seconds in (0.1, *timing.list_sizes(1, 1)):
        timing.print_heading(f"a program of {seconds} s, at 10,000 launches per second")
        program = ["fake-program", seconds, "a,50,2e7,1e8", "b,150,1e8,0"]
        measure_on_fake_gpu("record", "kernwatt", "record", *program)
        measure_on_fake_gpu("record --no-counters", "kernwatt", "record", "--no-counters", *program)
        measure_on_fake_gpu("record --exact", "kernwatt", "record", "--exact", *program)
        measure_on_fake_gpu("predict", "kernwatt", "predict", "--model=model.json", *program)
        measure_on_fake_gpu("baseline: the program alone", *program)
        measure_on_fake_gpu("monitor, for the same duration", "kernwatt", "monitor", "--duration", seconds)
