"""A study's figures at each federation site, pooled as `fedgauge pool` pools them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd
from markupsafe import Markup

from fedgauge.errors import listing
from fedgauge.federation.ehr.left_out import POOLED_METRICS
from fedgauge.metrics.intervals import bonferroni_z, interval
from fedgauge.metrics.meta_analysis import Pooled, pool_sites
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.registry import AUC
from fedgauge.records import Json
from fedgauge.report.forest import Line, forest_plot
from fedgauge.report.run import Run

_GAIN = replace(AUC, name="auc_gain", label="gain in AUC", scale="real", digits=3)
_POOLED = ["estimate", "low", "high", "new_site_low", "new_site_high", "tau", "i2", "n_sites"]


@dataclass(frozen=True)
class AcrossSites:
    """One metric at each site, and over all of them."""

    metric: Metric
    sites: list[Line]
    pooled: Pooled

    @classmethod
    def of(cls, metric: Metric, rows: Sequence[Json]) -> Self | None:
        """Pool rows with a `site`, a `value` and a `size`. Return None if none has a value."""
        rows = [row for row in rows if row["value"] is not None and row["size"]]
        if not rows:
            return None
        lines = [
            Line(row["site"], row["value"], *interval(row["value"], row["size"], metric.scale))
            for row in rows
        ]
        values, sizes = ([row[field] for row in rows] for field in ("value", "size"))
        return cls(metric, lines, pool_sites(values, sizes, metric.scale))

    def plot(self) -> Markup:
        """Draw the forest plot, with a line at no gain or at perfect calibration."""
        marks = {_GAIN.name: [0.0], AUC.name: []}.get(self.metric.name, [1.0])
        return forest_plot(self.metric, self.sites, self.pooled, marks)


def left_out(run: Run) -> list[AcrossSites]:
    """Return each metric of the models that the sites judged when they were left out."""
    rows = run.rows("left_out")
    found = (AcrossSites.of(m, [r for r in rows if r["metric"] == m.name]) for m in POOLED_METRICS)
    return [result for result in found if result]


def gain(run: Run) -> AcrossSites | None:
    """Return the federated model's AUC less that of each site's own, on the site's test rows."""
    found = AcrossSites.of(_GAIN, run.rows("gains")) if len(run.roster.federation) > 1 else None
    if found is None:
        return None
    # A new hospital has no model of its own to compare with, so no range is given for one.
    return replace(
        found, pooled=replace(found.pooled, new_site_low=math.nan, new_site_high=math.nan)
    )


def table(results: Sequence[AcrossSites | None]) -> pd.DataFrame:
    """List each metric at each site, and then pooled, in a row without a site."""
    rows = []
    for result in filter(None, results):
        name = {"metric": result.metric.name}
        for line in result.sites:
            rows.append(name | {"site": line.name, "estimate": line.value})
            rows[-1] |= {"low": line.low, "high": line.high}
        rows.append(name | {field: getattr(result.pooled, field) for field in _POOLED})
    return pd.DataFrame(rows, columns=["metric", "site", *_POOLED])


def about_left_out(results: Sequence[AcrossSites]) -> str:
    """State the pooled figures of `left_out`, of which there must be some."""
    auc = results[0].pooled
    figures = "; ".join(
        f"{result.metric.label} {result.pooled.estimate:.2f} "
        f"({result.pooled.low:.2f} to {result.pooled.high:.2f})"
        for result in results
    )
    text = f"Pooled over {_sites(auc.n_sites)}, each left out of training in turn: {figures}."
    if pd.isna(auc.new_site_low):
        return text
    ends = f"{auc.new_site_low:.2f} to {auc.new_site_high:.2f}"
    return f"{text} A new hospital can expect an AUC of {ends}."


def did_federating_help(run: Run) -> str | None:
    """Say in one sentence what `gain` shows, or return None if the study did not measure it."""
    members = len(run.roster.federation)
    if members < 2 or not any("gains" in stage.content for stage in run.stages):
        return None
    found = gain(run)
    if found is None:
        return "The data cannot tell whether federating helped: no site has enough test events."
    pooled = found.pooled
    answer = "The data cannot tell whether federating helped"
    if pooled.low > 0:
        answer = "Federating helped"
    elif pooled.high < 0:
        answer = "Federating did harm"
    where = _sites(members)
    if pooled.n_sites < members:
        where = f"the {pooled.n_sites} of {where} with enough test events"
    text = (
        f"{answer}: over {where}, the federated model's AUC minus that of each site's own model is "
        f"{100 * pooled.estimate:+.1f} points (90% interval {100 * pooled.low:+.1f} to "
        f"{100 * pooled.high:+.1f})"
    )
    z = bonferroni_z(pooled.n_sites)
    harmed = [row["site"] for row in run.rows("gains") if row["value"] * row["size"] ** 0.5 < -z]
    if harmed and pooled.high >= 0:
        text += f", but the site's own model is clearly better at {listing(harmed, 3)}"
    return f"{text}."


def _sites(count: int) -> str:
    return f"{count} site{'' if count == 1 else 's'}"
