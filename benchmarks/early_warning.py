"""Early-warning scores on the sepsis data: `python -m benchmarks.early_warning [PART ...]`.

The parts are intervals, useless and speed. In the first two, the 4,000 stays stand for a
population, and samples of 1,000 are drawn from it with replacement.
"""

import logging
import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import fedgauge
from benchmarks.places import data_folder
from benchmarks.summaries import show

METRICS = ["auc", "sensitivity", "ppv", "lead_time", "alerts_per_100_days"]
SETTINGS = [(0.05, 12, 0), (0.05, 12, 6), (0.03, 24, 12)]  # threshold, window and silence
STAYS = 1000
LARGE = 10_000_000  # rows


@cache
def sepsis() -> pd.DataFrame:
    """The table, under the default names of its columns."""
    names = {"hour": "score_time", "onset_hour": "event_time"}
    path = data_folder() / "tables/sepsis_hourly.csv.gz"
    return pd.read_csv(path, usecols=["patient", *names, "score"]).rename(columns=names)


@cache
def _rows_of_stays() -> list[np.ndarray]:
    return list(sepsis().groupby("patient").indices.values())


def drawn(n_stays: int, rng: np.random.Generator) -> pd.DataFrame:
    """So many stays, drawn with replacement, each with an id of its own."""
    stays = [_rows_of_stays()[i] for i in rng.integers(len(_rows_of_stays()), size=n_stays)]
    ids = np.repeat(np.arange(n_stays), list(map(len, stays)))
    return sepsis().drop(columns="patient").iloc[np.concatenate(stays)].assign(patient=ids)


def intervals(samples: int = 300) -> pd.DataFrame:
    """How often each 90% interval holds the value of all the stays, in percent."""
    rng = np.random.default_rng(1)
    held = {}
    for setting in SETTINGS:
        options = dict(zip(("threshold", "window", "silence"), setting, strict=True))

        def measured(rows: pd.DataFrame, options: dict = options) -> pd.DataFrame:
            return fedgauge.validate(rows, **options).estimates.set_index("metric").loc[METRICS]

        truth = measured(sepsis()).estimate
        found = (measured(drawn(STAYS, rng)) for _ in range(samples))
        holds = [truth.between(rows.future_low, rows.future_high) for rows in found]
        held[str(setting)] = 100 * pd.DataFrame(holds).mean()
    return pd.DataFrame(held).T


def useless(samples: int = 50) -> pd.DataFrame:
    """How often a score that knows nothing is suitable, in percent.

    With a minimum AUC of 0.501, only the trivial rules stand in its way. There is no threshold,
    which would add more of them.
    """
    rng = np.random.default_rng(2)
    trials = []
    for _ in range(samples):
        rows = drawn(STAYS, rng)
        scores = {"noise": rng.normal(size=len(rows)), "time since admission": rows.score_time}
        for name, score in scores.items():
            timed = rows.assign(score=score)
            labelled = timed.assign(label=timed.event_time.notna()).drop(columns="event_time")
            for rule in (None, "first", "last", "max", "mean"):
                ways = {"event time": (timed, {"window": 12, "time_unit": "hours"})}
                if rule:
                    ways["label"] = labelled, {"score_time_column": "score_time"}
                for way, (table, options) in ways.items():
                    passes = True
                    for least in (0.501, 0.7):  # what misses the first also misses the second
                        given = options | {"per_patient": rule, "minimum": {"auc": least}}
                        passes = passes and fedgauge.validate(table, **given).verdict == "suitable"
                        trials.append((least, name, way, rule or "none", passes))
    names = ["minimum", "score", "outcome"]
    table = pd.DataFrame(trials, columns=[*names, "per_patient", "suitable"])
    return 100 * table.pivot_table("suitable", names, "per_patient")


def _cost(*command: object) -> tuple[float, float]:
    """A process's seconds of CPU time and its peak memory in MB."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def write_large(path: str, order: str) -> None:
    """Write about ten million rows, "sorted" or "shuffled", with hours or else timestamps."""
    import pyarrow as pa
    from pyarrow import csv

    rng = np.random.default_rng(3)
    rows = drawn(round(LARGE / len(sepsis()) * len(_rows_of_stays())), rng)
    if "timestamps" in order:
        minutes = rng.integers(500_000, size=rows.patient.max() + 1)[rows.patient]
        start = np.datetime64("2024-01-01", "s") + minutes * np.timedelta64(60, "s")
        for name in ("score_time", "event_time"):
            rows[name] = (start + pd.to_timedelta(rows[name], "h")).astype("datetime64[s]")
    rows = rows.sample(frac=1, random_state=rng) if "shuffled" in order else rows
    csv.write_csv(pa.Table.from_pandas(rows, preserve_index=False), path)


def speed(repeats: int = 2) -> pd.DataFrame:
    """`validate` with its report, against reading and sorting the same file with pandas.

    Each takes the least cost of some runs.
    """
    costs = {}
    with tempfile.TemporaryDirectory() as folder:
        path, report = Path(folder, "hourly.csv"), Path(folder, "report.html")
        for kind in ("sorted hours", "shuffled hours", "shuffled timestamps"):
            # A child's peak memory starts from its parent's, so the parent must stay small.
            write = f"from {__spec__.name} import write_large; write_large('{path}', '{kind}')"
            _cost(sys.executable, "-c", write)
            dates = ["score_time", "event_time"] if "timestamps" in kind else []
            read = f"import pandas; pandas.read_csv('{path}', parse_dates={dates})"
            sort = [sys.executable, "-c", f"{read}.sort_values(['patient', 'score_time'])"]
            flags = ["--threshold=0.05", "--window=12", "--silence=6", f"--report={report}"]
            validate = [sys.executable, "-m", "fedgauge", "validate", path, *flags]
            own, plain = np.min([(_cost(*validate), _cost(*sort)) for _ in range(repeats)], axis=0)
            costs[kind] = [*own, *plain, own[0] / plain[0], own[1] / plain[1]]
    columns = ["seconds", "MB", "pandas seconds", "pandas MB", "time ratio", "memory ratio"]
    return pd.DataFrame(costs, columns).T


def main() -> None:
    logging.disable(logging.WARNING)
    parts = {part.__name__: part for part in (speed, intervals, useless)}
    for name in sys.argv[1:] or parts:
        show({name: parts[name]()})


if __name__ == "__main__":
    main()
