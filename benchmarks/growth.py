"""How time and memory grow with each dimension of a study or of a table, under a cap on memory."""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.places import CACHE
from benchmarks.timing import Cost, job, of_work, on_one_core

CAP_MEGABYTES = 2000
_TIMES = (1, 3, 10)


def _table(n: int, sites: int = 10, rounds: int = 5) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        job("tables:write_sites", folder, n, sites, 20)
        return of_work("tables:whole_study", folder, rounds, cap_megabytes=CAP_MEGABYTES)


def _images(n: int, size: int, rounds: int, network: str) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        job("images:write_folders", folder, n, size)
        return of_work("images:whole_study", folder, rounds, network, cap_megabytes=CAP_MEGABYTES)


def _command(workload: str, count: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        return of_work(f"dimensions:{workload}", folder, count, cap_megabytes=CAP_MEGABYTES)


STUDIES: dict[str, tuple[int, Callable[[int], Cost]]] = {
    "Patients": (100_000, _table),
    "Outside sites": (50, lambda k: _table(200 * (k + 5), sites=k + 5)),
    "Rounds of boosting": (10, lambda rounds: _table(20_000, rounds=rounds)),
    "Images in folders": (1500, lambda n: _images(n, 64, 2, "small")),
    "Rounds of FedAvg": (4, lambda rounds: _images(450, 8, rounds, "slim_resnet18")),
}
COMMANDS: dict[str, tuple[int, Callable[[int], Cost]]] = {
    "Unused columns": (500, partial(_command, "columns")),
    "Checked columns": (100, partial(_command, "checked_columns")),
    "Classes": (100, partial(_command, "classes")),
    "Findings": (20, partial(_command, "findings")),
    "Models": (10, partial(_command, "models")),
    "Groups": (20, partial(_command, "groups")),
    "Periods": (26, partial(_command, "periods")),
    "Small periods": (26, partial(_command, "small_periods")),
    "Monitored findings": (2, partial(_command, "monitored_findings")),
}
SERIES = STUDIES | COMMANDS


def draw(curves: dict[str, list[Cost]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    time, memory = figure.subplots(1, 2)
    for (title, costs), marker in zip(curves.items(), "osD^v", strict=False):
        time.plot(_TIMES, [c.seconds / costs[0].seconds for c in costs], marker=marker, label=title)
        memory.plot(_TIMES, [cost.megabytes for cost in costs], marker=marker)
    time.plot(_TIMES, _TIMES, color="grey", linestyle=":", label="In proportion")
    time.set(ylabel="CPU time, over the smallest job's", ylim=0)
    memory.set(ylabel="Peak memory (MB)", ylim=0)
    for axes in (time, memory):
        axes.set_xticks(_TIMES, [f"{times} ×" for times in _TIMES])
        axes.set_xlabel("Size of the job")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=SERIES, action="append")
    parser.add_argument("--figure", type=Path, default=CACHE / "growth.png")
    arguments, curves = parser.parse_args(), {}
    print(f"| What grows | From | {' | '.join(f'{times} ×' for times in _TIMES)} |\n{'|---' * 5}|")
    for title in arguments.only or SERIES:
        first, run = SERIES[title]
        with on_one_core():
            curves[title] = [run(first * times) for times in _TIMES]
        print(f"| {title} | {first:,} | {' | '.join(map(str, curves[title]))} |", flush=True)
    if studies := {title: costs for title, costs in curves.items() if title in STUDIES}:
        draw(studies, arguments.figure)


if __name__ == "__main__":
    main()
