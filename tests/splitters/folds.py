"""Helpers for looking at folds."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st

SEEDS = st.integers(0, 2**32)
PAIRS = st.lists(
    st.tuples(st.integers(0, 3), st.integers(0, 7)), min_size=1, max_size=30
)


def folds(cv, X):
    return [(train.tolist(), test.tolist()) for train, test in cv.split(X)]


def frame(**columns):
    return pd.DataFrame(columns)


def items_of(pairs, rows, user):
    return {pairs[row][1] for row in rows if pairs[row][0] == user}


def grid(n_users, n_items):
    return np.argwhere(np.ones((n_users, n_items)))
