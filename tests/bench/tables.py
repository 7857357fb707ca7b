"""Times the commands on a table of workloads. fitting.py has train and validate."""

import inputs
import timing
from timing import measure_command


def main():
    for row_count in timing.list_sizes(100, 1000):
        timing.print_heading(f"a table of {row_count} workloads")
        inputs.make_table(row_count)
        measure_command("import", "kernwatt", "import", "table.csv", fresh="kernwatt.db")
        measure_command(
            "baseline: sqlite3 .import", "sqlite3", "shell.db", ".import --csv table.csv t", fresh="shell.db"
        )
        measure_command("predict", "kernwatt", "predict", "--format", "csv")
        measure_command("advise", "kernwatt", "advise", "--format", "csv")
        measure_command("export", "kernwatt", "export", "-o", "exported.csv")
        measure_command("baseline: sqlite3 -csv", "sqlite3", "-csv", "shell.db", "select * from t")
