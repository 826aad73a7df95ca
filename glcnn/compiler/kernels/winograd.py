"""Winograd convolution: a tile of m x m outputs from (m + k - 1)^2 multiplications a channel pair, not (m k)^2."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from glcnn.compiler.job import Choice, Job, direct
from glcnn.compiler.kernels.conv import Filter, convolve
from glcnn.compiler.kernels.task import Task
from glcnn.compiler.layout import Map
from glcnn.compiler.source import number
from glcnn.compiler.storage import Form
from glcnn.graph.ops import Floats, Pads

_POINTS = (0.0, 1.0, -1.0, 2.0, -0.5, 0.5, -2.0)  # and infinity; these keep the matrices well conditioned


@cache
def matrices(tile: int, taps: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Toom-Cook's input, filter and output transforms: `outputs = O @ ((F @ filter) * (I @ inputs))`."""
    points = np.array(_POINTS[: tile + taps - 2])

    def evaluation(terms: int) -> np.ndarray:
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    inputs = np.linalg.inv(evaluation(tile + taps - 1)).T
    # With a leading one, more of each row's factors are free.
    leads = np.array([row[np.abs(row) > 1e-9][-1] for row in inputs])[:, None]
    return np.round(inputs / leads, 9), evaluation(taps) * leads, evaluation(tile).T


def combination(factors: np.ndarray, prefix: str) -> str:
    """GLSL for a weighted sum of the variables `prefix0`, `prefix1` and so on."""
    terms = (
        f"{'-' if factor < 0 else '+'} {'' if abs(factor) == 1 else f'{number(abs(factor))} * '}{prefix}{index}"
        for index, factor in enumerate(factors)
        if factor
    )
    return " ".join(terms).removeprefix("+ ")


def winograd(task: Task, job: Job, choice: Choice, filter: Filter, sources: Sequence[Map], pads: Pads) -> Map:
    builder, tile = task.builder, choice.tile
    slices = sum(source.form.slices for source in sources)
    product = replace(job, inputs=4 * slices).multiplication(choice)
    _, channels, down, across = product.shape
    tall = _transform(task, 0, tile, job.kernel[0], sources, pads[0], (down, sources[0].shape[3]))
    wide = _transform(task, 1, tile, job.kernel[1], [tall], pads[1], (down, across))

    weight = builder.once(_transformed, filter.weight, tile, channels // product.groups, product.inputs)
    form = Form(channels, task.form.storage)
    pointwise = Filter(weight, None, product.groups, slice_step=product.groups)
    middle = task.interim("products", product.shape, form)
    products = convolve(middle, product, direct(choice), pointwise, [wide], (0, 0, 0, 0), form)

    height, width = tile // task.epilogue.pool[0], tile // task.epilogue.pool[1]
    while height * width > task.target.draw_buffers:
        height //= 2
    return task.single_pass(
        "winograd_output",
        task.form.packed((height, width)),
        {"source": products},
        {"stride": [channels // product.groups // 4], "convolved": job.shape[:1:-1]},
        vertical=matrices(tile, job.kernel[0])[2],
        horizontal=matrices(tile, job.kernel[1])[2],
        bias=filter.bias,
        combination=combination,
    )


def _transform(
    task: Task, axis: int, tile: int, taps: int, sources: Sequence[Map], pad: int, size: tuple[int, int]
) -> Map:
    """Each slice of the sources becomes a cell, with a slice for each evaluation point."""
    matrix = matrices(tile, taps)[0]
    cells = sum(source.form.slices for source in sources)
    form = Form(4 * cells * len(matrix), task.form.storage, depth=len(matrix))
    step = task.interim(("rows", "columns")[axis], (task.shape[0], form.channels, *size), form)
    result, first = step.start("winograd input", form, len(sources) > 1), 0
    for source in sources:
        read = {"source": source}
        kernel = step.kernel("winograd_input", form, read, axis=axis, tile=tile, matrix=matrix, combination=combination)
        own = range(first, first + source.form.slices)
        task.builder.draw(kernel, result, read, {"reach": (pad, first)}, own if len(sources) > 1 else None)
        first = own.stop
    return result


def _transformed(weight: Floats, tile: int, outputs: int, inputs: int) -> Floats:
    vertical, horizontal = (matrices(tile, taps)[1] for taps in weight.shape[2:])
    both = np.kron(vertical, horizontal) @ weight.reshape(-1, weight[0, 0].size).T
    padded = np.zeros((len(both), outputs, inputs), np.float32)
    padded[:, : weight.shape[0], : weight.shape[1]] = both.reshape(-1, *weight.shape[:2])
    return padded.reshape(-1, inputs, 1, 1)
