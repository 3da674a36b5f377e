"""Models with ``fit(X, y)`` and ``predict(X)``."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state, get_tags

from sklearn_receval._data.hashing import scramble
from sklearn_receval._data.interactions import Interactions
from sklearn_receval._data.negatives import draw_negatives
from sklearn_receval._evaluation.model import Model
from sklearn_receval._models.inputs import ModelInputs
from sklearn_receval._models.interfaces import Options
from sklearn_receval._models.table_model import TableModel
from sklearn_receval._models.training import TrainingData
from sklearn_receval._utils.estimators import fit_weighted, walk
from sklearn_receval._utils.typing import Ints

OPTIONS = ("n_negatives", "context", "user_features", "item_features")
#: They look like regressors, but their scores only order the rows of a group.
_RANKERS = ("CatBoostRanker", "LGBMRanker", "XGBRanker")


def fit(estimator: Any, data: TrainingData, options: Options) -> Model:
    """Fit on the ids, context and features of the rows, and of their negatives."""
    inputs = ModelInputs(
        data.table, options.context, options.user_features, options.item_features
    )
    log, y = data.log, data.y
    rows = inputs.in_order(log, np.arange(len(log)))
    items = log.item_codes[rows]
    if y is not None:
        y = y[rows]
    if options.n_negatives:
        sources, unseen = _negatives(log, rows, options)
        y = np.ones(len(log), dtype=np.int64) if y is None else y
        y = np.append(y, np.zeros(len(sources), y.dtype))
        rows, items = np.append(rows, sources), np.append(items, unseen)
        order = inputs.in_order(log, rows)
        rows, items, y = rows[order], items[order], y[order]
    elif y is None and _needs_y(estimator):
        raise ValueError(
            f"{type(estimator).__name__} needs y, and there is none. Pass y, or set "
            "n_negatives to train on the rows (1) against sampled unseen items (0)."
        )
    # A keyword with a value per row, such as a ranker's qid, follows its rows.
    fit_params = {
        name: np.asarray(value)[rows] if _is_per_row(value, len(log)) else value
        for name, value in options.fit_params.items()
    }
    weights = None if log.weights is None else log.weights[rows]
    X = inputs.of_rows(data.table, rows, items)
    fit_weighted(estimator, X, y, weights, **fit_params)
    model = TableModel(estimator, inputs)
    if any(type(part).__name__ in _RANKERS for part in walk(estimator)):
        model.predicts_ratings = False
    return model


def _is_per_row(value: Any, n_rows: int) -> bool:
    return getattr(value, "shape", None) == (n_rows,)


def _negatives(log: Interactions, rows: Ints, options: Options) -> tuple[Ints, Ints]:
    """Return, for each negative, the row that it is drawn for and its item."""
    # From the training items: a model must not learn that new ones are unwanted.
    seed = check_random_state(options.random_state).randint(2**31)
    seeds = scramble(np.array([seed])) + np.arange(len(log), dtype=np.uint64)
    users = log.user_codes[rows]
    sources, items = draw_negatives(log.seen, users, options.n_negatives, seeds)
    return rows[sources], items


def _needs_y(estimator: Any) -> bool:
    if isinstance(estimator, Pipeline):
        return _needs_y(estimator.steps[-1][1])
    return (
        hasattr(estimator, "get_params")
        and hasattr(estimator, "__sklearn_tags__")
        and get_tags(estimator).target_tags.required
    )
