import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

import fedgauge
from tests import making

os.environ["FEDGAUGE_NOISE_KEY"] = "the key of the tests"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("FEDGAUGE_DATA")
    if not folder:
        pytest.skip("FEDGAUGE_DATA does not name the folder of public data (docs/data.md)")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def reference(real_data):
    return real_data.parent / "reference"


@pytest.fixture(scope="session")
def ehr_run(tmp_path_factory):
    """The ehr track on a small simulated table, with no Kedro."""
    return making.run_table(tmp_path_factory.mktemp("ehr"), making.patients())


@pytest.fixture(scope="session")
def image_run(tmp_path_factory):
    return making.run_images(tmp_path_factory.mktemp("images"))


@pytest.fixture(scope="session")
def score_release(tmp_path_factory):
    rows = making.scored(6000).assign(site=lambda rows: rows.index % 8)
    return fedgauge.make_release(rows, tmp_path_factory.mktemp("scores") / "r", site_column="site")


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("chromium is not on the path")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def project(tmp_path):
    return making.new_project(tmp_path / "project")
