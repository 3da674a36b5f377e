"""Find each row's top scores after one read, from the maxima of groups of columns."""

from itertools import pairwise
from typing import Any

import numpy as np

from sklearn_receval._ranking.kernels.block import Pairs
from sklearn_receval._utils.devices import lowest_value, namespace, send, to_host
from sklearn_receval._utils.groups import blocks
from sklearn_receval._utils.typing import Array, Ints

_GROUP_SIZE = 8
_MIN_GROUPS = 128
CACHED_CELLS = 2**19


class GroupMaxima:
    """The scores, the maxima of groups of their columns, the maxima of those, ...

    Attributes
    ----------
    best : each row's largest score, on the device.
    bound : the k-th largest of each row's last maxima. The k best scores all reach
        this, and fewer than k groups hold anything larger.
    crowded : the rows in which too many groups, or masked cells, tie at the bound.
    """

    def __init__(self, scores: Any, k: int) -> None:
        self.scores, self.levels = scores, [scores]
        while self.levels[-1].shape[1] >= _GROUP_SIZE * max(_MIN_GROUPS, 4 * k):
            self.levels.append(_reduce(self.levels[-1]))
        ordered = namespace(scores).sort(self.levels[-1], axis=1, stable=False)
        self.best, edge = ordered[:, -1], to_host(ordered[:, -k - 1 :][:, :2])
        has_more = k < ordered.shape[1]
        self.bound: Array = edge[:, int(has_more)]
        self.crowded = has_more & (self.bound == edge[:, 0])
        self.crowded |= self.bound == lowest_value(scores)

    def cells(self, rows: Ints, floor: Array) -> Pairs:
        """Return the cells of `rows` that reach `floor`, but for a crowded tie."""
        xp, top = namespace(self.scores), self.levels[-1]
        strict = self.crowded[rows] & (floor == self.bound[rows])
        users, floors = send(rows, top)[:, None], send(floor, top)[:, None]
        stricts = send(strict, top)[:, None] if strict.any() else None

        def reach(values: Any, own: Any) -> Any:
            reached = values >= floors[own]
            if stricts is not None:
                reached &= ~stricts[own] | (values > floors[own])
            return reached

        own, columns = _non_zero(reach(top[users[:, 0]], slice(None)))
        for level, coarser in reversed(list(pairwise(self.levels))):
            width, step = level.shape[1], coarser.shape[1]
            members = columns[:, None] + xp.arange(0, width, step, device=top.device)
            values = _gather(level, users[own], members % width)
            groups, places = _non_zero(reach(values, own) & (members < width))
            own, columns = own[groups], members[groups, places]
        values = self.scores[users[own, 0], columns]
        return Pairs(rows[to_host(own)], to_host(columns), to_host(values))

    def count_at_bound(self, rows: Ints) -> Ints:
        """Count the scores that equal the bound, for each of `rows`."""
        scores, bound = self.scores, self.bound
        distinct, inverse = np.unique(rows, return_inverse=True)
        if 2 * len(distinct) < len(bound):
            scores, bound, rows = (
                scores[send(distinct, scores), :],
                bound[distinct],
                inverse,
            )
        return count_true(scores == send(bound[:, None], scores))[rows]


def count_true(marks: Any) -> Ints:
    """Count the marks in each row, on the device that they are on."""
    xp = namespace(marks)
    if xp is np:  # which sums booleans slowly
        marks = np.bitwise_count(np.packbits(marks, axis=1))
    return to_host(xp.sum(marks, axis=1, dtype=xp.int32))


def _reduce(values: Any) -> Any:
    """Return the maxima of `n` groups of columns; group `g` is every n-th from `g`."""
    xp, n_groups = namespace(values), values.shape[1] // _GROUP_SIZE
    grouped, rest = (
        values[:, : _GROUP_SIZE * n_groups],
        values[:, _GROUP_SIZE * n_groups :],
    )
    if xp is np:  # which compares long runs faster than it reduces short ones
        maxima = np.empty((len(values), n_groups), values.dtype)
        for rows in blocks(len(values), CACHED_CELLS // values.shape[1]):
            part = grouped[rows]
            while (half := part.shape[1] // 2) >= n_groups:
                out = maxima[rows] if half == n_groups else None
                part = np.maximum(part[:, :half], part[:, half:], out=out)
    else:
        maxima = xp.max(xp.reshape(grouped, (-1, _GROUP_SIZE, n_groups)), axis=1)
    if width := rest.shape[1]:
        maxima[:, :width] = xp.maximum(maxima[:, :width], rest)
    return maxima


def _non_zero(marks: Any) -> tuple[Any, Any]:
    xp = namespace(marks)
    (cells,) = xp.nonzero(xp.reshape(marks, (-1,)))
    rows = cells // marks.shape[1]
    return rows, cells - rows * marks.shape[1]


def _gather(values: Any, rows: Any, columns: Any) -> Any:
    if isinstance(values, np.ndarray) and values.flags.c_contiguous:
        return values.take(rows * values.shape[1] + columns)  # three times faster
    return values[rows, columns]
