"""Stores and predicts a profiled block in another process, while the program continues."""

import atexit
import contextlib
import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

from ._installation import Error, TemporaryDirectory, find_executable, format_options, parse_error
from ._run import StoredRun


class StoreProcess:
    """Runs `kernwatt --store-excerpt`. A `database` of None selects a temporary one."""

    def __init__(self, database: Path | None, options: list[str]) -> None:
        self._directory = TemporaryDirectory()
        self.source_directory = self._directory.path / "recording"
        self.capture_directory = self._directory.path / "capture"
        self.source_directory.mkdir()
        self.capture_directory.mkdir()
        self._database = database or self._directory.path / "kernwatt.db"
        self._log_path = self._directory.path / "log"
        self._result: StoredRun | Error | None = None
        paths = format_options(db=self._database, source=self.source_directory, target=self.capture_directory)
        command = sys.orig_argv or ["python"]
        with self._log_path.open("wb") as log:
            self._process = subprocess.Popen(
                [find_executable(), "--store-excerpt", *paths, *options, "--", *command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                start_new_session=True,
            )

    def _read_error(self) -> Error:
        exit_status = self._process.wait()
        return parse_error(self._log_path.read_bytes(), exit_status)

    def wait_until_ready(self) -> None:
        """Raises the error of an invalid model or database."""
        assert self._process.stdout
        if not self._process.stdout.readline():
            raise self._read_error()

    def send_interval(self, start_ns: int, end_ns: int) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError), self._process.stdin as pipe:
            pipe.write(f"{start_ns} {end_ns}\n".encode())

        pending_processes.append(self)

    def cancel(self) -> None:
        with self._process:
            self._process.terminate()

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def wait(self) -> StoredRun | Error:
        assert self._process.stdout
        if not self._result:
            self._process.wait()
            with self._process.stdout as pipe:
                run = pipe.read().removeprefix(b"ready\n")
            if self._process.returncode:
                self._result = self._read_error()
            else:
                self._result = StoredRun(self._database, int(run), self._directory)
            if not run:
                self._directory.keep()  # the error names the capture
            else:
                for directory in (self.source_directory, self.capture_directory):
                    shutil.rmtree(directory, ignore_errors=True)
            with contextlib.suppress(ValueError):
                pending_processes.remove(self)
        return self._result


# A run is stored even if its profile is discarded.
pending_processes: list[StoreProcess] = []


def collect_processes(*, waits: bool) -> None:
    """Warns of the failures that no one has asked for."""
    for process in list(pending_processes):
        if (waits or process.has_ended()) and isinstance(result := process.wait(), Error):
            warnings.warn(f"a kernwatt profile failed: {result}", RuntimeWarning, stacklevel=1)


atexit.register(collect_processes, waits=True)
os.register_at_fork(after_in_child=pending_processes.clear)
