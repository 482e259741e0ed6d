"""The benchmark's units of work. Each is seeded by its own name, and so can be run alone."""

import logging
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.assurance import (
    image_routes,
    label_routes,
    lost_routes,
    study_routes,
    survival_routes,
    table_routes,
)
from benchmarks.federated.studies import codebook, private
from benchmarks.scored_tables import scored_table
from benchmarks.shifts import DIGITS, runs
from fedgauge.records import derive_seed

KNOWN_SITES = (0, 1, 2, 4, 8)

# The constants of `auto` and of the data checks were chosen on these tables, and on no others.
DEVELOPMENT = ("ist_hospital", "ist_country", "eicu_demo", "severe_malaria", "orchestra_icu")
_SCORED = (
    *product(("ist_hospital", "ist_country", "mexico_covid"), ("logistic", "forest")),
    ("severe_malaria", "logistic"),
    ("sivep_maternal", "logistic"),
    ("orchestra_icu", "saps3"),
)
_TRAINED = ("ist_hospital", "ist_country", "mexico_covid", "orchestra_icu", "severe_malaria")
_PRIVATE = (("4", 0), ("4", 4), ("4", 8), ("1", 8))  # ε, and the number of outside sites
_TIMED = ("fosp_colorectal", "ovarian", "metabric")
_SECTORS = ("_IMSS", "_SSA", "_ISSSTE")


@dataclass(frozen=True)
class Job:
    """One release, tried at several sites."""

    route: str
    data: str
    model: str = ""
    known: int = 0
    sector: str = ""
    seed: int = 0

    @property
    def name(self) -> str:
        return "-".join(str(part) for part in asdict(self).values())

    def run(self) -> pd.DataFrame:
        """Return a row for each trial and metric."""
        logging.disable(logging.WARNING)
        rng = np.random.default_rng(derive_seed(self.name))
        try:
            with tempfile.TemporaryDirectory() as folder:
                rows = [asdict(self) | row for row in ROUTES[self.route](self, rng, Path(folder))]
        finally:
            logging.disable(logging.NOTSET)
        return pd.DataFrame(rows)


def _scores(job: Job, rng: np.random.Generator, folder: Path) -> Iterator[dict]:
    sites = table_routes.score_sites(job.data, job.model, job.known, rng, folder, job.sector)
    for site in sites:
        yield from table_routes.site_trials(site, rng)
        if not job.sector:
            yield from table_routes.score_fault_trials(site, rng)
            for row in table_routes.recalibrated_trials(site, rng, folder):
                yield row | {"route": "recalibrated"}


def _trees(job: Job, rng: np.random.Generator, folder: Path) -> Iterator[dict]:
    return _federated(table_routes.tree_sites(job.data, job.known, rng, folder), rng)


def _private(job: Job, rng: np.random.Generator, folder: Path) -> Iterator[dict]:
    parameters = private(codebook(job.data), epsilon=float(job.model))
    return _federated(study_routes.study_sites(job.data, parameters, job.known, rng, folder), rng)


def _left_out(job: Job, rng: np.random.Generator, folder: Path) -> Iterator[dict]:
    parameters = {"leave_one_site_out": True, "ehr": {"model": job.model}}
    return _federated(study_routes.study_sites(job.data, parameters, 0, rng, folder), rng)


def _federated(sites: list[table_routes.Site], rng: np.random.Generator) -> Iterator[dict]:
    for site in sites:
        yield from table_routes.site_trials(site, rng)
        yield from table_routes.column_fault_trials(site, rng)


def _validate(job: Job, rng: np.random.Generator, folder: Path) -> Iterator[dict]:
    for site in table_routes.some_sites(scored_table(job.data, job.model), rng):
        yield from label_routes.validate_trials(site, rng)


def _lost(job: Job, rng: np.random.Generator, folder: Path) -> Iterator[dict]:
    rows = scored_table(job.data, job.model)
    yield from lost_routes.lost_trials(rows, rng)
    yield from lost_routes.group_trials(rows, rng)


def _findings(job: Job, rng: np.random.Generator, folder: Path) -> Iterator[dict]:
    rows = label_routes.stroke_findings()
    for site in table_routes.some_sites(rows.assign(label=rows.label_early_death), rng):
        yield from label_routes.findings_trials(site.drop(columns="label"), rng)


def _survival(job: Job, rng: np.random.Generator, folder: Path) -> Iterator[dict]:
    return survival_routes.survival_trials(job.data, job.known, rng, folder)


def _images(job: Job, rng: np.random.Generator, folder: Path) -> Iterator[dict]:
    return image_routes.image_trials(next(run for run in runs() if run.name == job.model), folder)


ROUTES: dict[str, Callable[[Job, np.random.Generator, Path], Iterator[dict]]] = {
    "scores": _scores,
    "trees": _trees,
    "private": _private,
    "left_out": _left_out,
    "validate": _validate,
    "lost": _lost,
    "findings": _findings,
    "survival": _survival,
    "network": _images,
    "classifier": _images,
}


def jobs(seeds: int) -> Iterator[Job]:
    """Every job, a seed at a time, so that a run that is stopped early is still balanced."""
    for run in runs():  # these are trained once, and have no seed
        if run.task != DIGITS:
            yield Job("classifier" if run.other_model else "network", run.task, run.name)
    for seed in range(seeds):
        for known in KNOWN_SITES:
            yield from (Job("scores", *scored, known, seed=seed) for scored in _SCORED)
            yield from (Job("trees", table, known=known, seed=seed) for table in _TRAINED)
            yield from (Job("survival", table, known=known, seed=seed) for table in _TIMED)
        for table in _TRAINED:
            yield from (Job("private", table, *setting, seed=seed) for setting in _PRIVATE)
            for model in ("xgboost", "logistic"):
                yield Job("left_out", table, model, study_routes.MEMBERS, seed=seed)
        yield from (Job("validate", *scored, seed=seed) for scored in _SCORED)
        yield from (Job("lost", *scored, seed=seed) for scored in _SCORED)
        yield from (Job("findings", "ist_country", str(part), seed=seed) for part in range(3))
        for sector, model in product(_SECTORS, ("logistic", "forest")):
            yield Job("scores", "mexico_covid", model, 8, sector, seed)
