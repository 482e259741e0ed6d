"""A frozen backbone's features of a site's images."""

from collections.abc import Callable, Iterable

from fedgauge.inputs.images.pixels import ArrayImages, ImageSource
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.models.networks.blueprints import encoder_of
from fedgauge.models.networks.pretrained import Backbone
from fedgauge.models.networks.runner import Pass, Runner
from fedgauge.parameters.groups import Network
from fedgauge.records import Arrays, FloatArray, IntArray


def embedded(
    backbone: Backbone,
    weights: Arrays,
    schema: ImageSchema,
    settings: Network,
    source: ImageSource,
    rows: IntArray,
    watch: Callable[[list[Pass]], Iterable[Pass]] = iter,
) -> FloatArray:
    """Run a frozen backbone over images.

    Parameters
    ----------
    backbone, weights
        The backbone, as `backbones.fetch_backbone` returns it.
    schema : ImageSchema
        The study's image size.
    settings : Network
        The device, precision and threads to use.
    source, rows, watch
        As for `Runner.outputs`.

    Returns
    -------
    ndarray of shape (n_rows, backbone.features)
    """
    runner = Runner(encoder_of(schema, backbone), settings)
    return next(runner.outputs([backbone.name], lambda _: weights, source, rows, watch))


def as_images(features: FloatArray) -> ImageSource:
    """Present each feature vector as an image of one pixel, which the linear head takes."""
    return ArrayImages(features[:, None, None, :])  # type: ignore[arg-type]
