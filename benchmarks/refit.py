"""Fit the constants of `auto` for images, on the public files and the development shifts."""

from dataclasses import asdict, fields
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from scipy import optimize

from benchmarks.image_sets import DEVELOPMENT, PUBLIC, ImageSet, image_sets
from fedgauge.api.estimation import ensemble_of
from fedgauge.estimators.classifier import blend, constants
from fedgauge.estimators.classifier.auto import model_candidates
from fedgauge.estimators.classifier.ensemble import EnsembleOutput
from fedgauge.estimators.classifier.shift import Shift
from fedgauge.inputs.predictions import read_predictions
from fedgauge.metrics.definitions import class_metrics, measure

Constants = tuple[tuple[float, ...], dict[str, tuple[float, ...]]]

# The gate is drawn towards a gentle slope: a few dozen shifts would otherwise make it a step.
_GATE_START, _GATE_PENALTY = np.array([0, 2, 0.3]), 0.06
# Without a prior each side aims beyond 95%, since those errors have long tails and a fit covers
# its own sets better than new ones.
_QUANTILES = {"free": 0.98, "prior": 0.945}
_WIDTHS_START, _WIDTHS_PENALTY = np.array([0.02, 0.1, 0.3, 0.5]), 2e-4


def classes_only(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    hard = {f"{side}_preds": arrays[f"{side}_logits"].argmax(axis=2) for side in ("id", "ood")}
    return hard | {key: array for key, array in arrays.items() if not key.endswith("_logits")}


def _rows(found: ImageSet, logits: bool) -> list[dict]:
    arrays = dict(np.load(found.path))
    given, rows = read_predictions(arrays if logits else classes_only(arrays)), []
    ensemble, target, names = ensemble_of(given), given.ood_outputs, given.class_names
    output = EnsembleOutput.of(target, ensemble.members)
    for prior, shares in found.priors(given.ood_labels, len(names)).items():
        shift = Shift.of(ensemble, output, shares)
        for model, index in given.lineage.evaluated().items():
            decisions, metrics = target.decisions(index), class_metrics(names, logits)
            truth = measure(metrics, decisions, given.ood_labels, min_cell=10)
            candidates = model_candidates(ensemble, shift, decisions, model, names).candidates
            for metric in metrics:
                about = {
                    "group": found.group,
                    "run": found.run,
                    "set": found.name,
                    "prior": prior,
                    "mode": blend.mode(shares is not None, logits),
                }
                rows.append(
                    about
                    | {"family": metric.family, "truth": truth[metric.name]}
                    | asdict(candidates[metric.name])
                )
    return rows


def candidates_table() -> pd.DataFrame:
    """A row for each set, prior, model and metric. Every set weighs the same."""
    parts = joblib.Parallel(-1)(
        joblib.delayed(_rows)(found, logits)
        for found in image_sets(PUBLIC, DEVELOPMENT)
        for logits in (True, False)
    )
    table = pd.DataFrame([row for part in parts for row in part]).dropna(subset=["truth", "plain"])
    return table.assign(
        weight=1 / table.groupby(["set", "mode", "prior", "family"]).truth.transform("size")
    )


def as_candidates(table: pd.DataFrame) -> blend.Candidates:
    return blend.Candidates(*(table[field.name].to_numpy() for field in fields(blend.Candidates)))


def fit(table: pd.DataFrame) -> Constants:
    gate, widths = _fit_gate(table[(table.family == "accuracy") & (table["mode"] == "free")]), {}
    for (family, mode), rows in table.groupby(["family", "mode"]):
        for name, side in (("low", -1), ("high", 1)):
            widths[f"{family}.{mode}.{name}"] = _fit_widths(
                rows, gate, side, _QUANTILES[mode.removesuffix("_votes")]
            )
    for key in [key for key in widths if key.startswith("accuracy") and "votes" not in key]:
        # Only one run has two classes, which is too few: AUC is allowed twice accuracy's, or more.
        own = key.replace("accuracy", "auc")
        widths[own] = tuple(
            max(2 * a, b) for a, b in zip(widths[key], widths.get(own, widths[key]), strict=True)
        )
    return gate, widths


def _fit_gate(rows: pd.DataFrame) -> tuple[float, ...]:
    c, root_weight = as_candidates(rows), np.sqrt(rows.weight.to_numpy())

    def residuals(gate: np.ndarray) -> np.ndarray:
        error = blend.blended(c, gate) - rows.truth.to_numpy()
        absolute = error / (error**2 + 0.02**2) ** 0.25  # its square is nearly |error|
        return np.concatenate([root_weight * absolute, _GATE_PENALTY * (gate - _GATE_START)])

    return tuple(optimize.least_squares(residuals, _GATE_START).x.round(3).tolist())


def _fit_widths(
    rows: pd.DataFrame, gate: tuple[float, ...], side: int, quantile: float
) -> tuple[float, ...]:
    """Quantile regression of the error on one side, with no negative width."""
    c = as_candidates(rows)
    estimate = blend.blended(c, gate)
    error = side * (rows.truth.to_numpy() - estimate)
    weight = rows.weight.to_numpy() / rows.weight.sum()

    def loss(widths: np.ndarray) -> float:
        miss = error - blend.margin(c, estimate, side, widths, c.variance)
        pinball = (quantile - 0.5) * miss + np.hypot(miss, 0.002) / 2
        return 100 * (
            weight @ pinball + _WIDTHS_PENALTY * ((widths / _WIDTHS_START - 1) ** 2).sum()
        )

    best = optimize.minimize(loss, _WIDTHS_START, bounds=[(0, None)] * len(_WIDTHS_START))
    return tuple(best.x.round(3).tolist())


def main() -> None:
    gate, widths = fit(candidates_table())
    lines = [f'"""{constants.__doc__}"""', "", f"GATE = {gate}"]
    lines += ["WIDTHS = {", *(f'    "{key}": {value},' for key, value in widths.items()), "}", ""]
    Path(constants.__file__).write_text("\n".join(lines))


if __name__ == "__main__":
    main()
