"""Convolutional networks compiled to OpenGL ES fragment shaders."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from glcnn.errors import GlcnnError

if TYPE_CHECKING:
    from glcnn import mrf
    from glcnn.detect import Detector
    from glcnn.engine import Engine
    from glcnn.skyline import SkylineExtractor

__all__ = ["Detector", "Engine", "GlcnnError", "SkylineExtractor", "mrf"]

# Imported on first use: onnx and numba cost a second between them, and a bundle needs neither.
_HOMES = {"Detector": "glcnn.detect", "Engine": "glcnn.engine", "SkylineExtractor": "glcnn.skyline"}


def __getattr__(name: str) -> Any:
    if name == "mrf":
        return import_module("glcnn.mrf")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'glcnn' has no attribute {name!r}")
