"""Ask a model about the queries, with what each may know."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from sklearn_receval._data.ids import Coded, factorize
from sklearn_receval._data.interactions import Interactions
from sklearn_receval._data.table import Table
from sklearn_receval._evaluation.model import (
    Context,
    ListingModel,
    Model,
    ask_predictions,
)
from sklearn_receval._protocol.queries import Queries
from sklearn_receval._protocol.steps import Steps
from sklearn_receval._ranking.lazy import LazyScores, in_parts
from sklearn_receval._ranking.scores import Scores
from sklearn_receval._ranking.shortlists import Answers
from sklearn_receval._utils.typing import Array, Ints

#: What a step costs besides its history, counted in rows of history.
_STEP_COST = 16


def with_history(model: Model, queries: Queries) -> Model:
    """Return the model as it is after the rows that `given` reveals."""
    if queries.steps is not None:
        return _StepByStep(model, queries.steps)
    return model if queries.revealed is None else model.fold_in(queries.revealed)


def ask_scores(model: Model, queries: Queries) -> Answers:
    """Return the model's scores of the queries' candidates."""
    candidates = queries.candidates
    if isinstance(model, ListingModel):
        if candidates.sampler is not None and candidates.sampler.exact:
            raise ValueError(
                "exact=True needs a score for every item, and this model gives only "
                "lists. Sample with exact=False."
            )
        return model.shortlists(queries)
    context = Context(queries.test.query_keys.users, queries.test, candidates.table)
    if candidates.rows is None:
        return model.scores(context, candidates.items.ids)
    return model.score_rows(context, candidates.rows, candidates.items.ids)


def ask_test_predictions(model: Model, test: Interactions) -> Array:
    """Return the model's prediction for each test row."""
    if isinstance(model, _StepByStep):
        return model.predict_steps(test)
    return ask_predictions(model, test.table)


@dataclass(frozen=True, eq=False)
class _StepByStep(Model):
    """Asks a model about a few steps at a time, as all histories may not fit."""

    model: Model
    steps: Steps

    @property
    def _costs(self) -> Ints:
        if self.model.step_input == "rows":
            return self.steps.known.sizes + _STEP_COST
        return np.broadcast_to(_STEP_COST, len(self.steps.sequences))

    def scores(self, context: Context, items: Array) -> Scores:
        if self.model.step_input == "nothing":
            return self.model.scores(context, items)
        build = partial(self._scores, items)
        return LazyScores(build, len(items), self._costs, self.model.steps_in_threads)

    def _scores(self, items: Array, steps: Ints) -> Scores:
        model = self.model.for_steps(self.steps.take(steps))
        return model.scores(Context.of_users(np.arange(len(steps))), items)

    def predict_steps(self, test: Interactions) -> Array:
        """Predict each row from the history of its step."""
        if self.model.step_input == "nothing":
            return ask_predictions(self.model, test.table)
        predictions = np.empty(len(test))
        for rows, steps, numbers in in_parts(test.query_codes, self._costs):
            model = self.model.for_steps(self.steps.take(steps))
            table = pair_table(numbers, test.items.ids[test.item_codes[rows]])
            predictions[rows] = ask_predictions(model, table)
        return predictions


@dataclass(frozen=True, eq=False)
class ByUser(Model):
    """Answers about step `s` as a model does about its user, ``users.codes[s]``."""

    model: Model
    users: Coded

    def scores(self, context: Context, items: Array) -> Scores:
        """Score the steps' users."""
        codes, distinct = factorize(self.users.codes[context.users.ids])
        users = Coded(codes[context.users.codes], self.users.ids[distinct])
        return self.model.scores(Context(users), items)

    def predict(self, table: Table) -> Array:
        """Predict for the steps' users."""
        steps, items = (ids[codes] for codes, ids in (table.users, table.items))
        return self.model.predict(
            pair_table(self.users.ids[self.users.codes[steps]], items)
        )


def pair_table(users: Array, items: Array) -> Table:
    """Return a table of these ids."""
    return Table(np.column_stack([users, items]), name="X_test")
