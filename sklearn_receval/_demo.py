"""Tune and compare the baselines on generated data."""

from sklearn.model_selection import GridSearchCV

from sklearn_receval._comparison import compare
from sklearn_receval._evaluation.estimators import evaluate
from sklearn_receval._scorers import make_ranking_scorer
from sklearn_receval._splitters import TemporalSplit, holdout_split
from sklearn_receval.baselines import EASE, ItemKNN, Popular, PureSVD, Random
from sklearn_receval.datasets import make_interactions

METRICS = ["ndcg@10", "recall@10", "coverage@10"]


def main() -> None:
    """Print the best parameters of each baseline, and a leaderboard."""
    X, _ = make_interactions()
    X_train, X_test = holdout_split(X, cv=TemporalSplit(1, test_size=0.2, time_col=2))
    print(
        f"Generated {len(X):,} interactions. The last {len(X_test):,} are held out.\n\n"
        f"Tuning for {METRICS[0]} with GridSearchCV, on the earlier ones alone:"
    )
    models = {"Random": Random().fit(X_train), "Popular": Popular().fit(X_train)}
    for model, parameter, values in [
        (ItemKNN(), "n_neighbors", [30, 100, 300]),
        (PureSVD(), "n_components", [4, 8, 16, 32]),
        (EASE(), "l2", [10, 100, 1000]),
    ]:
        search = GridSearchCV(
            model,
            {parameter: values},
            cv=TemporalSplit(2, time_col=2),
            scoring=make_ranking_scorer(METRICS[0]),
            error_score="raise",
        ).fit(X_train)
        name, best = type(model).__name__, search.best_params_[parameter]
        models[name] = search.best_estimator_
        print(f"  {name:8} {parameter}={best}, of {values}", flush=True)
    results = {
        name: evaluate(model, X_test, metrics=METRICS) for name, model in models.items()
    }
    print(f"\nnDCG, recall and coverage on the held-out rows:\n\n{compare(results)}")
