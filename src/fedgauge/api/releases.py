"""Making a release from anyone's scores, and adapting one to a site."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import pandas as pd

from fedgauge.api.site import SiteData
from fedgauge.assessment.checks.site import checks_by_group
from fedgauge.assessment.evaluation import FEWEST_CASES
from fedgauge.assessment.options import Options
from fedgauge.assessment.request import Request
from fedgauge.errors import InputError
from fedgauge.estimators.risk import recalibration
from fedgauge.estimators.risk.source import RiskSummary
from fedgauge.inputs.account import log_account
from fedgauge.inputs.cases.base import Data
from fedgauge.inputs.tables.table import read_table, table_from_frame
from fedgauge.metrics.definitions import RISK_METRICS
from fedgauge.metrics.minimums import Minimum, parse_minimum
from fedgauge.parameters import Purpose, Study
from fedgauge.release.folder import Release
from fedgauge.release.from_scores import Validation, release_from_scores
from fedgauge.scores import RiskScores
from fedgauge.store.overwriting import require_free_folder


def make_release(
    validation: Data,
    output: str | PathLike[str],
    *,
    score_column: str = "score",
    label_column: str = "label",
    site_column: str | None = None,
    id_column: str | None = None,
    threshold: float | None = None,
    minimum: Minimum | None = None,
    intended_use: str | None = None,
    outcome: str | None = None,
    time_horizon: str | None = None,
    population: str | None = None,
    contact: str | None = None,
    min_cell: int = 10,
    simulated: bool = False,
    encoding: str | None = None,
    sheet: str | None = None,
    force: bool = False,
) -> Path:
    """Make a release of any model from its scores. The release holds only aggregates.

    Parameters
    ----------
    validation : path or pandas.DataFrame
        Patients that the model was not fitted on. Columns with no role serve the data checks.
    output : path
        The release's folder. One that is there already is moved to ``earlier_releases``.
    score_column, label_column, site_column, id_column : str
        The score is a risk or any number that rises with it. Sites show how results vary.
    threshold : float, optional
        The calibrated risk at which a patient is flagged or, from 1 up, the score.
        By default it gives a sensitivity of 80%.
    minimum : mapping, str or sequence of str, optional
        What the model must reach at a site. By default an AUC of 0.7.
    intended_use, outcome, time_horizon, population, contact : str, optional
        For the model card and the report, which show any that is not given as missing.
    min_cell : int, default 10
        The fewest patients behind any stored figure.
    force : bool, default False
        Take the place of a folder that this function did not write.

    Returns
    -------
    pathlib.Path
        The release's folder.

    Examples
    --------
    >>> import pandas as pd
    >>> points = np.arange(400) % 20
    >>> rows = pd.DataFrame({"score": points, "label": np.arange(400) % 23 < points})
    >>> fedgauge.assess(fedgauge.make_release(rows, "points"), rows[["score"]]).estimates.n[0]
    np.int64(400)
    """
    purpose = {name: value for name, value in locals().items() if name in Purpose.model_fields}
    settings = {"label_column": label_column, "id_column": id_column, "min_cell": min_cell}
    settings |= {"ehr": {"minimum": parse_minimum(minimum, RISK_METRICS)}} if minimum else {}  # type: ignore[dict-item]
    study = Study.parse(settings | {"purpose": purpose, "simulated": simulated})
    path = _free(output, "from_scores", force, [validation])
    needed, text = [score_column, label_column], [n for n in (site_column, id_column) if n]
    if isinstance(validation, pd.DataFrame):
        table = table_from_frame(validation, "the DataFrame", text, needed)
    else:
        table = read_table(Path(validation), needed, text, encoding, sheet)
    for name in text:
        table.column(name)
    log_account(table.source, table.account)
    release_from_scores(Validation(table, study, score_column, site_column), threshold).write(path)
    return path


def recalibrate(
    release: str | PathLike[str],
    data: Data,
    output: str | PathLike[str],
    *,
    labels: Data | None = None,
    prevalence: float | None = None,
    level_only: bool = False,
    label_column: str | None = None,
    labels_are_random: bool = False,
    id_column: str | None = None,
    site: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    accept: str | Sequence[str] | None = None,
    force: bool = False,
) -> Path:
    """Write a new release for a table, whose risks fit this site.

    The level and slope are fitted to the labels, and shrunk where those are few. With a
    `prevalence`, or `level_only`, the slope stays. The other arguments are those of `assess`.

    Returns
    -------
    pathlib.Path
        The new release's folder.

    Examples
    --------
    >>> local = fedgauge.recalibrate("release", "patients.csv", "local", prevalence=0.25)
    >>> round(float(fedgauge.predict(local, "patients.csv").risk.mean()), 3)
    0.25
    """
    options = Options.of(locals(), read_labels=prevalence is None)
    if labels is not None and prevalence is not None:
        raise InputError("Give either labels or a prevalence, not both.")
    path = _free(output, "parent", force, [release, data, labels])
    if (parent := Release.open(Path(release))).card.track != "ehr":
        raise InputError(
            f"{release}: is for images, and only a table's risks can be recalibrated. Make a "
            "release from the column of probabilities that fedgauge predict writes."
        )
    opened = SiteData.open(release, data, options)
    request, cases = Request.of(parent.card, opened.cases, options, labels), opened.cases
    log_account(cases.name, cases.account)
    for check in checks_by_group(opened.checks(), {}, options.accepted):
        if check.severity == "problem":
            raise InputError(
                f"{cases.name}: {check.message} Mend it, or add --accept {check.kind}."
            )
    summary, scores = opened.predictor.summary, opened.predictor.scores(cases)
    assert isinstance(summary, RiskSummary) and isinstance(scores, RiskScores)
    scores = summary.as_released(scores)
    known = () if request.labels is None else request.labels[request.labels >= 0]
    if prevalence is not None and scores.n >= FEWEST_CASES:
        fitted = recalibration.to_prevalence(scores, prevalence)
        how = f"a stated prevalence of {prevalence:.1%}"
    elif request.labels is not None and len(known) >= FEWEST_CASES and len(set(known)) > 1:
        effects, min_cell = summary.effects_for(site), parent.card.min_cell
        fitted = recalibration.to_labels(scores, request.labels, effects, not level_only, min_cell)
        how = f"{len(known):,} labels"
    else:
        raise InputError(
            f"{cases.name}: has {scores.n} patients and {len(known)} labels. Recalibrating needs "
            f"{FEWEST_CASES} labels with both outcomes among them, or as many patients and "
            "--prevalence."
        )
    moved = f"level {fitted.level:+.2f}, slope {1 + fitted.slope:.2f}"
    text = f"Recalibrated for {site or cases.name} to {how} ({moved}). It is for that site alone."
    card = parent.card.model_copy(update={"parent": parent.id, "recalibration": text})
    summary = summary.model_copy(update={"recalibration": fitted})
    replace(parent.contents(), card=card, summary=summary).write(path)
    return path


def _free(output: str | PathLike[str], mark: str, force: bool, inputs: list[object]) -> Path:
    """A command's own earlier release has its `mark` on the model card."""

    def is_own(path: Path) -> bool:
        try:
            card = Release.open(path).card
        except InputError:
            return False
        return bool(card.parent) if mark == "parent" else card.from_scores and not card.parent

    require_free_folder(Path(output), is_own, force, inputs)
    return Path(output).resolve() if Path(output).name in ("", "..") else Path(output)
