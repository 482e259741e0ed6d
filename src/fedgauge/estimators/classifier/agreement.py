"""How often each pair of checkpoints predicts the same class."""

import math
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from fedgauge.records import IntArray

_TILE_WORDS = 60_000  # two working arrays of this size stay in a core's cache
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
        side = min(max(math.isqrt(_TILE_WORDS // planes.shape[2]), 1), models)
        shares = [range(first * side, models, threads * side) for first in range(threads)]
        list(pool.map(lambda starts: _count_differences(planes, starts, side, differing), shares))
    differing = np.triu(differing, 1)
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


def _count_differences(
    planes: NDArray[np.uint64], starts: range, side: int, differing: IntArray
) -> None:
    """Fill `side` rows of the upper triangle from each start, a square tile at a time."""
    bits, models, words = planes.shape
    any_bit, one_bit = np.empty((2, side, side, words), dtype=np.uint64)
    with np.errstate():  # which restores the buffer's size
        np.setbufsize(512)  # with a larger one, NumPy first copies the rows that it broadcasts
        for i in starts:
            own = planes[:, i : i + side, None]
            for j in range(i, models, side):
                others = planes[:, None, j : j + side]
                tile = np.s_[: own.shape[1], : others.shape[2]]
                differs = np.bitwise_xor(own[0], others[0], out=any_bit[tile])
                for bit in range(1, bits):
                    differs |= np.bitwise_xor(own[bit], others[bit], out=one_bit[tile])
                counts = np.bitwise_count(differs).sum(axis=2, dtype=np.uint32)
                differing[i : i + side, j : j + side] = counts
