import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from kedro.io import DatasetError

import fedgauge
from fedgauge import InputError
from fedgauge.datasets import RawImagesDataset
from fedgauge.inputs.images.manifest import read_manifest
from fedgauge.inputs.images.pixels import ArrayImages
from fedgauge.models.networks import classifier
from fedgauge.models.networks.augmentation import augmented
from fedgauge.models.networks.blueprints import classifier_of
from fedgauge.models.networks.classifier import Classifier, reused_classifier, wants_graphs
from fedgauge.models.networks.weights import initial_weights, load_weights
from fedgauge.parameters.groups import Network
from fedgauge.parameters.study import Study
from fedgauge.project.data import DataLocation
from tests import making
from tests.models.test_networks import linear, schema
from tools.studies import layout_of

LINEAR = "tests.models.test_networks:linear"
IMAGES = making.digit_arrays()["images"][:40]


def test_adamw_with_class_weights_and_a_schedule_equals_a_plain_loop():
    options = {"optimizer": "adamw", "schedule": "cosine", "class_weights": "balanced"}
    settings = Network(
        network=LINEAR, batch_size=40, local_epochs=3, rounds=4, weight_decay=0.1, **options
    )
    start, labels = initial_weights(LINEAR, schema(2), 0, None), (np.arange(40) < 10).astype(int)
    ours, _ = Classifier(schema(2), settings).train(
        start, ArrayImages(IMAGES), np.arange(40), labels, 0, 3
    )
    load_weights(plain := linear(2, 1), start)
    optimiser = torch.optim.AdamW(plain.parameters(), lr=0.02 / 2, weight_decay=0.1)
    loss = torch.nn.CrossEntropyLoss(torch.tensor([1 / 30, 1 / 10]))
    for _ in range(3):
        optimiser.zero_grad()
        loss(plain((torch.tensor(IMAGES) / 255 - 0.3) / 0.4), torch.tensor(labels)).backward()
        optimiser.step()
    np.testing.assert_allclose(ours["1.weight"], plain[1].weight.detach(), atol=1e-4)


def test_mirroring_and_rotating_give_the_eight_symmetries_and_no_other():
    image, rng = np.arange(64, dtype=np.uint8).reshape(8, 8, 1), np.random.default_rng(0)
    drawn = augmented(np.stack([image] * 200), ["mirror", "rotate"], rng)
    wanted = {np.rot90(side, k).tobytes() for side in (image, image[:, ::-1]) for k in range(4)}
    assert {own.tobytes() for own in drawn} == wanted
    shifted = augmented(np.stack([image] * 200), ["shift"], rng)
    assert set(shifted[:, 4, 4, 0]) == set(image[3:6, 3:6].ravel())


def test_all_cores_give_one_cores_logits():
    weights, source = initial_weights("small", schema(), 0, None), ArrayImages(IMAGES.repeat(20, 0))
    one, every = (
        next(
            Classifier(schema(), Network(threads=k)).outputs(
                [0], lambda _: weights, source, np.arange(800)
            )
        )
        for k in (1, 0)
    )
    np.testing.assert_array_equal(one, every)


@pytest.fixture
def manifest(tmp_path):
    digits = making.digit_arrays()
    making.write_pngs(tmp_path / "png", digits["images"][:450])
    rows = pd.DataFrame(
        {"Path": [f"png/{i:04d}.png" for i in range(450)], "site": digits["site"][:450]}
    )
    rows["label"] = np.where(digits["labels"][:450] < 5, "low", np.resize(["high", "High"], 450))
    rows.assign(patient=np.arange(450) // 9, scanner="x").to_csv(
        tmp_path / "m.csv", sep=";", index=False
    )
    return tmp_path / "m.csv"


def test_a_study_from_a_manifest_keeps_each_patient_in_one_split(manifest, tmp_path):
    images = {"rounds": 2, "augmentation": ["shift", "brightness"], "schedule": "cosine"}
    given = {"image_data": str(manifest), "out": str(tmp_path / "out"), "images": images}
    study = Study.parse(given | {"federation": ["north", "south"], "runtime": {"workers": 1}})
    assert "recall_low" in set(making.run_track(study, "images").estimates().metric)
    split = layout_of(study, "images").sites["north"].prepared()[0]["split"].reshape(-1, 3)
    assert (split == split[:, :1]).all() and len(np.unique(split)) == 3
    assert len(read_manifest(manifest)["west"].class_names) == 2


def test_a_site_and_assess_take_their_own_rows_of_a_manifest(manifest, image_run):
    whole, rows = read_manifest(manifest)["west"], pd.read_csv(manifest, sep=";")
    assert read_manifest(manifest, "west")["west"].labels.tolist() == whole.labels.tolist()
    with pytest.raises(InputError, match="Name one of them"):
        read_manifest(manifest, "east")
    rows[["Path"]].to_csv(bare := manifest.with_name("bare.csv"), index=False)
    assert read_manifest(bare, "east")["east"].labels.tolist() == [-1] * 450
    predicted = fedgauge.predict(making.release_of(image_run), manifest, site="west")
    assert predicted.file.tolist() == rows.Path[rows.site == "west"].tolist()


def test_a_stray_full_stop_makes_no_new_class(manifest):
    manifest.write_text(manifest.read_text().replace(";low;", ";Low.;", 1))
    with pytest.raises(InputError, match="look alike"):
        read_manifest(manifest)


def test_a_zip_gives_what_its_content_does(manifest, tmp_path_factory):
    folder, elsewhere = manifest.parent, tmp_path_factory.mktemp("zip")
    plain = read_manifest(manifest.rename(folder / "manifest.csv"))
    archive = shutil.make_archive(elsewhere / "set", "zip", folder.parent, folder.name)
    dataset = RawImagesDataset(str(elsewhere / "out"), filepath=archive, track="images")
    for name, site in dataset.load().items():
        assert site.labels.tolist() == plain[name].labels.tolist()
        assert (site.source.original(3) == plain[name].source.original(3)).all()
    (elsewhere / "set.zip").write_bytes(b"cut short")
    with pytest.raises(DatasetError, match="cannot be unpacked"):
        dataset.load()


OPTIONS = [
    {"optimizer": "sgd", "proximal_mu": 0.5, "class_weights": "balanced"},
    {"optimizer": "adamw", "augmentation": ["shift"]},
    {"optimizer": "adamw", "schedule": "cosine", "rounds": 2},
]


def rounds_at_sites(make, sizes, **options):
    """Every site's weights, loss and logits in two rounds, with a classifier from `make`."""
    settings = Network(learning_rate=1e-3, batch_size=12, precision="float32", **options)
    digits, start = making.digit_arrays(), initial_weights("small", schema(), 0, None)
    source, results = ArrayImages(digits["images"]), []
    for number in (1, 2):
        for size in sizes:
            rows = np.arange(size, 2 * size)
            model = make(schema(), settings)
            weights, loss = model.train(start, source, rows, digits["labels"][rows], size, number)
            (logits,) = model.outputs([0], {0: weights}.get, source, rows)
            results += [*weights.values(), loss, logits]
    return results


@pytest.mark.parametrize("options", OPTIONS)
def test_a_reused_classifier_gives_what_a_new_one_does(options, monkeypatch):
    new = rounds_at_sites(Classifier, (50, 31), device="cpu", **options)
    monkeypatch.setattr(
        classifier, "_VALUES_IN_AN_UPLOAD", 1
    )  # nor does the size of an upload count
    reused = rounds_at_sites(reused_classifier, (50, 31), device="cpu", **options)
    np.testing.assert_equal(reused, new)


def test_only_a_built_in_network_with_the_same_settings_is_reused():
    first = reused_classifier(schema(), Network())
    assert reused_classifier(schema(), Network()) is first
    assert reused_classifier(schema(), Network(momentum=0)) is not first
    users = reused_classifier(schema(), Network(network=LINEAR))
    assert reused_classifier(schema(), Network(network=LINEAR)) is not users


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({}, True),
        ({"network": "slim_resnet18", "batch_size": 128}, True),
        ({"batch_size": 5000}, False),
        ({"network": LINEAR}, False),
        ({"network": LINEAR, "cuda_graphs": True}, True),
        ({"cuda_graphs": False}, False),
    ],
)
def test_graphs_are_the_default_for_small_batches_of_built_in_networks(options, wanted):
    settings = Network(**options)
    assert wants_graphs(settings, classifier_of(schema(), settings, None)) is wanted


@pytest.mark.skipif(not torch.cuda.is_available(), reason="CUDA graphs need a GPU")
@pytest.mark.parametrize("options", OPTIONS)
def test_cuda_graphs_train_as_eager_steps_do(options):
    """The sites have more batch sizes than there are graphs, so some sizes run eagerly."""
    sizes = (125, 39, 29, 16)
    eager = rounds_at_sites(Classifier, sizes, cuda_graphs=False, **options)
    replayed = rounds_at_sites(reused_classifier, sizes, **options)
    for ours, theirs in zip(replayed, eager, strict=True):
        np.testing.assert_allclose(
            ours, theirs, rtol=0.02, atol=2e-2 if np.ndim(ours) == 2 else 2e-3
        )


def test_a_manifest_follows_its_files(manifest):
    before = (location := DataLocation(str(manifest), track="images")).fingerprint()
    (manifest.parent / "png/0007.png").unlink()
    assert location.fingerprint() != before
    with pytest.raises(InputError, match=r'line 9: "png/0007.png" is no file'):
        read_manifest(manifest)
