"""Times the host variants of kernwatt bench against NumPy and SciPy, on small and large inputs."""

import functools
import json

import numpy
import scipy.fft
import scipy.ndimage
import scipy.sparse.csgraph
import timing

RANDOM = numpy.random.default_rng(1)
SIZES = {
    "gemm": [256, 2048],
    "lu": [256, 4096],
    "fft": [64, 4096],
    "fft3d": [32, 256],
    "stencil": [256, 2048],
    "reduction": [1 << 16, 1 << 26],
    "scan": [1 << 16, 1 << 26],
    "sort": [1 << 16, 1 << 24],
    "paths": [128, 1024],
}


def generate_reals(*shape):
    return RANDOM.uniform(-1, 1, shape)


def apply_stencil_steps(field):
    weights = numpy.array([[1, 3, 1], [3, 24, 3], [1, 3, 1]]) / 40
    for _ in range(10):
        field = scipy.ndimage.correlate(field, weights, mode="constant")


def build_baseline_call(name, n):
    """Returns the NumPy or SciPy equivalent of benchmark `name` at size `n`, and its arguments."""
    if name == "gemm":
        return numpy.matmul, generate_reals(n, n), generate_reals(n, n)
    if name == "lu":
        return numpy.linalg.solve, generate_reals(n, n), generate_reals(n)
    if name == "fft":
        return scipy.fft.fft, generate_reals(4096, 2 * n).view(complex)
    if name == "fft3d":
        return scipy.fft.fftn, generate_reals(n, n, 2 * n).view(complex)
    if name == "stencil":
        return apply_stencil_steps, generate_reals(n, n)
    if name == "reduction":
        return numpy.sum, generate_reals(n)
    if name == "paths":
        return scipy.sparse.csgraph.floyd_warshall, generate_reals(n, n) + 1
    words = RANDOM.integers(1 << 32, size=n, dtype="u4")
    return (numpy.sort, words) if name == "sort" else (numpy.cumsum, words, 0, "u4")


def measure_kernwatt_s(name, n):
    """Returns the time of one call as the benchmark reports it, without set-up and verification."""
    output = timing.run_command(
        "kernwatt", "bench", "--check", "--variant=host", "--format=json", f"--size={n}", name
    )
    return json.loads(output)[0]["time_s"]


def main():
    timing.print_heading("one call, the best of three: kernwatt's ms, the baseline's ms, and the speedup")
    for name, sizes in SIZES.items():
        for n in sizes if timing.shrink == 1 else sizes[:1]:
            call = functools.partial(*build_baseline_call(name, n))
            kernwatt_s = min(measure_kernwatt_s(name, n) for _ in range(3))
            baseline_s = min(timing.time_call(call).wall_s for _ in range(3))
            speedup = baseline_s / kernwatt_s
            timing.print_note(f"{name} {n}", f"{1e3 * kernwatt_s:9.3f}{1e3 * baseline_s:9.3f}{speedup:9.2f}")
