"""How often a classifier guesses one patient's outcome from every number in a file.

It knows all the other patients, and that patient's score, which is the lowest and so the most
telling. It trains on files that it makes itself, but with other keys for the noise.
"""

import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fedgauge
from benchmarks.scored_tables import scored_table
from fedgauge.store.noise_key import VARIABLE

_FILES = 600
_PATIENTS = 300


def numbers_in(value: object, place: str = "") -> Iterator[tuple[str, float]]:
    """Every number in a JSON document, and a 1 for each text, by its place."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from numbers_in(item, f"{place}/{key}")
    elif isinstance(value, str):
        if not place.endswith("checksum"):
            yield f"{place}={value}", 1.0
    elif value is not None:
        yield place, float(value)  # type: ignore[arg-type]


def share_guessed(make: Callable[[int], list[Path]], n_files: int) -> float:
    """The better of two classifiers' accuracies. `make` writes the files for a given outcome."""
    outcomes = np.arange(n_files) % 2
    seen = []
    for number, outcome in enumerate(outcomes):
        with mock.patch.dict(os.environ, {VARIABLE: f"the benchmark's key {number}"}):
            seen.append(dict(numbers_in([json.loads(file.read_text()) for file in make(outcome)])))
    features = pd.DataFrame(seen).fillna(0).to_numpy()
    classifiers = (
        make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000)),
        ExtraTreesClassifier(100, min_samples_leaf=5, random_state=0),
    )
    return max(cross_val_score(each, features, outcomes).mean() for each in classifiers)


def guesses(folder: Path) -> dict:
    rows = scored_table("mexico_covid", "logistic").head(_PATIENTS).sort_values("score")
    rows = rows[["score", "label", "age"]].reset_index(drop=True)
    followed = np.random.default_rng(0).uniform(0.2, 3, _PATIENTS)  # simulated times
    followed[0] = 0.9

    def patients(outcome: int) -> pd.DataFrame:
        return rows.assign(label=rows.label.where(rows.index > 0, outcome))

    def summary(table: pd.DataFrame, **options: object) -> list[Path]:
        return [fedgauge.summarise(table, site="A", output=folder / "a.json", **options)]

    def release(table: pd.DataFrame, **options: object) -> list[Path]:
        path = fedgauge.make_release(table, folder / "release", **options)
        return [path / name for name in ("card.json", "schema.json", "source.json")]

    def timed(outcome: int) -> pd.DataFrame:
        table = patients(outcome).rename(columns={"label": "event"})
        return table.assign(
            time=np.where(
                (table.index == 0) & (outcome == 0),
                2,
                followed / (1 + 2 * table.event * (table.index > 0)),
            )
        )

    files: dict[str, Callable[[int], list[Path]]] = {
        "summary": lambda y: summary(patients(y), threshold=0.2),
        "summary with groups": lambda y: summary(patients(y), threshold=0.2, group_by="age:50"),
        "summary of time to event": lambda y: summary(timed(y), threshold=0.2, horizon=1),
        "release with sites": lambda y: release(
            patients(y).assign(site=rows.index % 2), site_column="site"
        ),
    }
    found = {name: share_guessed(make, _FILES) for name, make in files.items()}
    found["exact summary"] = share_guessed(lambda y: summary(patients(y), exact=True), 20)
    return {"Outcomes guessed (%)": 100 * pd.Series(found)}
