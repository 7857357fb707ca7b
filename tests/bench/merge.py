"""Times merge on many small databases and on a large one.

The baseline is the sqlite3 shell, which only copies every row of each input into tables with no keys.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import inputs
import timing


def create_variant(path, script):
    shutil.copy("seed.db", path)
    with closing(sqlite3.connect(path)) as db:
        db.executescript("PRAGMA synchronous = OFF;" + script)
    return path


def compare_with_shell(paths, tables):
    merge = ["kernwatt", "merge", "--db", "all.db", *paths]
    timing.measure_command("merge", *merge, fresh="all.db")
    timing.measure_command("the same again", *merge)
    script = f"PRAGMA synchronous = OFF; ATTACH '{paths[0]}' AS i;\n"
    script += "".join(f"CREATE TABLE {t} AS SELECT * FROM i.{t} WHERE 0;\n" for t in tables)
    copies = "".join(f"INSERT INTO main.{t} SELECT * FROM i.{t};\n" for t in tables)
    script += "".join(f"DETACH i; ATTACH '{p}' AS i; BEGIN; {copies} COMMIT;\n" for p in paths)
    Path("copy.sql").write_text(script)
    timing.measure_command(
        "baseline: sqlite3", "sqlite3", "-bail", "flat.db", ".read copy.sql", fresh="flat.db"
    )
    for path in ("all.db", "flat.db", *paths):
        Path(path).unlink()


def main():
    timing.run_command("kernwatt", "import", "--db", "seed.db", inputs.RESNET)
    timing.run_command("kernwatt", "predict", "--db", "seed.db")
    with closing(sqlite3.connect("seed.db")) as db:
        query = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
        tables = [table for (table,) in db.execute(query)]
        (launches,) = db.execute("SELECT count(*) FROM launch").fetchone()
    for count in timing.list_sizes(2, 100):
        timing.print_heading(
            f"{count} databases of {Path('seed.db').stat().st_size / 1e6:.2f} MB and {launches} launches"
        )
        compare_with_shell(
            [
                create_variant(f"{i}.db", f"UPDATE run SET identity = identity || ' {i}'")
                for i in range(count)
            ],
            tables,
        )
    for launch_count in timing.list_sizes(2 * launches, 200_000)[-2:]:
        timing.print_heading(f"one database of {launch_count} launches")
        growth_script = f"""
            WITH RECURSIVE n (i) AS (SELECT {launches} + 1
                UNION ALL SELECT i + 1 FROM n WHERE i < {launch_count})
            INSERT INTO launch SELECT i, 1, i * 1000, 900, 7 FROM n;
            UPDATE card SET last_launch = {launch_count}"""
        compare_with_shell([create_variant("large.db", growth_script)], tables)
