"""Older formats are known in one place, and are migrated in memory."""

import json
import re
import shutil
import zipfile
from pathlib import Path

import pytest
import yaml

import fedgauge
from fedgauge import InputError
from fedgauge.parameters.study import Study, flatten
from fedgauge.project.config import migrated_parameters
from fedgauge.project.template import packaged_conf
from fedgauge.records import fingerprint
from fedgauge.release.folder import Release
from fedgauge.store import migrations
from fedgauge.store.checkpoints import CheckpointFolder
from fedgauge.store.files import FORMAT
from fedgauge.store.migrations.step import Step
from fedgauge.store.migrations.stored import StoredRelease
from fedgauge.store.stages import Stage, recorded_settings
from tests.making import STORED

PACKAGE = Path(fedgauge.__file__).parent
OLDER = "|".join(str(number) for number in range(1, FORMAT))
NAMES_AN_OLDER_FORMAT = re.compile(
    rf"formats?[\s_-]+({OLDER})\b|(version|fedgauge) 0\.({OLDER})\b"
    r"|\bold(er)? (format|stage|release|graph|stud)|\b(format|found)\w*\W* (==|<=?) \d",
    re.IGNORECASE,
)
NOT_YET_MOVED = {"inputs/cases/images.py", "inputs/images/scaling.py"}


def test_no_source_file_outside_the_migrations_names_an_older_format():
    files = [*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.html")]
    naming = {
        file.relative_to(PACKAGE).as_posix()
        for file in files
        if NAMES_AN_OLDER_FORMAT.search(file.read_text("utf-8"))
    }
    assert "store/migrations/format_1_to_2.py" in naming
    assert {name for name in naming if not name.startswith("store/migrations/")} <= NOT_YET_MOVED


def test_the_steps_lead_to_todays_format():
    assert [step.format for step in migrations.STEPS] == list(range(2, FORMAT + 1))
    assert migrations.conf_format(packaged_conf()) == FORMAT


def test_every_parameter_since_the_first_format_is_listed_in_new_defaults():
    """Otherwise it would enter the fingerprints, and stored studies would train again."""
    conf = zipfile.Path(STORED.with_name("format_1_study.zip"), "conf/base/parameters.yml")
    first = flatten(yaml.safe_load(conf.read_text()))
    added = {
        name: default
        for name, default in Study().flat().items()
        if name not in first and not name.startswith("runtime.")
    }
    assert migrations.new_defaults() == added


def test_a_release_is_migrated_in_memory_and_keeps_its_id(tmp_path, monkeypatch):
    folder = shutil.copytree(STORED / "ehr_release", tmp_path / "release")
    files = {file: file.read_bytes() for file in folder.iterdir()}
    passed, later = Step(format=1), Step(format=FORMAT)
    passed.changes(StoredRelease)(lambda release: release.card.update(seed=7))
    later.changes(StoredRelease)(lambda release: release.card.update(task="changed"))
    monkeypatch.setattr(migrations, "STEPS", (passed, *migrations.STEPS, later))
    release = Release.open(folder)
    assert (release.card.task, release.card.seed) == ("changed", 0)
    assert release.id == fingerprint(json.loads(files[folder / "manifest.json"])["files"])[:12]
    assert {file: file.read_bytes() for file in folder.iterdir()} == files


def test_only_the_trees_of_format_1_carry_a_caution():
    trees = CheckpointFolder(STORED / "ehr_checkpoints").about("round-0001-global")
    network = CheckpointFolder(STORED / "images_checkpoints").about("round-0002-global")
    assert "fewer than min_cell" in trees.cautions[0]
    assert network.cautions == []


def test_null_is_migrated_in_an_old_conf_and_refused_in_a_new_one(tmp_path):
    def study(conf):
        nulls = dict.fromkeys(["optimizer", "frozen", "cuda_graphs", "schedule"])
        return Study.parse(migrated_parameters(conf, {"images": nulls}))

    assert study(tmp_path) == Study()
    with pytest.raises(InputError, match='"images.optimizer" is None'):
        study(packaged_conf())


@pytest.mark.parametrize("stored", [{}, {"images.optimizer": "sgd", "images.frozen": False}])
def test_a_stage_is_fresh_whether_its_defaults_were_null_or_written_out(tmp_path, stored):
    stage = Stage.of("federated_training", "images", stored, "", {})
    (tmp_path / "training.json").write_text(json.dumps({"format": 2, **dict(stage)}))
    read = Stage.read(tmp_path / "training.json")
    assert read.fingerprint == stage.fingerprint
    read.require_fresh(recorded_settings({"images.optimizer": "sgd", "images.frozen": False}), [])
    with pytest.raises(InputError, match="images.optimizer was 'sgd' and is now 'adamw'"):
        read.require_fresh(recorded_settings({"images.optimizer": "adamw"}), [])
