"""Tables of the ehr track, including those of the OFA paper."""

import pandas as pd

from fedgauge.estimators.regression import fit_line
from fedgauge.estimators.risk.ofa import LEAST_SITES
from fedgauge.estimators.risk.tally import interval_over_sites, mean_over_sites
from fedgauge.federation.ehr.training import scorable_sites
from fedgauge.outcomes.binary import Binary
from fedgauge.records import Json
from fedgauge.report import study_pooling
from fedgauge.report.estimator_errors import estimator_errors
from fedgauge.report.run import Run

FACTORS = ["n", "eta", "d_miss", "d_feat", "d_ae", "p_pred", "alignment"]

# The rows of the paper's Table 5: the factors that each multiplies with η / n.
_TABLE_5 = [
    [],
    ["d_ae"],
    ["d_feat"],
    ["d_feat", "d_ae"],
    ["d_feat", "d_ae", "d_miss"],
    ["d_feat", "d_ae", "d_miss", "p_pred"],
    ["alignment"],
    ["d_feat", "d_ae", "d_miss", "p_pred", "alignment"],
]


def tables(run: Run, estimates: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Build every table of an ehr `run`, given `run.estimates()`. The keys name the files."""
    importance = run.table("importance", ["column", "splits", "gain"])
    return {
        "estimator_errors": estimator_errors(run, estimates),
        "sites": sites(run),
        "site_performance": site_performance(run),
        "model_comparison": model_comparison(run),
        "feature_importance": importance.sort_values(["splits", "gain"], ascending=False),
        "federation_gain": study_pooling.table([study_pooling.gain(run)]),
        "left_out": study_pooling.table(study_pooling.left_out(run)),
        "ofa_lines": run.table(
            "lines", ["estimator", "points", "slope", "bias", "r2", "p", "left_out", "problem"]
        ),
        "ofa_sites": run.table(
            "in_sample",
            ["estimator", "site", "fitted_on", "x", "auc", "predicted", "delta_auc", "oss"],
        ),
        "ofa_factors": factor_ablation(run),
        "absences": run.table("absences", ["round", "site", "reason"]),
    }


def sites(run: Run) -> pd.DataFrame:
    """Describe each site (the paper's Fig. 2), with OFA's factors for the outside sites.

    The federation's sites come first, and within each role the largest.
    """
    roster = run.roster
    rows = []
    for name in roster.everyone:
        role = "federation" if name in roster.federation else "outside"
        counts = roster.sites[name].model_dump(include={"n", "labelled", "events", "missing"})
        rows.append({"site": name, "role": role, **counts})
    table = pd.DataFrame(rows).astype({"events": float, "missing": float})
    table["prevalence"] = table.events / table.labelled
    factors = run.table("factors", ["site", *FACTORS]).drop(columns="n").astype({"site": "str"})
    table = table.merge(factors, on="site", how="left")
    return table.sort_values(["role", "n"], ascending=[True, False])


def site_performance(run: Run) -> pd.DataFrame:
    """List each model's measured metrics at each site.

    The column `rows` is "test" for a federation site's test set, and "outside" for an outside site.
    It is "left_out" for all of a federation site's rows, with a model that the others trained.
    `has_noise` marks a row in which a figure that could not be given exactly has noise added.
    `auc_noise` and `sensitivity_noise` are the standard deviations of that noise.
    """
    metrics = [metric.name for metric in Binary().compared_metrics]
    metrics += ["raw_sensitivity", "raw_specificity"]
    keys = ["site", "rows", "model"]
    table = run.table(
        "tallies", [*keys, "labelled", "events", *metrics, "auc_noise", "sensitivity_noise"]
    )
    table = table[table.rows != "validation"].set_index(keys)
    exact = run.table("performance", [*keys, *metrics]).set_index(keys).reindex(table.index)
    table["has_noise"] = (table[metrics].notna() & exact.isna()).any(axis="columns")
    table["has_noise"] |= run.study.is_private
    table[metrics] = table[metrics].astype(float).clip(0, 1)
    return table.reset_index().sort_values(["rows", "site", "model"], ascending=[False, True, True])


def model_comparison(run: Run) -> pd.DataFrame:
    """Give each model's `mean_over_sites`, on the sites at which all the models were measured.

    For the federation's test sets this is the last row of the paper's Table 2. The outside sites
    are those on which the estimators are scored. The AUC and the sensitivity have an interval, and
    rest on the `sites_with_events`.
    """
    metrics = ["auc", "sensitivity", "specificity", "raw_sensitivity", "raw_specificity"]
    metrics += ["ppv", "npv", "flagged"]
    scorable = scorable_sites(run.content("federated_training"), run.study.ofa)
    table = []
    members = run.roster.federation
    for rows, eligible in (("test", members), ("left_out", members), ("outside", list(scorable))):
        by_model: dict[str, dict[str, Json]] = {}
        for row in run.rows("tallies"):
            if row["rows"] == rows:
                by_model.setdefault(row["model"], {})[row["site"]] = row
        shared = [
            site for site in eligible if all(site in by_site for by_site in by_model.values())
        ]
        for model in sorted(by_model) if shared else []:
            tallies = [by_model[model][site] for site in shared]
            table.append({"rows": rows, "model": model, "sites": len(shared)})
            table[-1] |= mean_over_sites(tallies) | {"events": sum(t["events"] for t in tallies)}
            table[-1]["sites_with_events"] = sum(tally["events"] > 0 for tally in tallies)
            for metric in ("auc", "sensitivity"):
                low, high = interval_over_sites(tallies, metric)
                table[-1] |= {f"{metric}_low": low, f"{metric}_high": high}
    counts = ["sites", "events", "sites_with_events"]
    intervals = ["auc_low", "auc_high", "sensitivity_low", "sensitivity_high"]
    return pd.DataFrame(table, columns=["rows", "model", *metrics, *counts, *intervals])


def factor_ablation(run: Run) -> pd.DataFrame:
    """Give the r² and p-value of OFA's line with different factors in X (the paper's Table 5)."""
    points = run.content("ofa")["points"]
    aucs = pd.Series({site: point["auc"] for site, point in points.items()}).to_numpy()
    factors = run.table("factors", ["site", *FACTORS]).set_index("site")
    factors = factors.loc[list(points)].astype(float)
    rows = []
    for terms in _TABLE_5:
        if "alignment" in terms and not run.study.ofa.importance_alignment:
            continue
        row: dict[str, object] = {"factors": " * ".join(["eta / n", *terms]), "r2": None, "p": None}
        if len(points) >= LEAST_SITES:
            nonzero_terms = [term for term in terms if factors[term].any()]
            x = (factors.eta / factors.n * factors[nonzero_terms].prod(axis=1)).to_numpy()
            line = fit_line(x, aucs, flat_x="X does not vary", flat_y="the AUC does not vary")
            row |= {"r2": line.r2, "p": line.p}
        rows.append(row)
    return pd.DataFrame(rows)
