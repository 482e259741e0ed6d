"""Results for a terminal, and as JSON."""

import math
import textwrap

import pandas as pd

from fedgauge.estimators.results import FIGURES
from fedgauge.metrics.registry import METRICS
from fedgauge.records import Json, plain

_HEADLINE_METRICS = ("auc", "accuracy")
_DECIMALS = {metric.name: metric.digits for metric in METRICS if metric.scale != "proportion"}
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


def main_rows(results: pd.DataFrame) -> pd.DataFrame:
    """What fits a screen: all of `auto`, and the other estimators on the headline metric."""
    return results[
        results.estimator.isin(["auto", "measured"]) | results.metric.isin(_HEADLINE_METRICS)
    ]


def as_table(results: pd.DataFrame) -> str:
    """Lay a results table out in columns. Each note is listed once underneath, with a number."""
    notes_by_row = [[part for part in note.split("; ") if part] for note in results.note]
    notes = list(dict.fromkeys(part for parts in notes_by_row for part in parts))
    names = [name for name in ("group", "model", "metric", "estimator") if name in results]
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
    lines += ["", "Proportions and the AUC are in percent. Intervals are 90%."]
    lines += [f"{number}: {note}" for number, note in enumerate(notes, 1)]
    return printable("\n".join(lines))


def _figure(value: float, metric: str) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:.{_DECIMALS[metric]}f}" if metric in _DECIMALS else f"{100 * value:.1f}"


def history(periods: list[Json], checks: list[Json]) -> str:
    """A line for each of `History.periods`, then each alert and notice as it was last worded."""
    lines = [_period_line("period", "patients", "labelled", "", "estimate", "verdict", "alerts")]
    latest: dict[tuple[str, str | None], str] = {}
    for period in periods:
        row = _headline_row(period["estimates"])
        figures = [row[name] for name in ("estimate", "future_low", "future_high")]
        estimate = "-" if None in figures else "{:.1%} ({:.0%}-{:.0%})".format(*figures)
        alerts = [alert["column"] or alert["metric"] or alert["code"] for alert in period["alerts"]]
        lines.append(
            _period_line(
                period["period"],
                f"{period['n']:,}",
                f"{period['n_labelled']:,}",
                row["metric"],
                estimate,
                period["verdict"],
                ", ".join(dict.fromkeys(alerts)),
            )
        )
        for word, signals in (("Alert", period["alerts"]), ("Notice", period["notices"])):
            for signal in signals:
                when = f"{word} in {period['period']}, since {signal['since']}"
                subject = signal["code"], signal["column"] or signal["metric"]
                latest[subject] = f"{when}: {signal['message']} {signal['action']}"
    notes = sorted(latest.values())
    notes += [check["message"] for check in checks if check["severity"] != "problem"]
    if notes:
        lines += ["", *map(bullet, notes)]
    return printable("\n".join(lines))


def _period_line(*cells: str) -> str:
    return "{:<9}{:>9}{:>10}  {:<9}{:<20}{:<16}{}".format(*cells).rstrip()


def _headline_row(estimates: list[Json]) -> Json:
    """The whole site's first metric: as measured, or else as `auto` estimates it."""
    rows = [row for row in estimates if row["model"] == "global" and not row.get("group")]
    by_estimator = {row["estimator"]: row for row in rows if row["metric"] == rows[0]["metric"]}
    return by_estimator.get("measured", by_estimator["auto"])
