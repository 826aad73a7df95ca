"""Rewrites, texture layout, splitting into passes, and GLSL."""

from glcnn.compiler.compiler import Compiler
from glcnn.compiler.job import Choice

__all__ = ["Choice", "Compiler"]
