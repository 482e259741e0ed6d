"""Image features from fixed encoders, which each site computes once and then caches.

An encoder is either the built-in image descriptors or a pretrained backbone. Training never changes
it.
"""

from collections.abc import Collection

import numpy as np

from fedgauge.disclosure.declarations import declares
from fedgauge.errors import InputError
from fedgauge.federation.images.site_scores import schema_of
from fedgauge.federation.messages import WithModel
from fedgauge.federation.site import Site
from fedgauge.federation.step import at_site
from fedgauge.federation.task import Task
from fedgauge.inputs.images import descriptors
from fedgauge.models.networks.pretrained import Encoder
from fedgauge.records import Arrays, FloatArray, Record, fingerprint, fingerprint_arrays
from fedgauge.store.tensors import write_tensors


class EmbedRequest(WithModel):
    """A request to cache the features of `encoder`.

    `arrays` holds a backbone's weights. Without them, a site can only say whether it needs them.
    """

    encoder: Encoder


@declares("Whether the site has computed its images' features. They stay at the site.")
class Embedded(Record):
    """A site's reply: `held` is whether its cache now holds the features."""

    held: bool


def embed_everywhere(task: Task, encoder: Encoder, weights: Arrays) -> None:
    """Have every site cache its features from `encoder`.

    A backbone's `weights` are large, so they are sent only to the sites that lack the features.
    They are also saved beside the checkpoints, for the release.
    """
    if encoder.backbone is not None:
        about = {"encoder": fingerprint(encoder), "digest": fingerprint_arrays(weights)}
        write_tensors(task.layout.checkpoints.file(encoder.name), weights, about)
    lacking = _ask_to_embed(task, task.roster.everyone, EmbedRequest(encoder=encoder))
    if lacking:
        _ask_to_embed(task, lacking, EmbedRequest(encoder=encoder, arrays=weights))


def _ask_to_embed(task: Task, sites: Collection[str], request: EmbedRequest) -> list[str]:
    """Send the request, and return the sites that still lack the features."""
    federation = [site for site in sites if site in task.roster.federation]
    outside = [site for site in sites if site not in task.roster.federation]
    # If the study tolerates lost sites, any may be lost here. Later steps check that enough remain.
    least = None if task.least is None else 0
    replies = task.sites.ask(embed, federation, request, least=least)
    replies |= task.sites.ask_outside(embed, outside, request)
    return [site for site, reply in replies.items() if not reply.held]


@at_site("evaluate")
def embed(site: Site, request: EmbedRequest) -> Embedded:
    """Compute and cache the features of all the site's images, unless they are cached already."""
    encoder = request.encoder
    cache = site.store.features
    key = _cache_key(site, encoder)
    if cache.holds(encoder.name, key):
        return Embedded(held=True)

    source = site.store.images().source
    rows = np.arange(site.store.info.n)
    if encoder.backbone is None:
        if encoder.name != descriptors.NAME:
            raise InputError("It has other descriptors. Install the coordinator's version there.")
        cache.write(encoder.name, key, descriptors.describe(source, rows))
    elif request.arrays:
        from fedgauge.models.networks.features import embedded  # imports torch, which is slow

        features = embedded(
            encoder.backbone, request.arrays, schema_of(site), site.study.images, source, rows
        )
        cache.write(encoder.name, key, features)
    return Embedded(held=cache.holds(encoder.name, key))


def features_at(site: Site, encoder: Encoder) -> FloatArray:
    """Read the cached features of all the site's cases, of shape (n_cases, n_features)."""
    return site.store.features.read(encoder.name, _cache_key(site, encoder))


def _cache_key(site: Site, encoder: Encoder) -> str:
    return site.cache_key(fingerprint(encoder))
