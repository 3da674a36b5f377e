"""Compare rankers on a log of impressions, in which each request is ranked on its own.

Run it with ``python examples/impression_log.py``. The log is simulated: it has a row
for each item that was shown, with features, and says whether the item was clicked.
"""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline

from sklearn_receval import RecommenderAdapter, TemporalSplit, baselines, cross_compare

FEATURES = ["text_match", "price"]


def simulate(n_users=300, n_items=200, n_requests=6000, n_shown=8):
    rng = np.random.default_rng(0)
    request = np.arange(n_requests).repeat(n_shown)
    user = rng.integers(n_users, size=n_requests)[request]
    item = rng.random((n_requests, n_items)).argsort()[:, :n_shown].ravel()
    log = pd.DataFrame({"user_id": user, "item_id": item, "request_id": request})
    log["timestamp"] = pd.Timestamp("2024-01-01") + request * pd.Timedelta("10min")
    log["text_match"] = rng.normal(size=len(log))
    log["price"] = rng.lognormal(size=n_items)[item]
    appeal = log["text_match"] - np.log(log["price"]) + rng.normal(size=n_users)[user]
    return log, (appeal + rng.logistic(size=len(log)) > 2.5).astype(int)


def main():
    log, clicked = simulate()
    boosted = make_pipeline(
        make_column_transformer(("passthrough", FEATURES)),
        HistGradientBoostingClassifier(max_iter=50, random_state=0),
    )
    models = {
        "boosted": RecommenderAdapter(boosted, context=FEATURES),
        "click rate": baselines.Bias(),
        "random": baselines.Random(),
    }
    # With candidates="test", the column request_id is found by its name.
    comparison = cross_compare(
        models,
        log,
        clicked,
        cv=TemporalSplit(2, test_size="7D", basket_col="request_id"),
        metrics=["auc", "mrr(hits=all)", "ndcg@5", "ndcg(average=user)@5"],
        candidates="test",
    )
    print(comparison)
    print(comparison.evaluations["boosted"][-1])


if __name__ == "__main__":
    main()
