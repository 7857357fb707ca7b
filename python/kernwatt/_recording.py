"""Runs `kernwatt record` beside this process, and keeps it between profiles so that they start fast."""

import atexit
import contextlib
import fcntl
import os
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path

from . import _tracer
from ._installation import Error, TemporaryDirectory, build_environment, find_executable, parse_error

COUNTERS_IDLE_TIMEOUT_S = 2.0
# An old recording aggregates its samples, but not those of later bursts (docs/recording.md).
MAX_REUSE_AGE_S = 60.0
MAX_RESUMED_AGE_S = 600.0

SAMPLER_STREAM = "sampler*.stream"

# The recorded program only reports the environment that a tracer needs, and waits for a line.
PLACEHOLDER_PROGRAM = ["sh", "-c", r"env -0 && printf '\0' && read -r line"]


def select_visible_devices(ordinals: frozenset[int]) -> str:
    """Returns the CUDA_VISIBLE_DEVICES under which another process sees only `ordinals`."""
    if "CUDA_VISIBLE_DEVICES" not in os.environ:
        return ",".join(map(str, sorted(ordinals)))
    devices = os.environ["CUDA_VISIBLE_DEVICES"].split(",")
    if max(ordinals) >= len(devices):
        raise ValueError(f"invalid GPU {max(ordinals)}: CUDA_VISIBLE_DEVICES lists {len(devices)}")
    return ",".join(devices[ordinal] for ordinal in sorted(ordinals))


class Recording:
    """A recorder and its sampler. An empty `ordinals` selects all visible GPUs."""

    def __init__(self, options: list[str], ordinals: frozenset[int]) -> None:
        self.options = options
        self.ordinals = ordinals
        self.is_stopping = False
        self._was_suspended = False
        environment = build_environment()
        if ordinals:
            environment["CUDA_VISIBLE_DEVICES"] = select_visible_devices(ordinals)
        self._directory = TemporaryDirectory()
        database, log_path = self._directory.path / "recording.db", self._directory.path / "log"
        with log_path.open("wb") as log:
            # In a new session, the recorder does not get the SIGINT of a terminal or a notebook.
            self._process = subprocess.Popen(
                [find_executable(), "record", f"--db={database}", *options, "--", *PLACEHOLDER_PROGRAM],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                env=environment,
                start_new_session=True,
            )
        try:
            self._variables = self._read_variables()
            if not self._variables:
                exit_status = self._process.wait()
                raise parse_error(log_path.read_bytes(), exit_status)
            self.capture_directory = Path(self._variables["KERNWATT_CAPTURE"])
            if not any(self.capture_directory.glob(SAMPLER_STREAM)):
                raise Error(
                    "another rank of this job records these GPUs; pass each rank's own as gpus=, or "
                    "profile in only one of the ranks that share a GPU"
                )
        except BaseException:
            self.close()
            raise
        self._start_s = time.monotonic()

    def _read_variables(self) -> dict[str, str]:
        assert self._process.stdout
        output = b""
        while not output.endswith(b"\0\0"):
            if not (chunk := self._process.stdout.read(1 << 16)):
                return {}
            output += chunk
        settings = (os.fsdecode(setting).partition("=") for setting in output.split(b"\0"))
        return {name: value for name, _, value in settings if name.startswith("KERNWATT_")}

    @property
    def remaining_s(self) -> float:
        """The time for which another profile can start in this recording."""
        max_age_s = MAX_RESUMED_AGE_S if self._was_suspended else MAX_REUSE_AGE_S
        return self._start_s + max_age_s - time.monotonic()

    def build_tracer_variables(self) -> dict[str, str]:
        if not self._was_suspended:
            return self._variables
        # The tracer's period of full detail starts again, as the sampler's does.
        _, schedule = self._variables["KERNWATT_DETAIL"].split(" ", 1)
        return self._variables | {"KERNWATT_DETAIL": f"{_tracer.get_time_ns()} {schedule}"}

    def _has_sampler(self) -> bool:
        """A sampler locks its stream for as long as it runs."""
        try:
            for path in self.capture_directory.glob(SAMPLER_STREAM):
                with path.open("r+b") as stream:
                    fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def can_record(self, options: list[str], ordinals: frozenset[int]) -> bool:
        has_gpus = not self.ordinals or (bool(ordinals) and ordinals <= self.ordinals)
        is_running = not self.is_stopping and self._has_sampler()
        return has_gpus and is_running and options == self.options and self.remaining_s > 0

    def suspend_counters(self) -> bool:
        """Returns False if the recording cannot switch its counters."""
        self._was_suspended = _tracer.load_library().kernwatt_suspend_counters(bytes(self.capture_directory))
        return self._was_suspended

    def resume_counters(self) -> bool:
        """Returns False if the counters do not start."""
        return bool(_tracer.load_library().kernwatt_resume_counters(bytes(self.capture_directory)))

    def link_streams(self, target_directory: Path) -> None:
        """The links outlast the recorder, which deletes its capture."""
        for path in self.capture_directory.glob("*.stream"):
            if not path.name.startswith("tracer"):
                (target_directory / path.name).hardlink_to(path)

    def move_tracer_streams(self, target_directory: Path) -> None:
        for path in self.capture_directory.glob("tracer*.stream"):
            path.rename(target_directory / path.name)

    def stop(self) -> None:
        """Does not wait. End of file would not suffice, since a forked process can hold the pipe."""
        assert self._process.stdin
        if not self.is_stopping:
            self.is_stopping = True
            with contextlib.suppress(BrokenPipeError), self._process.stdin as pipe:
                pipe.write(b"\n")

    def close(self) -> None:
        assert self._process.stdout
        self.stop()
        self._process.wait()
        self._process.stdout.close()
        self._directory.remove()


class SharedRecording:
    """Lends this process's recording to one profile at a time."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._recording: Recording | None = None
        self._timer: threading.Timer | None = None
        self._is_acquired = False

    def acquire(self, options: list[str], ordinals: frozenset[int]) -> Recording:
        """Returns a recording whose counters are on."""
        with self._lock:
            if self._is_acquired:
                raise Error("another profile is active in this process; use kernwatt.range inside it")
            self._cancel_timer()
            recording = self._recording
            if not (recording and recording.can_record(options, ordinals) and recording.resume_counters()):
                self._close_recording()
                recording = self._recording = Recording(options, ordinals)
            self._is_acquired = True
            return recording

    def release(self) -> None:
        with self._lock:
            self._is_acquired = False
            if self._recording and self._recording.remaining_s <= 0:
                self._recording.stop()
            self._start_timer(COUNTERS_IDLE_TIMEOUT_S, self._suspend_recording)

    def close(self) -> None:
        with self._lock:
            self._cancel_timer()
            self._close_recording()

    def _suspend_recording(self) -> None:
        if self._recording and self._recording.suspend_counters():
            self._start_timer(self._recording.remaining_s, self._close_recording)
        else:
            self._close_recording()

    def _close_recording(self) -> None:
        if self._recording:
            self._recording.close()
        self._recording = None

    def _start_timer(self, timeout_s: float, action: Callable[[], None]) -> None:
        def on_timeout() -> None:
            with self._lock:
                if self._timer is timer:
                    action()

        timer = self._timer = threading.Timer(timeout_s, on_timeout)
        timer.daemon = True
        with contextlib.suppress(RuntimeError):  # the interpreter is exiting
            timer.start()

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None


shared_recording = SharedRecording()
atexit.register(shared_recording.close)
os.register_at_fork(after_in_child=shared_recording.reset)
