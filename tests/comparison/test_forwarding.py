"""What cross_compare is told reaches every model and the splitter."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from sklearn_receval import TemporalSplit, cross_compare
from sklearn_receval.baselines import ItemKNN, Popular
from sklearn_receval.datasets import make_interactions

X, Y = make_interactions(60, 40, 900, as_frame=True)


def test_weights_reach_a_fit_inside_a_pipeline_or_a_search():
    piped = make_pipeline("passthrough", Ridge(solver="svd"))
    models = {
        "plain": Ridge(solver="svd"),
        "pipeline": piped,
        "search": GridSearchCV(Ridge(solver="svd"), {}),
        "both": GridSearchCV(piped, {}),
    }
    weights = np.where(Y > 3, 100, 0.01)
    scores = cross_compare(
        models, X, Y, cv=TemporalSplit(1), metrics="rmse", sample_weight=weights
    ).scores
    assert [s["rmse"] for s in scores.values()] == pytest.approx(
        [scores["plain"]["rmse"]] * 4
    )


def test_columns_reach_the_models_and_the_splitter():
    models = {"knn": ItemKNN(), "popular": Popular()}
    keywords = {"cv": TemporalSplit(2), "metrics": "ndcg@10"}
    columns = {"user_col": "u", "item_col": "i", "time_col": "t"}
    renamed = cross_compare(
        models, X.set_axis(list("uit"), axis=1), **keywords, **columns
    )
    assert renamed.scores == cross_compare(models, X, **keywords).scores
    assert models["knn"].user_col is keywords["cv"].time_col is None


def test_a_model_that_needs_the_adapter():
    class Own:
        def fit(self, X, y):
            pass

    with pytest.raises(TypeError, match=r"'own' is not .* RecommenderAdapter"):
        cross_compare(
            {"own": Own(), "b": Popular()}, X, cv=TemporalSplit(), metrics="mrr"
        )
