"""Trains and applies power models, on DataFrames or arrays in the table layout of docs/formats.md."""

import csv
import ctypes
import math
import os
import weakref
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ._installation import Error, PathArgument, TemporaryDirectory, format_options, run_command
from ._library import PREDICTION_COLUMNS, ErrorMessage, Prediction, Setting, Work, load_library
from ._tables import Rows, Table

# A DataFrame, a mapping of columns, a structured array, a list of dictionaries, or a matrix.
TableArgument = Any


class Model:
    """A power model, from a file or bundled, such as "h100". It can be passed wherever a path can."""

    def __init__(self, file_or_name: PathArgument, counter_source: str | None = None) -> None:
        library, error = load_library(), ErrorMessage()
        is_bundled = isinstance(file_or_name, str) and not (
            os.path.exists(file_or_name) or "/" in file_or_name
        )
        self._origin = os.fspath(file_or_name) if is_bundled else os.path.abspath(file_or_name)
        self._directory: TemporaryDirectory | None = None  # has the file of a trained model
        load = library.kernwatt_load_bundled if is_bundled else library.kernwatt_load
        self._handle = load(os.fsencode(self._origin), counter_source and counter_source.encode(), error)
        if not self._handle:
            raise error.to_exception()
        weakref.finalize(self, library.kernwatt_free, self._handle).atexit = False  # type: ignore[misc]
        description = library.kernwatt_describe(self._handle)
        self.device: str = description.device.decode()
        self.counter_source: str = description.counter_source.decode()
        self.scope: str = description.scope.decode()
        self.counters: list[str] = [
            name.decode() for name in description.counters[: description.counter_count]
        ]

    def __fspath__(self) -> str:
        return self._origin

    def __repr__(self) -> str:
        return f"<kernwatt.Model of {self.device}: {self.scope} power from {self.counter_source}>"

    def __reduce__(self) -> tuple[Any, ...]:
        if self._directory:
            raise TypeError("a trained model cannot be copied or pickled; pass output= to kernwatt.train")
        return Model, (self._origin, self.counter_source)

    def _check_origin(self, values: Mapping[str, Sequence[object]]) -> None:
        for column, expected in (("device", self.device), ("counter_source", self.counter_source)):
            for index, value in enumerate(values.get(column, ())):
                if value not in (None, expected):
                    raise Error(
                        f"row {index} is of {value}, but the model is of {expected}; remove the column "
                        f"{column} to use it anyway"
                    )

    def _find_counter_columns(self, columns: Iterable[str]) -> list[str]:
        """Returns the column of each of self.counters. A column may have another tool's name."""
        found: dict[int, str] = {}
        for column in columns:
            index = load_library().kernwatt_counter_index(self._handle, column.encode())
            if index >= 0 and found.setdefault(index, column) != column:
                raise Error(f"the columns {found[index]} and {column} are the same counter; remove one")
        if missing := [name for index, name in enumerate(self.counters) if index not in found]:
            raise Error(f"the table lacks counters of the model: {', '.join(missing)}")
        return [found[index] for index in range(len(self.counters))]


def is_missing(value: object) -> bool:
    """True for None, NaN, and pandas' NA and NaT."""
    return (value == value) is not True if value is not None else True


def convert_scalar(value: Any) -> Any:
    """Gives Python's own type for a NumPy scalar or a tensor, and None for a missing value."""
    value = value.item() if hasattr(value, "item") else value
    return None if is_missing(value) else value


def read_columns(table: TableArgument, names: Sequence[str] | None) -> dict[str, list[Any]]:
    if names is not None:
        rows = list(table.to_numpy() if hasattr(table, "to_numpy") else table)
        if any(len(row) != len(names) for row in rows):
            raise ValueError(f"expected {len(names)} values in each row, one for each of columns")
        columns = [[row[index] for row in rows] for index in range(len(names))]
    elif isinstance(table, list) and all(isinstance(record, Mapping) for record in table):
        names = list(dict.fromkeys(name for record in table for name in record))
        columns = [[record.get(name) for record in table] for name in names]
    else:
        names = (
            list(table.keys())
            if hasattr(table, "keys")
            else getattr(getattr(table, "dtype", None), "names", None)
        )
        if names is None:
            raise TypeError("the table has no column names; pass them as columns=")
        columns = [table[name] for name in names]
    if len(set(names)) != len(names):
        raise ValueError("the table has two columns with the same name")
    if len(set(map(len, columns))) > 1:
        raise ValueError("the table's columns differ in length")
    return {str(name): list(map(convert_scalar, column)) for name, column in zip(names, columns, strict=True)}


def predict(
    table: TableArgument,
    model: PathArgument,
    *,
    columns: Sequence[str] | None = None,
    core_mhz: float | None = None,
    mem_mhz: float | None = None,
    limit_w: float | None = None,
) -> Table:
    """Predicts the time, power and energy of each row, with 90% intervals. A DataFrame keeps its index.

    Args:
        table: It has `time_s` and the model's counters, and optionally `core_mhz` and `mem_mhz`.
        model: A `Model`, a model file, or a bundled model's name.
        columns: The names of a matrix's columns.
        core_mhz, mem_mhz, limit_w: Predict at these clocks and this power limit.
    """
    values = read_columns(table, columns)
    loaded_model = model if isinstance(model, Model) else Model(model)
    counter_columns = loaded_model._find_counter_columns(values)
    loaded_model._check_origin(values)
    if "time_s" not in values:
        raise Error("the table lacks the column time_s")
    requested = (core_mhz, mem_mhz, limit_w)
    if 0 in requested:
        raise ValueError("invalid core_mhz, mem_mhz or limit_w 0: expected a value above 0, or None")
    setting = Setting(*(value or 0 for value in requested)) if any(requested) else None
    result_columns = [*PREDICTION_COLUMNS, "is_extrapolated"]
    counts = (ctypes.c_double * len(counter_columns))()
    prediction, error, records = Prediction(), ErrorMessage(), []
    for index, time_s in enumerate(values["time_s"]):
        inputs = [time_s, *(values[column][index] for column in counter_columns)]
        if None in inputs:
            records.append(dict.fromkeys(PREDICTION_COLUMNS, math.nan) | {"is_extrapolated": False})
            continue
        counts[:] = inputs[1:]
        clocks = [(values[name][index] or 0) if name in values else 0 for name in ("core_mhz", "mem_mhz")]
        work = Work(time_s, *clocks, counts, len(counts))
        if not load_library().kernwatt_predict(loaded_model._handle, work, setting, prediction, error):
            raise error.to_exception(f"row {index}: ")
        records.append({name: getattr(prediction, name) for name in result_columns})
    result = Rows(result_columns, records).to_table()
    if hasattr(table, "iloc"):
        result.index = table.index
    return result


def train(
    table: TableArgument,
    *,
    columns: Sequence[str] | None = None,
    device: str | None = None,
    method: str | None = None,
    features: Sequence[str] | None = None,
    base_model: PathArgument | None = None,
    output: PathArgument | None = None,
) -> Model:
    """Fits a model to the rows that have `power_w`, as `kernwatt train` does.

    Args:
        table: It has `core_mhz`, `time_s`, `power_w` and counters, and optionally `workload`.
        columns: The names of a matrix's columns.
        device: The GPU's name. It selects rows if the table has the column `device`.
        method: "robust" (the default), "nnls", "ridge" or "ols".
        features: Use only these terms, units or counters.
        base_model: Adapt this model of a similar GPU.
        output: The model file to write. The default is a temporary one.
    """
    values = read_columns(table, columns)
    row_count = len(next(iter(values.values()), []))
    if "device" not in values and device is None:
        raise ValueError("the table has no column device; pass the GPU's name as device=")
    defaults: dict[str, list[Any]] = {
        "device": [device] * row_count,
        "group": ["real"] * row_count,
        "workload": [f"row {index}" for index in range(row_count)],
        "mem_mhz": [None] * row_count,
    }
    values = defaults | values
    directory = TemporaryDirectory()
    table_path, database = directory.path / "table.csv", directory.path / "kernwatt.db"
    with table_path.open("w", newline="", encoding="utf-8") as file:
        rows = (
            [int(cell) if isinstance(cell, bool) else cell for cell in row]
            for row in zip(*values.values(), strict=True)
        )
        csv.writer(file).writerows([list(values), *rows])
    model_path = Path(directory.path / "model.json" if output is None else output).absolute()
    options = format_options(
        db=database,
        device=device,
        method=method,
        features=None if features is None else ",".join(features),
        **{"from": base_model},
    )
    run_command("import", *format_options(db=database), "--as=table", table_path)
    run_command("train", *options, "-o", model_path)
    model = Model(model_path)
    if output is None:
        model._directory = directory
    return model
