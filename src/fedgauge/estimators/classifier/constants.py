"""The constants of `auto` for a classifier. `make refit` writes this file."""

from fedgauge.estimators.classifier.blend import Fitted, Gate, Widths

FITTED = Fitted(
    Gate(-0.8, 4, 5.4, 1.9, 1.9, -1, 4.5, 0.5, 0.42, 0.58, 0.17, 0.4, 0.28),
    Widths(0.015, 0.06, 0.03, 0.1, 0.8, 0.5, 0.2, 0.8),
)
