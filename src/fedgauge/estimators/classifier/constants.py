"""The constants of `auto` for a classifier. `make refit` writes this file."""

from fedgauge.estimators.classifier.blend import Fitted, Gate, Widths

FITTED = Fitted(
    gate=Gate(
        offset=-0.358,
        slope=4.035,
        features=4.884,
        bare_offset=2.826,
        bare_slope=1.797,
        trust=-1.146,
        trust_skill=4.027,
        trust_novelty=0.616,
        mixture=0.45,
        harder=0.58,
        evener=0.29,
        discount=0.457,
        ranking=0.189,
    ),
    widths=Widths(
        always=0.012,
        shifted=0.046,
        alone=0.026,
        lost_skill=0.109,
        any_mix=1.0,
        evener_mix=0.444,
        seen_mix=0.199,
        stated_mix=0.43,
        unsure_mix=0.627,
    ),
)
