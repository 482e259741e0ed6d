"""data_prep in a private study: choose the federation, and describe the codebook's columns."""

import math

import numpy as np

from fedgauge.errors import InputError, SiteError
from fedgauge.estimators.bins import rounded_apart
from fedgauge.federation.private import shares
from fedgauge.federation.private.asking import added_up, ask_for_sums
from fedgauge.federation.private.mechanism import NoisySums, PrivateRequest
from fedgauge.federation.private.steps import ValuesRequest, count_patients, count_values
from fedgauge.federation.roster import Roster
from fedgauge.federation.site import Hello
from fedgauge.federation.task import Task
from fedgauge.inputs.tables.codebook import codebook_schema
from fedgauge.inputs.tables.schema import Column, TableSchema
from fedgauge.metrics.sample_sizes import MIN_RELEASE_EVENTS
from fedgauge.records import FloatArray, Json, fingerprint

GREETING = (count_patients, PrivateRequest(part="all", share=shares.GREETING))
"""A site is greeted in the same way each time, so only the first greeting costs anything."""

_BINS = 8  # of a number
_SURE = 3  # standard deviations of the noise, beyond which a count is not zero
_NO_CHECKS = (
    "A private study cannot check whether a predictor gives the outcome away. Make sure that each "
    "one in the codebook is known when the prediction is made."
)


def data_prep(task: Task) -> Json:
    """Choose the federation from noisy counts, and add noisy aggregates to the codebook."""
    study = task.study
    schema = codebook_schema(study)
    key = task.sites.key = fingerprint(task.given["settings"])
    replies = task.sites.greet(*GREETING)
    sites = {name: _hello(name, reply, study.min_cell) for name, reply in replies.items()}
    try:
        roster = Roster.of(sites, study, key).model_copy(update={"key": key})
    except InputError as error:
        if all(site.labelled for site in sites.values()):
            raise
        noise = math.sqrt(2) * max(reply.deviation for reply in replies.values())
        raise InputError(
            f'{error} With this "privacy.epsilon", the noise also hides a site that has fewer than '
            f"about {_SURE * noise:,.0f} labelled patients."
        ) from None
    members = [sites[name] for name in roster.federation]
    labelled = sum(site.labelled for site in members)
    events = sum(site.events or 0 for site in members)
    if min(events, labelled - events) * study.validation_share < MIN_RELEASE_EVENTS:
        raise InputError(
            f"The federation has about {labelled:,} labelled patients, of whom about {events:,} "
            f"had the outcome. Its validation part needs {MIN_RELEASE_EVENTS} of each outcome, so "
            "the study stops before it spends more. Add patients or sites, or check "
            '"label_column", "positive_labels" and "negative_labels".'
        )
    schema = _described(task, roster, schema)
    held_out = {"validation": study.validation_share, "test": study.test_share}
    parts = {"training": 1 - sum(held_out.values())} | held_out
    splits = [
        {"site": site.name} | {part: round(share * site.labelled) for part, share in parts.items()}
        for site in members
    ]
    return {
        "roster": roster,
        "schema": schema,
        "splits": splits,
        "base_score": events / labelled,
        "cautions": [_NO_CHECKS],
    }


def _hello(name: str, reply: NoisySums, min_cell: int) -> Hello:
    """A site's introduction, from its noisy counts. Counts that may be only noise are zero."""
    if reply.sums.shape != (3,) or not np.isfinite(reply.sums).all():
        raise SiteError(f'Site "{name}" sent a faulty greeting.')
    unknown, others, events = reply.sums
    labelled = round(others + events)
    if labelled < max(min_cell, _SURE * math.sqrt(2) * reply.deviation):
        labelled = 0
    n = labelled + (round(unknown) if unknown > _SURE * reply.deviation else 0)
    return Hello(
        name=name,
        role=reply.role,
        digest="",
        min_cell=min_cell,
        n=n if n >= min_cell else None,
        labelled=labelled,
        events=min(max(round(events), 0), labelled) if labelled else None,
    )


def _described(task: Task, roster: Roster, schema: TableSchema) -> TableSchema:
    """Count each column's values twice. The second time, the bins are where the values are."""
    columns = schema.columns
    n = sum(roster.sites[site].n or 0 for site in roster.federation)

    def counted(edges: list[np.ndarray], share: float) -> tuple[list[FloatArray], float]:
        request = ValuesRequest(part="all", share=share, agreed=schema, edges=edges)
        widths = [2 + (len(ends) or c.width) for c, ends in zip(columns, edges, strict=True)]
        replies = ask_for_sums(task, count_values, roster.federation, request, sum(widths), None)
        sums, deviation = added_up(replies.values())
        scale = math.sqrt(len(columns))
        return np.split(scale * sums, np.cumsum(widths)[:-1]), scale * deviation

    even = [np.linspace(c.low, c.high, 0 if c.categories else _BINS + 1) for c in columns]
    first, _ = counted(even, shares.COLUMNS[0])
    closer = [_closer(ends, _as_counts(sums, n)) for ends, sums in zip(even, first, strict=True)]
    second, deviation = counted(closer, shares.COLUMNS[1])

    described = []
    for column, ends, before, after in zip(columns, closer, first, second, strict=True):
        sums = np.average([before, after], axis=0, weights=shares.COLUMNS)
        if column.kind == "number":
            sums[1:-2] = after[1:-2]  # the first time, these were other bins
        described.append(_with_aggregates(column, ends, sums, n, deviation))
    return schema.model_copy(update={"columns": described})


def _as_counts(sums: FloatArray, total: float) -> FloatArray:
    """The counts nearest to noisy `sums` that are not negative and that add up to `total`."""
    excess = (np.cumsum(np.sort(sums)[::-1]) - total) / np.arange(1, len(sums) + 1)
    return np.maximum(sums - excess.max(), 0)


def _closer(edges: FloatArray, counts: FloatArray) -> FloatArray:
    """Move the edges so that the bins between them hold about equal numbers of patients."""
    if not len(edges):
        return edges
    below = np.cumsum([0, *(counts[1:-2] + 1)])
    return np.interp(np.linspace(0, below[-1], len(edges)), below, edges)


def _with_aggregates(
    column: Column, edges: FloatArray, sums: FloatArray, n: int, deviation: float
) -> Column:
    """Add what the noisy `sums` of `count_values` show of a column of `n` patients."""
    is_flag = (column.low, column.high) == (0, 1)
    is_flag = is_flag and sums[1:-2].sum() < _SURE * deviation * math.sqrt(_BINS)
    if is_flag:
        sums[1:-2] = -np.inf
    counts = _as_counts(sums, n)
    filled = counts[:-1] if counts[:-1].any() else np.ones(len(counts) - 1)
    filled = filled / filled.sum()
    found: Json = {"missing": round(counts[-1] / n, 3)}
    if column.kind == "category":
        found["shares"] = filled[:-1].round(3).tolist()
    else:
        ends = [edges[0], *edges, edges[-1]]
        quartiles = np.interp([0.25, 0.5, 0.75], np.cumsum([0, *filled]), ends)
        quartiles = rounded_apart(quartiles, quartiles[2] - quartiles[0])
        found["quartiles"] = quartiles.clip(column.low, column.high).tolist()
    if is_flag:
        found["yes_share"] = round(filled[-1], 3)
    return column.model_copy(update=found)
