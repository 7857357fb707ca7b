"""Loads the tracer into this process. profiler/nvidia/tracer/in_process.c has its functions."""

import ctypes
import functools
import os
from collections.abc import Callable, Mapping

from ._installation import NVTX_INJECTION, Error, find_tracer

push_range: Callable[[bytes, float], None]
pop_range: Callable[[], None]

if tracer_path := find_tracer():
    # Each library reads this variable once, at its first NVTX call, which can precede a profile.
    os.environ.setdefault(NVTX_INJECTION, str(tracer_path))
    # These calls are brief, so they keep the GIL.
    range_library = ctypes.PyDLL(tracer_path)
    range_library.kernwatt_push_range.argtypes = [ctypes.c_char_p, ctypes.c_double]
    range_library.kernwatt_push_range.restype = range_library.kernwatt_pop_range.restype = None
    push_range, pop_range = range_library.kernwatt_push_range, range_library.kernwatt_pop_range
else:
    push_range, pop_range = (lambda name, work: None), (lambda: None)


@functools.cache
def load_library() -> ctypes.CDLL:
    if not tracer_path:
        raise Error(
            "this kernwatt cannot use a GPU: it was built without CUDA; install its wheel, or install "
            "the CUDA toolkit and build it again"
        )
    library = ctypes.CDLL(tracer_path)
    library.kernwatt_start_tracing.restype = ctypes.c_char_p
    library.kernwatt_get_time_ns.restype = ctypes.c_int64
    library.kernwatt_get_active_gpus.restype = ctypes.c_uint64
    library.kernwatt_suspend_counters.restype = ctypes.c_bool
    library.kernwatt_resume_counters.restype = ctypes.c_bool
    return library


def is_traced_externally() -> bool:
    """True under `kernwatt record`, Nsight Systems and similar tools."""
    return bool(os.environ.get("CUDA_INJECTION64_PATH"))


def start_tracing(variables: Mapping[str, str]) -> None:
    """The tracer reads `variables` as it starts. Child processes do not inherit them."""
    saved_variables = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        message = load_library().kernwatt_start_tracing()
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(saved_variables)
    if message:
        raise Error(message.decode(errors="replace"))


def stop_tracing() -> None:
    load_library().kernwatt_stop_tracing()


def get_time_ns() -> int:
    return int(load_library().kernwatt_get_time_ns())


def list_active_gpus() -> frozenset[int]:
    """Returns the ordinals of the GPUs on which this process has a context."""
    mask = load_library().kernwatt_get_active_gpus()
    return frozenset(ordinal for ordinal in range(mask.bit_length()) if mask >> ordinal & 1)


def synchronize_gpus() -> None:
    load_library().kernwatt_synchronize_gpus()
