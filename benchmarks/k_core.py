"""Time `k_core` on 10 million rows, beside RePlay and a pandas loop.

Run ``python -m benchmarks.k_core``. It fails if the rows that remain differ. RecTools
has no such filter. The peers count rows, so no pair repeats here.
"""

import argparse
import tempfile
from functools import partial

import numpy as np

from benchmarks.processes import disagreements, measure


def long_tail(n_rows):
    """Many rare users and items, in no order."""
    rng, n_users, n_items = np.random.default_rng(0), n_rows // 10, n_rows // 20
    users = (n_users * rng.random(n_rows + n_rows // 20) ** 2).astype(np.int64)
    items = (n_items * rng.random(len(users)) ** 3).astype(np.int64)
    pairs = rng.permutation(np.unique(users * n_items + items))[:n_rows]
    return np.divmod(pairs, n_items), 5


def chain(n_rows):
    """One path of users and items, which loses only its ends in each round."""
    row = np.arange(n_rows)
    return (row // 2, (row + 1) // 2), 2


def pandas_loop(log, k):
    while True:
        n_rows = len(log)
        for name in "user_id", "item_id":
            counts = log[name].value_counts(sort=False)
            log = log[~log[name].isin(counts.index[counts < k])]
        if len(log) == n_rows:
            return log


def contender(_, tool, library, shape, n_rows):
    (users, items), k = {"long tail": long_tail, "chain": chain}[shape](n_rows)
    columns = {"user_id": users, "item_id": items, "row": np.arange(len(users))}
    log = __import__(library).DataFrame(columns)
    if tool == "ours":
        from sklearn_receval.preprocessing import k_core

        run = partial(k_core, log, min_user=k, min_item=k)
    elif tool == "RePlay":
        from replay.preprocessing.filters import InteractionEntriesFilter

        core = InteractionEntriesFilter(min_inter_per_user=k, min_inter_per_item=k)
        run = partial(core.transform, log)
    else:
        run = partial(pandas_loop, log, k)
    return run, lambda core: {"rows": len(core), "checksum": core["row"].sum()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small inputs")
    n_rows = 100_000 if parser.parse_args().quick else 10_000_000
    ours = [("ours", "pandas"), ("ours", "polars")]
    # On pandas, RePlay makes a Python call for each user, and takes minutes.
    everyone = [*ours, ("RePlay", "polars"), ("loop", "pandas")]
    print("| input | rows | tool | table | seconds | rows left |")
    print("|---|--:|---|---|--:|--:|")
    # The peers' time on a chain grows with the square of its length.
    for shape, size, tools in [
        ("long tail", n_rows, everyone),
        ("chain", n_rows // 2000, everyone),
        ("chain", n_rows, ours[:1]),
    ]:
        expected = None
        for tool, library in tools:
            case = {"tool": tool, "library": library, "shape": shape, "n_rows": size}
            with tempfile.TemporaryDirectory() as no_input:
                result = measure(
                    "benchmarks.k_core:contender",
                    no_input,
                    environment="replay" if tool == "RePlay" else None,
                    repeats=2,
                    **case,
                )
            expected = expected or result["values"]
            if wrong := disagreements(expected, result["values"], 0):
                raise SystemExit(f"{tool} on {library}: {wrong}")
            print(
                f"| {shape} | {size:,} | {tool} | {library} | {result['seconds']:.3f} "
                f"| {result['values']['rows']:,.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
