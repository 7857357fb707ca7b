"""Records a block of a running process."""

import contextlib
import operator
import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from . import _tracer
from ._installation import Error, PathArgument, build_cupti_path, format_options
from ._recording import Recording, shared_recording
from ._run import Run, StoredRun
from ._store import StoreProcess, collect_processes

# A sample that overlaps an end of the run is dropped, so the run starts and ends with this idle time.
MARGIN_S = 0.002


class Profile(Run):
    """Records the GPU work of a `with` block. Afterwards it is the `Run` of its latest block.

    Entering and leaving wait for the GPU's queued work. The analysis then runs in another process, and
    the first use of a result waits for it.

    Args:
        name: The run's name. The default is the command line.
        database: The SQLite file to add the run to. The default is a temporary one.
        capture: Also write the raw capture to this file, which `kernwatt import` reads.
        model: A `Model`, a model file, or a bundled model's name. The default is the GPU's own.
        gpus: CUDA ordinals. The default is the GPUs that this process has used, or else all.
        operators: Whether to label a sample of the launches with PyTorch's operators and modules.
        overhead: Record in bursts after the first seconds, within this slowdown in percent.
        counters: The counter source to require. The default is the best available one.
    """

    def __init__(
        self,
        name: str | None = None,
        *,
        database: PathArgument | None = None,
        capture: PathArgument | None = None,
        model: PathArgument | None = None,
        gpus: Iterable[int] | None = None,
        operators: bool = True,
        overhead: float | None = None,
        counters: str | None = None,
    ) -> None:
        self._name = name
        self._database = None if database is None else Path(database).absolute()
        self._capture = capture
        self._model = model
        self._ordinals = frozenset(() if gpus is None else map(operator.index, gpus))
        if min(self._ordinals, default=0) < 0:
            raise ValueError(f"invalid GPU {min(self._ordinals)}: expected a CUDA ordinal, 0 or more")
        self._labels_operators = operators
        self._recording_options = format_options(overhead=overhead, counters=counters)
        self._recording: Recording | None = None  # set inside the block
        self._store_process: StoreProcess | None = None

    def __enter__(self) -> Self:
        if _tracer.is_traced_externally():
            raise Error(
                "kernwatt or another tool already traces this process (CUDA_INJECTION64_PATH is set); run "
                "it outside that tool, or use only kernwatt.range"
            )
        collect_processes(waits=False)
        ordinals = self._ordinals or _tracer.list_active_gpus()
        with contextlib.ExitStack() as rollback:
            options = format_options(name=self._name, capture=self._capture, model=self._model)
            store_process = StoreProcess(self._database, options)
            rollback.callback(store_process.cancel)
            recording = shared_recording.acquire(self._recording_options, ordinals)
            rollback.callback(shared_recording.release)
            if self._database or self._capture or self._model:
                store_process.wait_until_ready()
            recording.link_streams(store_process.source_directory)
            _tracer.synchronize_gpus()
            rollback.callback(recording.move_tracer_streams, store_process.capture_directory)
            _tracer.start_tracing(
                recording.build_tracer_variables()
                | {
                    "KERNWATT_CUPTI_PATH": build_cupti_path(),
                    "KERNWATT_OPERATORS": str(int(self._labels_operators)),
                }
            )
            rollback.callback(_tracer.stop_tracing)
            self._start_ns = _tracer.get_time_ns()
            time.sleep(MARGIN_S)
            rollback.pop_all()
        self._recording, self._store_process = recording, store_process
        self._pid = os.getpid()
        return self

    def __exit__(self, exception_type: object, exception: object, traceback: object) -> None:
        recording, self._recording = self._recording, None
        assert recording and self._store_process
        if os.getpid() != self._pid:  # a forked process leaves the block too
            return
        self._unrecorded_ordinals = recording.ordinals and _tracer.list_active_gpus() - recording.ordinals
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(shared_recording.release)
            try:
                _tracer.synchronize_gpus()
                time.sleep(MARGIN_S)
            finally:  # also after a KeyboardInterrupt during that wait
                end_ns = _tracer.get_time_ns()
                _tracer.stop_tracing()
                recording.move_tracer_streams(self._store_process.capture_directory)
                self._store_process.send_interval(self._start_ns, end_ns)

    def _get_stored_run(self) -> StoredRun:
        if self._recording or not self._store_process:
            raise Error("a profile has results only after its `with` block")
        result = self._store_process.wait()
        if isinstance(result, Error) and self._unrecorded_ordinals:
            ordinals = sorted(self._unrecorded_ordinals)
            raise Error(f"{result}. The GPUs {ordinals} were not recorded: list all used ones in gpus=")
        if isinstance(result, Error):
            raise result
        return result


profile = Profile
