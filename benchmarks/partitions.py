"""Lists larger than all workers' memory, on a local Dask cluster that loses a worker.

python -m benchmarks.partitions
"""

import os
import signal
import tempfile
import threading
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client

from sklearn_receval import evaluate_lists

N_USERS, N_ITEMS, K, N_FILES = 600_000, 50_021, 100, 100
N_WORKERS, MEMORY_LIMIT = 2, 1200e6
SPECS = ["ndcg@10", "recall@100", "novelty@10", "coverage@10"]


def rows_at(ranks):
    """Each user's items at some ranks. Steps through a prime never repeat an item."""
    users, ranks = (a.ravel() for a in np.meshgrid(np.arange(N_USERS), ranks))
    items = (users**2 + (1 + users % 999) * ranks) % N_ITEMS
    return pd.DataFrame({"user_id": users, "item_id": items, "rank": ranks})


def write_tables(folder):
    """Each file of the lists has one rank of all users, so all rows must move."""
    rng = np.random.default_rng(0)
    for name in "lists", "test", "train":
        (folder / name).mkdir()
    for number, ranks in enumerate(np.split(np.arange(1, K + 1), N_FILES)):
        rows = rows_at(ranks)
        rows.assign(score=-1.0 * rows["rank"]).to_parquet(
            folder / "lists" / f"{number}.parquet"
        )
        side = rng.choice(["test", "train", ""], len(rows), p=[0.02, 0.05, 0.93])
        for name in "test", "train":
            own = rows.loc[side == name, ["user_id", "item_id"]]
            own.to_parquet(folder / name / f"{number}.parquet", index=False)


def evaluate(read, folder):
    lists, test, train = (read(folder / name) for name in ("lists", "test", "train"))
    start = time.perf_counter()
    result = evaluate_lists(lists, test, train=train, metrics=SPECS)
    return result, time.perf_counter() - start


def on_cluster(folder, kill_after=None):
    options = {"threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=N_WORKERS, memory_limit=MEMORY_LIMIT, **options) as client:
        pids = client.run(os.getpid)
        if kill_after is not None:
            victim = next(iter(pids.values()))
            threading.Timer(kill_after, os.kill, [victim, signal.SIGKILL]).start()
        result, seconds = evaluate(dd.read_parquet, folder)
        n_lost = len(set(pids.values()) - set(client.run(os.getpid).values()))
    return result, seconds, n_lost


def main():
    with tempfile.TemporaryDirectory() as name:
        write_tables(folder := Path(name))
        print(
            f"{N_USERS * K:,} list rows, {32 * N_USERS * K / 1e6:,.0f} MB; "
            f"{N_WORKERS} workers of {MEMORY_LIMIT / 1e6:.0f} MB"
        )
        expected, seconds = evaluate(pd.read_parquet, folder)
        print(f"in memory, once read   {seconds:6.1f} s")
        kill_after = None
        for title in "on the cluster", "with a worker killed":
            result, seconds, n_lost = on_cluster(folder, kill_after)
            print(f"{title:22} {seconds:6.1f} s, workers lost: {n_lost}")
            if (result.scores, result.counts) != (expected.scores, expected.counts):
                raise SystemExit(f"The results differ:\n{result}\n{expected}")
            kill_after = seconds / 2
    print("All values agree.")


if __name__ == "__main__":
    main()
