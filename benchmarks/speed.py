"""`make bench`: each row times us and a baseline in one run, and compares the answers."""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.timing import Cost, of_command, of_work

FEDGAUGE = Path(sys.executable).with_name("fedgauge")
Row = tuple[
    str, Cost, Cost, float
]  # the work, ours, the baseline, and the most our time may be of it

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


def arrays() -> Iterator[Row]:
    for title, name, target, tolerance in (
        ("agreement_matrix, 400 × 50,000", "agreement", 1 / 25, 1e-9),
        ("All strategies and ALine, same size", "strategies", 1 / 20, 1e-9),
        ("Label-free AUC, 1,000,000 patients", "expected_auc", 3, 1e-6),
    ):
        ours, theirs = of_work(name, True), of_work(name, False)
        np.testing.assert_allclose(ours.answer, theirs.answer, atol=tolerance)
        yield title, ours, theirs, target


def commands() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        of_work("table_study", folder, 20_000, 10, 10)
        release = f"{folder}/06_models/ehr/release"
        for n in (1000, 1_000_000):
            of_work("write_patients", f"{folder}/{n}.csv", n)
        ours = of_command(
            FEDGAUGE, "assess", release, f"{folder}/1000000.csv", "--format", "json", repeats=2
        )
        theirs = of_command(
            sys.executable, "-c", _READ_AND_PREDICT, release, f"{folder}/1000000.csv", repeats=2
        )
        flagged = next(
            row["estimate"]
            for row in json.loads(ours.answer)["estimates"]
            if row["metric"] == "flagged"
        )
        np.testing.assert_allclose(flagged, float(theirs.answer), atol=1e-5)
        yield "assess, 1,000,000 × 60 CSV", ours, theirs, 2.5
        imports = of_command(sys.executable, "-c", "import pandas, xgboost", repeats=5)
        yield (
            "assess, 1,000 patients",
            of_command(FEDGAUGE, "assess", release, f"{folder}/1000.csv", repeats=5),
            imports,
            1.5,
        )
        yield "fedgauge --help", of_command(FEDGAUGE, "--help", repeats=5), imports, 0.3


def trees() -> Iterator[Row]:
    ours, theirs = of_work("boosting", True), of_work("boosting", False)
    np.testing.assert_allclose(ours.answer[0], theirs.answer[0], atol=0.01)
    yield (
        f"FL-XGB, 5 × 100,000 rows; a late round takes {ours.answer[1]:.2f} × an early one",
        ours,
        theirs,
        1.5,
    )


def networks() -> Iterator[Row]:
    from fedgauge.models.hardware import choose_hardware
    from fedgauge.parameters import Network

    theirs, targets = of_work("slim_resnet", None, 0), {"float32": 1 / 1.5}
    if choose_hardware(Network(precision="auto", device="cpu")).bfloat16:
        targets["bfloat16"] = 1 / 2.5
    for precision, target in targets.items():
        ours = of_work("slim_resnet", precision, 0)
        np.testing.assert_allclose(
            ours.answer, theirs.answer, atol=0.1
        )  # four short rounds vary this much by seed
        yield (
            f"SlimResNet18, {precision}; accuracy {ours.answer:.3f} against {theirs.answer:.3f}",
            ours,
            theirs,
            target,
        )


def _ratio(ratio: float, target: float) -> str:
    return (
        f"{1 / ratio:.1f} × faster" if target < 1 and target != 0.3 else f"{ratio:.2f} × the time"
    )


def main() -> None:
    print("| Work | Ours | Baseline | Ratio | Target | Met |\n|---|---|---|---|---|---|")
    for group in (arrays, commands, trees, networks):
        for title, ours, theirs, target in (
            group() if group.__name__ in (sys.argv[1:] or [group.__name__]) else ()
        ):
            costs = [f"{cost.seconds:.3g} s, {cost.megabytes:,.0f} MB" for cost in (ours, theirs)]
            ratio = ours.seconds / theirs.seconds
            cells = [
                title,
                *costs,
                _ratio(ratio, target),
                _ratio(target, target),
                "yes" if ratio <= target else "**no**",
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
