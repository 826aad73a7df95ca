"""Training of the two skyline models."""

from glcnn.training.skyline.run import Report, train_skyline

__all__ = ["Report", "train_skyline"]
