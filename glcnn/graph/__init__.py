"""Typed operations, ONNX reading and the NumPy reference."""
