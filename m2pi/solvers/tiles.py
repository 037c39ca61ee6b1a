"""Compiled loops over kernel values: weighting, storing and summing them."""

import numpy as np

from m2pi.solvers.jit import njit

PRODUCT_ROWS = 64  # rows that stay in the processor's cache while each class uses them


@njit(nogil=True)
def weigh(
    tile: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    diagonal: float,
    own_first: np.ndarray,
    own_last: np.ndarray,
    own_weight: np.ndarray,
) -> None:
    """Set any `diagonal`, and weight the columns of each row's own task (Eq. 6)."""
    for at, i in enumerate(rows):
        if diagonal and columns[0] <= i <= columns[-1]:
            j = np.searchsorted(columns, i)
            if columns[j] == i:
                tile[at, j] = diagonal
        if own_weight[i] != 1.0:
            start, stop = (
                np.searchsorted(columns, own_first[i]),
                np.searchsorted(columns, own_last[i]),
            )
            own, weight = tile[at, start:stop], tile.dtype.type(own_weight[i])
            for j in range(len(own)):
                own[j] *= weight


@njit(nogil=True)
def store(
    tile: np.ndarray, factor: float, slots: np.ndarray, start: int, values: np.ndarray
) -> None:
    """Put rows in their slots. With a `factor` they become whole numbers, rounded."""
    scale, half = np.float32(factor), np.float32(0.5)
    for at, slot in enumerate(slots):
        source, target = tile[at], values[slot, start:]
        if factor == 1.0:
            for j in range(len(source)):
                target[j] = source[j]
        else:
            for j in range(len(source)):
                target[j] = np.int32(scale * source[j] + half)


@njit(nogil=True)
def compact(
    values: np.ndarray, slots: np.ndarray, picks: np.ndarray, factor: float, out: np.ndarray
) -> None:
    """Store some columns of the rising `slots` in the first rows of `out`, which may overlap."""
    row = np.empty((1, len(picks)), values.dtype)
    for at, slot in enumerate(slots):
        source = values[slot]
        for j in range(len(picks)):
            row[0, j] = source[picks[j]]
        store(row, factor, np.full(1, at), 0, out)


@njit(nogil=True, fastmath=True)
def add_product(
    values: np.ndarray,
    slot: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    coef: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Adds four rows at a time, in double precision, because the terms nearly cancel."""
    members = np.empty(PRODUCT_ROWS, np.int64)
    for turn in range(len(coef) * -(-len(slot) // PRODUCT_ROWS)):
        batch, k = divmod(turn, len(coef))
        count = 0
        for i in range(batch * PRODUCT_ROWS, min((batch + 1) * PRODUCT_ROWS, len(slot))):
            if coef[k, i] != 0.0 and first[i] < stop and last[i] > start:
                members[count] = i
                count += 1
        at = 0
        while at < count:
            i = members[at]
            skip = max(start - first[i], 0)
            total = out[k, first[i] + skip : min(last[i], stop)]
            a, row_a = coef[k, i], values[slot[i], skip:]
            if at + 3 < count and first[members[at + 3]] == first[i]:
                b, row_b = coef[k, members[at + 1]], values[slot[members[at + 1]], skip:]
                c, row_c = coef[k, members[at + 2]], values[slot[members[at + 2]], skip:]
                d, row_d = coef[k, members[at + 3]], values[slot[members[at + 3]], skip:]
                for j in range(len(total)):
                    total[j] += a * row_a[j] + b * row_b[j] + c * row_c[j] + d * row_d[j]
                at += 4
            else:
                for j in range(len(total)):
                    total[j] += a * row_a[j]
                at += 1
