"""Agreement with scikit-learn and SciPy."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

from sklearn_receval import metrics
from sklearn_receval.metrics import _correlation


@pytest.fixture(params=[3, 40, 10**9], ids=["mostly tied", "some ties", "no ties"])
def data(request):
    rng = np.random.default_rng(0)
    y_true = rng.integers(1, 6, (20, 300)) * (rng.random((20, 300)) < 0.2)
    return y_true, rng.integers(0, request.param, y_true.shape)


@pytest.mark.parametrize("k", [None, 1, 5, 100, 1000])
def test_dcg_and_ndcg(data, k):
    y_true, y_score = data
    gains = {
        "linear": y_true,
        "binary": y_true.clip(0, 1),
        "exponential": 2**y_true - 1,
    }
    for gain, values in gains.items():
        for ours, theirs in (metrics.ndcg, sk.ndcg_score), (metrics.dcg, sk.dcg_score):
            expected = theirs(values, y_score, k=k)
            assert ours(y_true, y_score, k, gain=gain) == pytest.approx(expected)


def test_roc_auc(data):
    y_true, y_score = data
    expected = sk.roc_auc_score(y_true > 0, y_score, average="samples")
    assert metrics.roc_auc(y_true, y_score) == pytest.approx(expected)


def test_average_precision_without_ties():
    rng = np.random.default_rng(0)
    y_true, y_score = rng.random((20, 300)) < 0.2, rng.random((20, 300))
    expected = sk.average_precision_score(y_true, y_score, average="samples")
    assert metrics.average_precision(y_true, y_score) == pytest.approx(expected)


@pytest.mark.parametrize("block_rows", [50, 2**16])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(metrics.spearman, stats.spearmanr), (metrics.kendall, stats.kendalltau)],
)
def test_correlations(data, ours, theirs, block_rows, monkeypatch):
    monkeypatch.setattr(_correlation, "_BLOCK_ROWS", block_rows)
    y, predictions = data[0].ravel(), (data[1] + data[0]).ravel()
    assert ours(y, predictions) == pytest.approx(theirs(y, predictions).statistic)
    sizes = [31, 32, 33, 64, 255, 256, 257, 1024, 4048]
    users = np.random.default_rng(0).permutation(np.repeat(range(9), sizes))
    each = [theirs(y[users == u], predictions[users == u]).statistic for u in range(9)]
    assert ours(y, predictions, users) == pytest.approx(np.mean(each))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (metrics.mse, sk.mean_squared_error),
        (metrics.rmse, sk.root_mean_squared_error),
        (metrics.mae, sk.mean_absolute_error),
    ],
)
def test_errors(ours, theirs, weighted):
    rng = np.random.default_rng(0)
    y, predictions, weights = rng.random((3, 200))
    weights = weights if weighted else None
    expected = theirs(y, predictions, sample_weight=weights)
    for users in (None, rng.integers(0, 30, 200)):
        value = ours(y, predictions, users, sample_weight=weights)
        assert value == pytest.approx(expected)
