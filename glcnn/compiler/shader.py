"""Generates one kernel: its GLSL, and its weights as a texture, as uniforms or as constants."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from glcnn.compiler import source
from glcnn.compiler.epilogue import Epilogue
from glcnn.compiler.layout import Map
from glcnn.compiler.storage import Form, Storage
from glcnn.compiler.stored import stored_map
from glcnn.graph.ops import Floats
from glcnn.plan.target import Target

WeightSource = Literal["texture", "uniform", "constant"]

FRAME_VECTORS = 2  # the uniforms that place a draw
READER_VECTORS = 4  # and those that place each map that it reads
_SLOT = "\0"  # stands in the source for a constant, until the cell is known


def word_storage(target: Target, signed: bool) -> Storage:
    """Sixteen bits, or the eleven that fp16 arithmetic can decode."""
    return Storage("word", signed, 256 if target.highp else 8)


@dataclass(frozen=True, eq=False)
class Kernel:
    """Everything about a pass that does not depend on the size of its maps."""

    family: str
    bodies: tuple[str, ...]  # one for all cells, or one for each
    vertex: str
    readers: tuple[str, ...]
    settings: tuple[str, ...]
    cells: range
    by_cell: bool  # a draw for each cell, since their uniforms or programs differ
    parameters: Floats | None  # (cells, vectors, 4)
    table: Map | None


class Shader:
    """What a template calls for its weights. Arrays given to it have an entry for each cell of the output."""

    def __init__(
        self,
        target: Target,
        form: Form,
        readers: Mapping[str, Form],
        epilogue: Epilogue | None = None,
        weights: WeightSource | None = None,
        cell: int | None = None,
    ) -> None:
        self.target, self.form, self.readers = target, form, dict(readers)
        self.epilogue = epilogue or Epilogue()
        self.cells = range(form.cells) if cell is None else range(cell, cell + 1)
        self.weights = weights or ("texture" if len(self.cells) > 2 else "uniform")
        first = np.array(self.cells) // form.storage.halves * form.depth
        # (cells, depth, 4); the last cell may run past the map's channels.
        self.channels = (first[:, None, None] + np.arange(form.depth)[:, None]) * 4 + np.arange(4)
        self.lowest = "-3.0e38" if target.highp else "-65504.0"
        self._settings: list[str] = []
        self._inline: list[np.ndarray] = []  # (cells, vectors, 4): the uniforms, or the constants
        self._inlined = 0
        self._singles: list[np.ndarray] = []  # (cells, 4): the first row of the table
        self._lines: list[np.ndarray] = []  # (cells, rows, vectors, 4): the rest of it

    def setting(self, name: str) -> str:
        """A uniform vec4 that is given when the size is known."""
        if name not in self._settings:
            self._settings.append(name)
        return f"u_{name}"

    def vector(self, values: ArrayLike) -> str:
        """A vec4 for each cell, or one for all."""
        array = np.broadcast_to(np.asarray(values, np.float32), (len(self.cells), 4))
        # A table of bytes cannot hold numbers of unlike sizes.
        if self.weights != "texture" or self.target.dialect == "es100":
            return self._inline_vectors(array[:, None])[0]
        self._singles.append(array)
        return f"weights_read(table + weights_column({len(self._singles) - 1}.0))"

    def each_channel(self, values: Floats, slice: int) -> str:
        return self.vector(values[np.minimum(self.channels[:, slice], len(values) - 1)])

    def scaled(self, reader: str, slice: int) -> str:
        """Turns what a reader decodes into real values, where it reads the slice that is being made."""
        scale = self.readers[reader].scale
        return "" if scale is None else f" * {self.each_channel(scale, slice)}"

    def slice_scale(self, reader: str, slice: int) -> str:
        """The same, where it reads one given slice."""
        scale = self.readers[reader].scale
        return "" if scale is None else f" * {self.vector(scale.take(range(4 * slice, 4 * slice + 4), mode='clip'))}"

    def unrolled(self, weights: Floats) -> np.ndarray:
        """An expression for each vector of `weights`, (cells, ..., 4)."""
        flat = weights.reshape(len(weights), -1, 4)
        return np.array(self._inline_vectors(flat), object).reshape(weights.shape[1:-1])

    def looped(self, weights: Floats) -> tuple[np.ndarray, int]:
        """For (cells, turns, ..., 4): the expressions of the turn at `line`, and the table row of the first turn."""
        flat = weights.reshape(*weights.shape[:2], -1, 4)
        gain = ""
        if self.target.dialect == "es100":
            largest = np.abs(flat).max(axis=(1, 2, 3), initial=1e-30)
            unit = word_storage(self.target, signed=True).scale(largest)
            flat, gain = flat / largest[:, None, None, None], f" * {self.vector(unit[:, None])}"
        row = 1 + sum(lines.shape[1] for lines in self._lines)
        self._lines.append(flat)
        reads = [f"weights_read(line + weights_column({column}.0)){gain}" for column in range(flat.shape[2])]
        return np.array(reads, object).reshape(1, *weights.shape[2:-1]), row

    def kernel(self, family: str, **variables: Any) -> Kernel:
        shared = {"shader": self, "target": self.target, "form": self.form, "readers": self.readers}
        shared |= {"epilogue": self.epilogue, "lowest": self.lowest}
        body, finish = source.render(family, **shared, **variables), source.render("finish", **shared)
        chains = self.epilogue.before, self.epilogue.after
        used = {function for chain in chains for function in chain.functions}
        table = self._table()
        if table is not None:
            self.readers["weights"] = table.form
        inline = np.concatenate(self._inline, axis=1) if self._inline else None
        parameters = None if self.weights == "constant" else inline
        arrays = {"u": FRAME_VECTORS + READER_VECTORS * len(self.readers) + len(self._settings)}
        if parameters is not None:
            arrays["parameters"] = parameters.shape[1]
        relayed = self._relayed(arrays)
        by_cell = len(self.cells) == 1 or (inline is not None and bool((inline != inline[0]).any()))
        text = source.render(
            "frame",
            **shared,
            arrays=arrays,
            relayed=relayed,
            settings=self._settings,
            by_cell=by_cell,
            functions=source.render("functions", target=self.target, chains=chains, used=used),
            body=body,
            finish=finish,
        )
        bodies = [text]
        if self.weights == "constant" and inline is not None:
            pieces = text.split(_SLOT)
            bodies = [_filled(pieces, constants) for constants in (inline if by_cell else inline[:1])]
        vertex = source.render("vertex", dialect=self.target.dialect, relayed=relayed, overscan=self.target.software)
        return Kernel(
            family, tuple(bodies), vertex, tuple(self.readers), tuple(self._settings), self.cells, by_cell,
            parameters, table,
        )  # fmt: skip

    def _inline_vectors(self, vectors: np.ndarray) -> list[str]:
        indices = range(self._inlined, self._inlined + vectors.shape[1])
        self._inlined = indices.stop
        self._inline.append(vectors)
        return [f"{_SLOT}{index}{_SLOT}" if self.weights == "constant" else f"parameters[{index}]" for index in indices]

    def _relayed(self, arrays: dict[str, int]) -> dict[str, int]:
        """The uniforms that reach the fragments as flat varyings, which llvmpipe reads ten times as fast."""
        room = self.target.varyings - 1 if self.target.software and self.target.dialect != "es100" else 0
        totals = np.cumsum(list(arrays.values()))
        return {name: length for (name, length), total in zip(arrays.items(), totals, strict=True) if total <= room}

    def _table(self) -> Map | None:
        if not self._singles and not self._lines:
            return None
        singles = np.stack(self._singles, axis=1) if self._singles else np.zeros((len(self.cells), 1, 4), np.float32)
        parts = [singles[:, None], *self._lines]
        width = max(part.shape[2] for part in parts)
        rows = np.concatenate([np.pad(part, ((0, 0), (0, 0), (0, width - part.shape[2]), (0, 0))) for part in parts], 1)
        form = Form(4 * len(rows), Storage("float32"))
        if self.target.dialect == "es100":
            storage = word_storage(self.target, signed=True)
            form = Form(form.channels, storage, storage.scale(np.ones(form.channels, np.float32)))
        return stored_map("weights", rows.transpose(0, 3, 1, 2).reshape(1, -1, *rows.shape[1:3]), form, self.target)


def _filled(pieces: list[str], constants: np.ndarray) -> str:
    literals = source.vectors(constants)
    return "".join(literals[int(piece)] if index % 2 else piece for index, piece in enumerate(pieces))
