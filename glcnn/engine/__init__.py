"""`Engine`: load a model, compile it, bind each input shape, and run."""

from glcnn.engine.engine import Engine

__all__ = ["Engine"]
