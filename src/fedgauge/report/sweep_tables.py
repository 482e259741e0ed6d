"""The papers' tables over a sweep's runs: mean ± SD over seeds, in CSV, Markdown and LaTeX."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from fedgauge.store.spreadsheets import to_csv


@dataclass(frozen=True)
class Recipe:
    """How to make one summary table from the runs of a sweep.

    Attributes
    ----------
    title : str
    source : str
        The table of each run to read, as "track/name".
    rows : tuple of str
        The columns that identify a row of the summary, besides the sweep's setting.
    figures : tuple of str
        The columns to average over seeds.
    only : str
        A `DataFrame.query` that selects the rows to use. If it is empty, all are used.
    """

    title: str
    source: str
    rows: tuple[str, ...]
    figures: tuple[str, ...]
    only: str = ""


_OFA_METRICS = ("auc", "raw_specificity", "raw_sensitivity")
RECIPES = {
    "errors": Recipe(
        "Error in accuracy (FedAgree, Tables 2 and 3)",
        "images/errors_by_site",
        ("site", "estimator"),
        ("mae", "global_mae", "coverage"),
    ),
    "fit": Recipe(
        "R² of the agreement line (FedAgree, Tables 4 and 5)",
        "images/errors_by_site",
        ("site", "estimator"),
        ("r2",),
    ),
    "accuracy": Recipe(
        "The global model at outside sites",
        "images/site_performance",
        ("site", "metric"),
        ("value",),
        "rows == 'outside' and model == 'global' and metric in ['accuracy', 'balanced_accuracy']",
    ),
    "sites": Recipe(
        "Each federation site's test rows (OFA, Table 2)",
        "ehr/site_performance",
        ("site", "model"),
        _OFA_METRICS,
        "rows == 'test'",
    ),
    "models": Recipe(
        "Mean over sites (OFA, Tables 2 and 3)",
        "ehr/model_comparison",
        ("rows", "model"),
        _OFA_METRICS,
    ),
    "estimators": Recipe(
        "Error in AUC (OFA, Table 4)",
        "ehr/estimator_errors",
        ("estimator",),
        ("mae", "delta_auc", "r2", "oss", "coverage"),
    ),
    "factors": Recipe("OFA's factors (OFA, Table 5)", "ehr/ofa_factors", ("factors",), ("r2",)),
}

# Values from the papers, in percent. The keys are the name of a recipe, then a row's labels joined
# with "/", and then the name of a figure.
Published = Mapping[str, Mapping[str, Mapping[str, float | str]]]


def files(tables: Mapping[str, list[pd.DataFrame]], published: Published) -> dict[str, str]:
    """Write each of `RECIPES` that the sweep has data for, in all three formats.

    Parameters
    ----------
    tables : mapping
        For each "track/name", that table from every run, with the columns `setting` and
        `simulated`.
    published : Published
        Values to show beside ours.

    Returns
    -------
    dict of str
        The text of each file, by its name.
    """
    texts = {}
    for name, recipe in RECIPES.items():
        if recipe.source not in tables:
            continue
        runs = pd.concat(tables[recipe.source], ignore_index=True)
        selected = runs.query(recipe.only) if recipe.only else runs
        summary = summarise(selected, recipe, published.get(name, {}))
        title = f"{recipe.title}, in percent"
        if summary.empty:
            title += " (no run gave these figures, as happens with too few labelled outside sites)"
        if runs.simulated.any():
            title += ", on simulated data"
        cells = _cells(summary, recipe)
        texts[f"{name}.csv"] = to_csv(summary)
        texts[f"{name}.md"] = _markdown(title, cells)
        texts[f"{name}.tex"] = _latex(title, cells)
    return texts


def summarise(
    runs: pd.DataFrame, recipe: Recipe, published: Mapping[str, Mapping[str, float | str]]
) -> pd.DataFrame:
    """Compute each figure's mean and standard deviation over seeds, beside any published value."""
    keys = ["setting", *recipe.rows]
    groups = runs.dropna(subset=list(recipe.figures), how="all").groupby(keys, sort=False)
    summary = pd.DataFrame({"seeds": groups.size(), "simulated": groups.simulated.any()})
    row_names = ["/".join(str(label) for label in labels) for labels in summary.index]
    for figure in recipe.figures:
        summary[f"{figure}_mean"] = groups[figure].mean()
        summary[f"{figure}_sd"] = groups[figure].std()
        from_paper = [published.get(row, {}).get(figure, "") for row in row_names]
        if any(from_paper):
            summary[f"{figure}_published_percent"] = [str(value) for value in from_paper]
    return summary.reset_index()


def _cells(summary: pd.DataFrame, recipe: Recipe) -> list[list[str]]:
    """Format a summary as rows of text. The first row is the header."""
    columns = {}
    for name in ("setting", *recipe.rows, "seeds"):
        columns[name] = [str(value) for value in summary[name]]
    for figure in recipe.figures:
        pairs = zip(summary[f"{figure}_mean"], summary[f"{figure}_sd"], strict=True)
        columns[figure] = [_mean_and_sd(mean, sd) for mean, sd in pairs]
        if f"{figure}_published_percent" in summary:
            columns[f"{figure}, published"] = list(summary[f"{figure}_published_percent"])
    body = [list(row) for row in zip(*columns.values(), strict=True)]
    return [list(columns), *body]


def _mean_and_sd(mean: float, sd: float) -> str:
    if math.isnan(mean):
        return "–"
    if math.isnan(sd):
        return f"{100 * mean:.2f}"
    return f"{100 * mean:.2f} ± {100 * sd:.2f}"


def _markdown(title: str, cells: list[list[str]]) -> str:
    header, *body = [_markdown_row(row) for row in cells]
    rule = "|---" * len(cells[0]) + "|"
    return "\n".join([f"## {title}", "", header, rule, *body, ""])


def _markdown_row(row: list[str]) -> str:
    on_one_line = [" ".join(cell.split()) for cell in row]
    escaped = [re.sub(r"([\\|<>*`\[\]&])", r"\\\1", cell) for cell in on_one_line]
    return f"| {' | '.join(escaped)} |"


_LATEX_ESCAPES = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        "±": r"$\pm$",
        "²": r"$^2$",
        "–": "--",
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
    }
)


def _latex(title: str, cells: list[list[str]]) -> str:
    header, *body = [_latex_row(row) for row in cells]
    lines = [
        r"\begin{table}",
        r"\caption{" + title.translate(_LATEX_ESCAPES) + "}",
        r"\begin{tabular}{" + "l" * len(cells[0]) + "}",
        r"\hline",
        header,
        r"\hline",
        *body,
        r"\hline",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _latex_row(row: list[str]) -> str:
    return " & ".join(cell.translate(_LATEX_ESCAPES) for cell in row) + r" \\"
