import io

import numpy as np
import pandas as pd
import pytest

import fedgauge
from fedgauge import InputError
from fedgauge.assessment.checks.images import ImageChecks
from fedgauge.estimators.results import INTERVALS
from fedgauge.inputs.images.pixels import ArrayImages
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.inputs.images.traits import ImageTraits
from tests import making

WEST = making.digit_arrays()["site"] == "west"
IMAGES, LABELS = (making.digit_arrays()[key][WEST] for key in ("images", "labels"))


@pytest.fixture
def release(image_run):
    return making.release_of(image_run)


def test_a_folder_of_pngs_gives_the_studys_values(image_run, release, tmp_path):
    found = fedgauge.assess(release, making.write_pngs(tmp_path, IMAGES), site="west")
    keys, figures = ["model", "metric", "estimator"], ["estimate", *INTERVALS]
    ours, stored = (
        t.set_index(keys).sort_index()[figures] for t in (found.estimates, image_run.estimates())
    )
    pd.testing.assert_frame_equal(ours, stored, atol=1e-5, rtol=0)
    assert (found.verdict, found.checks) == ("suitable", [])


def test_a_trimmed_release_keeps_auto_and_explains_the_rest(tmp_path):
    run = making.run_images(tmp_path, images={"release_checkpoints": 4})
    assert len(list(making.release_of(run).glob("checkpoints/*"))) == 4
    results = fedgauge.assess(making.release_of(run), run.study.image_data, site="west").estimates
    assert making.pick(results, metric="accuracy").estimate == pytest.approx(
        making.pick(run.estimates(), metric="accuracy").estimate
    )
    full = making.pick(results, "full", "accuracy")
    assert np.isnan(full.estimate)
    assert "4 of 9 checkpoints" in full.note


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        (lambda x: 255 - x, "inverted"),
        (lambda x: x * (np.arange(len(x)) % 5 > 0)[:, None, None, None], "blank"),
        (lambda x: np.concatenate([x, x]), "duplicates"),
        (lambda x: x[:, ::2, ::2], "size"),
    ],
)
def test_faults_are_named(release, tmp_path, change, kind):
    found = fedgauge.assess(release, making.write_pngs(tmp_path, change(IMAGES[:60])))
    assert (found.verdict, found.checks[0]["kind"]) == ("check_data", kind)


def test_colour_images_that_lost_their_colour_or_were_inverted(real_data):
    images = np.load(real_data / "images/ham10000_28.npz")["images"][::50]
    size = {"height": 28, "width": 28, "channels": 3, "original": (28, 28, 3)}
    schema = ImageSchema(
        class_names=["a", "b"], mean=[0.77, 0.54, 0.56], std=[0.15] * 3, contrast=-0.06, **size
    )
    for given, kinds in (
        (images, []),
        (images[..., :1], ["channels"]),
        (255 - images, ["inverted"]),
    ):
        checks = ImageChecks(ImageTraits(ArrayImages(given)), ["x"] * len(given), schema)
        assert [found.code for found in checks.run(np.empty(0)) if found.is_problem] == kinds


def test_a_few_unreadable_files_are_left_out(release, tmp_path):
    (making.write_pngs(tmp_path, IMAGES[:60]) / "0003.png").write_bytes(b"cut")
    found = fedgauge.assess(release, tmp_path)
    assert (found.estimates.n[0], found.checks[0]["severity"]) == (59, "caution")
    assert "0003.png" in found.checks[0]["message"]


def test_class_folders_are_labels_and_a_list_of_files_gives_groups(release, tmp_path):
    making.write_pngs(tmp_path, IMAGES, LABELS)
    predicted = pd.read_csv(io.StringIO(making.command("predict", release, tmp_path).stdout))
    right = (predicted.predicted == predicted.file.str[0].astype(int)).mean()
    assert making.pick(
        fedgauge.assess(release, tmp_path).estimates, metric="accuracy"
    ).truth == pytest.approx(right)
    predicted[["file"]].assign(camera=np.arange(len(predicted)) % 2).to_csv(
        tmp_path / "list.csv", index=False
    )
    results = fedgauge.assess(release, tmp_path / "list.csv", group_by="camera").estimates
    assert results.groupby("group").n.first().to_dict() == {
        "": 599,
        "camera=0": 300,
        "camera=1": 299,
    }


@pytest.mark.slow
def test_the_audit_loop(release, tmp_path):
    making.write_pngs(tmp_path, np.roll(IMAGES, 1, axis=1))
    sheet = pd.read_csv(io.StringIO(making.command("sample", release, tmp_path).stdout))
    sheet["label"] = LABELS[sheet.file.str[:4].astype(int)]
    free = fedgauge.assess(release, tmp_path)
    before, after = (
        making.pick(a.estimates, metric="accuracy")
        for a in (free, fedgauge.assess(release, tmp_path, labels=sheet))
    )
    assert "--class-prior" in " ".join(free.reasons)
    assert after.n_labelled == 100
    assert after.high - after.low < before.high - before.low
    with pytest.raises(InputError, match='"seven".*no class'):
        fedgauge.assess(release, tmp_path, labels=sheet.assign(label="seven"))


def test_a_release_imports_a_users_network_only_when_told(tmp_path):
    name = "tests.models.test_networks:linear"
    run = making.run_images(tmp_path, images={"network": name, "rounds": 2})
    with pytest.raises(InputError, match="may not run code"):
        fedgauge.assess(making.release_of(run), run.study.image_data, site="west")
    assert (
        fedgauge.assess(
            making.release_of(run), run.study.image_data, site="west", network=name
        ).estimates.n[0]
        == 599
    )
