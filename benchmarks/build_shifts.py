"""Train each run of shifts.yml with the images track, and keep what estimators need of it.

A run's folder holds a predictions file for each target, with the target's images; source.npz, with
the images that trained and validated; and the global model. A finished run is not trained again.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import joblib
import numpy as np

from benchmarks.opinions import add_opinions, embeddings
from benchmarks.other_models import build_other
from benchmarks.shifts import DIGITS, Run, joined, runs, sites_of
from fedgauge.federation.images.training import Trained
from fedgauge.federation.roster import Roster
from fedgauge.inputs.splits import Split
from fedgauge.parameters.study import Study
from fedgauge.records import derive_seed
from fedgauge.store.files import atomic_folder, write_json
from fedgauge.store.sites import SiteStore
from tools.predictions_file import predictions_file
from tools.studies import layout_of, run_stage


def _train(run: Run, work: Path) -> None:
    sites = sites_of(run)
    cases = joined(list(sites.values()))
    names = np.repeat(list(sites), [len(site.labels) for site in sites.values()])
    data = work / "images.npz"
    np.savez(data, images=cases.images, labels=cases.labels, group=cases.groups, site=names)
    settings = run.settings(sum(len(sites[name].labels) for name in run.sources))
    study = Study.parse(
        {"out": str(work), "image_data": str(data), "seed": derive_seed(run.name)}
        | {"federation": run.sources, "images": settings, "test_share": 0.05}
        | {"runtime": {"workers": 1}}
    )
    layout = layout_of(study, "images")
    prepared = run_stage("data_prep", "images", study).content
    trained = Trained(**run_stage("federated_training", "images", study).content["trained"])
    roster = Roster(**prepared["roster"])
    with atomic_folder(run.folder) as folder:
        for target in run.targets:
            arrays = predictions_file(layout.sites, roster, trained, target)
            np.savez(folder / f"{target}.npz", **arrays, ood_images=sites[target].images)
        _keep_source([layout.sites[name] for name in roster.federation], folder / "source.npz")
        shutil.copy(layout.checkpoints.file(trained.checkpoints[-1].name), folder / "global")
        write_json(folder / "about.json", {"schema": prepared["schema"], "images": settings})


def _keep_source(clients: list[SiteStore], path: Path) -> None:
    arrays = {}
    for split in (Split.TRAINING, Split.VALIDATION):
        parts = [
            c.images().subset(np.flatnonzero(c.prepared()[0]["split"] == split)) for c in clients
        ]
        name = split.name.lower()
        arrays[f"{name}_images"] = np.concatenate([part.source.array for part in parts])
        arrays[f"{name}_labels"] = np.concatenate([part.labels for part in parts])
        arrays[f"{name}_client"] = np.repeat(range(len(parts)), [len(p.labels) for p in parts])
    np.savez(path, **arrays)


def build(run: Run) -> None:
    if not (run.folder.exists() or run.other_model):
        print(f"Training {run.name}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as work:
            _train(run, Path(work))


def main() -> None:
    for run in runs():
        sites_of(run)  # unpacks each archive once, before the workers start
    parallel = joblib.Parallel(-1)
    parallel(map(joblib.delayed(build), runs()))
    parallel(map(joblib.delayed(embeddings), {run.task for run in runs()} - {DIGITS}))
    parallel(joblib.delayed(build_other)(run) for run in runs() if run.other_model)
    parallel(map(joblib.delayed(add_opinions), runs()))


if __name__ == "__main__":
    main()
