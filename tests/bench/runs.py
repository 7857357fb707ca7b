"""Times the commands on a recorded run.

The baseline is the sqlite3 shell, which only loads the same launches from CSV.
"""

from pathlib import Path

import inputs
import timing
from timing import measure_command

TOP_TEN_QUERY = "select kernel, energy_j from latest_predictions order by 2 desc limit 10"


def main():
    for launch_count, kernel_count in inputs.list_run_sizes(200_000):
        timing.print_heading(f"a capture of {launch_count} launches of {kernel_count} kernels")
        inputs.make_capture(launch_count, kernel_count)
        measure_command("import", "kernwatt", "import", "run.kwcap", fresh="kernwatt.db")
        load_commands = ["create table t (a int, b int, c int, d int)", ".import --csv launches.csv t"]
        measure_command("baseline: sqlite3 .import", "sqlite3", "shell.db", *load_commands, fresh="shell.db")
        measure_command("predict", "kernwatt", "predict")
        measure_command("advise", "kernwatt", "advise")
        measure_command("advise --by kernel", "kernwatt", "advise", "--by", "kernel")
        measure_command("sql: the top ten", "kernwatt", "sql", TOP_TEN_QUERY)
        timing.print_note(
            "database size, bytes per launch", f"{Path('kernwatt.db').stat().st_size / launch_count:.1f}"
        )
