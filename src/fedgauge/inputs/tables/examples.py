"""The simulated tables that the tutorials use. No real patient is in them."""

import numpy as np
import pandas as pd
from scipy import special

_SEED = 7
_VALIDATION_HOSPITALS = 8
_PATIENTS_EACH = 700
_PATIENTS_A_MONTH = 400
_MONTHS = 9
_SOUND_MONTHS = 6


def example_tables() -> dict[str, pd.DataFrame]:
    """Return the tables by the names of their files. docs/tutorials/ describes each of them."""
    rng = np.random.default_rng(_SEED)
    hospitals = [
        _patients(_PATIENTS_EACH, rng, severity=rng.normal(0, 0.15)).assign(hospital=f"H{number}")
        for number in range(1, _VALIDATION_HOSPITALS + 1)
    ]
    validation = _with_ids(pd.concat(hospitals), "V").drop(columns="old_score")
    ours = _with_ids(_patients(1500, rng), "P")

    months = []
    for month in range(1, _MONTHS + 1):
        skill = 1.0 if month <= _SOUND_MONTHS else 0.35
        days = rng.integers(1, 29, _PATIENTS_A_MONTH)
        dates = [f"2025-{month:02d}-{day:02d}" for day in np.sort(days)]
        months.append(_patients(_PATIENTS_A_MONTH, rng, skill=skill).assign(date=dates))
    return {
        "validation.csv": validation,
        "our_patients.csv": ours.drop(columns=["old_score", "label"]),
        "our_outcomes.csv": ours,
        "in_use.csv": _with_ids(pd.concat(months), "M").drop(columns="old_score"),
    }


def _patients(
    n: int, rng: np.random.Generator, severity: float = 0.0, skill: float = 1.0
) -> pd.DataFrame:
    """Patients with a model's risk and an older score in points. At a `skill` of 1 it is right."""
    illness = rng.normal(severity, 1, (n, 1)) + rng.normal(size=(n, 3))
    age, pulse, log_urea = (illness * [8, 10, 0.25] + [68, 85, 1.9]).T
    log_odds = illness @ [0.3, 0.4, 0.5] - 1.6
    points = np.clip(np.round(4 + illness[:, 0] + 0.5 * illness[:, 1]), 0, 10)
    happened = rng.random(n) < special.expit(-1.2 + skill * (log_odds + 1.2))
    return pd.DataFrame(
        {
            "age": age.round().astype(int),
            "pulse": pulse.round().astype(int),
            "urea": np.exp(log_urea).round(1),
            "sex": rng.choice(["F", "M"], n),
            "score": special.expit(log_odds).round(4),
            "old_score": points.astype(int),
            "label": happened.astype(int),
        }
    )


def _with_ids(rows: pd.DataFrame, prefix: str) -> pd.DataFrame:
    rows = rows.reset_index(drop=True)
    rows.insert(0, "patient_id", [f"{prefix}{number:05d}" for number in range(1, len(rows) + 1)])
    return rows
