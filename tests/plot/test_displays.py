import io
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import KFold

from sklearn_receval import (
    OnePlusRandom,
    RecommenderAdapter,
    TemporalSplit,
    baselines,
    compare,
    datasets,
    evaluate,
    holdout_split,
    metrics,
    online,
    plot,
)

matplotlib = pytest.importorskip("matplotlib")
Figure = pytest.importorskip("matplotlib.figure").Figure

X, _ = datasets.make_interactions(60, 40, 700)
X_TRAIN, X_TEST = holdout_split(X, random_state=0)
MODEL = baselines.ItemKNN().fit(X_TRAIN)
RNG = np.random.default_rng(0)
Y_TRUE, Y_SCORE = RNG.random((30, 12)) < 0.3, RNG.random((30, 12))
SPECS = ["ndcg@5", "popularity@5", "coverage@5"]
RESULTS = {
    "popular": evaluate(baselines.Popular().fit(X_TRAIN), X_TEST, metrics=SPECS),
    "knn": evaluate(MODEL, X_TEST, metrics=SPECS),
}
LINES = [
    plot.MetricAtKDisplay,
    plot.RocCurveDisplay,
    plot.PrecisionRecallDisplay,
    plot.ExposureDisplay,
]
ODD = r"_a $\nope$ <b>"


@pytest.fixture
def ax():
    return Figure().subplots()


def drawn_text(ax):
    svg = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    return svg.getvalue().replace("&lt;", "<").replace("&gt;", ">")


def whiskers(errorbar):
    return np.array(errorbar.lines[2][0].get_segments())[:, :, 0]


def test_metric_at_k(ax):
    display = plot.MetricAtKDisplay.from_estimator(MODEL, X_TEST, max_k=5, ax=ax)
    assert_array_equal(display.line_.get_xdata(), [1, 2, 3, 4, 5])
    assert display.line_.get_ydata()[-1] == RESULTS["knn"].scores["ndcg@5"]
    assert tuple(display.band[:, -1]) == RESULTS["knn"].interval("ndcg@5")
    display = plot.MetricAtKDisplay.from_predictions(
        Y_TRUE, Y_SCORE, metric="precision", max_k=1000, ax=ax
    )
    expected = [metrics.precision(Y_TRUE, Y_SCORE, k=k) for k in display.k]
    assert_allclose(display.line_.get_ydata(), expected)
    assert (len(display.k), display.k[-1]) == (50, 1000)


@pytest.mark.parametrize("metric", ["coverage", "diversity"])
def test_metrics_of_lists_at_k(ax, metric):
    display = plot.MetricAtKDisplay.from_estimator(MODEL, X_TEST, metric=metric, ax=ax)
    expected = evaluate(MODEL, X_TEST, metrics=f"{metric}@20").scores[f"{metric}@20"]
    assert display.values[-1] == pytest.approx(expected)
    assert (display.band_ is None) == (metric == "coverage")


def test_curves_of_predictions(ax):
    line = plot.RocCurveDisplay.from_predictions(Y_TRUE, Y_SCORE, ax=ax).line_
    assert_allclose(line.get_data(), metrics.roc_curve(Y_TRUE, Y_SCORE)[:2])
    line = plot.PrecisionRecallDisplay.from_predictions(
        Y_TRUE, Y_SCORE, max_k=4, ax=ax
    ).line_
    precision, recall, _ = metrics.precision_recall_curve(Y_TRUE, Y_SCORE, 4)
    assert_allclose(line.get_data(), (recall, precision))


def test_curves_of_an_estimator_exclude_the_seen_and_miss_new_items(ax):
    train = [(1, "a"), (2, "a"), (3, "a"), (1, "b"), (2, "b"), (1, "c"), (4, "d")]
    model = baselines.Popular().fit([*train, (2, "c"), (4, "b"), (4, "a")])
    test = [(3, "c"), (3, "new")]  # user 3 gets b, c, d
    roc = plot.RocCurveDisplay.from_estimator(model, test, ax=ax)
    assert_allclose([roc.fpr, roc.tpr], [[0, 0.5, 0.5, 1], [0, 0, 0.5, 0.5]])
    curve = plot.PrecisionRecallDisplay.from_estimator(model, test, max_k=2, ax=ax)
    assert_allclose([curve.precision, curve.recall], [[0, 0.5], [0, 0.5]])


def test_exposure_is_that_of_recommend(ax):
    display = plot.ExposureDisplay.from_estimator(MODEL, X_TEST, k=5, ax=ax)
    users = np.unique(X_TEST[:, 0])
    items = MODEL.recommend(users, k=5)[:, 1].astype(int)
    shares = np.sort(np.unique(items, return_counts=True)[1])[::-1] / len(users)
    reach, heights = display.line_.get_data()
    assert_allclose(heights[1:], shares)
    assert reach[-1] == pytest.approx(RESULTS["knn"].scores["coverage@5"])


@pytest.mark.parametrize("spec", [None, "popularity@5"])
def test_leaderboard(ax, spec):
    display = plot.LeaderboardDisplay.from_comparison(compare(RESULTS), spec, ax=ax)
    spec, order = spec or SPECS[0], ["knn", "popular"]
    assert [label.get_text() for label in ax.get_yticklabels()] == order
    assert ax.yaxis_inverted()
    figures = [RESULTS[name].scores[spec] for name in order]
    assert_array_equal(display.errorbar_.lines[0].get_xdata(), figures)
    assert_allclose(
        whiskers(display.errorbar_), [RESULTS[n].interval(spec) for n in order]
    )
    assert ("lower is better" in ax.get_xlabel()) == (spec == "popularity@5")


def test_leaderboard_without_intervals(ax):
    display = plot.LeaderboardDisplay(compare(RESULTS), "coverage@5").plot(ax)
    assert not display.errorbar_.has_xerr
    assert ax.get_xlabel() == "coverage@5"


def test_segments(ax):
    groups = {user: user % 2 for user in range(60)}
    display = plot.SegmentDisplay.from_comparison(compare(RESULTS), groups, ax=ax)
    for name, result in RESULTS.items():
        expected = [part.interval("ndcg@5") for part in result.by(groups).values()]
        assert_allclose(whiskers(display.errorbars_[name]), expected)


def test_a_segment_of_one_user_is_drawn(ax):
    user = RESULTS["knn"].users[0]
    plot.SegmentDisplay.from_evaluation(RESULTS["knn"], {user: "alone"}, ax=ax)
    assert "(test users: 1)" in drawn_text(ax)
    assert np.isfinite(ax.get_xlim()).all()


@pytest.mark.parametrize("cv", [TemporalSplit(2, gap=50, time_col=2), KFold(3)])
def test_folds(ax, cv):
    display = plot.SplitDisplay.from_splitter(cv, X, time_col=2, ax=ax)
    for counts, (train, test) in zip(display.counts, cv.split(X), strict=True):
        assert_array_equal(counts[0], np.histogram(X[test, 2], display.edges)[0])
        assert_array_equal(counts[1], np.histogram(X[train, 2], display.edges)[0])
        assert counts.sum() == len(X)
    assert ("Unused" in drawn_text(ax)) == isinstance(cv, TemporalSplit)


def test_folds_on_dates(ax):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(X[:, :2], columns=["user", "item"])
    frame["when"] = pd.to_datetime(X[:, 2], unit="s", utc=True)
    display = plot.SplitDisplay.from_splitter(TemporalSplit(), frame, ax=ax)
    assert display.edges[0] == np.datetime64(int(X[0, 2]), "s")
    assert "Jul" in drawn_text(ax)


@pytest.mark.parametrize("display", LINES)
def test_lines_share_axes_and_names_stay_text(ax, display):
    adapter = RecommenderAdapter(partial(DummyRegressor), n_negatives=1).fit(X_TRAIN)
    display.from_estimator(MODEL, X_TEST, ax=ax)
    display.from_estimator(adapter, X_TEST, ax=ax)
    last = display.from_predictions(Y_TRUE, Y_SCORE, name=ODD, ax=ax)
    names = [text.get_text() for text in ax.get_legend().get_texts()]
    assert names[:2] == ["ItemKNN", "DummyRegressor"]
    assert ODD in drawn_text(ax)
    assert (last.ax_, last.figure_) == (ax, ax.figure)
    assert last.plot(ax, color="red").line_.get_color() == "red"


@pytest.mark.parametrize(
    "draw",
    [
        plot.LeaderboardDisplay(compare({ODD: RESULTS["knn"]})).plot,
        plot.SegmentDisplay(compare({ODD: RESULTS["knn"]}).by({})).plot,
        plot.SegmentDisplay(compare(RESULTS).by(dict.fromkeys(range(9), ODD))).plot,
        partial(
            plot.SimulationDisplay(
                online.simulate(online.UCB1(2), [0.1, 0.2], n_steps=9)
            ).plot,
            name=ODD,
        ),
    ],
)
def test_other_names_stay_text(ax, draw):
    draw(ax)
    assert ODD in drawn_text(ax)


def test_bad_input():
    with pytest.raises(ValueError, match="without a cutoff"):
        plot.MetricAtKDisplay.from_estimator(MODEL, X_TEST, metric="ndcg@10")
    with pytest.raises(ValueError, match="one ranking per query"):
        plot.RocCurveDisplay.from_estimator(MODEL, X_TEST, candidates=OnePlusRandom())
    with pytest.raises(ValueError, match="coverage or gini"):
        plot.ExposureDisplay.from_evaluation(RESULTS["knn"], "ndcg@5")
    with pytest.raises(ValueError, match="Did you mean 'ndcg@5'"):
        plot.LeaderboardDisplay(compare(RESULTS), "ndcg@6")
    with pytest.raises(TypeError, match="Expected a Comparison"):
        plot.LeaderboardDisplay(RESULTS)
    with pytest.raises(ValueError, match="no time column"):
        plot.SplitDisplay.from_splitter(KFold(), X)


def test_item_groups_show_each_model_in_each_group():
    specs = {"all": "recall@5", "hits": "recall(group=head)@5", "mrr": "mrr"}
    specs |= {"rare": "RECALL(group=tail) @5", "shown": "exposure(group=tail)@5"}
    models = {"knn": MODEL, "popular": baselines.Popular().fit(X_TRAIN)}
    comparison = compare(
        {
            name: evaluate(model, X_TEST, metrics=specs, item_groups="popularity")
            for name, model in models.items()
        }
    )
    display = plot.ItemGroupDisplay.from_comparison(comparison, ax=Figure().subplots())
    labels = [label.get_text() for label in display.ax_.get_yticklabels()]
    assert labels == ["all items", "head", "tail"]
    for name, (points, _, (bars,)) in display.errorbars_.items():
        values = [comparison.scores[name][key] for key in ("all", "hits", "rare")]
        assert_allclose(points.get_xdata().astype(float), values)
        assert_allclose(bars.get_segments()[2][:, 0], comparison.interval("rare", name))
    assert plot.ItemGroupDisplay(comparison, "shown").spec == "exposure@5"
    with pytest.raises(ValueError, match="spec must be one of 'recall@5', 'expos"):
        plot.ItemGroupDisplay(comparison, "mrr")
    with pytest.raises(ValueError, match="is about a group of items"):
        plot.ItemGroupDisplay(compare(RESULTS))
