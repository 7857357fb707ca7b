"""The energy of GPU work in joules, by kernel, range and PyTorch operator."""

from ._bench import Benchmark, do_bench
from ._installation import Error
from ._model import Model, predict, train
from ._profile import Profile, profile
from ._range import range
from ._run import Run, open

__all__ = [
    "Benchmark",
    "Error",
    "Model",
    "Profile",
    "Run",
    "do_bench",
    "open",
    "predict",
    "profile",
    "range",
    "train",
]
