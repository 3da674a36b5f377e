"""One number per row from any regressor or classifier."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from sklearn_receval._utils.devices import to_host
from sklearn_receval._utils.typing import Array


def predict_scores(estimator: Any, X: Any, n_rows: int) -> Array:
    """Predict `X`; a classifier gives its expected label or its decision function."""
    name = type(estimator).__name__
    if hasattr(estimator, "predict_proba"):
        scores = _expected_label(estimator, to_host(estimator.predict_proba(X)))
    elif hasattr(estimator, "decision_function"):
        scores = to_host(estimator.decision_function(X))
    elif hasattr(estimator, "__sklearn_tags__") and is_classifier(estimator):
        raise TypeError(
            f"The classifier {name} has neither predict_proba nor decision_function, "
            "and its labels can't rank. Use a classifier that has one, or a regressor."
        )
    elif hasattr(estimator, "predict"):
        scores = to_host(estimator.predict(X))
    else:
        raise TypeError(
            f"{name} has no predict method. Pass a fitted recommender or estimator; "
            "for a search, set refit."
        )
    if scores.shape not in ((n_rows,), (n_rows, 1)) or scores.dtype.kind not in "biuf":
        raise ValueError(
            f"{name} returned {scores.dtype} values of shape {scores.shape} for "
            f"{n_rows} rows; it must return one number per row. A classifier of more "
            "than two labels needs predict_proba."
        )
    # A copy: the model may use its output again as a buffer.
    return scores.reshape(n_rows).copy()


def _expected_label(estimator: Any, probabilities: Array) -> Array:
    if probabilities.ndim != 2:
        return probabilities
    labels = np.asarray(getattr(estimator, "classes_", range(probabilities.shape[1])))
    if labels.dtype.kind not in "biuf":
        raise ValueError(
            f"{type(estimator).__name__} was fitted on the labels {labels.tolist()}, "
            "which have no expected value. Fit it on numbers."
        )
    # Not through BLAS, which may round equal rows differently and so break ties.
    expected: Array = (probabilities * labels.astype(np.float64)).sum(axis=1)
    return expected
