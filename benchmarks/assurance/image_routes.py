"""The routes for images, on the predictions that `make bench-data` keeps.

These use the constants of `auto` as shipped, which were fitted on the same tasks without the
planted shortcuts. `make bench-estimators` gives the figures with each task left out of the fit.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import fedgauge
from benchmarks.assurance import trials
from benchmarks.assurance.trials import just_missed
from benchmarks.shifts import SAME, Run


def _predictions(run: Run, target: str) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """A predictions file's arrays with the default second opinion, and the target's labels."""
    arrays = dict(np.load(run.folder / f"{target}.npz"))
    arrays.pop("ood_images", None)
    opinions = np.load(run.folder / "opinions.npz")
    for side, name in (("id", "validation"), ("ood", target)):
        arrays[f"{side}_features"] = opinions[f"descriptors/features/{name}"]
        if f"descriptors/logits/{name}" in opinions:
            arrays[f"{side}_auxiliary_logits"] = opinions[f"descriptors/logits/{name}"]
    return arrays, arrays.pop("ood_labels")


def image_trials(run: Run, folder: Path) -> Iterator[dict]:
    """Estimate at each target with no labels, with the class distribution, and with an audit."""
    for target in run.targets:
        arrays, labels = _predictions(run, target)
        logits = arrays["ood_logits"][-1]
        truth = {"accuracy": float((logits.argmax(axis=1) == labels).mean())}
        minimum = just_missed(truth, "accuracy")
        ways: dict[str, dict] = {
            "none": {},
            "class distribution": {"class_prior": _shares(labels, logits.shape[1])},
        }
        if len(labels) > 1.5 * trials.AUDIT:
            np.savez(folder / "predictions.npz", **arrays)
            sheet = fedgauge.sample(folder / "predictions.npz", n=trials.AUDIT)
            names = arrays.get("class_names", np.arange(logits.shape[1]))
            sheet["label"] = names[labels[sheet.row.astype(int) - 1]]
            ways["audit"] = {"labels": sheet}
        fault = "a planted shortcut" if run.shortcut and target != SAME else ""
        for way, options in ways.items():
            table = fedgauge.estimate(arrays, minimum=minimum, **options)
            last_model = table[table.model == table.model.iloc[-1]]
            for record in trials.records(last_model, table.attrs["verdict"], minimum, truth):
                yield record | {"scope": "site", "labels": way, "fault": fault, "target": target}


def _shares(labels: np.ndarray, classes: int) -> list[float]:
    return (np.bincount(labels, minlength=classes) / len(labels)).tolist()
