"""Evaluate ready lists."""

from collections.abc import Mapping, Set, Sized
from itertools import chain
from typing import Any

import numpy as np

from sklearn_receval._data.columns import (
    read_numbers,
    read_weights,
    read_y,
    to_numpy,
)
from sklearn_receval._data.frames import has_named_index, library, related
from sklearn_receval._data.ids import Coded, code_ids, locate
from sklearn_receval._data.interactions import Interactions
from sklearn_receval._data.table import Table
from sklearn_receval._evaluation.candidates import OfferedPairs
from sklearn_receval._evaluation.estimators import read_item_features
from sklearn_receval._evaluation.holdout import TableHoldout
from sklearn_receval._evaluation.offers import Offer
from sklearn_receval._evaluation.result import Evaluation
from sklearn_receval._evaluation.run import Run
from sklearn_receval._protocol.options import Protocol
from sklearn_receval._ranking.kernels.block import NaNScoreError, Pairs
from sklearn_receval._ranking.kernels.pairs import reverse
from sklearn_receval._utils.groups import is_sorted, ranges, stable_order
from sklearn_receval._utils.typing import Array, Ints
from sklearn_receval.metrics._spec import parse_specs


def evaluate_lists(
    recommendations: Any,
    X_test: Any,
    y_test: Any = None,
    *,
    metrics: Any,
    train: Any = None,
    sample_weight: Any = None,
    **protocol: Any,
) -> Evaluation:
    """Evaluate lists that were made elsewhere.

    A test user without a list scores 0. Any item may be a target.

    Parameters
    ----------
    recommendations : dict or table
        Each user's items, best first; or a table with user and item columns and
        ``rank``, or else ``score``. Equal values tie, and gaps close. An array has the
        four columns that `recommend` gives.
    X_test : table
        One row per interaction: pandas, polars, pyarrow or a 2-D array.
    y_test : array-like of shape (n_rows,), default=None
        Ratings or strengths; None for implicit feedback.
    metrics : str or list of str
        Specs such as ``"ndcg@10"``; not ``roc_auc`` or row metrics.
    train : table, default=None
        The training interactions. Seen items leave the lists, and the rest move up.
    sample_weight : array-like of shape (n_rows,), default=None
        The rows' weights. A user weighs the mean of their rows.
    **protocol
        As in `evaluate`, except `candidates` and `given`.

    Returns
    -------
    Evaluation
        The figures, per-user values and counts.

    Examples
    --------
    >>> from sklearn_receval import evaluate_lists
    >>> lists = {"u1": ["a", "b"], "u2": ["c", "a"]}
    >>> evaluate_lists(lists, [("u1", "b"), ("u2", "b")], metrics="recall@2").scores
    {'recall@2': 0.5}
    """
    specs, checked = parse_specs(metrics), Protocol.read(protocol)
    checked.refuse(("candidates", "given"), "ready lists")
    for spec in specs:
        if spec.metric.reads == "rows" or spec.metric.name == "roc_auc":
            raise ValueError(
                f"{spec.key} needs scores that lists don't have. Leave it out, or use "
                "evaluate or evaluate_scores."
            )
    table = Table(X_test, name="X_test", **checked.keys).check_not_empty()
    y = read_y(y_test, len(table))
    weights = read_weights(sample_weight, len(table))
    holdout = TableHoldout(table, y, weights, table.users)
    history = None
    if train is not None:
        trained = related(table, train, "train").check_not_empty()
        history = Interactions.of(trained).history

    if isinstance(recommendations, Mapping):
        users, items, scores = _read_mapping(recommendations)
    else:
        users, items, scores = _read_table(
            related(table, recommendations, "recommendations")
        )
    _check_distinct(users, items)
    offered = _by_user(users, items.codes, scores, holdout.user_ids)

    run = Run(specs, holdout, checked, history)
    catalog = None if history is None else history.items
    offer = Offer("lists", items.ids, catalog, lambda task: offered)
    run.rank(offer, read_item_features(checked, table))
    return run.finish(library(table))


def _read_mapping(lists: Mapping[Any, Any]) -> tuple[Coded, Coded, Array]:
    for kind in set(map(type, lists.values())):
        if issubclass(kind, str | bytes | Set | Mapping) or not issubclass(kind, Sized):
            raise TypeError(
                f"Each user's recommendations must be a list of items, best first, got "
                f"a {kind.__name__}. For scores, pass a table with a score column."
            )
    if any(map(has_named_index, lists.values())):
        raise TypeError(
            "A user's recommendations are a Series with a named index, so its items "
            "could be the values or the index. Pass series.tolist() or series.index."
        )
    sizes = np.fromiter(map(len, lists.values()), dtype=np.intp, count=len(lists))
    filled = list(filter(len, lists.values()))
    if (
        set(map(type, filled)) == {np.ndarray}
        and len({a.dtype.kind for a in filled}) == 1
    ):
        listed = np.concatenate(filled)
    else:
        listed = np.fromiter(
            chain.from_iterable(filled), dtype=object, count=sizes.sum()
        )
    codes, ids = code_ids(list(lists), "The keys of recommendations")
    items = code_ids(listed, "The lists of recommendations")
    return Coded(np.repeat(codes, sizes), ids), items, -ranges(0, sizes)


def _read_table(table: Table) -> tuple[Coded, Coded, Array]:
    users, items = table.users, table.items
    ranks = [2] if table.is_array and len(table.names) == 4 else table.named("rank")
    names = ranks or table.named("score")
    if len(names) != 1:
        raise ValueError(
            f"recommendations needs one rank or score column to order it, but has "
            f"{table.names}. Add one; an array needs (user, item, rank, score)."
        )
    column = table.column(names[0])
    if (values := to_numpy(column)).dtype.kind == "f":
        try:
            Pairs(users.codes, items.codes, values).check()
        except NaNScoreError as error:
            raise error.named(users.ids, items.ids) from None
    values = read_numbers(column, table.describe(names[0]), finite=False)
    return users, items, reverse(values) if ranks else values


def _check_distinct(users: Coded, items: Coded) -> None:
    n_items = len(items.ids)
    keys: Array = users.codes.astype(
        np.uint32 if len(users.ids) * n_items < 2**32 else np.int64
    )
    keys *= n_items
    np.add(keys, items.codes, out=keys, casting="unsafe")
    keys.sort()
    if (twice := keys[1:] == keys[:-1]).any():
        user, item = divmod(int(keys[twice.argmax()]), n_items)
        raise ValueError(
            f"The list of user {users.ids.item(user)!r} has item "
            f"{items.ids.item(item)!r} twice. Keep each item once."
        )


def _by_user(
    users: Coded, items: Ints, scores: Array, test_users: Array
) -> OfferedPairs:
    """Group the listed items by user, and find those of each test user."""
    codes = users.codes
    if not is_sorted(codes):
        order = stable_order(codes)
        codes, items, scores = codes[order], items[order], scores[order]
    rows = locate(test_users, users.ids, "user")
    starts = np.searchsorted(codes, rows)
    return OfferedPairs(
        starts, np.searchsorted(codes, rows + 1) - starts, items, scores
    )
