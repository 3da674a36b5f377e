"""A model with ``predict(X)`` on tables of (user, item) rows."""

import copy
from functools import partial
from typing import Any

import numpy as np

from sklearn_receval._data.frames import Columns, column_like
from sklearn_receval._data.table import Table
from sklearn_receval._evaluation.model import Context, Given, Model, cannot_fold_in
from sklearn_receval._evaluation.predictions import predict_scores
from sklearn_receval._models.inputs import ModelInputs, Sides
from sklearn_receval._ranking.factors import read_factors
from sklearn_receval._ranking.scores import (
    MODEL_PAIRS,
    FunctionScores,
    PairScores,
    Scores,
)
from sklearn_receval._utils.groups import blocks
from sklearn_receval._utils.typing import Array, Ints


class TableModel(Model):
    """Asks a fitted estimator about every user and item, by their raw ids."""

    def __init__(self, estimator: Any, inputs: ModelInputs) -> None:
        self.estimator, self.inputs = estimator, inputs

    def scores(self, users: Array, items: Array, context: Context) -> Scores:
        """Use the fastest method that the estimator has."""
        self.inputs.layout.check("user", users)
        self.inputs.layout.check("item", items)
        # The shortcuts take only ids, so they can't serve a model that reads context.
        if not self.inputs.context:
            if callable(getattr(self.estimator, "factors", None)):
                return self._factors(users, items)
            if hasattr(self.estimator, "score_items"):
                score = partial(self._score_items, users, items)
                return FunctionScores(score, len(items))
        sides = self.inputs.sides_in_context(users, items, context)
        return PairScores(partial(self._predict, sides), len(items))

    def _factors(self, users: Array, items: Array) -> Scores:
        factors = self.estimator.factors(users.copy(), items.copy())
        if not isinstance(factors, tuple | list) or len(factors) != 2:
            raise TypeError(
                f"factors returned {factors!r:.80}; it must return two matrices, the "
                "users' and the items'."
            )
        scores = read_factors(*factors)
        if (len(scores.users), scores.n_items) != (len(users), len(items)):
            raise ValueError(
                f"factors returned {len(scores.users)} and {scores.n_items} rows for "
                f"{len(users)} users and {len(items)} items; it must return one each."
            )
        return scores

    def _score_items(self, users: Array, items: Array, rows: Ints) -> Any:
        return self.estimator.score_items(users[rows], items.copy())

    def _predict(
        self, sides: Sides, users: Ints, items: Ints, per_row: Columns | None = None
    ) -> Array:
        X = self.inputs.build(sides, users, items, per_row or {})
        return predict_scores(self.estimator, X, len(users))

    def score_rows(self, table: Table, context: Context) -> Array:
        """Predict the rows; context that they lack comes from the user's test rows."""
        own = self.inputs.own_context(table)
        sides = self.inputs.sides(table.users.ids, table.items.ids)
        lacking = [name for name in self.inputs.context if name not in own]
        if lacking and context.test is None:
            column_like(table, lacking[0])  # which raises
        sides.of_users.update(
            self.inputs.user_context(table.users.ids, lacking, context)
        )
        parts = []
        for block in blocks(len(table), MODEL_PAIRS):
            rows = np.arange(block.start, block.stop)
            per_row = {name: column[rows] for name, column in own.items()}
            users, items = table.users.codes[rows], table.items.codes[rows]
            parts.append(self._predict(sides, users, items, per_row))
        return np.concatenate(parts)

    def fold_in(self, given: Given) -> Model:
        """Let a copy of the estimator learn the rows."""
        if not hasattr(self.estimator, "fold_in"):
            raise cannot_fold_in()
        X = self.inputs.of_table(given.table)
        y = None if given.y is None else given.y.copy()
        # A copy, as a model that folds in in place would carry test rows onwards.
        folded = copy.deepcopy(self.estimator).fold_in(X, y)
        if not hasattr(folded, "predict"):
            raise TypeError(
                f"fold_in returned {folded!r:.80}; it must return a model that knows "
                "the new rows too."
            )
        return TableModel(folded, self.inputs)
