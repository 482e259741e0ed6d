"""Results for a terminal, and as JSON."""

import textwrap
from typing import Any

import pandas as pd

from fedgauge.estimators.results import FIGURES
from fedgauge.records import Json, plain

_HEADLINE_METRICS = ("auc", "accuracy")


def records(results: pd.DataFrame) -> list[Json]:
    return list(plain(results.astype(object).where(results.notna(), None).to_dict("records")))


def printable(text: str) -> str:
    """Users' text cannot steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in text)


def as_table(results: pd.DataFrame) -> str:
    """In percent. Notes are listed once underneath, and referred to by number."""
    notes = list(dict.fromkeys(part for note in results.note for part in note.split("; ") if part))
    shown = results[[c for c in ("group", "model", "metric", "estimator") if c in results]].copy()
    for column in FIGURES:
        if results[column].notna().any() or column == "estimate":
            shown[column] = [f"{100 * value:.1f}".replace("nan", "-") for value in results[column]]
    shown["notes"] = [
        ",".join(str(notes.index(p) + 1) for p in note.split("; ") if p) for note in results.note
    ]
    cells = [list(shown.columns), *shown.to_numpy().tolist()]
    widths = [max(len(row[place]) for row in cells) for place in range(len(cells[0]))]
    lines = [
        "  ".join(
            cell.rjust(width) if name in FIGURES else cell.ljust(width)
            for name, cell, width in zip(cells[0], row, widths, strict=True)
        ).rstrip()
        for row in cells
    ]
    footer = [
        "",
        "Figures are in percent; intervals are 90%.",
        *(f"{i + 1}: {note}" for i, note in enumerate(notes)),
    ]
    return printable("\n".join(lines + footer))


def bullet(text: str) -> str:
    wrapped = textwrap.fill(
        text,
        100,
        initial_indent="- ",
        subsequent_indent="  ",
        break_on_hyphens=False,
        break_long_words=False,
    )
    return printable(wrapped)


def history(periods: list[Json], checks: list[Json]) -> str:
    """A line for each period, then each alert and notice once, as it was last worded."""
    lines = [
        f"{'period':<9}{'cases':>9}{'labelled':>10}  {'':<9}{'estimate':<20}{'verdict':<16}alerts"
    ]
    said: dict[tuple[str, str], str] = {}
    for own in periods:
        rows = [r for r in own["estimates"] if r["model"] == "global" and not r.get("group")]
        row = [r for r in rows if r["metric"] == rows[0]["metric"]][-1] if rows else {}
        figures: list[Any] = [row.get(name) for name in ("estimate", "future_low", "future_high")]
        shown = "-" if None in figures else "{:.1%} ({:.0%}-{:.0%})".format(*figures)
        named = ", ".join(a["column"] or a["metric"] or a["code"] for a in own["alerts"])
        counts = f"{own['period']:<9}{own['n']:>9,}{own['n_labelled']:>10,}"
        lines.append(
            f"{counts}  {row.get('metric', ''):<9}{shown:<20}{own['verdict']:<16}{named}".rstrip()
        )
        for word, signals in (("Alert", own["alerts"]), ("Notice", own["notices"])):
            for signal in signals:
                when = f"{word} in {own['period']}, since {signal['since']}"
                said[signal["code"], signal["column"]] = (
                    f"{when}: {signal['message']} {signal['action']}"
                )
    notes = [*sorted(said.values()), *(check["message"] for check in checks)]
    return printable("\n".join([*lines, *[""] * bool(notes), *map(bullet, notes)]))


def main_rows(results: pd.DataFrame) -> pd.DataFrame:
    """What fits a screen: all of `auto`, and the other estimators on the headline metric."""
    return results[
        results.estimator.isin(["auto", "measured"]) | results.metric.isin(_HEADLINE_METRICS)
    ]
