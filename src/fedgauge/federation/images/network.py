"""The network that a study trains: its first weights, and what it takes in at a site."""

from fedgauge.errors import InputError
from fedgauge.federation.images.features import embed_everywhere, features_at
from fedgauge.federation.site import Site
from fedgauge.federation.task import Task
from fedgauge.inputs.images.pixels import ImageSource
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.models.networks.pretrained import Backbone, Encoder, is_backbone
from fedgauge.parameters.groups import Network
from fedgauge.records import Arrays, derive_seed


def frozen_encoder(backbone: Backbone) -> Encoder:
    return Encoder(name="backbone", backbone=backbone)


def start_of(task: Task) -> tuple[Arrays, Backbone | None]:
    """A frozen backbone is run at every site here, once, so that rounds train the head alone."""
    from fedgauge.models.networks.blueprints import classifier_of
    from fedgauge.models.networks.weights import fresh_weights, initial_weights

    settings, schema = task.study.images, ImageSchema(**task.given["data_prep"]["schema"])
    seed = derive_seed(task.study.seed, "network")
    _require_fit(settings)
    if not is_backbone(settings.network):
        return initial_weights(settings.network, schema, seed, settings.initial_weights), None
    from fedgauge.models.networks.backbones import fetch_backbone

    backbone, pretrained = fetch_backbone(settings.network, "images.network")
    weights = fresh_weights(classifier_of(schema, settings, backbone), seed)
    if settings.frozen:
        embed_everywhere(task, frozen_encoder(backbone), pretrained)
        return weights, backbone
    return weights | {f"features.{key}": array for key, array in pretrained.items()}, backbone


def _require_fit(settings: Network) -> None:
    pretrained, name = is_backbone(settings.network), f'images.network is "{settings.network}"'
    if settings.frozen and not pretrained:
        raise InputError(
            f'images.frozen needs a backbone, such as "facebook/dinov2-small", but {name}.'
        )
    if settings.initial_weights and pretrained:
        raise InputError(f"{name}, which brings its own weights. Unset images.initial_weights.")
    if settings.frozen and settings.augmentation:
        raise InputError(
            "A frozen backbone sees each image once, so images.augmentation would do nothing. "
            "Unset it, or images.frozen."
        )


def source_at(site: Site, backbone: Backbone | None) -> ImageSource:
    if backbone is None or not site.study.images.frozen:
        return site.store.images().source
    from fedgauge.models.networks.features import as_images

    return as_images(features_at(site, frozen_encoder(backbone)))
