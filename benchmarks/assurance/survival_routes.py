"""The route for a time-to-event outcome: a release from some sites, tried at the others."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import fedgauge
from benchmarks.assurance import trials
from benchmarks.assurance.faults import SCORE_FAULTS
from benchmarks.assurance.table_routes import Site
from benchmarks.assurance.trials import just_missed, trial, with_ids
from benchmarks.survival_tables import HORIZONS, auc_at_horizon, survival_table

_FEWEST_PATIENTS = 80
_MOST_PATIENTS = 1000
_TARGETS = 5
_DRAWN = 300


def usable_sites(table: str) -> dict[str, pd.DataFrame]:
    """The sites with enough events by the horizon, and enough patients followed beyond it."""
    horizon = HORIZONS[table]
    sites = {}
    for name, rows in survival_table(table).groupby("center"):
        rows = rows.head(_MOST_PATIENTS)
        events = ((rows.event == 1) & (rows.time <= horizon)).sum()
        fewest = min(events, (rows.time > horizon).sum())
        if len(rows) >= _FEWEST_PATIENTS and fewest >= trials.MIN_OF_EACH:
            sites[str(name)] = rows
    return sites


def survival_sites(table: str, known: int, rng: np.random.Generator, folder: Path) -> list[Site]:
    """Make a release from the scores at `known` sites, and list other sites to assess."""
    sites = usable_sites(table)
    order = [sites[name] for name in rng.permutation(list(sites))]
    n_sources = known or 1
    if len(order) <= n_sources:
        return []
    validation = pd.concat(order[:n_sources])
    release = fedgauge.make_release(
        validation if known else validation.drop(columns="center"),
        folder / "release",
        site_column="center" if known else None,
        horizon=HORIZONS[table],
        positive_label="1",  # a weak score can make the events seem to run backwards
    )
    return [Site(release, with_ids(rows)) for rows in order[n_sources:][:_TARGETS]]


def survival_trials(
    table: str, known: int, rng: np.random.Generator, folder: Path
) -> Iterator[dict]:
    """Assess other sites without follow-up, with it, and with a broken score."""
    horizon = HORIZONS[table]
    for site in survival_sites(table, known, rng, folder):
        sound = site.rows
        fault = str(rng.choice(list(SCORE_FAULTS)))
        broken = sound.assign(score=SCORE_FAULTS[fault](sound.score, rng))
        drawn = with_ids(sound.sample(_DRAWN, replace=True, random_state=rng))
        for labels, name, rows, export in (
            ("none", "", sound, sound.drop(columns=["time", "event"])),
            ("none", fault, broken, broken.drop(columns=["time", "event"])),
            ("all", "", sound, drawn),
        ):
            truth = {"auc": auc_at_horizon(rows, horizon)}
            minimum = just_missed({"auc": max(truth["auc"], 0.5)}, "auc")
            run = partial(fedgauge.assess, site.release, export, id_column="id")
            for record in trial(run, minimum, {"": truth}, future=labels == "all"):
                yield record | {"labels": labels, "fault": name}
