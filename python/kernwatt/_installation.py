"""Finds the executable and the libraries, and runs commands."""

import atexit
import functools
import os
import shutil
import subprocess
import sys
import tempfile
import weakref
from pathlib import Path

PathArgument = str | os.PathLike[str]

CUPTI_PATH = "KERNWATT_CUPTI_PATH"
NVTX_INJECTION = "NVTX_INJECTION64_PATH"


class Error(RuntimeError):
    """A failure that kernwatt reported. The message gives the cause and the remedy."""


@functools.cache
def find_prefix() -> Path | None:
    """Returns the wheel's own prefix. A source tree has none, and uses that of kernwatt in PATH."""
    bundled_prefix = Path(__file__).resolve().parent / "_prefix"
    if bundled_prefix.is_dir():
        return bundled_prefix
    executable = shutil.which("kernwatt")
    return Path(executable).resolve().parent.parent if executable else None


def find_file(relative_path: str) -> Path | None:
    prefix = find_prefix()
    return prefix / relative_path if prefix and (prefix / relative_path).exists() else None


def require_file(relative_path: str) -> Path:
    path = find_file(relative_path)
    if not path:
        raise Error(f"this installation of kernwatt has no {relative_path}; install it again with pip")
    return path


def find_executable() -> Path:
    return require_file("bin/kernwatt")


def find_tracer() -> Path | None:
    """Returns None for a build without CUDA."""
    return find_file("libexec/kernwatt/kernwatt-tracer.so")


def build_cupti_path() -> str:
    """Lists the user's directories, those of NVIDIA's wheels, and that of a conda environment."""
    directories = [
        Path(entry, "nvidia", package, "lib").absolute()
        for entry in sys.path
        for package in ("cu13", "cuda_cupti")
    ]
    directories.append(Path(sys.prefix, "lib"))
    paths = [str(directory) for directory in directories if any(directory.glob("libcupti.so.*"))]
    return ":".join(filter(None, [os.environ.get(CUPTI_PATH), *paths]))


def build_environment() -> dict[str, str]:
    """Returns the environment for the executable."""
    environment = {**os.environ, CUPTI_PATH: build_cupti_path()}
    if environment.get(NVTX_INJECTION) == str(find_tracer()):
        del environment[NVTX_INJECTION]
    return environment


def parse_error(standard_error: bytes, exit_status: int) -> Error:
    """A failed command's last message is its error."""
    _, prefix, message = ("\n" + standard_error.decode(errors="replace")).rpartition("\nkernwatt: ")
    if exit_status < 0 or not prefix:
        return Error(f"kernwatt ended with status {exit_status}: {message.strip()}")
    return Error(message.strip())


def format_options(**options: object) -> list[str]:
    """Omits an option whose value is None or False, and gives no value to one that is True."""
    return [
        "--" + name.replace("_", "-") + ("" if value is True else f"={format_value(value)}")
        for name, value in options.items()
        if value is not None and value is not False
    ]


def format_value(value: object) -> str:
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)


def run_command(*arguments: PathArgument, standard_input: str = "") -> str:
    """Runs the executable, and returns its standard output."""
    result = subprocess.run(
        [find_executable(), *arguments], input=standard_input.encode(), capture_output=True
    )
    if result.returncode:
        raise parse_error(result.stderr, result.returncode)
    return result.stdout.decode(errors="replace")


class TemporaryDirectory:
    """Unlike tempfile's, it outlasts this package's exit handlers, and no forked process removes it."""

    def __init__(self) -> None:
        self._owner_pid: int | None = None
        self.path = Path(tempfile.mkdtemp(prefix="kernwatt-")).absolute()
        self._owner_pid = os.getpid()
        temporary_directories.add(self)

    def keep(self) -> None:
        self._owner_pid = None

    def remove(self) -> None:
        if self._owner_pid and self._owner_pid == os.getpid():
            shutil.rmtree(self.path, ignore_errors=True)
        self._owner_pid = None

    __del__ = remove


temporary_directories: weakref.WeakSet[TemporaryDirectory] = weakref.WeakSet()


@atexit.register
def remove_temporary_directories() -> None:
    for directory in list(temporary_directories):
        directory.remove()
