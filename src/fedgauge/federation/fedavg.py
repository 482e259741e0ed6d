"""FedAvg (McMahan et al. 2017)."""

from collections.abc import Sequence

import numpy as np

from fedgauge.records import Arrays


class FedAvg:
    """Averages the sites' weights. It is a `rounds.Strategy`.

    Flower's own FedAvg is not used: it turns integer buffers into floats, and its result depends
    on the order in which replies arrive.
    """

    def problem(self, start: Arrays, update: Arrays) -> str | None:
        """Return why `update` cannot be averaged into the global model `start`, or None."""
        if update.keys() != start.keys():
            return "its weights have other names than the global model's"
        for name, array in update.items():
            if (array.shape, array.dtype) != (start[name].shape, start[name].dtype):
                wanted = f"{start[name].dtype} {start[name].shape}"
                return f'its "{name}" is {array.dtype} {array.shape}, not {wanted}'
            if not np.isfinite(array).all():
                return f'its "{name}" holds NaN or infinite values; try a lower learning rate'
        return None

    def merge(self, start: Arrays, updates: Sequence[Arrays], shares: Sequence[float]) -> Arrays:
        """Return the mean of `updates`, weighted by `shares`, in the data types of `start`."""
        merged = {}
        for name, before in start.items():
            mean = np.zeros(before.shape)
            for update, share in zip(updates, shares, strict=True):
                mean += share * update[name].astype(np.float64)
            if before.dtype.kind != "f":  # such as BatchNorm's count of batches
                mean = np.rint(mean)
            merged[name] = np.asarray(mean, before.dtype)
        return merged
