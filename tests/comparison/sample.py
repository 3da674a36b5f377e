"""The comparison in `format_1.zip`, which has every kind of content."""

import numpy as np
import pandas as pd

from sklearn_receval import LeaveLastOut, baselines, cross_compare

ROW = np.arange(240)
LOG = pd.DataFrame(
    {
        "user": [f"üser {n}" for n in ROW % 20],
        "item": (ROW // 20 * (1 + ROW % 20 % 3) + ROW % 4) % 36,
        "time": ROW,
    }
)
SEGMENTS = {f"üser {n}": n % 2 for n in range(20)}
KEYWORDS = {
    "cv": LeaveLastOut(n_splits=2),
    "metrics": {
        "ndcg": "ndcg@10",
        "odd": "recall(group=odd, gain=weight)@10",
        "gini": "gini(over=group)@3",
    },
    "item_groups": {item: ["even", "odd"][item % 2] for item in range(36)},
    "target_weight": np.sqrt,
}
MODELS = {
    "random": baselines.Random(catalog=range(36)),
    "popular": baselines.Popular(catalog=range(36)),
}


def make_comparison():
    return cross_compare(MODELS, LOG, n_seeds=2, baseline="popular", **KEYWORDS)
