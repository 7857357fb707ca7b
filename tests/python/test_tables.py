"""kernwatt.open, train and predict, which need no GPU."""

import os
import pickle
import shutil
import sqlite3
import subprocess
from pathlib import Path

import kernwatt
import numpy
import pandas
import pytest
from fake_gpu import BYTES, INSTRUCTIONS, build_training_rows, compute_energy_j

CALIBRATION = Path(os.environ["EXAMPLES"], "h100-calibration.csv")
WORK = pandas.DataFrame(
    {"time_s": [1.0, 0.25], INSTRUCTIONS: [4e11, 0], BYTES: [1e11, 2e11]}, index=["a", "b"]
)
EXPECTED_J = [compute_energy_j(*row) for row in WORK.to_numpy()]


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: (frame, None),
        lambda frame: (frame.convert_dtypes(), None),
        lambda frame: (frame.to_dict("records"), None),
        lambda frame: ({name: frame[name].to_numpy() for name in frame}, None),
        lambda frame: (frame.to_records(index=False), None),
        lambda frame: (frame.to_numpy(), list(frame)),
    ],
)
def test_train_and_predict_accept_each_kind_of_table(convert):
    table, columns = convert(pandas.DataFrame(build_training_rows()))
    model = kernwatt.train(table, columns=columns, device="Fake GPU", method="nnls")
    assert (model.device, model.counter_source, len(model.counters)) == ("Fake GPU", "pm-sampling", 2)
    table, columns = convert(WORK)
    assert list(kernwatt.predict(table, model, columns=columns).energy_j) == pytest.approx(
        EXPECTED_J, rel=1e-3
    )


def test_predict_keeps_the_index_and_gives_nan_for_a_missing_count(model):
    predictions = kernwatt.predict(
        WORK.assign(**{BYTES: [numpy.nan, 2e11]}), pickle.loads(pickle.dumps(model))
    )
    assert numpy.isnan(predictions.energy_j["a"])
    assert predictions.energy_j["b"] == pytest.approx(EXPECTED_J[1], rel=1e-3)


def test_predict_agrees_with_the_command(tmp_path):
    table = pandas.read_csv(CALIBRATION, index_col="workload").head(30)
    table.reset_index()[list(pandas.read_csv(CALIBRATION))].to_csv(tmp_path / "table.csv", index=False)
    subprocess.run(["kernwatt", "import", "table.csv"], cwd=tmp_path, check=True)
    subprocess.run(["kernwatt", "predict", "--model=h100", "--clocks=1410"], cwd=tmp_path, check=True)
    with sqlite3.connect(tmp_path / "kernwatt.db") as connection:
        expected = dict(connection.execute("select kernel, power_w from predictions"))
    connection.close()
    assert dict(kernwatt.predict(table, "h100", core_mhz=1410).power_w) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (WORK.drop(columns=BYTES), "lacks counters of the model: dram__bytes_read"),
        (WORK.drop(columns="time_s"), "lacks the column time_s"),
        (WORK.assign(time_s=[1, -1]), "row 1: invalid time_s -1"),
        (WORK.assign(device="Other GPU"), "row 0 is of Other GPU"),
        (WORK.assign(counter_source="nvprof"), "row 0 is of nvprof"),
        (WORK.assign(core_mhz=1.4e9), "row 0: invalid core_mhz"),
    ],
)
def test_predict_rejects_a_bad_table(model, table, message):
    with pytest.raises(kernwatt.Error, match=message):
        kernwatt.predict(table, model)


def test_bad_training_input_keeps_the_output_file(tmp_path):
    output = tmp_path / "model.json"
    output.write_text("earlier")
    with pytest.raises(ValueError, match="pass the GPU's name"):
        kernwatt.train(build_training_rows(), output=output)
    with pytest.raises(TypeError, match="no column names"):
        kernwatt.train(numpy.ones((3, 3)), device="Fake GPU", output=output)
    with pytest.raises(kernwatt.Error, match="--method"):
        kernwatt.train(build_training_rows(), device="Fake GPU", method="guess", output=output)
    assert output.read_text() == "earlier"


@pytest.fixture(scope="module")
def resnet():
    return kernwatt.open(Path(os.environ["EXAMPLES"], "h100-resnet.kwcap"))


def test_open_predicts_a_capture(resnet):
    assert resnet.energy_j == pytest.approx(resnet.summary["predicted_energy_j"])
    assert resnet.kernels.energy_j.is_monotonic_decreasing
    assert resnet.kernels.name[0].startswith("batch_norm_transform_input_kernel<")
    assert resnet.kernels.name.is_unique
    assert resnet.ranges.empty and "energy_per_unit_j" in resnet.ranges


def test_open_changes_no_file(resnet, tmp_path):
    path = shutil.copy(resnet.database, tmp_path / "what? #1.db")
    content = path.read_bytes()
    assert kernwatt.open(path, "resnet").energy_j == resnet.energy_j
    assert kernwatt.open(path, model="h100").energy_j == pytest.approx(resnet.energy_j)
    with pytest.raises(kernwatt.Error, match="--write"):
        kernwatt.open(path).sql("delete from run")
    with pytest.raises(kernwatt.Error, match="has no run 7"):
        kernwatt.open(path, 7)
    assert path.read_bytes() == content
    with pytest.raises(FileNotFoundError):
        kernwatt.open(tmp_path / "missing.db")


def test_the_display_is_short_and_shows_names_as_text(resnet, tmp_path):
    lines = repr(resnet).splitlines()
    assert lines[0].startswith(
        f"Run 1 on NVIDIA H100 80GB HBM3: {resnet.energy_j:.4g} J (predicted, board) in 0.4833 s"
    )
    assert len(lines) < 25 and max(map(len, lines[:13])) < 120
    path = shutil.copy(resnet.database, tmp_path / "renamed.db")
    with sqlite3.connect(path) as connection:
        connection.execute(
            "update prediction set kernel = 'k<b>' || char(27) where kernel like '%nchwToNhwc%'"
        )
    connection.close()
    renamed = kernwatt.open(path)
    assert "k&lt;b&gt;" in renamed._repr_html_() and "<b>" not in renamed._repr_html_()
    assert "\x1b" not in repr(renamed)
