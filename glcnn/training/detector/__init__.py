"""Trains window classifiers for `Detector`."""

from glcnn.training.detector.train import Report, train_detector

__all__ = ["Report", "train_detector"]
