import subprocess
import sys
import textwrap
from pathlib import Path

import fake_gpu
import kernwatt
import pytest


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    output = tmp_path_factory.mktemp("model") / "fake.json"
    return kernwatt.train(fake_gpu.build_training_rows(), device="Fake GPU", method="nnls", output=output)


@pytest.fixture
def run_script(tmp_path, model):
    """Runs Python source in a new process, in which MODEL is the fake GPU's model."""

    def run(source, prefix=(), **options):
        path = tmp_path / "script.py"
        header = (
            f"import sys\nsys.path.append({str(Path(__file__).parent)!r})\nMODEL = {model.__fspath__()!r}\n"
        )
        path.write_text(header + textwrap.dedent(source))
        result = subprocess.run(
            [*prefix, sys.executable, path], cwd=tmp_path, capture_output=True, text=True, **options
        )
        assert result.returncode == 0, result.stderr
        return result

    return run
