"""A callback for the Trainer of Hugging Face Transformers."""

from typing import Any

from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ._training import TrainingProfiler

__all__ = ["EnergyCallback"]


class EnergyCallback(TrainerCallback):  # type: ignore[misc, unused-ignore]
    """Profiles `Trainer.train`, with a range `step` for each optimiser step.

    It appends `energy_j` and `energy_per_step_j` to `state.log_history`, and `energy_per_token_j` if the
    Trainer counts tokens in a single process. The arguments are those of `kernwatt.profile`.
    """

    def __init__(self, **profile_options: Any) -> None:
        self._profiler = TrainingProfiler(profile_options)
        self.profile = self._profiler.profile
        self.metrics: dict[str, float] = {}

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        self._first_step, self._first_token = state.global_step, state.num_input_tokens_seen
        self._profiler.start()

    def on_step_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        self._profiler.start_step()

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        self._profiler.end_step()

    def on_train_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        if not self._profiler.stop():
            return
        self.metrics = self._profiler.read_metrics()
        # The Trainer counts the tokens of all processes, and the profile has the GPUs of one.
        token_count = state.num_input_tokens_seen - self._first_token if args.world_size == 1 else 0
        if token_count and "energy_per_step_j" in self.metrics:
            step_count = state.global_step - self._first_step
            self.metrics["energy_per_token_j"] = self.metrics["energy_per_step_j"] * step_count / token_count
        state.log_history.append({**self.metrics, "step": state.global_step})
