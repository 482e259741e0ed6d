"""A hospital's summary, and a network's result, for a terminal."""

from collections.abc import Sequence

import pandas as pd

from fedgauge.assessment.network.pooling import metric_named
from fedgauge.assessment.network.summary import Summary
from fedgauge.disclosure.gate import contents_in
from fedgauge.records import Json
from fedgauge.report.text import bullet, printable

_MOST_SITES = 30  # that are listed unless the whole table is asked for

_WITH_NOISE = (
    "Every figure that uses outcomes carries noise, and so does the verdict. Someone who knew all "
    "the other patients could guess one patient's outcome at most 7 times in 10, where a coin "
    "is right 5 times in 10. Each different summary of the same patients reveals a little more, so "
    "share just one."
)
_EXACT = (
    "The figures are EXACT, with no noise. Someone who knew the other patients, or who had an "
    "earlier summary, could work out one patient's outcome. Share it only as has been agreed."
)


def contents_in_words(file: str, summary: Summary) -> str:
    """Say what a summary holds, so that a data protection officer can approve it."""
    groups = dict.fromkeys(name for model in summary.models.values() for name in model.groups)
    named = [f"The hospital: {summary.site}"]
    named += [f"The plan's {name}: {text}" for name, text in summary.terms.items()]
    if groups:
        named.append(f"The groups: {'; '.join(groups)}")
    protection = [
        "It holds no row and no id. Figures that use no outcome, such as the share of patients who "
        "are flagged, are exact.",
        _EXACT if summary.exact else _WITH_NOISE,
    ]
    lines = [f"Wrote {file}, a summary of {summary.n:,} patients. Its verdict: {summary.verdict}."]
    if summary.verdict == "check_data":
        lines.append("The data look broken, so mend them and summarise again before you send it.")
    sections = {
        "What it holds:": contents_in(summary),
        "What it names:": named,
        "How patients are protected:": protection,
    }
    for heading, items in sections.items():
        lines += ["", heading, *map(bullet, items)]
    lines += [
        "",
        "It is plain text, which you can read. For your own exact report, use validate or assess.",
    ]
    return printable("\n".join(lines))


def tables(sites: Sequence[Json], pooled: Sequence[Json], outcome_type: str, in_full: bool) -> str:
    """The pooled figures, and each hospital's verdict."""
    lines = []
    if pooled:
        table = pd.DataFrame(_pooled_row(entry, outcome_type) for entry in pooled)
        shown = table if table.model.nunique() > 1 else table.drop(columns="model")
        lines += ["", shown.to_string(index=False)]
    if in_full or len(sites) <= _MOST_SITES:
        table = pd.DataFrame(sites)[["site", "n", "n_labelled", "verdict"]]
        names = ["hospital", "patients", "labelled", "verdict"]
        lines += ["", table.set_axis(names, axis=1).to_string(index=False)]
    return printable("\n" + "\n".join(lines))


def _pooled_row(entry: Json, outcome_type: str) -> Json:
    metric = metric_named(entry["metric"], outcome_type)

    def between(low: float | None, high: float) -> str:
        return "-" if low is None else f"{metric.format(low)} to {metric.format(high)}"

    return {
        "model": entry["model"],
        "metric": metric.name,
        "pooled": metric.format(entry["estimate"]),
        "interval": between(entry["low"], entry["high"]),
        "a new hospital": between(entry["new_site_low"], entry["new_site_high"]),
        "I²": "-" if entry["i2"] is None else f"{entry['i2']:.0%}",
        "hospitals": entry["n_sites"],
    }
