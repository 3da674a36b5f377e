"""Models with ``fit(X, y)`` and ``predict(X)``."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state, get_tags

from sklearn_receval._data.hashing import scramble
from sklearn_receval._data.negatives import draw_negatives
from sklearn_receval._evaluation.model import Model
from sklearn_receval._models.inputs import NO_ROWS, ModelInputs
from sklearn_receval._models.interfaces import Options
from sklearn_receval._models.table_model import TableModel
from sklearn_receval._models.training import TrainingData
from sklearn_receval._utils.estimators import weight_parameter
from sklearn_receval._utils.typing import Ints

OPTIONS = ("n_negatives", "context", "user_features", "item_features")


def fit(estimator: Any, data: TrainingData, options: Options) -> Model:
    """Fit on the ids, context and features of the rows, and of their negatives."""
    inputs = ModelInputs(
        data.table, options.context, options.user_features, options.item_features
    )
    y, weights = data.y, data.log.weights
    rows = items = NO_ROWS
    if options.n_negatives:
        rows, items = _negatives(data, options)
        y = np.ones(len(data.log), dtype=np.int64) if y is None else y
    if y is not None:
        y = np.append(y, np.zeros(len(rows), y.dtype))
    elif _needs_y(estimator):
        raise ValueError(
            f"{type(estimator).__name__} needs y, and there is none. Pass y, or set "
            "n_negatives to train on the rows (1) against sampled unseen items (0)."
        )
    fit_params = dict(options.fit_params)
    if weights is not None and (name := weight_parameter(estimator)):
        fit_params[name] = np.append(weights, weights[rows])
    estimator.fit(inputs.of_table(data.table, (rows, items)), y, **fit_params)
    return TableModel(estimator, inputs)


def _negatives(data: TrainingData, options: Options) -> tuple[Ints, Ints]:
    # From the training items: a model must not learn that new ones are unwanted.
    log, seed = data.log, check_random_state(options.random_state).randint(2**31)
    seeds = scramble(np.array([seed])) + np.arange(len(log), dtype=np.uint64)
    return draw_negatives(log.seen, log.user_codes, options.n_negatives, seeds)


def _needs_y(estimator: Any) -> bool:
    if isinstance(estimator, Pipeline):
        return _needs_y(estimator.steps[-1][1])
    return (
        hasattr(estimator, "get_params")
        and hasattr(estimator, "__sklearn_tags__")
        and get_tags(estimator).target_tags.required
    )
