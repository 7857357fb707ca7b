"""Cuts a time span out of a capture, so that it is predicted with no knowledge of the rest."""

import gzip
import struct

STREAM, RUN, RUN_END, WINDOW, COUNTERS, SAMPLE, GAP, TICK, STATE = 0x5043574B, 3, 4, 5, 8, 9, 10, 11, 12
GPU, LAUNCHES, SECONDARY_COUNTERS, SHARING, TEMPERATURES = 6, 15, 18, 19, 29
TIMED_RECORDS = {SAMPLE, GAP, TICK, STATE, SHARING, TEMPERATURES}  # each starts with a time
MARGIN_NS = 250_000_000  # the sampler also starts before a program, and stops after it
TRACKS = {"gpm": 1, "utilisation": 2}


def read_records(path):
    data, offset = gzip.decompress(path.read_bytes()), 0
    while offset + 8 <= len(data):
        record_type, size = struct.unpack_from("<II", data, offset)
        yield record_type, data[offset + 8 : offset + 8 + size]
        offset += 8 + size


def read_streams(path):
    streams = []
    for record in read_records(path):
        if record[0] == STREAM:
            streams.append([])
        streams[-1].append(record)
    return streams


def read_time_ns(payload, offset=0):
    return struct.unpack_from("<q", payload, offset)[0]


def is_traced_outside(stream, start_ns, end_ns):
    times_ns = [read_time_ns(payload) for record_type, payload in stream if record_type == LAUNCHES]
    return bool(times_ns) and not any(start_ns <= t_ns <= end_ns for t_ns in times_ns)


def select_track(record_type, payload, track):
    """Returns the record with `track` as the primary one, or None if it belongs to another."""
    if record_type == SECONDARY_COUNTERS:
        return (COUNTERS, payload[:4] + payload[8:]) if payload[4] == track else None
    if record_type in (SAMPLE, GAP):
        return (record_type, payload[:20] + bytes(4) + payload[24:]) if payload[20] == track else None
    return record_type, payload


def cut_record(record_type, payload, name, start_ns, end_ns):
    if record_type == RUN:
        return RUN, struct.pack("<q", start_ns) + f"{name}\0real\0\0{name}\0".encode()
    if record_type == RUN_END:
        return RUN_END, struct.pack("<q", end_ns) + payload[8:]
    if record_type == WINDOW or (
        record_type in TIMED_RECORDS
        and not start_ns - MARGIN_NS <= read_time_ns(payload) <= end_ns + MARGIN_NS
    ):
        return None
    return record_type, payload


def write_cut(path, streams, start_ns, end_ns, source=None):
    """The run is named after `path`. A coarse `source` that was read beside the meter becomes its source."""
    with gzip.open(path, "wb", compresslevel=0) as file:
        for stream in streams:
            for record in [] if is_traced_outside(stream, start_ns, end_ns) else stream:
                record = cut_record(*record, path.stem, start_ns, end_ns)
                if record := record and select_track(*record, TRACKS.get(source, 0)):
                    file.write(struct.pack("<II", record[0], len(record[1])) + record[1])
    return path
