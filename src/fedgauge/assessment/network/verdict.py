"""The verdict for a network of hospitals. docs/pooling.md states the rule."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from fedgauge.assessment.grounds import Verdict
from fedgauge.assessment.network.pooling import PooledCohorts, PooledModel
from fedgauge.assessment.network.remarks import (
    FEW_OF_AN_OUTCOME,
    about_data,
    failure_in_words,
    hospitals,
    is_mostly_noise,
    open_question,
    rarer_outcome,
)
from fedgauge.assessment.scorecard import Entry, Standing, calibration_entries, topic_of
from fedgauge.messages import Message
from fedgauge.metrics.intervals import bonferroni_z, confidence, confidence_of
from fedgauge.metrics.minimums import Requirement
from fedgauge.metrics.registry import CALIBRATION_SLOPE, OE_RATIO
from fedgauge.metrics.sample_sizes import MIN_PATIENTS, MIN_RELEASE_EVENTS

_MOST_LISTED = 10  # failures that get an entry each; the others share one
_PASSES = ("suitable", "partly_suitable")


@dataclass(frozen=True)
class NetworkVerdict:
    """Judges a model, or one of its `n_findings` findings, over all the hospitals."""

    model: PooledModel
    n_findings: int = 1

    @cached_property
    def failing(self) -> list[str]:
        """The hospitals whose failure is no chance among so many, with the clearest first."""
        sites = self.model.whole.sites
        needed = bonferroni_z(len(sites) * self.n_findings)
        names = [n for n, s in sites.items() if s.verdict == "unsuitable" and s.failure_z >= needed]
        return sorted(names, key=lambda name: -sites[name].failure_z)

    @cached_property
    def _overall(self) -> list[Entry]:
        return [_against(self.model.whole, wanted) for wanted in self.model.required]

    @cached_property
    def verdict(self) -> Verdict:
        """The first verdict that applies."""
        whole = self.model.whole
        verdicts = [cohort.verdict for cohort in whole.sites.values()]
        standings = {entry.standing for entry in self._overall}
        seems_met = all(
            wanted.holds(whole.pooled[wanted.metric.name].estimate)
            for wanted in self.model.required
            if wanted.metric.name in whole.pooled
        )
        some_pass = any(verdict in _PASSES for verdict in verdicts)
        most_fail = 2 * len(self.failing) >= len(verdicts)
        if (
            "failed" in standings
            or (self.failing and not seems_met)
            or (most_fail and not some_pass)
        ):
            return "unsuitable"
        if "check_data" in verdicts:
            return "check_data"
        is_met = standings == {"met"} or all(verdict in _PASSES for verdict in verdicts)
        fails_in_part = self.failing or any(e.standing == "failed" for e in self._of_groups)
        if fails_in_part and (is_met or (some_pass and seems_met)):
            return "partly_suitable"
        lacks_labels = "collect_labels" in verdicts
        if is_met and (not lacks_labels or all(e.standing == "met" for e in self._for_new_site())):
            return "suitable"
        return "collect_labels" if lacks_labels else "collect_cases"

    @cached_property
    def scorecard(self) -> list[Entry]:
        """What was met, what failed and what is unknown."""
        pairs = zip(self.model.required, self._overall, strict=True)
        can_be_pooled = any(each.n_sites > 1 for each in self.model.whole.pooled.values())
        entries = [
            entry
            for wanted, entry in pairs
            if not wanted.trivial_rule
            or (can_be_pooled and (entry.standing != "met" or entry.topic == "usefulness"))
        ]
        entries += [*self._for_new_site(), *self._of_hospitals(), *self._calibration()]
        entries += [*self._of_groups, *about_data(self.model.whole)]
        return [replace(entry, model=self.model.name) for entry in dict.fromkeys(entries)]

    def _for_new_site(self) -> Iterator[Entry]:
        whole = self.model.whole
        for wanted in self.model.minimums:
            metric = wanted.metric
            pooled = whole.pooled.get(metric.name)
            if pooled is None or math.isnan(pooled.new_site_low):
                text = "The range for a new hospital needs outcomes from at least three."
                yield Entry("group", "unknown", Message("few_outside_sites", text))
                continue
            ends = pooled.new_site_low, pooled.new_site_high
            is_met = all(map(wanted.holds, whole.allowance(metric.name).plausible(*ends)))
            low, high = map(metric.format, ends)
            text = f"At a new hospital like these, expect the {metric.label} to be {low} to {high}"
            if is_met:
                text += f", all of which meets {wanted.describe()}."
            elif wanted.excludes(*ends):
                text += f", none of which meets {wanted.describe()}."
            else:
                text += f". That may miss {wanted.describe()}, so it must check for itself."
            message = Message("new_site", text, metric=metric.name)
            yield Entry("group", "met" if is_met else "unknown", message)

    def _of_hospitals(self) -> Iterator[Entry]:
        whole = self.model.whole
        yield from _failures(
            {
                f"site={name}": f"At {name}" + failure_in_words(whole.sites[name], self.model)
                for name in self.failing
            }
        )
        by_verdict: dict[str, list[str]] = {}
        for name in whole.sites:
            if name not in self.failing:
                by_verdict.setdefault(whole.sites[name].verdict, []).append(name)
        n = len(whole.sites)
        lines: tuple[tuple[str, Standing, str, str], ...] = (
            ("suitable", "met", "above_minimum", "The model is suitable at {}."),
            (
                "partly_suitable",
                "unknown",
                "group_unsuitable",
                "It passes overall, but falls short in some group, at {}.",
            ),
            (
                "unsuitable",
                "unknown",
                "may_be_chance",
                f"It falls short at {{}}. But among {n:,} hospitals, that may be chance.",
            ),
            (
                "collect_labels",
                "unknown",
                "needs_labels",
                "Labels, or more of them, are needed at {}.",
            ),
        )
        for verdict, standing, code, text in lines:
            if names := by_verdict.get(verdict):
                yield Entry("group", standing, Message(code, text.format(hospitals(names, n))))
        by_question: dict[str, list[str]] = {}
        for name in by_verdict.get("collect_cases", []):
            by_question.setdefault(open_question(whole.sites[name], self.model), []).append(name)
        for question, names in by_question.items():
            text = f"At {hospitals(names, n)}, the patients are too few to decide {question}."
            yield Entry("group", "unknown", Message("undecided", text))

    def _calibration(self) -> Iterator[Entry]:
        whole = self.model.whole
        names = [m.name for m in (OE_RATIO, CALIBRATION_SLOPE) if m.name in whole.pooled]
        set_by_user = {wanted.metric.name for wanted in self.model.minimums}
        allowances = {name: whole.allowance(name) for name in names if name not in set_by_user}
        for entry in calibration_entries({name: whole.row(name) for name in names}, allowances):
            text = f"Pooled: {entry.message.text}"
            yield replace(entry, message=replace(entry.message, text=text))
        if not names and whole.pooled:
            text = "Calibration is judged only for a score that is one risk for each patient."
            if OE_RATIO.name in whole.metrics:
                text = "Only outcomes can show whether the model's risks come true."
            yield Entry("calibration", "unknown", Message("undefined", text))

        # The average hospital may be well served while each single one is not.
        needed = bonferroni_z(len(whole.sites) * self.n_findings)
        for code, what in (
            (
                "miscalibrated",
                "The risks are clearly wrong at {}. Do not quote them to patients there.",
            ),
            ("no_net_benefit", "Acting on the model is no better than treating all or none at {}."),
        ):
            wrong = [
                name
                for name, cohort in whole.sites.items()
                if rarer_outcome(cohort) >= FEW_OF_AN_OUTCOME  # or else its interval is only rough
                and any(each.code == code and each.clarity >= needed for each in cohort.failures)
            ]
            if wrong:
                message = Message(code, what.format(hospitals(wrong, len(whole.sites))))
                yield Entry(
                    "calibration" if code == "miscalibrated" else "usefulness", "failed", message
                )

    @cached_property
    def _of_groups(self) -> list[Entry]:
        """Each group over all the hospitals, and any group that clearly fails at just one."""
        groups = self.model.groups
        entries = []
        within: dict[str, str] = {}
        needed = bonferroni_z(max(sum(len(g.sites) for g in groups.values()), 1) * self.n_findings)
        for name, group in groups.items():
            where = f"Where {name.replace('=', ' is ', 1)}"
            found = [_against(group, wanted) for wanted in self.model.minimums]
            entry = min(found, key=lambda each: ("failed", "unknown", "met").index(each.standing))
            code, text = entry.message.code, f"{where}: {entry.message.text}"
            standing = entry.standing
            if standing == "failed":
                code = "group_unsuitable"
                with confidence_of(1 - (1 - confidence()) / (len(groups) * self.n_findings)):
                    strictly = [_against(replace(group), each) for each in self.model.minimums]
                if all(each.standing != "failed" for each in strictly):
                    standing, code = "unknown", "may_be_chance"
                    text += f" But among {len(groups)} groups, that may be chance."
            entries.append(Entry("group", standing, Message(code, text, group=name), name))
            within |= {
                f"site={site}, {name}": f"{where}, at {site}{failure_in_words(cohort, self.model)}"
                for site, cohort in group.sites.items()
                if standing != "failed"
                and site not in self.failing
                and cohort.verdict == "unsuitable"
                and cohort.failure_z >= needed
            }
        return [*entries, *_failures(within)]


def _failures(texts: dict[str, str]) -> Iterator[Entry]:
    for group, text in list(texts.items())[:_MOST_LISTED]:
        yield Entry("group", "failed", Message("group_unsuitable", text, group=group), group)
    if len(texts) > _MOST_LISTED:
        text = f"It clearly fails in {len(texts) - _MOST_LISTED:,} more. The table lists them."
        yield Entry("group", "failed", Message("group_unsuitable", text))


def _against(cohorts: PooledCohorts, wanted: Requirement) -> Entry:
    """How a pooled metric stands against a requirement."""
    metric = wanted.metric
    pooled = cohorts.pooled.get(metric.name)
    if pooled is None:
        text = f"No hospital's outcomes give the {metric.label}, so it cannot be pooled."
        return Entry(topic_of(metric), "unknown", Message("undefined", text, metric=metric.name))
    estimate, low, high = map(metric.format, (pooled.estimate, pooled.low, pooled.high))
    over = f"{pooled.n_sites:,} hospitals" if pooled.n_sites > 1 else "just one hospital"
    text = f"Pooled over {over}, the {metric.label} is {estimate} ({low} to {high})"
    limit = wanted.describe()
    if wanted.trivial_rule:
        limit = f"the {metric.format(wanted.low)} that it needs to beat {wanted.trivial_rule}"

    bounds = cohorts.bounds(metric.name)
    standing: Standing = "unknown"
    code, ending = "undecided", f", which may or may not meet {limit}."
    if pooled.n_sites < 2 or _are_too_few(cohorts):
        ending = ". That is too little to pool, so each hospital's own verdict decides."
    elif wanted.excludes(*bounds) and metric.needs != "risk" and is_mostly_noise(cohorts):
        ending = f", which misses {limit}. But the noise may be the cause."
    elif wanted.excludes(*bounds):
        standing, code, ending = "failed", "below_minimum", f", none of which meets {limit}."
    elif all(map(wanted.holds, bounds)):
        standing, code, ending = "met", "above_minimum", f", all of which meets {limit}."
    elif wanted.excludes(pooled.low, pooled.high) or (
        wanted.holds(pooled.low) and wanted.holds(pooled.high)
    ):
        code = "unknown_outcomes"
        low, high = map(metric.format, bounds)
        ending = f". Allowing for what is missing, it may be {low} to {high}{ending}"
    if wanted.trivial_rule and standing == "failed":
        code = wanted.code
    return Entry(topic_of(metric), standing, Message(code, text + ending, metric=metric.name))


def _are_too_few(cohorts: PooledCohorts) -> bool:
    sound = [cohort for cohort in cohorts.sites.values() if cohort.figures]
    labelled = sum(cohort.n_labelled for cohort in sound)
    counts = [cohort.events for cohort in sound if cohort.events is not None]
    rarer = min(sum(counts), labelled - sum(counts)) if counts else math.inf
    return labelled < MIN_PATIENTS or rarer < MIN_RELEASE_EVENTS
