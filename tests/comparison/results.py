"""Evaluations with chosen per-user values."""

import numpy as np

from sklearn_receval import Evaluation
from sklearn_receval._evaluation.findings import Findings
from sklearn_receval.metrics._rows import PerUser


def result(values, users=None, weights=None, power=1):
    """Return an evaluation of the metric "m"."""
    values = np.asarray(values, dtype=float)
    found = Findings.blank(np.arange(len(values)) if users is None else users)
    weights = np.ones(len(values)) if weights is None else weights.astype(float)
    found.columns["m"] = PerUser(values, weights, power)
    found.greater_is_better["m"] = power == 1
    return Evaluation(found)
