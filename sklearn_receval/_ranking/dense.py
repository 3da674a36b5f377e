"""Rank a block of users x items scores where it lives, through the Array API."""

from typing import Any

import numpy as np

from sklearn_receval._ranking.pairs import rank_pairs
from sklearn_receval._ranking.query import NaNScoreError, Pairs, Query, Ranked
from sklearn_receval._utils.devices import namespace, to_host
from sklearn_receval._utils.typing import Floats

_GROUP_SIZE = 10


def rank_dense(scores: Any, query: Query, margin: Floats | None = None) -> Ranked:
    """Rank `scores`, one row per user of `query`, overwriting the excluded cells.

    With `margin`, scores within a row's margin of a target count as tied with it.
    """
    xp = namespace(scores)
    scores = _sortable(scores)
    targets, excluded, n_items = query.targets, query.excluded, scores.shape[1]
    lowest = _lowest(scores)
    if excluded.size:
        scores[_send(excluded.rows, scores), _send(excluded.items, scores)] = lowest

    # One leader more than needed shows whether a tie crosses the cutoff.
    width = min(max(query.depth, query.list_size) + 1, n_items)
    if 2 * _GROUP_SIZE * width < n_items:
        leaders = _gather(scores, best_columns(scores, width))
    else:
        leaders, width = xp.sort(scores, axis=1, stable=False), n_items
    if xp.any(leaders[:, -1] != leaders[:, -1]):  # NaN sorts last
        row, item = np.argwhere(np.isnan(to_host(scores)))[0]
        raise NaNScoreError(query.rows[row], item)

    rows = _send(targets.rows, scores)
    low = high = scores[rows, _send(targets.items, scores)]
    if margin is not None:
        low, high = low - margin[targets.rows], high + margin[targets.rows]
    below, up_to = _search(leaders, rows, low, high)
    above, level = width - up_to, up_to - below

    cut_short = (below == 0) & (above < query.depth)
    if width < n_items and cut_short.any():
        users, user_of = np.unique(targets.rows[cut_short], return_inverse=True)
        users = _send(users, scores)
        level[cut_short] = _count(scores[users] == leaders[users, :1])[user_of]
    level -= excluded.sizes[targets.rows] * to_host(low == lowest)

    ranked = Ranked(above.astype(np.float64), level - 1)
    if not query.list_size:
        return ranked
    return ranked._replace(lists=rank_pairs(_best(scores, leaders, query), query).lists)


def best_columns(scores: Any, k: int) -> Any:
    """Return the columns of each row's `k` largest scores, smallest first.

    Those lie in the `k` groups of columns with the largest maxima, so after one read
    of the scores only these groups need a look.
    """
    xp = namespace(scores)
    n_rows, n_columns = scores.shape
    n_groups = n_columns // _GROUP_SIZE
    if n_groups <= 2 * k:
        return xp.argsort(scores, axis=1, stable=False)[:, -k:]
    # Group g is every n_groups-th column from g: then the maximum vectorises well.
    grouped = n_groups * _GROUP_SIZE
    layers = xp.reshape(scores[:, :grouped], (n_rows, _GROUP_SIZE, n_groups))
    groups = best_columns(xp.max(layers, axis=1), k)
    offsets = xp.arange(0, grouped, n_groups, device=scores.device)
    columns = xp.reshape(groups[:, :, None] + offsets, (n_rows, -1))
    if grouped < n_columns:
        rest = xp.arange(grouped, n_columns, device=scores.device)
        rest = xp.broadcast_to(rest, (n_rows, n_columns - grouped))
        columns = xp.concat([columns, rest], axis=1)
    order = xp.argsort(_gather(scores, columns), axis=1, stable=False)
    return _gather(columns, order[:, -k:])


def _best(scores: Any, leaders: Any, query: Query) -> Pairs:
    """Return each row's best candidates, settling a tie at the cutoff by priority."""
    xp = namespace(scores)
    n_rows, n_items = scores.shape
    k = min(query.list_size, n_items)
    last = leaders[:, -k, None]
    keys = xp.where(scores == last, _send(query.priority, scores), -1)
    keys[scores > last] = n_items
    keys[_send(query.excluded.rows, scores), _send(query.excluded.items, scores)] = -1
    columns = best_columns(keys, k)
    pairs = Pairs(
        np.repeat(np.arange(n_rows), k),
        to_host(columns).ravel(),
        to_host(_gather(scores, columns)).ravel(),
    )
    return pairs.take(to_host(_gather(keys, columns)).ravel() >= 0)


def _search(leaders: Any, rows: Any, low: Any, high: Any) -> tuple[Any, Any]:
    """Count the leaders below `low` and up to `high` in each given, ascending row."""
    xp = namespace(leaders)
    width = leaders.shape[1]
    flat = xp.reshape(leaders, (-1,))
    starts = rows * width
    below = up_to = starts
    while width > 1:
        half = width // 2
        below = below + half * (flat[below + half - 1] < low)
        up_to = up_to + half * (flat[up_to + half - 1] <= high)
        width -= half
    below, up_to = below + (flat[below] < low), up_to + (flat[up_to] <= high)
    return to_host(below - starts), to_host(up_to - starts)


def _sortable(scores: Any) -> Any:
    """Widen the dtypes that have no lowest value or that NumPy handles slowly."""
    xp = namespace(scores)
    if scores.dtype == xp.bool or (xp is np and scores.dtype == np.float16):
        return xp.astype(scores, xp.float32)
    return scores


def _lowest(scores: Any) -> float | int:
    xp = namespace(scores)
    is_integer = xp.isdtype(scores.dtype, "integral")
    return int(xp.iinfo(scores.dtype).min) if is_integer else -np.inf


def _gather(values: Any, columns: Any) -> Any:
    rows = namespace(values).arange(values.shape[0], device=values.device)
    return values[rows[:, None], columns]


def _send(values: Any, like: Any) -> Any:
    xp = namespace(like)
    return values if xp is np else xp.asarray(values, device=like.device, copy=True)


def _count(marks: Any) -> Any:
    xp = namespace(marks)
    return to_host(xp.sum(marks, axis=1, dtype=xp.int32))
