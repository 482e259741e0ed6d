"""The data checks for images."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from fedgauge.assessment.checks.check import DataChecks, Difference, share_lower_bound
from fedgauge.assessment.checks.odd_images import odd_images
from fedgauge.errors import listing
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.inputs.images.traits import ImageTraits
from fedgauge.messages import Message, worst_first
from fedgauge.records import BoolArray, IntArray

# The shares of images beyond which the export itself is in doubt: unusable ones, and ones that
# are grey or duplicates, which a sound export has more often.
_MAX_UNUSABLE = 0.05
_MAX_DOUBTFUL = 0.2

# An image is blank, or grey, if it varies by less than this many grey levels.
_FLAT = 1.0
_COLOURLESS = 1.0

_DESCRIPTIONS = {
    "blank": "are blank",
    "inverted": "look inverted, beside the others",
    "rotated": "look rotated, beside the others",
    "other_kind": "look like another kind of image than the others",
    "channels": "are grey, but the model needs colour",
}


class ImageChecks(DataChecks):
    """Compares a site's readable images with the release's, and each with the rest.

    See `DataChecks`. `files` names every file that was given, readable or not.
    """

    def __init__(self, traits: ImageTraits, files: Sequence[str], schema: ImageSchema) -> None:
        self.traits = traits
        self.schema = schema
        self.all_files = np.array(files, dtype=object)
        self.files = self.all_files[traits.readable]
        self.blank = traits.spread < _FLAT

    def subset(self, rows: IntArray) -> "ImageChecks":
        return ImageChecks(self.traits.of_rows(rows), self.files[rows].tolist(), self.schema)

    def usable_rows(self) -> tuple[IntArray, list[Message]]:
        return np.arange(self.traits.n), []

    def unreadable(self) -> list[Message]:
        names = self.all_files[~self.traits.readable].tolist()
        n = len(self.all_files)
        what = f"of {n} files are unreadable and were left out"
        return [_naming("unreadable", names, what, len(names) > _MAX_UNUSABLE * n)] if names else []

    def run(self, labels: IntArray) -> list[Message]:
        return worst_first([*self._odd_files(np.arange(self.traits.n)), *self._whole_set()])

    def problems_within(self, rows: IntArray) -> list[Message]:
        return [found for found in self._odd_files(rows) if found.is_problem]

    @cached_property
    def _odd(self) -> dict[str, BoolArray]:
        """By kind of fault, which images have it."""
        traits = self.traits
        odd = {"blank": self.blank}
        for kind, found in odd_images(traits.thumbnails[~self.blank] / np.float32(255)).items():
            odd[kind] = np.zeros(traits.n, dtype=bool)
            odd[kind][~self.blank] = found
        if self._source_is_in_colour:
            odd["channels"] = (traits.colour < _COLOURLESS) & ~self.blank
        return odd

    @property
    def _source_is_in_colour(self) -> bool:
        """A grey image that is stored as RGB has the same mean in every channel."""
        return bool(np.ptp(self.schema.mean) > 0.01)

    def _odd_files(self, rows: IntArray) -> Iterator[Message]:
        n = len(rows)
        for kind, found in self._odd.items():
            names = self.files[rows[found[rows]]].tolist()
            if not names:
                continue
            # A blank image is certain. The other kinds are judgements, which can be wrong.
            share = len(names) / n if kind == "blank" else share_lower_bound(len(names), n)
            limit = _MAX_DOUBTFUL if kind == "channels" else _MAX_UNUSABLE
            yield _naming(kind, names, f"of {n} images {_DESCRIPTIONS[kind]}", share > limit)

    def _whole_set(self) -> Iterator[Message]:
        traits = self.traits
        schema = self.schema
        n = traits.n
        copies = n - traits.distinct - max(int(self.blank.sum()) - 1, 0)
        if copies > 0:
            text = f"{copies} of {n} images are duplicates of another, and count as one with it."
            yield Message(
                "duplicates", text, "problem" if copies > _MAX_DOUBTFUL * n else "caution"
            )
        coloured = int((traits.colour >= _COLOURLESS)[~self.blank].sum())
        if schema.channels == 1 and coloured > _MAX_UNUSABLE * n:
            text = f"{coloured} of {n} images are in colour; the model sees them in grey."
            yield Message("channels", text, "caution")
        inverted = self._share_inverted()
        if inverted > 0.3:
            how = "dark where the federation's are light, or the reverse"
            yield Message(
                "inverted", f"{inverted:.0%} of the images look inverted: {how}.", "problem"
            )

        height, width = traits.sizes.most_common(1)[0][0]
        usual_height, usual_width = schema.original[:2]
        if (height, width) not in ((usual_height, usual_width), schema.shape[:2]):
            text = (
                f"Most images are of size {width} × {height}; the federation's were {usual_width} "
                f"× {usual_height}. They were resized"
            )
            is_tiny = 2 * height <= schema.height or 2 * width <= schema.width
            stretch = abs(np.log(width / height * usual_height / usual_width))
            if is_tiny or stretch > np.log(1.6):
                yield Message("size", f"{text}, which distorts them.", "problem")
            else:
                yield Message("size", f"{text}.", "caution")

    def _share_inverted(self) -> float:
        """The share of images whose brightness and centre contrast have the opposite sign to usual.

        A trait counts only if the source's images have a clear sign, and one alone counts for less.
        """
        traits = [
            (self.traits.brightness - 0.5, np.mean(self.schema.mean) - 0.5, 0.04),
            (self.traits.contrast, self.schema.contrast, 0.02),
        ]
        opposite = [
            here * np.sign(usual) < 0 for here, usual, clear in traits if abs(usual) > clear
        ]
        if not opposite:
            return 0.0
        return float(np.all(opposite, axis=0).mean()) * (1 if len(opposite) == 2 else 0.4)

    def differences(self) -> list[Difference]:
        traits = self.traits
        schema = self.schema
        height, width = traits.sizes.most_common(1)[0][0]
        is_in_colour = (traits.colour >= _COLOURLESS).mean() > 0.5
        colours = (
            "colour" if has_colour else "grey"
            for has_colour in (self._source_is_in_colour, is_in_colour)
        )
        rows = [
            ("Size", f"{schema.original[1]} × {schema.original[0]}", f"{width} × {height}"),
            ("Colour", *colours),
            ("Mean brightness", f"{np.mean(schema.mean):.0%}", f"{traits.brightness.mean():.0%}"),
        ]
        return [Difference(name=name, federation=there, site=here) for name, there, here in rows]


def _naming(code: str, files: list[str], what: str, is_problem: bool) -> Message:
    text = f"{len(files)} {what} ({listing(files, 3)})."
    return Message(code, text, "problem" if is_problem else "caution", files=tuple(files))
