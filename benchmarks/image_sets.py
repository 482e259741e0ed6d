"""The shifts that image estimators are measured on, and what an estimator may be given of each."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.places import data_folder
from benchmarks.shifts import DIGITS, SAME, Run, runs
from fedgauge.inputs.predictions import Predictions, read_predictions
from fedgauge.inputs.splits import resample_classes
from fedgauge.records import derive_seed

MEDICAL, PUBLIC = "medical", "public files"
NATURAL, REMIXED, SOURCE_MIX = "natural", "natural, other mix", "natural, source's mix"
SHORTCUT = "shortcut"  # the recipe whose source has a planted mark
SAME_REMIXED = "same, other mix"
_FEWEST_CASES = 50
_PUBLIC_TASKS = {"ham": "dermoscopy", "mnist": DIGITS, "digit": DIGITS}  # the rest are of objects

# By name: the encoders whose probes give a second opinion, and the one whose features are seen.
EVIDENCE = {
    "classes alone": ((), None),
    "logits": ((), None),
    "logits and features": ((), "descriptors"),
    "logits and auxiliary logits": (("foundation",), None),
    "default": (("descriptors",), "descriptors"),
    "foundation": (("descriptors", "foundation"), "foundation"),
}


@dataclass(frozen=True)
class ImageSet:
    group: str
    task: str  # sets of one task are left out of a fit together
    recipe: str
    kind: str
    name: str
    given: Predictions
    opinions: dict[str, np.ndarray]  # as benchmarks.opinions names them, by "id" and "ood"

    def priors(self) -> dict[str, np.ndarray | None]:
        """None, the true class mix, and a rough one: each share off by exp(N(0, 0.25²))."""
        labels, classes = self.given.ood_labels, len(self.given.class_names)
        true = np.bincount(labels, minlength=classes) / len(labels)
        rough = true * np.random.default_rng(derive_seed(self.name)).lognormal(0, 0.25, classes)
        return {"none": None, "true": true, "rough": rough / rough.sum()}

    def evidence(self) -> Iterator[tuple[str, Predictions]]:
        for name, (probes, seen) in EVIDENCE.items():
            if any(e and f"{e}/features/id" not in self.opinions for e in (*probes, seen)):
                continue
            outputs = {}
            for side in ("id", "ood"):
                logits = (self.opinions.get(f"{encoder}/logits/{side}") for encoder in probes)
                scores = getattr(self.given, f"{side}_outputs")
                outputs[f"{side}_outputs"] = replace(
                    scores,
                    fetch=None if name == "classes alone" else scores.fetch,
                    auxiliary=tuple(each for each in logits if each is not None),
                    features=self.opinions.get(f"{seen}/features/{side}"),
                )
            yield name, replace(self.given, **outputs)


def origins() -> list[Run | Path]:
    """Each has its own sets, so that a worker reads only its share."""
    for run in runs():
        if not (run.folder / "opinions.npz").exists():
            sys.exit(f"{run.folder} is missing or unfinished. Run make bench-data.")
    return [*runs(), *sorted((data_folder() / "predictions").glob("*.npz"))]


def sets_of(origin: Run | Path) -> Iterator[ImageSet]:
    if isinstance(origin, Path):
        task = next(
            (task for word, task in _PUBLIC_TASKS.items() if word in origin.stem), "objects"
        )
        yield ImageSet(PUBLIC, task, "", NATURAL, origin.stem, read_predictions(origin), {})
        return
    about = DIGITS if origin.task == DIGITS else MEDICAL, origin.task, origin.recipe
    stored = dict(np.load(origin.folder / "opinions.npz"))
    for target in origin.targets:
        whole = read_predictions(origin.folder / f"{target}.npz")
        for number, (kind, rows) in enumerate(_samples(whole, f"{origin.name}/{target}")):
            opinions = {}
            for key in (key.removesuffix("validation") for key in stored if "validation" in key):
                opinions[f"{key}id"] = stored[f"{key}validation"]
                opinions[f"{key}ood"] = stored[key + target][rows]
            cases = whole.ood_outputs.cases(rows)
            given = replace(whole, ood_outputs=cases, ood_labels=whole.ood_labels[rows])
            if len(rows) >= _FEWEST_CASES:
                yield ImageSet(*about, kind, f"{origin.name}/{target}/{number}", given, opinions)


def _samples(whole: Predictions, name: str) -> Iterator[tuple[str, np.ndarray]]:
    """The target as it is, then resampled. Another mix scales each share by exp(N(0, 0.8²))."""
    labels, classes, same = whole.ood_labels, len(whole.class_names), whole.name == SAME
    rng, counts = np.random.default_rng(derive_seed(name)), np.bincount(labels, minlength=classes)
    yield SAME if same else NATURAL, np.arange(len(labels))
    mixes = [counts * rng.lognormal(0, 0.8, classes) for _ in range(2)]
    kinds = (SAME_REMIXED, SAME_REMIXED) if same else (REMIXED, SOURCE_MIX)
    mixes[1] = mixes[1] if same else np.bincount(whole.id_labels, minlength=classes)
    for kind, shares in zip(kinds, mixes, strict=True):
        yield kind, resample_classes(labels, shares / shares.sum(), rng.integers(2**31))
