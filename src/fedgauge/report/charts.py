"""The charts of the report."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from fedgauge.assessment.alert_details import RunUp
from fedgauge.assessment.details import CalibrationCurve
from fedgauge.assessment.risk_groups import RiskGroup
from fedgauge.assessment.task import Task
from fedgauge.assessment.thresholds import DecisionCurve
from fedgauge.estimators.auto import AgreementLine, ClassMixOutlook
from fedgauge.estimators.results import Estimate
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.minimums import Requirement
from fedgauge.report.digits import figure
from fedgauge.report.svg_chart import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PALE_RED,
    RED,
    Area,
    Axis,
    Chart,
    Dot,
    Line,
    Point,
    as_number,
    as_percent,
    band,
    horizontal,
    rectangle,
    round_ticks,
    vertical,
)
from fedgauge.report.wording import capitalised

_BY_CLASS_MIX = {
    "accuracy": (BLUE, "Accuracy"),
    "sensitivity": (ORANGE, "Sensitivity"),
    "specificity": (GREEN, "Specificity"),
    "ppv": (GREY, "PPV"),
}
_DIAGONAL = [(0.0, 0.0), (1.0, 1.0)]
_ROW_HEIGHT = 26  # pixels
_SQUARE_SIDE = 230


def tick_label(metric: Metric) -> Callable[[float], str]:
    """How to label an axis of this metric."""
    return as_percent if metric.digits is None else as_number


def limit_labels(wanted: Requirement) -> dict[float, str]:
    """What to call each limit of a requirement in a legend."""
    return {
        limit: f"{'Minimum' if limit == wanted.low else 'Maximum'} {figure(wanted.metric, limit)}"
        for limit in wanted.limits
    }


def against_minimum(row: Estimate, wanted: Requirement, task: Task) -> Chart:
    """A metric's interval and its minimum, above the values that were measured at other sites."""
    metric = wanted.metric
    name = capitalised(metric.label)
    strips = _other_sites(wanted, task)
    dots = [Dot(row.estimate, 0, figure(metric, row.estimate), radius=6)]
    dots += [
        Dot(value, place, f"{site}: {figure(metric, value)}", f"{GREY}80", radius=3.5)
        for place, (_, sites) in enumerate(strips, 1)
        for site, value in sites
    ]
    values = [row.future_low, row.future_high, *wanted.limits, *(dot.x for dot in dots)]
    margin = (max(values) - min(values)) / 20
    low, high = min(values) - margin, max(values) + margin
    if metric.scale == "proportion":
        low, high = max(low, 0), min(high, 1)
    rows = ["This site", *(label for label, _ in strips)]
    limits = limit_labels(wanted)
    outside = [rectangle(end, math.inf if end == wanted.high else -math.inf) for end in limits]
    likely = rectangle(row.future_low, row.future_high, -0.3, 0.3)
    return Chart(
        f"{name} here, against its minimum",
        Axis.spanning([low, high], tick_label(metric)),
        Axis(len(rows) - 0.4, -0.6, dict(enumerate(rows)), name),
        lines=[Line(vertical(end), RED, text, is_dashed=True) for end, text in limits.items()],
        areas=[
            *(Area(each, PALE_RED) for each in outside),
            Area(likely, BLUE, "Likely range here"),
        ],
        dots=dots,
        height=_ROW_HEIGHT * len(rows) + 6,
    )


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


def calibration(curve: CalibrationCurve) -> Chart:
    """The observed share of events in each bin, with its interval, against the expected one."""
    ends = [0, *(max(each.high, each.expected) for each in curve.bins)]
    bars = [Line([(each.expected, each.low), (each.expected, each.high)]) for each in curve.bins]
    return Chart(
        "Calibration plot",
        Axis.spanning(ends, as_percent, "Expected by the model"),
        Axis.spanning(ends, as_percent, "Observed"),
        lines=[Line([(0, 0), (max(ends),) * 2], GREY, "Ideal", is_dashed=True), *bars],
        dots=[Dot(each.expected, each.observed, f"{each.n:,} cases") for each in curve.bins],
        height=_SQUARE_SIDE,
        is_square=True,
    )


def decision_curve(curve: DecisionCurve, threshold: float) -> Chart:
    """The net benefit of the model with its interval, of treating all, and of treating no one."""
    risks = curve.thresholds
    lows = [row.future_low for row in curve.model]
    highs = [row.future_high for row in curve.model]
    model = [(risk, row.estimate) for risk, row in zip(risks, curve.model, strict=True)]
    ticks = round_ticks([0, float(np.nanmax([0, *highs, *curve.treat_all]))])
    return Chart(
        "Decision curve",
        Axis.between(0, risks[-1], as_percent, "The risk at which one would act"),
        Axis(-0.15 * ticks[-1], ticks[-1], {t: as_number(t) for t in ticks}, "Net benefit"),
        lines=[
            Line(horizontal(0), GREY, "Treat no one"),
            Line(list(zip(risks, curve.treat_all, strict=True)), ORANGE, "Treat all"),
            Line(model, BLUE, "The model"),
            Line(vertical(threshold), RED, "The threshold", is_dashed=True),
        ],
        areas=[Area(band(risks, lows, highs), BLUE, "Likely range")],
    )


def class_mix(outlook: ClassMixOutlook, names: list[str]) -> Chart:
    """Of two classes, the estimates that stating each share of one of them would give."""
    shares = list(outlook.by_share)
    accuracy = [rows["accuracy"] for rows in outlook.by_share.values()]
    lows, highs = [row.future_low for row in accuracy], [row.future_high for row in accuracy]
    title = f"The share of {names[outlook.along]} here"
    return Chart(
        "The estimates at each class mix",
        Axis.spanning([0, 1], as_percent, title),
        Axis.spanning([0, 1], as_percent),
        lines=[
            Line([(share, rows[name].estimate) for share, rows in outlook.by_share.items()], *style)
            for name, style in _BY_CLASS_MIX.items()
            if name in outlook.by_share[shares[0]]
        ],
        areas=[Area(band(shares, lows, highs), BLUE, "Accuracy's likely range")],
    )


def survival(groups: Sequence[RiskGroup], unit: str) -> Chart:
    """Kaplan-Meier curves or, if there were competing events, cumulative incidence curves."""
    competes = any(group.competing[-1] for group in groups)
    highest = max(max(group.incidence[-1], group.competing[-1]) for group in groups)

    def steps(group: RiskGroup, shares: list[float]) -> list[Point]:
        points = [(0.0, 0.0)]
        for time, share in zip(group.times, shares, strict=True):
            if share != points[-1][1] or time == group.times[-1]:
                points += [(time, points[-1][1]), (time, share)]
        return [(time, share if competes else 1 - share) for time, share in points]

    lines = []
    for group, colour in zip(groups, (BLUE, GREY, ORANGE), strict=False):
        lines.append(Line(steps(group, group.incidence), colour, group.name))
        if competes:
            lines.append(Line(steps(group, group.competing), colour, is_dashed=True))
    y = Axis.spanning([1 - highest, 1], as_percent, "Without the event")
    if competes:
        y = Axis.spanning([0, highest], as_percent, "Cumulative incidence")
    times = {time: as_number(float(f"{time:.4g}")) for time in groups[0].at_risk}
    return Chart(
        f"{'Cumulative incidence' if competes else 'Kaplan-Meier'} curves by risk group",
        Axis(0, groups[0].horizon, times, f"{unit.capitalize()} since the prediction"),
        y,
        lines,
    )


def run_up(found: RunUp, window: float, threshold: float, in_percent: bool) -> Chart:
    """The score's median and middle half in the hours before the event, with the usual ones."""
    hours = list(found.before)
    low, median, high = zip(*found.before.values(), strict=True)
    usual_low, usual, usual_high = found.usual
    scores = [*low, *high, *found.usual, threshold]
    return Chart(
        "The score in the hours before the event",
        Axis.between(max(*hours, 2 * window), 0, as_number, "Hours before the event"),
        Axis.spanning(scores, as_percent if in_percent else as_number, "Score"),
        lines=[
            Line(list(zip(hours, median, strict=True)), BLUE, "Before an event"),
            Line(horizontal(usual), GREY, "Without an event"),
            Line(horizontal(threshold), RED, "The threshold", is_dashed=True),
        ],
        areas=[
            Area(rectangle(window, 0), "#e9b44c", "The window"),
            Area(rectangle(-math.inf, math.inf, usual_low, usual_high), GREY),
            Area(band(hours, low, high), BLUE),
        ],
    )


def agreement(found: AgreementLine) -> Chart:
    """Each pair of checkpoints as a point, and the fitted line, on ordinary percentage axes."""
    ends = [min(found.validation.min(), found.target.min()), 1]
    along = np.linspace(found.validation.min(), min(found.validation.max(), 0.999), 30)
    fitted = special.ndtr(found.line.slope * special.ndtri(along) + found.line.bias)
    pairs = sorted(set(zip(found.validation.round(3), found.target.round(3), strict=True)))
    return Chart(
        "Agreement here against agreement on the validation cases",
        Axis.spanning(ends, as_percent, "Agreement on the validation cases"),
        Axis.spanning(ends, as_percent, "Agreement here"),
        lines=[
            Line(_DIAGONAL, GREY, "The same", is_dashed=True),
            Line(list(zip(along, fitted, strict=True)), ORANGE, "Fitted line"),
        ],
        dots=[Dot(there, here, colour=f"{BLUE}50", radius=1.5) for there, here in pairs],
        height=_SQUARE_SIDE,
        is_square=True,
    )
