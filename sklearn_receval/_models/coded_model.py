"""Models that can score only the users and items that they were fitted on."""

import copy
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.extmath import safe_sparse_dot

from sklearn_receval._data.ids import factorize, locate
from sklearn_receval._data.interactions import Interactions
from sklearn_receval._data.table import Table
from sklearn_receval._evaluation.model import Context, Given, Model
from sklearn_receval._models.training import TrainingData
from sklearn_receval._ranking.scores import FunctionScores, RoutedScores, Scores
from sklearn_receval._ranking.shared import SharedScores
from sklearn_receval._utils.typing import Array, Floats, Ints


class CodedModel(Model):
    """A model that addresses `users` and `items` by their positions there.

    Other items rank last. For other users `fallback` answers, or else all items tie.
    Without an answer, the prediction is the training mean.
    """

    fallback: Model | None = None

    def __init__(self, rows: Interactions) -> None:
        self.users, self.items, self.mean = rows.users.ids, rows.items.ids, rows.mean

    @abstractmethod
    def known_scores(self, users: Ints) -> Scores:
        """Return the scores of these users (rows) for all of `items` (columns)."""

    def known_predictions(self, users: Ints, items: Ints) -> Array:
        """Predict pairs; by default their scores."""
        rows, distinct = factorize(users)
        return self.known_scores(distinct).pairs(rows, items)

    def scores(self, users: Array, items: Array, context: Context) -> Scores:
        """Route each user to the model or to the fallback."""
        rows = locate(users, self.users, "user")
        # An unknown user's row is never asked for, so any code can stand in.
        own = self.known_scores(rows.clip(0)).select(locate(items, self.items, "item"))
        if (rows >= 0).all():
            return own
        if self.fallback is None:
            return RoutedScores(
                rows >= 0, own, SharedScores(np.full(len(items), self.mean))
            )
        return RoutedScores(rows >= 0, own, self.fallback.scores(users, items, context))

    def predict(self, table: Table) -> Floats:
        """Predict each row."""
        users = locate(table.users.ids, self.users, "user")[table.users.codes]
        items = locate(table.items.ids, self.items, "item")[table.items.codes]
        predictions = np.full(len(table), self.mean)
        if (known := (users >= 0) & (items >= 0)).any():
            predictions[known] = self.known_predictions(users[known], items[known])
        if self.fallback is not None and len(cold := np.flatnonzero(users < 0)):
            predictions[cold] = self.fallback.predict(table.subset(cold))
        return predictions


class HistoryModel(CodedModel):
    """A model that scores from the users' rows of the matrix, and so can fold in.

    `score_history` turns those rows, a `csr_matrix` whose columns are `items` (by
    default the training items), into their scores.
    """

    def __init__(
        self,
        data: TrainingData,
        score_history: Callable[[Any], Scores],
        items: Array | None = None,
    ) -> None:
        super().__init__(data.rows)
        self.items = self.items if items is None else items
        self.rows, self.repeats = data.rows, data.repeats
        self.score_history = score_history
        self.matrix = self.rows.matrix(self.repeats, self.items)

    def known_scores(self, users: Ints) -> Scores:
        """Score the users' rows."""
        return self.score_history(self.matrix[users])

    def fold_in(self, given: Given) -> Model:
        """Add the rows to the matrix; items without a column stay out of it."""
        folded = copy.copy(self)
        folded.rows = self.rows + given.rows
        folded.users = folded.rows.users.ids
        folded.matrix = folded.rows.matrix(self.repeats, self.items)
        return folded


def linear_scores(weights: Any, history: Any) -> Scores:
    """Return the scores ``history @ weights``; the weights may be sparse."""
    multiply = partial(_multiply, weights, history)
    return FunctionScores(multiply, weights.shape[1], trusted=True)


def _multiply(weights: Any, history: Any, rows: Ints) -> Any:
    return safe_sparse_dot(history[rows], weights, dense_output=True)
