"""Matching the names of image classes between sites, and recognising multi-label names."""

import re
from collections.abc import Sequence

from fedgauge.inputs.splits import UNLABELLED
from fedgauge.inputs.tables.cells import natural_order, spellings, written_key

_LIST_SEPARATOR = re.compile(r"""[|;]|['"], *['"]""")  # the last as in ['mass', 'nodule']
_POSSIBLE_SEPARATOR = re.compile(r"[,+/&]| and ")


def shared_classes(sites: Sequence[Sequence[str]]) -> list[str]:
    """Merge the sites' lists of class names. One site's Melanoma is another's melanoma."""
    return natural_order(set(spellings(sites, written_key).values()))


def class_of(name: str, classes: Sequence[str]) -> int:
    """The number of the class with this name, in any letter case, or -1 if there is none."""
    if name in classes:
        return classes.index(name)
    keys = [written_key(known) for known in classes]
    return keys.index(written_key(name)) if written_key(name) in keys else UNLABELLED


def multi_labels(names: Sequence[str]) -> list[str]:
    """Those of a data set's labels that name several findings.

    A bar or a semicolon always separates findings. A comma, a plus, a slash or "and" does so only
    if every part is also a label by itself, so "nevus, atypical" is one class.

    Examples
    --------
    >>> multi_labels(["mass", "nodule", "mass, nodule", "mass|effusion", "mass, benign"])
    ['mass, nodule', 'mass|effusion']
    """
    keys = {written_key(name) for name in names}

    def parts(name: str, separator: re.Pattern[str]) -> list[str]:
        return [part.strip() for part in separator.split(written_key(name)) if part.strip()]

    found = []
    for name in names:
        possible = parts(name, _POSSIBLE_SEPARATOR)
        is_list = len(parts(name, _LIST_SEPARATOR)) > 1
        if is_list or (len(possible) > 1 and keys.issuperset(possible)):
            found.append(name)
    return found
