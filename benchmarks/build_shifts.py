"""Train each run of shifts.yml with the images track, and keep each shift's predictions."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.places import CACHE
from benchmarks.shifts import Run, joined, runs, sites_of
from fedgauge.federation.images.training import Trained
from fedgauge.federation.roster import Roster
from fedgauge.parameters import Study
from fedgauge.records import derive_seed
from fedgauge.store.files import atomic_folder
from tools.predictions_file import predictions_file
from tools.studies import layout_of, run_stage


def build(run: Run, work: Path) -> None:
    sites = sites_of(run)
    cases = joined(list(sites.values()))
    names = np.repeat(list(sites), [len(site.labels) for site in sites.values()])
    np.savez(
        work / "images.npz",
        images=cases.images,
        labels=cases.labels,
        group=cases.groups,
        site=names,
    )
    study = Study.parse(
        {"out": str(work), "image_data": str(work / "images.npz"), "seed": derive_seed(run.name)}
        | {"federation": run.sources, "images": run.images, "test_share": 0.05}
    )
    stores = layout_of(study, "images").sites
    prepared = run_stage("data_prep", "images", study)
    training = run_stage("federated_training", "images", study)
    roster, trained = Roster(**prepared.content["roster"]), Trained(**training.content["trained"])
    with atomic_folder(CACHE / "shifts" / run.name) as folder:
        for shift in run.shifts:
            np.savez(folder / f"{shift}.npz", **predictions_file(stores, roster, trained, shift))


def main() -> None:
    for run in runs():
        if not (CACHE / "shifts" / run.name).exists():
            print(f"Building {run.name}", file=sys.stderr)
            with tempfile.TemporaryDirectory() as work:
                build(run, Path(work))


if __name__ == "__main__":
    main()
