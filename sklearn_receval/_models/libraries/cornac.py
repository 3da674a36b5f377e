"""The models of Cornac that learn from ratings or interactions alone."""

from collections import OrderedDict
from functools import partial
from typing import Any

import numpy as np
from cornac import models
from cornac.data import Dataset
from cornac.exception import ScoreException

from sklearn_receval._data.ids import Coded
from sklearn_receval._data.interactions import Interactions
from sklearn_receval._evaluation.model import Model
from sklearn_receval._models.coded_model import CodedModel
from sklearn_receval._models.interfaces import Options
from sklearn_receval._models.libraries._common import (
    Factors,
    check_fit_params,
    check_likes,
    distinct_pairs,
    silence,
)
from sklearn_receval._models.libraries._cornac_next_item import fit_next_item
from sklearn_receval._models.training import TrainingData
from sklearn_receval._ranking.scores import FunctionScores, Scores
from sklearn_receval._utils.typing import Array, Ints

OPTIONS = ("repeats", "session_col")
#: Those of Cornac's models that estimate ratings. The others take each row for a like.
_RATERS = {
    "BaselineOnly",
    "FM",
    "GCMC",
    "GlobalAvg",
    "ItemKNN",
    "MF",
    "NMF",
    "PMF",
    "SVD",
    "UserKNN",
}


def fit(estimator: Any, data: TrainingData, options: Options) -> Model:
    """Fit on the data set that Cornac itself would build from the rows."""
    check_fit_params(estimator, options.fit_params, reserved=["val_set"])
    if type(estimator).rank is not models.Recommender.rank or isinstance(
        estimator, models.NextBasketRecommender
    ):
        raise TypeError(
            f"Cornac's {type(estimator).__name__} doesn't rank by score(user, item) "
            "alone. Run it in Cornac, and pass its lists to evaluate_lists."
        )
    if estimator.is_fitted:
        _forget(estimator)
    silence(estimator)
    if isinstance(estimator, models.NextItemRecommender):
        return fit_next_item(estimator, data, options)
    if options.session_col is not None:
        raise ValueError(
            f"session_col can't apply to {type(estimator).__name__}, which is no "
            "next-item model. Leave it out."
        )
    only_ranks = _only_ranks(estimator)
    pairs = distinct_pairs(data, likes_only=only_ranks)
    assert pairs.y is not None
    if only_ranks:
        check_likes(estimator, pairs.y)
    users, user_map = _inner(Coded(pairs.user_codes, pairs.users.ids))
    items, item_map = _inner(Coded(pairs.item_codes, pairs.items.ids))
    triples = (users[pairs.user_codes], items[pairs.item_codes], pairs.y)
    seed = getattr(estimator, "seed", None)
    train_set = Dataset(*pairs.shape, user_map, item_map, triples, seed=seed)
    estimator.fit(train_set, **options.fit_params)
    rates = data.y is not None and not only_ranks
    # Constant ratings have no scale to clip to.
    clip = rates and train_set.min_rating < train_set.max_rating
    model = _CornacModel(estimator, pairs, users, items, clip)
    model.predicts_ratings = rates
    return model


def _only_ranks(estimator: Any) -> bool:
    """Tell whether the model is, or extends, one of Cornac's for implicit feedback."""
    names = {
        kind.__name__
        for kind in type(estimator).__mro__
        if kind.__module__.startswith("cornac.models.")
        and issubclass(kind, models.Recommender)
        and kind is not models.Recommender
    }
    return bool(names) and not names & _RATERS


def _forget(estimator: Any) -> None:
    """Undo an earlier fit, from whose parameters the next would continue."""
    name = type(estimator).__name__
    try:
        estimator.__dict__ = vars(estimator.clone({"trainable": True}))
    except (AttributeError, TypeError, ValueError) as error:
        raise ValueError(
            f"This {name} is already fitted, and Cornac can't clone it. Pass a new "
            f"instance, or the class, as in RecommenderAdapter({name})."
        ) from error


def _inner(column: Coded) -> tuple[Ints, dict[Any, int]]:
    """Return Cornac's index of each code and of each id: its order of appearance."""
    order = column.order_of_appearance()
    ids = column.ids[order].tolist()
    return np.argsort(order), OrderedDict(zip(ids, range(len(ids)), strict=True))


class _CornacModel(CodedModel):
    def __init__(
        self, estimator: Any, pairs: Interactions, users: Ints, items: Ints, clip: bool
    ) -> None:
        super().__init__(pairs)
        self.estimator, self.inner_users, self.inner_items = estimator, users, items
        self.factors, self.clip = _read_factors(estimator), clip

    def known_scores(self, users: Ints) -> Scores:
        users = self.inner_users[users]
        if self.factors is not None:
            return self.factors.scores(users).select(self.inner_items)
        return FunctionScores(partial(self._score, users), len(self.items))

    def _score(self, users: Ints, rows: Ints) -> Array:
        scores = np.empty((len(rows), len(self.items)))
        for row, user in enumerate(users[rows].tolist()):
            try:
                scores[row] = np.ravel(self.estimator.score(user))
            except ScoreException:
                scores[row] = self.estimator.default_score()
        return scores[:, self.inner_items]

    def known_predictions(self, users: Ints, items: Ints) -> Array:
        """Predict as `rate` does."""
        model = self.estimator
        # PMF ranks by its factors, but passes their product through a sigmoid to rate.
        if self.factors is None or isinstance(model, models.PMF):
            rate = partial(model.rate, clipping=self.clip)
            pairs = self.inner_users[users].tolist(), self.inner_items[items].tolist()
            return np.array([np.ravel(rating)[0] for rating in map(rate, *pairs)])
        scores = super().known_predictions(users, items)
        return scores.clip(model.min_rating, model.max_rating) if self.clip else scores


def _read_factors(model: Any) -> Factors | None:
    """Return the scores by inner indices, where the formula of `score` is known.

    `get_user_vectors` won't do: it leaves out terms, and not every model ranks by it.
    """
    if type(model).rate is not models.Recommender.rate:
        return None
    score = type(model).score
    if score in (models.MF.score, models.NMF.score):
        user_bias = model.global_mean + model.u_biases
        return Factors(model.u_factors, model.i_factors, user_bias, model.i_biases)
    if score is models.BPR.score:
        return Factors(model.u_factors, model.i_factors, None, model.i_biases)
    if score is models.PMF.score:
        return Factors(model.U, model.V)
    if score is models.BaselineOnly.score:
        return Factors.of_biases(model.global_mean + model.u_biases, model.i_biases)
    return None
