"""Rerank retrieved groceries with LightGBM, and compare it with buy-it-again.

Run it with ``python examples/two_stage_ranker.py transactions.parquet``.
The data is The Complete Journey, by 84.51.
"""

import sys

import pandas as pd
from lightgbm import LGBMRanker

from sklearn_receval import TemporalSplit, TwoStage, baselines, cross_compare

USER, ITEM, TIME = "household_id", "product_id", "transaction_timestamp"


def features(history, pairs):
    """Describe each pair by the household's habit, and by what sells lately."""
    history["days"] = (pairs[TIME].iloc[0] - history[TIME]) / pd.Timedelta("1D")
    history["is_recent"] = history["days"] < 56
    habit = (
        history[history[USER].isin(pairs[USER])]
        .groupby([USER, ITEM])
        .agg(
            n_bought=("days", "size"),
            n_bought_lately=("is_recent", "sum"),
            days_since_last=("days", "min"),
            days_since_first=("days", "max"),
        )
    )
    span = habit["days_since_first"] - habit["days_since_last"]
    habit["usual_gap"] = span / (habit["n_bought"] - 1)
    habit["gaps_since_last"] = habit["days_since_last"] / (habit["usual_gap"] + 1)
    sold = history[history["days"] < 7].groupby(ITEM).size().rename("sold_last_week")
    return (
        pairs.join(habit, on=[USER, ITEM])
        .join(sold, on=ITEM)
        .drop(columns=[USER, ITEM, TIME])
    )


def main(transactions_parquet):
    purchases = pd.read_parquet(transactions_parquet, columns=[USER, ITEM, TIME])
    two_stage = TwoStage(
        baselines.PersonalPopular(),
        LGBMRanker(learning_rate=0.05, num_leaves=15, verbose=-1),
        features=features,
        cv=TemporalSplit(1, test_size="14D"),  # the ranker learns from these days
        exclude_seen=False,
    )
    comparison = cross_compare(
        {
            "popular": baselines.Popular(),
            "buy it again": baselines.PersonalPopular(),
            "two stages": two_stage,
        },
        purchases,
        cv=TemporalSplit(1, test_size="7D"),
        # What retrieval misses stays a miss, which caps recall@100.
        metrics=["ndcg@10", "recall@10", "recall@100"],
        exclude_seen=False,
    )
    print(comparison)


if __name__ == "__main__":
    main(*sys.argv[1:])
