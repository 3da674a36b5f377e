"""Score lists too large for memory: Parquet data sets, on a Dask cluster.

The rows may lie in any files and in any order. No worker holds a whole table.

    python examples/lists_on_dask.py TRUTH LISTS [--scheduler ADDRESS]
"""

import argparse
from pathlib import Path

import dask.dataframe as dd
from distributed import Client

from sklearn_receval import evaluate_lists

METRICS = ["ndcg@10", "recall@10", "personalization@10"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("truth", type=Path, help="user and item columns")
    parser.add_argument("lists", type=Path, help="user, item and rank columns")
    parser.add_argument("--scheduler", help="by default, start a local cluster")
    args = parser.parse_args()
    with Client(args.scheduler):
        lists = dd.read_parquet(args.lists.resolve())
        truth = dd.read_parquet(args.truth.resolve())
        print(evaluate_lists(lists, truth, metrics=METRICS))
