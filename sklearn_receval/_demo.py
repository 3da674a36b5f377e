"""Tune and compare the baselines on generated data."""

from sklearn_receval._comparison import compare
from sklearn_receval._evaluation.estimators import evaluate
from sklearn_receval._search import RecommenderSearchCV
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
        f"Tuning for {METRICS[0]} with RecommenderSearchCV, on the earlier ones alone:"
    )
    models = {"Random": Random().fit(X_train), "Popular": Popular().fit(X_train)}
    for model in ItemKNN(time_col=2), PureSVD(time_col=2), EASE(time_col=2):
        name, search = type(model).__name__, RecommenderSearchCV(model).fit(X_train)
        models[name] = search.best_estimator_
        best = ", ".join(f"{key}={value}" for key, value in search.best_params_.items())
        print(f"  {name:8} {best}", flush=True)
    results = {
        name: evaluate(model, X_test, metrics=METRICS) for name, model in models.items()
    }
    print(f"\nnDCG, recall and coverage on the held-out rows:\n\n{compare(results)}")
