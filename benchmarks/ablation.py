"""`python -m benchmarks.ablation`: does a classifier's `auto` need each constant and override?

Each is taken out in turn, the rest are refitted, and each task is scored with a fit that left it
out. A term is *needed* if taking it out makes any figure worse, in any setting, by more than that
figure's `TOLERANCES`. A *setting* is a kind of site, evidence, metric and class distribution, with
at least `_FEWEST_SHIFTS` shifts.

Backward elimination follows. The terms are tried from the least harmful, and each stays out if the
estimator without it, and without those already out, is still within the tolerances of the whole
estimator. Small losses therefore cannot add up. This repeats until no term can go.
"""

import argparse
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

from benchmarks import refit
from benchmarks.image_sets import MEDICAL, SAME_REMIXED, SHORTCUT, SOURCE_MIX
from benchmarks.shifts import SAME
from benchmarks.summaries import show
from fedgauge.estimators.classifier import blend
from fedgauge.metrics.intervals import LEVEL

TERMS = (*blend.Gate._fields, *blend.Widths._fields, *blend.OVERRIDES)

# By figure: how many points, and what share of its value, it may worsen by. The larger applies.
# These were set by judgement, before any term had been taken out.
TOLERANCES = {
    "mae": (0.5, 0.05),
    "coverage_shortfall": (3, 0),  # how far the coverage is below 90%
    "width": (2, 0.1),
    "too_hopeful": (1, 0),  # the truth is over 10 points below `future_low`
    "false_pass": (1, 0),  # it is over 3 points below, and the site is not called new
    "misrecognised": (2, 0),  # another source is not called new, or the same source is
}
_FEWEST_SHIFTS = 50
_SETTING = ["site", "opinion", "metrics", "class_mix"]

Figures = Callable[[frozenset[str]], pd.DataFrame]  # from the terms taken out to `figures_without`


def with_settings(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of `refit.candidates_table` that are judged, with the columns of their setting."""
    rows = table[(table.kind != SOURCE_MIX) & refit.has_estimate(table)]
    is_same_source = rows.kind.isin([SAME, SAME_REMIXED])
    site = pd.Series("other source", rows.index).mask(rows.recipe == SHORTCUT, SHORTCUT)
    site = site.mask(rows.group != MEDICAL, "not medical").mask(is_same_source, "same source")
    rows = rows.assign(
        site=site,
        opinion=np.where(rows.alone, "no second opinion", "second opinion"),
        metrics=rows.family,
        class_mix=np.where(rows.prior == "none", "not stated", "stated"),
    )
    text = rows.select_dtypes(exclude="number")
    return rows.astype(dict.fromkeys(text, "category"))  # for speed


def figures_without(rows: pd.DataFrame, without: frozenset[str]) -> pd.DataFrame:
    """Each setting's figures in points, with each task left out of its fit. Lower is better."""
    tasks = rows.task.unique()
    fit = joblib.delayed(refit.fit)
    fits = joblib.Parallel(-1)(fit(rows[rows.task != task], without) for task in tasks)
    rows = pd.concat(
        refit.estimated(rows[rows.task == task], fitted, without)
        for task, fitted in zip(tasks, fits, strict=True)
    )
    is_called_new = rows.newness > 0.5
    columns = {
        "mae": (rows.estimate - rows.truth).abs(),
        "coverage_shortfall": LEVEL - rows.truth.between(rows.low, rows.high),
        "width": rows.high - rows.low,
        "too_hopeful": rows.truth < rows.future_low - 0.1,
        "false_pass": (rows.truth < rows.future_low - 0.03) & ~is_called_new,
        "misrecognised": is_called_new == (rows.site == "same source"),
    }
    shifts = rows.assign(**columns).groupby([*_SETTING, "name"])[list(columns)].mean()
    settings = shifts.groupby(_SETTING)
    return 100 * settings.mean()[settings.size() >= _FEWEST_SHIFTS].clip(lower=0)


def worst_loss(whole: pd.DataFrame, reduced: pd.DataFrame) -> dict:
    """The figure that worsens most. Its `harm` is in tolerances, so over 1 means needed."""
    allowed = pd.DataFrame(
        {
            name: np.maximum(points, share * whole[name])
            for name, (points, share) in TOLERANCES.items()
        }
    )
    harm = ((reduced - whole) / allowed).stack()
    place = harm.idxmax()
    *setting, figure = place
    return {
        "harm": harm[place],
        "figure": figure,
        "with": whole.stack()[place],
        "without": reduced.stack()[place],
        "setting": ", ".join(setting),
    }


def losses(figures: Figures, terms: list[str], already_out: frozenset[str]) -> pd.DataFrame:
    """The `worst_loss` from taking out each term as well, the least harmful first."""
    whole = figures(frozenset())
    by_term = {term: worst_loss(whole, figures(already_out | {term})) for term in terms}
    return pd.DataFrame(by_term.values(), index=terms).sort_values("harm", kind="stable")


def eliminate(figures: Figures, terms: list[str]) -> list[str]:
    """Return the terms that can go together, in the order in which they went."""
    whole = figures(frozenset())
    out: list[str] = []
    while remaining := [term for term in terms if term not in out]:
        by_harm = losses(figures, remaining, frozenset(out))
        dispensable = by_harm.index[by_harm.harm <= 1]
        if dispensable.empty:
            break
        for term in dispensable:
            if worst_loss(whole, figures(frozenset([*out, term])))["harm"] <= 1:
                out.append(term)
                print(f"Taking out {term}", file=sys.stderr)
    return out


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--table", type=Path, help="a Parquet file in which to keep the candidates between runs"
    )
    path = parser.parse_args().table
    table = pd.read_parquet(path) if path and path.exists() else refit.candidates_table()
    if path and not path.exists():
        table.to_parquet(path)
    rows = with_settings(table)
    figures = cache(lambda without: figures_without(rows, without))

    show({"The whole estimator": figures(frozenset())})
    show({"Each term taken out alone": losses(figures, list(TERMS), frozenset())})
    out = eliminate(figures, list(TERMS))
    print(f"\nNot needed: {', '.join(out) or 'none'}")
    if out:
        kept = [term for term in TERMS if term not in out]
        show({"The estimator without those": figures(frozenset(out))})
        show({"Each other term taken out as well": losses(figures, kept, frozenset(out))})


if __name__ == "__main__":
    main()
