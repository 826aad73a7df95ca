"""What an extraction returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Skyline:
    """Coordinates are pixels of the image as displayed, origin top left."""

    width: int
    height: int
    rows: np.ndarray  # a column's boundary: n means that row n is the first of terrain; NaN where there is none
    confidence: np.ndarray  # 0 to 1, a column
    probability: np.ndarray = field(repr=False)  # that a pixel is on the skyline, at the network's working size
    candidates: np.ndarray | None = field(default=None, repr=False)  # (PPC, width), best first, if PPC is over 1

    def record(self) -> dict[str, Any]:
        """Plain lists for JSON, with None for NaN."""
        record = {
            "width": self.width,
            "height": self.height,
            "rows": _listed(self.rows),
            "confidence": _listed(self.confidence),
        }
        return record if self.candidates is None else record | {"candidates": list(map(_listed, self.candidates))}


Maps = Sequence[np.ndarray]  # a network's outputs
Run = Callable[[np.ndarray], Maps]  # the network, on (1, H, W, 3) bytes
Job = tuple[np.ndarray, Callable[[Maps], Skyline]]  # bytes for the network, and what makes a result of its outputs


def _listed(values: np.ndarray) -> list[float | None]:
    return [None if value != value else round(value, 2) for value in values.tolist()]
