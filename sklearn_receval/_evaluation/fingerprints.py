"""Hash what each user was measured on, so that unlike results can't be compared."""

import numpy as np

from sklearn_receval._data.hashing import hash_ids, hash_with
from sklearn_receval._protocol.census import hash_items
from sklearn_receval._protocol.queries import Queries
from sklearn_receval._utils.typing import Array


def fingerprint(queries: Queries, *, with_rows: bool) -> dict[str, Array]:
    """Return a hash per user of their targets and candidates, and of their test rows.

    There are none for queries that were prepared without hashes.
    """
    if not queries.has_fingerprints:
        return {}
    census, hashes = queries.census, {}
    if queries.candidates.kind != "none":
        hashes["targets"] = census.target_hashes
    # Ready lists are a model's answer, which may stand for any item.
    if queries.candidates.kind not in ("none", "lists"):
        hashes["candidates"] = census.candidate_hashes * queries.is_scored
    hashes |= _hash_item_keywords(queries)
    if with_rows:
        hashes |= _hash_rows(queries)
    keys = queries.test.query_keys
    if keys.ids is not None:
        factors = hash_ids(keys.ids.ids)[keys.ids.codes] | np.uint64(1)
        hashes = {name: values * factors for name, values in hashes.items()}
    return {name: keys.sum_by_user(values) for name, values in hashes.items()}


def _hash_rows(queries: Queries) -> dict[str, Array]:
    """Hash each query's rows with their `y`, and those rows with their weights."""
    test = queries.test
    assert test.y is not None
    hashes = hash_with(hash_items(test, test.items)[test.item_codes], test.y)
    of_rows, of_weights = np.zeros((2, len(queries)), dtype=np.uint64)
    np.add.at(of_rows, test.query_codes, hashes)
    if test.weights is not None:
        weights = _rounded(test.weights)  # of which 1 hashes as no weight does
        np.add.at(
            of_weights, test.query_codes, hash_with(hashes, weights) * (weights != 1)
        )
    included = queries.is_included
    return {"test rows": of_rows * included, "weights": of_weights * included}


def _hash_item_keywords(queries: Queries) -> dict[str, Array]:
    """Hash each query's targets with their groups, and with their weights."""
    targets, marks = queries.targets, {}
    if queries.item_groups is not None:
        names = np.array([*queries.item_groups.names, ""], dtype=object)
        marks["item groups"] = hash_ids(names)[targets.groups] >> np.uint64(32)
    if targets.weights is not None:
        marks["target weights"] = _rounded(targets.weights)
    if not marks:
        return {}
    items = hash_items(queries.test, queries.items)[targets.sets.items]
    return {
        name: targets.sets.total(hash_with(items, each)) for name, each in marks.items()
    }


def _rounded(weights: Array) -> Array:
    """Make weights that differ only by rounding hash alike."""
    mantissas, exponents = np.frexp(weights)
    return np.ldexp(mantissas.round(6), exponents)
