"""One Python engine in a process of its own. It answers the requests that `processes.Process` describes."""

import json
import os
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

# A function from the input to the outputs, and the name of the device that it runs on.
Loaded = tuple[Callable[[np.ndarray], Sequence[np.ndarray]], str]


def load_glcnn(folder: Path, **options: Any) -> Loaded:
    import glcnn

    engine = glcnn.Engine(folder / "model.onnx", precision="fp32", **options)
    return engine.run, str(engine.device)


def load_extractor(folder: Path, **options: Any) -> Loaded:
    import glcnn

    extractor = glcnn.SkylineExtractor("skyline", **options)
    photo = np.load(folder / "photo.npy")
    return lambda _: [extractor.extract(photo).rows], str(extractor.engine.device)


def load_ncnn(folder: Path, batched: bool = False, **options: bool) -> Loaded:
    import ncnn

    net = ncnn.Net()
    net.opt.use_vulkan_compute = True
    for name in "fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_packed", "bf16_storage":
        setattr(net.opt, f"use_{name}", False)
    for name, value in options.items():
        setattr(net.opt, name, value)
    if net.load_param(str(folder / "model.ncnn.param")) or net.load_model(str(folder / "model.ncnn.bin")):
        raise RuntimeError("ncnn cannot load the model")
    if not net.opt.use_vulkan_compute:
        raise RuntimeError("ncnn found no Vulkan driver: install mesa-vulkan-drivers")
    names = [f"out{index}" for index in range(len(net.output_names()))]

    def extract(array: np.ndarray, **layout: int) -> list[np.ndarray]:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(array, **layout).clone())
            return [np.array(extractor.extract(name)[1].numpy(**layout)) for name in names]

    def run(batch: np.ndarray) -> list[np.ndarray]:
        if batched:
            return extract(batch, batch_index=0)
        return [np.stack(output) for output in zip(*map(extract, batch), strict=True)]

    return run, ncnn.get_gpu_info().device_name()


def load_onnxruntime(folder: Path) -> Loaded:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.set_default_logger_severity(3)
    session = onnxruntime.InferenceSession(folder / "model.onnx", providers=["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return lambda array: session.run(None, {name: array}), "CPU"


LOADERS: dict[str, Callable[..., Loaded]] = {
    "glcnn": load_glcnn,
    "extractor": load_extractor,
    "ncnn": load_ncnn,
    "onnxruntime": load_onnxruntime,
}


def main(engine: str, folder: Path, settings: dict[str, Any]) -> None:
    # Libraries print from C, so the replies get a descriptor of their own.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    array = np.load(folder / "input.npy")
    began = time.perf_counter()
    run, device = LOADERS[engine](folder, **settings)
    outputs = run(array)
    print(json.dumps({"seconds": time.perf_counter() - began, "device": device}), file=replies, flush=True)

    for line in sys.stdin:
        request = json.loads(line)
        times = []
        for _ in range(request["frames"]):
            began = time.perf_counter()
            outputs = run(array)
            times.append(time.perf_counter() - began)
        if request["outputs"]:
            np.concatenate([np.ravel(output) for output in outputs]).astype(np.float32).tofile(folder / "outputs.bin")
        print(json.dumps({"times": times}), file=replies, flush=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), json.loads(sys.argv[3]))
