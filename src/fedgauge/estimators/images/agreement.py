"""How often each pair of checkpoints predicts the same class."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from fedgauge.records import IntArray

_BLOCK_WORDS = 1 << 16  # two working arrays of this size stay in a core's cache
_THREADED_FROM = 1 << 27  # comparisons of one case by two checkpoints


def agreement_counts(preds: IntArray) -> IntArray:
    """For (M, n) class numbers, the (M, M) numbers of cases that agree.

    Each bit of the class number is packed 64 cases to a word. Two checkpoints differ on a case
    where any of its bits differ, so XOR, OR and a bit count compare 64 cases at once.
    """
    models, n = preds.shape
    threads = min(os.cpu_count() or 1, 8, models) if models * preds.size > _THREADED_FROM else 1
    differing = np.zeros((models, models), dtype=np.int64)
    with ThreadPoolExecutor(threads) as pool:
        planes = _bit_planes(preds, pool, threads)
        shares = [range(first, models, threads) for first in range(threads)]
        list(pool.map(lambda rows: _count_differences(planes, rows, differing), shares))
    return n - differing - differing.T


def _bit_planes(preds: IntArray, pool: ThreadPoolExecutor, threads: int) -> NDArray[np.uint64]:
    models, n = preds.shape
    used = list(pool.map(_bits_in_use, np.array_split(preds, threads)))
    # With negative numbers, as many low bits as their range needs still tell them apart.
    bits = (max(used) if min(used) >= 0 else int(preds.max()) - int(preds.min())).bit_length() or 1
    compact = np.min_scalar_type((1 << bits) - 1)
    planes = np.zeros((bits, models, -(-n // 64) * 8), dtype=np.uint8)
    masks = (1 << np.arange(bits, dtype=compact))[:, None]

    def pack(first: int) -> None:
        for row in range(first, models, threads):
            planes[:, row, : -(-n // 8)] = np.packbits(preds[row].astype(compact) & masks, axis=1)

    list(pool.map(pack, range(threads)))
    return planes.view(np.uint64)


def _bits_in_use(preds: IntArray) -> int:
    return int(np.bitwise_or.reduce(preds, axis=None))


def _count_differences(planes: NDArray[np.uint64], rows: range, differing: IntArray) -> None:
    """Fill the given rows of the upper triangle."""
    bits, models, words = planes.shape
    block = max(1, _BLOCK_WORDS // words)
    any_bit, one_bit = np.empty((2, min(block, models), words), dtype=np.uint64)
    for i in rows:
        for start in range(i + 1, models, block):
            others = planes[:, start : start + block]
            size = others.shape[1]
            differs = np.bitwise_xor(others[0], planes[0, i], out=any_bit[:size])
            for bit in range(1, bits):
                differs |= np.bitwise_xor(others[bit], planes[bit, i], out=one_bit[:size])
            counts = np.bitwise_count(differs).sum(axis=1, dtype=np.uint32)
            differing[i, start : start + size] = counts
