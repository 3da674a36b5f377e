"""Synthetic interactions on which better models score better."""

from typing import Any

import numpy as np

from sklearn_receval._utils.checks import check_int
from sklearn_receval._utils.groups import ranges, stable_order
from sklearn_receval._utils.typing import Ints
from sklearn_receval.datasets._frames import to_pandas

_START = 1_704_067_200  # 2024-01-01 00:00 UTC
_YEAR = 365 * 24 * 3600


def make_interactions(
    n_users: int = 1000,
    n_items: int = 500,
    n_interactions: int = 30_000,
    *,
    n_tastes: int = 10,
    allow_repeats: bool = False,
    as_frame: bool = False,
    random_state: Any = 0,
) -> tuple[Any, Any]:
    """Generate a year of ratings with long tails and tastes, in time order.

    A few users are very active and a few items very popular. Each item belongs to
    one taste, and each user mostly picks from two. A rating adds up the user's
    bias, the item's bias, a bonus for a favourite taste and noise. One user in ten
    joins during the year; the others are active throughout.

    Parameters
    ----------
    n_users : int, default=1000
        The number of users. Each has a row if there are that many rows.
    n_items : int, default=500
        The number of items. The rarest may have no row.
    n_interactions : int, default=30000
        The number of rows.
    n_tastes : int, default=10
        The number of groups of items that are liked together.
    allow_repeats : bool, default=False
        Whether a user may have several rows for one item, as in a shop's log.
    as_frame : bool, default=False
        Whether to return a pandas dataframe and series instead of arrays.
    random_state : int, Generator or None, default=0
        The seed.

    Returns
    -------
    X : ndarray or DataFrame of shape (n_interactions, 3)
        The integer columns `user_id`, `item_id` (both from 0) and `timestamp`
        (Unix seconds in 2024).
    y : ndarray or Series of shape (n_interactions,)
        Whole ratings from 1 to 5, as floats.

    Examples
    --------
    >>> from sklearn_receval.datasets import make_interactions
    >>> X, y = make_interactions(n_users=100, n_items=50, n_interactions=1000)
    >>> X.shape, sorted(set(y.tolist()))
    ((1000, 3), [1.0, 2.0, 3.0, 4.0, 5.0])
    """
    n_users = check_int("n_users", n_users, low=1)
    n_items = check_int("n_items", n_items, low=1)
    n_rows = check_int("n_interactions", n_interactions, low=1)
    n_tastes = min(check_int("n_tastes", n_tastes, low=1), n_items)
    if not allow_repeats and n_rows > n_users * n_items:
        raise ValueError(
            f"n_interactions={n_rows} exceeds the {n_users * n_items} pairs of "
            f"{n_users} users and {n_items} items. Lower it, or set allow_repeats=True."
        )
    rng = np.random.default_rng(random_state)

    # Even the keenest user leaves half of the items to be recommended, if possible.
    most = n_rows if allow_repeats else max(n_items // 2, -(-n_rows // n_users))
    counts = _draw_activity(rng, n_users, n_rows, most)
    users = np.repeat(np.arange(n_users), counts)

    # Items stand on one shelf per taste, most popular first, in numbered slots.
    shelves = np.arange(n_tastes + 1) * n_items // n_tastes
    favourites = _draw_tastes(rng, n_tastes, (2, n_users))
    slots = _draw_slots(rng, users, favourites, shelves)
    if not allow_repeats:
        slots = _move_repeats(users, slots, counts, n_items)

    tastes = np.repeat(np.arange(n_tastes), np.diff(shelves))[slots]
    ratings = rng.normal(3.1, 0.6, n_rows)
    ratings += rng.normal(0, 0.45, n_users)[users]
    ratings += rng.normal(0, 0.5, n_items)[slots]
    ratings += 0.7 * (tastes == favourites[0, users])
    ratings += 0.4 * (tastes == favourites[1, users])

    joins = np.where(rng.random(n_users) < 0.1, rng.integers(_YEAR, size=n_users), 0)
    seconds = rng.integers(joins[users], _YEAR)
    order = stable_order(seconds)
    X = np.empty((n_rows, 3), dtype=np.int64)
    X[:, 0] = users[order]
    X[:, 1] = rng.permutation(n_items)[slots[order]]
    X[:, 2] = seconds[order] + _START
    y = ratings[order].round().clip(1, 5)
    return to_pandas(X, y) if as_frame else (X, y)


def _draw_activity(
    rng: np.random.Generator, n_users: int, n_rows: int, most: int
) -> Ints:
    """Share out the rows, at most `most` to a user."""
    weights = rng.lognormal(0, 0.9, n_users)
    counts = np.full(n_users, int(n_rows >= n_users))
    while left := n_rows - counts.sum():
        weights[counts == most] = 0
        counts += rng.multinomial(left, weights / weights.sum())
        counts = counts.clip(max=most)
    return counts


def _draw_tastes(rng: np.random.Generator, n_tastes: int, size: Any) -> Ints:
    """Draw tastes, of which the first are mainstream and the last are niches."""
    weights = 1 / np.arange(2, n_tastes + 2)
    tastes: Ints = rng.choice(n_tastes, size=size, p=weights / weights.sum())
    return tastes


def _draw_slots(
    rng: np.random.Generator, users: Ints, favourites: Ints, shelves: Ints
) -> Ints:
    """Pick a shelf for each row, mostly a favourite, and a slot on it."""
    chance = rng.random(len(users))
    tastes = favourites[(chance < 0.25).astype(np.int8), users]
    astray = chance > 0.7
    tastes[astray] = _draw_tastes(rng, len(shelves) - 1, astray.sum())
    # Log-uniform ranks follow Zipf's law.
    sizes = np.diff(shelves)[tastes]
    ranks = ((sizes + 1) ** rng.random(len(users))).astype(np.int64).clip(max=sizes)
    slots: Ints = shelves[tastes] + ranks - 1
    return slots


def _move_repeats(users: Ints, slots: Ints, counts: Ints, n_items: int) -> Ints:
    """Move each repeated pick to the user's next free slot.

    Unlike drawing again, this takes one pass however full a user's row is.
    """
    offsets = users * 2 * n_items
    earlier = ranges(0, counts)
    # A user's sorted slots are distinct when the count of free ones before never falls.
    free = np.maximum.accumulate(np.sort(offsets + slots) - earlier) - offsets
    moved: Ints = np.minimum(free, (n_items - counts)[users]) + earlier
    return moved
