"""NVTX ranges with a count of work."""

from math import inf, nan
from typing import SupportsFloat

from ._tracer import pop_range, push_range


class range:
    """Names the GPU work that is launched inside a `with` block. It needs no synchronisation.

    One keyword argument, such as `tokens=256` or `images=32`, is the block's count of work, and gives
    `energy_per_unit_j`. It is an NVTX range, so `kernwatt record` and Nsight Systems see it too.
    """

    __slots__ = ("_name", "_work")

    def __init__(self, name: str, /, **work: SupportsFloat) -> None:
        self._name = str.encode(name)
        self._work = nan
        if work:
            unit, count = work.popitem()
            if work:
                raise TypeError(f"a range takes one count of work, but got {', '.join(work)} and {unit}")
            self._work = float(count)
            if not 0.0 <= self._work < inf:
                raise ValueError(f"invalid {unit} {count!r}: expected a finite number, 0 or more")

    def __enter__(self) -> None:
        push_range(self._name, self._work)

    def __exit__(self, exception_type: object, exception: object, traceback: object) -> None:
        pop_range()
