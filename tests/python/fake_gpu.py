"""Launches kernels on the fake GPU of tests/fakes, whose power is known."""

import ctypes
import functools
import struct

SWITCH_RECORD = 33
STATIC_W = 100
J_PER_INSTRUCTION = 300e-12
J_PER_BYTE = 100e-12
INSTRUCTIONS = "sm__inst_executed_realtime.sum"
BYTES = "dram__bytes_read.sum"

# name: seconds, instructions and bytes of one launch
KERNELS = {
    "compute": (0.004, 4e9, 0),  # 400 W
    "memory": (0.002, 0, 2e9),  # 200 W
}


@functools.cache
def load_driver():
    driver = ctypes.CDLL("libcuda.so.1")
    integer, real = ctypes.c_int, ctypes.c_double
    driver.fake_launch_kernels.argtypes = [integer, ctypes.c_char_p, integer, ctypes.c_int64, real, real]
    return driver


def launch(name, launch_count=1, ordinal=0):
    """Queues the launches, and does not wait for them."""
    time_s, instructions, byte_count = KERNELS[name]
    load_driver().fake_launch_kernels(
        ordinal, name.encode(), launch_count, round(time_s * 1e9), instructions, byte_count
    )


def compute_energy_j(time_s, instructions, byte_count):
    return STATIC_W * time_s + J_PER_INSTRUCTION * instructions + J_PER_BYTE * byte_count


def get_launch_energy_j(name):
    return compute_energy_j(*KERNELS[name])


def build_training_rows():
    return [
        {
            "core_mhz": 1000,
            "mem_mhz": 2000,
            "time_s": 0.5,
            "power_w": compute_energy_j(0.5, instructions, byte_count) / 0.5,
            INSTRUCTIONS: instructions,
            BYTES: byte_count,
        }
        for instructions in (0, 1e11, 2.5e11, 5e11)
        for byte_count in (0, 3.5e11, 1e12)
    ]


def has_switched_off(capture_directory):
    """True if the sampler's latest SWITCH record disables the counters."""
    [path] = capture_directory.glob("sampler*.stream")
    data, offset, is_on = path.read_bytes(), 0, True
    while offset + 32 <= len(data):
        record_type, byte_count = struct.unpack_from("<II", data, offset)
        if record_type == SWITCH_RECORD:
            [is_on] = struct.unpack_from("<I", data, offset + 28)
        offset += 8 + byte_count
    return not is_on
