"""Time evaluate_scores on a CUDA tensor against torch.topk.

This file stands alone: it needs only torch and sklearn-receval[array-api]. It prints
its result as JSON; ``python -m benchmarks`` includes it where there is a GPU.
"""

import json
import time
from functools import partial

import numpy as np
import torch
from scipy import sparse

from sklearn_receval import evaluate_scores

K, N_TARGETS = 10, 10


def make_inputs(n_users, n_items):
    """Return random scores, and targets that are lifted so that some are hits."""
    torch.manual_seed(0)
    scores = torch.randn(n_users, n_items, device="cuda")
    rng = np.random.default_rng(0)
    items = np.concatenate(
        [rng.choice(n_items, N_TARGETS, replace=False) for _ in range(n_users)]
    )
    users = np.arange(n_users).repeat(N_TARGETS)
    scores[torch.from_numpy(users), torch.from_numpy(items)] += 3
    return sparse.csr_array((np.ones(len(users)), (users, items)), scores.shape), scores


def measure(run, repeats=20):
    """Return the result, best time and peak GPU memory of `run` after a warm-up."""
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    result, times = run(), []
    memory = (torch.cuda.max_memory_allocated() - before) / 1e6
    for _ in range(repeats):
        torch.cuda.synchronize()
        start = time.perf_counter()
        run()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return result, {"seconds": min(times), "memory_mb": memory}


def run_job(quick=False):
    test, scores = make_inputs(*((256, 5000) if quick else (4096, 100_000)))
    specs = ["precision@10", "recall@10", "map@10", "ndcg@10", "mrr@10"]
    result, ours = measure(partial(evaluate_scores, test, scores, metrics=specs))
    top, theirs = measure(lambda: torch.topk(scores, K).indices.cpu().numpy())

    hits = test[np.arange(len(top))[:, None], top.copy()].toarray()
    values = {
        "precision@10": float(hits.mean()),
        "mrr@10": float((hits / np.arange(1, K + 1)).max(axis=1).mean()),
    }
    theirs |= {
        "name": "torch.topk",
        "rival": True,
        "note": "top 10 only, no metrics",
        "values": values,
        "disagreements": [
            f"{spec} is {value!r}, ours is {result.scores[spec]!r}"
            for spec, value in values.items()
            if not abs(value - result.scores[spec]) <= 1e-4
        ],
    }
    return {
        "job": "gpu",
        "title": f"Top-10 metrics on {torch.cuda.get_device_name()}, 4096 x 100k",
        "target": 1,
        "against_ourselves": False,
        "ours": ours | {"values": result.scores},
        "others": [theirs],
    }


if __name__ == "__main__":
    if not torch.cuda.is_available():
        raise SystemExit("torch finds no GPU.")
    job = run_job()
    print(json.dumps(job, indent=1))
    if job["others"][0]["disagreements"]:
        raise SystemExit("The values disagree.")
