"""Pairwise agreement: how often two checkpoints predict the same class.

Comparing every pair on every case is the slowest part of FedAgree, so the predictions are packed
into *bit planes*. Plane b holds bit b of each predicted class, with 64 cases in a word. Two
checkpoints disagree on a case if any plane differs there, so XOR, OR and a bit count compare 64
cases at once.
"""

import math
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from fedgauge.records import IntArray

_TILE_WORDS = 60_000  # two working arrays of this size stay in a core's cache
_THREADED_FROM = 1 << 27  # threads are used above this many checkpoints² × cases
_MOST_THREADS = 8


def agreement_counts(preds: IntArray) -> IntArray:
    """Count the cases on which each pair of checkpoints predicts the same class.

    Parameters
    ----------
    preds : ndarray of shape (n_checkpoints, n_cases)
        The predicted classes.

    Returns
    -------
    ndarray of shape (n_checkpoints, n_checkpoints)
        A symmetric matrix, with `n_cases` on the diagonal.
    """
    n_checkpoints, n_cases = preds.shape
    threads = 1
    if n_checkpoints * preds.size > _THREADED_FROM:
        threads = min(os.cpu_count() or 1, _MOST_THREADS, n_checkpoints)

    disagreements = np.zeros((n_checkpoints, n_checkpoints), dtype=np.int64)
    with ThreadPoolExecutor(threads) as pool:
        planes = _bit_planes(preds, pool, threads)
        n_words = planes.shape[2]
        tile_size = min(max(math.isqrt(_TILE_WORDS // n_words), 1), n_checkpoints)

        def count(thread: int) -> None:
            first_rows = range(thread * tile_size, n_checkpoints, threads * tile_size)
            _count_disagreements(planes, first_rows, tile_size, disagreements)

        list(pool.map(count, range(threads)))
    upper = np.triu(disagreements, 1)
    return n_cases - upper - upper.T


def _bit_planes(preds: IntArray, pool: ThreadPoolExecutor, threads: int) -> NDArray[np.uint64]:
    """Pack the predicted classes into an array of shape (n_bits, n_checkpoints, n_words)."""
    n_checkpoints, n_cases = preds.shape
    bits_in_use = list(pool.map(_bitwise_union, np.array_split(preds, threads)))
    largest = max(bits_in_use)
    if min(bits_in_use) < 0:
        # Negative class numbers still differ in as many low bits as their range needs.
        largest = int(preds.max()) - int(preds.min())
    n_bits = max(largest.bit_length(), 1)
    n_bytes = math.ceil(n_cases / 8)
    n_words = math.ceil(n_cases / 64)

    small_type = np.min_scalar_type((1 << n_bits) - 1)
    masks = (1 << np.arange(n_bits, dtype=small_type))[:, None]
    planes = np.zeros((n_bits, n_checkpoints, 8 * n_words), dtype=np.uint8)

    def pack(thread: int) -> None:
        for row in range(thread, n_checkpoints, threads):
            planes[:, row, :n_bytes] = np.packbits(preds[row].astype(small_type) & masks, axis=1)

    list(pool.map(pack, range(threads)))
    return planes.view(np.uint64)


def _bitwise_union(preds: IntArray) -> int:
    return int(np.bitwise_or.reduce(preds, axis=None))


def _count_disagreements(
    planes: NDArray[np.uint64], first_rows: range, tile_size: int, disagreements: IntArray
) -> None:
    """Fill the upper triangle of `disagreements` in square tiles, from each of `first_rows`."""
    n_bits, n_checkpoints, n_words = planes.shape
    any_bit, one_bit = np.empty((2, tile_size, tile_size, n_words), dtype=np.uint64)
    with np.errstate():  # leaving this block restores the buffer size
        np.setbufsize(512)  # with a larger buffer, NumPy first copies the rows that it broadcasts
        for i in first_rows:
            rows = planes[:, i : i + tile_size, None]
            for j in range(i, n_checkpoints, tile_size):
                columns = planes[:, None, j : j + tile_size]
                tile = np.s_[: rows.shape[1], : columns.shape[2]]
                differs = np.bitwise_xor(rows[0], columns[0], out=any_bit[tile])
                for bit in range(1, n_bits):
                    differs |= np.bitwise_xor(rows[bit], columns[bit], out=one_bit[tile])
                counts = np.bitwise_count(differs).sum(axis=2, dtype=np.uint32)
                disagreements[i : i + tile_size, j : j + tile_size] = counts
