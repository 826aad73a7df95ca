"""Each contender runs in a process of its own, so that its start and its memory can be measured."""

import json
import os
import re
import signal
import subprocess
import sys
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil


class ContenderError(Exception):
    """A contender is not installed, cannot run a workload, or gives wrong outputs."""


class Process(ABC):
    """Runs the workload in `folder`, keeping every disk cache in `cache`.

    Its first message, {seconds, device}, follows its first result. It then answers each {frames, outputs} with
    {times}, having written the last frame's outputs to outputs.bin if asked.
    """

    def __init__(self, command: list[str], folder: Path, cache: Path) -> None:
        self._folder = folder
        self._log = cache / "log.txt"
        cache.mkdir(parents=True, exist_ok=True)
        environment = {name: value for name, value in os.environ.items() if not re.match("(GLCNN|MESA)_.*CACHE", name)}
        environment |= {"XDG_CACHE_HOME": str(cache), "NUMBA_CACHE_DIR": str(cache / "numba")}
        with self._log.open("w") as log:
            self._child = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env=environment,
                cwd=Path(__file__).parents[1],
                process_group=0,
            )
        try:
            first = self._receive()
        except BaseException:
            self.close()
            raise
        self.start_seconds: float = first["seconds"]
        self.device: str = first["device"]

    @abstractmethod
    def _send(self, request: dict[str, Any]) -> None: ...

    @abstractmethod
    def _receive(self) -> dict[str, Any]: ...

    def frames(self, count: int, outputs: bool = False) -> list[float]:
        self._send({"frames": count, "outputs": outputs})
        return self._receive()["times"]

    def outputs(self) -> np.ndarray:
        """All outputs of one more frame, flattened and joined."""
        self.frames(1, outputs=True)
        return np.fromfile(self._folder / "outputs.bin", np.float32)

    def cpu_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:4]) for process in self._family())

    def peak_bytes(self) -> int:
        """The peak resident memory of each process, summed, with shared libraries counted once."""
        peaks, shared = [], []
        for process in self._family():
            with suppress(psutil.Error, OSError):
                if peak := re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                    shared.append(process.memory_info().shared)
                    peaks.append(int(peak[1]) * 1024)
        return sum(peaks) - sum(shared) + max(shared)

    def close(self) -> None:
        """Lets it finish writing its caches."""
        try:
            self._child.communicate(timeout=10)
        except subprocess.TimeoutExpired:
            os.killpg(self._child.pid, signal.SIGKILL)
            self._child.wait()

    def _family(self) -> list[psutil.Process]:
        parent = psutil.Process(self._child.pid)
        return [parent, *parent.children(recursive=True)]

    def _died(self) -> ContenderError:
        lines = self._log.read_text(errors="replace").splitlines()
        return ContenderError(lines[-1] if lines else f"it ended with status {self._child.wait()}")


class Worker(Process):
    """One of the engines in worker.py."""

    def __init__(self, engine: str, folder: Path, cache: Path, settings: dict[str, Any]) -> None:
        command = [sys.executable, "-m", "benchmarks.worker", engine, str(folder), json.dumps(settings)]
        super().__init__(command, folder, cache)

    def _send(self, request: dict[str, Any]) -> None:
        print(json.dumps(request), file=self._child.stdin, flush=True)

    def _receive(self) -> dict[str, Any]:
        assert self._child.stdout
        if line := self._child.stdout.readline():
            return json.loads(line)
        raise self._died()
