"""Declares libkernwatt for ctypes. It mirrors lib/kernwatt.h."""

import ctypes
import functools
from collections.abc import Sequence
from ctypes import POINTER, c_bool, c_char, c_char_p, c_double, c_int, c_size_t, c_void_p

from ._installation import Error, require_file

PREDICTION_COLUMNS = (
    "core_mhz",
    "mem_mhz",
    "time_s",
    "power_w",
    "power_lo_w",
    "power_hi_w",
    "energy_j",
    "energy_lo_j",
    "energy_hi_j",
)


class ErrorMessage(ctypes.Structure):
    _fields_ = [("message", c_char * 1024)]

    def to_exception(self, context: str = "") -> Error:
        return Error(context + self.message.decode(errors="replace"))


class Description(ctypes.Structure):
    _fields_ = [
        ("device", c_char_p),
        ("counter_source", c_char_p),
        ("scope", c_char_p),
        ("counter_count", c_size_t),
        ("counters", POINTER(c_char_p)),
    ]


class Work(ctypes.Structure):
    _fields_ = [
        ("time_s", c_double),
        ("core_mhz", c_double),
        ("mem_mhz", c_double),
        ("counts", POINTER(c_double)),
        ("count", c_size_t),
    ]


class Setting(ctypes.Structure):
    _fields_ = [("core_mhz", c_double), ("mem_mhz", c_double), ("limit_w", c_double)]


class Prediction(ctypes.Structure):
    _fields_ = [*((name, c_double) for name in PREDICTION_COLUMNS), ("is_extrapolated", c_bool)]


class ShortName(ctypes.Structure):
    _fields_ = [("text", c_char * 256)]


@functools.cache
def load_library() -> ctypes.CDLL:
    library = ctypes.CDLL(require_file("lib/libkernwatt.so.0"))

    def declare(name: str, result_type: type | None, *argument_types: type) -> None:
        function = getattr(library, "kernwatt_" + name)
        function.restype, function.argtypes = result_type, argument_types

    error = POINTER(ErrorMessage)
    declare("load", c_void_p, c_char_p, c_char_p, error)
    declare("load_bundled", c_void_p, c_char_p, c_char_p, error)
    declare("free", None, c_void_p)
    declare("describe", Description, c_void_p)
    declare("counter_index", c_int, c_void_p, c_char_p)
    declare("predict", c_bool, c_void_p, POINTER(Work), POINTER(Setting), POINTER(Prediction), error)
    declare("shorten_names", None, POINTER(c_char_p), c_size_t, POINTER(ShortName))
    return library


def shorten_names(names: Sequence[str]) -> list[str]:
    short_names = (ShortName * len(names))()
    full_names = (c_char_p * len(names))(*(name.encode() for name in names))
    load_library().kernwatt_shorten_names(full_names, len(names), short_names)
    return [name.text.decode(errors="replace") for name in short_names]
