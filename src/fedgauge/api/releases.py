"""Making a release from anyone's scores."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path

from fedgauge.api.keywords import command
from fedgauge.api.validation_tables import contents_from_scores
from fedgauge.errors import InputError
from fedgauge.inputs.cases.reading import Data
from fedgauge.plans.options import Plan
from fedgauge.release.folder import Release
from fedgauge.release.model_card import ModelCard
from fedgauge.store.overwriting import require_free_folder


@command("release")
def make_release(validation: Data, output: str | PathLike[str], *, plan: Plan) -> Path:
    """Make a release of any model from its scores. The release holds only aggregates.

    By default its `threshold` gives a sensitivity of 80%.

    Parameters
    ----------
    validation : path, URL or pandas.DataFrame
        Patients that the model was not fitted on. Columns with no role serve the data checks.
    output : path
        The release's folder. One that is there already is moved to ``earlier_releases``.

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
    path = free_folder(
        output, lambda card: card.from_scores and not card.parent, plan.force, [validation]
    )
    contents_from_scores(validation, plan).write(path)
    return path


def free_folder(
    output: str | PathLike[str],
    is_earlier_output: Callable[[ModelCard], bool],
    force: bool,
    inputs: list[object],
) -> Path:
    """Check that a release may be written to `output`, and return that path.

    `is_earlier_output` says whether a release that is there was written by the same command.
    """

    def holds_earlier_output(path: Path) -> bool:
        try:
            return is_earlier_output(Release.open(path).card)
        except InputError:
            return False

    require_free_folder(Path(output), holds_earlier_output, force, inputs)
    return Path(output).resolve() if Path(output).name in ("", "..") else Path(output)
