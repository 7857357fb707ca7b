"""Reads and writes the records of a capture, as profiler/capture/format.h defines them."""

import gzip
import struct

START_NS = 1_800_000_000 * 10**9
REC_STREAM, REC_END, REC_RUN, REC_RUN_END, REC_GPU = 0x5043574B, 1, 3, 4, 6
REC_COUNTERS, REC_SAMPLE, REC_SHAPE, REC_LAUNCHES = 8, 9, 14, 15


def encode_record(record_type, payload):
    return struct.pack("<II", record_type, len(payload)) + payload


def encode_strings(*texts):
    return "".join(f"{text}\0" for text in texts).encode()


def encode_start(device, counters, kernel_count):
    """Encodes the first records of a capture of one GPU. Each kernel is named after its index."""
    return b"".join(
        [
            encode_record(REC_STREAM, struct.pack("<I", 1)),
            encode_record(REC_RUN, struct.pack("<q", START_NS) + encode_strings("benchmark", "real", "", "")),
            encode_record(
                REC_GPU, struct.pack("<4I", 0, 132, 1980, 700000) + encode_strings("GPU-0", device)
            ),
            encode_record(REC_COUNTERS, struct.pack("<I", 0) + encode_strings("pm-sampling", *counters)),
            *(
                encode_record(REC_SHAPE, struct.pack("<8I", 0, 0, 1, 1, 1, 1, 1, 1) + encode_strings(kernel))
                for kernel in range(kernel_count)
            ),
        ]
    )


def encode_launches(rows):
    """Each row is (start_ns, time_ns, kernel index)."""
    return encode_record(
        REC_LAUNCHES,
        b"".join(
            struct.pack("<qqII", START_NS + start_ns, time_ns, kernel, 0)
            for start_ns, time_ns, kernel in rows
        ),
    )


def encode_sample(start_ns, end_ns, counts):
    return encode_record(
        REC_SAMPLE, struct.pack(f"<qqII{len(counts)}f", START_NS + start_ns, START_NS + end_ns, 0, 0, *counts)
    )


def encode_end(end_ns):
    return encode_record(REC_RUN_END, struct.pack("<qiI", START_NS + end_ns, 0, 0)) + encode_record(
        REC_END, b""
    )


def read_capture(path):
    """Returns the counter names, samples and launches (start_ns, time_ns, grid) of a one-GPU capture."""
    data, offset = gzip.open(path).read(), 0
    counters, samples, grids, launches = [], [], [], []
    while offset < len(data):
        record_type, size = struct.unpack_from("<II", data, offset)
        payload, offset = data[offset + 8 : offset + 8 + size], offset + 8 + size
        if record_type == REC_COUNTERS:
            counters = payload[4:-1].decode().split("\0")[1:]
        elif record_type == REC_SAMPLE:
            samples.append(struct.unpack(f"<qq8x{len(counters)}f", payload))
        elif record_type == REC_SHAPE:
            grids.append(struct.unpack_from("<8x3I", payload))
        elif record_type == REC_LAUNCHES:
            launches += [
                (start, time_ns, grids[shape])
                for start, time_ns, shape in struct.iter_unpack("<qqI4x", payload)
            ]
    return counters, samples, sorted(launches)
