"""A network's weights as NumPy arrays, and the weights that training starts from."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from fedgauge.errors import InputError, listing
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.models.networks.blueprints import Blueprint, classifier_of
from fedgauge.parameters.groups import Network
from fedgauge.records import Arrays

logger = logging.getLogger(__name__)


def weights_of(network: nn.Module) -> Arrays:
    """Return a copy of the network's parameters and buffers, by name."""
    state = _copied_to(network.state_dict(), torch.device("cpu"))
    return {name: tensor.numpy() for name, tensor in state.items()}


def load_weights(network: nn.Module, weights: Arrays) -> None:
    """Load what `weights_of` returned into a network of the same architecture.

    The network's tensors are overwritten in place, so a CUDA graph that uses them stays valid.
    """
    state = {name: torch.tensor(array) for name, array in weights.items()}
    device = next(network.parameters()).device
    network.load_state_dict(state if device.type == "cpu" else _copied_to(state, device))


def _copied_to(tensors: Mapping[str, Tensor], device: torch.device) -> dict[str, Tensor]:
    """Copy tensors in one transfer for each dtype, since every transfer waits for the GPU."""
    copies = {}
    for dtype in {tensor.dtype for tensor in tensors.values()}:
        group = {name: tensor for name, tensor in tensors.items() if tensor.dtype == dtype}
        joined = torch.cat([tensor.reshape(-1) for tensor in group.values()]).to(device)
        parts = joined.split([tensor.numel() for tensor in group.values()])  # type: ignore[no-untyped-call]
        for (name, tensor), part in zip(group.items(), parts, strict=True):
            copies[name] = part.view(tensor.shape)
    return {name: copies[name] for name in tensors}


def fresh_weights(blueprint: Blueprint, seed: int) -> Arrays:
    """Return the weights of a new network, initialised at random from `seed`."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return weights_of(blueprint.build())


def initial_weights(name: str, schema: ImageSchema, seed: int, pretrained: str | None) -> Arrays:
    """Return the weights that a built-in network, or the user's own, starts from.

    Parameters
    ----------
    name : str
        The network, as in `images.network`.
    schema : ImageSchema
        The images' classes and channels.
    seed : int
        Seeds the random initialisation.
    pretrained : str or None
        A .safetensors file or a Hugging Face name, whose weights replace the random ones. They
        must fit every layer but the last, which stays random if the classes differ.
    """
    weights = fresh_weights(classifier_of(schema, Network(network=name), None), seed)
    if pretrained is None:
        return weights
    tensors = _read_pretrained(pretrained)
    last_layer = list(weights)[-1].rpartition(".")[0]
    unmatched = []
    for key, fresh in weights.items():
        tensor = tensors.get(key)
        if tensor is not None and tensor.ndim == 4 and (tensor.shape[1], fresh.shape[1]) == (3, 1):
            tensor = tensor.sum(dim=1, keepdim=True)  # adapts a colour input layer to grey images
        if tensor is not None and tuple(tensor.shape) == fresh.shape:
            weights[key] = tensor.double().numpy().astype(fresh.dtype)
        elif key.rpartition(".")[0] == last_layer:
            logger.info('"%s" starts from random weights: the classes differ', key)
        elif not key.endswith("num_batches_tracked"):
            unmatched.append(key)
    if unmatched:
        raise InputError(
            f'initial_weights "{pretrained}" do not fit network "{name}": '
            f"{listing(unmatched, 3)} are missing or of another shape. ImageNet weights need "
            '"resnet18_imagenet".'
        )
    return weights


def _read_pretrained(name: str) -> dict[str, Tensor]:
    path = name
    if not Path(name).is_file():
        if name.endswith(".safetensors") or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", name):
            raise InputError(
                f'initial_weights "{name}": no such file. Give a .safetensors file, or a Hugging '
                'Face name such as "timm/resnet18.a1_in1k".'
            )
        from huggingface_hub import hf_hub_download

        try:
            path = hf_hub_download(name, "model.safetensors")
        except Exception as error:
            raise InputError(
                f'initial_weights "{name}" could not be fetched from Hugging Face ({error}). '
                "Download its model.safetensors elsewhere, and give that file's path."
            ) from None
    try:
        return load_file(path)
    except SafetensorError as error:
        raise InputError(f'initial_weights "{name}" is not a safetensors file ({error}).') from None
