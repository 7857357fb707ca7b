"""Times the start of many ranks on the fake GPU, and the jobs view."""

import sqlite3
from contextlib import closing

import gpu
import timing
from timing import measure_command

RANKS_SCRIPT = """
for rank in $(seq 0 $(($0 - 1))); do
    SLURM_JOB_ID=1 SLURM_STEP_ID=0 SLURM_PROCID=$rank kernwatt record --no-counters sleep 5 &
    started="$started $!"
done
for rank in $started; do wait $rank || exit; done
"""


def insert_jobs(count):
    with closing(sqlite3.connect("kernwatt.db")) as db, db:
        for job in range(count):
            for host in ("a", "b"):
                run = db.execute(
                    "insert into run (identity, origin, name, host, started_ns, time_s, complete) "
                    "values (hex(randomblob(16)), 'capture', '', ?, 0, 10, 1)",
                    (host,),
                ).lastrowid
                db.execute("insert into job_run (run, job) values (?, ?)", (run, f"{count}-{job}"))
                db.executemany(
                    "insert into card (run, gpu, scope, measured_energy_j) values (?, ?, 'board', 1)",
                    [(run, gpu) for gpu in "ABCD"],
                )


def main():
    gpu.use_fake_gpu()
    timing.print_heading("record of sleep 5")
    for rank_count in timing.list_sizes(1, 6):
        measure_command(f"ranks: {rank_count}", "sh", "-c", RANKS_SCRIPT, rank_count)
    timing.run_command(
        "kernwatt", "record", "--no-counters", "true"
    )  # creates kernwatt.db; each rank wrote its own file
    stored_count = 0
    for job_count in timing.list_sizes(10, 2000):
        insert_jobs(job_count - stored_count)
        stored_count = job_count
        timing.print_heading(f"{job_count} jobs of 8 GPUs")
        measure_command("the jobs view", "kernwatt", "sql", "select * from jobs")
        measure_command("baseline: the runs view", "kernwatt", "sql", "select * from runs")
