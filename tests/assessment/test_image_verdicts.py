"""Images on which a confident verdict would be wrong."""

import io
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import fedgauge
from fedgauge import InputError
from fedgauge.assessment.checks.images import ImageChecks
from fedgauge.assessment.checks.odd_images import odd_images
from fedgauge.inputs.images.pixels import ArrayImages
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.inputs.images.traits import ImageTraits
from tests import making

DIGITS = making.digit_arrays()
WEST = DIGITS["site"] == "west"
IMAGES, IS_MELANOMA = DIGITS["images"][WEST], DIGITS["labels"][WEST] < 2


def train(folder, melanoma, **images):
    """Digits under other names, so that the disease is the first class."""
    labels = {"labels": np.where(melanoma, 0, 1), "class_names": np.array(["melanoma", "nevus"])}
    return making.release_of(making.run_images(folder, DIGITS | labels, images=images))


@pytest.fixture(scope="module")
def unnamed(tmp_path_factory):
    return train(tmp_path_factory.mktemp("unnamed"), DIGITS["labels"] < 2)


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    return making.write_pngs(tmp_path_factory.mktemp("pictures"), IMAGES)


def listed(pictures, labels):
    return pd.DataFrame({"file": map(str, sorted(pictures.iterdir())), "label": labels})


def test_the_positive_class_is_asked_for_where_it_matters(unnamed, pictures):
    ones = listed(pictures, IS_MELANOMA.astype(int))
    for data, options in ((pictures, {"prevalence": 0.2}), (ones, {})):
        with pytest.raises(InputError, match="--positive-class"):
            fedgauge.assess(unnamed, data, **options)
    named, by_class = (
        fedgauge.assess(unnamed, pictures, **options)
        for options in (
            {"prevalence": 0.2, "positive_class": "Melanoma"},
            {"class_prior": {"melanoma": 0.2, "nevus": 0.8}, "positive_class": "melanoma"},
        )
    )
    np.testing.assert_allclose(*(found.estimates.estimate.dropna() for found in (named, by_class)))
    assert 'The positive class is "melanoma".' in named.reasons
    found = fedgauge.assess(unnamed, ones, positive_class="melanoma")
    assert making.pick(found.estimates, "measured", "accuracy").estimate > 0.85


def test_a_threshold_on_the_disease(unnamed, pictures, tmp_path):
    with pytest.raises(InputError, match="--positive-class"):
        fedgauge.assess(unnamed, pictures, threshold=0.1)
    options = {"threshold": 0.1, "positive_class": "melanoma"}
    predicted = fedgauge.predict(unnamed, pictures, **options)
    assert (predicted.flagged == (predicted.probability_melanoma >= 0.1)).all()
    data, report = listed(pictures, IS_MELANOMA.astype(int)), tmp_path / "r.html"
    found = fedgauge.assess(unnamed, data, minimum="sensitivity=0.5", report=report, **options)
    caught = making.pick(found.estimates, "measured", "sensitivity").estimate
    assert caught == pytest.approx(predicted.flagged[IS_MELANOMA].mean())
    assert caught > making.pick(found.estimates, "measured", "recall_melanoma").estimate
    assert "sensitivity is measured" in found.reasons[0]
    assert "Called nevus" in report.read_text()


def test_a_studys_threshold_goes_into_its_results_and_its_release(tmp_path, pictures):
    labels = {"labels": (DIGITS["labels"] >= 2) * 1, "class_names": np.array(["melanoma", "nevus"])}
    images = {"positive_class": "melanoma", "threshold": 0.02, "minimum": {"sensitivity": 0.6}}
    run = making.run_images(tmp_path, DIGITS | labels, images=images)
    found = fedgauge.assess(making.release_of(run), listed(pictures, IS_MELANOMA.astype(int)))
    for metric in ("sensitivity", "ppv", "flagged"):
        at_site, here = (making.pick(t, metric=metric) for t in (run.estimates(), found.estimates))
        assert at_site.estimate == pytest.approx(here.estimate, abs=1e-3)
        # No unflagged image is a melanoma, so the other two would give outcomes away.
        truth = here.truth if metric == "flagged" else np.nan
        assert at_site.truth == pytest.approx(truth, abs=1e-3, nan_ok=True)
    other = fedgauge.predict(making.release_of(run), pictures, positive_class="nevus")
    assert "flagged" not in other


def test_the_way_out_of_a_wide_interval(unnamed, tmp_path):
    blurred = (IMAGES / 2 + np.roll(IMAGES, 1, axis=2) / 2).astype(np.uint8)
    folder, report = making.write_pngs(tmp_path / "new", blurred), tmp_path / "r.html"
    found = fedgauge.assess(unnamed, folder, positive_class="melanoma", report=report)
    advice = found.reasons[found.reason_codes.index("state_prior")]
    now, *labelled = map(int, re.findall(r"(\d+) (?:points|with \d)", advice))
    assert now > labelled[0] > labelled[1] > labelled[2] > 0
    told = fedgauge.assess(unnamed, folder, positive_class="melanoma", prevalence=0.2)
    row = making.pick(told.estimates, metric="accuracy")
    assert "class mix stated" not in advice  # the interval reaches chance either way
    assert 100 * (row.future_high - row.future_low) > 0.8 * now
    assert "The share of melanoma here" in report.read_text()
    assert "state_prior" not in told.reason_codes


def test_labels_answer_what_new_images_alone_cannot(unnamed, tmp_path):
    blurred = (IMAGES / 2 + np.roll(IMAGES, 1, axis=2) / 2).astype(np.uint8)
    folder, options = making.write_pngs(tmp_path / "new", blurred), {"positive_class": "melanoma"}
    free = fedgauge.assess(unnamed, folder, minimum="ppv=0.1", **options)
    some = listed(folder, np.where(np.arange(len(IMAGES)) % 2, IS_MELANOMA, np.nan))
    audited = fedgauge.assess(unnamed, some, labels_are_random=True, **options)
    assert (free.verdict, free.reason_codes[0]) == ("collect_labels", "undefined")
    for metric in ("ppv", "npv", "auc"):
        before, after = (making.pick(f.estimates, metric=metric) for f in (free, audited))
        assert ("this new" in before.note, "this new" in after.note) == (True, False)
        assert after.high - after.low < 0.6 * np.nan_to_num(before.high - before.low, nan=1)


def test_a_model_that_always_names_the_commonest_class(tmp_path, pictures):
    rare = np.arange(len(WEST)) % 20 == 0  # nothing in an image shows it
    release = train(tmp_path, rare, positive_class="melanoma", rounds=2)
    found = fedgauge.assess(release, listed(pictures, rare[WEST].astype(int)))
    assert making.pick(found.estimates, "measured", "accuracy").estimate > 0.9
    assert (found.verdict, found.positive_class) == ("unsuitable", "melanoma")
    assert "always naming nevus does as well" in found.reasons[0]


def test_the_commonest_class_is_not_the_one_that_a_misled_model_names(image_run, tmp_path):
    labels, moved = DIGITS["labels"][WEST], np.roll(IMAGES, 2, axis=2)
    release, folder = making.release_of(image_run), making.write_pngs(tmp_path / "new", moved)

    def rival(data, **options):
        found = fedgauge.assess(release, data, minimum="accuracy=0.01", **options)
        return re.findall(
            r"naming class (\d), if accuracy.*exceed ([\d.]+)%", "\n".join(found.reasons)
        )

    predicted = fedgauge.predict(release, folder).predicted.astype(int)
    assert predicted.value_counts(normalize=True).max() > 0.3
    assert not rival(folder)  # the digits are evenly mixed, so naming one of them is no rival
    missed = (predicted == labels).groupby(labels).mean().idxmin()
    rows = np.flatnonzero((labels == missed) | (np.arange(len(labels)) % 9 == 0))
    some = listed(folder, labels).iloc[rows]
    some.loc[rows[::4], "label"] = np.nan
    ((name, share),) = rival(some, labels_are_random=True)
    assert int(name) == missed
    assert float(share) == pytest.approx(100 * (some.label.dropna() == missed).mean(), abs=4)


def test_images_that_look_new_need_labels_whatever_the_minimum(image_run, tmp_path):
    blurred = (IMAGES / 2 + np.roll(IMAGES, 1, axis=2) / 2).astype(np.uint8)
    verdicts = []
    for name, images in (("same", IMAGES), ("new", blurred)):
        folder = making.write_pngs(tmp_path / name, images)
        found = fedgauge.assess(making.release_of(image_run), folder, minimum="accuracy=0.15")
        verdicts.append((found.verdict, "unlike_known_sites" in found.reason_codes))
    assert verdicts == [("suitable", False), ("collect_labels", True)]
    stated = {"minimum": "accuracy=0.15", "class_prior": [1] * 10}
    found = fedgauge.assess(making.release_of(image_run), folder, **stated)
    assert found.verdict == "collect_labels"


def test_a_class_that_shades_into_the_majority_is_not_another_kind():
    rng, distance = np.random.default_rng(0), np.square(np.mgrid[:8, :8] - 3.5).sum(axis=0)
    widths = rng.normal(1.25 + 0.6 * (np.arange(200) < 40), 0.25)[:, None, None]
    spots = 0.1 + 0.7 * np.exp(-distance / (2 * widths**2)) + rng.normal(0, 0.02, (200, 8, 8))
    assert odd_images(spots[..., None].repeat(3, axis=3))["other_kind"].sum() <= 2


@pytest.fixture(scope="module")
def radiographs(real_data):
    with zipfile.ZipFile(real_data / "images/cxr_pneumonia.zip") as archive:
        names = [name for name in archive.namelist() if "RSNA" in name and name[-1] != "/"][::5]
        opened = (Image.open(io.BytesIO(archive.read(name))) for name in names[:300])
        return np.stack([image.convert("L").resize((32, 32)) for image in opened])[..., None]


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("inverted", lambda images: 255 - images),
        ("blank", np.zeros_like),
        ("rotated", lambda images: np.rot90(images, axes=(1, 2))),
        ("other_kind", lambda images: np.kron(IMAGES[: len(images)], np.ones((1, 4, 4, 1), "u1"))),
    ],
)
def test_a_minority_of_odd_images_is_named(radiographs, kind, change):
    size = {"height": 32, "width": 32, "channels": 1, "original": (32, 32, 1)}
    schema = ImageSchema(class_names=["a", "b"], mean=[0.5], std=[0.2], contrast=0, **size)
    files = [f"{number}.png" for number in range(len(radiographs))]

    def problems(images):
        checks = ImageChecks(ImageTraits(ArrayImages(images)), files, schema).run(np.empty(0))
        return {check.code: set(check.files) for check in checks if check.severity == "problem"}

    assert not problems(radiographs)
    named = problems(np.concatenate([change(radiographs[:40]), radiographs[40:]]))[kind]
    assert len(named & set(files[:40])) >= max(28, 0.9 * len(named))


def test_a_guessed_class_distribution_does_not_fail_a_model(real_data):
    """The commonest class is 35.5% of the target, but is guessed at 78%. Accuracy is 40.5%."""
    path = real_data / "predictions/ham_vienna_to_queensland.npz"
    found = fedgauge.estimate(path, minimum={"accuracy": 0.25}).attrs
    assert found["verdict"] == "collect_labels"
    assert "last_model" in [check["kind"] for check in found["checks"]]
