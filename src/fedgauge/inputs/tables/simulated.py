"""The built-in table: a simulated cohort. No real patient is in it.

It has the outline of the OFA paper's private data: 20 centres of very uneven size, 62 predictors,
and prevalence and missingness that differ by centre. Its figures say nothing about real hospitals.
"""

import numpy as np
import pandas as pd
from scipy import special

_SEED = 62  # the cohort is one fixed data set; a study's seed decides its splits and training
_SIZES = [5200, 4600, 4100, 3500, 3100, 2900, 2600, 2200, 1900, 1600]
_SIZES += [1400, 1200, 1000, 800, 600, 450, 300, 180, 90, 25]
_LABS = 45
_CONDITIONS = 13
_FACTORS = 6


def simulated_cohort() -> pd.DataFrame:
    """Return the cohort, with the columns ``center`` and ``label`` and then the predictors.

    A few latent factors drive both a patient's record and their outcome. Smaller centres have a
    larger domain shift.
    """
    rng = np.random.default_rng(_SEED)
    loadings = rng.normal(0, 0.45, (_FACTORS, _LABS + _CONDITIONS))
    effects = rng.normal(0, 0.45, _FACTORS)
    typical = np.exp(rng.uniform(0, 5, _LABS))
    missing_log_odds = rng.normal(0, 1.2, _LABS)
    centres = []
    for number, n in enumerate(_SIZES):
        shift = 0.15 + 0.35 * number / len(_SIZES)
        hidden = rng.normal(rng.normal(0, shift, _FACTORS), rng.uniform(0.7, 1.2), (n, _FACTORS))
        signal = hidden @ loadings + rng.normal(size=(n, _LABS + _CONDITIONS))
        age = np.clip(rng.normal(rng.normal(66, 3), 11, n), 18, 99).round()
        years = rng.gamma(2.5, rng.uniform(3, 5), n).round(1)
        smoking = rng.choice(["never", "former", "current"], n, p=rng.dirichlet([25, 15, 10]))

        labs = typical * np.exp(0.2 * (signal[:, :_LABS] + rng.normal(0, shift, _LABS)))
        missing = special.expit(
            rng.normal(shift - 0.6, 0.7) + missing_log_odds + rng.normal(0, 0.8, _LABS)
        )
        labs[rng.random(labs.shape) < missing] = np.nan

        local_effects = effects + rng.normal(0, shift / 2, _FACTORS)
        log_odds = hidden @ local_effects + 0.09 * (years - 10) + 0.01 * (age - 66)
        log_odds += 0.3 * (smoking == "current") + rng.normal(-1.1, 0.5)
        columns = {
            "center": f"simulated-{number:02d}",
            "label": (rng.random(n) < special.expit(log_odds)).astype(int),
            "age": age,
            "sex": rng.choice(["female", "male"], n),
            "years_with_diabetes": years,
            "smoking": smoking,
        }
        columns |= {f"lab_{i + 1:02d}": labs[:, i].round(2) for i in range(_LABS)}
        conditions = (signal[:, _LABS:] > 1.2).astype(int)
        columns |= {f"condition_{i + 1:02d}": conditions[:, i] for i in range(_CONDITIONS)}
        centres.append(pd.DataFrame(columns))
    return pd.concat(centres, ignore_index=True)
