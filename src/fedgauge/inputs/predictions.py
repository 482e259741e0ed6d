"""Reading and checking a predictions file. docs/data.md describes its arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fedgauge.errors import InputError, listing, suggestion
from fedgauge.estimators.classifier.lineage import GLOBAL_CLIENT, Lineage
from fedgauge.inputs import class_numbering, limits
from fedgauge.inputs.account import Account, left_out
from fedgauge.inputs.npz import read_npz, whole_numbers
from fedgauge.inputs.prediction_extras import EXTRAS, read_extras
from fedgauge.inputs.prediction_outputs import KINDS, Outputs, is_output, read_outputs
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.messages import Message
from fedgauge.records import Arrays, IntArray, Json
from fedgauge.scores import ClassScores

_KEYS = [f"{side}_{kind}" for side in ("id", "ood") for kind in (*KINDS, "labels")]
_KEYS += [f"{side}_{extra}" for side in ("id", "ood") for extra in EXTRAS]
_KEYS += ["client", "round", "id_client", "class_names"]


@dataclass(frozen=True)
class Predictions:
    """Checkpoints' outputs on a validation set (``id_``) and at a target site (``ood_``).

    Attributes
    ----------
    name : str
        The target's name, which is that of the file.
    lineage : Lineage
        Each checkpoint's client and round.
    id_outputs, ood_outputs : ClassScores
        Either both have logits, or neither has.
    id_labels, ood_labels : ndarray of int
        Classes, from 0. The target's labels may be None, or -1 where unknown.
    id_client : ndarray of int, or None
        The client that owns each validation case.
    class_names : list of str
    account : Account
        What the reader left out or reinterpreted.
    """

    name: str
    lineage: Lineage
    id_outputs: ClassScores
    id_labels: IntArray
    id_client: IntArray | None
    ood_outputs: ClassScores
    ood_labels: IntArray | None
    class_names: list[str]
    account: Account = ()


def read_predictions(given: str | PathLike[str] | Mapping[str, Any]) -> Predictions:
    """Read an .npz file, or a mapping with the same arrays. Any fault raises `InputError`."""
    if isinstance(given, str | PathLike):
        arrays, found = read_npz(Path(given), _KEYS, partial(_check_shape, given))
        return _Reader(arrays, found, str(given)).read(Path(given).stem)
    if not isinstance(given, Mapping):
        raise InputError(f"predictions must be a path or a mapping, not {type(given).__name__}.")
    arrays = {}
    for key in _KEYS:
        try:
            if key in given and given[key] is not None:
                arrays[key] = np.asarray(given[key])
        except ValueError as error:
            raise InputError(f'predictions: "{key}" is not a plain array ({error}).') from None
    for key, array in arrays.items():
        _check_shape("predictions", key, array.shape)
    return _Reader(arrays, [str(key) for key in given], "predictions").read("target")


def _check_shape(source: object, key: str, shape: tuple[int, ...]) -> None:
    if key.endswith("features") and len(shape) == 2:
        limits.COLUMNS.check(shape[1], f'{source}: "{key}"')
    if is_output(key) and len(shape) == (2 if key.endswith("preds") else 3):
        where = f'{source}: "{key}", of shape {shape} for (checkpoints, cases, classes)'
        limits.CHECKPOINTS.check(shape[0], where)
        limits.ROWS.check(shape[1], where)
        if len(shape) == 3:
            limits.CLASSES.check(shape[2], where)


class _Reader:
    """Checks the known `arrays` against each other. `found` also names the unknown ones."""

    def __init__(self, arrays: Arrays, found: list[str], source: str) -> None:
        self.renumbered = class_numbering.renumbered_from_zero(arrays)
        self.arrays = arrays | self.renumbered
        self.found = found
        self.source = source

    def read(self, name: str) -> Predictions:
        validation = self._outputs("id")
        target = self._outputs("ood")
        self._require_same_model(validation, target)
        id_labels, ood_labels = self._labels(validation, target)
        n_classes = self._count_classes(validation, target, id_labels, ood_labels)
        lineage = self._lineage(len(validation.scores.preds))
        limits.MODELS.check(len(lineage.evaluated()), self.source)
        class_names = self._class_names(n_classes)
        id_extras, ood_extras = read_extras(
            self.arrays, self.source, validation.scores.n, target.scores.n, n_classes
        )

        def scores(outputs: Outputs, extras: Json) -> ClassScores:
            both_have_logits = validation.scores.has_logits and target.scores.has_logits
            fetch = outputs.scores.fetch if both_have_logits else None
            return ClassScores(outputs.scores.preds, n_classes, fetch, **extras)

        return Predictions(
            name=name,
            lineage=lineage,
            id_outputs=scores(validation, id_extras),
            id_labels=id_labels,
            id_client=self._owners(validation.scores.n, lineage),
            ood_outputs=scores(target, ood_extras),
            ood_labels=ood_labels,
            class_names=class_names,
            account=self._account(validation, target),
        )

    def _outputs(self, side: str) -> Outputs:
        keys = [f"{side}_{kind}" for kind in KINDS]
        for key in keys:
            if key in self.arrays:
                return read_outputs(key, self.arrays[key], self.source)
        raise self._missing(keys)

    def _require_same_model(self, validation: Outputs, target: Outputs) -> None:
        first, second = validation.scores, target.scores
        if len(first.preds) != len(second.preds):
            raise self._error(
                f'"{validation.key}" has {len(first.preds)} checkpoints and "{target.key}" has '
                f"{len(second.preds)}. Both need the same checkpoints, in the same order."
            )
        if first.has_logits and second.has_logits and first.classes != second.classes:
            raise self._error(
                f'"{validation.key}" has {first.classes} classes and "{target.key}" has '
                f"{second.classes}."
            )

    def _labels(self, validation: Outputs, target: Outputs) -> tuple[IntArray, IntArray | None]:
        id_labels = self._column("id_labels", validation.scores.n, f'cases in "{validation.key}"')
        if id_labels is None:
            raise self._missing(["id_labels"])
        target_cases = f'cases in "{target.key}"'
        ood_labels = self._column("ood_labels", target.scores.n, target_cases, UNLABELLED)
        class_numbering.require_same_start("id_labels", id_labels, validation, self.source)
        if ood_labels is not None:
            class_numbering.require_same_start("ood_labels", ood_labels, target, self.source)
        class_numbering.require_target_from_zero(validation, id_labels, target, self.source)
        return id_labels, ood_labels

    def _count_classes(
        self, validation: Outputs, target: Outputs, id_labels: IntArray, ood_labels: IntArray | None
    ) -> int:
        """Logits settle the number. Without them, a class may occur only as a label or a name."""
        n_classes = max(validation.scores.classes, target.scores.classes, 2)
        if validation.scores.has_logits or target.scores.has_logits:
            for key, labels in (("id_labels", id_labels), ("ood_labels", ood_labels)):
                if labels is not None and labels.max() >= n_classes:
                    raise self._error(
                        f'"{key}" holds {labels.max()}, but there are {n_classes} classes. '
                        f"Number them 0 to {n_classes - 1}."
                    )
        if validation.scores.has_logits:
            return n_classes
        n_names = len(np.atleast_1d(self.arrays.get("class_names", [])))
        return max(n_classes, int(id_labels.max()) + 1, n_names)

    def _column(self, key: str, length: int, things: str, least: int = 0) -> IntArray | None:
        """Read an optional array that has one whole number for each of `length` things."""
        if key not in self.arrays:
            return None
        array = self.arrays[key]
        if array.shape not in ((length,), (length, 1)):
            raise self._error(
                f'"{key}" has shape {array.shape}, but there are {length} {things}. '
                "Outputs have the axes (checkpoints, cases, classes), and a label is one number."
            )
        return whole_numbers(array.reshape(-1), key, self.source, least).astype(np.int64)

    def _lineage(self, n_checkpoints: int) -> Lineage:
        client = self._column("client", n_checkpoints, "checkpoints", GLOBAL_CLIENT)
        rounds = self._column("round", n_checkpoints, "checkpoints")
        if client is None:
            return Lineage.unrelated(n_checkpoints)
        if rounds is None:
            if len(np.unique(client)) < n_checkpoints:
                raise self._error('"client" repeats, so add "round" to say which came last.')
            rounds = np.ones(n_checkpoints, dtype=np.int64)
        keys, counts = np.unique(np.stack([client, rounds], axis=1), axis=0, return_counts=True)
        if counts.max() > 1:
            repeated, in_round = keys[counts.argmax()]
            raise self._error(
                f'"client" {repeated} has more than one checkpoint in "round" {in_round}.'
            )
        return Lineage(client=client, round=rounds)

    def _owners(self, n: int, lineage: Lineage) -> IntArray | None:
        owners = self._column("id_client", n, "validation cases")
        if owners is None or not lineage.federated:
            return None
        without = np.setdiff1d(lineage.client[lineage.local], owners)
        if len(without):
            raise self._error(
                f'"id_client" gives client {without[0]} no validation case. Use the numbers of '
                '"client", or leave "id_client" out to judge every client on all cases.'
            )
        return owners

    def _class_names(self, n_classes: int) -> list[str]:
        """By default, a class is named by its number in the file."""
        numbers = np.arange(n_classes) + (1 if self.renumbered else 0)
        names = np.atleast_1d(self.arrays.get("class_names", numbers)).astype(str)
        if names.shape != (n_classes,) or len(set(names)) != n_classes:
            raise self._error(f'"class_names" needs {n_classes} different names.')
        return [str(name) for name in names]

    def _account(self, validation: Outputs, target: Outputs) -> Account:
        account: Account = ()
        if self.renumbered:
            text = "No label or predicted class is 0, so the classes were read as numbered from 1."
            count = len(self.renumbered)
            account += (Message("classes_from_one", text, count=count, unit="arrays"),)
        account += validation.account + target.account

        unread = [key for key in self.found if key not in _KEYS]
        hint = suggestion(unread[0], set(_KEYS) - set(self.found)) if unread else ""
        used = (validation.key, target.key)
        unread += [key for key in self.arrays if is_output(key) and key not in used]
        why = f"not used ({listing(unread)}).{hint}".rstrip(".?")
        account += left_out("unread_arrays", unread, "arrays", why)
        if validation.scores.has_logits != target.scores.has_logits:
            text = f'Only one of "{used[0]}" and "{used[1]}" has scores, so neither\'s are used.'
            account += (Message("classes_only", text, "caution", count=1, unit="arrays"),)
        return account

    def _error(self, problem: str) -> InputError:
        return InputError(f"{self.source}: {problem}")

    def _missing(self, keys: list[str]) -> InputError:
        unknown_names = [key for key in self.found if key not in _KEYS]
        near = next((key for key in unknown_names if suggestion(key, keys)), None)
        hint = f' Is "{near}" misnamed?' if near else ""
        needs = listing(keys) if len(keys) == 1 else f"one of {listing(keys)}"
        return self._error(f"needs {needs}, but holds {listing(self.found) or 'nothing'}.{hint}")
