"""Steps before a recommender can't change who is scored, or on what."""

import pytest
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder

from sklearn_receval import ColdUserSplit, LeaveLastOut, evaluate, holdout_split
from sklearn_receval.baselines import ItemKNN, Popular
from sklearn_receval.datasets import make_interactions

X, _ = make_interactions(60, 40, 900, as_frame=True)
TRAIN, TEST = holdout_split(X, random_state=0)
SPEC = "ndcg@10"


def behind(function):
    return make_pipeline(FunctionTransformer(function), ItemKNN()).fit(TRAIN)


def negate(column):
    return lambda table: table.assign(**{column: -table[column]})


def test_renamed_users_are_reported_as_they_came():
    expected = evaluate(ItemKNN().fit(TRAIN), TEST, metrics=SPEC)
    result = evaluate(behind(negate("user_id")), TEST, metrics=SPEC)
    assert result.users.tolist() == expected.users.tolist()
    assert result.per_user[SPEC] == pytest.approx(expected.per_user[SPEC])


def test_one_code_for_all_unknown_ids_is_refused():
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    encode = make_column_transformer(
        (encoder, ["user_id", "item_id"]), verbose_feature_names_out=False
    ).set_output(transform="pandas")
    train, test = holdout_split(X, cv=ColdUserSplit(random_state=0))
    with pytest.raises(
        ValueError, match=r"users \d+ and \d+ into the one unknown id -1"
    ):
        evaluate(make_pipeline(encode, Popular()).fit(train), test, metrics=SPEC)


def test_spellings_of_known_ids_may_merge():
    def households(table):
        return table.assign(user_id=table["user_id"] // 2)

    keywords = {"metrics": SPEC, "exclude_seen": True}
    expected = evaluate(ItemKNN().fit(households(TRAIN)), households(TEST), **keywords)
    assert evaluate(behind(households), TEST, **keywords).scores == expected.scores


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda t: t[t["user_id"] > 5], r"turn \d+ test rows into \d+"),
        (lambda t: t.sort_values("user_id"), "reorder the test rows"),
        (lambda t: negate("user_id")(t[::-1]), "reorder the test rows"),
    ],
)
def test_dropping_or_reordering_rows_is_refused(step, message):
    with pytest.raises(ValueError, match=message):
        evaluate(behind(step), TEST, metrics=SPEC)


@pytest.mark.parametrize(
    ("changed", "keywords"),
    [
        ("item_id", {"candidates": [1, 2, 3]}),
        ("item_id", {"candidates": lambda X: X[["item_id"]].drop_duplicates()}),
        ("user_id", {"candidates": TEST[["user_id", "item_id"]]}),
        ("item_id", {"item_features": X.drop_duplicates("item_id").iloc[:, 1:]}),
    ],
)
def test_raw_ids_are_never_matched_against_changed_ones(changed, keywords):
    with pytest.raises(ValueError, match=f"change the {changed[:4]} ids"):
        evaluate(behind(negate(changed)), TEST, metrics=SPEC, **keywords)


@pytest.mark.parametrize(
    ("changed", "candidates"), [("user_id", list(range(35))), ("item_id", X)]
)
def test_candidates_that_can_be_read(changed, candidates):
    keywords = {"metrics": SPEC, "candidates": candidates}
    expected = evaluate(ItemKNN().fit(TRAIN), TEST, **keywords)
    result = evaluate(behind(negate(changed)), TEST, **keywords)
    assert result.scores == pytest.approx(expected.scores)


def test_a_splitter_in_given_reads_the_recommenders_columns():
    train, test = (t.assign(home=t["user_id"] // 10) for t in (TRAIN, TEST))
    model = Popular(user_col="home").fit(train)
    result = evaluate(
        model, test, metrics=SPEC, given=LeaveLastOut(), exclude_seen=False
    )
    assert result.counts["targets"] == test["home"].nunique()


def test_a_search_without_a_best_estimator():
    with pytest.raises(NotFittedError, match="GridSearchCV has no best estimator"):
        evaluate(GridSearchCV(Popular(), {}), TEST, metrics=SPEC)
