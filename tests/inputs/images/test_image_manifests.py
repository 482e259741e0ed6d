"""Manifests and class names: what is refused, and what counts as missing."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from fedgauge import InputError
from fedgauge.inputs.images.image_sets import read_image_sites, require_whole
from fedgauge.inputs.images.manifest import read_manifest
from tests import making

IMAGES = np.random.default_rng(0).integers(256, size=(4, 8, 8, 1), dtype=np.uint8)


def manifest(folder, **columns):
    making.write_pngs(folder, IMAGES)
    rows = {"path": [f"{n:04d}.png" for n in range(4)], "site": "a", "label": "mass"} | columns
    pd.DataFrame(rows).to_csv(folder / "m.csv", index=False)
    return folder / "m.csv"


@pytest.mark.parametrize(
    "label",
    ["Pneumonia|Effusion", "x; y", "mass, Nodule", "mass+nodule", "mass and nodule", "['x', 'y']"],
)
def test_several_findings_are_not_a_class(tmp_path, label):
    path = manifest(tmp_path, label=["mass", "nodule", label, "mass"])
    with pytest.raises(InputError, match=r'm\.csv: column "label" is multi-label.*line 4') as error:
        read_manifest(path)
    assert label in str(error.value)


def test_a_class_may_have_punctuation_in_its_name(tmp_path):
    labels = ["3+4", "ER+/PR-", "nevus", "nevus, atypical"]
    assert read_manifest(manifest(tmp_path, label=labels))["a"].class_names == labels


def test_a_study_refuses_multi_label_folders_and_arrays(tmp_path):
    making.write_pngs(tmp_path / "folders" / "a", IMAGES, ["x", "x|y", "y", "y"])
    np.savez(tmp_path / "a.npz", images=IMAGES, labels=[0, 1, 0, 1], class_names=["x", "x|y"])
    for name in ("folders", "a.npz"):
        with pytest.raises(InputError, match=r'multi-label, since "x\|y"'):
            require_whole(read_image_sites(tmp_path / name)["a"], name)


@pytest.mark.parametrize("site", [None, "a"])
@pytest.mark.parametrize(("sites", "count"), [([""] * 4, 4), (["a", "a", "", "a"], 1)])
def test_an_empty_site_is_refused(tmp_path, site, sites, count):
    with pytest.raises(InputError, match=rf'm\.csv: column "site" is empty in {count} of 4 rows'):
        read_manifest(manifest(tmp_path, site=sites), site)


@pytest.mark.parametrize("mark", ["", "NA", "NULL", "?"])
def test_a_missing_mark_is_neither_a_class_nor_a_patient(tmp_path, mark):
    path = manifest(tmp_path, label=["x", mark, "y", mark], patient=[mark, mark, "7", "7"])
    site = read_manifest(path)["a"]
    assert (site.labels.tolist(), site.groups.tolist()) == ([0, -1, 1, -1], [0, 1, 2, 2])


@pytest.mark.parametrize(
    ("column", "usual", "odd"),
    [
        ("site", "North", "NORTH"),
        ("site", "North", "North."),
        ("label", "1", "1.0"),
    ],
)
def test_another_spelling_makes_no_new_site_or_class(tmp_path, column, usual, odd):
    with pytest.raises(InputError, match=rf'column "{column}".*\(line 4\) look alike'):
        read_manifest(manifest(tmp_path, **{column: [usual, usual, odd, usual]}))


def test_paths_may_be_written_as_on_windows(tmp_path):
    making.write_pngs(tmp_path / "png", IMAGES[::-1])
    site = read_manifest(manifest(tmp_path, path=[f"png\\{n:04d}.png" for n in range(4)]))["a"]
    np.testing.assert_array_equal(site.source.original(0), IMAGES[3])


def test_single_pages_can_be_listed(tmp_path):
    first, *rest = (Image.fromarray(image[..., 0]) for image in IMAGES)
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest)
    names = ["a.tif#3", "0001.png", "a.tif#1", "a.tif#9"]
    site = read_manifest(manifest(tmp_path, path=names))["a"]
    assert (site.ids, site.groups.tolist()) == (names, [0, 1, 0, 0])
    np.testing.assert_array_equal(site.source.batch(np.arange(3), (8, 8, 1)), IMAGES[[2, 1, 0]])
    with pytest.raises(InputError, match=r"a\.tif: not a readable image"):
        site.source.original(3)


def test_separate_accents_make_no_new_site_but_stay_in_a_path(tmp_path):
    paths = ["e\u0300.png", "0001.png", "0002.png", "0003.png"]
    path = manifest(tmp_path, path=paths, site=["Li\u00e8ge", "Lie\u0300ge"] * 2)
    (tmp_path / "0000.png").rename(tmp_path / paths[0])
    ((name, site),) = read_manifest(path).items()
    assert name == "Li\u00e8ge"
    np.testing.assert_array_equal(site.source.original(0), IMAGES[0])


def test_a_class_is_named_by_its_most_common_spelling(tmp_path):
    path = manifest(tmp_path, label=["MASS", "mass", "mass", "cyst"])
    assert read_manifest(path)["a"].class_names == ["cyst", "mass"]
