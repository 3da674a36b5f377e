import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score

from sklearn_receval.datasets import make_interactions


@given(st.integers(1, 12), st.integers(1, 12), st.integers(1, 144), st.integers(0, 9))
def test_any_density_gives_distinct_pairs(n_users, n_items, n_rows, seed):
    n_rows = min(n_rows, n_users * n_items)
    X, y = make_interactions(n_users, n_items, n_rows, random_state=seed)
    assert X.dtype == np.int64
    assert len(np.unique(X[:, :2], axis=0)) == len(X) == len(y) == n_rows
    assert set(X[:, 1]) <= set(range(n_items))
    if n_rows >= n_users:
        assert set(X[:, 0]) == set(range(n_users))
    assert set(y) <= {1, 2, 3, 4, 5}


def test_repeats():
    X, _ = make_interactions(3, 2, 50, allow_repeats=True)
    assert len(X) == 50
    with pytest.raises(ValueError, match="n_interactions=7 exceeds the 6 pairs"):
        make_interactions(3, 2, 7)


@pytest.mark.parametrize("name", ["n_users", "n_items", "n_interactions", "n_tastes"])
def test_sizes_are_checked(name):
    with pytest.raises(ValueError, match=f"{name} must be an integer of at least 1"):
        make_interactions(**{name: 0})


def test_seeds_and_frames():
    X, y = make_interactions()
    frame, series = make_interactions(as_frame=True)
    assert list(frame.columns) == ["user_id", "item_id", "timestamp"]
    assert np.array_equal(frame, X)
    assert np.array_equal(series, y)
    assert not np.array_equal(make_interactions(random_state=1)[0], X)


def test_long_tails_and_a_year_of_activity():
    users, items, times = make_interactions()[0].T
    for ids in (users, items):
        counts = np.sort(np.bincount(ids))[::-1]
        assert counts[: len(counts) // 10].sum() > 0.3 * len(ids)
    assert (np.diff(times) >= 0).all()
    days = times[[0, -1]].astype("M8[s]").astype("M8[D]").astype(str)
    assert days.tolist() == ["2024-01-01", "2024-12-30"]
    assert len(set(users[:7500]) & set(users[-7500:])) > 750


def test_better_models_score_better():
    X, y = make_interactions()
    users, items, _ = X.T
    past, future = slice(24_000), slice(24_000, None)
    train, test = np.zeros((2, 1000, 500))
    train[users[past], items[past]] = test[users[future], items[future]] = 1
    factors = np.linalg.svd(train, full_matrices=False)[2][:16]
    noise = np.random.default_rng(0).random(train.shape)
    random, popular, tastes = (
        ndcg_score(test, scores - 1e6 * train, k=10, ignore_ties=True)
        for scores in (noise, train.sum(axis=0), train @ factors.T @ factors)
    )
    assert 2 * random < popular < tastes / 1.5

    errors = y - y[past].mean()
    for ids in (items, users):
        before = errors[future].std()
        sums = np.bincount(ids[past], errors[past], 1000)
        errors -= (sums / (np.bincount(ids[past], minlength=1000) + 5))[ids]
        assert errors[future].std() < 0.95 * before
