"""Reads stored runs, through the views of docs/sql.md."""

import contextlib
import csv
import html
import io
import json
import sqlite3
import warnings
from pathlib import Path
from typing import Any

from ._installation import Error, PathArgument, TemporaryDirectory, format_options, run_command
from ._library import shorten_names
from ._tables import Rows, Table, escape_controls, format_cell

DISPLAYED_ROW_COUNT = 10
DISPLAYED_COLUMNS = {
    "ranges": ["path", "count", "time_s", "power_w", "energy_j", "work", "energy_per_unit_j"],
    "kernels": ["name", "launches", "time_s", "energy_j", "energy_lo_j", "energy_hi_j"],
}
SQLITE_SIGNATURE = b"SQLite format 3\0"


def query_database(database: Path, statement: str) -> Rows:
    """The executable, unlike the module sqlite3, reads older files and has `what_if`."""

    def run_query(output_format: str) -> str:
        return run_command(
            "sql", *format_options(db=database, format=output_format), standard_input=statement
        )

    try:
        records = json.loads(run_query("json"))
    except json.JSONDecodeError:
        raise ValueError("expected exactly one statement that returns rows") from None
    return Rows(list(records[0]) if records else next(csv.reader(io.StringIO(run_query("csv")))), records)


class StoredRun:
    """A run in a database, which may be in the temporary `directory`."""

    def __init__(self, database: Path, run: int, directory: TemporaryDirectory | None) -> None:
        self.database = database
        self.run = run
        self._directory = directory
        self._views: dict[str, Rows] = {}

    def read_view(self, view: str, order: str = "run") -> Rows:
        if view not in self._views:
            statement = f"SELECT * FROM {view} WHERE run = {self.run} ORDER BY {order}"
            self._views[view] = query_database(self.database, statement)
        return self._views[view]

    def read_notes(self) -> list[str]:
        return [record["note"] for record in self.read_view("notes").records]

    def read_results(self, view: str, order: str = "energy_j DESC") -> Rows:
        """Like read_view, but warns once if the run is partial."""
        if "runs" not in self._views and self.read_view("runs").records[0]["complete"] == 0:
            message = f"run {self.run} is partial: {'; '.join(self.read_notes())}"
            warnings.warn(message, RuntimeWarning, skip_file_prefixes=(str(Path(__file__).parent),))
        return self.read_view(view, order)


class Run:
    """The results of one run. A table is a pandas DataFrame, or without pandas a list of dictionaries."""

    def __init__(self, stored_run: StoredRun) -> None:
        self._stored_run = stored_run

    def _get_stored_run(self) -> StoredRun:
        return self._stored_run

    def _read_kernels(self) -> Rows:
        columns, records = self._get_stored_run().read_results("kernel_energies")
        names = shorten_names([record["kernel"] or record["kind"] for record in records])
        named_records = [{"name": name, **record} for name, record in zip(names, records, strict=True)]
        return Rows(["name", *columns], named_records)

    def _read_ranges(self) -> Rows:
        return self._get_stored_run().read_results("range_energies", "position")

    @property
    def database(self) -> Path:
        """The SQLite file. A temporary one lasts as long as this object."""
        return self._get_stored_run().database

    @property
    def run(self) -> int:
        """The run's number in the database."""
        return self._get_stored_run().run

    @property
    def summary(self) -> dict[str, Any]:
        """The run's row of the view `runs`."""
        return dict(self._get_stored_run().read_results("runs", "run").records[0])

    @property
    def energy_j(self) -> float | None:
        """The sum of `kernels`, or else a host meter's energy. None if a part of it is unknown."""
        energies_j = [record["energy_j"] for record in self._read_kernels().records]
        total_j: float | None = self.summary["measured_energy_j"]
        return sum(energies_j) if energies_j and None not in energies_j else total_j

    @property
    def kernels(self) -> Table:
        """Kernels, copies and idle time, by falling energy. They add up to the run. `name` is short."""
        return self._read_kernels().to_table()

    @property
    def ranges(self) -> Table:
        """NVTX ranges. `energy_per_unit_j` is the energy for each token, or other count of work."""
        return self._read_ranges().to_table()

    @property
    def operators(self) -> Table:
        """PyTorch's operators, each with its module and its line of source, by falling energy."""
        return self._get_stored_run().read_results("operators").to_table()

    @property
    def modules(self) -> Table:
        """PyTorch's modules. `total_energy_j` includes the submodules."""
        return self._get_stored_run().read_results("modules", "total_energy_j DESC").to_table()

    @property
    def runs(self) -> Table:
        """All runs of the database."""
        return self.sql("SELECT * FROM runs ORDER BY run")

    @property
    def notes(self) -> list[str]:
        """The warnings about the run."""
        return self._get_stored_run().read_notes()

    def sql(self, statement: str) -> Table:
        """Runs one read-only statement on the whole database."""
        return query_database(self.database, statement).to_table()

    def _build_display(self) -> list[str | Rows]:
        try:
            summary, energy_j = self.summary, self.energy_j
        except Error as error:
            return [f"kernwatt: {error}"]
        origins = sorted({record["energy_from"] for record in self._read_kernels().records})
        basis = ", ".join(filter(None, [*origins, summary["scope"]]))
        energy = "unknown energy" if energy_j is None else f"{format_cell(energy_j)} J ({basis})"
        duration = "" if summary["time_s"] is None else f" in {format_cell(summary['time_s'])} s"
        blocks: list[str | Rows] = [f"Run {self.run} on {summary['device'] or 'no GPU'}: {energy}{duration}"]
        for view, (_, records) in (("ranges", self._read_ranges()), ("kernels", self._read_kernels())):
            gpu_columns = ["gpu"] if len({record["gpu"] for record in records}) > 1 else []
            rows = Rows(DISPLAYED_COLUMNS[view] + gpu_columns, records[:DISPLAYED_ROW_COUNT])
            if records:
                blocks.append(rows.remove_empty_columns())
            if len(records) > DISPLAYED_ROW_COUNT:
                blocks.append(f"{len(records) - DISPLAYED_ROW_COUNT} more rows are in .{view}")
        return blocks + [f"Note: {note}" for note in self.notes]

    def __repr__(self) -> str:
        return "\n\n".join(
            escape_controls(block) if isinstance(block, str) else block.to_text()
            for block in self._build_display()
        )

    def _repr_html_(self) -> str:
        content = "".join(
            f"<p>{html.escape(block)}</p>" if isinstance(block, str) else block.to_html()
            for block in self._build_display()
        )
        # MathJax would typeset the text between dollar signs without these classes.
        return f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'


def find_run(database: Path, number_or_name: int | str | None) -> int:
    """Of several runs with the name, or of all, the latest is selected."""
    runs = query_database(database, "SELECT run, name FROM runs ORDER BY run DESC").records
    for record in runs:
        if number_or_name in (None, record["run"], record["name"]):
            return int(record["run"])
    raise Error(f"{database} has no run" + ("" if number_or_name is None else f" {number_or_name!r}"))


def copy_database(source_path: Path, target_path: Path) -> None:
    with (
        contextlib.closing(sqlite3.connect(source_path.as_uri() + "?mode=ro", uri=True)) as source,
        contextlib.closing(sqlite3.connect(target_path)) as target,
    ):
        source.backup(target)


def is_database(path: Path) -> bool:
    if path.is_dir():
        return False
    with path.open("rb") as file:
        return file.read(len(SQLITE_SIGNATURE)) == SQLITE_SIGNATURE


def open(
    path: PathArgument = "kernwatt.db", run: int | str | None = None, *, model: PathArgument | None = None
) -> Run:
    """Reads a run from a database, a capture, or any other file that `kernwatt import` reads.

    The file is never changed: a run that needs a prediction gets it in a temporary copy.

    Args:
        run: The run's number or name. The default is the latest run.
        model: Predict with this `Model`, model file or bundled model. Measured energies stay.
    """
    path = Path(path).absolute()
    directory = TemporaryDirectory()
    database = directory.path / "kernwatt.db"
    if is_database(path):
        stored_run = StoredRun(path, find_run(path, run), None)
    else:
        run_command("import", *format_options(db=database, model=model), path)
        stored_run = StoredRun(database, find_run(database, run), directory)
    [state] = query_database(
        stored_run.database,
        "SELECT counter_source, forecast, (SELECT count(kernel) FROM kernel_energies "
        f"WHERE run = {stored_run.run}) AS kernel_count FROM runs WHERE run = {stored_run.run}",
    ).records
    if model is None and (state["forecast"] or not state["counter_source"]):
        return Run(stored_run)
    if stored_run.database != database:
        copy_database(path, database)
    try:
        run_command("predict", *format_options(db=database, run=stored_run.run, model=model))
    except Error:
        if model is not None or not state["kernel_count"]:  # a meter's split needs no model
            raise
    return Run(StoredRun(database, stored_run.run, directory))
