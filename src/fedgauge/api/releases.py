"""Making a release from anyone's scores."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

from fedgauge.assessment.checks import scores as score_checks
from fedgauge.assessment.checks.overruling import overruled
from fedgauge.assessment.options import Labels, as_names
from fedgauge.errors import InputError
from fedgauge.inputs.account import log_account
from fedgauge.inputs.cases.base import Data, require_data
from fedgauge.inputs.tables.outcomes import Outcome
from fedgauge.inputs.tables.sources import load_table
from fedgauge.metrics.minimums import Minimum, stored_minimum
from fedgauge.outcomes.binary import Binary
from fedgauge.parameters import Study
from fedgauge.records import Json
from fedgauge.release.folder import Release
from fedgauge.release.from_scores import ScoreTable, release_from_scores
from fedgauge.release.model_card import ModelCard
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
    query: str | None = None,
    positive_label: Labels | None = None,
    negative_label: Labels | None = None,
    accept: str | Sequence[str] | None = None,
    force: bool = False,
) -> Path:
    """Make a release of any model from its scores. The release holds only aggregates.

    Parameters
    ----------
    validation : path, URL or pandas.DataFrame
        Patients that the model was not fitted on. Columns with no role serve the data checks.
    output : path
        The release's folder. One that is there already is moved to ``earlier_releases``.
    score_column, label_column, site_column, id_column : str
        The score is a risk or any number that rises with it. Sites show how results vary.
    threshold : float, optional
        The score at which a patient is flagged. By default it gives a sensitivity of 80%.
    minimum : mapping, str or sequence of str, optional
        What the model must reach at a site. By default an AUC of 0.7.
    intended_use, outcome, time_horizon, population, contact : str, optional
        For the model card and the report, which show any that is not given as missing.
    min_cell : int, default 10
        The fewest patients behind any stored figure.
    encoding, sheet, query, positive_label, negative_label, accept : optional
        As for `assess`.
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
    require_data(validation)
    coding = Outcome(column=label_column).with_labels(positive_label, negative_label)
    settings: Json = {
        "label_column": label_column,
        "positive_labels": coding.positive,
        "negative_labels": coding.negative,
        "id_column": id_column,
        "min_cell": min_cell,
        "simulated": simulated,
        "purpose": {
            "intended_use": intended_use,
            "outcome": outcome,
            "time_horizon": time_horizon,
            "population": population,
            "contact": contact,
        },
    }
    if minimum:
        settings["ehr"] = {"minimum": stored_minimum(minimum, Binary().metrics)}
    study = Study.parse(settings)
    path = free_folder(
        output, lambda card: card.from_scores and not card.parent, force, [validation]
    )

    text = [name for name in (site_column, id_column) if name]
    needed = [score_column, label_column]
    table = load_table(validation, needed, text, query=query, encoding=encoding, sheet=sheet)
    for name in text:
        table.column(name)
    log_account(table.source, table.account)
    given = ScoreTable.of(table, study, score_column, site_column)
    _refuse_broken_scores(given, as_names(accept))
    release_from_scores(given, threshold).write(path)
    return path


def _refuse_broken_scores(given: ScoreTable, accept: Sequence[str]) -> None:
    checks = score_checks.ScoreChecks(given.score_column, given.scores, given.labels)
    for fault in overruled(checks.for_a_new_release(), accept, score_checks.KINDS):
        if fault.code in score_checks.UNUSABLE:
            raise InputError(f"{given.table.source}: {fault.text}")
        if fault.is_problem:
            raise InputError(
                f"{given.table.source}: {fault.text} If the scores are right as they are, add "
                f"--accept {fault.code}."
            )


def free_folder(
    output: str | PathLike[str],
    is_own: Callable[[ModelCard], bool],
    force: bool,
    inputs: list[object],
) -> Path:
    """Check that a release may be written to `output`, and return that path.

    `is_own` says whether a release that is there already was written by the same command.
    """

    def holds_own_release(path: Path) -> bool:
        try:
            return is_own(Release.open(path).card)
        except InputError:
            return False

    require_free_folder(Path(output), holds_own_release, force, inputs)
    return Path(output).resolve() if Path(output).name in ("", "..") else Path(output)
