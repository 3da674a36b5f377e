"""Score lists too large for memory: Parquet data sets partitioned by user.

Both folders hold the same sub-folders, such as ``bucket=0``, ``bucket=1``, ..., and all
rows of a user lie in the same one. Each worker reads one partition at a time.

    python examples/partitioned_lists.py TRUTH LISTS [--scheduler ADDRESS]
"""

import argparse
from pathlib import Path

import pyarrow.parquet as pq
from distributed import Client
from joblib import Parallel, delayed, parallel_config

from sklearn_receval import Evaluation, evaluate_lists

METRICS = ["ndcg@10", "recall@10", "personalization@10"]


def evaluate_partition(truth, lists):
    return evaluate_lists(pq.read_table(lists), pq.read_table(truth), metrics=METRICS)


def evaluate_partitions(truth, lists):
    names = sorted(path.name for path in truth.iterdir() if path.is_dir())
    task = delayed(evaluate_partition)
    return Evaluation.concat(Parallel()(task(truth / n, lists / n) for n in names))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("truth", type=Path, help="user and item columns")
    parser.add_argument("lists", type=Path, help="user, item and rank columns")
    parser.add_argument("--scheduler", help="by default, start a local cluster")
    args = parser.parse_args()
    with Client(args.scheduler), parallel_config("dask"):
        print(evaluate_partitions(args.truth.resolve(), args.lists.resolve()))
