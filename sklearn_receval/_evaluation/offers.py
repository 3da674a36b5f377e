"""Read the `candidates` keyword."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from sklearn_receval._data.frames import is_one_column, related
from sklearn_receval._data.ids import Coded, code_ids, locate, union
from sklearn_receval._data.sets import ItemSets
from sklearn_receval._data.table import Table
from sklearn_receval._evaluation.candidates import AllItems, Candidates, OfferedPairs
from sklearn_receval._evaluation.holdout import Holdout, TableHoldout
from sklearn_receval._evaluation.model import Context, Subject, check_predictions
from sklearn_receval._evaluation.sampling import DrawnNegatives, ExpectedNegatives
from sklearn_receval._evaluation.task import Task
from sklearn_receval._protocol.options import OnePlusRandom
from sklearn_receval._utils.typing import Array, Ints


@dataclass(frozen=True, eq=False)
class Offer:
    """Where the candidates come from, before any model is asked.

    Attributes
    ----------
    kind : "items", "pairs", "lists" or a `OnePlusRandom`.
    items : the sorted ids that can be candidates.
    catalog : the sorted ids that coverage is a share of, if known.
    score : asks the model, once the targets are known.
    """

    kind: str | OnePlusRandom
    items: Array
    catalog: Array | None
    score: Callable[[Task], Candidates]


def call_candidates(function: Callable[[Any], Any], X_test: Any) -> Any:
    """Return the table that a callable `candidates` makes of the test rows."""
    table = function(X_test)
    if table is None or isinstance(table, str | OnePlusRandom):
        raise ValueError(f"The callable candidates= returned {table!r}, not a table.")
    return table


def read_offer(candidates: Any, holdout: Holdout, subject: Subject) -> Offer:
    """Read anything that `candidates` may be, but a callable."""
    if isinstance(candidates, str):
        table = holdout.table
        return _pairs(table, holdout.row_users, holdout.items, holdout, subject)
    if subject.catalog is None:  # a bare estimator, which says what to do instead
        subject.model.scores(holdout.user_ids, holdout.user_ids, Context())
    assert subject.catalog is not None
    if candidates is None:
        return _items(subject.catalog, None, holdout, subject)
    if isinstance(candidates, OnePlusRandom):
        return _sampled(candidates, subject.catalog, holdout, subject)
    if is_one_column(candidates):
        return _items(code_ids(candidates, "candidates").ids, None, holdout, subject)
    table = related(holdout.table, candidates, "candidates").check_not_empty()
    if table.find("user") is None:
        _check_not_pairs(table)
        return _items(table.items.ids, table, holdout, subject)
    rows = locate(table.users.ids, holdout.user_ids, "user")[table.users.codes]
    return _pairs(table, rows, table.items, holdout, subject)


def _check_not_pairs(table: Table) -> None:
    """Raise if a table of items looks like pairs with a misnamed user column."""
    if len(table.names) > 1 and (twice := table.items.repeated_id()) is not None:
        raise ValueError(
            f"candidates has several rows for item {twice!r}, but no user column among "
            f"{table.names}. For pairs, name the user column as in the test rows; to "
            "offer these items to everyone, keep one row per item."
        )


def _context(holdout: Holdout, items: Table | None = None) -> Context:
    return Context(holdout.table if isinstance(holdout, TableHoldout) else None, items)


def _items(
    items: Array, table: Table | None, holdout: Holdout, subject: Subject
) -> Offer:
    def score(task: Task) -> Candidates:
        context = _context(holdout, table)
        return AllItems(subject.model.scores(holdout.user_ids, items, context))

    if not len(items):
        raise ValueError("candidates has no items; give at least one.")
    return Offer("items", items, items, score)


def _sampled(
    sampler: OnePlusRandom, catalog: Array, holdout: Holdout, subject: Subject
) -> Offer:
    weights = None
    if sampler.sampling == "popularity":
        if subject.training is not None:
            weights = subject.training.popularity(catalog)
        if weights is None or not weights.any():
            raise ValueError(
                'sampling="popularity" needs training users of the catalogue\'s items. '
                "Pass train=, or sample uniformly."
            )

    def score(task: Task) -> Candidates:
        scores = subject.model.scores(holdout.user_ids, catalog, _context(holdout))
        if sampler.exact:
            return ExpectedNegatives(scores, sampler)
        return DrawnNegatives(scores, sampler, weights)

    return Offer(sampler, catalog, catalog, score)


def _pairs(
    table: Table, rows: Ints, items: Coded, holdout: Holdout, subject: Subject
) -> Offer:
    """Offer the rows of `table`, whose users are `rows` (-1 if not a test user)."""
    catalog = subject.catalog
    catalog = items.ids if catalog is None else union(catalog, items.ids, "item")
    score = partial(_score_pairs, table, rows, items, holdout, subject)
    return Offer("pairs", items.ids, catalog, score)


def _score_pairs(
    table: Table,
    rows: Ints,
    items: Coded,
    holdout: Holdout,
    subject: Subject,
    task: Task,
) -> Candidates:
    """Score the pairs that can matter; a repeated pair keeps its best score."""
    context = Context(holdout.table)
    asked = np.append(task.targets.sizes > 0, False)[rows]
    asked[asked] = task.excluded.find(rows[asked], items.codes[asked]) < 0
    if table is holdout.table or asked.all():
        scores = check_predictions(subject.model.score_rows(table, context), table)
    else:
        scores = np.zeros(len(table))
        if asked.any():
            part = table.subset(np.flatnonzero(asked))
            answers = check_predictions(subject.model.score_rows(part, context), part)
            scores = scores.astype(answers.dtype)
            scores[asked] = answers
    known = rows >= 0
    shape = len(task), len(items.ids)
    pairs, best = ItemSets.with_largest(
        rows[known], items.codes[known], scores[known], shape
    )
    return OfferedPairs(pairs.bounds, pairs.sizes, pairs.items, best)
