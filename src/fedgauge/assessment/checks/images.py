"""The data checks for images: one pass over the files, before any network runs."""

import hashlib
from collections import Counter
from collections.abc import Sequence

import numpy as np

from fedgauge.assessment.checks.check import Check, Difference, worst_first
from fedgauge.errors import InputError, listing
from fedgauge.inputs.images.pixels import ImageSource, conform
from fedgauge.inputs.images.schema import ImageSchema, centre_contrast
from fedgauge.progress import progress

_TOLERATED = 0.05  # the share of unusable images beyond which the export itself is in doubt
_FLAT, _COLOURLESS = 1.0, 1.0  # grey levels


class ImageChecks:
    def __init__(self, source: ImageSource, ids: Sequence[str], schema: ImageSchema) -> None:
        self.ids, self.schema = ids, schema
        self.sizes: Counter[tuple[int, int]] = Counter()
        self.readable = np.zeros(len(source), dtype=bool)
        traits, digests = np.zeros((len(source), 4)), set()
        for row in progress(range(len(source)), "checking images"):
            try:
                original = source.original(row)
            except InputError:
                continue
            self.readable[row] = True
            self.sizes[original.shape[0], original.shape[1]] += 1
            digests.add(hashlib.blake2b(original.tobytes(), digest_size=12).digest())
            small = conform(original, (32, 32, 3)).astype(np.float32)
            colour = np.abs(small - small.mean(axis=2, keepdims=True)).mean()
            traits[row] = (
                small.mean() / 255,
                centre_contrast(small[None])[0] / 255,
                small.std(axis=(0, 1)).max(),
                colour,
            )
        self.n, self.distinct = int(self.readable.sum()), len(digests)
        self.brightness, self.contrast, self.spread, self.colour = traits[self.readable].T

    def run(self) -> list[Check]:
        checks = []

        def add(kind: str, serious: bool, message: str) -> None:
            checks.append(
                Check(kind=kind, severity="problem" if serious else "caution", message=message)
            )

        def add_files(kind: str, rows: np.ndarray, what: str) -> None:
            if len(rows):
                names = listing([self.ids[row] for row in rows], 3)
                add(
                    kind,
                    len(rows) > _TOLERATED * len(self.ids),
                    f"{len(rows)} of {len(self.ids)} {what} ({names}).",
                )

        add_files(
            "unreadable", np.flatnonzero(~self.readable), "files are unreadable and were left out"
        )
        blank = self.spread < _FLAT
        add_files("blank", np.flatnonzero(self.readable)[blank], "images are blank")
        if copies := self.n - self.distinct - max(int(blank.sum()) - 1, 0):
            text = (
                f"{copies} of {self.n} images are duplicates of another. The intervals assume that "
                "each is new."
            )
            if copies > 0:
                add("duplicates", copies > 0.2 * self.n, text)
        grey, wants_colour = (self.colour < _COLOURLESS)[~blank], np.ptp(self.schema.mean) > 0.01
        if wants_colour and grey.sum() > _TOLERATED * self.n:
            add(
                "channels",
                grey.mean() > 0.2,
                f"{grey.sum()} of {self.n} images are grey, but the model needs colour.",
            )
        if self.schema.channels == 1 and (~grey).sum() > _TOLERATED * self.n:
            add(
                "channels",
                False,
                f"{(~grey).sum()} of {self.n} images are in colour; the model sees them in grey.",
            )
        if (inverted := self._inverted()) > 0.3:
            add(
                "inverted",
                True,
                f"{inverted:.0%} of the images look inverted: dark where the federation's are "
                "light, or the reverse.",
            )
        height, width = self.sizes.most_common(1)[0][0]
        usual_height, usual_width = self.schema.original[:2]
        if (height, width) not in ((usual_height, usual_width), self.schema.shape[:2]):
            tiny = 2 * height <= self.schema.height or 2 * width <= self.schema.width
            warped = abs(np.log(width / height * usual_height / usual_width)) > np.log(1.6)
            text = (
                f"Most images are of size {width} × {height}; the federation's were {usual_width} "
                f"× {usual_height}."
            )
            add(
                "size",
                tiny or warped,
                f"{text} They were resized" + (", which distorts them." if tiny or warped else "."),
            )
        return worst_first(checks)

    def _inverted(self) -> float:
        """The share whose brightness and centre lie on the wrong side, where those have one."""
        signs = [
            (own * np.sign(usual) < 0)
            for own, usual, least in (
                (self.brightness - 0.5, np.mean(self.schema.mean) - 0.5, 0.04),
                (self.contrast, self.schema.contrast, 0.02),
            )
            if abs(usual) > least
        ]
        return (
            float(np.all(signs, axis=0).mean()) * (1 if len(signs) == 2 else 0.4) if signs else 0.0
        )

    def differences(self) -> list[Difference]:
        (height, width), schema = self.sizes.most_common(1)[0][0], self.schema
        coloured = "colour" if (self.colour >= _COLOURLESS).mean() > 0.5 else "grey"
        rows = [
            ("Size", f"{schema.original[1]} × {schema.original[0]}", f"{width} × {height}"),
            ("Colour", "grey" if schema.channels == 1 else "colour", coloured),
            ("Mean brightness", f"{np.mean(schema.mean):.0%}", f"{self.brightness.mean():.0%}"),
        ]
        return [Difference(name=name, federation=there, site=here) for name, there, here in rows]
