"""Pretrained backbones, through `transformers`."""

import json
from collections import OrderedDict
from pathlib import Path

import torch
import transformers
from huggingface_hub import snapshot_download
from torch import Tensor, nn

from fedgauge.errors import InputError, listing
from fedgauge.models.networks.pretrained import Backbone
from fedgauge.records import Arrays, Json, fingerprint_arrays

# A configuration reaches sites in a message, and users in a release. Some kinds of model, and some
# of a configuration's keys, make `transformers` fetch or import code, so only these are built.
_CONVOLUTIONAL = ("resnet", "convnext")
_TRANSFORMERS = ("vit", "dinov2")
_MODEL_TYPES = _CONVOLUTIONAL + _TRANSFORMERS
_FILES = ["config.json", "preprocessor_config.json", "model*.safetensors*"]


def fetch_backbone(name: str, parameter: str) -> tuple[Backbone, Arrays]:
    """Load a pretrained backbone, downloading it if necessary.

    Parameters
    ----------
    name : str
        A folder, or a model on Hugging Face as NAME or NAME@REVISION.
    parameter : str
        The study parameter that gave the name, for error messages.

    Returns
    -------
    backbone : Backbone
        What is needed to build the network again.
    weights : dict of ndarray
        The weights of its `Features` module.
    """
    local = Path(name).is_dir()
    folder = Path(name) if local else _downloaded(name, parameter)
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    try:
        config = json.loads((folder / "config.json").read_bytes())
        scaling = json.loads((folder / "preprocessor_config.json").read_bytes())
        config = _architecture(config, f'{parameter} "{name}"')
        model, report = transformers.AutoModel.from_pretrained(
            folder, use_safetensors=True, output_loading_info=True, **_arguments(config)
        )
        mean, std = scaling["image_mean"], scaling["image_std"]
    except InputError:
        raise
    except Exception as error:  # `transformers` has no error type of its own
        raise InputError(
            f'{parameter} "{name}" cannot be loaded ({error}). It needs config.json, '
            "model.safetensors, and a preprocessor_config.json with image_mean and image_std."
        ) from None
    if report["missing_keys"]:
        lacking = listing(sorted(report["missing_keys"]), 3)
        raise InputError(f'{parameter} "{name}" lacks the weights {lacking}. Download it again.')
    weights = {f"model.{key}": tensor.numpy() for key, tensor in model.state_dict().items()}
    if config["model_type"] in _CONVOLUTIONAL:
        n_features = model.config.hidden_sizes[-1]
    else:
        n_features = 2 * model.config.hidden_size  # the class token, and the mean of the patches
    backbone = Backbone(
        name=folder.resolve().name if local else name.partition("@")[0],
        revision=fingerprint_arrays(weights) if local else folder.name,
        config=config,
        mean=mean,
        std=std,
        features=n_features,
    )
    return backbone, weights


def _downloaded(name: str, parameter: str) -> Path:
    repository, _, revision = name.partition("@")
    if Path(name).is_absolute() or name.startswith("."):
        raise InputError(f"{parameter}: {name} is no folder. Give the one that holds config.json.")
    try:
        return Path(snapshot_download(repository, revision=revision or None, allow_patterns=_FILES))
    except Exception as error:
        raise InputError(
            f'{parameter} "{name}" is no folder, and could not be fetched from Hugging Face '
            f"({str(error).splitlines()[0]}). Correct the name, or download the model elsewhere "
            "and give its folder."
        ) from None


def _architecture(config: Json, source: str) -> Json:
    """Return the configuration's keys that are specific to its model type, and no others."""
    kind = config.get("model_type")
    if kind not in _MODEL_TYPES:
        raise InputError(
            f'{source} is a model of type "{kind}". Choose one of {listing(_MODEL_TYPES)}.'
        )
    allowed = set(transformers.AutoConfig.for_model(kind).to_dict())
    allowed -= {*transformers.PreTrainedConfig().to_dict(), "out_features", "out_indices"}
    return {"model_type": kind} | {key: value for key, value in config.items() if key in allowed}


def _arguments(config: Json) -> Json:
    """Return the keyword arguments with which `transformers` builds this model."""
    arguments = {"config": transformers.AutoConfig.for_model(**config), "dtype": torch.float32}
    if config["model_type"] == "vit":
        arguments["add_pooling_layer"] = False
    return arguments


class Features(nn.Module):
    """A backbone that turns each of a batch of NCHW images into a feature vector."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        config = _architecture(backbone.config, f'The backbone "{backbone.name}"')
        self.kind = config["model_type"]
        self.model = transformers.AutoModel.from_config(**_arguments(config))  # type: ignore[no-untyped-call]

    def forward(self, images: Tensor) -> Tensor:
        if self.kind in _CONVOLUTIONAL:
            pooled: Tensor = self.model(images).pooler_output
            return pooled.flatten(1)
        any_size = {"interpolate_pos_encoding": True} if self.kind == "vit" else {}
        tokens = self.model(images, **any_size).last_hidden_state
        # The class token beside the mean of the patch tokens, as in DINOv2's linear probes.
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(dim=1)], dim=1)


def with_head(backbone: Backbone, classes: int) -> nn.Module:
    """Build the backbone with a new linear layer for `classes` classes, to be fine-tuned."""
    head = nn.Linear(backbone.features, classes)
    nn.init.zeros_(head.weight)  # a random head's first gradients would undo what was learnt
    return nn.Sequential(OrderedDict(features=Features(backbone), head=head))
