"""What holds for every splitter; an exported one is covered by default."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    cross_validate,
    learning_curve,
)

from sklearn_receval import _splitters
from sklearn_receval._splitters import holdout_split
from sklearn_receval.datasets import make_interactions
from tests.data.tables import FRAMES, KINDS, make_table, rows_of
from tests.splitters.folds import folds

CLASSES = {n: c for n, c in vars(_splitters).items() if isinstance(c, type)}
CASES = [
    *((name, {}) for name in CLASSES),
    ("LeaveLastOut", {"n_last": 2, "n_splits": 3, "ties": "random"}),
    ("LeaveLastOut", {"basket_col": 2}),
    ("TemporalSplit", {"test_size": "30D", "gap": 5, "max_train_size": 0.5}),
    ("TemporalSplit", {"basket_col": 2}),
    ("TemporalSplit", {"cutoffs": ["2024-06-01", "2024-09-01"]}),
]
X, Y = make_interactions(30, 25, 400, allow_repeats=True)
X[:, 2] -= X[:, 2] % (7 * 86400)
COLUMNS = dict(zip(["user", "item", "time"], X.T.tolist(), strict=True))


@pytest.fixture(params=CASES, ids=str)
def make(request):
    """Build the splitter, passing on those settings that it takes."""
    name, own = request.param
    taken = inspect.signature(CLASSES[name]).parameters

    def build(**settings):
        settings = {"random_state": 0, "time_col": 2, **own, **settings}
        return CLASSES[name](**{k: v for k, v in settings.items() if k in taken})

    return build


@pytest.mark.parametrize("step", [1, -1])
def test_folds_are_sorted_disjoint_positions(make, step):
    cv = make()
    found = list(cv.split(X[::step], Y, groups=X[::step, 0]))
    assert len(found) == cv.get_n_splits() == cv.get_n_splits(X, Y, X[:, 0])
    for train, test in found:
        assert not set(train) & set(test)
        for rows in (train, test):
            assert rows.dtype == np.intp
            assert len(rows)
            assert rows.tolist() == sorted(set(rows) & set(range(len(X))))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rename", [int, "id{:03}".format, lambda i: 2**53 + i * 10**9])
def test_all_tables_give_the_same_folds(make, kind, rename):
    renamed = {name: list(map(rename, COLUMNS[name])) for name in ("user", "item")}
    table = make_table(kind, **COLUMNS | renamed)
    before = rows_of(table)
    assert folds(make(), table) == folds(make(), X)
    assert rows_of(table) == before


def test_categories_datetimes_and_labels_change_nothing(make):
    table = pd.DataFrame(COLUMNS, index=X[:, 0])
    table["time"] = pd.to_datetime(table["time"], unit="s").dt.as_unit("ns")
    for name in ("user", "item"):
        table[name] = pd.Categorical(table[name], categories=range(99, -1, -1))
    assert folds(make(time_col=None), table) == folds(make(), X)


def test_a_read_only_strided_array(make):
    view = np.repeat(X, 2, axis=1)[:, ::2]
    view.flags.writeable = False
    assert folds(make(), view) == folds(make(), X)


@pytest.mark.parametrize("kind", FRAMES)
def test_columns_can_be_named(make, kind):
    table = make_table(kind, a=COLUMNS["item"], b=COLUMNS["user"], c=COLUMNS["time"])
    cv = make(user_col="b", item_col="a", time_col="c")
    assert folds(cv, table) == folds(make(), X)
    with pytest.raises(ValueError, match=r"X has no \w+ column among \['a', 'b', 'c'"):
        folds(make(time_col=None), table)


def test_copies_and_repr(make):
    cv = make()
    for copy in (
        pickle.loads(pickle.dumps(cv)),
        clone(cv, safe=False),
        eval(repr(cv), dict(CLASSES)),
    ):
        assert vars(copy) == vars(cv)
        assert folds(copy, X) == folds(cv, X)


@pytest.mark.parametrize("name", CLASSES)
def test_signature_and_default_repr(name):
    assert repr(CLASSES[name]()) == f"{name}()"
    parameters = inspect.signature(CLASSES[name]).parameters.values()
    positional = [p.name for p in parameters if p.kind != p.KEYWORD_ONLY]
    assert positional == ([] if name == "LeaveLastOut" else ["n_splits"])
    expected = {"LeaveLastOut": 1, "TemporalSplit": 3}.get(name, 5)
    assert CLASSES[name]().get_n_splits() == expected


def test_shuffle_tells_whether_the_seed_matters(make):
    random = getattr(make(), "shuffle", hasattr(make(), "random_state"))
    assert (folds(make(random_state=1), X) != folds(make(), X)) == random
    for source in (np.random.RandomState, np.random.default_rng, lambda _: None):
        cv = make(random_state=source(0))
        assert (folds(cv, X) != folds(cv, X)) == random
    for source in (np.random.RandomState, np.random.default_rng):
        one, other = make(random_state=source(0)), make(random_state=source(0))
        assert folds(one, X) == folds(other, X)


def test_halving_takes_every_splitter_with_constant_folds(make):
    def search(cv):
        grid = {"strategy": ["mean", "median"]}
        return HalvingGridSearchCV(DummyRegressor(), grid, cv=cv).fit(X, Y)

    assert np.isfinite(search(make()).best_score_)
    unseeded = make(random_state=None)
    if folds(unseeded, X) == folds(unseeded, X):
        assert np.isfinite(search(unseeded).best_score_)
    else:
        with pytest.raises(ValueError, match="must yield consistent folds"):
            search(unseeded)


@pytest.mark.parametrize("kind", KINDS)
def test_scikit_learn_uses_the_folds(make, kind):
    result = cross_validate(
        DummyRegressor(),
        make_table(kind, **COLUMNS),
        pd.Series(Y),
        cv=make(),
        scoring="neg_mean_squared_error",
    )
    expected = [-np.mean((Y[b] - Y[a].mean()) ** 2) for a, b in make().split(X)]
    assert result["test_score"] == pytest.approx(expected)


def test_a_shuffled_learning_curve(make):
    sizes, _, scores = learning_curve(DummyRegressor(), X, Y, cv=make(), shuffle=True)
    assert sizes[-1] == len(next(make().split(X))[0])
    assert np.isfinite(scores).all()


def test_metadata_routing(make):
    with sklearn.config_context(enable_metadata_routing=True):
        model = DummyRegressor().set_fit_request(sample_weight=True)
        model.set_score_request(sample_weight=False)
        search = GridSearchCV(model, {}, cv=make()).fit(X, Y, sample_weight=Y)
        assert search.n_splits_ == make().get_n_splits()
        assert not make().get_metadata_routing().split.requests


@pytest.mark.parametrize("kind", KINDS)
def test_holdout_split_gives_the_last_fold(make, kind):
    table = make_table(kind, **COLUMNS)
    parts = holdout_split(table, cv=make())
    for part, rows in zip(parts, folds(make(), X)[-1], strict=True):
        assert type(part) is type(table)
        assert rows_of(part) == X[rows].tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_tables_that_can_not_be_split(make, kind):
    for columns, message in [
        ({name: [] for name in COLUMNS}, "X has no rows"),
        ({name: c[:1] for name, c in COLUMNS.items()}, "has nothing to|needs a"),
        ({name: [*c, None] for name, c in COLUMNS.items()}, "missing value in row 400"),
    ]:
        with pytest.raises(ValueError, match=message):
            folds(make(), make_table(kind, **columns))


def test_arguments_that_a_split_does_not_read_are_checked(make):
    table = pd.DataFrame(COLUMNS)
    for name in {"user_col", "item_col", "time_col"} & vars(make()).keys():
        with pytest.raises(ValueError, match=f"{name}='nope' is not a column"):
            make(**{name: "nope"}).split(table)
    with pytest.warns(UserWarning, match="groups is not the user column"):
        make().split(table, groups=table["user"] // 2)
    with pytest.raises(ValueError, match="y has the labels of X in another order"):
        make().split(table, pd.Series(Y).sort_values())


def test_a_sparse_matrix(make):
    with pytest.raises(TypeError, match="from_sparse"):
        folds(make(), sparse.csr_array(X))


@pytest.mark.parametrize("name", sorted(CLASSES.keys() - {"PerUserHoldout"}))
def test_more_folds_than_the_data_allows_are_refused_at_once(name):
    cv = CLASSES[name]()
    cv.n_splits = 10**20
    with pytest.raises(ValueError, match="Lower"):
        cv.split(pd.DataFrame(COLUMNS))


BAD = {
    "n_splits": [0, 2.0, True, None],
    "n_last": [0, 1.5],
    "min_train": [-1, 0.5],
    "test_size": [0, 0.0, 1.0, -1, 1.5, np.nan, True, None, "7"],
    "gap": [-1, 1.0, None],
    "max_train_size": [0, 1.0],
    "ties": ["item", None],
    "random_state": [-1, 0.5, "0"],
    **{
        f"{role}_col": [1.5, True, ["a"]] for role in ("user", "item", "time", "basket")
    },
}


@pytest.mark.parametrize("name", CLASSES)
def test_bad_parameters_fail_at_once(name):
    for parameter in BAD.keys() & inspect.signature(CLASSES[name]).parameters:
        for value in BAD[parameter]:
            if value is inspect.signature(CLASSES[name]).parameters[parameter].default:
                continue
            with pytest.raises(ValueError, match=f"^{parameter}") as error:
                CLASSES[name](**{parameter: value})
            assert repr(value) in str(error.value)


def test_real_ratings(make, data_path):
    ratings = pd.read_csv(data_path("ml-latest-small/ratings.csv"))
    cv = make(time_col=None, basket_col=None, cutoffs=None, test_size=0.1)
    array = ratings[["userId", "movieId", "timestamp"]].to_numpy()
    on_array = make(basket_col=None, cutoffs=None, test_size=0.1)
    assert np.array_equal(next(cv.split(ratings))[1], next(on_array.split(array))[1])
