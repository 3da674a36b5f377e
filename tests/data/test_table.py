import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from sklearn_receval._data.table import Table
from tests.data.tables import FRAMES, KINDS, make_table, rows_of

NAMES = {
    "user": "user User_ID uid CustomerId household_id member_id visitor_id query_id",
    "item": "item itemId IID movieId product_id SKU doc_id",
    "time": "time Timestamp date_time DATE ts",
}


@pytest.mark.parametrize("kind", FRAMES)
@pytest.mark.parametrize("role", NAMES)
def test_columns_are_found_by_name(kind, role):
    for name in [*NAMES[role].split(), f" {role.upper()} "]:
        assert Table(make_table(kind, other=[1], **{name: [2]})).require(role) == name


@pytest.mark.parametrize("kind", FRAMES)
def test_no_match_or_two_lists_the_columns(kind):
    table = Table(make_table(kind, user=[1], uid=[2], what=[3]))
    with pytest.raises(ValueError, match=r"several possible user.*\['user', 'uid'\]"):
        table.require("user")
    with pytest.raises(ValueError, match=r"no item column among \['user', 'uid', 'wh"):
        table.require("item")


@pytest.mark.parametrize("kind", FRAMES)
def test_keys_override(kind):
    X = make_table(kind, user=[1], Who=[2], film=[3])
    for key in ("Who", "who", 1, -2, np.int64(1)):
        assert Table(X, user_col=key).users.ids.tolist() == [2]
    for key in ("whom", 3, -4, True, 1.0):
        with pytest.raises(ValueError, match=f"user_col={key!r} is not a column"):
            Table(X, user_col=key).require("user")
    with pytest.raises(ValueError, match="can't be both the user and the item"):
        Table(X, item_col="user").require("user")


def test_an_array_has_user_and_item_but_no_time():
    table = Table(np.array([[7, 8, 9]]))
    assert (table.users.ids.tolist(), table.items.ids.tolist()) == ([7], [8])
    with pytest.raises(ValueError, match="time_col=<position>"):
        table.require("time")


@pytest.mark.parametrize("kind", KINDS)
def test_take_keeps_the_type(kind):
    X = make_table(kind, user=["a", "b", "c"], item=[2**53 + 1, 2, 3])
    taken = Table(X).take(np.array([2, 0]))
    assert type(taken) is type(X)
    assert rows_of(taken) == [["c", 3], ["a", 2**53 + 1]]


def test_rows_are_addressed_by_position():
    X = pd.DataFrame({"user": [5, 6, 7]}, index=[1, 1, 0])
    assert Table(X).subset(np.array([0])).users.ids.tolist() == [5]


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (sparse.eye_array(2), TypeError, "sparse matrix.*from_sparse"),
        (pl.LazyFrame({"user": [1]}), TypeError, "collect it"),
        (np.arange(3), ValueError, r"ndarray of shape \(3,\)"),
        ("ratings.csv", ValueError, "got str"),
    ],
)
def test_what_is_no_table(X, error, message):
    with pytest.raises(error, match=message):
        Table(X)


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pl.Series])
def test_y_and_weights(wrap):
    table = Table(np.zeros((2, 2)))
    assert table.read_y(wrap([1, 0])).tolist() == [1.0, 0.0]
    for read, values, message in [
        (table.read_y, [1.0], "y has 1 values for 2 rows"),
        (table.read_y, [1.0, np.nan], "y has a missing value in row 1"),
        (table.read_y, [1.0, np.inf], "y is inf in row 1"),
        (table.read_y, ["a", "b"], "y must hold numbers"),
        (table.read_weights, [1, -1], "is -1.0 in row 1"),
        (table.read_weights, [0, 0], "zero in every row"),
    ]:
        with pytest.raises(ValueError, match=message):
            read(wrap(values))
