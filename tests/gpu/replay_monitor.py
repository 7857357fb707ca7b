"""Feeds a capture's coarse readings to libkernwatt, which corrects from the past alone, as in `monitor`."""

import ctypes
import shutil
import statistics
import struct
import tempfile
from pathlib import Path

import cut_capture

POWER_LO, POWER, POWER_HI = 4, 3, 5  # indices in kernwatt_prediction


class Work(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_double) for name in ("time_s", "core_mhz", "mem_mhz")),
        ("counts", ctypes.POINTER(ctypes.c_double)),
        ("count", ctypes.c_size_t),
    )


def read_samples(capture_path):
    """Returns the source, the power limit, and each sample with the latest state and temperatures."""
    records = list(cut_capture.read_records(capture_path))
    last = dict(records)
    source, *names = last[cut_capture.COUNTERS][4:-1].decode().split("\0")
    origin_ns, samples, clocks, temperatures = cut_capture.read_time_ns(last[cut_capture.RUN]), [], None, None
    for record_type, payload in records:
        if record_type == cut_capture.STATE:
            clocks = struct.unpack_from("<12x2i", payload)
        elif record_type == cut_capture.TEMPERATURES:
            temperatures = struct.unpack_from("<12x2i", payload)
        elif record_type == cut_capture.SAMPLE and clocks and temperatures:
            start_ns, end_ns, *counts = struct.unpack(f"<qq8x{len(names)}f", payload)
            span_s = ((start_ns - origin_ns) / 1e9, (end_ns - origin_ns) / 1e9)
            named_counts = dict(zip(names, counts, strict=True)) | {"traced_sm_cycles": counts[0]}
            samples.append((span_s, clocks, temperatures, named_counts))
    return source, struct.unpack_from("<12xI", last[cut_capture.GPU])[0] / 1000, samples


def predict_samples(capture_path, model_path, calibration_path):
    library = ctypes.CDLL(Path(shutil.which("kernwatt")).parents[1] / "lib/libkernwatt.so.0")
    library.kernwatt_load.restype = library.kernwatt_thermal_new.restype = ctypes.c_void_p
    source, limit_w, samples = read_samples(capture_path)
    error, prediction = ctypes.create_string_buffer(1024), (ctypes.c_double * 10)()
    model = ctypes.c_void_p(library.kernwatt_load(bytes(Path(model_path)), source.encode(), error))
    thermal = model and ctypes.c_void_p(library.kernwatt_thermal_new(model, bytes(calibration_path), error))
    for (start_s, end_s), clocks, temperatures, counts in samples:
        by_index = {library.kernwatt_counter_index(model, name.encode()): counts[name] for name in counts}
        values = [by_index[index] for index in range(max(by_index) + 1)]
        work = Work(end_s - start_s, *clocks, (ctypes.c_double * len(values))(*values), len(values))
        arguments = (
            ctypes.byref(work),
            *map(ctypes.c_double, temperatures),
            (ctypes.c_double * 3)(0, 0, limit_w),
        )
        if not (thermal and library.kernwatt_thermal_predict(thermal, *arguments, prediction, error) & 0xFF):
            raise RuntimeError(error.value.decode())
        yield start_s, end_s, (prediction[POWER_LO], prediction[POWER], prediction[POWER_HI])


def replay_monitor(capture_path, model_path, calibration, spans):
    """Returns the mean (low, predicted, high) watts of the samples in each of `spans`, by its name."""
    with tempfile.NamedTemporaryFile("w") as file:
        print(calibration, file=file, flush=True)
        samples = list(predict_samples(capture_path, model_path, Path(file.name)))
    return {
        name: tuple(map(statistics.fmean, zip(*inside, strict=True)))
        for name, (start_s, end_s) in spans.items()
        if (
            inside := [
                bounds for first_s, last_s, bounds in samples if start_s <= first_s and last_s <= end_s
            ]
        )
    }
