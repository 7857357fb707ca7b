"""The main job of an installed package, on the fake GPU. tools/check-wheel.sh runs it."""

import os
import subprocess
import sys
from pathlib import Path

import fake_gpu
import kernwatt

assert Path(kernwatt.__file__).is_relative_to(sys.prefix), kernwatt.__file__
model = kernwatt.train(fake_gpu.build_training_rows(), device="Fake GPU", method="nnls", output="model.json")
expected_j = 50 * fake_gpu.get_launch_energy_j("compute")


def check_run(run):
    [kernel] = [row for row in run.kernels if row["name"] == "compute"]
    [decode] = run.ranges
    assert abs(kernel["energy_j"] / expected_j - 1) < 0.05, run
    assert decode["energy_per_unit_j"] > 0.95 * expected_j / 25, run


fake_gpu.launch("memory")
with kernwatt.profile(model=model) as profile, kernwatt.range("decode", tokens=25):
    fake_gpu.launch("compute", 50)
check_run(profile)

PROGRAM = """
import fake_gpu, kernwatt
fake_gpu.launch("memory")
with kernwatt.range("decode", tokens=25):
    fake_gpu.launch("compute", 50)
kernwatt._tracer.synchronize_gpus()
"""
command = Path(sys.prefix, "bin", "kernwatt")
subprocess.run(
    [command, "predict", "--model=model.json", "--", sys.executable, "-c", PROGRAM],
    env={**os.environ, "PYTHONPATH": Path(__file__).parent},
    check=True,
)
check_run(kernwatt.open())
subprocess.run([command, "report", "-o", "report.html"], check=True)

libraries = Path("/proc/self/maps").read_text()
assert "libkernwatt.so" in libraries and "gsl" not in libraries
