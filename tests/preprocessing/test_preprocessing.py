import json
from collections import Counter
from datetime import UTC, datetime, timedelta
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sklearn_receval.preprocessing import _k_core, describe, k_core, sessionize
from tests.data.tables import FRAMES, KINDS, make_table, rows_of

kinds = st.sampled_from([*KINDS, "tuples"])
logs = st.lists(
    st.tuples(st.integers(0, 7), st.sampled_from("abcdefg"), st.integers(-20, 20)),
    min_size=1,
    max_size=50,
)


def table_of(kind, rows):
    if kind == "tuples":
        return rows
    user, item, time = map(list, zip(*rows, strict=True))
    return make_table(kind, user=user, item=item, time=time)


def plain_core(rows, min_user, min_item):
    pairs = {row[:2] for row in rows}
    while True:
        users, items = (Counter(pair[n] for pair in pairs) for n in (0, 1))
        kept = {(u, i) for u, i in pairs if users[u] >= min_user}
        kept = {(u, i) for u, i in kept if items[i] >= min_item}
        if kept == pairs:
            return [n for n, row in enumerate(rows) if row[:2] in pairs]
        pairs = kept


@given(kinds, logs, st.integers(0, 4), st.integers(0, 4), st.sampled_from([0, 2, 99]))
def test_k_core_equals_a_plain_loop(kind, rows, min_user, min_item, few):
    X, y = table_of(kind, rows), list(range(len(rows)))
    with mock.patch.object(_k_core, "_FEW", few):
        X_core, y_core = k_core(X, y, min_user=min_user, min_item=min_item)
    assert y_core == plain_core(rows, min_user, min_item)
    assert type(X_core) is type(X)
    assert rows_of(X_core) == [list(rows[n]) for n in y_core]


def test_a_long_chain_peels_down_to_its_anchor():
    anchor = [[0, 0], [0, 1], [1, 0], [1, 1]]
    steps = np.arange(100_000)
    chain = np.column_stack([2 + steps // 2, 1 + (steps + 1) // 2])
    assert k_core(np.vstack([chain, anchor]), min_user=2, min_item=2).tolist() == anchor


def test_k_core_keeps_pandas_labels():
    X = pd.DataFrame({"who": [1, 2, 1], "what": [5, 5, 6]}, index=["x", "y", "x"])
    y = pd.Series([3, 4, 5], index=X.index, name="stars")
    X_core, y_core = k_core(X, y, min_user=2, min_item=1, user_col="who", item_col=1)
    pd.testing.assert_frame_equal(X_core, X.loc["x"])
    pd.testing.assert_series_equal(y_core, y.loc["x"])


@pytest.mark.parametrize("kind", KINDS)
def test_an_empty_core_is_its_own_core(kind):
    assert len(k_core(k_core(table_of(kind, [(1, "a", 0)])))) == 0


@pytest.mark.parametrize("function", [k_core, describe])
@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1], "y has 1 values for 2 rows"),
        ([1, None], "missing value in row 1"),
        (pd.Series([1, 2], index=[1, 0]), "in another order"),
    ],
)
def test_y_is_checked(function, y, message):
    with pytest.raises(ValueError, match=message):
        function(pd.DataFrame({"user": [1, 2], "item": [1, 2]}), y)


def test_a_minimum_is_a_count():
    with pytest.raises(ValueError, match="min_item must be an integer"):
        k_core([(1, 2)], min_item=0.5)


@given(kinds, logs, st.integers(0, 9), st.booleans())
def test_sessions_equal_a_plain_loop(kind, rows, gap, as_dates):
    numbers, number, before = {}, -1, (None, None)
    for user, time in sorted((row[0], row[2]) for row in rows):
        number += user != before[0] or time - before[1] > gap
        numbers[user, time], before = number, (user, time)
    expected = [numbers[user, time] for user, _, time in rows]
    if as_dates:
        start = datetime(2024, 1, 1)
        rows = [(u, i, start + timedelta(minutes=time)) for u, i, time in rows]
        gap = f"{gap}min"
    assert sessionize(table_of(kind, rows), gap, time_col=2).tolist() == expected


@pytest.mark.parametrize("per_second", [1, 1.0, 10**3, 10**6, 10**9])
def test_a_pause_of_just_the_gap_ends_no_session(per_second):
    start, gap = 1_700_000_000 * per_second, 1800 * per_second
    X = [(1, start), (1, start + gap), (1, start + 2 * gap + 1)]
    assert sessionize(X, time_col=1).tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("time", "gap", "message"),
    [
        ("2024-01-31", 30, "has no unit"),
        ("2024-01-31", "soon", "not a duration"),
        (5, -1, "at least 0"),
        (20240131, "30min", "look like dates"),
    ],
)
def test_a_gap_must_suit_the_times(time, gap, message):
    with pytest.raises(ValueError, match=message):
        sessionize([(1, time)], gap, time_col=1)


@given(kinds, logs)
def test_describe_equals_plain_counts(kind, rows):
    users, items, times = zip(*rows, strict=True)
    facts = describe(table_of(kind, rows), np.array(times) / 2, time_col=2)
    assert json.loads(json.dumps(facts)) == {
        "rows": len(rows),
        "users": len(set(users)),
        "items": len(set(items)),
        "ratings": [min(times) / 2, max(times) / 2],
        "times": [min(times), max(times)],
    }


@pytest.mark.parametrize("kind", FRAMES)
@pytest.mark.parametrize("zone", [None, UTC])
def test_describe_writes_dates_as_text(kind, zone):
    times = [datetime(2024, month, 1, 9, 30, tzinfo=zone) for month in (3, 1)]
    facts = describe(make_table(kind, user=[1, 1], item=[1, 2], seen=times))
    assert facts["times"] == [str(times[1]), str(times[0])]
    assert "ratings" not in facts
