"""The constants of `auto` for images. `make refit` writes this file; see docs/accuracy.md."""

GATE = (1.973, 4.142, 0.463)
WIDTHS = {
    "accuracy.free.low": (0.026, 0.153, 0.674, 0.356),
    "accuracy.free.high": (0.031, 0.214, 0.254, 0.673),
    "accuracy.prior.low": (0.018, 0.158, 0.021, 0.467),
    "accuracy.prior.high": (0.026, 0.097, 0.0, 1.025),
    "auc.free.low": (0.031, 0.264, 1.324, 0.501),
    "auc.free.high": (0.041, 0.214, 0.254, 0.673),
    "auc.prior.low": (0.023, 0.224, 1.395, 0.49),
    "auc.prior.high": (0.038, 0.097, 0.0, 1.025),
    "balanced_accuracy.free.low": (0.021, 0.138, 0.556, 0.362),
    "balanced_accuracy.free.high": (0.031, 0.168, 0.152, 0.829),
    "balanced_accuracy.prior.low": (0.016, 0.145, 0.241, 0.478),
    "balanced_accuracy.prior.high": (0.03, 0.088, 0.0, 1.071),
    "recall.free.low": (0.03, 0.254, 0.492, 0.784),
    "recall.free.high": (0.027, 0.143, 0.209, 1.208),
    "recall.prior.low": (0.024, 0.208, 0.235, 0.61),
    "recall.prior.high": (0.022, 0.086, 0.047, 1.114),
}
