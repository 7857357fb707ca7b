"""What the callbacks of training frameworks share."""

import warnings
from typing import Any, ClassVar, SupportsFloat

from ._installation import Error
from ._profile import Profile
from ._range import range
from ._tracer import is_traced_externally

STEP_RANGE = "step"


class TrainingProfiler:
    """Profiles a training run, with a range for each step. Under `kernwatt record` it only adds ranges."""

    # A framework may report no exception, so the next training run ends the profile of a failed one.
    _active: ClassVar["TrainingProfiler | None"] = None

    def __init__(self, profile_options: dict[str, Any]) -> None:
        self.profile = Profile(**profile_options)
        self._is_profiling = False
        self._step_range: range | None = None

    def start(self) -> None:
        if TrainingProfiler._active:
            TrainingProfiler._active.stop()
        if not is_traced_externally():
            self.profile.__enter__()
            self._is_profiling = True
        TrainingProfiler._active = self

    def start_step(self, **work: SupportsFloat) -> None:
        self.end_step()
        self._step_range = range(STEP_RANGE, **work)
        self._step_range.__enter__()

    def end_step(self) -> None:
        if self._step_range:
            self._step_range.__exit__(None, None, None)
        self._step_range = None

    def stop(self) -> bool:
        """Returns whether a profile has ended."""
        self.end_step()
        was_profiling, self._is_profiling = self._is_profiling, False
        if TrainingProfiler._active is self:
            TrainingProfiler._active = None
        if was_profiling:
            self.profile.__exit__(None, None, None)
        return was_profiling

    def read_metrics(self) -> dict[str, float]:
        """Returns those of energy_j, energy_per_step_j and energy_per_unit_j that are known.

        It does not raise, since the caller has yet to save the trained model.
        """
        try:
            return self._compute_metrics()
        except Error as error:
            warnings.warn(
                f"kernwatt has no energy for this training run: {error}", RuntimeWarning, stacklevel=1
            )
            return {}

    def _compute_metrics(self) -> dict[str, float]:
        # A range of the same name inside a step comes later. Each GPU has a row for the path.
        records = self.profile._read_ranges().records
        path = next((record["path"] for record in records if record["range"] == STEP_RANGE), None)
        steps = [record for record in records if record["path"] == path]
        metrics = {"energy_j": self.profile.energy_j}
        if steps and all(record["energy_j"] is not None for record in steps):
            metrics["energy_per_step_j"] = sum(record["energy_j"] / record["count"] for record in steps)
        if steps and all(record["energy_per_unit_j"] is not None for record in steps):
            metrics["energy_per_unit_j"] = sum(record["energy_per_unit_j"] for record in steps)
        return {name: value for name, value in metrics.items() if value is not None}
