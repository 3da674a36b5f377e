"""Hash what each user was measured on, so that unlike results can't be compared.

A user's hash is a sum, which does not depend on the order of their rows.
"""

import numpy as np

from sklearn_receval._data.ids import hash_ids, hash_with
from sklearn_receval._data.table import Table
from sklearn_receval._evaluation.holdout import Holdout
from sklearn_receval._evaluation.task import Task
from sklearn_receval._utils.typing import Array
from sklearn_receval.metrics._rows import Rows


def hash_items(holdout: Holdout, task: Task) -> Array:
    """Hash each of the task's items; row numbers that stand in for ids hash alike."""
    if holdout.rows_are_items:
        return np.ones(len(task.items), dtype=np.uint64)
    return hash_ids(task.items)


def hash_targets(task: Task, hashes: Array) -> Array:
    """Hash each user's targets with their values."""
    return task.targets.total(hash_with(hashes[task.targets.items], task.values))


def hash_rows(table: Table, rows: Rows) -> dict[str, Array]:
    """Hash each user's test rows with their `y`, and those rows with their weights."""
    try:
        items = hash_ids(table.items.ids)[table.items.codes]
    except ValueError:  # a bare estimator's table need not have items
        items = np.zeros(len(table), dtype=np.uint64)
    hashes = hash_with(items, rows.y)
    of_rows, of_weights = np.zeros((2, rows.n_users), dtype=np.uint64)
    np.add.at(of_rows, rows.user, hashes)
    if rows.weight is not None:
        # Weights that differ by rounding hash alike, and a weight of 1 as none does.
        mantissas, exponents = np.frexp(rows.weight)
        weights = np.ldexp(mantissas.round(6), exponents)
        np.add.at(of_weights, rows.user, hash_with(hashes, weights) * (weights != 1))
    return {"test rows": of_rows, "weights": of_weights}
