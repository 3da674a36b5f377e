import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.model_selection import KFold

from sklearn_receval._splitters import (
    LeaveLastOut,
    PerUserHoldout,
    TemporalSplit,
    holdout_split,
)
from tests.splitters.folds import folds, grid

X = grid(3, 10)


@pytest.mark.parametrize(
    "wrap",
    [
        *[list, tuple, np.array, pl.Series, pa.array, pd.Index],
        lambda y: pd.Series(y, index=y[::-1]),
        lambda y: pd.DataFrame({"y": y}),
        lambda y: pa.chunked_array([y]),
    ],
)
def test_y_keeps_its_type_and_its_rows(wrap):
    y = wrap(list(range(30)))
    X_train, X_test, y_train, y_test = holdout_split(X, y, random_state=0)
    train, test = folds(PerUserHoldout(1, random_state=0), X)[0]
    assert type(y_train) is type(y_test) is type(y)
    assert (np.ravel(y_train).tolist(), np.ravel(y_test).tolist()) == (train, test)
    assert (X_train.tolist(), X_test.tolist()) == (X[train].tolist(), X[test].tolist())


def test_settings_complete_a_copy_of_the_splitter():
    cv = PerUserHoldout(2, test_size=1)
    found = holdout_split(X, cv=cv, random_state=3, user_col=1, item_col=0)[1]
    full = PerUserHoldout(2, test_size=1, random_state=3, user_col=1, item_col=0)
    assert found.tolist() == X[folds(full, X)[-1][1]].tolist()
    assert repr(cv) == "PerUserHoldout(n_splits=2, test_size=1)"
    late = holdout_split(X, cv=TemporalSplit(), random_state=0, time_col=1)[1]
    assert late.tolist() == [[0, 9], [1, 9], [2, 9]]
    assert len(holdout_split(X, cv=full, random_state=3)[1]) == 10
    with pytest.raises(ValueError, match="random_state=4 conflicts"):
        holdout_split(X, cv=full, random_state=4)


def test_only_the_last_fold_is_built():
    assert len(holdout_split(X, cv=PerUserHoldout(10**9))[1]) == 6


def test_a_splitter_of_scikit_learn():
    assert holdout_split(X, cv=KFold(3))[1].tolist() == X[20:].tolist()


@pytest.mark.parametrize("cv", [5, "temporal", LeaveLastOut])
def test_cv_must_be_a_splitter(cv):
    with pytest.raises(
        TypeError, match=r"cv must be a splitter such as LeaveLastOut\(\)"
    ):
        holdout_split(X, cv=cv)


def test_bad_y():
    with pytest.raises(ValueError, match=r"^y must"):
        holdout_split(X, X)
    with pytest.raises(ValueError, match="y has 2 values for 30 rows"):
        holdout_split(X, [1, 2])
    with pytest.raises(ValueError, match="y has a missing value in row 29"):
        holdout_split(X, [1] * 29 + [None])


@pytest.mark.parametrize("cv", [None, TemporalSplit(time_col=1), KFold(3)])
def test_arguments_that_the_splitter_does_not_read_are_checked(cv):
    table = pd.DataFrame(X, columns=["user", "item"])
    with pytest.raises(ValueError, match="item_col='nope' is not a column"):
        holdout_split(table, cv=cv, item_col="nope")
    with pytest.raises(ValueError, match="y has the labels of X in another order"):
        holdout_split(table, table["item"][::-1], cv=cv)


def test_a_time_column_does_not_make_the_default_split_temporal():
    with pytest.raises(ValueError, match=r"time_col=2 has no effect.*TemporalSplit"):
        holdout_split(np.c_[X, range(30)], time_col=2)
