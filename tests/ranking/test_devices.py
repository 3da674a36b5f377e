"""Scores are ranked where they live: CPU torch always, a GPU where there is one."""

import sys

import numpy as np
import pytest
from scipy import sparse

from sklearn_receval import (
    OnePlusRandom,
    RecommenderAdapter,
    batched,
    evaluate,
    evaluate_scores,
    from_sparse,
    metrics,
)

torch = pytest.importorskip("torch")

SPECS = ["ndcg@10", "map@100", "mrr", "auc"]
N_USERS, N_ITEMS = 60, 3000


def on_torch(device, dtype):
    return lambda values: torch.tensor(values, device=device).to(getattr(torch, dtype))


def on_cupy(dtype):
    return lambda values: pytest.importorskip("cupy").asarray(values, dtype=dtype)


needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DTYPES = ["float32", "float16", "bfloat16", "int32"]
every_device = pytest.mark.parametrize(
    "send",
    [pytest.param(on_torch("cpu", d), id=f"cpu-{d}") for d in DTYPES]
    + [
        pytest.param(on_torch("cuda", d), id=f"cuda-{d}", marks=needs_gpu)
        for d in DTYPES
    ]
    + [pytest.param(on_cupy(d), id=f"cupy-{d}", marks=needs_gpu) for d in DTYPES[:2]],
)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    # Whole numbers below 256, which every dtype holds exactly; many tie.
    scores = rng.exponential(12, (N_USERS, N_ITEMS)).clip(max=255).round()
    touched = rng.random(scores.shape) < scores / 300
    train = touched & (rng.random(scores.shape) < 0.5)
    train[np.arange(N_ITEMS) % N_USERS, np.arange(N_ITEMS)] = True
    return scores, train.astype(float), (touched & ~train).astype(float)


def assert_same(result, expected):
    assert result.scores == expected.scores
    for spec, values in expected.per_user.items():
        np.testing.assert_array_equal(result.per_user[spec], values)


@every_device
@pytest.mark.parametrize(
    "keywords",
    [
        {"metrics": ["ndcg@10", "recall@3"]},
        {"metrics": ["ndcg@10", "coverage@5", "novelty@5"]},
        {"metrics": [*SPECS, "rmse"]},
        {"metrics": SPECS, "candidates": np.arange(N_ITEMS - 500)},
        {"metrics": SPECS, "candidates": OnePlusRandom(20)},
    ],
)
def test_evaluate_scores(send, data, keywords):
    scores, train, test = data
    sent = send(scores)
    result = evaluate_scores(send(test), sent, train=send(train), **keywords)
    assert_same(result, evaluate_scores(test, scores, train=train, **keywords))
    assert bool((sent == send(scores)).all())


@every_device
def test_metric_functions(send, data):
    scores, _, test = data
    assert metrics.ndcg(test, send(scores), k=10) == metrics.ndcg(test, scores, k=10)


@every_device
def test_nan_is_named(send, data):
    scores, _, test = data
    sent = send(scores)
    if "int" in str(sent.dtype):
        pytest.skip("integers have no NaN")
    sent[7, 1234] = float("nan")
    for spec in ("ndcg@10", "auc"):
        with pytest.raises(ValueError, match="user 7 and item 1234 is NaN"):
            evaluate_scores(test, sent, metrics=spec)


class Lookup:
    """Recognises each user by their history."""

    def __init__(self, scores, train, send):
        self.scores, self.train, self.send = scores, train, send

    def fit(self, matrix):
        return self

    def predict(self, history):
        rows = (
            history.toarray()
            if sparse.issparse(history)
            else np.array(history.tolist())
        )
        return self.send(self.scores[(rows @ self.train.T).argmax(axis=1)])


@every_device
def test_matrix_models_and_batches(send, data):
    scores, train, test = data
    model = Lookup(scores, train, send)
    expected = evaluate_scores(test, scores, train=train, metrics=SPECS)
    fitted = RecommenderAdapter(model, interface="matrix").fit(*from_sparse(train))
    assert_same(evaluate(fitted, *from_sparse(test), metrics=SPECS), expected)
    loader = [
        (send(train[at : at + 25]), send(test[at : at + 25])) for at in (0, 25, 50)
    ]
    for spec, values in batched.evaluate(model, loader, SPECS).items():
        np.testing.assert_array_equal(values, expected.per_user[spec])


@pytest.mark.parametrize("spec", ["ndcg@10", "coverage@10", "auc"])
def test_no_block_of_scores_comes_back_to_the_host(data, spec, monkeypatch):
    scores, train, test = data
    sizes, to_numpy = [], torch.Tensor.numpy

    def record(tensor):
        sizes.append(tensor.numel())
        return to_numpy(tensor)

    monkeypatch.setattr(torch.Tensor, "numpy", record)
    evaluate_scores(test, torch.tensor(scores), train=train, metrics=spec)
    assert 0 < max(sizes) <= 2 * np.count_nonzero(test) < scores.size / 10


def test_main_memory_needs_no_extra(data, monkeypatch):
    scores, _, test = data
    monkeypatch.setitem(sys.modules, "array_api_compat", None)
    tensor = torch.tensor(scores, requires_grad=True).bfloat16()
    assert metrics.ndcg(test, tensor, k=10) == metrics.ndcg(test, scores, k=10)
