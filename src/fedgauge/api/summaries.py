"""Writing a hospital's summary, and reading such files."""

import logging
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from pydantic import ValidationError

from fedgauge.api.asking import with_labels
from fedgauge.api.keywords import command
from fedgauge.api.opening import open_release, open_scores
from fedgauge.api.sharing import budget_of
from fedgauge.assessment.network.summarising import summary_of
from fedgauge.assessment.network.summary import Summary
from fedgauge.assessment.whole_file import prepared
from fedgauge.disclosure.gate import let_out
from fedgauge.errors import InputError
from fedgauge.inputs import limits
from fedgauge.inputs.cases.reading import Data
from fedgauge.plans.options import Plan
from fedgauge.records import fingerprint, plain, to_json
from fedgauge.store.files import FORMAT, damaged, read_json
from fedgauge.store.overwriting import require_replaceable, write_output

logger = logging.getLogger(__name__)

_KIND = "A hospital's summary, made by fedgauge summarise"
_LARGEST_FILE = 50_000_000  # bytes


@command("summarise")
def summarise(
    release: Data | None = None,
    data: Data | None = None,
    output: str | PathLike[str] | None = None,
    *,
    plan: Plan,
) -> Path:
    """Write a small file of this hospital's results, for the lead of its network to `pool`.

    The file holds no rows. Unless it is `exact`, every figure that uses outcomes carries noise.

    Parameters
    ----------
    release : path, optional
        The release's folder. Without one, give only the data, which must then have outcomes.
    data : path, URL or pandas.DataFrame
    output : path
        The file to write, such as "north.json".

    Returns
    -------
    pathlib.Path
        That file.

    Examples
    --------
    >>> fedgauge.summarise("release", "patients.csv", site="North", output="north.json").name
    'north.json'
    """
    if output is None and isinstance(data, str | PathLike) and Path(data).suffix == ".json":
        data, output = None, data
    if data is None:
        release, data = None, release
    if data is None or output is None:
        raise InputError("Give the data, after the release if there is one, and the output file.")
    if not (plan.site and plan.site.strip()):
        raise InputError("Give this hospital's name with --site, as the network is to know it.")
    if len(plan.score_column) > 1:
        raise InputError("A summary is of one model, so give one --score-column.")
    path = Path(output)
    require_replaceable(path, _is_summary, plan.force, [release, data, plan.labels])

    tasks = with_labels(
        open_scores(data, plan) if release is None else open_release(release, data, plan)
    )
    parts = [(task, prepared(task)[1]) for task in tasks]
    n_patients = min(part.patients.count for _, part in parts)
    if n_patients < plan.min_cell:
        raise InputError(
            f"{tasks[0].cases.name}: has {n_patients} patients with a score, and a summary must "
            f"describe at least {plan.min_cell}. Export a longer period."
        )
    summary, checks = summary_of(plan.site.strip(), parts, budget_of(plan), plan.min_cell)
    for check in checks:
        if check.is_problem:
            logger.warning("%s Mend it, or add --accept %s.", check.text, check.code)
        elif check.severity == "caution":
            logger.warning("%s", check.text)
    document = plain(let_out(summary, plan.min_cell))
    contents = {"format": FORMAT, "kind": _KIND, **document, "checksum": fingerprint(document)}
    write_output(path, to_json(contents, indent=1) + "\n", _is_summary, plan.force)
    return path


def _is_summary(path: Path) -> bool:
    with path.open("rb") as file:
        return _KIND.encode() in file.read(200)


def read_summary(path: Path) -> Summary:
    """Read a file that `summarise` wrote."""
    if not path.is_file():
        raise InputError(f"{path}: no such file. Give the files that fedgauge summarise wrote.")
    if not _is_summary(path) or path.stat().st_size > _LARGEST_FILE:
        raise InputError(
            f"{path}: is not a hospital's summary, or was changed. Give the files just as fedgauge "
            "summarise wrote them."
        )
    document = read_json(path)
    document.pop("kind", None)
    if document.pop("checksum", None) != fingerprint(document):
        raise damaged(path, "it does not match its checksum")
    try:
        return Summary(**document)
    except ValidationError as error:
        raise damaged(path, error.errors()[0]["msg"]) from None


def read_summaries(files: Iterable[str | PathLike[str]]) -> dict[str, Summary]:
    """Read the hospitals' files, by their names."""
    names = [str(file) for file in files]
    if not names:
        raise InputError("Give the files that fedgauge summarise wrote, one for each hospital.")
    limits.SITES.check(len(names), "The list of summaries")
    summaries: dict[str, Summary] = {}
    for name in names:
        if name in summaries:
            raise InputError(f"{name}: is given twice. Give each hospital once.")
        summaries[name] = read_summary(Path(name))
    return summaries
