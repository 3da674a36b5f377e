from datetime import datetime

import pytest
from sklearn.dummy import DummyRegressor

from sklearn_receval import evaluate
from sklearn_receval._data.table import Table
from tests.data.tables import FRAMES, make_table


def find(role, names, **keys):
    X = make_table("polars", **{name: [1] for name in names.split()})
    return Table(X, **keys).find(role)


@pytest.mark.parametrize(
    ("role", "names"),
    [
        ("user", "user_id:token item_id:token"),
        ("user", "reviewerID reviewerName"),
        ("user", "fullVisitorId"),
        ("user", "ID_CLIENT"),
        ("user", "user_id account_id"),
        ("user", "account_id request_id"),
        ("user", "query-id corpus-id"),
        ("user", "qid docno"),
        ("user", "request_id item_id category_id id"),
        ("user", "SessionId ItemId"),
        ("item", "StockCode InvoiceNo stock"),
        ("item", "asin parent_asin"),
        ("item", "parent_asin"),
        ("item", "isbn13"),
        ("item", "TRACKID track_name"),
        ("item", "product_id article_id"),
        ("item", "book_id book_category_id num_items"),
    ],
)
def test_the_first_name_plays_the_role(role, names):
    assert find(role, " ".join(names.split()[::-1])) == names.split()[0]


@pytest.mark.parametrize(
    ("role", "names"), [("item", "song artist_id"), ("user", "query_id account_id")]
)
def test_two_nouns_are_asked_about(role, names):
    with pytest.raises(ValueError, match=f"several possible {role}"):
        find(role, names)


@pytest.mark.parametrize("stand_in", ["request_id", "session_id"])
@pytest.mark.parametrize("other", ["patron_id", "deviceUUID"])
def test_nothing_stands_in_beside_an_unknown_id(stand_in, other):
    assert find("user", f"{stand_in} item {other}") is None
    assert find("user", f"{stand_in} item {other}", query_col=stand_in) is None


DAY, UNIX = [datetime(2024, 1, 31)], [1_700_000_000]


@pytest.mark.parametrize("kind", FRAMES)
@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"unixReviewTime": UNIX, "reviewTime": ["09 13, 2009"]}, "unixReviewTime"),
        ({"created_at": ["2024-01-31"], "birth_date": ["1990-01-31"]}, "created_at"),
        ({"watch_time": [35], "seen": DAY}, "seen"),
        ({"updated_ts": UNIX, "seen": DAY}, "seen"),
        ({"time": UNIX, "seen": DAY}, "time"),
        ({"time": [35], "release_date": DAY}, "time"),
        ({"watch_time": [35], "phone": UNIX}, None),
    ],
)
def test_values_help_to_find_the_time(kind, columns, expected):
    assert Table(make_table(kind, **columns)).find("time") == expected


@pytest.mark.parametrize(
    "columns",
    [{"time": [35], "created_at": DAY}, {"event_ts": UNIX, "release_date": DAY}],
)
def test_two_times_are_asked_about(columns):
    with pytest.raises(ValueError, match="several possible time"):
        Table(make_table("pandas", **columns)).find("time")


def test_a_feature_of_a_bare_estimator_is_no_item():
    X, y = make_table("pandas", user=[1] * 4, artist=[7, 7, 7, 8]), [1, 0, 0, 0]
    model = DummyRegressor().fit(X, y)
    result = evaluate(model, X, y, metrics="hr@1", candidates="test")
    assert result.scores["hr@1"] == pytest.approx(1 / 4)
