"""Show how time and peak memory grow with ten times the users.

Run ``python -m benchmarks.scaling``. It fails if memory passes the bound.
"""

import argparse
from functools import partial

import numpy as np
from scipy import sparse

from benchmarks.contenders.ranking import ours_dense, ours_factors
from benchmarks.inputs import cached
from benchmarks.processes import measure

MEMORY_BOUND_MB = 500


def factors(data, times, tied=False):
    """Repeat each user `times` times. Equal item factors make all scores tie."""
    items = data["item_factors"]
    return ours_factors(
        {
            "train": sparse.vstack([data["train"]] * times),
            "test": sparse.vstack([data["test"]] * times),
            "user_factors": np.vstack([data["user_factors"]] * times),
            "item_factors": np.ones_like(items) if tied else items,
        }
    )


tied_factors = partial(factors, tied=True)


def tied_scores(data, times):
    test = sparse.vstack([data["test"]] * times)
    return ours_dense({"test": test, "scores": np.ones(test.shape, "float32")})


# The title, the function and its share of the benchmark's users at 1x.
CASES = [
    ("ALS factors", "factors", 1.0),
    ("factors, all scores tied", "tied_factors", 0.2),
    ("dense scores, all tied", "tied_scores", 0.05),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small inputs")
    folder = cached("als", parser.parse_args().quick)
    n_users, peaks = len(np.load(folder / "user_factors.npy")), []
    print("| input | users | seconds | against 1x | MB above the inputs |")
    print("|---|--:|--:|--:|--:|")
    for title, function, share in CASES:
        run = partial(measure, f"benchmarks.scaling:{function}", folder, share=share)
        results = {times: run(repeats=3, times=times) for times in (1, 10)}
        for times, result in results.items():
            seconds, memory = result["seconds"], result["memory_mb"]
            print(
                f"| {title} | {round(n_users * share) * times:,} | {seconds:.3f} "
                f"| {seconds / results[1]['seconds']:.1f}x | {memory:.0f} |",
                flush=True,
            )
            peaks.append(memory)
    if max(peaks) > MEMORY_BOUND_MB:
        raise SystemExit(
            f"{max(peaks):.0f} MB is over the bound, {MEMORY_BOUND_MB} MB."
        )


if __name__ == "__main__":
    main()
