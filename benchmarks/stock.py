"""Time `Available` with 100,000 users, 50,000 items and 20 regions.

Run ``python -m benchmarks.stock``. It fails if memory passes the bound.
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.inputs import cached
from benchmarks.processes import measure
from benchmarks.scaling import MEMORY_BOUND_MB
from sklearn_receval import Available, RecommenderAdapter, evaluate
from sklearn_receval.baselines import Popular

N_REGIONS, N_DAYS = 20, 30


class RandomFactors:
    def fit(self, X, y=None):
        return self

    def predict(self, X):
        raise NotImplementedError("Only factors is needed.")

    def factors(self, users, items):
        rng = np.random.default_rng(0)
        return [
            rng.standard_normal((len(ids), 32), np.float32) for ids in (users, items)
        ]


def shop(data, model, offer, n_users):
    """Each region stocks half of the items, and a tenth of those only for some days."""
    rng, n_items = np.random.default_rng(0), n_users // 2

    def rows(per_user):
        users = np.arange(n_users).repeat(per_user)
        items = (n_items * rng.random(len(users)) ** 2).astype(int)
        times = N_DAYS * rng.random(len(users))
        columns = {"user": users, "item": items, "time": times}
        return pd.DataFrame(columns | {"region": users % N_REGIONS})

    regions, items = np.nonzero(rng.random((N_REGIONS, n_items)) < 0.5)
    start = np.where(
        rng.random(len(items)) < 0.1, N_DAYS * rng.random(len(items)), np.nan
    )
    stock = pd.DataFrame(
        {"region": regions, "item": items, "start": start, "end": start + 7}
    )
    candidates = {
        "the whole catalogue": None,
        "by region": Available(stock, on="region"),
        "by region and time": Available(
            stock, on="region", start_col="start", end_col="end"
        ),
    }[offer]
    estimator = Popular() if model == "Popular" else RecommenderAdapter(RandomFactors)
    estimator.fit(rows(20).assign(time=-1.0))
    run = partial(
        evaluate, estimator, rows(3), metrics="ndcg@10", candidates=candidates
    )
    return run, lambda result: result.scores


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small inputs")
    n_users = 2000 if parser.parse_args().quick else 100_000
    folder, peaks = cached("sessions", quick=True), []  # any input; it is not read
    print("| model | candidates | seconds | MB above the inputs |")
    print("|---|---|--:|--:|")
    for model in "Popular", "32 factors":
        for offer in "the whole catalogue", "by region", "by region and time":
            case = {"model": model, "offer": offer, "n_users": n_users}
            result = measure("benchmarks.stock:shop", folder, repeats=1, **case)
            peaks.append(result["memory_mb"])
            print(
                f"| {model} | {offer} | {result['seconds']:.1f} | {peaks[-1]:.0f} |",
                flush=True,
            )
    if max(peaks) > MEMORY_BOUND_MB:
        raise SystemExit(
            f"{max(peaks):.0f} MB is over the bound, {MEMORY_BOUND_MB} MB."
        )


if __name__ == "__main__":
    main()
