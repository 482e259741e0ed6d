"""The coordinates of the report's charts, which the templates draw as SVG."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from fedgauge.assessment.alert_details import RunUp
from fedgauge.assessment.risk_groups import AT_RISK_POINTS, RiskGroup
from fedgauge.assessment.task import Task
from fedgauge.assessment.thresholds import DecisionCurve
from fedgauge.estimators.auto import AgreementLine, ClassMixOutlook
from fedgauge.estimators.results import Estimate
from fedgauge.metrics.minimums import Requirement
from fedgauge.records import Json

_BLUE = "#1f6fb2"
_ORANGE = "#d9700b"
_GREY = "#55606e"
_COLOURS = {"accuracy": _BLUE, "sensitivity": _ORANGE, "specificity": "#2a8a5b", "ppv": _GREY}
_MAX_CLASSES = 12


def round_ticks(values: Sequence[float]) -> list[float]:
    """Three to seven round numbers that span these. The small install has no plotting library."""
    span = max(max(values) - min(values), 0.01)
    power = 10 ** math.floor(math.log10(span / 5))
    step = next(power * k for k in (1, 2, 5, 10) if span / (power * k) <= 5)
    first = math.floor(min(values) / step + 1e-9)
    last = max(math.ceil(max(values) / step - 1e-9), first + 1)
    return [round(k * step, 6) for k in range(first, last + 1)]


def against_minimum(row: Estimate, wanted: Requirement, task: Task) -> Json:
    """One axis with a metric's interval, its minimum and the values measured at other sites."""
    strips = _other_sites(wanted, task)
    elsewhere = [value for _, sites in strips for _, value in sites]
    values = [row.future_low, row.future_high, *wanted.limits, *elsewhere]
    low = min(values) - 0.01
    high = max(values) + 0.01
    if wanted.metric.scale == "proportion":
        low, high = max(low, 0), min(high, 1)
    ticks = round_ticks([low, high])

    def x(value: float) -> float:
        inside = min(max(value, ticks[0]), ticks[-1])
        return round(150 + 520 * (inside - ticks[0]) / (ticks[-1] - ticks[0]), 1)

    return {"row": row, "wanted": wanted, "strips": strips, "ticks": ticks, "x": x}


def _other_sites(wanted: Requirement, task: Task) -> list[tuple[str, list[tuple[str, float]]]]:
    """The release's measured values, in two named rows, if they are comparable with this site's."""
    card = task.card
    has_moved = task.stated_threshold is not None or card.recalibration is not None
    has_moved |= task.outcome.disease != card.positive_class
    if (wanted.metric.uses_threshold and has_moved) or task.plan.per_patient != card.per_patient:
        return []
    names = {True: "Federation's sites", False: "Other outside sites"}
    if card.from_scores:
        names = {True: "Validation data", False: "Known sites"}
    elif card.has_random_clients:
        names[True] = "Its own test images"
    strips = []
    for federated, name in names.items():
        sites = [
            (site.name, site.measured[wanted.metric.name])
            for site in card.sites
            if site.federated == federated
            and (federated or site.name != task.plan.site)
            and not math.isnan(site.measured.get(wanted.metric.name, math.nan))
        ]
        if sites:
            strips.append((name, sites))
    return strips


def decision_curve(curve: DecisionCurve) -> Json:
    """The net benefit of the model with its interval, of treating all, and of treating no one."""
    highs = [row.future_high for row in curve.model]
    y_ticks = round_ticks([0, max(*highs, *curve.treat_all, 0.01)])
    bottom = -0.15 * y_ticks[-1]
    reach = curve.thresholds[-1]

    def x(threshold: float) -> float:
        return round(60 + 480 * threshold / reach, 1)

    def y(benefit: float) -> float:
        return round(205 - 195 * (max(benefit, bottom) - bottom) / (y_ticks[-1] - bottom), 1)

    def points(values: Sequence[float]) -> list[str]:
        return [f"{x(t)},{y(value)}" for t, value in zip(curve.thresholds, values, strict=True)]

    visible = sum(value > bottom for value in curve.treat_all) + 1
    lines = [
        ("Treat no one", _GREY, points([0] * len(highs))),
        ("Treat all", _ORANGE, points(curve.treat_all)[:visible]),
        ("The model", _BLUE, points([row.estimate for row in curve.model])),
    ]
    return {
        "x": x,
        "y": y,
        "x_ticks": [tick for tick in round_ticks([0, reach]) if tick <= reach + 1e-9],
        "y_ticks": y_ticks,
        "band": " ".join(points([row.future_low for row in curve.model]) + points(highs)[::-1]),
        "lines": [(label, colour, " ".join(line)) for label, colour, line in lines],
    }


def class_mix(outlook: ClassMixOutlook, names: list[str]) -> Json:
    """How the estimates depend on the class distribution: a chart for two classes, else a table."""
    shares = outlook.assumed
    assumed = [(names[c], shares[c]) for c in (-shares).argsort()[:_MAX_CLASSES]]
    shown = {
        "assumed": assumed,
        "widths": outlook.widths,
        "by_class": outlook.by_class,
        "lines": [],
    }
    if not outlook.by_share:
        return shown

    def points(metric: str, figure: str) -> list[str]:
        values = {share: getattr(rows[metric], figure) for share, rows in outlook.by_share.items()}
        return [f"{60 + 480 * x:.1f},{205 - 195 * y:.1f}" for x, y in values.items() if y >= 0]

    drawn = [metric for metric in _COLOURS if metric in next(iter(outlook.by_share.values()))]
    band = points("accuracy", "future_low") + points("accuracy", "future_high")[::-1]
    return shown | {
        "along": names[outlook.along],
        "at": round(60 + 480 * shares[outlook.along], 1),
        "band": " ".join(band),
        "lines": [(name, _COLOURS[name], " ".join(points(name, "estimate"))) for name in drawn],
    }


def survival(groups: Sequence[RiskGroup]) -> Json:
    """Each group's curve as steps, with the times at which the numbers at risk are given.

    They are Kaplan-Meier curves or, if there were competing events, cumulative incidence curves.
    """
    horizon = groups[0].horizon
    competes = any(group.competing[-1] for group in groups)
    highest = max(max(group.incidence[-1], group.competing[-1]) for group in groups)
    y_ticks = round_ticks([0, highest] if competes else [1 - highest, 1])

    def x(time: float) -> float:
        return round(130 + 420 * time / horizon, 1)

    def y(share: float) -> float:
        return round(195 - 185 * (share - y_ticks[0]) / (y_ticks[-1] - y_ticks[0]), 1)

    def path(group: RiskGroup, shares: list[float]) -> str:
        heights = [y(share if competes else 1 - share) for share in (0, *shares)]
        steps = (f"H{x(t)}V{height}" for t, height in zip(group.times, heights[1:], strict=True))
        return f"M{x(0)} {heights[0]}{''.join(steps)}"

    lines = [
        (group, colour, path(group, group.incidence), path(group, group.competing))
        for group, colour in zip(groups, (_BLUE, _GREY, _ORANGE), strict=False)
    ]
    ticks = {"x_ticks": np.linspace(0, horizon, AT_RISK_POINTS).tolist(), "y_ticks": y_ticks}
    return {"x": x, "y": y, "lines": lines, "competes": competes} | ticks


def run_up(found: RunUp, window: float, threshold: float) -> Json:
    """The score's median and middle half in the hours before the event, with the usual ones."""
    reach = max(*found.before, 2 * window)
    ends = [end for quartiles in (*found.before.values(), found.usual) for end in quartiles]
    y_ticks = round_ticks([*ends, threshold])

    def x(hours: float) -> float:
        return round(520 - 460 * hours / reach, 1)

    def y(score: float) -> float:
        return round(205 - 185 * (score - y_ticks[0]) / (y_ticks[-1] - y_ticks[0]), 1)

    low, median, high = (
        [f"{x(hours)},{y(quartiles[which])}" for hours, quartiles in found.before.items()]
        for which in range(3)
    )
    ticks = {"x_ticks": [t for t in round_ticks([0, reach]) if t <= reach], "y_ticks": y_ticks}
    return {"x": x, "y": y, "line": " ".join(median), "band": " ".join(low + high[::-1])} | ticks


def agreement(found: AgreementLine) -> Json:
    """Each pair of checkpoints as a point, and the fitted line, on ordinary percentage axes."""
    ticks = round_ticks([min(found.validation.min(), found.target.min()), 1])

    def position(share: float) -> float:
        return 240 * (min(max(share, ticks[0]), 1) - ticks[0]) / (ticks[-1] - ticks[0])

    def point(there: float, here: float) -> tuple[float, float]:
        return round(60 + position(there), 1), round(250 - position(here), 1)

    along = np.linspace(found.validation.min(), min(found.validation.max(), 0.999), 30)
    fitted = special.ndtr(found.line.slope * special.ndtri(along) + found.line.bias)
    return {
        "ticks": [(tick, position(tick)) for tick in ticks],
        "points": sorted(set(map(point, found.validation, found.target))),
        "line": " ".join("{},{}".format(*xy) for xy in map(point, along, fitted)),
        "r2": found.line.r2,
    }
