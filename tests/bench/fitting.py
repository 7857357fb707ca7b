"""Times train and validate beside the same fit scripted on SciPy's nnls, and checks that the two agree.

Start-up time is excluded on both sides: Python's imports, and what `kernwatt --version` takes. kernwatt reads
its database and stores the model; the script reads the table's CSV, and stores nothing.
"""

import json
import shutil
from pathlib import Path

import inputs
import numpy as np
import scipy_fit
import timing
from timing import measure_command

MAX_DIFFERENCE = 1e-4


def time_both(arguments, script, start_s):
    """Returns the script's result. kernwatt's is in the file `output`."""
    results = []
    measure_command(arguments[0], "kernwatt", *arguments)
    actual = measure_command(
        f"{arguments[0]} --method nnls", "kernwatt", *arguments, "--method=nnls", repeats=5
    )
    peer = timing.measure_call("baseline: SciPy", lambda: results.append(script()), repeats=5)
    timing.print_note("speed over SciPy's", f"{peer.cpu_s / (actual.cpu_s - start_s):.1f}")
    return results[-1]


def assert_agreement(label, actual, peer, size):
    difference = np.max(abs(np.array(actual) - peer) / size)
    timing.print_note(f"largest difference: {label}", f"{difference:.0e}")
    if not difference < MAX_DIFFERENCE:
        raise timing.Failure(f"kernwatt and SciPy disagree on the {label}")


def read_model():
    return json.loads(Path("model.json").read_text())["models"][0]


def compare_with_scipy(title, start_s):
    timing.print_heading(title)
    Path("kernwatt.db").unlink(missing_ok=True)
    timing.run_command("kernwatt", "import", "table.csv")
    timing.run_command("kernwatt", "train", "-o", "model.json")
    terms = read_model()["terms"]

    peer = time_both(
        ["train", "-o", "model.json"], lambda: scipy_fit.train_model("table.csv", terms), start_s
    )
    model = read_model()
    actual = [term["coefficient"] * (1 if term["basis"] == "constant" else 1e-12) for term in model["terms"]]
    # Each difference is relative to the coefficient at which its term would reach the mean power.
    size = model["mean_power_w"] / np.array([term["highest_rate"] for term in model["terms"]])
    assert_agreement("coefficients", actual, peer["coefficients"], size)
    assert_agreement("interval's scale", model["spread"], peer["spread"], peer["spread"])

    arguments = ["validate", "--by=workload", "--format=json"]
    names, power_w, half_width_w = time_both(
        arguments, lambda: scipy_fit.cross_validate("table.csv", terms), start_s
    )
    rows = {row["workload"]: row for row in json.loads(Path("output").read_text())}
    actual = [[rows[name][column] for name in names] for column in ("power_w", "power_hi_w")]
    assert_agreement("powers and their bounds", actual, [power_w, power_w + half_width_w], power_w)


def main():
    start_s = measure_command("kernwatt's start-up", "kernwatt", "--version", repeats=9).cpu_s
    shutil.copy(inputs.CALIBRATION, "table.csv")
    compare_with_scipy(f"the example calibration: {len(inputs.ROWS)} workloads", start_s)
    for rows in timing.list_sizes(10, 1000):
        if rows < len(inputs.ROWS):
            continue  # too few for the model's terms
        inputs.make_table(rows)
        compare_with_scipy(f"a table of {rows} workloads", start_s)
