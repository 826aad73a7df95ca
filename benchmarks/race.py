"""One workload, run by every contender in turn."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import onnx

from benchmarks.contenders import Contender, Settings
from benchmarks.processes import ContenderError, Process, Worker
from benchmarks.worker import load_onnxruntime
from benchmarks.workloads import Workload

TURN_SECONDS = 0.3
TOLERANCE = 1e-4  # of each output's largest value


@dataclass
class Result:
    workload: str
    contender: str
    role: str
    failure: str | None = None
    device: str = ""
    settings: Settings = field(default_factory=dict)
    error: float = 0  # against onnxruntime, as a share of the output's largest value; on a photo, in pixels
    cold_start_s: float = 0
    cached_start_s: float = 0
    frames_s: list[float] = field(default_factory=list)
    cpu_s: float = 0  # over all frames, threads and processes
    peak_bytes: int = 0

    @property
    def frame_s(self) -> float:
        return median(self.frames_s)


def race(workload: Workload, contenders: Sequence[Contender], rounds: int, folder: Path) -> list[Result]:
    onnx.save(workload.model, folder / "model.onnx")
    np.save(folder / "input.npy", workload.input)
    expected = load_onnxruntime(folder)[0](workload.input)
    results = [Result(workload.name, contender.label, contender.role) for contender in contenders]

    with ExitStack() as stack:
        running: list[tuple[Process, Result]] = []
        for index, (contender, result) in enumerate(zip(contenders, results, strict=True)):
            print(f"{workload.name}: starting {contender.label}", file=sys.stderr)
            scene = workload.scene if contender.role == "glcnn" else None
            if scene:
                np.save(folder / "photo.npy", scene[0])
                contender = replace(contender, launch=partial(Worker, "extractor"))
            with _recording_failure(result):
                contender.convert(workload, folder)
                result.settings = _best_settings(contender, folder, expected)
                launch = partial(contender.launch, folder, folder / f"cache{index}", result.settings)
                with closing(launch()) as cold:
                    result.cold_start_s = cold.start_seconds
                process = stack.enter_context(closing(launch()))
                result.cached_start_s, result.device = process.start_seconds, process.device
                outputs = process.outputs()
                result.error = _row_error(outputs, scene[1]) if scene else _error(outputs, expected)
                running.append((process, result))

        # Short turns spread the machine's changes of speed over all contenders alike.
        for _ in range(rounds):
            for process, result in running:
                with _recording_failure(result):
                    if not result.failure:
                        _take_turn(process, result)
    return results


@contextmanager
def _recording_failure(result: Result) -> Iterator[None]:
    try:
        yield
    except ContenderError as error:
        result.failure = str(error)


def _take_turn(process: Process, result: Result) -> None:
    time.sleep(0.05)  # for the previous contender's threads to stop spinning
    [warm_up] = process.frames(1)
    before = process.cpu_seconds()
    result.frames_s += process.frames(max(1, round(TURN_SECONDS / warm_up)))
    result.cpu_s += process.cpu_seconds() - before
    result.peak_bytes = process.peak_bytes()


def _best_settings(contender: Contender, folder: Path, expected: Sequence[np.ndarray]) -> Settings:
    def seconds(settings: Settings) -> float:
        try:
            with closing(contender.launch(folder, folder / "trials", settings)) as process:
                _error(process.outputs(), expected)
                return min(process.frames(3))
        except ContenderError:
            return float("inf")

    best = contender.settings
    fastest = seconds(best) if contender.trials else 0
    for trial in contender.trials:
        if (taken := seconds(best | trial)) < fastest:
            best, fastest = best | trial, taken
    return best


def _error(outputs: np.ndarray, expected: Sequence[np.ndarray]) -> float:
    wanted = np.concatenate([output.ravel() for output in expected])
    scale = np.concatenate([np.full(output.size, np.abs(output).max() + 0.01) for output in expected])
    error = float(np.max(np.abs(outputs - wanted) / scale)) if outputs.size == wanted.size else np.inf
    if not error <= TOLERANCE:
        raise ContenderError(f"wrong outputs: off by {error:.2g} of the largest value")
    return error


def _row_error(rows: np.ndarray, true_rows: np.ndarray) -> float:
    error = float(np.median(np.nan_to_num(np.abs(rows - true_rows), nan=np.inf)))
    if error > 2:
        raise ContenderError(f"wrong skyline: off by {error:.1f} pixels")
    return error
