"""Everything that fedgauge knows about its older formats, in one module for each step.

Migrations run in memory, when a file is loaded. The rest of the package sees today's format only.
"""

from collections.abc import Collection
from itertools import combinations
from pathlib import Path

from fedgauge.records import Arrays, Json, fingerprint, fingerprint_arrays
from fedgauge.store.files import damaged, read_versioned_json
from fedgauge.store.migrations import format_1_to_2, format_2_to_3, format_3_to_4
from fedgauge.store.migrations.stored import Stored

STEPS = (format_1_to_2.step, format_2_to_3.step, format_3_to_4.step)
CONF_FORMAT_FILE = "format.json"


def migrate(stored: Stored, found: int) -> None:
    """Bring `stored`, which was read from a file of format `found`, up to date in place."""
    for step in STEPS:
        if found < step.format:
            try:
                step.apply(stored)
            except (KeyError, IndexError, TypeError, AttributeError) as error:
                raise damaged(stored.path, f"not as format {found} has it: {error!r}") from error


def conf_format(conf: Path) -> int:
    """Return the format of a study folder's conf/.

    Formats 1 and 2 did not state it. The changes from 1 to 2 do no harm to a conf/ of format 2.
    """
    file = conf / CONF_FORMAT_FILE
    return read_versioned_json(file)[1] if file.is_file() else 1


def new_defaults() -> Json:
    """Return the default of each parameter that fingerprints leave out while it has that value."""
    return {name: default for step in STEPS for name, default in step.new_defaults.items()}


def omitted_parameters(settings: Json) -> list[set[str]]:
    """List the sets of parameters that a stored fingerprint of these settings may have left out.

    A fingerprint cannot be migrated, so a reader must recognise each form that it could have.

    Parameters
    ----------
    settings : dict
        Values under names such as "images.optimizer".

    Returns
    -------
    list of set of str
        The first set is what a new fingerprint leaves out. The others are for format 2, which
        included a default that the user had written out in place of null.
    """
    defaults = new_defaults()
    omitted = {name for name in defaults if name in settings and settings[name] == defaults[name]}
    optional = sorted(omitted & set(format_2_to_3.MEANING_OF_NULL))
    return [
        omitted - set(included)
        for size in range(len(optional) + 1)
        for included in combinations(optional, size)
    ]


def network_settings_to_fingerprint(
    settings: Json, roster_key: str, start: Arrays, stored_runs: Collection[str]
) -> Json:
    """Choose the form of a network's settings under which its stored rounds are recognised.

    Parameters
    ----------
    settings : dict
        The settings of the training, named without the prefix "images.".
    roster_key : str
        The fingerprint of the sites' prepared data.
    start : dict of ndarray
        The initial weights.
    stored_runs : collection of str
        The fingerprints of the runs that wrote the stored checkpoints.

    Returns
    -------
    dict
        The settings to give to `run_rounds`. They are in today's form if no stored run matches.
    """
    prefixed = {f"images.{name}": value for name, value in settings.items()}
    forms = [
        {name: value for name, value in settings.items() if f"images.{name}" not in omitted}
        for omitted in omitted_parameters(prefixed)
    ]
    weights = fingerprint_arrays(start)
    for form in forms:
        if fingerprint(roster_key, "train", form | {"rounds": None}, weights) in stored_runs:
            return form
    return forms[0]
