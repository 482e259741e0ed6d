"""The data checks for images."""

import copy
from collections.abc import Iterator, Sequence

import numpy as np

from fedgauge.assessment.checks.check import Check, Difference, share_lower_bound, worst_first
from fedgauge.assessment.checks.odd_images import odd_images
from fedgauge.errors import listing
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.inputs.images.traits import ImageTraits
from fedgauge.records import IntArray

_TOLERATED = 0.05  # the share of unusable images beyond which the export itself is in doubt
_FLAT, _COLOURLESS = 1.0, 1.0  # grey levels
_WHAT = {
    "blank": "are blank",
    "inverted": "look inverted, beside the others",
    "rotated": "look rotated, beside the others",
    "other_kind": "look like another kind of image than the others",
}


class ImageChecks:
    kinds: tuple[str, ...] = (*_WHAT, "unreadable", "duplicates", "channels", "size")

    def __init__(self, traits: ImageTraits, files: Sequence[str], schema: ImageSchema) -> None:
        self.traits, self.files, self.schema = traits, np.array(files, dtype=object), schema
        self.rows: IntArray | None = None  # a group's, among the readable files
        self.odd = {"blank": (blank := traits.spread < _FLAT)}
        for kind, found in odd_images(traits.thumbnails[~blank] / np.float32(255)).items():
            self.odd[kind] = np.zeros(traits.n, dtype=bool)
            self.odd[kind][~blank] = found
        if np.ptp(schema.mean) > 0.01:
            self.odd["channels"] = (traits.colour < _COLOURLESS) & ~blank

    def within(self, rows: IntArray) -> "ImageChecks":
        group = copy.copy(self)
        group.rows = rows
        return group

    def alone(self, rows: IntArray) -> "ImageChecks":
        files = self.files[self.traits.readable][rows].tolist()
        return ImageChecks(self.traits.of_rows(rows), files, self.schema)

    def run(self) -> list[Check]:
        checks = list(self._of_files())
        if self.rows is None:
            checks += [
                Check(kind=kind, severity="problem" if serious else "caution", message=message)
                for kind, serious, message in self._of_the_site()
            ]
        return worst_first(checks)

    def _of_files(self) -> Iterator[Check]:
        readable = self.traits.readable
        rows = np.arange(self.traits.n) if self.rows is None else self.rows
        if self.rows is None and not readable.all():
            names = self.files[~readable].tolist()
            what = f"of {len(readable)} files are unreadable and were left out"
            yield _naming("unreadable", len(names) > _TOLERATED * len(readable), what, names)
        for kind, found in self.odd.items():
            if names := self.files[readable][rows[found[rows]]].tolist():
                certain = kind == "blank" and self.rows is None
                share = (
                    len(names) / len(rows) if certain else share_lower_bound(len(names), len(rows))
                )
                what = _WHAT.get(kind, "are grey, but the model needs colour")
                serious = share > (0.2 if kind == "channels" else _TOLERATED)
                yield _naming(kind, serious, f"of {len(rows)} images {what}", names)

    def _of_the_site(self) -> Iterator[tuple[str, bool, str]]:
        traits, schema, n, blank = self.traits, self.schema, self.traits.n, self.odd["blank"]
        if (copies := n - traits.distinct - max(int(blank.sum()) - 1, 0)) > 0:
            text = f"{copies} of {n} images are duplicates of another."
            yield "duplicates", copies > 0.2 * n, f"{text} The intervals assume that each is new."
        grey = (traits.colour < _COLOURLESS)[~blank]
        if schema.channels == 1 and (~grey).sum() > _TOLERATED * n:
            text = f"{(~grey).sum()} of {n} images are in colour; the model sees them in grey."
            yield "channels", False, text
        if (inverted := self._inverted()) > 0.3:
            how = "dark where the federation's are light, or the reverse"
            yield "inverted", True, f"{inverted:.0%} of the images look inverted: {how}."
        (height, width), usual = traits.sizes.most_common(1)[0][0], schema.original
        if (height, width) not in (usual[:2], schema.shape[:2]):
            tiny = 2 * height <= schema.height or 2 * width <= schema.width
            distorted = tiny or abs(np.log(width / height * usual[0] / usual[1])) > np.log(1.6)
            text = (
                f"Most images are of size {width} × {height}; the federation's were {usual[1]} "
                f"× {usual[0]}. They were resized"
            )
            yield "size", distorted, text + (", which distorts them." if distorted else ".")

    def _inverted(self) -> float:
        """The share whose brightness and centre lie on the wrong side, where those have one."""
        signs = [
            (own * np.sign(usual) < 0)
            for own, usual, least in (
                (self.traits.brightness - 0.5, np.mean(self.schema.mean) - 0.5, 0.04),
                (self.traits.contrast, self.schema.contrast, 0.02),
            )
            if abs(usual) > least
        ]
        weight = 1 if len(signs) == 2 else 0.4
        return float(np.all(signs, axis=0).mean()) * weight if signs else 0.0

    def differences(self) -> list[Difference]:
        traits, schema = self.traits, self.schema
        height, width = traits.sizes.most_common(1)[0][0]
        coloured = "colour" if (traits.colour >= _COLOURLESS).mean() > 0.5 else "grey"
        rows = [
            ("Size", f"{schema.original[1]} × {schema.original[0]}", f"{width} × {height}"),
            ("Colour", "grey" if schema.channels == 1 else "colour", coloured),
            ("Mean brightness", f"{np.mean(schema.mean):.0%}", f"{traits.brightness.mean():.0%}"),
        ]
        return [Difference(name=name, federation=there, site=here) for name, there, here in rows]


def _naming(kind: str, serious: bool, what: str, files: list[str]) -> Check:
    message = f"{len(files)} {what} ({listing(files, 3)})."
    return Check(
        kind=kind, severity="problem" if serious else "caution", message=message, files=files
    )
