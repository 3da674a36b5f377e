"""The contract that every model meets: baselines, wrapped models, given scores."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from sklearn_receval._data.ids import Coded
from sklearn_receval._data.interactions import Interactions
from sklearn_receval._data.queries import QueryKeys, QueryRows
from sklearn_receval._data.table import Table
from sklearn_receval._protocol.given import Revealed
from sklearn_receval._protocol.queries import Queries
from sklearn_receval._protocol.steps import Steps
from sklearn_receval._ranking.kernels.block import NaNScoreError
from sklearn_receval._ranking.listed import ListedScores
from sklearn_receval._ranking.scores import Scores
from sklearn_receval._ranking.shortlists import Shortlists
from sklearn_receval._utils.typing import Array, Bools, Ints


class Context(NamedTuple):
    """What a model may know of the queries that it is asked about."""

    #: Each query's user.
    users: Coded
    #: The test rows, for each query's context columns.
    test: Interactions | None = None
    #: A table of candidates, for their context columns.
    candidates: Table | None = None

    @classmethod
    def of_users(cls, users: Array) -> "Context":
        """Ask about each of some distinct users once."""
        return cls(QueryKeys.of_users(users).users)


class Model(ABC):
    """A fitted model, which answers about any ids."""

    #: Whether its predictions estimate `y`, or else only order the items.
    predicts_ratings = True
    #: What it reads of the history of a `NextItem` step; None if it can't take one.
    step_input: Literal["rows", "sequence", "nothing"] | None = None
    #: Whether several threads may call `for_steps`, and ask what it returns.
    steps_in_threads = False

    @abstractmethod
    def scores(self, context: Context, items: Array) -> Scores:
        """Return a source of the scores of the queries (rows) and `items` (columns)."""

    def score_rows(
        self, context: Context, rows: QueryRows, items: Array
    ) -> ListedScores:
        """Return the scores of each query's rows of the table of candidates."""
        scores = self.scores(context, items)
        score = partial(_score_items_of_rows, scores, rows.items)
        return ListedScores(rows, score, scores.thread_safe)

    def predict(self, table: Table) -> Array:
        """Return the prediction of each row's `y`; by default its score."""
        scores = self.scores(Context.of_users(table.users.ids), table.items.ids)
        return scores.pairs(table.users.codes, table.items.codes)

    def can_rank(self, users: Array) -> Bools:
        """Mark the users for whom it has an answer; for the others, all items tie."""
        return np.ones(len(users), dtype=bool)

    def fold_in(self, revealed: Revealed) -> "Model":
        """Return a model that knows these rows too, leaving this one as it is."""
        raise cannot_fold_in()

    def for_steps(self, steps: Steps) -> "Model":
        """Return a model whose user `s` is step `s`, with that step's history."""
        raise cannot_follow_steps()


class ListingModel(Model):
    """A model that lists a few items for each query, and scores no others."""

    predicts_ratings = False

    @abstractmethod
    def shortlists(self, queries: Queries) -> Shortlists:
        """Return a source of the queries' lists."""

    def scores(self, context: Context, items: Array) -> Scores:
        """Refuse, as only a fallback is asked in this way."""
        raise TypeError(
            "A model that gives only lists can't be a fallback. Use one that scores "
            "all items, such as a baseline."
        )


def _score_items_of_rows(
    scores: Scores, items: Ints, queries: Ints, rows: Ints
) -> Array:
    return scores.pairs(queries, items[rows])


def ask_predictions(model: Model, table: Table) -> Array:
    """Return the model's prediction for each row, if none is NaN."""
    with np.errstate(over="ignore", invalid="ignore"):
        predictions = model.predict(table)
    if predictions.dtype.kind == "f" and (is_nan := np.isnan(predictions)).any():
        row = int(is_nan.argmax())
        try:
            users, items = table.users, table.items
        except ValueError:
            raise ValueError(
                f"The prediction for row {row} of {table.name} is NaN. Fix the model."
            ) from None
        raise NaNScoreError(row, items.codes[row]).named(users, items.ids)
    return predictions


def cannot_fold_in() -> ValueError:
    """Explain that `given` doesn't suit the model."""
    return ValueError(
        "given= needs a model that can fold in new rows without a refit: a baseline, "
        "a matrix or sequence model, implicit's ALS or item-item models, or a table "
        "model with fold_in(X, y). Leave given out, and put those rows in the "
        "training set."
    )


def cannot_follow_steps() -> ValueError:
    """Explain that `NextItem` doesn't suit the model."""
    return ValueError(
        "given=NextItem() needs a model that scores from a history without a refit: a "
        "baseline, a matrix or sequence model, implicit's ALS or item-item models, or "
        "Cornac's next-item models. For this one, leave given out."
    )
