"""The studies in conf/, and sweeps over them."""

import subprocess

import mlflow
import numpy as np
import pandas as pd
import pytest

from tests import making
from tests.published_layouts import LAYOUTS
from tools.deployment import FEDGAUGE, wait_until

pytestmark = pytest.mark.slow


@pytest.mark.long
def test_three_hospitals_of_uci_heart(project, real_data, monkeypatch):
    monkeypatch.setenv("FEDGAUGE_DATA", str(real_data))
    making.kedro_run(project, "--env", "uci_heart")
    results = pd.read_csv(project / "data/08_reporting/ehr/estimates.csv")
    assert set(results.site) == {"switzerland"}
    assert "no line" in making.pick(results, "ofa").note
    assert np.isfinite(
        making.pick(results)[["estimate", "low", "high", "truth"]].astype(float)
    ).all()
    assert not (project / "data/08_reporting/images").exists()


@pytest.mark.long
@pytest.mark.parametrize("study", LAYOUTS)
def test_each_publishers_layout_runs_end_to_end(project, study, monkeypatch):
    monkeypatch.delenv("FEDGAUGE_DATA", raising=False)
    LAYOUTS[study](project / "data/01_raw" / study)
    making.kedro_run(
        project,
        "--env",
        study,
        "--params",
        "images.network=small,images.rounds=3,min_cell=2,runtime.workers=1",
    )
    results = pd.read_csv(project / "data/08_reporting/images/estimates.csv")
    outside = {"cifar10": {"cifar10.1", "cifar10.2"}, "camelyon17": {"hospital-2"}}.get(
        study, {study.split("_")[-1]}
    )
    assert set(results.site) == outside
    assert set(results.model) == {"0", "1", "2", "3", "global"}
    assert results.query("estimator == 'ac'")[["estimate", "truth"]].notna().all(axis=None)


@pytest.mark.long
def test_a_killed_sweep_repeats_no_finished_run_and_gives_the_same_tables(project):
    making.patients().to_csv(project / "table.csv", index=False)
    (project / "conf/tiny").mkdir()
    (project / "conf/tiny/parameters.yml").write_text(
        "table: table.csv\nfederation_size: 3\nehr: {rounds: 2}\nofa: {rounds: 1, epochs: 1}"
    )
    (project / "conf/tiny/sweep.yml").write_text(
        "seeds: [0, 1]\nsettings: {a_&_b: {}}\npublished: {estimators: {a_&_b/ofa: {mae: 6.13}}}"
    )
    sweep, folder = [*FEDGAUGE, "sweep", "tiny"], project / "data/sweeps/tiny"
    running = subprocess.Popen(sweep, cwd=project)
    try:
        wait_until(
            lambda: list(folder.glob("runs/*/ehr-*/finished.json")), "The first run", pause=0.02
        )
    finally:
        running.kill()
        running.wait()
    (first,) = folder.glob("runs/*/ehr-*/finished.json")
    written = first.stat().st_mtime_ns
    resumed = subprocess.run(sweep, cwd=project, check=True, capture_output=True, text=True).stdout
    assert first.stat().st_mtime_ns == written
    assert (
        resumed
        == subprocess.run(
            [*sweep, "--params", "out=again"],
            cwd=project,
            check=True,
            capture_output=True,
            text=True,
        ).stdout
    )

    maes = [
        pd.read_csv(path).set_index("estimator").mae["ofa"]
        for path in folder.glob("runs/*/*/tables/estimator_errors.csv")
    ]
    assert (
        f"| ofa | 2 | {100 * np.mean(maes):.2f} ± {100 * np.std(maes, ddof=1):.2f} | 6.13 |"
        in resumed
    )
    assert r"a\_\&\_b & ofa & 2" in (folder / "tables/estimators.tex").read_text()
    client = mlflow.MlflowClient(f"sqlite:///{project / 'mlflow.db'}")
    runs = client.search_runs([client.get_experiment_by_name("fedgauge").experiment_id])
    parents = [
        run.data.tags.get("mlflow.parentRunId")
        for run in runs
        if run.info.status == "FINISHED" and "ehr.auto.mae" in run.data.metrics
    ]
    assert (len(parents), len(set(parents))) == (4, 2)
