"""A callback for the Trainer of Lightning, from the package `lightning` or `pytorch_lightning`."""

import importlib.util
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, SupportsFloat

from ._training import TrainingProfiler

if TYPE_CHECKING or (
    "lightning" in sys.modules
    or ("pytorch_lightning" not in sys.modules and importlib.util.find_spec("lightning"))
):
    from lightning.pytorch import Callback, LightningModule, Trainer
else:
    from pytorch_lightning import Callback, LightningModule, Trainer

__all__ = ["EnergyCallback"]


class EnergyCallback(Callback):  # type: ignore[misc, unused-ignore]
    """Profiles `Trainer.fit`, with a range `step` for each training batch.

    It sends `energy_j` and `energy_per_step_j` to the loggers. With `count_work`, which returns a batch's
    tokens or images, it adds `energy_per_unit_j`. The other arguments are those of `kernwatt.profile`.
    """

    def __init__(
        self, count_work: Callable[[Any], SupportsFloat] | None = None, **profile_options: Any
    ) -> None:
        self._count_work = count_work
        self._profiler = TrainingProfiler(profile_options)
        self.profile = self._profiler.profile
        self.metrics: dict[str, float] = {}

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._profiler.start()

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int
    ) -> None:
        self._profiler.start_step(**({"work": self._count_work(batch)} if self._count_work else {}))

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self._profiler.end_step()

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not self._profiler.stop():
            return
        self.metrics = self._profiler.read_metrics()
        for logger in trainer.loggers:
            logger.log_metrics(self.metrics, step=trainer.global_step)

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        self._profiler.stop()
