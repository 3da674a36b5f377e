"""The models of the implicit library."""

import copy
import warnings
from functools import partial
from typing import Any

import numpy as np
from implicit.nearest_neighbours import ItemItemRecommender
from implicit.utils import ParameterWarning
from threadpoolctl import threadpool_limits

from sklearn_receval._evaluation.model import Model, cannot_fold_in
from sklearn_receval._models.coded_model import (
    CodedModel,
    HistoryModel,
    linear_scores,
)
from sklearn_receval._models.interfaces import Options
from sklearn_receval._models.libraries._common import check_fit_params
from sklearn_receval._models.training import TrainingData
from sklearn_receval._models.weighting import Weighting
from sklearn_receval._protocol.given import Revealed
from sklearn_receval._ranking.factors import FactorScores
from sklearn_receval._ranking.scores import Scores
from sklearn_receval._utils.typing import Ints

OPTIONS = ()


def fit(estimator: Any, data: TrainingData, options: Options) -> Model:
    """Fit on the matrix of the training users and items, both sorted by id."""
    check_fit_params(estimator, options.fit_params)
    item_item = isinstance(estimator, ItemItemRecommender)
    if not item_item:
        if not hasattr(estimator, "item_factors"):
            raise TypeError(
                f"{type(estimator).__name__} has neither factors nor item "
                "similarities. For an approximate model, wrap the exact one inside it."
            )
        # Otherwise the fit continues from these.
        estimator.user_factors = estimator.item_factors = None
    weighting = Weighting(data.log.items, data.repeats)
    matrix = weighting.matrix(data.log)
    # implicit has its own threads, which those of BLAS slow down.
    with threadpool_limits(1, "blas"), warnings.catch_warnings():
        # The item-item models warn about a format that they convert to themselves.
        warnings.simplefilter("ignore", ParameterWarning)
        estimator.fit(matrix.copy(), **{"show_progress": False} | options.fit_params)
    if item_item:
        return HistoryModel(
            weighting, data.log, matrix, partial(linear_scores, estimator.similarity)
        )
    on_host = estimator.to_cpu() if hasattr(estimator, "to_cpu") else estimator
    return _Factorization(on_host, data)


class _Factorization(CodedModel):
    """ALS, BPR or logistic MF; the last two keep their biases among the factors."""

    def __init__(self, estimator: Any, data: TrainingData) -> None:
        super().__init__(data.log)
        self.estimator, self.repeats = estimator, data.repeats
        self.user_factors = estimator.user_factors

    def known_scores(self, users: Ints) -> Scores:
        return FactorScores(self.user_factors[users], self.estimator.item_factors)

    def fold_in(self, revealed: Revealed) -> Model:
        """Solve again for the users of the given rows; the others stay as trained."""
        if not hasattr(self.estimator, "partial_fit_users"):  # only ALS has it
            raise cannot_fold_in()
        folded, log = copy.copy(self), revealed.history_with_y()
        folded.users, folded.has_history = (
            log.users,
            np.ones(len(log.users), dtype=bool),
        )
        # A new user gets any row for now: all of them are solved for below.
        folded.user_factors = self.user_factors[self.users.find(log.users.ids)]
        changed = log.users.find(revealed.rows.users.ids)
        history = log.matrix(log.pair_values(log.y, self.repeats), self.items)[changed]
        with threadpool_limits(1, "blas"):
            folded.user_factors[changed] = self.estimator.recalculate_user(
                changed, history.astype(np.float32)
            )
        return folded
