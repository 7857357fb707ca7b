"""Query results, as DataFrames and for display."""

import html
import importlib.util
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from pandas import DataFrame as Table
else:
    Table = Any  # without pandas, a table is a list of dictionaries

__all__ = ["Rows", "Table", "escape_controls", "format_cell"]

MAX_TEXT_WIDTH = 60
NUMERIC_SUFFIXES = ("_j", "_s", "_w", "_mhz", "_fraction", "launches", "work")


class Rows(NamedTuple):
    columns: Sequence[str]
    records: Sequence[Mapping[str, Any]]

    def to_table(self) -> Table:
        if not importlib.util.find_spec("pandas"):
            records: Any = [dict(record) for record in self.records]
            return records
        import pandas

        frame = pandas.DataFrame(list(self.records), columns=list(self.columns))
        # pandas would give a column of NULLs no numeric type.
        unknown_columns = [
            column
            for column in self.columns
            if column.endswith(NUMERIC_SUFFIXES) and all(record[column] is None for record in self.records)
        ]
        return frame.astype(dict.fromkeys(unknown_columns, float))

    def remove_empty_columns(self) -> "Rows":
        columns = [name for name in self.columns if any(row[name] is not None for row in self.records)]
        return Rows(columns, self.records)

    def is_text(self, column: str) -> bool:
        return any(isinstance(record[column], str) for record in self.records)

    def to_text(self) -> str:
        padded_columns = []
        for column in self.columns:
            cells = [column, *(format_cell(record[column]) for record in self.records)]
            pad = str.ljust if self.is_text(column) else str.rjust
            padded_columns.append([pad(cell, max(map(len, cells))) for cell in cells])
        return "\n".join("  ".join(cells).rstrip() for cells in zip(*padded_columns, strict=True))

    def to_html(self) -> str:
        def format_row(tag: str, values: Mapping[str, object]) -> str:
            cells = (
                f'<{tag} style="text-align: {"left" if self.is_text(column) else "right"}" '
                f'title="{html.escape(str(values[column]))}">'
                f"{html.escape(format_cell(values[column]))}</{tag}>"
                for column in self.columns
            )
            return f"<tr>{''.join(cells)}</tr>"

        head = format_row("th", {column: column for column in self.columns})
        body = "".join(format_row("td", record) for record in self.records)
        return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"


def format_cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
    text = "" if value is None else escape_controls(str(value))
    if len(text) <= MAX_TEXT_WIDTH:
        return text
    suffix_length = MAX_TEXT_WIDTH // 3
    return f"{text[: MAX_TEXT_WIDTH - suffix_length - 3]}...{text[-suffix_length:]}"


def escape_controls(text: str) -> str:
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)
