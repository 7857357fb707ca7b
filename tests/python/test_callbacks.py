"""The callbacks in the real trainers. The model runs on the CPU, and launches on the fake GPU."""

import kernwatt.huggingface
import kernwatt.lightning
import lightning
import pandas
import pytest
import torch
import transformers
from fake_gpu import get_launch_energy_j, launch

LAUNCHES_PER_STEP = 10
DATASET = [{"input_ids": torch.ones(5)}] * 6


class Network(lightning.LightningModule):
    def __init__(self, fails=False):
        super().__init__()
        self.linear = torch.nn.Linear(5, 1)
        self.fails = fails

    def forward(self, input_ids):
        launch("compute", LAUNCHES_PER_STEP)
        if self.fails:
            raise KeyError
        return {"loss": self.linear(input_ids).sum()}

    def training_step(self, batch, batch_index):
        return self(**batch)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


def assert_three_steps(callback):
    steps = callback.profile.ranges.set_index("path").loc["step"]
    assert (steps["count"], steps.launches) == (3, 3 * LAUNCHES_PER_STEP)
    assert callback.metrics["energy_per_step_j"] == pytest.approx(steps.energy_j / 3)
    assert callback.metrics["energy_per_step_j"] > 0.9 * LAUNCHES_PER_STEP * get_launch_energy_j("compute")
    assert callback.metrics["energy_j"] == callback.profile.energy_j


def test_hugging_face_trainer(model, tmp_path):
    arguments = transformers.TrainingArguments(
        tmp_path,
        num_train_epochs=1,
        per_device_train_batch_size=2,
        include_num_input_tokens_seen="all",
        save_strategy="no",
        use_cpu=True,
    )

    def train(network):
        callback = kernwatt.huggingface.EnergyCallback(model=model)
        trainer = transformers.Trainer(network, arguments, train_dataset=DATASET, callbacks=[callback])
        trainer.train()
        return callback, trainer.state.log_history[-1]

    with pytest.raises(KeyError):
        train(Network(fails=True))
    callback, log_entry = train(Network())
    assert_three_steps(callback)
    assert log_entry["energy_per_token_j"] == pytest.approx(log_entry["energy_per_step_j"] / 10)


def test_lightning_trainer(model, tmp_path):
    def fit(network):
        callback = kernwatt.lightning.EnergyCallback(lambda batch: batch["input_ids"].numel(), model=model)
        trainer = lightning.Trainer(
            accelerator="cpu",
            max_epochs=1,
            logger=lightning.pytorch.loggers.CSVLogger(tmp_path, name="", version=""),
            enable_checkpointing=False,
            callbacks=[callback],
        )
        trainer.fit(network, torch.utils.data.DataLoader(DATASET, batch_size=2))
        return callback

    with pytest.raises(KeyError):
        fit(Network(fails=True))
    assert_three_steps(fit(Network()))
    logged = pandas.read_csv(tmp_path / "metrics.csv").iloc[-1]
    assert logged.energy_per_unit_j == pytest.approx(logged.energy_per_step_j / 10)
