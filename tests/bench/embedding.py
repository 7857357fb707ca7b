"""Times what_if() and libkernwatt.

The baselines get the same rows without what_if: from `kernwatt predict`, and from the rows that it stored.
"""

from pathlib import Path

import inputs
import timing
from timing import SOURCE


def measure_kernwatt(label, *arguments):
    timing.measure_command(label, "kernwatt", *arguments)


def time_queries(title, path, has_launches=True):
    timing.print_heading(title)
    Path("kernwatt.db").unlink(missing_ok=True)
    timing.run_command("kernwatt", "import", path)
    measure_kernwatt("one clock", "sql", "--format", "csv", "select * from what_if(1, 1200)")
    measure_kernwatt("baseline: predict", "predict", "--format", "csv", "--clocks", "1200")
    outer = "launches" if has_launches else "(select workload as kernel, run from measurements)"
    join = f"select sum(w.power_w) from {outer} l cross join {{}} w using (run, kernel)"
    measure_kernwatt("a lookup for each row", "sql", join.format("what_if(l.run, 1200)"))
    measure_kernwatt("baseline: in the stored predictions", "sql", join.format("predictions"))
    inner = "select power_w from what_if(l.run, 1200) w where w.kernel = l.kernel"
    measure_kernwatt("the same as a subquery", "sql", f"select sum(({inner})) from {outer} l")
    measure_kernwatt(
        "minimum energy over all clocks",
        "sql",
        "select kernel, min(energy_j) from what_if(1, 'all') group by 1",
    )
    measure_kernwatt("baseline: advise --by kernel", "advise", "--format", "csv", "--by", "kernel")


def main():
    time_queries("ResNet-50", inputs.RESNET)
    for launch_count in timing.list_sizes(10_000, 100_000)[-2:]:
        inputs.make_capture(launch_count, launch_count // 1000)
        time_queries(f"{launch_count} launches of {launch_count // 1000} kernels", "run.kwcap")
    for row_count in timing.list_sizes(20, 200)[-2:]:
        inputs.make_table(row_count)
        time_queries(f"a table of {row_count} workloads", "table.csv", has_launches=False)

    library = timing.build / "lib" / "libkernwatt.so.0"
    source = SOURCE / "tests" / "bench" / "library.c"
    timing.compile_c("library", "-O2", source, library, f"-Wl,-rpath,{library.parent}")
    for call_count in timing.list_sizes(1000, 20_000)[-2:]:
        timing.print_heading(f"libkernwatt, {call_count} calls of each kind")
        timing.measure_command("the whole program", "./library", call_count)
        for line in Path("output").read_text().splitlines():
            timing.print_note(*line.split("\t"))
