"""Pretrained backbones. The tiny ones have random weights, in the layout of published ones."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

import fedgauge
from fedgauge import InputError
from fedgauge.inputs.images.pixels import ArrayImages
from fedgauge.models.networks.backbones import Features, fetch_backbone
from fedgauge.models.networks.features import embedded
from fedgauge.parameters.groups import Network
from fedgauge.store.tensors import read_tensors
from tests import making
from tests.models.test_networks import schema
from tools.studies import layout_of

MEAN, STD = [0.4, 0.5, 0.6], [0.3, 0.2, 0.25]
SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
TINY = {
    "resnet": {"embedding_size": 8, "hidden_sizes": [8, 24], "depths": [1, 1]},
    "convnext": {"num_stages": 2, "hidden_sizes": [8, 24], "depths": [1, 1]},
    "vit": SMALL | {"intermediate_size": 16, "image_size": 224, "patch_size": 16},
    "dinov2": SMALL | {"image_size": 56, "patch_size": 28},
}


def saved(folder, kind):
    """With a classifier on top, as published ones have."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **TINY[kind])
    model = transformers.AutoModelForImageClassification.from_config(config).eval()
    model.save_pretrained(folder)
    scaling = {"image_mean": MEAN, "image_std": STD}
    (folder / "preprocessor_config.json").write_text(json.dumps(scaling))
    return model.base_model


@pytest.mark.parametrize("kind", TINY)
def test_features_are_the_models_own_under_its_own_normalisation(kind, tmp_path):
    model, rng = saved(tmp_path, kind), np.random.default_rng(0)
    images = rng.integers(256, size=(5, 112, 112, 3), dtype=np.uint8)
    backbone, weights = fetch_backbone(str(tmp_path), "images.network")
    ours = embedded(backbone, weights, schema(), Network(), ArrayImages(images), np.arange(5))
    inputs = torch.tensor((images / 255 - MEAN) / STD).float().permute(0, 3, 1, 2)
    with torch.no_grad():
        output = model(inputs, **({"interpolate_pos_encoding": True} if kind == "vit" else {}))
    first = output.last_hidden_state[:, 0] if "patch_size" in TINY[kind] else output.pooler_output
    np.testing.assert_allclose(ours[:, : first.shape[1]], first.flatten(1), atol=1e-4)
    assert ours.shape == (5, backbone.features)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "frozen"), [("resnet", False), ("vit", True), ("dinov2", False), ("dinov2", True)]
)
def test_a_release_needs_nothing_but_itself(kind, frozen, tmp_path):
    saved(folder := tmp_path / "model", kind)
    saved(auxiliary := folder / "auxiliary", "vit")
    backbone, start = fetch_backbone(str(folder), "images.network")
    arrays = {key: array[:360] for key, array in making.digit_arrays().items()}
    arrays["labels"] = arrays["labels"] % 2
    images = {"network": str(folder), "frozen": frozen, "rounds": 2}
    images["auxiliary"] = str(folder if kind == "vit" else auxiliary)
    run = making.run_images(tmp_path, arrays, images=images | {"optimizer": "adamw"})
    shutil.rmtree(folder)
    release = making.release_of(run)
    found = fedgauge.assess(release, tmp_path / "images.npz", site="west")
    at_site = run.estimates().query("estimator == 'auto'").set_index(["model", "metric"])
    at_site = at_site.dropna(subset="estimate")
    assert len(at_site) > 12
    here = found.estimates.query("estimator == 'auto'").set_index(["model", "metric"])
    columns = ["estimate", "low", "high", "truth"]
    here = here.loc[at_site.index, columns]
    here["truth"] = here.truth.where(at_site.truth.notna())  # the site may have withheld it
    pd.testing.assert_frame_equal(here, at_site[columns], atol=2e-3)

    assert backbone.revision[:12] in (release / "MODEL_CARD.md").read_text()
    assert str(tmp_path) not in (release / "source.json").read_text()
    assert (release / "auxiliary.safetensors").exists() == (kind != "vit")  # not the model itself
    trained = layout_of(run.study, "images").checkpoints["round-0002-global"]
    key = next(key for key in start if key.endswith("weight"))
    if frozen:
        assert (read_tensors(release / "backbone.safetensors")[0][key] == start[key]).all()
        assert sum(array.size for array in trained.values()) < 200
    else:
        assert 0 < np.abs(trained[f"features.{key}"] - start[key]).max() < 0.3


def test_a_configuration_cannot_name_code_to_fetch(tmp_path):
    saved(tmp_path, "vit")
    backbone, _ = fetch_backbone(str(tmp_path), "images.network")
    keys = ("attn_implementation", "_attn_implementation_internal", "auto_map")
    asked = backbone.config | dict.fromkeys(keys, "someone/kernel")
    built = Features(backbone.model_copy(update={"config": asked}))
    assert "someone" not in str(vars(built.model.config))
    with pytest.raises(InputError, match='of type "timm_wrapper"'):
        Features(backbone.model_copy(update={"config": {"model_type": "timm_wrapper"}}))


@pytest.mark.parametrize(
    ("lost", "message"),
    [("preprocessor_config.json", "image_mean"), ("model.safetensors", "cannot be loaded")],
)
def test_an_incomplete_folder_is_explained(tmp_path, lost, message):
    saved(tmp_path, "resnet")
    (tmp_path / lost).unlink()
    with pytest.raises(InputError, match=message):
        fetch_backbone(str(tmp_path), "images.auxiliary")


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ({"frozen": True}, "needs a backbone"),
        ({"network": "./nowhere"}, "is no folder"),
        ({"network": "./x", "frozen": True, "augmentation": ["shift"]}, "would do nothing"),
        ({"network": "./x", "initial_weights": "w.safetensors"}, "its own weights"),
    ],
)
def test_settings_that_do_not_go_together(tmp_path, images, message):
    with pytest.raises(InputError, match=message):
        making.run_images(tmp_path, images=images)


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "mean", "features"),
    [
        ("facebook/dinov2-small", 0.485, 768),
        ("microsoft/resnet-50", 0.485, 2048),
        ("google/vit-base-patch16-224", 0.5, 1536),
    ],
)
def test_published_backbones_tell_digits_apart(name, mean, features):
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_score

    backbone, weights = fetch_backbone(name, "images.network")
    assert (backbone.mean[0], backbone.features, len(backbone.revision)) == (mean, features, 40)
    digits = making.digit_arrays()
    rows = np.flatnonzero(digits["labels"] < 3)[:60]
    found = embedded(backbone, weights, schema(), Network(), ArrayImages(digits["images"]), rows)
    assert cross_val_score(LogisticRegression(), found, digits["labels"][rows]).mean() > 0.85
