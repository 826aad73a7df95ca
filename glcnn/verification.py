"""Compares each map that a plan stores with the NumPy reference."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glcnn.engine import Engine
from glcnn.errors import NumericError
from glcnn.graph import reference
from glcnn.graph.graph import Value
from glcnn.graph.model import Model
from glcnn.plan.plan import Port
from glcnn.plan.ports import largest_code

TOLERANCES = {"fp32": 1e-4, "fp16": 0.02, "fixed": 0.1}
_FLOOR = 1e-6  # a difference this small is no error, however small the map's values


@dataclass(frozen=True)
class Layer:
    name: str
    shape: tuple[int, ...]
    largest_error: float  # as a share of the reference's largest value
    l2_error: float  # as a share of the reference's length
    saturation: float | None  # in fixed precision, the share of values outside the stored range
    departs: bool


@dataclass(frozen=True)
class Verdict:
    target: str
    precision: str
    tolerance: float  # on the largest error in fp32, and on the L2 error in the other precisions
    layers: list[Layer]

    @property
    def first_departure(self) -> Layer | None:
        return next((layer for layer in self.layers if layer.departs), None)


def _saturation(port: Port, expected: np.ndarray) -> float | None:
    if port.encoding not in ("byte", "word"):
        return None
    scale, offset = (np.reshape(values[: port.shape[1]], (-1, 1, 1)) for values in (port.scale, port.offset))
    ends = offset - scale / 2, offset + scale * (largest_code(port) + 0.5)
    return float(np.mean((expected < np.minimum(*ends)) | (expected > np.maximum(*ends))))


def _errors(found: np.ndarray, expected: np.ndarray) -> tuple[float, float]:
    wanted = expected.astype(float)
    excess = np.maximum(np.abs(found - wanted) - _FLOOR, 0)
    return (
        float(excess.max() / max(np.abs(wanted).max(), _FLOOR)),
        float(np.linalg.norm(excess) / np.maximum(np.linalg.norm(wanted), _FLOOR)),
    )


def verify(model: Model, inputs: Sequence[np.ndarray], tolerance: float | None = None, **options: Any) -> Verdict:
    """Layers that are fused into a later one are checked through it. `options` are Engine's."""
    shapes = [array.shape for array in inputs]
    network = model.network(shapes)
    graph, maps = network.graph, network.head(inputs)
    with Engine(model, **options) as engine:
        plan = engine.plan(shapes)
    stored = {step.name for step in plan.steps}
    layers = [value for value in graph.values.values() if value.name in stored or value in graph.outputs]
    expected: dict[Value, np.ndarray] = {}
    for value, array in reference.walk(graph, maps):
        if value in layers:
            if not np.isfinite(array).all():
                raise NumericError(f"layer {value.name!r} is not finite on this input, in the reference too")
            expected[value] = array
    with Engine(replace(graph, outputs=layers), **options) as engine:
        found = engine.run(list(maps))
        ports = engine.plan([array.shape for array in maps]).outputs

    tolerance = TOLERANCES[plan.precision] if tolerance is None else tolerance
    rows = []
    for value, array, port in zip(layers, found, ports, strict=True):
        largest, l2 = _errors(array, expected[value])
        departs = not (largest if plan.precision == "fp32" else l2) <= tolerance
        rows.append(Layer(value.name, value.shape, largest, l2, _saturation(port, expected[value]), departs))
    return Verdict(plan.target, plan.precision, tolerance, rows)
