import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from sklearn_receval._splitters import (
    ColdItemSplit,
    ColdUserSplit,
    PerUserHoldout,
    PerUserKFold,
)
from tests.splitters.folds import PAIRS, SEEDS, folds, grid, items_of


@given(PAIRS, st.sampled_from([1, 2, 100, 0.2, 0.5, 0.9]), st.integers(0, 3), SEEDS)
def test_holdout_against_brute_force(pairs, size, min_train, seed):
    cv = PerUserHoldout(2, test_size=size, min_train=min_train, random_state=seed)
    sizes = Counter(user for user, _ in set(pairs))
    wanted = {}
    for user, n in sizes.items():
        h = size if size >= 1 else math.ceil(Fraction(str(size)) * n)
        wanted[user] = max(min(h, n - min_train), 0)
    if not any(wanted.values()) or wanted == sizes:
        cause = "train on: it tests all" if wanted == sizes else "test: no user has"
        with pytest.raises(ValueError, match=f"has nothing to {cause}"):
            folds(cv, pairs)
        return
    for train, test in folds(cv, pairs):
        assert sorted(train + test) == list(range(len(pairs)))
        assert not {pairs[row] for row in train} & {pairs[row] for row in test}
        assert {user: len(items_of(pairs, test, user)) for user in sizes} == wanted


@pytest.mark.parametrize(
    ("share", "n", "tested"),
    [
        (0.2, 15, 3),
        (0.2, 16, 4),
        (0.07, 100, 7),
        (1 - 0.7, 10, 3),
        (5 / 6, 6, 5),
        (np.float32(0.2), 15, 3),
        (0.2000001, 15, 4),
        (1e-6, 15, 1),
    ],
)
def test_shares_round_up_without_float_error(share, n, tested):
    assert len(folds(PerUserHoldout(1, test_size=share), grid(1, n))[0][1]) == tested


def test_holdout_defaults():
    X = np.vstack([grid(1, 20), [[1, 0], [2, 0], [2, 1]]])
    found = folds(PerUserHoldout(random_state=0), X)
    assert all(X[test, 0].tolist() == [0, 0, 0, 0, 2] for _, test in found)
    assert len({tuple(test) for _, test in found}) == 5


@given(PAIRS, st.integers(2, 5), SEEDS)
def test_k_fold_against_brute_force(pairs, n_splits, seed):
    cv = PerUserKFold(n_splits, random_state=seed)
    sizes = Counter(user for user, _ in set(pairs))
    rows = [row for row, (user, _) in enumerate(pairs) if sizes[user] > 1]
    if (total := len({pairs[row] for row in rows})) < n_splits:
        with pytest.raises(ValueError, match=f"its {n_splits} folds.* {total} in all"):
            folds(cv, pairs)
        return
    found = folds(cv, pairs)
    assert sorted(row for _, test in found for row in test) == rows
    for train, test in found:
        assert sorted(train + test) == list(range(len(pairs)))
        assert not {pairs[row] for row in train} & {pairs[row] for row in test}
    assert np.ptp([len({pairs[row] for row in test}) for _, test in found]) <= 1
    for user in sizes:
        assert np.ptp([len(items_of(pairs, test, user)) for _, test in found]) <= 1


@pytest.mark.parametrize("cv", [PerUserHoldout, PerUserKFold])
def test_a_repeated_pair_stays_together(cv):
    X = [["u", item] for item in "abac"]
    found = [f for seed in range(5) for f in folds(cv(3, random_state=seed), X)]
    assert {tuple(test) for _, test in found} == {(0, 2), (1,), (3,)}


@pytest.mark.parametrize(
    "cv",
    [PerUserHoldout(test_size=2, random_state=0), PerUserKFold(3, random_state=0)],
)
def test_every_pair_of_items_is_as_likely_and_row_order_is_moot(cv):
    X = grid(30_000, 6)
    test = next(cv.split(X))[1]
    first, second = X[test, 1].reshape(-1, 2).T
    counts = np.unique(first * 6 + second, return_counts=True)[1]
    assert len(counts) == 15
    assert stats.chisquare(counts).pvalue > 0.001
    assert np.array_equal(X[::-1][next(cv.split(X[::-1]))[1]], X[test][::-1])


@pytest.mark.parametrize("n", [70_000, 2**21 + 100])
def test_more_users_than_32_bits_or_a_float_can_pair_with_items(n):
    X = np.column_stack([np.arange(2 * n) // 2, np.arange(2 * n)])
    test = next(PerUserHoldout().split(X))[1]
    assert np.array_equal(X[test, 0], np.arange(n))


@pytest.mark.parametrize(("cls", "column"), [(ColdUserSplit, 0), (ColdItemSplit, 1)])
@given(pairs=PAIRS, n_splits=st.integers(2, 4), seed=SEEDS)
def test_cold_splits_against_brute_force(cls, column, pairs, n_splits, seed):
    cv = cls(n_splits, random_state=seed)
    ids = [pair[column] for pair in pairs]
    if len(set(ids)) < n_splits:
        role = ["user", "item"][column]
        with pytest.raises(ValueError, match=f"different {role}.* has {len(set(ids))}"):
            folds(cv, pairs)
        return
    tested = []
    for train, test in folds(cv, pairs):
        tested.append({ids[row] for row in test})
        assert test == [row for row, i in enumerate(ids) if i in tested[-1]]
        assert train == [row for row, i in enumerate(ids) if i not in tested[-1]]
    assert sorted(i for fold in tested for i in fold) == sorted(set(ids))
    assert np.ptp(list(map(len, tested))) <= 1


def test_more_folds_than_a_byte_holds():
    found = folds(ColdUserSplit(300), grid(300, 1))
    assert sorted(test for _, test in found) == [[row] for row in range(300)]


@pytest.mark.parametrize("cls", [PerUserKFold, ColdUserSplit, ColdItemSplit])
def test_one_fold_is_too_few(cls):
    with pytest.raises(ValueError, match="n_splits must be an integer of at least 2"):
        cls(1)
