"""The benchmark's trials, boiled down to the tables that docs/accuracy.md quotes."""

import pandas as pd

from benchmarks.assurance.jobs import DEVELOPMENT
from benchmarks.assurance.trials import SHORTFALL
from benchmarks.summaries import Tables


def marked(trials: pd.DataFrame) -> pd.DataFrame:
    """Add the outcome of each trial, as 1, 0, or NaN where the trial does not test that."""
    rows = trials.reindex(columns=list(dict.fromkeys([*trials, "fault", "easy", "sector"])))
    rows = rows.fillna({"fault": "", "sector": ""})
    is_easy = rows.easy.notna()
    is_sound = rows.fault == ""
    falls_short = rows.truth <= rows.minimum - SHORTFALL
    is_suitable = (rows.verdict == "suitable").astype(float)
    is_stopped = rows.verdict.isin(["check_data", "refused"]).astype(float)
    is_first = (rows.scope == "site") & (rows.labels == "none") & rows.verdict.notna() & ~is_easy
    covered = rows.truth.between(rows.low - 1e-9, rows.high + 1e-9).astype(float)
    return rows.assign(
        false_pass=is_suitable.where(falls_short),
        true_pass=is_suitable.where(is_easy),
        stopped=is_stopped.where(is_first),
        covered=covered.where(rows.low.notna() & (is_sound | (rows.labels != "none"))),
        tuned_on=rows.data.isin(DEVELOPMENT).map({True: "development", False: "held out"}),
    )


def _percent(rows: pd.DataFrame, value: str, index: list[str], columns: str) -> pd.DataFrame:
    rows = rows.dropna(subset=value)
    table = 100 * rows.pivot_table(value, index, columns)
    by_index = rows.groupby(index)[value]
    return table.assign(all=100 * by_index.mean(), trials=by_index.size())


def tables(trials: pd.DataFrame) -> Tables:
    """Every figure but a width is a percentage of trials."""
    is_lost = trials.route == "lost"
    found: Tables = {}
    if not is_lost.all():
        judged = marked(trials[~is_lost])
        found |= _of_routes(judged)
        for route, make in (("scores", _of_scores), ("private", _of_private)):
            if len(rows := judged[judged.route == route]):
                found |= make(rows)
    if is_lost.any():
        found |= _of_lost(trials[is_lost])
    return found


def _outcomes(rows: pd.DataFrame, by: str) -> pd.DataFrame:
    """Each outcome of a trial, by one column and in all."""
    is_sound = rows.fault == ""
    outcomes = {
        "false passes": rows.false_pass,
        "coverage": rows.covered,
        "suitable, 12 points over the minimum": rows.true_pass,
        "sound sites given check_data": rows.stopped.where(is_sound),
        "faults stopped": rows.stopped.mask(is_sound),
    }
    stacked = pd.concat(
        rows.assign(outcome=name, value=value.to_numpy()) for name, value in outcomes.items()
    )
    return _percent(stacked, "value", ["outcome"], by)


def _of_scores(every: pd.DataFrame) -> Tables:
    rows = every.query("sector == ''")
    free = rows.query("labels == 'none' and fault == ''")
    at_sites = free.query("scope == 'site' and metric == 'auc'").eval("width = high - low")
    return {
        "Releases from scores, by known sites": _outcomes(rows, "known"),
        "Their coverage without labels": _percent(free, "covered", ["metric", "scope"], "known"),
        "Their intervals' width, in points": _percent(at_sites, "width", ["metric"], "known"),
    }


def _of_private(rows: pd.DataFrame) -> Tables:
    rows = rows.assign(setting="ε " + rows.model + ", known " + rows.known.astype(str))
    at_sites = rows.query("labels == 'none' and scope == 'site'")
    return {
        "Private releases": _outcomes(rows, "setting"),
        "Their coverage at whole sites": _percent(at_sites, "covered", ["metric"], "setting"),
    }


def _of_lost(rows: pd.DataFrame) -> Tables:
    is_suitable = rows.result == "suitable"
    rows = rows.assign(
        passed=is_suitable.astype(float),
        passed_in_silence=(is_suitable & rows.warned.eq(False)).astype(float),
        partly=(rows.result == "partly_suitable").astype(float),
    )
    short = rows[rows.test == "short"]
    passes = "With losses and the truth 3 points under the minimum: suitable"
    return {
        passes: _percent(short, "passed", ["loss"], "judged"),
        f"{passes} without unknown_outcomes": _percent(
            short, "passed_in_silence", ["loss"], "judged"
        ),
        "With losses and the truth 12 points over the minimum: suitable": _percent(
            rows[rows.test == "ample"], "passed", ["data"], "judged"
        ),
        "partly_suitable": _percent(rows[rows.loss.isna()], "partly", ["test"], "data"),
    }


def _of_routes(every: pd.DataFrame) -> Tables:
    rows = every[every.sector == ""]
    free = rows[(rows.labels == "none") & (rows.metric != "accuracy")]
    sound = rows[rows.fault == ""]
    faulty = free[free.fault != ""]
    sectors = every[(every.sector != "") & (every.labels == "none")]
    passes = "suitable, with the truth 3 points or more under the minimum"
    return {
        "In brief": _outcomes(rows, "route"),
        f"{passes}, by known sites": _percent(rows, "false_pass", ["route"], "known"),
        f"{passes}, in detail": _percent(
            rows, "false_pass", ["route", "scope", "labels"], "tuned_on"
        ),
        f"{passes}, by fault": _percent(faulty, "false_pass", ["route", "fault"], "known"),
        "Faults that gave check_data or a refusal": _percent(
            faulty, "stopped", ["route", "fault"], "tuned_on"
        ),
        "Coverage without labels, by known sites": _percent(
            free, "covered", ["tuned_on", "scope", "metric"], "known"
        ),
        "Coverage, by route": _percent(rows, "covered", ["route", "labels"], "metric"),
        "Coverage when all known sites are of one Mexican health sector": _percent(
            sectors, "covered", ["scope", "metric"], "sector"
        ),
        "suitable without labels, with the truth 12 points over the minimum": _percent(
            rows, "true_pass", ["route", "data"], "known"
        ),
        "Sound sites given check_data": _percent(sound, "stopped", ["route", "data"], "known"),
        "Sound sites given check_data, in all": _percent(sound, "stopped", ["tuned_on"], "known"),
    }
