"""The third panel: training, its scores, and earlier models."""
