"""FedAvg (McMahan et al. 2017)."""

from collections.abc import Sequence

import numpy as np

from fedgauge.records import Arrays


class FedAvg:
    """Flower's own FedAvg turns integer buffers into floats, and sums in the order of arrival."""

    def problem(self, start: Arrays, update: Arrays) -> str | None:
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
        merged = {}
        for name, before in start.items():
            mean = np.zeros(before.shape)
            for update, share in zip(updates, shares, strict=True):
                mean += share * update[name].astype(np.float64)
            merged[name] = np.asarray(
                mean if before.dtype.kind == "f" else np.rint(mean), before.dtype
            )
        return merged
