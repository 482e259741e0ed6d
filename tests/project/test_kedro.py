"""The project as a newcomer runs it: `fedgauge init`, then `kedro run`."""

import base64
import html
import io
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import mlflow
import nbclient
import nbformat
import pandas as pd
import pytest
from kedro.framework.session import KedroSession
from kedro.framework.startup import bootstrap_project
from PIL import Image, ImageOps
from playwright.sync_api import expect

import fedgauge
from fedgauge.datasets import FiguresDataset
from fedgauge.estimators.results import COLUMNS
from fedgauge.inputs.tables.simulated import simulated_cohort
from fedgauge.offline import SWITCHES
from tests import making

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]

# Python imports this at start-up, in every process of a run.
NO_NETWORK = """
import os, sys
def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        with open(os.environ["NETWORK_LOG"], "a") as log:
            print(event, arguments, file=log)
        raise OSError("no network in this test")
sys.addaudithook(watch)
"""


@pytest.fixture(scope="module")
def smoke(tmp_path_factory):
    project = making.new_project(tmp_path_factory.mktemp("smoke") / "project")
    (project.parent / "sitecustomize.py").write_text(NO_NETWORK)
    with pytest.MonkeyPatch.context() as patch:
        for name in ("CI", "PYTEST_CURRENT_TEST", *SWITCHES):  # libraries stay quiet under these
            patch.delenv(name, raising=False)
        patch.setenv("PYTHONPATH", str(project.parent), prepend=os.pathsep)
        patch.setenv("NETWORK_LOG", str(project / "network.log"))
        (project / "console.txt").write_text(making.kedro_run(project, "--env", "smoke"))
    return project


def test_both_tracks_run_without_the_network(smoke):
    assert not (smoke / "network.log").exists(), (smoke / "network.log").read_text()
    for track, simulated in (("ehr", True), ("images", False)):
        results = pd.read_csv(smoke / f"data/08_reporting/{track}/estimates.csv")
        assert list(results) == COLUMNS
        assert (results.simulated == simulated).all()
        assert (
            smoke / f"data/08_reporting/{track}/figures/estimate_vs_truth.png"
        ).stat().st_size > 10_000


def test_the_console_has_a_line_for_each_stage_and_a_summary(smoke):
    console = (smoke / "console.txt").read_text()
    lines = [line for line in console.splitlines() if line and "%|" not in line]  # without bars
    assert len(lines) == 12 + 11, console
    assert "warning" not in console.lower()
    errors = pd.read_csv(smoke / "data/08_reporting/ehr/tables/estimator_errors.csv", index_col=0)
    assert f"auto {errors.mae['auto']:.3f}, ofa {errors.mae['ofa']:.3f}" in console
    assert lines[-1] == f"Open {smoke / 'data/08_reporting/study.html'}"


def test_the_page_holds_every_figure_and_an_assessment(smoke):
    folder = smoke / "data/08_reporting"
    page = (folder / "study.html").read_text("utf-8")
    embedded = {base64.b64decode(png) for png in re.findall('src="data:[^,]*,(.*?)"', page)}
    assert embedded == {file.read_bytes() for file in folder.glob("*/figures/*.png")}
    assert page.count(" src=") == len(embedded)
    assert not re.findall('href="[^#]', page)  # MLflow shows the page apart from any other file
    example = html.unescape(re.search('srcdoc="(.*?)"', page, re.DOTALL)[1])
    assert example == (folder / "ehr/example_assessment.html").read_text("utf-8")
    assert "simulated-05" in example
    measured = pd.read_csv(folder / "images/estimates.csv", dtype={"model": str})
    accuracy = making.pick(measured, metric="accuracy").truth
    assert f"{accuracy:.3f} at 1 outside site." in page


def test_mlflow_names_the_run_and_its_data_and_opens_in_the_training_view(smoke):
    client = mlflow.MlflowClient(f"sqlite:///{smoke / 'mlflow.db'}")
    experiment = client.get_experiment_by_name("fedgauge")
    assert experiment.tags["mlflow.experimentKind"] == "custom_model_development"
    run = client.search_runs([experiment.experiment_id])[-1]
    assert run.info.run_name == "ehr.rounds=2, ofa.rounds=2, ofa.epochs=1, images.rounds=2"
    datasets = {found.dataset.name for found in run.inputs.dataset_inputs}
    assert datasets == {"simulated cohort", "handwritten digits"}
    assert (run.data.tags["ehr.useless"], run.data.tags["ehr.warnings"]) == ("false", "none")
    assert "images.useless" in run.data.tags
    assert "study.html" in [file.path for file in client.list_artifacts(run.info.run_id)]


def test_a_study_folder_says_what_to_do_in_place_of_packaging(smoke):
    command = [sys.executable, "-m", "kedro", "package"]
    done = subprocess.run(command, cwd=smoke, capture_output=True, text=True)
    assert done.returncode == 2
    assert "send the folder data/06_models/TRACK/release" in done.stderr
    assert not (smoke / "dist").exists()


def test_mlflow_holds_the_run(smoke):
    client = mlflow.MlflowClient(f"sqlite:///{smoke / 'mlflow.db'}")
    run = client.search_runs([client.get_experiment_by_name("fedgauge").experiment_id])[-1]
    rows = pd.read_csv(smoke / "data/08_reporting/images/estimates.csv").query(
        "estimator == 'full' and model != 'global'"
    )
    assert run.data.metrics["images.full.mae"] == pytest.approx(
        (rows.estimate - rows.truth).abs().mean()
    )
    wanted = (
        "images.full.r2 images.auto.global_mae images.auto.coverage ehr.auto.coverage "
        "ehr.ofa.delta_auc ehr.ofa.oss ehr.ofa.r2"
    )
    assert set(wanted.split()) <= set(run.data.metrics)
    assert (run.data.params["ehr.rounds"], run.data.params["seed"]) == ("2", "0")
    assert [
        point.step for point in client.get_metric_history(run.info.run_id, "images.train_loss.mean")
    ] == [1, 2]
    assert "ehr/figures/ofa_line.png" in [
        file.path for file in client.list_artifacts(run.info.run_id, "ehr/figures")
    ]


def test_each_release_is_an_mlflow_model(smoke, tmp_path):
    client = mlflow.MlflowClient(uri := f"sqlite:///{smoke / 'mlflow.db'}")
    run = client.search_runs([client.get_experiment_by_name("fedgauge").experiment_id])[-1]
    assert {"ehr.test.auc", "images.test.accuracy"} <= set(run.data.metrics)
    models = pd.read_csv(smoke / "data/08_reporting/ehr/tables/model_comparison.csv")
    names = ["test", "test.local", "test.pooled", "outside", "outside.pooled"]
    assert [run.data.metrics[f"ehr.{name}.auc"] for name in names] == pytest.approx([*models.auc])
    for name in ("ehr.test.auc", "images.test.accuracy"):
        assert f"{run.data.metrics[name]:.3f} on the test" in (smoke / "console.txt").read_text()
    assert len(run.outputs.model_outputs) == 2
    simulated_cohort().tail(200).to_csv(data := tmp_path / "patients.csv", index=False)
    script = (
        f"import mlflow, pandas; mlflow.set_tracking_uri({uri!r})\n"
        f"model = mlflow.pyfunc.load_model('runs:/{run.info.run_id}/ehr_release')\n"
        f"model.predict(pandas.read_csv({str(data)!r})).to_csv('risks.csv')"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    own = fedgauge.predict(smoke / "data/06_models/ehr/release", data)
    assert pd.read_csv(tmp_path / "risks.csv").risk.tolist() == pytest.approx(own.risk.tolist())


def test_a_models_input_example_is_invented(smoke):
    (example,) = [
        pd.read_json(file, orient="split")
        for file in smoke.glob("mlruns/*/models/*/artifacts/input_example.json")
        if "smoking" in file.read_text()
    ]
    cohort = simulated_cohort()
    assert list(example) == list(cohort.drop(columns=["center", "label"]))
    assert example.merge(cohort, on=["lab_01", "lab_02", "lab_03", "lab_04"]).empty
    assert set(example.condition_01) <= {0, 1}
    assert fedgauge.predict(smoke / "data/06_models/ehr/release", example).risk.between(0, 1).all()


def test_the_catalog_loads_and_previews(smoke):
    bootstrap_project(smoke)
    with KedroSession.create(smoke, env="smoke") as session:
        catalog = session.load_context().catalog
    assert catalog.load("ehr.site_tables")["simulated-19"]().shape == (25, 64)
    assert catalog.load("images.checkpoints")["round-0002-client-003"]["0.weight"].shape == (
        16,
        1,
        3,
        3,
    )
    assert catalog.load("images.prediction_caches")["optdigits"]["round-0002-global"].shape == (
        1797,
        10,
    )
    previewed = [
        name for name in catalog if hasattr(catalog[name], "preview") and catalog[name].exists()
    ]
    assert len(previewed) > 20
    assert all(catalog[name].preview() for name in previewed)


@pytest.mark.parametrize("name", sorted(path.name for path in ROOT.glob("notebooks/*.ipynb")))
@pytest.mark.long
def test_notebooks(smoke, name, real_data):
    notebook = nbformat.read(ROOT / "notebooks" / name, as_version=4)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", path)
        patch.setenv("FEDGAUGE_DATA", str(real_data))
        nbclient.execute(notebook, cwd=smoke)
    assert any(
        {"image/png", "text/html"} & set(output.get("data", {}))
        for cell in notebook.cells
        for output in cell.get("outputs", [])
    )


@pytest.mark.long
def test_each_pipeline_runs_alone_and_refuses_what_is_stale(project, smoke):
    assert (
        making.kedro_run(project, "--pipeline", "ofa", status=2)
        .splitlines()[-1]
        .count("Run data_prep first")
        == 1
    )
    shutil.copytree(smoke / "data/sites/images", project / "elsewhere/sites/images")
    (project / "conf/local/parameters.yml").write_text(
        "out: elsewhere\nimages: {rounds: 2}\nehr: {rounds: 2}\nofa: {rounds: 2, epochs: 1}"
    )
    for stage in (
        "data_prep",
        "federated_training",
        "agreement_estimation",
        "baselines",
        "ofa",
        "assessment",
        "reporting",
    ):
        assert "Warning" not in making.kedro_run(project, "--pipeline", stage)
    for track in ("ehr", "images"):
        name = f"08_reporting/{track}/estimates.csv"
        assert (project / "elsewhere" / name).read_bytes() == (smoke / "data" / name).read_bytes()
    last = making.kedro_run(
        project,
        "--pipelines",
        "reporting",
        "--namespaces",
        "images",
        "--params",
        "images.rounds=3",
        status=2,
    ).splitlines()[-1]
    assert "kedro run --pipeline federated_training --namespaces images" in last


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--params tabel=x.csv", 'Did you mean "table"'),
        ("--params table=x.csv", "x.csv: no such file"),
        ("--pipeline baseline", 'Did you mean "baselines"'),
    ],
)
def test_bad_input_ends_the_output_with_one_message(project, arguments, message):
    output = making.kedro_run(project, *arguments.split(), status=2)
    assert message in output.splitlines()[-1]
    assert "Traceback" not in output
    assert "UserWarning" not in output


@pytest.mark.long
def test_the_page_describes_what_is_on_disk_after_a_partial_run(smoke, tmp_path):
    project = making.new_project(tmp_path / "project")
    shutil.copytree(smoke / "data", project / "data")
    page = project / "data/08_reporting/study.html"

    def tracks_shown(*arguments):
        making.kedro_run(project, "--env", "smoke", "--namespaces", "ehr", *arguments)
        return re.findall('<h2 id="(.*?)"', page.read_text("utf-8"))

    assert tracks_shown("--pipeline", "reporting") == ["ehr", "images"]
    retrained = tracks_shown("--pipeline", "federated_training", "--params", "ehr.rounds=1")
    assert retrained == ["images"]
    assert "there are no results to show" in page.read_text("utf-8")


def test_a_figures_preview_has_the_proportions_of_kedro_vizs_panel(tmp_path):
    Image.new("RGB", (1500, 300)).save(tmp_path / "estimate_vs_truth.png")
    preview = Image.open(io.BytesIO(base64.b64decode(FiguresDataset(str(tmp_path)).preview())))
    assert preview.width / preview.height == pytest.approx(458 / 300, abs=0.01)
    left, top, right, bottom = ImageOps.invert(preview).getbbox()
    assert (right - left) / (bottom - top) == pytest.approx(5, abs=0.05)


@pytest.fixture
def mlflow_address(smoke):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = [sys.executable, "-m", "mlflow", "ui", "--backend-store-uri", "sqlite:///mlflow.db"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    quiet = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with subprocess.Popen(
        command, cwd=smoke, env=quiet, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as server:
        try:
            assert any("Uvicorn running" in line for line in server.stderr)
            yield f"http://127.0.0.1:{port}/"
        finally:
            os.killpg(server.pid, signal.SIGKILL)


@pytest.mark.long
def test_mlflow_shows_the_papers_metrics_and_the_whole_page(smoke, mlflow_address, browser):
    page = browser.new_page(viewport={"width": 3200, "height": 900})
    page.route(lambda url: not url.startswith(mlflow_address), lambda route: route.abort())
    view = re.search(r"#/experiments/[^']+", (ROOT / "Makefile").read_text())[0]
    page.goto(mlflow_address + view)
    for name in ("ehr.ofa.mae", "ehr.ofa.r2", "ehr.ofa.delta_auc", "ehr.ofa.oss", "images.full.r2"):
        page.get_by_role("columnheader", name=name).first.wait_for()

    run = mlflow.MlflowClient(f"sqlite:///{smoke / 'mlflow.db'}").search_runs(["1"])[-1]
    page.goto(f"{mlflow_address}#/experiments/1/runs/{run.info.run_id}/artifacts/study.html")
    study = page.frame_locator("iframe")
    study.locator("#example summary").click()
    assert "simulated-05" in study.frame_locator("iframe").locator("h1").inner_text()
    study.locator("a[href='#images']").click()
    expect(study.locator("h2#images")).to_be_in_viewport()
