"""Measurements of estimator error and of speed. Run them from the project's root, through make."""
