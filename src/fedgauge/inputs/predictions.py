"""Reading and checking a predictions file."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fedgauge.errors import InputError, listing, suggestion
from fedgauge.estimators.classifier.lineage import GLOBAL_CLIENT, Lineage
from fedgauge.inputs.npz import read_npz, whole_numbers
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.records import Arrays, FloatArray, IntArray
from fedgauge.scores import ClassScores

_KINDS = ("logits", "probs", "preds")
_KEYS = [f"{side}_{kind}" for side in ("id", "ood") for kind in (*_KINDS, "labels")]
_KEYS += ["client", "round", "id_client", "class_names"]
_MOST_CLASSES = 100_000
_LEAST_PROBABILITY = 1e-30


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


def read_predictions(given: str | PathLike[str] | Mapping[str, Any]) -> Predictions:
    if isinstance(given, str | PathLike):
        arrays, found = read_npz(Path(given), _KEYS)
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
    return _Reader(arrays, [str(key) for key in given], "predictions").read("target")


@dataclass(frozen=True)
class _Reader:
    arrays: Arrays
    found: list[str]
    source: str

    def read(self, name: str) -> Predictions:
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
        if classes > _MOST_CLASSES:
            raise self._error(f"a class is numbered {classes - 1}. Number the classes from 0.")
        both = inside.has_logits and outside.has_logits
        lineage = self._lineage(models)
        return Predictions(
            name=name,
            lineage=lineage,
            id_outputs=ClassScores(inside.preds, classes, inside.fetch if both else None),
            id_labels=id_labels,
            id_client=self._owners(inside.n, lineage),
            ood_outputs=ClassScores(outside.preds, classes, outside.fetch if both else None),
            ood_labels=ood_labels,
            class_names=self._class_names(classes),
        )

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
            largest = int(preds.max())
            return key, ClassScores(preds.astype(np.min_scalar_type(largest)), largest + 1)
        self._check_scores(key, array)

        def fetch(index: int) -> FloatArray:
            if key.endswith("logits"):
                return np.asarray(array[index])
            return np.log(np.maximum(array[index].astype(np.float64), _LEAST_PROBABILITY))

        return key, ClassScores.of_logits(fetch, len(array))

    def _check_scores(self, key: str, array: np.ndarray) -> None:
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
            if key.endswith("probs"):
                odd = (scores < 0).any(axis=1) | (abs(scores.sum(axis=1, dtype=float) - 1) > 0.02)
                if odd.any():
                    raise self._error(
                        f'"{key}" does not hold probabilities that sum to 1 (checkpoint {index}, '
                        f'case {odd.argmax()}). Name raw outputs "{key[:-5]}logits".'
                    )

    def _column(self, key: str, length: int, of: str, least: int = 0) -> IntArray | None:
        if key not in self.arrays:
            return None
        array = self.arrays[key]
        if array.shape not in ((length,), (length, 1)):
            raise self._error(f'"{key}" has shape {array.shape}, but there are {length} {of}.')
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

    def _class_names(self, classes: int) -> list[str]:
        given = np.atleast_1d(self.arrays.get("class_names", np.arange(classes))).astype(str)
        if given.shape != (classes,) or len(set(given)) != classes:
            raise self._error(f'"class_names" needs {classes} different names.')
        return [str(name) for name in given]
