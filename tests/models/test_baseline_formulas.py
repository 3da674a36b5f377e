"""Each baseline against its plain formula or a peer."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, sparse, stats
from sklearn.decomposition import TruncatedSVD
from sklearn.linear_model import Ridge

from sklearn_receval import evaluate, from_sparse
from sklearn_receval.baselines import (
    EASE,
    Bias,
    ItemKNN,
    PersonalPopular,
    Popular,
    PureSVD,
    Random,
)
from sklearn_receval.datasets import make_interactions
from tests.models.models import score_grid


def ratings(n_users=30, n_items=20, density=0.3, low=0.5):
    rng = np.random.default_rng(0)
    kept = rng.random((n_users, n_items)) < density
    kept[np.arange(n_users), rng.integers(n_items, size=n_users)] = True
    kept[rng.integers(n_users, size=n_items), np.arange(n_items)] = True
    return kept * rng.uniform(low, 5, kept.shape)


def scores_of(model, matrix):
    return score_grid(model.fit(*from_sparse(matrix)), *map(range, matrix.shape))


def test_random_is_uniform_independent_and_seeded():
    matrix = np.eye(200)
    scores = scores_of(Random(), matrix)
    assert stats.kstest(scores.ravel(), "uniform").pvalue > 0.01
    assert stats.chisquare(np.bincount(scores.argmax(axis=1) // 20)).pvalue > 0.01
    assert np.abs(np.corrcoef(scores) - matrix).max() < 0.4
    assert Random().fit([(0, 0)]).predict([(3, 4)]) == scores[3, 4]
    other = scores_of(Random(random_state=1), matrix)
    assert abs(np.corrcoef(scores.ravel(), other.ravel())[0, 1]) < 0.02


def test_popularity_counts_distinct_users_and_own_rows_come_first():
    X, y = make_interactions(20, 15, 200, allow_repeats=True, as_frame=True)
    counts = pd.crosstab(X["user_id"], X["item_id"])
    popularity = np.broadcast_to((counts > 0).sum(), counts.shape)
    grid = pd.MultiIndex.from_product([counts.index, counts.columns]).to_frame()
    assert Popular().fit(X, y).predict(grid).tolist() == popularity.ravel().tolist()
    scores = PersonalPopular().fit(X, y).predict(grid)
    expected = (counts.to_numpy() * 1000 + popularity).ravel()
    assert stats.rankdata(scores).tolist() == stats.rankdata(expected).tolist()


@pytest.mark.parametrize("damping", [0, 5, 0.5])
def test_bias(damping):
    matrix = ratings(low=-5)
    rated = matrix != 0
    mean = matrix[rated].mean()
    items = ((matrix - mean) * rated).sum(0) / (rated.sum(0) + damping)
    users = ((matrix - mean - items) * rated).sum(1) / (rated.sum(1) + damping)
    model = Bias(damping)
    np.testing.assert_allclose(scores_of(model, matrix), mean + items + users[:, None])
    unknown = model.predict([(99, 0), (0, 99), (99, 99)])
    np.testing.assert_allclose(unknown, mean + np.array([items[0], users[0], 0]))


@pytest.mark.parametrize("n_neighbors", [1, 4, 18, 10**9])
@pytest.mark.parametrize(
    ("shrinkage", "low"), [(0, 0.5), (10, 0.5), (1e9, 0.5), (0, -5)]
)
@pytest.mark.parametrize(("n_items", "density"), [(20, 0.4), (150, 0.01)])
def test_item_knn(n_neighbors, shrinkage, low, n_items, density):
    matrix = ratings(n_items=n_items, density=density, low=low)
    norms = np.linalg.norm(matrix, axis=0)
    similarity = matrix.T @ matrix / (np.outer(norms, norms) + shrinkage)
    np.fill_diagonal(similarity, 0)
    similarity[similarity == 0] = -np.inf
    # Of tied items, those that a list of all tied items shows first are kept.
    listed = Popular().fit([(0, i) for i in range(n_items)]).recommend([1], n_items)
    place = np.argsort(listed[:, 1].astype(int))
    rounded = np.round(similarity / abs(similarity.max()), 9)
    order = np.lexsort([np.broadcast_to(place, rounded.shape), -rounded])
    similarity[(np.argsort(order) >= n_neighbors) | np.isinf(similarity)] = 0
    expected = matrix @ similarity
    scores = scores_of(ItemKNN(n_neighbors, shrinkage, weighting="raw"), matrix)
    np.testing.assert_allclose(scores, expected, atol=1e-8 * expected.max())


def test_item_knn_agrees_with_implicit():
    peers = pytest.importorskip("implicit.nearest_neighbours")
    matrix = ratings(density=0.5)
    # Its K counts the item itself.
    peer = peers.ItemItemRecommender(K=6)
    peer.fit(sparse.csr_matrix(matrix / np.linalg.norm(matrix, axis=0)), False)
    model = ItemKNN(5).fit(*from_sparse(matrix))
    expected = peer.similarity.toarray() - np.eye(20)
    np.testing.assert_allclose(model.similarity_.toarray(), expected, atol=1e-6)


@pytest.mark.parametrize("shape", [(30, 12), (4, 40)])
@pytest.mark.parametrize("l2", [0.1, 500])
def test_ease_is_a_ridge_regression_of_each_item_on_the_others(shape, l2):
    matrix = ratings(*shape)
    expected = np.zeros(shape)
    for item in range(shape[1]):
        others = np.delete(matrix, item, axis=1)
        ridge = Ridge(l2, fit_intercept=False).fit(others, matrix[:, item])
        expected[:, item] = ridge.predict(others)
    np.testing.assert_allclose(scores_of(EASE(l2), matrix), expected, atol=1e-7)


def test_ease_refuses_a_huge_catalogue_before_trying():
    X = np.column_stack([np.arange(10**6) % 10, np.arange(10**6)])
    tracemalloc.start()
    try:
        with pytest.raises(MemoryError, match=r"GiB for 1000000 items.*ItemKNN"):
            EASE().fit(X)
        assert tracemalloc.get_traced_memory()[1] < 200 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("shape", [(30, 20), (20, 30)])
@pytest.mark.parametrize("n_components", [1, 5, 19])
def test_pure_svd(shape, n_components):
    matrix = ratings(*shape)
    svd = TruncatedSVD(n_components, algorithm="arpack", random_state=0)
    expected = svd.inverse_transform(svd.fit_transform(matrix))
    np.testing.assert_allclose(
        scores_of(PureSVD(n_components), matrix), expected, atol=1e-7
    )


@pytest.mark.parametrize(
    "matrix",
    [ratings(30, 20), ratings(20, 30), np.kron(ratings(9, 9), np.ones((8, 8)))],
    ids=["few items", "few users", "low rank"],
)
def test_pure_svd_of_full_rank_gives_the_matrix_back_and_ranks_no_noise(matrix):
    model = PureSVD()
    np.testing.assert_allclose(scores_of(model, matrix), matrix, atol=1e-7)
    result = evaluate(model, np.argwhere(matrix == 0)[::7], metrics="auc")
    assert set(result.per_user["auc"]) == {0.5}


def test_pure_svd_ties_all_items_for_a_user_outside_its_components():
    matrix = linalg.block_diag(ratings(), [[0.1, 0.2]])
    model = PureSVD(3).fit(*from_sparse(matrix))
    assert evaluate(model, [(30, 4)], metrics="auc").scores == {"auc": 0.5}
