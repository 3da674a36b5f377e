"""Show how next-item evaluation grows with the number of steps.

Run ``python -m benchmarks.steps``.
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.contenders.next_item import Chain, chain, tables
from benchmarks.inputs import cached, random_walks
from benchmarks.processes import measure
from sklearn_receval import NextItem, RecommenderAdapter, evaluate
from sklearn_receval.baselines import SequentialRules


def replay(data, model, n_users, n_steps, exclude_seen):
    """Evaluate on `n_steps` steps of each of `n_users` new users."""
    train, _ = tables(data)
    row, n_items = np.arange(n_users * (n_steps + 1)), train["item_id"].max() + 1
    items = random_walks(len(row), n_items, np.random.default_rng(1))
    test = pd.DataFrame({"session_id": 10**7 + row % n_users, "time": row})
    test["item_id"] = items.reshape(n_users, -1).T.ravel()
    estimator = SequentialRules()
    if model == "dense scores":
        estimator = RecommenderAdapter(
            partial(Chain, chain(train)), interface="sequence"
        )
    keywords = {"metrics": ["hit_rate@20", "mrr@20"], "exclude_seen": exclude_seen}
    run = partial(evaluate, estimator.fit(train), test, given=NextItem(), **keywords)
    return run, lambda result: result.scores


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small inputs")
    quick = parser.parse_args().quick
    folder = cached("sessions", quick)
    shapes = [(100, 50)] if quick else [(20_000, 50), (200_000, 50), (1, 100_000)]
    print("| model | seen items | users | steps | seconds | MB above the inputs |")
    print("|---|---|--:|--:|--:|--:|")
    for model, exclude_seen in [
        ("SequentialRules", False),
        ("SequentialRules", True),
        ("dense scores", False),
    ]:
        for n_users, n_steps in shapes:
            case = {"model": model, "exclude_seen": exclude_seen}
            case |= {"n_users": n_users, "n_steps": n_steps}
            result = measure("benchmarks.steps:replay", folder, repeats=1, **case)
            print(
                f"| {model} | {'excluded' if exclude_seen else 'kept'} | {n_users:,} "
                f"| {n_users * n_steps:,} | {result['seconds']:.2f} "
                f"| {result['memory_mb']:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
