"""The energy of one call of a function."""

import builtins
import contextlib
import dataclasses
import math
import sqlite3
import time
from collections.abc import Callable

from ._installation import Error, PathArgument
from ._profile import Profile
from ._range import range
from ._tracer import synchronize_gpus

RANGE_NAME = "kernwatt.do_bench"
WARMUP_FRACTION = 0.25  # of duration_s


@dataclasses.dataclass(frozen=True, order=True)
class Benchmark:
    """The energy and the time per call. `energy_lo_j` to `energy_hi_j` is a 90% interval.

    Benchmarks are ordered by energy, and `float` gives it.
    """

    energy_j: float
    energy_lo_j: float
    energy_hi_j: float
    time_s: float
    power_w: float
    calls: int
    energy_from: str  # "predicted" or "measured"

    def __float__(self) -> float:
        return self.energy_j

    def __str__(self) -> str:
        return (
            f"{self.energy_j:.4g} J per call "
            f"(90% interval: {self.energy_lo_j:.4g} to {self.energy_hi_j:.4g}), "
            f"{self.time_s:.4g} s, {self.power_w:.4g} W"
        )


def call_repeatedly(function: Callable[[], object], call_count: int) -> float:
    """Returns the seconds until the GPU has finished."""
    start_s = time.perf_counter()
    for _ in builtins.range(call_count):
        function()
    synchronize_gpus()
    return time.perf_counter() - start_s


def warm_up(function: Callable[[], object], duration_s: float) -> float:
    """Returns the seconds per call of the last batch."""
    call_count, remaining_s = 1, duration_s
    while True:
        elapsed_s = call_repeatedly(function, call_count)
        call_s, remaining_s = elapsed_s / call_count, remaining_s - elapsed_s
        if remaining_s < elapsed_s:
            return call_s
        call_count = max(1, min(10 * call_count, int(remaining_s / call_s)))


def do_bench(
    function: Callable[[], object], *, duration_s: float = 0.2, model: PathArgument | None = None
) -> Benchmark:
    """Calls `function` back to back for `duration_s`, after a warm-up, and returns the mean call.

    The result includes the time in which the GPU waits for the host. Caches are not cleared.
    """
    if not 0 < duration_s < math.inf:
        raise ValueError(f"invalid duration_s {duration_s!r}: expected seconds above 0")
    call_repeatedly(function, 1)  # it may compile, or create the context
    with Profile(model=model, operators=False) as profile:
        call_count = math.ceil(duration_s / warm_up(function, WARMUP_FRACTION * duration_s))
        with range(RANGE_NAME, calls=call_count):
            call_repeatedly(function, call_count)
    # The file is new and private, so it needs none of the checks that make `kernwatt sql` slower.
    with contextlib.closing(sqlite3.connect(profile.database)) as connection:
        rows = connection.execute(
            "SELECT energy_j / work, energy_lo_j / work, energy_hi_j / work, time_s / work, power_w, "
            "CAST(work AS INTEGER), energy_from FROM range_energies WHERE range = ? AND launches IS NOT 0",
            (RANGE_NAME,),
        ).fetchall()
    if len(rows) != 1:
        raise Error(f"do_bench expected launches on one GPU, and found them on {len(rows)}")
    if None in rows[0]:
        cause = "; ".join(profile.notes) or "another process may be using the GPU"
        raise Error(f"do_bench has no energy for the function's launches: {cause}")
    return Benchmark(*rows[0])
