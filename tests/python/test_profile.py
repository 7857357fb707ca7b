"""kernwatt.profile, range and do_bench, on the fake GPU."""

import ctypes
import os
import signal
import time
from pathlib import Path

import kernwatt
import pytest
from fake_gpu import get_launch_energy_j, launch
from kernwatt import _recording


@pytest.fixture(autouse=True)
def initialise_cuda():
    launch("memory")


def get_launch_counts(run):
    kernels = run.kernels.query("kind == 'kernel'")
    return dict(zip(kernels.kernel, kernels.launches, strict=True))


def list_samplers():
    """Returns the ids of the samplers that descend from this process."""

    def list_children(pid):
        paths = Path(f"/proc/{pid}/task").glob("*/children")
        return [int(child) for path in paths for child in read_proc_file(path).split()]

    processes = [pid for child in list_children(os.getpid()) for pid in list_children(child)]
    return [pid for pid in processes if "kernwatt-sampler" in read_proc_file(Path(f"/proc/{pid}/cmdline"))]


def read_proc_file(path):
    try:
        return path.read_text()
    except OSError:  # the process has ended
        return ""


def wait_until(condition):
    deadline_s = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.02)


def test_ranges_have_joules_per_token(model):
    with kernwatt.profile(model=model) as profile:
        with kernwatt.range("generate"):
            with kernwatt.range("prefill", tokens=1000):
                launch("compute", 50)
            for _ in range(2):
                with kernwatt.range("decode", tokens=25):
                    launch("memory", 50)
    ranges = profile.ranges.set_index("path")
    assert list(ranges.index) == ["generate", "generate > prefill", "generate > decode"]
    assert list(ranges["count"]) == [1, 1, 2]
    assert list(ranges.launches) == [150, 50, 100]
    assert ranges.work.isna()["generate"]
    for path, kernel, launch_count, token_count in [
        ("generate > prefill", "compute", 50, 1000),
        ("generate > decode", "memory", 100, 50),
    ]:
        # A loaded host adds idle time at 100 W.
        idle_s = profile.sql(
            f"select total(time_s) t from range_kernels where path = '{path}' and kind = 'idle'"
        ).t[0]
        expected_j = launch_count * get_launch_energy_j(kernel) + 100 * idle_s
        assert ranges.energy_per_unit_j[path] == pytest.approx(expected_j / token_count, rel=0.05)
    kernels = profile.kernels.set_index("name")
    assert kernels.energy_j["compute"] == pytest.approx(50 * get_launch_energy_j("compute"), rel=0.05)
    assert profile.energy_j == pytest.approx(kernels.energy_j.sum())
    assert profile.summary["complete"] == 1


def test_each_block_has_only_its_own_work(model):
    profiles = []
    for launch_count in (10, 20, 30):
        launch("memory", 20)  # it is still queued when the block starts
        with kernwatt.profile(model=model) as profile, kernwatt.range(f"block {launch_count}"):
            launch("compute", launch_count)
        profiles.append(profile)
    for launch_count, profile in zip((10, 20, 30), profiles, strict=True):
        assert get_launch_counts(profile) == {"compute": launch_count}
        assert list(profile.ranges.path) == [f"block {launch_count}"]
        energy_j = profile.kernels.set_index("name").energy_j["compute"]
        assert energy_j == pytest.approx(launch_count * get_launch_energy_j("compute"), rel=0.1)


def test_blocks_share_a_sampler_and_a_database(model, tmp_path, monkeypatch):
    monkeypatch.setattr(_recording, "COUNTERS_IDLE_TIMEOUT_S", 600)
    monkeypatch.setattr(_recording, "MAX_REUSE_AGE_S", 600)
    profile = kernwatt.profile(
        "--it's a name", database=tmp_path / "runs.db", capture=tmp_path / "run.kwcap", model=model
    )
    samplers = []
    for launch_count in (5, 6):
        with profile:
            launch("compute", launch_count)
            samplers.append(list_samplers())
        assert get_launch_counts(profile) == {"compute": launch_count}
    assert len(samplers[0]) == 1 and samplers[0] == samplers[1]
    assert list(profile.runs.name) == ["--it's a name"] * 2
    assert get_launch_counts(kernwatt.open(tmp_path / "runs.db", 1)) == {"compute": 5}
    assert get_launch_counts(kernwatt.open(tmp_path / "run.kwcap", model=model)) == {"compute": 6}


def test_an_idle_recording_ends_and_the_next_block_replaces_it(model, monkeypatch):
    monkeypatch.setattr(_recording, "COUNTERS_IDLE_TIMEOUT_S", 0)
    monkeypatch.setattr(_recording, "MAX_REUSE_AGE_S", 0)
    for _ in range(2):
        with kernwatt.profile(model=model) as profile:
            launch("compute", 7)
        wait_until(lambda: not list_samplers())
        assert get_launch_counts(profile) == {"compute": 7}
        assert profile.summary["complete"] == 1


def test_an_exception_passes_and_keeps_the_results(model):
    with pytest.raises(KeyError), kernwatt.profile(model=model) as profile, kernwatt.range("failing"):
        launch("compute", 5)
        raise KeyError
    assert list(profile.ranges.launches) == [5]


def test_misuse_is_rejected_and_leaves_the_profile_working(model):
    with kernwatt.profile(model=model) as profile:
        with pytest.raises(kernwatt.Error, match="another profile is active"), kernwatt.profile():
            pass
        with pytest.raises(kernwatt.Error, match="only after its `with` block"):
            _ = profile.ranges
        assert "only after" in repr(profile)
        launch("compute", 5)
    assert get_launch_counts(profile) == {"compute": 5}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "missing.json"}, "missing.json"),
        ({"database": "/missing/runs.db"}, "/missing/runs.db"),
        ({"counters": "abacus"}, "abacus"),
    ],
)
def test_a_bad_option_fails_before_the_block(options, message):
    with pytest.raises(kernwatt.Error, match=message), kernwatt.profile(**options):
        pytest.fail("the block ran")


def test_a_range_checks_its_work():
    for work in (-1, float("nan"), float("inf")):
        with pytest.raises(ValueError, match="invalid tokens"):
            kernwatt.range("decode", tokens=work)
    with pytest.raises(TypeError, match="tokens and images"):
        kernwatt.range("decode", tokens=1, images=1)


def test_the_environment_of_child_processes_is_unchanged(model):
    get_variable = ctypes.CDLL(None).getenv
    with kernwatt.profile(model=model):
        assert not get_variable(b"KERNWATT_CAPTURE") and not get_variable(b"CUDA_INJECTION64_PATH")


def test_a_killed_sampler_gives_a_partial_run_and_is_replaced(model):
    with kernwatt.profile(model=model) as profile:
        launch("compute", 5)
        os.kill(*list_samplers(), signal.SIGKILL)
        wait_until(lambda: not list_samplers())
    with kernwatt.profile(model=model) as next_profile:
        launch("compute", 5)
    assert next_profile.summary["complete"] == 1
    with pytest.warns(RuntimeWarning, match="is partial"):
        assert profile.summary["complete"] == 0


def test_do_bench_gives_joules_and_seconds_per_call(model):
    results = {
        name: kernwatt.do_bench(lambda n=name: launch(n), model=model) for name in ("compute", "memory")
    }
    for name, launch_s in (("compute", 0.004), ("memory", 0.002)):
        result = results[name]
        assert result.time_s >= 0.999 * launch_s
        expected_j = get_launch_energy_j(name) + 100 * (result.time_s - launch_s)
        assert result.energy_j == pytest.approx(expected_j, rel=0.05)
        assert result.energy_lo_j <= float(result) <= result.energy_hi_j
    with pytest.raises(kernwatt.Error, match="launches on one GPU"):
        kernwatt.do_bench(lambda: None, duration_s=0.01, model=model)
