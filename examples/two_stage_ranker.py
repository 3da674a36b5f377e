"""Rerank retrieved candidates with gradient boosting, and score both stages as one.

Run it with ``python examples/two_stage_ranker.py transactions.parquet``.
The data is The Complete Journey, by 84.51.
"""

import sys

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline

from sklearn_receval import TemporalSplit, baselines, compare, evaluate_lists

PAIR = ["household_id", "product_id"]


def retrieve(past, households):
    """Return 100 candidates per household, with features from the past alone."""
    model = baselines.PersonalPopular().fit(past)
    candidates = model.recommend(households, k=100, exclude_seen=False)
    time = past["transaction_timestamp"]
    past = past.assign(age=(time.max() - time).dt.days)
    habit = past.groupby(PAIR)["age"].agg(bought="size", latest="min", earliest="max")
    trend = past[past["age"] < 7].groupby("product_id").size().rename("sold_last_week")
    return candidates.join(habit, on=PAIR).join(trend, on="product_id")


def main(transactions_parquet):
    purchases = pd.read_parquet(transactions_parquet)
    # The ranker learns from the last week but one, and is tested on the last.
    learning, testing = (
        (purchases.iloc[past], purchases.iloc[week])
        for past, week in TemporalSplit(n_splits=2, test_size="7D").split(purchases)
    )
    ranker = make_pipeline(
        make_column_transformer(("drop", PAIR), remainder="passthrough"),
        HistGradientBoostingClassifier(random_state=0),
    )
    past, week = learning
    candidates = retrieve(past, week["household_id"])
    bought = candidates.set_index(PAIR).index.isin(week.set_index(PAIR).index)
    ranker.fit(candidates, bought)

    past, week = testing
    retrieved = retrieve(past, week["household_id"])
    reranked = retrieved[PAIR].assign(score=ranker.predict_proba(retrieved)[:, 1])
    # A purchase that retrieval missed counts against both, which caps recall@100.
    metrics = ["ndcg@10", "recall@10", "recall@100"]
    lists = {"retrieved": retrieved, "reranked": reranked}
    print(compare({n: evaluate_lists(lists[n], week, metrics=metrics) for n in lists}))


if __name__ == "__main__":
    main(*sys.argv[1:])
