"""The data checks for images."""

from collections.abc import Iterator, Sequence

import numpy as np

from fedgauge.assessment.checks.check import Check, Difference, worst_first
from fedgauge.errors import listing
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.inputs.images.traits import ImageTraits

_TOLERATED = 0.05  # the share of unusable images beyond which the export itself is in doubt
_FLAT, _COLOURLESS = 1.0, 1.0  # grey levels


class ImageChecks:
    def __init__(self, traits: ImageTraits, files: Sequence[str], schema: ImageSchema) -> None:
        self.traits, self.files, self.schema = traits, files, schema

    def run(self) -> list[Check]:
        return worst_first(
            [
                Check(kind=kind, severity="problem" if serious else "caution", message=message)
                for kind, serious, message in self._findings()
            ]
        )

    def _findings(self) -> Iterator[tuple[str, bool, str]]:
        traits, schema, n = self.traits, self.schema, self.traits.n
        blank = traits.spread < _FLAT
        for kind, rows, what in (
            (
                "unreadable",
                np.flatnonzero(~traits.readable),
                "files are unreadable and were left out",
            ),
            ("blank", np.flatnonzero(traits.readable)[blank], "images are blank"),
        ):
            if len(rows):
                names, total = listing([self.files[int(row)] for row in rows], 3), len(self.files)
                yield (
                    kind,
                    len(rows) > _TOLERATED * total,
                    f"{len(rows)} of {total} {what} ({names}).",
                )
        if (copies := n - traits.distinct - max(int(blank.sum()) - 1, 0)) > 0:
            text = f"{copies} of {n} images are duplicates of another."
            yield "duplicates", copies > 0.2 * n, f"{text} The intervals assume that each is new."
        grey = (traits.colour < _COLOURLESS)[~blank]
        if np.ptp(schema.mean) > 0.01 and grey.sum() > _TOLERATED * n:
            text = f"{grey.sum()} of {n} images are grey, but the model needs colour."
            yield "channels", grey.mean() > 0.2, text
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
