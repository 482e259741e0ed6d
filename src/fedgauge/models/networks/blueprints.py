"""How each kind of network is built, and what input it needs."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from torch import nn

from fedgauge.errors import InputError, listing, suggestion
from fedgauge.inputs.images.pixels import Shape
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.models.networks.architectures import NETWORKS, linear_head
from fedgauge.models.networks.pretrained import Backbone, is_code
from fedgauge.parameters.groups import Network


@dataclass(frozen=True)
class Blueprint:
    """A function that builds a network, and a description of the network's input and output."""

    build: Callable[[], nn.Module]
    shape: Shape  # the height, width and channels of an input image
    mean: list[float]  # to standardise each channel, on a scale of 0 to 1
    std: list[float]
    outputs: int  # the number of values for each image
    # A built-in network keeps all its state in its weights, and runs the same kernels on every
    # batch. So it can be reused, folded, and recorded as a CUDA graph. Others may not allow that.
    built_in: bool = False


def classifier_of(schema: ImageSchema, settings: Network, backbone: Backbone | None) -> Blueprint:
    """Return the blueprint of the network that a study trains.

    Parameters
    ----------
    schema : ImageSchema
        The images' size, classes and scaling.
    settings : Network
        Names the network, and says whether its backbone is frozen.
    backbone : Backbone or None
        The pretrained backbone, if the network has one. If it is frozen, the blueprint is that of
        the linear head alone, which takes a feature vector as an image of one pixel.
    """
    classes = len(schema.class_names)
    name = settings.network
    if backbone is None:
        build = partial(build_network, name, schema)
        return Blueprint(
            build, schema.shape, schema.mean, schema.std, classes, built_in=name in NETWORKS
        )
    if settings.frozen:
        build = partial(linear_head, backbone.features, classes)
        # `Runner` multiplies the std by 255, so this one leaves the features as they are.
        return Blueprint(build, (1, 1, backbone.features), [0.0], [1 / 255], classes, built_in=True)
    from fedgauge.models.networks.backbones import with_head

    build = partial(with_head, backbone, classes)
    return replace(encoder_of(schema, backbone), build=build, outputs=classes)


def encoder_of(schema: ImageSchema, backbone: Backbone) -> Blueprint:
    """Return the blueprint of a backbone alone, which gives features for images of `schema`."""
    from fedgauge.models.networks.backbones import Features

    shape = (backbone.side_for(schema.height), backbone.side_for(schema.width), 3)
    build = partial(Features, backbone)
    return Blueprint(build, shape, backbone.mean, backbone.std, backbone.features)


def build_network(name: str, schema: ImageSchema) -> nn.Module:
    """Build a built-in network, or the user's own, for the classes and channels of `schema`.

    The user's is named as "module:function", and is called as `function(classes, channels)`.
    """
    if name in NETWORKS:
        return NETWORKS[name](len(schema.class_names), schema.channels)
    if not is_code(name):
        raise InputError(
            f'Unknown network "{name}".{suggestion(name, NETWORKS)} Choose {listing(NETWORKS)}; a '
            'Hugging Face name such as "facebook/dinov2-small"; a folder, as "./NAME"; or your own '
            'as "module:function".'
        )
    try:
        factory = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f'Network "{name}" cannot be imported ({error}). Install its module, or put its folder '
            "on PYTHONPATH."
        ) from None
    network = factory(len(schema.class_names), schema.channels)
    if not isinstance(network, nn.Module):
        raise InputError(f'Network "{name}" returned {type(network).__name__}, not a torch module.')
    return network
