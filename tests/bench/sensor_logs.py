"""Converts a log of tests/data/sensors into captures, so that the whole pipeline runs on real temperatures.

Each tick of the meter becomes one sample, and one launch that is named after the tick's workload.
"""

import csv
import gzip
import struct
from itertools import groupby, pairwise

import capture

REC_WINDOW, REC_TICK, REC_STATE, REC_TEMPERATURES, REC_THERMAL_CALIBRATION = 5, 11, 12, 29, 32
REC_RANGE_NAME, REC_RANGES, REC_CALLS, REC_CORRELATIONS = 25, 26, 27, 28
MEMORY_MHZ = 3201
MIN_BUSY_CYCLES = 2e6  # in a tick; an idle GPU has a third of that
FIRST_COUNTER_COLUMN = 11


def read_passes(path):
    """Returns the rows of each pass by (set, whether counters were on). A pass includes its idle start."""
    with gzip.open(path, "rt") as file:
        rows = list(csv.DictReader(file))
    for previous, row in pairwise(rows):
        row["start_ns"], row["end_ns"] = int(previous["t_ms"]) * 10**6, int(row["t_ms"]) * 10**6
        tick_count = max(1, round((row["end_ns"] - row["start_ns"]) / 1e8))
        row["power_w"] = (int(row["energy_mj"]) - int(previous["energy_mj"])) / 100 / tick_count
    passes = {}
    for is_counted, group in groupby(rows[1:], lambda row: bool(row["gr__cycles_active.sum"])):
        pass_rows = list(group)
        for name in {row["set"] for row in pass_rows} - {""}:
            passes[name, is_counted] = pass_rows
    return passes


def get_counts(row, source):
    if source == "utilisation":
        cycles_per_mhz = (row["end_ns"] - row["start_ns"]) / 1e5  # for each percent
        return {
            "nvml_busy_cycles": int(row["busy_percent"]) * int(row["core_mhz"]) * cycles_per_mhz,
            "nvml_memory_cycles": int(row["memory_percent"]) * MEMORY_MHZ * cycles_per_mhz,
        }
    names = [name for name in list(row)[FIRST_COUNTER_COLUMN:] if name.endswith(".sum")]
    return {name: float(row[name]) for name in names} if source else {}


def is_busy(row):
    cycles = row["gr__cycles_active.sum"]
    return float(cycles) > MIN_BUSY_CYCLES if cycles else int(row["busy_percent"]) > 0


def encode_tick(row, source, has_memory_sensor):
    end_ns = capture.START_NS + row["end_ns"]
    state = (int(row["core_mhz"]), MEMORY_MHZ, int(row["core_c"]), int(row["capped"]), 0)
    memory_c = int(row["memory_c"]) if has_memory_sensor else 0
    records = [
        capture.encode_record(REC_STATE, struct.pack("<qI5i", end_ns - 5 * 10**7 + 1, 0, *state)),
        capture.encode_record(
            REC_TEMPERATURES, struct.pack("<qI3i", end_ns, 0, int(row["core_c"]), memory_c, 0)
        ),
        capture.encode_record(
            REC_TICK, struct.pack("<qqQIHH", end_ns - 10**6, end_ns + 10**6, int(row["energy_mj"]), 0, 0, 0)
        ),
    ]
    if source:
        counts = list(get_counts(row, source).values())
        records.append(capture.encode_sample(row["start_ns"], row["end_ns"], counts))
    return b"".join(records)


def encode_launches(rows, uses_ranges):
    shapes, launches = {}, []
    for row in filter(is_busy, rows):
        name = row["workload"].split("/")[0] if uses_ranges else row["workload"]
        shape = shapes.setdefault(name or f"between windows {row['t_ms']}", len(shapes))
        launches.append((row["start_ns"], row["end_ns"] - row["start_ns"], shape))
    head = struct.pack("<8I", 0, 0, 1000, 1, 1, 1, 1, 1)
    records = [
        capture.encode_record(capture.REC_SHAPE, head + capture.encode_strings(name)) for name in shapes
    ]
    records.append(capture.encode_launches(launches))
    if uses_ranges:
        ids = range(1, len(launches) + 1)
        calls = (struct.pack("<qII", capture.START_NS + launches[i - 1][0] + 1, i, 0) for i in ids)
        records.append(capture.encode_record(REC_CORRELATIONS, struct.pack(f"<{len(ids)}I", *ids)))
        records.append(capture.encode_record(REC_CALLS, b"".join(calls)))
    return b"".join(records)


def encode_windows(rows, uses_ranges):
    windows = [list(group) for name, group in groupby(rows, lambda row: row["workload"]) if name]
    records = []
    for index, ticks in enumerate(windows):
        start_ns, end_ns = capture.START_NS + ticks[0]["start_ns"], capture.START_NS + ticks[-1]["end_ns"]
        name = capture.encode_strings(ticks[0]["workload"])
        calls = max(1, (end_ns - start_ns) / 1e9 / float(ticks[0]["call_s"]))
        records.append(capture.encode_record(REC_WINDOW, struct.pack("<qqd", start_ns, end_ns, calls) + name))
        if uses_ranges:
            records.append(capture.encode_record(REC_RANGE_NAME, struct.pack("<I", 0) + name))
            records.append(
                capture.encode_record(REC_RANGES, struct.pack("<qqII", start_ns, end_ns, index, 1))
            )
    return b"".join(records)


def write_capture(path, rows, source, calibration=None, has_memory_sensor=True, uses_ranges=False):
    """`source` is the counter source, or None for a run with only the meter. With uses_ranges, each
    workload is an NVTX range, and a kernel has one name on all of its input distributions."""
    run = struct.pack("<q", capture.START_NS + rows[0]["end_ns"])
    index = struct.pack("<I", 0)
    records = [
        capture.encode_record(capture.REC_STREAM, struct.pack("<I", 5)),
        capture.encode_record(
            capture.REC_RUN, run + capture.encode_strings(path.stem, "real", "", path.stem)
        ),
        capture.encode_record(
            capture.REC_GPU,
            struct.pack("<4I", 0, 132, 1980, 700000) + capture.encode_strings("GPU-0", "NVIDIA H200"),
        ),
    ]
    if source:
        names = capture.encode_strings(source, *get_counts(rows[0], source))
        records.append(capture.encode_record(capture.REC_COUNTERS, index + names))
    if calibration:
        strings = capture.encode_strings("GPU-0", calibration)
        records.append(capture.encode_record(REC_THERMAL_CALIBRATION, strings))
    records += [encode_tick(row, source, has_memory_sensor) for row in rows]
    records += [encode_windows(rows, uses_ranges), encode_launches(rows, uses_ranges)]
    records += [capture.encode_end(rows[-2]["end_ns"])]
    path.write_bytes(gzip.compress(b"".join(records), 1))
    return path
