"""Every entry point against the plain reference, on random data and keywords."""

import re
import warnings
from contextlib import contextmanager
from functools import partial
from itertools import product
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from sklearn_receval import (
    EvaluationWarning,
    OnePlusRandom,
    PerUserHoldout,
    RecommenderAdapter,
    batched,
    evaluate,
    evaluate_factors,
    evaluate_lists,
    evaluate_scores,
)
from sklearn_receval._ranking import rank
from tests.data.tables import KINDS, make_table
from tests.evaluation.models import DenseModel, FactorModel, PairModel, Replay
from tests.evaluation.reference import (
    Lists,
    Query,
    Reference,
    Refused,
    Row,
    items_by_user,
)
from tests.metrics.formulas import (
    LIST_CASES,
    LISTS,
    RANKING,
    RANKING_CASES,
    ROW_CASES,
    ROWS,
)

N_USERS, N_ITEMS = 5, 7
FORMS = ["catalogue", "test", "items", "pairs", "exact", "drawn", "popularity"]
seeds = st.integers(0, 2**32)
thrice = settings(max_examples=3 * settings().max_examples)


class World(Random):
    """Random interactions, scores and keywords."""

    def __init__(self, seed, *, matrix=False, requests=False):
        super().__init__(seed)
        self.users, self.items = list(range(N_USERS)), list(range(N_ITEMS))
        if not matrix:
            self.users, self.items = self.ids(N_USERS), self.ids(N_ITEMS)
        self.kind, self.ties = self.choice(KINDS), self.maybe()
        # The last factor keeps the items apart, unless ties are wanted.
        apart = self.sample(range(N_ITEMS), N_ITEMS)
        self.vectors = (
            {u: self.vector(1) for u in self.users},
            {i: self.vector(apart.pop() / 8 * (not self.ties)) for i in self.items},
        )

        self.train = self.pairs(self.users[1:], self.items[1:], self.randint(3, 14))
        tested = self.pairs(self.users, self.items, self.randint(2, 14))
        if self.maybe():
            tested = [pair for pair in tested if pair not in self.train] or tested
        self.has_y, self.weighted = matrix or self.maybe(0.7), self.maybe()
        values = [-1, 1, 1, 2.5, 4] + [0] * (not matrix) if self.has_y else [1]
        weights = {user: self.choice([0, 1, 3]) for user in self.users}
        weights[tested[0][0]] = 2
        self.rows = [
            Row(u, i, self.choice(values), weights[u] if self.weighted else 1)
            for u, i in (dict.fromkeys(tested) if matrix else tested)
        ]
        if self.weighted and not matrix:
            self.rows = [r._replace(weight=r.weight * self.random()) for r in self.rows]
        # Users share request ids, which still make different queries.
        self.requests = self.ids(3) if requests else None
        if requests:
            self.rows = [
                r._replace(request=self.choice(self.requests)) for r in self.rows
            ]
        self.queries = sorted({row.query for row in self.rows})
        if matrix:
            self.queries = [Query(user, user) for user in self.users]
        self.user_weights = list(weights.values()) if self.weighted else None
        self.keywords = {
            "threshold": self.choice([None, None, 0, 2.5]) if self.has_y else None,
            "exclude_seen": self.choice([None, True, True, False, False]),
            "cold_users": self.choice(["keep", "keep", "drop"]),
        }

    def maybe(self, probability=0.5):
        return self.random() < probability

    def ids(self, n):
        rename = self.choice([int, str, lambda number: 2**53 + number])
        return list(map(rename, self.sample(range(-3, 20), n)))

    def vector(self, last):
        return np.array([self.randint(-1, 1), self.randint(-1, 2), last])

    def pairs(self, users, items, n):
        return self.choices(list(product(users, items)), k=n)

    def table(self, rows, names=("user", "item")):
        columns = map(list, zip(*rows, strict=True))
        return make_table(self.kind, **dict(zip(names, columns, strict=False)))

    def test_table(self):
        """Return the test rows, and the keyword that names their requests."""
        if not self.requests:
            return self.table(self.rows), {}
        rows = [(row.user, row.item, row.request) for row in self.rows]
        column = 2 if self.kind == "numpy" else "visit"
        return self.table(rows, ["user", "item", "visit"]), {"query_col": column}

    def owned(self, pairs):
        """Give pairs to users, to queries or to request ids.

        Returns the table's rows and columns, and the items of each query.
        """
        rows = [(*pair, self.choice(self.requests or [None])) for pair in pairs]
        owners = [["user"]]
        if self.requests and self.kind != "numpy":
            owners += [["user", "visit"], ["visit"]]
        owner = self.choice(owners)
        everyone = [Query(u, v) for u in self.users for v in self.requests or [u]]
        items = {
            query: {
                item
                for user, item, visit in rows
                if ("user" not in owner or user == query.user)
                and ("visit" not in owner or visit == query.id)
            }
            for query in everyone
        }
        columns = [*owner, "item"]
        named = (dict(zip(["user", "item", "visit"], row, strict=True)) for row in rows)
        return [tuple(row[name] for name in columns) for row in named], columns, items

    def column(self, name, wanted):
        return [getattr(row, name) for row in self.rows] if wanted else None

    def matrix(self, rows):
        matrix = np.zeros((N_USERS, N_ITEMS))
        for row in rows:
            matrix[row[:2]] = Row(*row).y
        return matrix

    def candidates(self, form):
        """Return the candidates as the reference takes them, and as a keyword."""
        if form == "items":
            items = self.sample(self.items, self.randint(2, N_ITEMS))
            table = self.choice([items, self.table([[i] for i in items], ["item"])])
            return set(items), self.choice([table, lambda X: table])
        if form == "pairs":
            rows, columns, items = self.owned(self.pairs(self.users, self.items, 30))
            table = self.table(rows, columns)
            return items, self.choice([table, lambda X: table])
        if form == "test" and self.keywords["exclude_seen"]:
            self.keywords["exclude_seen"] = None
        both = {
            "catalogue": None,
            "test": "test",
            "exact": OnePlusRandom(self.choice([1, 2, 3, 50]), exact=True),
            # With so many negatives there is only one draw.
            "drawn": OnePlusRandom(N_ITEMS - 1),
            "popularity": OnePlusRandom(N_ITEMS, sampling="popularity"),
        }[form]
        return both, both

    def cases(self, form, *, history=True):
        kinds = ["all", "all", "repeat", "new"] if history else ["all"]
        cases = self.sample(RANKING_CASES, self.randint(1, 6))
        if form != "lists" and self.maybe(0.3):
            cases += [case for case in RANKING_CASES if case.name == "roc_auc"]
        cases = [case._replace(targets=self.choice(kinds)) for case in cases]
        if form == "lists":
            cases = [case for case in cases if case.name != "roc_auc"] or RANKING_CASES[
                :1
            ]
        elif self.has_y and form != "batches":
            cases += self.sample(ROW_CASES, 2)
        if history and not self.ties and form in (*FORMS[:4], "lists"):
            cases += self.sample(LIST_CASES, 3)
        if form == "batches":
            return cases
        averages = [None, "query", "user", "target"]
        return [
            case._replace(average=self.choice(averages))
            if case.name in RANKING | LISTS
            else case
            for case in cases
        ]

    @contextmanager
    def any_blocks(self):
        """Choose the size of the blocks, and yield a number of workers."""
        with pytest.MonkeyPatch.context() as patch:
            cost = self.choice([1, 150, 2**20])
            patch.setattr(rank, "BLOCK_COST", cost)
            yield self.choice([None, 1, 2, 3])


def check(world, run, make_reference, cases):
    try:
        reference = make_reference()
    except Refused as refusal:
        with pytest.raises(ValueError, match=str(refusal)):
            run(metrics=[case.key for case in cases])
        return

    expected = {case.key: reference.measure(case) for case in cases}
    ranking = [case for case in cases if case.name in RANKING]
    undefined = [key for key, (value, *_) in expected.items() if np.isnan(value)]
    while expected:
        asked = [case for case in ranking if case.key in expected]
        if asked and all(map(reference.ignores_order, asked)):
            with pytest.raises(ValueError, match="all orders score the same"):
                run(metrics=list(expected))
            return
        if not undefined:
            break
        with pytest.raises(ValueError, match=f"{re.escape(undefined[0])} is defined"):
            run(metrics=list(expected))
        del expected[undefined.pop(0)]
    if all(case.name in ROWS for case in cases if case.key in expected):
        return

    with world.any_blocks() as n_jobs, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", EvaluationWarning)
        result = run(metrics=list(expected), n_jobs=n_jobs)
    assert result.users.tolist() == reference.users
    asked = [case for case in cases if case.key in expected]
    assert (result.counts, len(caught)) == reference.expect_counts(asked)
    assert list(result.scores) == list(expected)
    assert list(zip(*result.queries, strict=True)) == reference.queries
    for key, (value, per_user, per_query) in expected.items():
        assert result.scores[key] == pytest.approx(value, abs=1e-11), key
        if per_user is None:
            assert key not in result.per_user | result.per_query
        else:
            assert_allclose(result.per_user[key], per_user, atol=1e-11, err_msg=key)
            assert_allclose(result.per_query[key], per_query, atol=1e-11, err_msg=key)


@pytest.mark.parametrize("requests", [False, True])
@pytest.mark.parametrize("form", FORMS)
@given(seeds)
def test_evaluate(form, requests, seed):
    world = World(seed, requests=requests)
    model = world.choice([PairModel, FactorModel, DenseModel])(*world.vectors)
    catalog = {item for _, item in world.train}
    if wider := world.maybe():
        catalog = {*world.sample(world.items, 5), world.train[0][1]}
    adapter = RecommenderAdapter(model, catalog=list(catalog) if wider else None)
    adapter.fit(world.table(world.train))
    X, query_col = world.test_table()
    rows, revealed, reveal = world.rows, [], None
    if world.maybe(0.25):
        revealed = world.pairs(world.users, world.items, 4)
        reveal = world.table(revealed)
        reveal = world.choice([reveal, (reveal, [1, 0, 2, 3])])
    elif world.maybe(0.3) and max(map(len, items_by_user(rows).values())) > 1:
        reveal = PerUserHoldout(2, test_size=0.5, random_state=seed % 10)
        revealed, rows = ([rows[n] for n in side] for side in list(reveal.split(X))[-1])
    features = table = None
    if world.maybe():
        features = world.vectors[1]
        columns = [(item, *map(float, vector)) for item, vector in features.items()]
        table = world.table(columns, ["item", "a", "b", "c"])
    offered, keyword = world.candidates(form)

    run = partial(
        evaluate,
        adapter,
        X,
        world.column("y", world.has_y),
        sample_weight=world.column("weight", world.weighted),
        candidates=keyword,
        given=reveal,
        item_features=table,
        **query_col,
        **world.keywords,
    )
    reference = partial(
        Reference,
        world.queries,
        rows,
        model.with_pairs(revealed).score_of,
        catalog,
        world.train,
        given=revealed,
        candidates=offered,
        item_features=features,
        **world.keywords,
    )
    check(world, run, reference, world.cases(form))


@pytest.mark.parametrize("form", FORMS)
@given(seeds)
def test_evaluate_scores_and_factors(form, seed):
    world = World(seed, matrix=True)
    model = PairModel(*world.vectors)
    users, items = model.vectors(world.users, world.items)
    kind = world.choice([np.asarray, sparse.csr_matrix, sparse.coo_array])
    y_true = kind(world.matrix(world.rows))
    train = world.train if form == "popularity" or world.maybe(0.8) else None
    offered, keyword = world.candidates(form)
    biased = partial(evaluate_factors, item_bias=items[:, 2])
    function, *scores = world.choice(
        [
            (evaluate_scores, kind(users @ items.T)),
            (evaluate_factors, users, items),
            (biased, users[:, :2], items[:, :2]),
        ]
    )
    run = partial(
        function,
        y_true,
        *scores,
        train=train and kind(world.matrix(train)),
        sample_weight=world.user_weights,
        candidates=keyword,
        **world.keywords,
    )
    pairs = train and list(dict.fromkeys(train))  # a matrix has no repeated rows
    inputs = world.queries, world.rows, model.score_of, set(world.items), pairs
    reference = partial(Reference, *inputs, candidates=offered, **world.keywords)
    check(world, run, reference, world.cases(form, history=bool(train)))


@thrice
@given(seeds, st.booleans())
def test_evaluate_lists(seed, requests):
    world = World(seed, requests=requests)
    model = PairModel(*world.vectors)
    listed = world.sample(world.users, world.randint(2, N_USERS))
    rows, columns, lists = world.owned(world.pairs(listed, world.items, 16))
    rows = list(dict.fromkeys(rows))

    def score(user, item):
        # Lists that name no user are the same for all.
        return model.score_of(user if "user" in columns else listed[0], item)

    scores = [score(row[0], row[-1]) for row in rows]
    scored = list(zip(rows, scores, strict=True))
    forms = [
        world.table([(*r, 0, s) for r, s in scored], [*columns, "x", "score"]),
        world.table(
            [(*r, 99 - 8 * s, world.random()) for r, s in scored],
            [*columns, "Rank", "score"],
        ),
    ][world.kind == "numpy" :]
    if not world.ties and columns == ["user", "item"]:
        wrap, own = world.choice([list, tuple, np.array]), items_by_user(rows)
        order = {u: sorted(own[u], key=partial(score, u))[::-1] for u in own}
        forms.append({user: wrap(order.get(user, [])) for user in listed})
    X, query_col = world.test_table()
    train = world.train if world.maybe(0.8) else None

    run = partial(
        evaluate_lists,
        world.choice(forms),
        X,
        world.column("y", world.has_y),
        sample_weight=world.column("weight", world.weighted),
        train=train and world.table(train),
        **query_col,
        **world.keywords,
    )
    inputs = world.queries, world.rows, score, {i for _, i in train or []}, train
    reference = partial(Reference, *inputs, candidates=Lists(lists), **world.keywords)
    check(world, run, reference, world.cases("lists", history=bool(train)))


@pytest.mark.parametrize("library", ["numpy", "scipy", "torch"])
@pytest.mark.parametrize("sampled", [False, True])
@given(seeds)
def test_batched(library, sampled, seed):
    kind = {"numpy": np.array, "scipy": sparse.csr_matrix}.get(library)
    kind = kind or pytest.importorskip("torch").tensor
    world = World(seed, matrix=True)
    del world.keywords["cold_users"]
    model, cases = PairModel(*world.vectors), world.cases("batches")
    users, items = model.vectors(world.users, world.items)
    history, heldout = world.matrix(world.train), world.matrix(world.rows)
    cuts = sorted(world.choices(range(N_USERS + 1), k=2))
    batches = zip(np.split(history, cuts), np.split(heldout, cuts), strict=True)
    run = partial(
        partial(batched.one_plus_random, r=N_ITEMS) if sampled else batched.evaluate,
        Replay(users @ items.T, world.choice([kind, lambda s: (kind(s), "more")])),
        ([kind(part) for part in batch] for batch in batches),
        [case.key for case in cases],
        **world.keywords,
    )

    inputs = world.queries, world.rows, model.score_of, set(world.items), world.train
    sampler = OnePlusRandom(N_ITEMS) if sampled else None
    try:
        reference = Reference(*inputs, candidates=sampler, **world.keywords)
    except Refused as refusal:
        with pytest.raises(ValueError, match=str(refusal)):
            run()
        return
    with world.any_blocks():
        result = run()
    for case in cases:
        _, expected, _ = reference.measure(case)
        if sampled:
            expected = [v for q in world.queries for v in reference.per_target(case, q)]
        assert_allclose(result[case.key], expected, atol=1e-11, err_msg=case.key)
