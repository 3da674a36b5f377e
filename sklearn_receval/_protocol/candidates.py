"""What the targets are ranked against: the `candidates` keyword, resolved."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from sklearn_receval._data.frames import is_one_column, related
from sklearn_receval._data.ids import Vocabulary, code_ids
from sklearn_receval._data.interactions import Interactions
from sklearn_receval._data.queries import QueryRows, read_query_ids
from sklearn_receval._data.roles import role_columns
from sklearn_receval._data.spelling import check_spelling
from sklearn_receval._data.table import Table
from sklearn_receval._protocol.availability import (
    Availability,
    Available,
    read_available,
)
from sklearn_receval._protocol.options import OnePlusRandom
from sklearn_receval._utils.typing import Array

Kind: TypeAlias = Literal[
    "catalog", "items", "available", "test", "pairs", "sampled", "lists", "none"
]


@dataclass(frozen=True, eq=False)
class Candidates:
    """Each query's candidates, before its seen items are excluded.

    Attributes
    ----------
    kind : where they come from. Ready "lists" may hold any item, and "none" serves row
        metrics, which rank nothing.
    items : all items that are a candidate of some query.
    catalog : the items that coverage is a share of, if known.
    table : the table that names them, from which a model may read context.
    rows : for "test" and "pairs", each query's rows of `table`.
    availability : for "available", which of `items` each query has.
    sampler, draw_weights : for "sampled", how negatives are drawn from `items`.
    are_test_rows : for "lists", whether they are known to order just the test rows.
    """

    kind: Kind
    items: Vocabulary
    catalog: Vocabulary | None = None
    table: Table | None = None
    rows: QueryRows | None = None
    availability: Availability | None = None
    sampler: OnePlusRandom | None = None
    draw_weights: Array | None = None
    are_test_rows: bool = False


NO_CANDIDATES = Candidates("none", Vocabulary(np.zeros(0, dtype=np.int64), "item"))


def call_candidates(function: Callable[[Any], Any], X_test: Any) -> Any:
    """Return the table that a callable `candidates` makes of the test rows."""
    table = function(X_test)
    if table is None or isinstance(table, str | OnePlusRandom):
        raise ValueError(f"The callable candidates= returned {table!r}, not a table.")
    return table


def is_table(candidates: Any) -> bool:
    """Tell whether `candidates` has columns, as a list of items has not."""
    is_other = isinstance(candidates, str | OnePlusRandom | Available | None)
    return not is_other and not is_one_column(candidates)


def read_candidates(
    candidates: Any,
    test: Interactions,
    catalog: Vocabulary,
    training: Interactions | None,
    like: Table | None = None,
) -> Candidates:
    """Read anything that `candidates` may be, but a callable.

    A table may name its columns as `like` does, by default the test rows.
    """
    if candidates is None:
        return Candidates("catalog", catalog, catalog)
    if isinstance(candidates, OnePlusRandom):
        return _sampled(candidates, catalog, training)
    if isinstance(candidates, str):
        each = np.arange(test.query_keys.size)
        rows = QueryRows.of_groups(test.query_runs, each, test.item_codes)
        catalog = catalog.union(test.items.ids)
        return Candidates("test", test.items, catalog, test.table, rows)
    if isinstance(candidates, Available):
        like = test.table if like is None else like
        items, availability = read_available(candidates, test, like)
        catalog = catalog.union(items.ids)
        return Candidates("available", items, catalog, availability=availability)
    if not is_table(candidates):
        items = Vocabulary(code_ids(candidates, "candidates").ids, "item")
        if not len(items):
            raise ValueError("candidates has no items; give at least one.")
        return Candidates("items", items, items)

    like = test.table if like is None else like
    table = related(like, candidates, "candidates").check_not_empty()
    items = Vocabulary(table.items.ids, "item")
    if (matched := match_rows(table, test)) is None:
        _check_not_pairs(table)
        return Candidates("items", items, items, table)
    return Candidates("pairs", items, catalog.union(items.ids), table, matched)


def match_rows(table: Table, test: Interactions) -> QueryRows | None:
    """Return each query's rows of `table`; None if it names no users or queries."""
    users = None if table.find("user") is None else table.users
    if users is not None:
        check_spelling(test.users, Vocabulary(users.ids, "user"), "the candidates")
    ids = read_query_ids(table, test.query_col, test.table)
    if users is None and ids is None:
        return None
    return QueryRows.match(test.query_keys, users, ids, table.items.codes)


def find_query_col(test: Table, candidates: Any) -> Any:
    """Return the column that makes the queries, or None for one query per user.

    Unless `query_col` names it, it is found by name only if the candidates have it too.
    """
    if test.keys["query_col"] is not None or isinstance(candidates, str):
        return test.find("query")
    if not is_table(candidates):
        return None
    table = Table(candidates, name="candidates")
    if not role_columns("query", table.names) or (name := test.find("query")) is None:
        return None
    return name if table.named(name) or table.find("query") is not None else None


def _check_not_pairs(table: Table) -> None:
    """Raise if a table of items looks like pairs with a misnamed user column."""
    if len(table.names) > 1 and (twice := table.items.repeated_id()) is not None:
        raise ValueError(
            f"candidates has several rows for item {twice!r}, but no user column among "
            f"{table.names}. For pairs, name the user column as in the test rows; to "
            "offer these items to everyone, keep one row per item."
        )


def _sampled(
    sampler: OnePlusRandom, catalog: Vocabulary, training: Interactions | None
) -> Candidates:
    weights = None
    if sampler.sampling == "popularity":
        if training is not None:
            weights = training.popularity.of(catalog.ids)
        if weights is None or not weights.any():
            raise ValueError(
                'sampling="popularity" needs training users of the catalogue\'s items. '
                "Pass train=, or sample uniformly."
            )
    return Candidates(
        "sampled", catalog, catalog, sampler=sampler, draw_weights=weights
    )
