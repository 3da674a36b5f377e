"""Models that can score only the users and items that they were fitted on."""

import copy
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.extmath import safe_sparse_dot

from sklearn_receval._data.ids import Vocabulary, factorize
from sklearn_receval._data.interactions import Interactions
from sklearn_receval._data.table import Table
from sklearn_receval._evaluation.model import Context, Model
from sklearn_receval._models.training import TrainingData
from sklearn_receval._protocol.given import Revealed
from sklearn_receval._ranking.scores import FunctionScores, RoutedScores, Scores
from sklearn_receval._ranking.shared import SharedScores
from sklearn_receval._utils.typing import Array, Floats, Ints


class CodedModel(Model):
    """A model that addresses `users` and `items` by their positions there.

    Other items rank last. For other users `fallback` answers, or else all items tie.
    Without an answer, the prediction is the training mean.
    """

    fallback: Model | None = None

    def __init__(self, log: Interactions) -> None:
        self.users, self.items, self.mean = log.users, log.items, log.mean

    @abstractmethod
    def known_scores(self, users: Ints) -> Scores:
        """Return the scores of these users (rows) for all of `items` (columns)."""

    def known_predictions(self, users: Ints, items: Ints) -> Array:
        """Predict pairs; by default their scores."""
        rows, distinct = factorize(users)
        return self.known_scores(distinct).pairs(rows, items)

    def scores(self, context: Context, items: Array) -> Scores:
        """Route each query to the model or to the fallback."""
        user_of_query, users = context.users
        rows = self.users.find(users)
        # An unknown user's row is never asked for, so any code can stand in.
        own = self.known_scores(rows.clip(0)).select(self.items.find(items))
        own = own.for_queries(user_of_query)
        if (rows >= 0).all():
            return own
        others: Scores = SharedScores(np.full(len(items), self.mean))
        if self.fallback is not None:
            others = self.fallback.scores(context, items)
        return RoutedScores(rows[user_of_query] >= 0, own, others)

    def predict(self, table: Table) -> Floats:
        """Predict each row."""
        users, items = self.users.recode(table.users), self.items.recode(table.items)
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
        items: Vocabulary | None = None,
    ) -> None:
        super().__init__(data.log)
        self.items = self.items if items is None else items
        self.repeats, self.score_history = data.repeats, score_history
        self.matrix = self.matrix_of(data.log)

    def matrix_of(self, log: Interactions) -> Any:
        """Return a row for each user of `log`; items without a column stay out."""
        return log.matrix(log.pair_values(log.y, self.repeats), self.items)

    def known_scores(self, users: Ints) -> Scores:
        """Score the users' rows."""
        return self.score_history(self.matrix[users])

    def fold_in(self, revealed: Revealed) -> Model:
        """Add the rows to the matrix."""
        folded, history = copy.copy(self), revealed.history_with_y()
        folded.users, folded.matrix = history.users, self.matrix_of(history)
        return folded


def linear_scores(weights: Any, history: Any) -> Scores:
    """Return the scores ``history @ weights``; the weights may be sparse."""
    multiply = partial(_multiply, weights, history)
    return FunctionScores(multiply, weights.shape[1], trusted=True)


def _multiply(weights: Any, history: Any, rows: Ints) -> Any:
    return safe_sparse_dot(history[rows], weights, dense_output=True)
