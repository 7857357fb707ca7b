"""Times sweep against a loop of record, and compare against the sqlite3 shell's means of the same runs."""

import sqlite3
from contextlib import closing

import timing
from timing import measure_command

DATABASE = "kernwatt.db"


def add_repeats(repeat_count):
    """Extends the sweep to `repeat_count` repeats by inserting runs with synthetic energies."""
    with closing(sqlite3.connect(DATABASE)) as db:
        db.executescript(f"""
            create temp table copies as
                with recursive n(i) as (select 1 union all select i + 1 from n limit {repeat_count - 1})
                select i * 1000000 + id as id, scenario, i + 1 as repeat from n, trial;
            insert into run (id, identity, origin, name, time_s, complete)
                select c.id, c.id, 'capture', 'true [' || label || ']', 1 + random() / 1e20, 1
                from copies c join scenario s on s.id = c.scenario;
            insert into card (run, device) select id, (select device from card) from copies;
            insert into trial select *, 0 from copies;
            insert into trial_run select id, id from copies;
            update card set scope = 'board', measured_energy_j = 100 + random() / 1e18;
        """)


def main():
    for runs in timing.list_sizes(8, 100):
        values = {"a": 2, "b": 2, "c": runs // 4}
        grid = [f"--param={name}={','.join(map(str, range(count)))}" for name, count in values.items()]
        runs = 4 * values["c"]
        timing.print_heading(f"a sweep of {runs} runs of true")
        loop = f"for i in $(seq {runs}); do kernwatt record --no-meter --no-counters true; done"
        measure_command("baseline: a loop of record", "sh", "-c", loop, fresh=DATABASE)
        measure_command("sweep", "kernwatt", "sweep", *grid, "true", fresh=DATABASE)
        add_repeats(100)
        timing.print_heading(f"the same with 100 repeats: {100 * runs} runs")
        means = "select scenario, avg(time_s), avg(energy_j) from sweep_runs group by 1"
        measure_command("compare sweep:1", "kernwatt", "compare", "sweep:1")
        measure_command("baseline: sqlite3, only the means", "sqlite3", DATABASE, means)
        measure_command(
            "compare --fail-above, two databases", "kernwatt", "compare", "--fail-above=5", DATABASE, DATABASE
        )
        measure_command("compare, two runs", "kernwatt", "compare", "1", "2")
