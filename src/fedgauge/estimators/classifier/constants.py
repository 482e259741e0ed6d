"""The constants of `auto` for a classifier. `make refit` writes this file."""

from fedgauge.estimators.classifier.blend import Fitted, Gate, Widths

FITTED = Fitted(
    gate=Gate(
        slope=4.062,
        features=4.452,
        bare_offset=2.826,
        bare_slope=1.797,
        trust=-1.104,
        trust_skill=4.041,
        trust_novelty=0.613,
        mixture=0.451,
        evener=0.385,
        discount=0.459,
        ranking=0.186,
    ),
    widths=Widths(shifted=0.084, alone=0.033, any_mix=1.0, unsure_mix=0.67),
)
