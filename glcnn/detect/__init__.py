"""Finding objects with a window classifier: pyramid, shared maps, inference, boxes and their metrics."""
