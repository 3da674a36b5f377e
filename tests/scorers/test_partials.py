"""A partial of one of our metrics is still that metric."""

from functools import partial

from sklearn_receval import (
    holdout_split,
    make_ranking_scorer,
    make_rating_scorer,
    make_scorers,
    metrics,
)
from sklearn_receval.baselines import Bias
from sklearn_receval.datasets import make_interactions


def test_partials_keep_their_direction_users_and_options():
    data = make_interactions(60, 40, 900)
    train, test, y_train, y_test = holdout_split(*data, random_state=0)
    model = Bias().fit(train, y_train)
    for make, bound, spec in [
        (
            make_rating_scorer,
            partial(metrics.rmse, average="user"),
            "rmse(average=user)",
        ),
        (make_rating_scorer, partial(metrics.spearman), "spearman"),
        (make_ranking_scorer, partial(metrics.ndcg, k=3), "ndcg@3"),
    ]:
        expected = make(spec)(model, test, y_test)
        assert make(bound)(model, test, y_test) == expected
        [scorer] = make_scorers([bound]).values()
        assert scorer(model, test, y_test) == expected
