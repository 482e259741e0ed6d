"""The image benchmark's rows, boiled down to the tables that docs/accuracy.md quotes."""

import pandas as pd

from benchmarks.image_sets import MEDICAL, NATURAL, PUBLIC, SHORTCUT
from benchmarks.shifts import RANDOM_MARK, SAME
from benchmarks.summaries import Tables
from fedgauge.estimators.results import GLOBAL

_PRODUCT = ["default", "foundation"]


def figures(rows: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """In points. Each shift counts once; `too_hopeful` is a truth 10 points under `future_low`."""
    columns = {
        "mae": (rows.estimate - rows.truth).abs(),
        "coverage": rows.truth.between(rows.low, rows.high),
        "width": rows.high - rows.low,
        "too_hopeful": rows.truth < rows.future_low - 0.1,
    }
    shifts = rows.assign(**columns).groupby([*by, "name"])[list(columns)].mean().groupby(by)
    return (100 * shifts.mean()).assign(shifts=shifts.size())


def _with_origin(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of the judged models, with where each model is from as its `origin`."""
    rows = rows[(rows.model == GLOBAL) | (rows.group == PUBLIC)]
    origin = rows.group.mask(rows.group == MEDICAL, "federation")
    origin = origin.mask(rows.recipe.str.startswith("other"), "other model")
    origin = origin.mask(rows.recipe == SHORTCUT, SHORTCUT)
    is_same_source = rows.name.str.contains(f"/{SAME}+{RANDOM_MARK}", regex=False)
    return rows.assign(origin=origin.mask(is_same_source, "shortcut, at its own source"))


def of_images(auto: pd.DataFrame, published: pd.DataFrame, audits: pd.DataFrame) -> Tables:
    """Summarise the rows that `benchmarks.estimators.image_rows` gives."""
    auto, published = _with_origin(auto), _with_origin(published)
    accuracy = auto[auto.metric == "accuracy"]
    published = published[published.metric == "accuracy"]
    medical = accuracy[accuracy.group == MEDICAL]
    natural = medical[medical.kind == NATURAL]
    default = natural[natural.evidence == "default"]
    federated = medical[medical.origin == "federation"]
    others = auto[(auto.origin == "federation") & (auto.evidence == "default")]
    others = others[(others.metric != "accuracy") & others.kind.isin([NATURAL, SAME])]
    others = others.assign(metric=others.metric.str.replace("^recall_.*", "recall", regex=True))
    by_size = ["recipe", "n_labelled"]
    alone = figures(audits.assign(estimate=audits.alone), by_size).mae
    is_novel = medical.newness > 0.5
    truths = natural.drop_duplicates("name").pivot_table("truth", "task", "recipe")
    return {
        "Natural medical shifts": figures(natural, ["origin", "prior", "evidence"]),
        "By task": figures(default, ["origin", "prior", "task"]),
        "By recipe": figures(default, ["prior", "recipe"]),
        "The published estimators' MAE": figures(published, ["estimator", "origin"]).mae.unstack(),
        "The same on the federations, by task": figures(
            published[published.origin == "federation"], ["estimator", "task"]
        ).mae.unstack(),
        "Every kind of medical shift": figures(
            federated[federated.evidence.isin(_PRODUCT)], ["kind", "prior", "evidence"]
        ),
        "Called novel (%)": 100
        * is_novel.groupby([medical.origin, medical.evidence, medical.kind]).mean().unstack(),
        "Other metrics": figures(others, ["kind", "metric", "prior"]),
        "Audits": figures(audits, by_size).assign(alone=alone, ratio=lambda t: t.mae / alone),
        "Digits and the public files": figures(
            accuracy[accuracy.group != MEDICAL], ["group", "prior", "evidence"]
        ),
        "Accuracy at outside sites": 100 * truths,
    }
