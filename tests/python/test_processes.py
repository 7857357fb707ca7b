"""The package in processes of their own: start-up, exit, forks and other tools."""

import os
from pathlib import Path

import kernwatt
import pytest


def test_cuda_can_start_in_the_block_and_pandas_is_optional(run_script):
    result = run_script("""
        sys.modules["pandas"] = sys.modules["torch"] = None
        import fake_gpu, kernwatt
        with kernwatt.range("before any profile"):
            pass
        with kernwatt.profile(model=MODEL) as profile, kernwatt.range("decode", tokens=8):
            fake_gpu.launch("compute", 4, ordinal=1)
        print([(row["gpu"][:6], row["path"], row["work"], row["launches"]) for row in profile.ranges])
    """)
    assert result.stdout == "[('GPU-bb', 'decode', 8, 4)]\n"


def test_an_unread_run_is_stored_and_no_temporary_file_stays(run_script, tmp_path):
    temporary_directory = tmp_path / "tmp"
    temporary_directory.mkdir()
    result = run_script(
        """
        import os, warnings, fake_gpu, kernwatt
        warnings.simplefilter("ignore", DeprecationWarning)
        with kernwatt.profile(database="runs.db", model=MODEL):
            if not os.fork():
                sys.exit()
            os.wait()
            fake_gpu.launch("compute", 4)
        """,
        env=os.environ | {"TMPDIR": str(temporary_directory)},
    )
    assert result.stderr == ""
    assert list(temporary_directory.iterdir()) == []
    assert kernwatt.open(tmp_path / "runs.db").kernels.launches.max() == 4


def test_a_gpu_that_was_not_recorded_is_named(run_script):
    result = run_script("""
        import fake_gpu, kernwatt
        fake_gpu.launch("compute")
        for _ in range(2):
            with kernwatt.profile(model=MODEL) as profile:
                fake_gpu.launch("compute", 4, ordinal=0)
                fake_gpu.launch("compute", 4, ordinal=1)
            print(repr(profile).splitlines()[0])
    """)
    first_line, second_line = result.stdout.splitlines()
    assert "The GPUs [1] were not recorded" in first_line
    assert "board) in" in second_line


def test_under_record_ranges_work_and_a_profile_is_refused(run_script, tmp_path, model):
    result = run_script(
        """
        import fake_gpu, kernwatt, time
        fake_gpu.launch("memory")
        with kernwatt.range("décode", tokens=8):
            fake_gpu.launch("compute", 4)
        kernwatt._tracer.synchronize_gpus()
        try:
            kernwatt.profile().__enter__()
        except kernwatt.Error as error:
            print(error)
        """,
        prefix=["kernwatt", "record", "--"],
    )
    assert "already traces this process" in result.stdout
    ranges = kernwatt.open(tmp_path / "kernwatt.db", model=model).ranges
    assert (list(ranges.path), list(ranges.work), list(ranges.launches)) == (["décode"], [8], [4])


def test_without_a_gpu_the_error_gives_the_cause(run_script):
    result = run_script(
        """
        import kernwatt
        try:
            kernwatt.profile().__enter__()
        except kernwatt.Error as error:
            print(error)
        """,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
    )
    assert "no CUDA-capable device" in result.stdout


def test_counters_are_off_between_blocks_and_resume(run_script):
    result = run_script(
        """
        import fake_gpu, kernwatt, time
        from kernwatt import _recording
        _recording.COUNTERS_IDLE_TIMEOUT_S = 0
        fake_gpu.launch("memory")
        for launch_count in (20, 30):
            with kernwatt.profile(model=MODEL, overhead=0.3) as profile:
                fake_gpu.launch("compute", launch_count)
            [kernel] = profile.sql("select * from latest_predictions where kind = 'kernel'").itertuples()
            print(kernel.quality, kernel.launches, round(kernel.energy_j / kernel.launches, 1))
            recording = _recording.shared_recording._recording
            while not fake_gpu.has_switched_off(recording.capture_directory):
                time.sleep(0.02)
            print(recording.capture_directory)
        """,
        env=os.environ | {"FAKE_GPU_NVML": "gpm"},
        timeout=120,
    )
    first_result, first_directory, second_result, second_directory = result.stdout.splitlines()
    assert (first_result, second_result) == ("resolved 20 1.6", "resolved 30 1.6")
    assert first_directory == second_directory


def test_each_block_labels_operators_and_modules(run_script):
    result = run_script(f"""
        sys.path.append({str(Path(__file__).parents[1] / "fakes")!r})
        import fake_torch, kernwatt, torch
        for name, kernel in fake_torch.KERNELS.items():
            fake_torch.intercept_operator(name, kernel)
        network = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Tanh())
        network(torch.ones(2, 4))
        for _ in range(2):
            with kernwatt.profile(model=MODEL) as profile:
                for _ in range(20):
                    network(torch.ones(2, 4))
            rows = profile.operators.dropna(subset="operator")
            print(list(zip(rows.operator, rows.module, rows.launches.round(), strict=True)))
            assert {{"0", "1"}} <= set(profile.modules.module)
    """)
    assert result.stdout == "[('aten::linear', '0', 20.0), ('aten::tanh', '1', 20.0)]\n" * 2


def test_a_long_block_is_measured_where_there_is_a_meter(run_script):
    result = run_script(
        """
        import fake_gpu, kernwatt
        fake_gpu.launch("memory")
        with kernwatt.profile(model=MODEL) as profile, kernwatt.range("decode", tokens=100):
            fake_gpu.launch("compute", 750)
        [kernel] = profile.kernels.query("kind == 'kernel'").itertuples()
        print(kernel.energy_from, profile.ranges.energy_from[0], kernel.energy_j)
        """,
        env=os.environ | {"FAKE_GPU_FAULT": "", "FAKE_GPU_DATA_PERCENT": "140"},
    )
    *origins, energy_j = result.stdout.split()
    assert origins == ["measured", "measured"]
    # The counters cannot see the data, and would give 1,200 J.
    assert float(energy_j) == pytest.approx(3 * (100 + 1.4 * 300), rel=0.1)
