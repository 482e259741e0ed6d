"""How often each pair of checkpoints predicts the same class."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from fedgauge.records import IntArray

_BLOCK_WORDS = 1 << 16  # two working arrays of this size stay in a core's cache


def agreement_counts(preds: IntArray) -> IntArray:
    """For (M, n) class numbers, the (M, M) numbers of cases that agree.

    Each bit of the class number is packed 64 cases to a word. Two checkpoints differ on a case
    where any of its bits differ, so XOR, OR and a bit count compare 64 cases at once.
    """
    models, n = preds.shape
    planes = _bit_planes(preds)
    differing = np.zeros((models, models), dtype=np.int64)
    block = max(1, _BLOCK_WORDS // planes.shape[2])

    def count_rows(rows: range) -> None:
        any_bit, one_bit = np.empty((2, block, planes.shape[2]), dtype=np.uint64)
        for i in rows:
            for start in range(i + 1, models, block):
                others = planes[:, start : start + block]
                size = others.shape[1]
                differs = np.bitwise_xor(others[0], planes[0, i], out=any_bit[:size])
                for bit in range(1, len(planes)):
                    differs |= np.bitwise_xor(others[bit], planes[bit, i], out=one_bit[:size])
                counts = np.bitwise_count(differs).sum(axis=1, dtype=np.uint32)
                differing[i, start : start + size] = counts

    threads = min(os.cpu_count() or 1, 8) if models * planes.size > 1 << 24 else 1
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(count_rows, [range(first, models, threads) for first in range(threads)]))
    return n - differing - differing.T


def _bit_planes(preds: IntArray) -> NDArray[np.uint64]:
    models, n = preds.shape
    least, most = int(preds.min()), int(preds.max())
    largest = most if least >= 0 else (1 << (most - least).bit_length()) - 1
    compact = preds.astype(np.min_scalar_type(largest), copy=False)  # the low bits tell them apart
    planes = np.zeros((max(largest.bit_length(), 1), models, -(-n // 64) * 8), dtype=np.uint8)
    for bit, plane in enumerate(planes):
        plane[:, : -(-n // 8)] = np.packbits(compact & (1 << bit), axis=1)
    return planes.view(np.uint64)
