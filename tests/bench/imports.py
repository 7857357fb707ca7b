"""Times import against the sqlite3 shell's .import, on ncu files and on a power log."""

import random
import sys
from collections.abc import Iterator

import timing

FIXED_COLUMNS = ["ID", "Process ID", "Process Name", "Host Name", "Kernel Name", "Context", "Stream"]
FIXED_COLUMNS += ["Block Size", "Grid Size", "Device", "CC"]


def format_row(fields: list[str]) -> str:
    return '"' + '","'.join(fields) + '"\n'


def generate_launch(index: int) -> list[str]:
    kernel_index = random.randrange(300)
    name = f"void at::native::kernel_{kernel_index}<{'float, ' * (kernel_index % 40)}int>(const T1 *, T2 *)"
    grid = f"({random.randrange(1, 50)}, 1, 1)"
    return [str(index), "949", "python3", "127.0.0.1", name, "1", "7", "(256, 1, 1)", grid, "0", "9.0"]


def list_metrics(count: int) -> list[tuple[str, str]]:
    units = ["Mbyte", "inst", "sector", "cycle", ""]
    return [("gpu__time_duration.sum", "us")] + [
        (f"sm__metric_{i}.sum", units[i % len(units)]) for i in range(count - 1)
    ]


def generate_value(unit: str) -> str:
    if unit in ("us", "Mbyte"):
        return f"{random.uniform(1, 999):.2f}"
    return f"{random.randrange(10 ** random.randrange(1, 10)):,}"


def generate_details_page(count: int) -> Iterator[str]:
    yield format_row([*FIXED_COLUMNS, "Section Name", "Metric Name", "Metric Unit", "Metric Value"])
    names = list_metrics(count)
    for index in range(sys.maxsize):
        start = [*generate_launch(index), "Command line profiler metrics"]
        yield "".join(format_row([*start, name, unit, generate_value(unit)]) for name, unit in names)


def generate_raw_page(count: int) -> Iterator[str]:
    names = list_metrics(count)
    yield format_row(FIXED_COLUMNS + [name for name, _ in names])
    yield format_row([""] * len(FIXED_COLUMNS) + [unit for _, unit in names])
    values = [[generate_value(unit) for _, unit in names] for _ in range(500)]
    for index in range(sys.maxsize):
        yield format_row(generate_launch(index) + random.choice(values))


def generate_power_log() -> Iterator[str]:
    yield "time,watts\n"
    for index in range(sys.maxsize):
        yield f"{1.7e9 + index / 100:.2f},{random.uniform(100, 700):.1f}\n"


def main() -> None:
    layouts = [
        ("ncu details, 36 metrics", lambda: generate_details_page(36), timing.list_sizes(1, 50)),
        ("ncu details, 1 metric", lambda: generate_details_page(1), timing.list_sizes(1, 50)),
        ("ncu raw, 1,000 metrics", lambda: generate_raw_page(1000), timing.list_sizes(1, 50)),
        ("time,watts", generate_power_log, timing.list_sizes(1, 5)),
    ]
    for name, generate_chunks, sizes in layouts:
        for megabytes in sizes:
            timing.print_heading(f"{name}: {megabytes} MB")
            with open("input.csv", "w") as file:
                chunks, size = generate_chunks(), 0
                while size < megabytes * 1e6:
                    size += file.write(next(chunks))
            timing.measure_command("import", "kernwatt", "import", "input.csv", fresh="kernwatt.db")
            timing.measure_command(
                "baseline: sqlite3 .import",
                "sqlite3",
                "shell.db",
                ".import --csv input.csv t",
                fresh="shell.db",
            )
