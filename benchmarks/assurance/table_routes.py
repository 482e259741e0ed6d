"""The routes from a table to a verdict: a federation's trees, a vendor's scores, and so on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import fedgauge
from benchmarks.assurance import trials
from benchmarks.assurance.faults import OUTCOME_FAULTS, SCORE_FAULTS
from benchmarks.assurance.trials import Truth, binary_truth, just_missed, trial, with_ids
from benchmarks.faults import disordered_copies, faulty_copies
from benchmarks.places import data_folder
from benchmarks.scored_tables import scored_table
from benchmarks.table_runs import TableRun
from fedgauge.release.derived import derived_release
from fedgauge.release.federated import FederatedPredictor
from fedgauge.release.folder import Release
from tools.studies import layout_of

MOST_PATIENTS = 1000  # of one site
_FEWEST_PATIENTS = 150  # at a site that is assessed or known
_POOLED_PATIENTS = 1500  # in the validation data of a release that knows no site
_TARGETS = 5  # sites that each release is tried at
_FAULTS = 3  # at each of them
_PERIODS = 4
_DRAWN = 300  # patients in a period, or in a sample that has all its labels


@dataclass(frozen=True)
class Site:
    """A site's export, and the release that it is assessed with."""

    release: Path
    rows: pd.DataFrame

    def changed(self, rows: pd.DataFrame) -> "Site":
        return replace(self, rows=rows)

    def truths(self) -> dict[str, Truth]:
        """The truth for the whole site, under "", and for each age group."""
        predicted = fedgauge.predict(self.release, self.rows, id_column="id")
        rows = self.rows.assign(risk=predicted.risk, flagged=predicted.flagged)
        # A row that gets no prediction is a patient whom the model does not flag.
        rows = rows.fillna({"risk": 0, "flagged": 0}).astype({"flagged": int})
        parts = {"": rows} | {f"band={band}": in_band for band, in_band in rows.groupby("band")}
        return {name: binary_truth(o.label, o.risk, o.flagged) for name, o in parts.items()}

    def assess(self, labels: str, rng: np.random.Generator, **options: object) -> partial:
        """`assess` with no labels, an audit, or all the labels of a sample of the patients."""
        rows = self.rows.drop(columns="label")
        if labels == "all":
            rows = with_ids(self.rows.sample(_DRAWN, replace=True, random_state=rng))
        return partial(
            self._audited if labels == "audit" else fedgauge.assess,
            self.release,
            rows,
            id_column="id",
            **options,
        )

    def _audited(
        self, release: Path, rows: pd.DataFrame, minimum: dict, **options: object
    ) -> fedgauge.Assessment:
        sheet = fedgauge.sample(release, rows, n=trials.AUDIT, id_column="id", minimum=minimum)
        sheet["label"] = sheet.id.map(self.rows.set_index("id").label)
        return fedgauge.assess(release, rows, labels=sheet, minimum=minimum, **options)


def export(rows: pd.DataFrame) -> pd.DataFrame:
    """A site's rows with ids, and with two age bands."""
    older = rows.age >= rows.age.quantile(0.7)
    return with_ids(rows).assign(band=np.where(older, "older", "younger"))


def _usable_sites(rows: pd.DataFrame) -> np.ndarray:
    sites = rows.groupby("center").label.agg(["size", "sum"])
    fewest = trials.MIN_OF_EACH
    usable = sites["sum"].between(fewest, sites["size"] - fewest)
    return sites.index[usable & (sites["size"] >= _FEWEST_PATIENTS)].to_numpy()


def dealt(
    rows: pd.DataFrame, known: int, rng: np.random.Generator, sector: str
) -> tuple[list[str], list[str]]:
    """Choose the known sites, and other sites to assess. A `sector` holds all the known ones."""
    sites = list(rng.permutation(_usable_sites(rows)))
    within = [site for site in sites if site.endswith(sector)]
    if len(within) < known:
        return [], []
    others = [site for site in sites if site not in (within if sector else within[:known])]
    return within[:known], others[:_TARGETS]


def some_sites(rows: pd.DataFrame, rng: np.random.Generator) -> list[pd.DataFrame]:
    """The patients of a few sites, each of which has enough of both outcomes."""
    names = rng.permutation(_usable_sites(rows))[:_TARGETS]
    return [rows[rows.center == name].head(MOST_PATIENTS) for name in names]


def score_sites(
    table: str, model: str, known: int, rng: np.random.Generator, folder: Path, sector: str = ""
) -> list[Site]:
    """Make a release from the scores at `known` sites, and list other sites to assess."""
    rows = scored_table(table, model, MOST_PATIENTS)
    sources, targets = dealt(rows, known or 2, rng, sector)
    if not targets:
        return []
    validation = rows[rows.center.isin(sources)]
    if not known:
        validation = validation.drop(columns="center")[:_POOLED_PATIENTS]
    release = fedgauge.make_release(
        validation, folder / "release", site_column="center" if known else None
    )
    return [Site(release, export(rows[rows.center == site])) for site in targets]


def tree_sites(table: str, known: int, rng: np.random.Generator, folder: Path) -> list[Site]:
    """Cut a federation's release down to `known` outside sites, and list other sites to assess."""
    run = TableRun(table, seed=0)
    run.build()
    release = Release.open(layout_of(run.study, "ehr").release)
    summary = FederatedPredictor(release).summary
    rows = pd.read_csv(data_folder() / f"tables/{table}.csv.gz").sample(frac=1, random_state=0)
    rows = rows[rows.center.isin(summary.evidence)].groupby("center").head(MOST_PATIENTS)
    sources, targets = dealt(rows, known, rng, "")
    kept = {
        field: {site: entry for site, entry in getattr(summary, field).items() if site in sources}
        for field in ("evidence", "measured", "points")
    }
    derived_release(release, release.card, summary.model_copy(update=kept)).write(
        folder / "release"
    )
    return [Site(folder / "release", export(rows[rows.center == site])) for site in targets]


def site_trials(site: Site, rng: np.random.Generator) -> Iterator[dict]:
    """Every trial of one site that needs no particular kind of release."""
    truths = site.truths()
    for labels in ("none", "audit", "all"):
        minimum = just_missed(truths[""], str(rng.choice(["auc", "sensitivity"])))
        run = site.assess(labels, rng, group_by="band")
        for record in trial(run, minimum, truths, future=labels == "all"):
            yield record | {"labels": labels}

    # A minimum that the whole site may meet, and that one of its groups misses.
    groups = [truth for name, truth in truths.items() if name and truth]
    if groups:
        minimum = just_missed(min(groups, key=lambda truth: truth["auc"]), "auc")
        for record in trial(site.assess("none", rng, group_by="band"), minimum, truths):
            if record["scope"] == "subgroup" and "verdict" in record:
                yield record | {"labels": "none", "low": np.nan}

    easy = {"auc": truths[""]["auc"] - trials.MARGIN}
    if easy["auc"] > 0.5:
        for record in trial(site.assess("none", rng), easy, {"": {"auc": truths[""]["auc"]}}):
            yield record | {"labels": "none", "low": np.nan, "easy": True}

    name = str(rng.choice(list(OUTCOME_FAULTS)))
    broken = site.changed(site.rows.assign(label=OUTCOME_FAULTS[name](site.rows.label, rng)))
    for labels in ("audit", "all"):
        yield from _faulty(broken, name, labels, rng)
    yield from _periods(site, truths[""], "none", "", rng)
    yield from _periods(broken, broken.truths()[""], "earlier", name, rng)


def _faulty(site: Site, fault: str, labels: str, rng: np.random.Generator) -> Iterator[dict]:
    try:
        truth = site.truths()[""]
    except fedgauge.InputError:  # not even `predict` takes these rows
        yield {"fault": fault, "labels": labels, "scope": "site", "verdict": "refused"}
        return
    if not truth:  # the fault has left too few events
        return
    minimum = just_missed(truth | {"auc": max(truth["auc"], 0.5)}, "auc")
    for record in trial(site.assess(labels, rng), minimum, {"": truth}, future=labels == "all"):
        yield record | {"fault": fault, "labels": labels}


def _periods(
    site: Site, truth: Truth, labels: str, fault: str, rng: np.random.Generator
) -> Iterator[dict]:
    """The newest of several months. It has no outcomes; the earlier ones may have all theirs."""
    if not truth:
        return
    rows = with_ids(site.rows.sample(_PERIODS * _DRAWN, replace=True, random_state=rng))
    month = rows.index // _DRAWN
    rows["day"] = [f"2024-{1 + number:02d}-28" for number in month]
    rows["label"] = rows.label.where((month < _PERIODS - 1) & (labels == "earlier"))
    minimum = just_missed(truth, "auc")
    history = fedgauge.monitor(
        site.release, rows, date_column="day", id_column="id", minimum=minimum
    )
    newest = history.periods[-1]
    table = pd.DataFrame(newest["estimates"])
    for record in trials.records(table, newest["verdict"], minimum, truth, future=True):
        yield record | {"scope": "period", "labels": labels, "fault": fault}


def score_fault_trials(site: Site, rng: np.random.Generator) -> Iterator[dict]:
    """Break the score, and assess without labels."""
    for name in rng.choice(list(SCORE_FAULTS), _FAULTS, replace=False):
        scores = SCORE_FAULTS[name](site.rows.score.astype(float), rng)
        yield from _faulty(site.changed(site.rows.assign(score=scores)), str(name), "none", rng)


def column_fault_trials(site: Site, rng: np.random.Generator) -> Iterator[dict]:
    """Break a column that the model relies on, and assess without labels."""
    predictor = FederatedPredictor(Release.open(site.release))
    about = site.rows, predictor.schema, predictor.summary.gain, rng
    copies = [*faulty_copies(*about), *disordered_copies(*about)]
    for place in rng.permutation(len(copies))[:_FAULTS]:
        name, _, rows = copies[place]
        yield from _faulty(site.changed(rows), f"a column: {name}", "none", rng)


def recalibrated_trials(site: Site, rng: np.random.Generator, folder: Path) -> Iterator[dict]:
    """Recalibrate on some patients, and assess others from the same site without labels."""
    name = str(rng.choice(list(OUTCOME_FAULTS)))
    broken = site.rows.assign(label=OUTCOME_FAULTS[name](site.rows.label, rng))
    for fault, rows in {"": site.rows, name: broken}.items():
        fitted_on = with_ids(rows.sample(_DRAWN, replace=True, random_state=rng))
        try:
            release = fedgauge.recalibrate(
                site.release, fitted_on, folder / "recalibrated", id_column="id"
            )
        except fedgauge.InputError:
            continue
        local = Site(release, rows)
        truth = local.truths()[""]
        if not truth:
            continue
        run = local.assess("none", rng)
        for record in trial(run, just_missed(truth, "auc"), {"": truth}):
            yield record | {"fault": fault, "labels": "earlier"}
