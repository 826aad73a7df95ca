"""Trains models and writes them as ONNX. The only part of glcnn that imports torch."""
