"""How often a column is dropped for giving the outcome away: `python -m benchmarks.leakage`.

Honest columns should never be dropped, and leaking ones should be. The real tables are read from
the folder that FEDGAUGE_DATA names. Each table is judged whole, as `fedgauge release` does, and
as a federation of its five largest sites.
"""

import os
from collections import Counter
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import norm

from fedgauge.errors import InputError
from fedgauge.inputs.tables.column_summary import describe_column
from fedgauge.inputs.tables.shared_schema import agree_schema
from fedgauge.parameters.study import Study
from fedgauge.patients import Patients

PREVALENCES = (0.002, 0.01, 0.05, 0.2, 0.5)
FEDERATIONS = ((1, 500), (1, 3000), (1, 30_000), (5, 1000), (20, 200))  # sites, patients at each
SEEDS = range(200, 208)
NOT_PREDICTORS = ["center", "label", "date", "time", "event"]


def dropped(sites: list[pd.DataFrame]) -> list[str]:
    """The columns that are left out as leaks. Each site's outcome is its column "label"."""
    study = Study()
    found = []
    for name in sites[0].columns.drop("label"):
        summaries = {
            str(number): {
                name: describe_column(
                    rows[name], rows["label"].to_numpy(), Patients(len(rows)), study.min_cell
                )
            }
            for number, rows in enumerate(sites)
        }
        try:
            warnings = agree_schema(summaries, study, may_be_empty=True)[1]
        except InputError:  # a date or free text
            continue
        if any("outcome away" in warning.text for warning in warnings):
            found.append(name)
    return found


def simulated_site(n: int, prevalence: float, rng: np.random.Generator) -> pd.DataFrame:
    """Noise, honest predictors and leaks, as their names say."""
    label = (rng.random(n) < prevalence).astype(int)
    marker = {a: rng.normal(size=n) + label * np.sqrt(2) * norm.ppf(a) for a in (0.75, 0.9)}
    return pd.DataFrame(
        {
            "label": label,
            "noise: number": rng.normal(size=n),
            "noise: yes or no": rng.integers(2, size=n),
            "noise: 15 categories": rng.choice(list("abcdefghijklmno"), n),
            "noise: mostly missing": np.where(rng.random(n) < 0.2, rng.normal(size=n), np.nan),
            "honest: AUC 0.75": marker[0.75],
            "honest: AUC 0.90": marker[0.9],
            "honest: the same in grades": np.clip(np.round(marker[0.9]), -2, 4),
            "honest: test, 90% right": np.where(rng.random(n) < 0.9, label, 1 - label),
            "honest: rule-out test": (rng.random(n) < np.where(label, 0.95, 0.5)).astype(int),
            "honest: rule-in test": (rng.random(n) < np.where(label, 0.4, 0.02)).astype(int),
            "leak: copy": np.where(label, "dead", "alive"),
            "leak: filled for half the events": np.where(
                label & (rng.random(n) < 0.5), rng.exponential(size=n), np.nan
            ),
        }
    )


def real_tables(folder: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each table with sites and an outcome. Only the stroke trial's own columns hold leaks."""
    for path in sorted(folder.glob("*.csv.gz")):
        rows = pd.read_csv(path, low_memory=False, encoding_errors="replace")
        name = path.name.removesuffix(".csv.gz")
        if "OCCODE" in rows:
            rows = rows[rows["OCCODE"].between(1, 4)]
            rows = rows.assign(label=(rows["OCCODE"] <= 2) * 1, center=rows["HOSPNUM"])
            rows = rows.drop(columns=["OCCODE", "HOSPNUM"])
        elif "event" in rows:
            rows = rows.assign(label=(rows["event"] == 1) * 1)
        elif "onset_hour" in rows:
            rows = rows[rows["hour"] == 6]
            rows = rows.assign(label=rows["onset_hour"].notna() * 1)
            rows = rows.drop(columns=["onset_hour", "patient"])
        if "center" not in rows:
            rows = rows.assign(center="")
        yield name, rows
        if "hospitalised" in rows:
            yield f"{name}, outpatients", rows[rows["hospitalised"] == 0]


def main() -> None:
    """Print the share of simulated studies that drop each column, and the real columns dropped."""
    counts = Counter[tuple[str, float]]()
    for prevalence, (n_sites, n), seed in product(PREVALENCES, FEDERATIONS, SEEDS):
        rng = np.random.default_rng([seed, n, round(1000 * prevalence)])
        sites = [simulated_site(n, prevalence, rng) for _ in range(n_sites)]
        found = dropped(sites)
        counts.update({(name, prevalence): int(name in found) for name in sites[0].columns[1:]})
    print(f"Simulated: dropped in how many of {len(FEDERATIONS) * len(SEEDS)} studies")
    print(pd.Series(counts).unstack().to_string())
    for name, rows in real_tables(Path(os.environ["FEDGAUGE_DATA"]) / "tables"):
        columns = ["label", *rows.columns.drop(NOT_PREDICTORS, errors="ignore")]
        largest = rows["center"].value_counts().index[:5]
        sites = [rows.loc[rows["center"] == site, columns] for site in largest]
        print(f"{name}: {len(columns) - 1} columns, prevalence {rows['label'].mean():.1%}")
        print(f"  whole: {dropped([rows[columns]])}\n  five sites: {dropped(sites)}", flush=True)


if __name__ == "__main__":
    main()
