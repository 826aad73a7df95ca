"""Who runs, and which settings each may choose its best from."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from benchmarks import tfjs
from benchmarks.processes import ContenderError, Process, Worker
from benchmarks.workloads import Workload

Settings = dict[str, Any]


@dataclass(frozen=True)
class Contender:
    label: str
    role: Literal["glcnn", "peer", "native"]
    launch: Callable[[Path, Path, Settings], Process]  # given the workload's folder and a cache folder
    settings: Settings
    # Each is tried on top of the best settings so far, and kept if it is faster.
    trials: tuple[Settings, ...] = ()
    convert: Callable[[Workload, Path], None] = lambda workload, folder: None


def _convert_for_ncnn(workload: Workload, folder: Path) -> None:
    """pnnx is ncnn's own converter, which also fuses layers. Importing its package would import torch."""
    package = find_spec("pnnx")
    if not package or not package.origin:
        raise ContenderError("install ncnn and pnnx")
    shape = ",".join(map(str, workload.input.shape))
    command = [str(Path(package.origin).with_name("pnnx")), "model.onnx", "fp16=0", f"inputshape=[{shape}]"]
    if subprocess.run(command, cwd=folder, capture_output=True).returncode:
        raise ContenderError("pnnx cannot convert the model")


CONTENDERS = {
    "glcnn": Contender("glcnn", "glcnn", partial(Worker, "glcnn"), {}),
    "glcnn-full": Contender("glcnn, tune=full", "glcnn", partial(Worker, "glcnn"), {"tune": "full"}),
    "ncnn": Contender(
        "ncnn Vulkan",
        "peer",
        partial(Worker, "ncnn"),
        {"use_sgemm_convolution": False},
        ({"use_sgemm_convolution": True}, {"use_winograd_convolution": False}, {"batched": True}),
        _convert_for_ncnn,
    ),
    "tfjs": Contender("TensorFlow.js WebGL", "peer", tfjs.Browser, {}, convert=tfjs.convert),
    "onnxruntime": Contender("onnxruntime, native CPU", "native", partial(Worker, "onnxruntime"), {}),
}
