"""What is recorded of a pretrained backbone, so that it can be built again with no download."""

from fedgauge.disclosure.declarations import declares
from fedgauge.records import Json, Record

_MIN_SIDE = 112  # in pixels; a smaller image gives a transformer too few patches


@declares("The name and configuration of any pretrained network.")
class Backbone(Record):
    """A pretrained network's identity, architecture and input scaling, without its weights."""

    name: str
    revision: str  # its commit on Hugging Face, or the fingerprint of a folder's weights
    config: Json  # the architecture, as `transformers` describes it
    mean: list[float]  # to standardise each channel, on a scale of 0 to 1
    std: list[float]
    features: int  # the length of its feature vector

    def side_for(self, side: int) -> int:
        """Return the size to resize an image's side to: large enough, and in whole patches."""
        patch = self.config.get("patch_size", 1)
        return int(patch * round(max(side, _MIN_SIDE) / patch))

    def __str__(self) -> str:
        return f"{self.name} (revision {self.revision[:12]})"


@declares("The encoder of each second opinion.")
class Encoder(Record):
    """A source of image features: a frozen backbone or, without one, the named descriptors."""

    name: str  # also the name of its file, at a site and in a release
    backbone: Backbone | None = None


def is_backbone(network: str) -> bool:
    """Say whether a value of `images.network` is a Hugging Face name or a folder."""
    return "/" in network or "\\" in network


def is_code(network: str) -> bool:
    """Say whether a value of `images.network` is a "module:function", whose import runs code."""
    return ":" in network and not is_backbone(network)
