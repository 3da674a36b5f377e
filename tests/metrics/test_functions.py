"""What is particular to single metric functions."""

import inspect
import re

import numpy as np
import pytest
from sklearn.metrics import ndcg_score

from sklearn_receval import evaluate_scores, metrics
from sklearn_receval._ranking import rank
from sklearn_receval._ranking.scores import MatrixScores


@pytest.mark.parametrize("name", ["dcg", "ndcg", "arhr"])
def test_negative_and_overflowing_gains_are_errors(name):
    def score(y, gain):
        spec = f"{name}(gain={gain})@1"
        result = evaluate_scores([1, y], [2, 1], metrics=spec, threshold=-5)
        return result.scores[spec]

    with pytest.raises(
        ValueError, match=r"y=-2.0 has the linear gain -2.0, which is n"
    ):
        score(-2, "linear")
    with pytest.raises(ValueError, match=r"exponential gain -0.5, which is negative"):
        score(-1, "exponential")
    with pytest.raises(ValueError, match=r"y=2000.0 .* gain inf, which overflows. Use"):
        score(2000, "exponential")
    assert score(-2, "binary") == score(2000, "binary") == 1


def test_r_score_at_extremes():
    assert metrics.r_score([1, 1], [2, 1], half_life=1e-320) == 1
    assert metrics.r_score([1, 1], [2, 1], neutral=1, normalize=True) == 0


def test_users_are_ranked_in_blocks(monkeypatch):
    y_true, y_score = np.random.default_rng(0).integers(0, 3, (2, 50, 6)) * 1.0
    y_true[:12] = 0
    whole = metrics.average_precision(y_true, y_score, 3)
    monkeypatch.setattr(MatrixScores, "block_cells", 6)
    monkeypatch.setattr(rank, "BLOCK_COST", 500)
    assert metrics.average_precision(y_true, y_score, 3) == whole
    y_true[37, 0], y_score[37, 4] = 1, np.nan
    with pytest.raises(ValueError, match="user 37 and item 4 is NaN"):
        metrics.average_precision(y_true, y_score, 3)


def test_infinite_predictions():
    assert metrics.spearman([1, 2, 3], [-np.inf, 0, np.inf]) == 1
    assert metrics.rmse([1, 2], [1, np.inf]) == np.inf
    assert metrics.mae([1, 2], [3, np.inf], sample_weight=[1, 0]) == 2


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.float16])
def test_errors_do_not_wrap_or_round_in_small_types(dtype):
    assert metrics.mse(np.array([0], dtype), np.array([127], dtype)) == 127**2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.ndcg([0, -1], [1, 2]), "y_true needs a value above 0."),
        (
            lambda: metrics.ndcg([1], [1, 2]),
            "y_true has shape (1, 1) but y_score has shape (1, 2); both",
        ),
        (
            lambda: metrics.ndcg([1], [1], targets="new"),
            "'new' needs the users' history",
        ),
        (lambda: metrics.ndcg([1], [1], 2.5), "integer of at least 1, got 2.5"),
        (lambda: metrics.roc_auc([1], [1]), "roc_auc is defined for none of the users"),
        (lambda: metrics.kendall([1, 1], [1, 2]), "kendall is defined for none"),
        (
            lambda: metrics.kendall(
                [1, 2, 3], [1, 2, 3], [0, 0, 1], sample_weight=[0, 0, 1]
            ),
            "kendall is defined for none",
        ),
        (lambda: metrics.ndcg([["a"]], [[1]]), "y_true must"),
        (lambda: metrics.ndcg([[1]], [["a"]]), "y_score must"),
        (lambda: metrics.mae([1], [1], [None]), "users has a missing value"),
        (lambda: metrics.mae([], []), "y_true has no rows"),
        (lambda: metrics.mae([1], [1, 2]), "y_pred has 2 values for 1 rows"),
        (lambda: metrics.mae([1], [1], [1, 2]), "users has 2 values for 1 rows"),
        (lambda: metrics.mae([1], [np.nan]), "y_pred has a missing value in row 0"),
        (lambda: metrics.mae([np.inf], [1]), "y_true is inf in row 0"),
        (lambda: metrics.mae([1], [1], k=3), "mae has no option 'k'"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        call()


def test_arguments_go_by_the_names_that_signatures_show():
    assert (
        str(inspect.signature(metrics.f1)) == "(y_true, y_score, k, *, average='query')"
    )
    assert metrics.mrr(y_true=[0, 1], y_score=[2, 1], k=2) == 0.5
    shown = list(inspect.signature(metrics.mae).parameters)
    assert shown == ["y_true", "y_pred", "users", "sample_weight", "average"]


@pytest.mark.parametrize("average", ["row", "user"])
def test_a_user_without_weight_is_left_out_quietly(average):
    value = metrics.mae(
        [0, 0, 0], [1, 3, 9], ["a", "a", "b"], sample_weight=[1, 1, 0], average=average
    )
    assert value == 2


def test_only_a_graded_metric_can_tell_models_apart_when_all_rows_are_targets():
    def score(spec):
        result = evaluate_scores([1, 3], [2, 1], metrics=spec, candidates="test")
        return result.scores[spec]

    assert score("ndcg@1") == score("ndcg(gain=linear)@1") == pytest.approx(1 / 3)
    for spec in ("ndcg(gain=binary)@1", "recall@1"):
        with pytest.raises(ValueError, match="is a target"):
            score(spec)


def test_kinds_of_target_add_up_to_all():
    specs = [f"precision(targets={kind})@3" for kind in ("repeat", "new", "all")]
    result = evaluate_scores(
        [1, 1, 1], [3, 2, 1], metrics=specs, train=[0, 1, 0], exclude_seen=False
    )
    assert list(result.scores.values()) == pytest.approx([1 / 3, 2 / 3, 1])


@pytest.mark.parametrize("y", [1, 2.5])
@pytest.mark.parametrize("k", [3, None])
def test_ndcg_of_several_targets_with_one_value_is_scikit_learns(y, k):
    rng = np.random.default_rng(0)
    y_true, y_score = y * np.tri(6, 9), rng.integers(0, 5, (6, 9))
    expected = ndcg_score(y_true, y_score, k=k)
    assert metrics.ndcg(y_true, y_score, k) == pytest.approx(expected)
