"""Results for a terminal, and as JSON."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from itertools import compress

import pandas as pd

from fedgauge.assessment.several import already_said
from fedgauge.estimators.results import FIGURES, GLOBAL
from fedgauge.metrics.alerts import AT_A_THRESHOLD
from fedgauge.metrics.registry import METRICS
from fedgauge.records import Json, plain

_MARKS = {
    "[1]": "The period was too small to decide, and was judged together with earlier ones.",
    "[2]": "The risks were clearly wrong in that period.",
}
_HEADLINE_METRICS = ("auc", "accuracy")
_DECIMALS = {
    metric.name: metric.digits
    for metric in (*METRICS, *AT_A_THRESHOLD)
    if metric.scale != "proportion"
}
_DECIMALS["brier"] = 3
_ALWAYS_PERCENT = ("r2", "oss")


def records(results: pd.DataFrame) -> list[Json]:
    """Turn a table into a dict for each row, with None where a value is missing."""
    return list(plain(results.astype(object).where(results.notna(), None).to_dict("records")))


def printable(text: str) -> str:
    """Replace the control characters with which users' text could steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in text)


def bullet(text: str) -> str:
    """Wrap a text as one item of a list."""
    wrapped = textwrap.fill(
        text,
        100,
        initial_indent="- ",
        subsequent_indent="  ",
        break_on_hyphens=False,
        break_long_words=False,
    )
    return printable(wrapped)


def verdict(
    overall: str,
    scorecard: Sequence[Json],
    reasons: Sequence[str],
    checks: Sequence[Json],
    verdicts: Mapping[str, str] = {},
) -> str:
    """The verdict, any models' or findings' own, the scorecard, and all that it does not say."""
    said = already_said((entry["model"], entry["message"]) for entry in scorecard)
    further = [reason for reason in reasons if reason not in said]
    kinds = dict.fromkeys(check["kind"] for check in checks if check["severity"] == "problem")
    if kinds:
        flags = " ".join(f"--accept {kind}" for kind in kinds)
        further.append(f"If the data are right as they are, add {flags}.")
    others = [f"{c['severity']}: {c['message']}" for c in checks if c["severity"] != "problem"]
    lines = [f"Verdict: {overall}", *(bullet(f"{name}: {of}") for name, of in verdicts.items())]
    lines += _scorecard(scorecard)
    for heading, items in {"Also:": further, "Data checks:": others}.items():
        if items:
            lines += ["", heading, *map(bullet, items)]
    return "\n".join(lines)


def _scorecard(entries: Sequence[Json]) -> list[str]:
    """The entries under a heading for each standing, with the failures first."""
    are_several = len({entry["model"] for entry in entries}) > 1
    lines = []
    for standing in ("failed", "met", "unknown"):
        texts = [
            f"{entry['model']}: {entry['message']}" if are_several else entry["message"]
            for entry in entries
            if entry["standing"] == standing
        ]
        if texts:
            lines += ["", f"{standing.capitalize()}:", *map(bullet, texts)]
    return lines


def main_models_rows(results: pd.DataFrame, models: Sequence[str] = ()) -> pd.DataFrame:
    """What fits a screen: all of `auto`, and the other estimators on the headline metric.

    Only the rows of the named `models` are kept or, if there are none, those of the main model.
    """
    is_chosen = results.model.isin(models)
    if not is_chosen.any():
        main = GLOBAL if (results.model == GLOBAL).any() else results.model.iloc[-1]
        is_chosen = results.model == main
    is_main = results.estimator.isin(["auto", "measured"]) | results.metric.isin(_HEADLINE_METRICS)
    return results[is_chosen & is_main]


def differences(rows: Sequence[Json]) -> str:
    """Lay out the paired differences between models."""
    table = pd.DataFrame(rows)
    for name in ("difference", "low", "high"):
        table[name] = list(map(_figure, table[name].astype(float), table.metric))
    return printable(f"Each model minus the reference:\n{table.to_string(index=False)}")


def as_table(results: pd.DataFrame, confidence: float) -> str:
    """Lay a results table out in columns. Each note is listed once underneath, with a number."""
    notes_by_row = [[part for part in note.split("; ") if part] for note in results.note]
    notes = list(dict.fromkeys(part for parts in notes_by_row for part in parts))
    names = [
        name for name in ("finding", "group", "model", "metric", "estimator") if name in results
    ]
    if results.site.nunique() > 1:
        names.insert(0, "site")
    columns = {name: results[name].tolist() for name in names}
    for name in FIGURES:
        if name == "estimate" or results[name].notna().any():
            metrics = [""] * len(results) if name in _ALWAYS_PERCENT else results.metric
            columns[name] = list(map(_figure, results[name], metrics))
    columns["notes"] = [",".join(str(notes.index(p) + 1) for p in parts) for parts in notes_by_row]

    padded = []
    for name, cells in columns.items():
        width = max(map(len, [name, *cells]))
        pad = str.rjust if name in FIGURES else str.ljust
        padded.append([pad(cell, width) for cell in (name, *cells)])
    lines = ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
    lines += ["", f"Proportions and the AUC are in percent. Intervals are {100 * confidence:g}%."]
    lines += [f"{number}: {note}" for number, note in enumerate(notes, 1)]
    return printable("\n".join(lines))


def _figure(value: float, metric: str) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:.{_DECIMALS[metric]}f}" if metric in _DECIMALS else f"{100 * value:.1f}"


def history(present: Json, periods: list[Json], checks: list[Json]) -> str:
    """The present state, a line for each period, and each alert and notice as last worded."""
    lines = [present["headline"], bullet(f"This rests on: {present['evidence']}")]
    lines += [bullet(f"What to do: {present['action']}"), *_scorecard(periods[-1]["scorecard"]), ""]
    lines.append(
        _period_line("period", "patients", "labelled", "", "estimate", "verdict", "alerts")
    )
    latest: dict[tuple[object, ...], str] = {}
    for period in periods:
        row = _headline_row(period["estimates"])
        figures = [row[name] for name in ("estimate", "future_low", "future_high")]
        form = "{:.3f} ({:.2f}-{:.2f})" if row["metric"] == "auc" else "{:.1%} ({:.0%}-{:.0%})"
        estimate = "-" if None in figures else form.format(*figures)
        alerts = [alert["column"] or alert["metric"] or alert["code"] for alert in period["alerts"]]
        lines.append(
            _period_line(
                period["period"],
                f"{period['n']:,}",
                f"{period['n_labelled']:,}",
                row["metric"],
                estimate,
                f"{period['verdict']} {_marks(period)}",
                ", ".join(dict.fromkeys(alerts)),
            )
        )
        for word, signals in (("Alert", period["alerts"]), ("Notice", period["notices"])):
            for signal in signals:
                when = f"{word} in {period['period']}, since {signal['since']}"
                subject = (
                    signal["code"],
                    signal["column"] or signal["metric"],
                    signal["group"],
                    signal.get("finding"),
                )
                latest[subject] = f"{when}: {signal['message']} {signal['action']}"
    used = "".join(map(_marks, periods))
    lines += [f"{mark} {meaning}" for mark, meaning in _MARKS.items() if mark in used]
    notes = sorted(latest.values())
    notes += [check["message"] for check in checks if check["severity"] != "problem"]
    if notes:
        lines += ["", *map(bullet, notes)]
    return printable("\n".join(lines))


def _marks(period: Json) -> str:
    failed = {entry["topic"] for entry in period["scorecard"] if entry["standing"] == "failed"}
    applies = ("pooled" in period["reason_codes"], "calibration" in failed)
    return "".join(compress(_MARKS, applies))


def _period_line(*cells: str) -> str:
    return "{:<9}{:>9}{:>10}  {:<9}{:<20}{:<23}{}".format(*cells).rstrip()


def _headline_row(estimates: list[Json]) -> Json:
    """The whole site's first metric: as measured, or else as `auto` estimates it."""
    rows = [row for row in estimates if row["model"] == "global" and not row.get("group")]
    first = rows[0]["metric"], rows[0].get("finding")
    by_estimator = {r["estimator"]: r for r in rows if (r["metric"], r.get("finding")) == first}
    return by_estimator.get("measured", by_estimator["auto"])
