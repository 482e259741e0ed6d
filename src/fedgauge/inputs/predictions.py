"""Reading and checking a predictions file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fedgauge.errors import InputError, listing, suggestion
from fedgauge.estimators.classifier.lineage import GLOBAL_CLIENT, Lineage
from fedgauge.inputs import limits
from fedgauge.inputs.account import Account, left_out
from fedgauge.inputs.npz import read_npz, whole_numbers
from fedgauge.inputs.prediction_extras import EXTRAS, read_extras
from fedgauge.inputs.probabilities import log_probabilities, not_probabilities, rounding_step
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.messages import Message
from fedgauge.records import Arrays, IntArray
from fedgauge.scores import ClassScores

_KINDS = ("logits", "probs", "preds")
_KEYS = [f"{side}_{kind}" for side in ("id", "ood") for kind in (*_KINDS, "labels")]
_KEYS += [f"{side}_{extra}" for side in ("id", "ood") for extra in EXTRAS]
_KEYS += ["client", "round", "id_client", "class_names"]


@dataclass(frozen=True)
class Predictions:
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


def _is_output(key: str) -> bool:
    return key.partition("_")[2] in _KINDS


def _check_shape(source: object, key: str, shape: tuple[int, ...]) -> None:
    if key.endswith("features") and len(shape) == 2:
        limits.COLUMNS.check(shape[1], f'{source}: "{key}"')
    if _is_output(key) and len(shape) == (2 if key.endswith("preds") else 3):
        where = f'{source}: "{key}", of shape {shape} for (checkpoints, cases, classes)'
        limits.CHECKPOINTS.check(shape[0], where)
        limits.ROWS.check(shape[1], where)
        limits.CLASSES.check(sum(shape[2:]), where)


@dataclass(frozen=True)
class _Reader:
    arrays: Arrays
    found: list[str]
    source: str
    account: list[Message] = field(default_factory=list)

    def read(self, name: str) -> Predictions:
        first = self._count_from_zero()
        (id_key, inside), (ood_key, outside) = self._outputs("id"), self._outputs("ood")
        models = len(inside.preds)
        if len(outside.preds) != models:
            raise self._error(
                f'"{id_key}" has {models} checkpoints and "{ood_key}" has {len(outside.preds)}. '
                "Both need the same checkpoints, in the same order."
            )
        if inside.has_logits and outside.has_logits and inside.classes != outside.classes:
            raise self._error(
                f'"{id_key}" has {inside.classes} classes and "{ood_key}" has {outside.classes}.'
            )
        id_labels = self._column("id_labels", inside.n, f'cases in "{id_key}"')
        if id_labels is None:
            raise self._missing(["id_labels"])
        ood_labels = self._column("ood_labels", outside.n, f'cases in "{ood_key}"', UNLABELLED)
        self._check_numbering("id_labels", id_labels, id_key, inside)
        if ood_labels is not None:
            self._check_numbering("ood_labels", ood_labels, ood_key, outside)
        if not outside.has_logits and outside.preds.min() == 1 and inside.preds.min() == 0:
            top = max(inside.classes - 1, id_labels.max())
            if outside.preds.max() == top + 1:
                raise self._from_one(ood_key, id_key, top + 1)
        classes = max(inside.classes, outside.classes, 2)
        if inside.has_logits or outside.has_logits:
            for key, labels in (("id_labels", id_labels), ("ood_labels", ood_labels)):
                if labels is not None and labels.max() >= classes:
                    raise self._error(
                        f'"{key}" holds {labels.max()}, but there are {classes} classes. '
                        f"Number them 0 to {classes - 1}."
                    )
        named = len(np.atleast_1d(self.arrays.get("class_names", [])))
        if not inside.has_logits:
            classes = max(classes, int(id_labels.max()) + 1, named)
        both = inside.has_logits and outside.has_logits
        lineage = self._lineage(models)
        limits.MODELS.check(len(lineage.evaluated()), self.source)
        names = self._class_names(classes, first)
        self._account_for_the_rest(id_key, ood_key, inside.has_logits != outside.has_logits)
        id_more, ood_more = read_extras(self.arrays, self.source, inside.n, outside.n, classes)
        return Predictions(
            name=name,
            lineage=lineage,
            id_outputs=ClassScores(
                inside.preds, classes, inside.fetch if both else None, **id_more
            ),
            id_labels=id_labels,
            id_client=self._owners(inside.n, lineage),
            ood_outputs=ClassScores(
                outside.preds, classes, outside.fetch if both else None, **ood_more
            ),
            ood_labels=ood_labels,
            class_names=names,
            account=tuple(self.account),
        )

    def _count_from_zero(self) -> int:
        """Renumber predicted classes and labels that all start at 1. Returns where they did."""
        keys = [key for key in self.arrays if _is_output(key) or key.endswith("labels")]
        arrays = [self.arrays[key] for key in keys]
        if not keys or any(a.dtype.kind not in "iuf" or not a.size or a.ndim > 2 for a in arrays):
            return 0
        if any((array == 0).any() or (array % 1).any() for array in arrays):
            return 0
        top = max(array.max() for array in arrays)
        if top < 2 or np.size(self.arrays.get("class_names", [])) not in (0, top):
            return 0
        for key, array in zip(keys, arrays, strict=True):
            self.arrays[key] = array - (array > 0)
        text = "No label or predicted class is 0, so the classes were read as numbered from 1."
        self.account.append(Message("classes_from_one", text, count=len(keys), unit="arrays"))
        return 1

    def _check_numbering(self, key: str, labels: IntArray, of: str, outputs: ClassScores) -> None:
        """Refuse labels and outputs of which one counts from 0 and the other from 1."""
        if not (known := labels != UNLABELLED).any():
            return
        limits.CLASSES.check(int(labels.max()) + 1, f'{self.source}: "{key}"')
        if key == "ood_labels" and outputs.has_logits and labels.max() < outputs.classes:
            return  # at a new site, the first class may be absent and the last never predicted
        labels, preds = labels[known], outputs.preds[-20:, known].astype(np.int64)
        several, chance = len(np.unique(labels)) > 2, (preds == labels).mean()
        for high, low, names in ((labels, preds, (key, of)), (preds, labels, (of, key))):
            if names[0] == of and outputs.has_logits:
                continue
            beyond = high.max() > max(low.max(), 1) and (several or high.max() == 2)
            if high.min() >= 1 and beyond and (high - 1 == low).mean() > 2 * chance:
                raise self._from_one(*names, int(high.max()))

    def _from_one(self, key: str, other: str, classes: int) -> InputError:
        return self._error(
            f'the classes in "{key}" seem to start at 1, and those in "{other}" at 0. Number them '
            f"0 to {classes - 1} in both."
        )

    def _account_for_the_rest(self, id_key: str, ood_key: str, one_sided: bool) -> None:
        outputs = [key for key in self.arrays if _is_output(key)]
        unread = [key for key in self.found if key not in _KEYS]
        near = "".join(suggestion(key, set(_KEYS) - set(self.found)) for key in unread[:1])
        unread += [key for key in outputs if key not in (id_key, ood_key)]
        why = f"not used ({listing(unread)}).{near}".rstrip(".?")
        self.account.extend(left_out("unread_arrays", unread, "arrays", why))
        if one_sided:
            text = f'Only one of "{id_key}" and "{ood_key}" has scores, so neither\'s are used.'
            self.account.append(Message("classes_only", text, "caution", count=1, unit="arrays"))

    def _error(self, problem: str) -> InputError:
        return InputError(f"{self.source}: {problem}")

    def _missing(self, keys: list[str]) -> InputError:
        unknown_names = [key for key in self.found if key not in _KEYS]
        near = next((key for key in unknown_names if suggestion(key, keys)), None)
        hint = f' Is "{near}" misnamed?' if near else ""
        needs = listing(keys) if len(keys) == 1 else f"one of {listing(keys)}"
        return self._error(f"needs {needs}, but holds {listing(self.found) or 'nothing'}.{hint}")

    def _outputs(self, side: str) -> tuple[str, ClassScores]:
        keys = [f"{side}_{kind}" for kind in _KINDS]
        key = next((key for key in keys if key in self.arrays), None)
        if key is None:
            raise self._missing(keys)
        array = self.arrays[key]
        hard = key.endswith("preds")
        if array.ndim != (2 if hard else 3) or 0 in array.shape or array.shape[2:] == (1,):
            wanted = "checkpoints, cases" if hard else "checkpoints, cases, 2 or more classes"
            raise self._error(f'"{key}" has shape {array.shape}, but needs ({wanted}).')
        if hard:
            preds = whole_numbers(array, key, self.source)
            limits.CLASSES.check((largest := int(preds.max())) + 1, f'{self.source}: "{key}"')
            return key, ClassScores(preds.astype(np.min_scalar_type(largest)), largest + 1)
        self._check_finite(key, array)
        step = rounding_step(array) if array.min() >= 0 else 0.0
        odd = next((i for i, s in enumerate(array) if not_probabilities(s, step).any()), None)
        if odd is not None and key.endswith("logits"):
            return key, ClassScores.of_logits(lambda index: np.asarray(array[index]), len(array))
        if odd is not None:
            case = not_probabilities(array[odd], step).argmax()
            total = array[odd, case].sum(dtype=float)
            remedy = f'Name raw outputs or log probabilities "{key[:-5]}logits"'
            remedy = "Divide percentages by 100" if 98 < total < 102 else remedy
            raise self._error(
                f'"{key}" does not hold probabilities that sum to 1 (checkpoint {odd}, case {case} '
                f"sums to {total:.4g}). {remedy}."
            )
        self._account_for_scores(key, array, step)
        scores = ClassScores.of_logits(lambda i: log_probabilities(array[i], step), len(array))
        return key, ClassScores(scores.preds, scores.classes) if step == 1 else scores

    def _account_for_scores(self, key: str, array: np.ndarray, step: float) -> None:
        if step == 1 or key.endswith("logits"):
            held = "predicted classes, as 0 and 1" if step == 1 else "probabilities"
            text = f'"{key}" holds {held}, and was read as such.'
            self.account.append(Message("misnamed", text, "caution", count=1, unit="arrays"))
        if 0 < step < 1 and (zeros := array.size - int(np.count_nonzero(array))):
            text = f'"{key}" is rounded: {zeros:,} zeros were read as under {step / 2:g}.'
            self.account.append(Message("rounded", text, "caution", count=zeros, unit="values"))

    def _check_finite(self, key: str, array: np.ndarray) -> None:
        if array.dtype.kind not in "iuf":
            raise self._error(f'"{key}" must hold numbers, but holds {array.dtype}.')
        for index, scores in enumerate(array):
            if not np.isfinite(scores).all():
                case, column = np.argwhere(~np.isfinite(scores))[0]
                value = "NaN" if np.isnan(scores[case, column]) else "an infinite value"
                raise self._error(
                    f'"{key}" holds {value} (checkpoint {index}, case {case}). '
                    "Leave out checkpoints whose training diverged."
                )

    def _column(self, key: str, length: int, of: str, least: int = 0) -> IntArray | None:
        if key not in self.arrays:
            return None
        array = self.arrays[key]
        if array.shape not in ((length,), (length, 1)):
            raise self._error(
                f'"{key}" has shape {array.shape}, but there are {length} {of}. '
                "Outputs have the axes (checkpoints, cases, classes), and a label is one number."
            )
        return whole_numbers(array.reshape(-1), key, self.source, least).astype(np.int64)

    def _lineage(self, models: int) -> Lineage:
        client = self._column("client", models, "checkpoints", GLOBAL_CLIENT)
        rounds = self._column("round", models, "checkpoints")
        if client is None:
            return Lineage.unrelated(models)
        if rounds is None:
            if len(np.unique(client)) < models:
                raise self._error('"client" repeats, so add "round" to say which came last.')
            rounds = np.ones(models, dtype=np.int64)
        keys, counts = np.unique(np.stack([client, rounds], axis=1), axis=0, return_counts=True)
        if counts.max() > 1:
            twice, when = keys[counts.argmax()]
            raise self._error(f'"client" {twice} has more than one checkpoint in "round" {when}.')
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

    def _class_names(self, classes: int, first: int) -> list[str]:
        given = np.atleast_1d(self.arrays.get("class_names", np.arange(classes) + first)).astype(
            str
        )
        if given.shape != (classes,) or len(set(given)) != classes:
            raise self._error(f'"class_names" needs {classes} different names.')
        return [str(name) for name in given]
