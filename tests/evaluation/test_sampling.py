"""Drawn negatives, and the exact mean over all draws."""

from collections import Counter
from itertools import permutations
from math import comb, prod

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from sklearn_receval import (
    OnePlusRandom,
    RecommenderAdapter,
    evaluate,
    evaluate_scores,
    make_ranking_scorer,
    metrics,
)
from sklearn_receval._data import negatives
from sklearn_receval._data.matrices import read_matrix
from sklearn_receval._data.negatives import draw_negatives
from sklearn_receval._evaluation import candidates, sampling
from sklearn_receval._ranking.kernels.sampled import sampled_rank_odds
from tests.evaluation.models import ItemScores


@given(
    st.integers(0, 10**6), st.sampled_from([0, 1, 3, 6, 7, 20, 10**9]), st.booleans()
)
def test_negatives_are_distinct_allowed_and_as_many_as_can_be(seed, n, weighted):
    rng = np.random.default_rng(seed)
    closed = rng.random((6, 20)) < np.linspace(0, 1, 6)[:, None]
    weights = np.append(1, rng.choice([0, 1, 500], 19)) if weighted else None
    allowed = ~closed & (weights > 0) if weighted else ~closed
    rows = rng.integers(0, 6, 15)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(negatives, "_CELLS", 50)
        owners, items = draw_negatives(
            read_matrix(closed, "")[0], rows, n, rng, weights
        )
    assert allowed[rows[owners], items].all()
    assert len(set(zip(owners, items, strict=True))) == len(items)
    assert_array_equal(
        owners, np.repeat(range(15), allowed[rows].sum(axis=1).clip(0, n))
    )


@pytest.mark.parametrize("rounds", [0, 1, 24], ids=["race", "both", "rejection"])
@pytest.mark.parametrize("weights", [np.arange(1, 11), None])
def test_sets_of_negatives_have_the_odds_of_successive_draws(
    rounds, weights, monkeypatch
):
    monkeypatch.setattr(negatives, "_ROUNDS", rounds)
    closed, n_draws = np.arange(10) % 3 == 0, 30_000
    blocked, rng = read_matrix(closed, "")[0], np.random.default_rng(0)
    _, items = draw_negatives(blocked, np.zeros(n_draws, int), 3, rng, weights)
    counts = Counter(map(frozenset, items.reshape(-1, 3).tolist()))

    mass = np.where(closed, 0, 1 if weights is None else weights)
    odds = Counter()
    for order in permutations(np.flatnonzero(~closed), 3):
        left = mass.sum() - np.cumsum([0, *mass[list(order[:2])]])
        odds[frozenset(order)] += prod(mass[list(order)] / left)
    expected = [n_draws * p for p in odds.values()]
    assert stats.chisquare([counts[key] for key in odds], expected).pvalue > 0.01


@pytest.mark.parametrize(
    ("above", "tied", "pool", "n"),
    [
        (0, 0, 0, 0),
        (5, 0, 5, 5),
        (2, 3, 5, 5),
        (40, 0, 5000, 100),
        (40, 70, 5000, 100),
        (900, 1, 10**6, 1000),
    ],
)
def test_odds_of_each_rank(above, tied, pool, n):
    expected = [
        np.mean(
            [
                comb(a, r) * comb(pool - a, n - r) / comb(pool, n) if r <= n else 0
                for a in range(above, above + tied + 1)
            ]
        )
        for r in range(8)
    ]
    odds = sampled_rank_odds(*np.array([[above], [tied], [pool], [n]]), 8)
    assert_allclose(odds[0], expected, atol=1e-6)


def test_exact_is_the_mean_of_many_sampled_runs():
    rng = np.random.default_rng(0)
    y_true = rng.integers(1, 4, (12, 80)) * (rng.random((12, 80)) < 0.08)
    y_score = rng.integers(0, 9, y_true.shape) + y_true
    train = (rng.random(y_true.shape) < 0.2) & (y_true == 0)
    specs = ["hit@3", "dcg@5", "mrr", "auc", "r_precision"]

    def run(**options):
        one = OnePlusRandom(10, **options)
        result = evaluate_scores(
            y_true, y_score, metrics=specs, train=train, candidates=one
        )
        return list(result.scores.values())

    runs = np.array([run(random_state=seed) for seed in range(200)])
    errors = stats.sem(runs)
    assert ((errors > 0) & (errors < 0.005)).all()
    assert (abs(runs.mean(axis=0) - run(exact=True)) < 3.5 * errors).all()


def test_popular_items_are_drawn_by_their_number_of_training_users():
    # Item 0 outranks the target, item 3. It has 3 training users and item 1 has one.
    train, y_true = np.zeros((2, 4000, 5))
    train[:, 4], train[:3, 0], train[3, 1], y_true[4:, 3] = 1, 1, 50, 1
    y_score = np.tile([9, 0, 9, 5, 9], (4000, 1))
    for how, odds in ("popularity", 1 / 4), ("uniform", 1 / 3):
        one = OnePlusRandom(1, sampling=how)
        result = evaluate_scores(
            y_true, y_score, metrics="hr@1", train=train, candidates=one
        )
        assert result.scores["hr@1"] == pytest.approx(odds, abs=0.025)


class Recorder(ItemScores):
    def predict(self, X):
        self.scores["asked"](X)
        return super().predict(X)


def test_a_pair_model_is_asked_only_about_the_draws_which_all_models_share():
    train, test = [(1, 0), (2, 1)], [(1, 5), (1, 6), (2, 7)]

    def asked(sign, seed, rows=slice(None)):
        pairs = []
        scores = {item: sign * item for item in range(500)}
        scores["asked"] = lambda X: pairs.extend(map(tuple, X))
        model = RecommenderAdapter(Recorder(scores), catalog=range(500)).fit(train)
        one = OnePlusRandom(4, random_state=seed)
        evaluate(model, test[rows], [1, 0, 1][rows], metrics="mrr", candidates=one)
        return pairs

    pairs = asked(1, seed=0)
    assert len(pairs) == 2 * (1 + 4)
    assert {*train, *test} & set(pairs) == {(1, 5), (2, 7)}
    assert pairs == asked(-1, seed=0) == asked(1, seed=0, rows=slice(None, None, -1))
    assert pairs != asked(1, seed=1)


@pytest.mark.parametrize("cost", [40, 400, 2**20])
def test_draws_differ_between_targets_but_not_with_n_jobs(cost, monkeypatch):
    monkeypatch.setattr(sampling, "BLOCK_COST", cost)
    monkeypatch.setattr(candidates, "BLOCK_COST", cost)
    y_true, y_score = np.tile(np.eye(90)[45], (60, 1)), np.tile(np.arange(90), (60, 1))
    one = OnePlusRandom(20)
    first, second = (
        evaluate_scores(y_true, y_score, metrics="mrr", candidates=one, n_jobs=n_jobs)
        for n_jobs in (1, 3)
    )
    assert_array_equal(first.per_user["mrr"], second.per_user["mrr"])
    assert len(set(first.per_user["mrr"])) > 4


@pytest.mark.parametrize("keyword", [None, OnePlusRandom(5), "test", range(0, 30, 2)])
def test_a_plain_function_sees_the_same_candidates(keyword):
    rng = np.random.default_rng(0)
    model = ItemScores(dict(enumerate(rng.integers(0, 6, 30))))
    model = RecommenderAdapter(model, catalog=range(30))
    model.fit([(user, 20 + user) for user in range(8)])
    X, y = rng.integers(0, [8, 10], (40, 2)) * [1, 2], rng.integers(0, 3, 40)
    plain = make_ranking_scorer(lambda *slate: metrics.ndcg(*slate), candidates=keyword)
    ours = make_ranking_scorer("ndcg", candidates=keyword)
    assert plain(model, X, y) == pytest.approx(ours(model, X, y))
