"""What each target weighs: the `target_weight` keyword, resolved."""

from typing import Any

import numpy as np

from sklearn_receval._data.columns import has_value, read_numbers
from sklearn_receval._data.ids import Vocabulary
from sklearn_receval._data.interactions import Interactions
from sklearn_receval._data.mappings import is_mapping, read_mapping
from sklearn_receval._data.sets import ItemSets
from sklearn_receval._utils.typing import Array, Floats


def weigh_targets(
    target_weight: Any,
    targets: ItemSets,
    items: Vocabulary,
    test: Interactions,
    training: Interactions | None,
) -> Floats:
    """Return one weight per target; the targets are coded as in `items`."""
    if isinstance(target_weight, str | int):
        weights = _from_column(target_weight, targets, items, test)
    elif is_mapping(target_weight):
        weights = _from_mapping(target_weight, items.ids)[targets.items]
    else:
        assert training is not None
        n_users = training.popularity.of(items.ids).clip(min=1)
        weights = _from_function(target_weight, n_users)[targets.items]
    if (is_wrong := ~np.isfinite(weights) | (weights < 0)).any():
        first = is_wrong.argmax()
        weight = "no weight" if np.isnan(weights[first]) else weights[first]
        raise ValueError(
            f"target_weight gives the item {items.ids.item(targets.items[first])!r} "
            f"{weight}. Give every target a finite weight that is not negative."
        )
    return weights


def _from_column(
    key: str | int, targets: ItemSets, items: Vocabulary, test: Interactions
) -> Floats:
    table = test.table
    name = table.resolve(key, "target_weight")
    rows = np.flatnonzero(has_value(table.column(name)))
    values = _numbers(table.column(name)[rows], table.describe(name))
    codes = items.find(test.items.ids)[test.item_codes[rows]]
    found, entries = targets.locate_in(test.query_codes[rows], codes)
    n_rows = np.bincount(entries, minlength=targets.size)
    totals = np.bincount(entries, values[found], targets.size)
    return totals / np.where(n_rows > 0, n_rows, np.nan)


def _from_mapping(mapping: Any, items: Array) -> Floats:
    keys, values = read_mapping(mapping, "target_weight")
    if (twice := keys.repeated_id()) is not None:
        raise ValueError(f"target_weight has the item {twice!r} twice; keep one.")
    # A last entry serves the items that it lacks.
    weights, is_given = np.full(len(values) + 1, np.nan), has_value(values)
    weights[keys.codes[is_given]] = _numbers(values[is_given], "target_weight")
    return weights[Vocabulary(keys.ids, "item").find(items)]


def _from_function(function: Any, n_users: Array) -> Floats:
    # As floats, which take the negative powers that NumPy refuses to integers.
    weights = np.asarray(function(n_users.astype(np.float64)), dtype=np.float64)
    if weights.shape != n_users.shape:
        raise ValueError(
            f"target_weight returned shape {weights.shape} for {len(n_users)} items. "
            "It must return one weight per item, as lambda n: n ** -0.5 does."
        )
    return weights


def _numbers(values: Any, name: str) -> Floats:
    return read_numbers(values, name, finite=False).astype(np.float64)
