"""Reading a class prior: the class distribution that a user expects at their site."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fedgauge.errors import InputError, listing, suggestion
from fedgauge.records import FloatArray

Prior = str | Sequence[float] | Mapping[Any, float] | np.ndarray


def parse_prior(given: Prior | None, classes: Sequence[str]) -> FloatArray | None:
    """Read a class prior, and scale it to sum to 1. Counts and percentages are accepted.

    Parameters
    ----------
    given : str, sequence, mapping or None
        Shares in class order, as in "0.7,0.3", or by name, as in "benign=0.7,malignant=0.3".
    classes : sequence of str

    Returns
    -------
    ndarray of shape (n_classes,), or None if `given` is None
    """
    if given is None:
        return None
    items: Any = _split(given) if isinstance(given, str) else given
    if hasattr(items, "items"):  # a mapping or a Series
        items = _in_class_order({str(name): share for name, share in items.items()}, classes)
    try:
        shares = np.array([_number(item) for item in items])
    except (TypeError, ValueError):
        raise InputError(
            f"The class prior {given!r} is not a list of numbers. Write 0.7,0.2,0.1 in class "
            "order, or NAME=0.7,NAME=0.3."
        ) from None
    if len(shares) != len(classes):
        raise InputError(
            f"The class prior has {len(shares)} shares, but there are {len(classes)} classes: "
            f"{listing(classes, 20)}."
        )
    if not np.isfinite(shares).all() or shares.min() < 0 or shares.sum() <= 0:
        raise InputError(f"The class prior {given!r} needs shares of 0 or more, and one above 0.")
    return np.asarray(shares / shares.sum())


def _split(text: str) -> list[str] | dict[str, str]:
    items = [item.strip() for item in text.split(",")]
    if not all("=" in item for item in items):
        return items
    pairs = [item.rsplit("=", 1) for item in items]
    by_name = {name.strip(): share.strip() for name, share in pairs}
    if len(by_name) < len(pairs):
        raise InputError(f"The class prior {text!r} names a class twice.")
    return by_name


def _number(share: object) -> float:
    return float(str(share).removesuffix("%"))


def _in_class_order(by_name: Mapping[str, Any], classes: Sequence[str]) -> list[Any]:
    """Classes that are not named get 0, provided that the named ones make up the whole."""
    for name in by_name:
        if name not in classes:
            raise InputError(
                f'The class prior names "{name}", which is no class.{suggestion(name, classes)} '
                f"The classes are {listing(classes, 20)}."
            )
    unnamed = [name for name in classes if name not in by_name]
    try:
        total = sum(map(_number, by_name.values()))
    except ValueError:  # The caller reports the share that is not a number.
        total = 1
    if unnamed and not (abs(total - 1) < 0.02 or abs(total - 100) < 2):
        raise InputError(
            f"The class prior sums to {total:g} and leaves out {listing(unnamed)}. Give "
            "every class its share, which may be 0."
        )
    return [by_name.get(name, 0) for name in classes]
