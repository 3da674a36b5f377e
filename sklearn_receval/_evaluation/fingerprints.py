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
        # Weights that differ by rounding hash alike, and a weight of 1 as none does.
        mantissas, exponents = np.frexp(test.weights)
        weights = np.ldexp(mantissas.round(6), exponents)
        np.add.at(
            of_weights, test.query_codes, hash_with(hashes, weights) * (weights != 1)
        )
    included = queries.is_included
    return {"test rows": of_rows * included, "weights": of_weights * included}
