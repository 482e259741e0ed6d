import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import fedgauge
from fedgauge import InputError
from fedgauge.inputs.images.image_sets import read_image_site, read_image_sites
from fedgauge.inputs.images.publishers import read_published
from fedgauge.inputs.splits import Split, resample_classes, split_site
from tests import making
from tests.published_layouts import LAYOUTS


def test_folders_share_one_list_of_classes(tmp_path):
    images = np.random.default_rng(0).integers(256, size=(3, 8, 8, 3), dtype=np.uint8)
    making.write_pngs(tmp_path / "a", images, ["10", "2", "2"])
    making.write_pngs(tmp_path / "b", images, ["10"] * 3)
    making.write_pngs(tmp_path / "unlabelled", images)
    (tmp_path / "a" / "2" / "._0001.png").write_text("a resource fork")
    sites = read_image_sites(tmp_path)
    assert {name: site.labels.tolist() for name, site in sites.items()} == {
        "a": [0, 0, 1],
        "b": [1] * 3,
        "unlabelled": [-1] * 3,
    }
    np.testing.assert_array_equal(sites["unlabelled"].source.batch(np.arange(3), (8, 8, 3)), images)


def test_sixteen_bit_grey_is_scaled_not_clipped(tmp_path):
    Image.fromarray(np.array([[0, 128 * 257, 65535]], dtype=np.uint16)).save(tmp_path / "deep.png")
    assert read_image_site(tmp_path).source.original(0).ravel().tolist() == [0, 128, 255]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"images": np.zeros((4, 8, 8, 3))}, "must be uint8"),
        ({"labels": np.zeros(3)}, "there are 4 images"),
        ({"class_names": np.array(["a"])}, "a different name for each"),
        ({"labels": np.array([0, 1, None, 1])}, "pickle"),
    ],
)
def test_bad_image_arrays(tmp_path, change, message):
    np.savez(
        tmp_path / "x.npz",
        **{"images": np.zeros((4, 8, 8, 3), np.uint8), "labels": [0, 1, 0, 1]} | change,
    )
    with pytest.raises(InputError, match=message):
        read_image_sites(tmp_path / "x.npz")


@pytest.mark.parametrize(
    ("key", "change", "message"),
    [
        (
            "ood_logits",
            lambda a: np.where(a == a[2, 5, 1], np.nan, a),
            r"NaN \(checkpoint 2, case 5\)",
        ),
        ("id_labels", lambda a: a[:-1], "there are 300 cases"),
        ("ood_logits", lambda a: a[1:], "13 checkpoints"),
        ("ood_logits", lambda a: a[..., :3], "4 classes"),
        ("id_labels", lambda a: a + 1, "Number them 0 to 3"),
        ("id_labels", lambda a: a + 0.5, "whole numbers"),
        ("id_labels", lambda a: a.astype(object), "pickle"),
        ("round", lambda a: a * 0, "more than one checkpoint"),
        ("id_client", lambda a: a + 1, "no validation case"),
    ],
)
def test_bad_predictions_exit_2_with_one_message(tmp_path, key, change, message):
    arrays = making.predictions()
    np.savez(tmp_path / "p.npz", **arrays | {key: change(arrays[key])})
    with pytest.raises(InputError, match=message):
        fedgauge.estimate(tmp_path / "p.npz")
    done = making.command("estimate", tmp_path / "p.npz")
    assert (done.exit_code, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "p.npz" in done.stderr


@pytest.mark.parametrize("prior", ["0.5,0.5", "a=1", "1,1,1,-1", "0,0,0,0", "0=0.2", "x,y,z,w"])
def test_bad_priors(prior):
    with pytest.raises(InputError, match="class prior"):
        fedgauge.estimate(making.predictions(), class_prior=prior)


@given(st.integers(0, 2**31))
def test_splits_are_stratified_and_keep_groups_whole(seed):
    groups = np.random.default_rng(seed).integers(400, size=1000)
    labels = np.where(groups % 10 == 9, -1, groups % 4 == 0)
    split = split_site(labels, groups, validation=0.2, test=0.1, seed=seed)
    assert len(set(zip(groups, split, strict=True))) == len(set(groups))
    assert ((split == Split.UNUSED) == (labels == -1)).all()
    for label in (0, 1):
        assert np.bincount(split[labels == label]) / (labels == label).sum() == pytest.approx(
            [0.7, 0.2, 0.1], abs=0.04
        )


def test_many_tiny_classes_still_fill_every_split():
    split = split_site(np.arange(700) % 100, np.arange(700), validation=0.1, test=0.1, seed=0)
    assert np.bincount(split).tolist() == [560, 70, 70]


def test_resampling_keeps_as_many_cases_as_it_can():
    labels = np.repeat([0, 1, 2], [60, 60, 60])
    assert np.bincount(labels[resample_classes(labels, np.array([0.6, 0.3, 0.1]), 0)]).tolist() == [
        60,
        30,
        10,
    ]


def test_cifar_is_read_in_its_channel_order_and_runs_no_code(tmp_path):
    LAYOUTS["cifar10"](tmp_path)
    batch = tmp_path / "cifar-10-batches-py" / "data_batch_1"
    first = pickle.loads(batch.read_bytes())[b"data"][0]
    image = read_published("cifar10", tmp_path)["cifar10"].source.original(0)
    assert image[0, 1].tolist() == first[[1, 1025, 2049]].tolist()
    batch.write_bytes(pickle.dumps(print))
    with pytest.raises(InputError, match=r"asks for builtins\.print"):
        read_published("cifar10", tmp_path)


def test_bcn_drops_scc_and_follows_hams_classes(tmp_path):
    LAYOUTS["ham10000_bcn20000"](tmp_path)
    outside = read_published("ham10000", tmp_path)["bcn20000"]
    assert [outside.class_names[label] for label in outside.labels[:8]] == [
        "akiec",
        "bcc",
        "bkl",
        "df",
        "mel",
        "nv",
        "vasc",
        "akiec",
    ]
