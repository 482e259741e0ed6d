"""`make bench`: each row times us and a baseline in one run, and compares the answers."""

import argparse
import json
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import psutil

from benchmarks.timing import Cost, in_turn, job, of_command, of_work, on_one_core
from tools.postgres import running_postgres

FEDGAUGE = Path(sys.executable).with_name("fedgauge")
_SEEDS = range(3)
Row = tuple[str, ...]

# It prints the share flagged, which `assess` also gives, so that the two can be compared.
_READ_AND_PREDICT = """
import json, sys, numpy, pandas, xgboost
booster = xgboost.Booster(model_file=sys.argv[1] + "/model.json")
margins = booster.inplace_predict(pandas.read_csv(sys.argv[2]), predict_type="margin")
source = json.load(open(sys.argv[1] + "/source.json"))
line = source["calibration"]
risks = 1 / (1 + numpy.exp(-line["intercept"] - line["slope"] * margins))
print((risks >= source["threshold"]).mean())
"""

_READ_AND_SCORE = """
import sys, pandas, sklearn.metrics
rows = pandas.read_csv(sys.argv[1])
print([float(sklearn.metrics.roc_auc_score(rows.label, rows[s])) for s in ("score", "other")])
"""

_READ_SQL = """
import sys, fedgauge, pandas
fedgauge.assess(sys.argv[1], pandas.read_sql(*sys.argv[2:]))
"""


def faster(work: str, ours: Cost, theirs: Cost, least: float) -> Row:
    ratio = theirs.seconds / ours.seconds
    verdict = _met(ratio >= least)
    return work, str(ours), str(theirs), f"{ratio:.2f} × faster", f"≥ {least:g}", verdict


def within(work: str, ours: Cost, theirs: Cost, most: float, of: str = "time") -> Row:
    ratio = ours.seconds / theirs.seconds if of == "time" else ours.megabytes / theirs.megabytes
    verdict = _met(ratio <= most)
    return work, str(ours), str(theirs), f"{ratio:.2f} × the {of}", f"≤ {most:g}", verdict


def _met(met: bool) -> str:
    return "yes" if met else "**no**"


def arrays() -> Iterator[Row]:
    def both(name: str, tolerance: float) -> tuple[Cost, Cost]:
        ours, theirs = of_work(f"arrays:{name}", True), of_work(f"arrays:{name}", False)
        np.testing.assert_allclose(ours.answer, theirs.answer, atol=tolerance)
        return ours, theirs

    yield faster("`agreement_matrix`, 400 × 50,000", *both("agreement", 1e-9), 25)
    yield faster("Six strategies and ALine-D, same size", *both("strategies", 1e-9), 20)
    yield within("Label-free AUC, 1,000,000 scores", *both("expected_auc", 1e-6), 3)


def commands() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        job("tables:write_sites", folder, 20_000, 10, 60)
        job("tables:whole_study", folder, 10)
        release, few, many = (f"{folder}/{n}" for n in ("06_models/ehr/release", "a.csv", "b.csv"))
        job("tables:write_unlabelled", few, 1000)
        job("tables:write_unlabelled", many, 1_000_000)
        ours, theirs = in_turn(
            [FEDGAUGE, "assess", release, many, "--format", "json"],
            [sys.executable, "-c", _READ_AND_PREDICT, release, many],
        )
        rows = json.loads(ours.answer)["estimates"]
        flagged = next(row["estimate"] for row in rows if row["metric"] == "flagged")
        np.testing.assert_allclose(flagged, float(theirs.answer), atol=1e-5)
        yield within("`assess`, 1,000,000 × 60 CSV", ours, theirs, 1.5)
        yield within("Its memory", ours, theirs, 2, of="memory")
        ours, usage, imports = in_turn(
            [FEDGAUGE, "assess", release, few],
            [FEDGAUGE, "--help"],
            [sys.executable, "-c", "import pandas, xgboost"],
        )
        yield within("`assess`, 1,000 patients", ours, imports, 1.5)
        yield within("`--help`", usage, imports, 0.3)


def scores() -> Iterator[Row]:
    """`validate` on a million rows: two models, and then a time-to-event outcome."""
    with tempfile.TemporaryDirectory() as folder:
        table = f"{folder}/scores.csv"
        job("tables:write_scores", table, 1_000_000)
        validate = FEDGAUGE, "validate", table, "--format", "json"
        both = "--score-column", "score", "--score-column", "other"
        ours, theirs, survival, binary = in_turn(
            [*validate, *both],
            [sys.executable, "-c", _READ_AND_SCORE, table],
            [*validate, "--horizon", 3],
            validate,
        )
        aucs = [r["estimate"] for r in json.loads(ours.answer)["estimates"] if r["metric"] == "auc"]
        np.testing.assert_allclose(aucs, json.loads(theirs.answer), atol=1e-6)
        yield within("`validate`, two models on 1,000,000 rows", ours, theirs, 1.3)
        yield within("`validate --horizon`", survival, binary, 3)


def database() -> Iterator[Row]:
    """The baseline is `pandas.read_sql`, and then `assess` on that DataFrame."""
    with tempfile.TemporaryDirectory() as folder, running_postgres("benchmark") as url:
        release, table = f"{folder}/release", f"{folder}/scores.csv"
        job("tables:write_scores", table, 5000)
        of_command(FEDGAUGE, "release", table, "-o", release)
        job("tables:write_scores", table, 1_000_000)
        job("tables:copy_to_postgres", table, url)
        query = "SELECT * FROM patients"
        assess = FEDGAUGE, "assess", release, "--site", "here", "--format", "csv"
        ours, theirs = in_turn(
            [*assess, url, "--query", query],
            [sys.executable, "-c", _READ_SQL, release, query, url],
            repeats=2,
        )
        assert ours.answer == of_command(*assess, table).answer
    yield within("`assess`, 1,000,000 rows from PostgreSQL", ours, theirs, 1.5)


def trees() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        job("tables:prepare_boosting", folder)
        ours = of_work("tables:federated_boosting", folder)
        theirs = of_work("tables:pooled_boosting", folder)
    auc, late = ours.answer
    np.testing.assert_allclose(auc, theirs.answer, atol=0.01)
    yield within("FL-XGB, 5 × 100,000 rows", ours, theirs, 1.5)
    yield "Its late rounds", "", "", f"{late:.2f} × early ones", "≤ 1", _met(late <= 1)


def networks() -> Iterator[Row]:
    ways = [("cpu", "float32"), *job("images:fast_hardware").answer]
    targets = [1.5 if precision == "float32" else 2.5 for _, precision in ways]
    yield from _slim_resnet18("small", "cpu", dict(zip(map(tuple, ways), targets, strict=True)))


def gpu() -> Iterator[Row]:
    """60,000 images for ten rounds, against a plain eager loop on the same GPU, by the clock."""
    for device, precision in job("images:fast_hardware").answer:
        if device == "cuda":
            ways = {(device, precision): 3.0, (device, precision, "without CUDA graphs"): 1.0}
            yield from _slim_resnet18("large", device, ways)


def _slim_resnet18(size: str, device: str, ways: dict[tuple, float]) -> Iterator[Row]:
    """`ways` are ours, each with the speed-up that it should reach."""

    def run(seed: int, name: str, *hardware: object) -> Cost:
        with tempfile.TemporaryDirectory() as folder:
            return of_work(name, folder, seed, size, *hardware)

    def mean(costs: tuple[Cost, ...]) -> Cost:
        seconds, megabytes = np.mean([(cost.seconds, cost.megabytes) for cost in costs], axis=0)
        return Cost(seconds, megabytes, np.array([cost.answer for cost in costs]))

    jobs = [("images:plain_slim", device)]
    jobs += [("images:federated_slim", *way[:2], len(way) == 2) for way in ways]
    by_seed = [[run(seed, *one) for one in jobs] for seed in _SEEDS]  # in turn: machines drift
    theirs, *each = map(mean, zip(*by_seed, strict=True))
    for (way, least), ours in zip(ways.items(), each, strict=True):
        yield faster(f"SlimResNet18, {size} job, {', '.join(way)}", ours, theirs, least)
        gap = abs(ours.answer.mean() - theirs.answer.mean())
        noise = np.sqrt((ours.answer.var(ddof=1) + theirs.answer.var(ddof=1)) / 2)
        both = (f"{c.answer.mean():.1%} ± {c.answer.std(ddof=1):.1%}" for c in (ours, theirs))
        yield "Its accuracy", *both, f"{gap:.1%} apart", "≤ 2 sd", _met(gap <= 2 * noise)


def hardware() -> str:
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = psutil.virtual_memory().total / 2**30
    return f"{cpu[1] if cpu else 'An unnamed CPU'}, {memory:.0f} GB. CPU time, on one core."


def main() -> None:
    groups = {
        group.__name__: group
        for group in (arrays, commands, scores, database, trees, networks, gpu)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=groups, action="append")
    chosen = parser.parse_args().only or groups
    print(f"{hardware()}\n\n| Work | Ours | Baseline | Ratio | Target | Met |\n{'|---' * 6}|")
    for name in chosen:
        with nullcontext() if name == "gpu" else on_one_core():
            for row in groups[name]():
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
