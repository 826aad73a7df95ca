"""The networks that are timed: some built here with seeded weights, and any ONNX file."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from glcnn.skyline.scene import generated_scene

# Photos and third-party models, which are no part of the project.
DATA = Path(os.environ.get("GLCNN_DATA") or Path(__file__).parents[2] / "shared" / "data")


@dataclass(frozen=True)
class Workload:
    name: str
    model: onnx.ModelProto  # one float input, of a fixed shape
    input: np.ndarray
    # A photo and its true skyline. Where given, glcnn runs SkylineExtractor on it while the peers run the model.
    scene: tuple[np.ndarray, np.ndarray] | None = None


class Chain:
    """Layers in a row, with weights that keep the size of the signal."""

    def __init__(self, shape: Sequence[int]) -> None:
        self.random = np.random.default_rng(0)
        self.shape = shape
        self.channels = shape[1]
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []

    def add(self, operator: str, *arrays: np.ndarray, **attributes: Any) -> "Chain":
        name = f"{operator.lower()}{len(self.nodes)}"
        weights = [numpy_helper.from_array(np.asarray(a, np.float32), f"{name}.{i}") for i, a in enumerate(arrays)]
        inputs = [self.nodes[-1].name if self.nodes else "input", *(weight.name for weight in weights)]
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        self.weights += weights
        return self

    def conv(self, size: int, channels: int, gain: float = 1, group: int = 1, **attributes: Any) -> "Chain":
        shape = channels, self.channels // group, size, size
        kernel = self.random.normal(0, np.sqrt(gain / np.prod(shape[1:])), shape)
        self.channels = channels
        bias = self.random.normal(0, 0.1, channels)
        return self.add("Conv", kernel, bias, kernel_shape=[size, size], group=group, **attributes)

    def pool(self) -> "Chain":
        return self.add("MaxPool", kernel_shape=[2, 2], strides=[2, 2])

    def relu6(self) -> "Chain":
        return self.add("Clip", np.array(0), np.array(6))

    def workload(self, name: str) -> Workload:
        source = helper.make_tensor_value_info("input", TensorProto.FLOAT, self.shape)
        result = helper.make_tensor_value_info(self.nodes[-1].name, TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, name, [source], [result], self.weights)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
        return Workload(name, onnx.shape_inference.infer_shapes(model), self.random.random(self.shape, np.float32))


def logo() -> Workload:
    """The logo paper's network on its pyramid of eight 144x92 levels: 489 million multiply-adds."""
    chain = Chain((8, 3, 92, 144))
    chain.conv(5, 12).add("Tanh").pool().conv(5, 32).add("Tanh").pool()
    return chain.conv(5, 64).add("Tanh").conv(1, 32).workload("logo")


def skyline() -> Workload:
    """The skyline paper's network on a 321x241 picture: 2,202 million multiply-adds."""
    chain = Chain((1, 3, 241, 321))
    chain.conv(6, 20).pool().conv(5, 50).pool().conv(4, 500).add("Relu")
    return chain.conv(1, 2).add("Softmax", axis=1).workload("skyline")


def mobilenet() -> Workload:
    """MobileNet v1 at width 0.25 with 1,000 classes: 41 million multiply-adds."""
    chain = Chain((1, 3, 224, 224))
    chain.conv(3, 8, gain=2, strides=[2, 2], pads=[1] * 4).relu6()
    blocks = [(16, 1), (32, 2), (32, 1), (64, 2), (64, 1), (128, 2), *[(128, 1)] * 5, (256, 2), (256, 1)]
    for channels, stride in blocks:
        chain.conv(3, chain.channels, gain=2, group=chain.channels, strides=[stride, stride], pads=[1] * 4).relu6()
        chain.conv(1, channels, gain=2).relu6()
    return chain.add("GlobalAveragePool").conv(1, 1000).workload("mobilenet")


def skyline_photo() -> Workload:
    """glcnn's shipped extractor, image in to rows out, against the peers on the paper's network alone."""
    return replace(skyline(), name="skyline-photo", scene=generated_scene(321, 241))


BUILT: dict[str, Callable[[], Workload]] = {
    "logo": logo,
    "skyline": skyline,
    "mobilenet": mobilenet,
    "skyline-photo": skyline_photo,
}
# Third-party models: the shape that is timed, and the range of their inputs.
FILES = {
    "ultraface": ((1, 3, 240, 320), (-1, 1)),
    "yunet": ((1, 3, 320, 320), (0, 255)),
    "espcn": ((1, 1, 224, 224), (0, 1)),
}


def from_file(path: Path, shape: Sequence[int] | None = None, span: tuple[float, float] = (0, 1)) -> Workload:
    model = onnx.load(path)
    stored = {weight.name for weight in model.graph.initializer}
    sources = [source for source in model.graph.input if source.name not in stored]
    if len(sources) != 1:
        raise ValueError(f"{path} has {len(sources)} inputs; the benchmark feeds one")
    dimensions = sources[0].type.tensor_type.shape.dim
    shape = shape or [dimension.dim_value or int(axis == 0) for axis, dimension in enumerate(dimensions)]
    if len(shape) != len(dimensions) or min(shape) < 1:
        raise ValueError(f"give the input shape of {path}, as in {path}:1,3,224,224")
    for dimension, size in zip(dimensions, shape, strict=True):
        dimension.dim_value = size
    return Workload(path.stem, model, np.random.default_rng(0).uniform(*span, shape).astype(np.float32))


def load(name: str, models: Path) -> Workload:
    """`name` is a key of BUILT, a key of FILES found in the folder `models`, or FILE.onnx[:1,3,H,W]."""
    if name in BUILT:
        return BUILT[name]()
    if name in FILES:
        return from_file(models / f"{name}.onnx", *FILES[name])
    if name.endswith(".onnx"):
        return from_file(Path(name))
    path, _, shape = name.rpartition(":")
    if not path:
        raise ValueError(f"unknown workload {name!r}")
    return from_file(Path(path), [int(size) for size in shape.split(",")])
