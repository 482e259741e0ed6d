"""Reading the checkpoints' scores from a site's prediction cache."""

import numpy as np

from fedgauge.errors import InputError
from fedgauge.federation.messages import WithModel
from fedgauge.federation.site import Site
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.inputs.splits import Split, resample_classes
from fedgauge.records import Floats, IntArray
from fedgauge.scores import ClassScores


def schema_of(site: Site) -> ImageSchema:
    """Return the federation's image schema, as the site stored it when its data were prepared."""
    return ImageSchema(**site.about["schema"])


def predicted_rows(site: Site) -> IntArray:
    """Return the sorted rows that the prediction cache covers. Training rows are not among them."""
    splits = [Split.VALIDATION, Split.TEST, Split.OUTSIDE]
    return np.flatnonzero(np.isin(site.arrays["split"], splits))


class ScoresRequest(WithModel):
    """A request that refers to cached predictions.

    Attributes
    ----------
    checkpoints : list of (str, str)
        Each checkpoint's name, and the digest of its weights.
    models : dict of int
        The index in `checkpoints` of each model to evaluate, by its name.
    resample_to : ndarray of shape (n_classes,) or None
        A class distribution to which an outside site is resampled, using its labels.
    """

    checkpoints: list[tuple[str, str]]
    models: dict[str, int] = {}
    resample_to: Floats | None = None

    def rows_at(self, site: Site, split: Split) -> IntArray:
        """Return the site's rows in one split, after any resampling."""
        rows = site.rows(split)
        if split == Split.OUTSIDE and self.resample_to is not None:
            labels = site.arrays["labels"][rows]
            rows = rows[resample_classes(labels, self.resample_to, site.seed("resample"))]
            if site.patients(rows).count < site.min_cell:
                raise InputError(
                    "Too few of its cases are left by images.resample_classes, which needs labels."
                )
        if not len(rows):
            raise InputError(f"It has no {split.name.lower()} cases.")
        return rows

    def scores_at(self, site: Site, split: Split) -> tuple[ClassScores, IntArray]:
        """Return one split's scores and labels. Logits are read one checkpoint at a time."""
        rows = self.rows_at(site, split)
        cache_rows = np.searchsorted(predicted_rows(site), rows)

        def fetch(index: int) -> np.ndarray:
            name, digest = self.checkpoints[index]
            return site.store.cache.read(name, site.cache_key(digest))[cache_rows]

        scores = ClassScores.of_logits(fetch, len(self.checkpoints))
        return scores, site.arrays["labels"][rows]
