"""Tune Surprise's SVD for RMSE and for nDCG in one search. The two disagree.

Run it with ``python examples/surprise_rmse_or_ndcg.py ml-latest-small/ratings.csv``.
The data is MovieLens, by GroupLens Research.
"""

import sys
from functools import partial

import pandas as pd
from sklearn.model_selection import GridSearchCV
from surprise import SVD

from sklearn_receval import PerUserKFold, RecommenderAdapter, make_scorers


def main(ratings_csv):
    X = pd.read_csv(ratings_csv)
    y = X.pop("rating")
    search = GridSearchCV(
        RecommenderAdapter(partial(SVD, n_factors=50, random_state=0)),
        {"estimator__n_epochs": [5, 20, 50], "estimator__reg_all": [0.02, 0.1]},
        cv=PerUserKFold(n_splits=3, random_state=0),
        scoring=make_scorers(["rmse", "ndcg@10"], threshold=4),
        refit=False,
        error_score="raise",
    )
    results = pd.DataFrame(search.fit(X, y).cv_results_)
    print(results.filter(regex="param_|mean_test").round(4).to_string(index=False))
    for name in search.scoring:
        print(f"best {name}:", results["params"][results[f"mean_test_{name}"].idxmax()])


if __name__ == "__main__":
    main(*sys.argv[1:])
