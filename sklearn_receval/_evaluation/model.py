"""What evaluation needs of a model, and how to find it in an estimator."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from sklearn_receval._data.interactions import History, Interactions
from sklearn_receval._data.table import Table
from sklearn_receval._evaluation.predictions import predict_scores
from sklearn_receval._ranking.kernels.block import NaNScoreError
from sklearn_receval._ranking.scores import Scores
from sklearn_receval._utils.estimators import is_search
from sklearn_receval._utils.typing import Array, ColumnKey


class Context(NamedTuple):
    """Tables in which a model may look up the context of a ranking."""

    test: Table | None = None
    items: Table | None = None


class Given(NamedTuple):
    """Rows revealed after fitting."""

    rows: Interactions
    table: Table
    y: Array | None


class Model(ABC):
    """A fitted model, which answers about any ids."""

    @abstractmethod
    def scores(self, users: Array, items: Array, context: Context) -> Scores:
        """Return a source of the scores of `users` (rows) and `items` (columns)."""

    def score_rows(self, table: Table, context: Context) -> Array:
        """Return the score by which each row of `table` ranks."""
        users, items = table.users, table.items
        return self.scores(users.ids, items.ids, context).pairs(
            users.codes, items.codes
        )

    def predict(self, table: Table) -> Array:
        """Return the prediction of each row's `y`."""
        return self.score_rows(table, Context())

    def fold_in(self, given: Given) -> "Model":
        """Return a model that knows the given rows too, leaving this one as it is."""
        raise cannot_fold_in()


def cannot_fold_in() -> ValueError:
    """Explain that `given` doesn't suit the model."""
    return ValueError(
        "given= needs a model that can fold in new rows without a refit: a baseline, a "
        "matrix model, implicit's ALS or item-item models, or a table model with "
        "fold_in(X, y). Leave given out, and put those rows in the training set."
    )


@dataclass(frozen=True, eq=False)
class Subject:
    """A model with its catalogue and training data, where those are known."""

    model: Model
    catalog: Array | None = None
    training: History | None = None
    rows: Interactions | None = None
    keys: dict[str, ColumnKey] = field(default_factory=dict)


@runtime_checkable
class SupportsRanking(Protocol):
    """An estimator that can rank a whole catalogue."""

    def _subject(self) -> Subject:
        """Return the fitted state: a new object after each fit."""


class _BareModel(Model):
    """Any other estimator, which can only predict the rows that it is handed."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def scores(self, users: Array, items: Array, context: Context) -> Scores:
        raise needs_adapter(self.estimator)

    def score_rows(self, table: Table, context: Context) -> Array:
        if table is not context.test:
            raise needs_adapter(self.estimator)
        return self.predict(table)

    def predict(self, table: Table) -> Array:
        # A copy of the rows: the estimator may write to its input.
        X = table.take(np.arange(len(table)))
        return predict_scores(self.estimator, X, len(table))


def needs_adapter(estimator: Any) -> TypeError:
    """Explain that a bare estimator has no catalogue or history."""
    return TypeError(
        f"{type(estimator).__name__} knows no catalogue or history to rank with. Wrap "
        'it in RecommenderAdapter, or rank only the test rows with candidates="test".'
    )


def unwrap(estimator: Any) -> tuple[Any, list[Any]]:
    """Look through searches, pipelines and freezing: the last step, and the rest."""
    steps: list[Any] = []
    while True:
        if isinstance(estimator, FrozenEstimator):
            estimator = estimator.estimator
        elif isinstance(estimator, Pipeline):
            *before, estimator = (step for _, step in estimator.steps)
            steps += [step for step in before if step not in (None, "passthrough")]
        elif hasattr(estimator, "best_estimator_"):
            estimator = estimator.best_estimator_
        else:
            return estimator, steps


def subject_of(estimator: Any) -> tuple[Subject, list[Any]]:
    """Return what to evaluate, and the transformers that prepare a table for it."""
    last, steps = unwrap(estimator)
    if isinstance(last, SupportsRanking):
        return last._subject(), steps
    if is_search(last):
        raise NotFittedError(
            f"This {type(last).__name__} has no best estimator to evaluate. Fit it "
            "first, with refit set."
        )
    return Subject(_BareModel(estimator)), []


def check_predictions(predictions: Array, table: Table) -> Array:
    """Return one prediction per row of `table` if none is NaN."""
    if predictions.dtype.kind == "f" and (nan := np.isnan(predictions)).any():
        row = int(nan.argmax())
        try:
            users, items = table.users, table.items
        except ValueError:
            raise ValueError(
                f"The prediction for row {row} of {table.name} is NaN. Fix the model."
            ) from None
        raise NaNScoreError(users.codes[row], items.codes[row]).named(
            users.ids, items.ids
        )
    return predictions
