"""Convolutional networks compiled to OpenGL ES fragment shaders."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from glcnn.errors import GlcnnError

if TYPE_CHECKING:
    from glcnn import export, mrf
    from glcnn.detect import Detector
    from glcnn.engine import Engine
    from glcnn.skyline import SkylineExtractor

__all__ = ["Detector", "Engine", "GlcnnError", "SkylineExtractor", "export", "mrf"]

# Imported on first use: onnx and numba cost a second between them, and a bundle needs neither.
_HOMES = {"Detector": "glcnn.detect", "Engine": "glcnn.engine", "SkylineExtractor": "glcnn.skyline"}


def __getattr__(name: str) -> Any:
    if name in ("export", "mrf"):
        return import_module(f"glcnn.{name}")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'glcnn' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
