import re
from xml.etree import ElementTree

import narwhals as nw
import numpy as np
import pytest

from sklearn_receval import (
    OnePlusRandom,
    compare,
    evaluate,
    evaluate_lists,
    evaluate_scores,
)
from sklearn_receval.baselines import Bias
from tests.comparison.results import result

RNG = np.random.default_rng(0)
DRAW = RNG.random((60, 30))
Y = (DRAW < 0.15) * RNG.integers(1, 6, DRAW.shape)
TRAIN, NOISE = DRAW > 0.8, RNG.normal(size=Y.shape)
METRICS = ["ndcg@5", "rmse", "coverage@1"]
NAMES = ["<b>", "a_b & c", "[red]", "$x$ | *y* `z`", "100% #1 {\\~^}", "\x1b[2J\nx"]
SHOWN = [*NAMES[:-1], r"\x1b[2J\nx"]


def scored(noise=1, y=Y, metrics=METRICS, **options):
    return evaluate_scores(
        y, Y[: len(y)] + noise * NOISE[: len(y)], metrics=metrics, **options
    )


@pytest.fixture(scope="module")
def results():
    return {"poor": scored(9), "good": scored(1), "twin": scored(1)}


def marks(comparison):
    rows = repr(comparison).split("\n\n")[0].splitlines()[1:]
    return [(row.split()[1], re.findall(r"\((.*?)\)", row)) for row in rows]


def test_leaderboard_marks_significant_wins_in_each_metrics_direction(results):
    comparison = compare(results)
    assert marks(comparison) == [("good", ["3"] * 2), ("twin", ["3"] * 2), ("poor", [])]
    assert repr(comparison).splitlines()[1].count("±") == 2
    assert "Lower is better for rmse." in repr(comparison)
    assert comparison.scores == {name: r.scores for name, r in results.items()}
    assert marks(compare(results, "twin"))[::2] == [("good", []), ("poor", ["-"] * 2)]
    assert marks(compare(results, "poor"))[0] == ("good", ["+"] * 2)


def test_order_and_spans():
    errors = {"bad": scored(9, metrics="rmse"), "fine": scored(1, metrics="rmse")}
    assert marks(compare(errors)) == [("fine", ["2"]), ("bad", [])]
    steps = {f"m{n}": result(NOISE[:, n] + 5 * n) for n in range(4)}
    assert [m for _, m in marks(compare(steps))] == [["2-4"], ["3-4"], ["4"], []]


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_frame(results, library):
    pytest.importorskip(library)
    comparison = compare(results, baseline="poor")
    frame = nw.from_native(comparison.to_frame(library))
    assert frame.implementation.value == library
    assert frame["model"].to_list() == ["good", "twin", "poor"]
    assert tuple(frame[name].to_list()[0] for name in frame.columns[5:]) == (
        results["good"].scores["rmse"],
        *results["good"].interval("rmse"),
        comparison.p_value("rmse", "good", "poor"),
        results["good"].scores["coverage@1"],
    )
    assert frame.columns[5:9] == ["rmse", "rmse_low", "rmse_high", "rmse_p_value"]


def test_segments_skip_the_folds_that_lack_them():
    users = np.arange(6)
    folds = [result(users, users), result([10, 20], users[:2])]
    segments = compare({"a": folds}).by({4: "late", 0: "early", 1: "early", 5: "late"})
    figures = [(label, part.scores["a"]["m"]) for label, part in segments.items()]
    assert figures == [("late", 4.5), ("early", (0.5 + 15) / 2), (None, 2.5)]


@pytest.fixture(scope="module")
def named():
    return compare(dict.fromkeys(NAMES, scored()), baseline="<b>")


def names_in(markup):
    page = ElementTree.fromstring(f"<p>{markup.replace('<br>', ' ')}</p>")
    assert "worse than <b> (" in "".join(page.itertext())
    cells = [row[1] for row in page.findall(".//tbody/tr")]
    assert not any(map(len, cells))
    return [cell.text for cell in cells]


def test_names_stay_text_in_html(named):
    assert names_in(named.to_html()) == SHOWN
    assert named._repr_html_() == named.to_html()


def test_names_stay_text_in_markdown(named):
    parser = pytest.importorskip("markdown_it").MarkdownIt().enable("table")
    assert names_in(parser.render(named.to_markdown())) == SHOWN


def test_names_stay_text_in_latex(named):
    rows = named.to_latex().splitlines()[4:10]
    assert [row.split(" & ")[1].strip() for row in rows] == [
        r"\textless{}b\textgreater{}",
        r"a\_b \& c",
        "[red]",
        r"\$x\$ \textbar{} *y* \textasciigrave{}z\textasciigrave{}",
        r"100\% \#1 \{\textbackslash{}\textasciitilde{}\textasciicircum{}\}",
        r"\textbackslash{}x1b[2J\textbackslash{}nx",
    ]


def test_names_stay_text_in_the_terminal(named):
    lines = repr(named).splitlines()
    assert all(map(str.isprintable, lines))
    assert all(name in line for name, line in zip(SHOWN, lines[1:], strict=False))
    wide = repr(compare({"模型": result([1, 2]), "abcd": result([1, 2])})).splitlines()
    assert wide[1].index("1.5") == wide[2].index("1.5") - 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": Y[:50]}, "different users: only 'a' has 50"),
        ({"threshold": 3}, "different targets"),
        ({"y": Y * 2, "metrics": "rmse"}, "different test rows"),
        ({"train": TRAIN}, "different candidates for"),
        ({"candidates": OnePlusRandom(5)}, "different candidates: "),
        ({"sample_weight": np.arange(60)}, "different weights"),
    ],
)
def test_results_on_other_data_are_refused(options, message):
    options = {"metrics": "ndcg@5"} | options
    with pytest.raises(ValueError, match=message):
        compare({"a": scored(metrics=options["metrics"]), "b": scored(**options)})


def test_row_weights_must_match_within_each_user():
    X, y = np.array([[1, 1], [1, 2], [2, 1], [2, 2]]), np.array([5, 1, 4, 2])
    model = Bias().fit(X, y)

    def rated(weights, rows=slice(None)):
        return evaluate(model, X[rows], y[rows], metrics="mae", sample_weight=weights)

    with pytest.raises(ValueError, match="different weights for 1 of 2 users"):
        compare({"a": rated([1, 3, 1, 1]), "b": rated([3, 1, 1, 1])})
    for a, b in [
        (rated(None), rated(np.ones(4))),
        (rated([0.3, 1, 1, 1]), rated([0.1 + 0.2, 1, 1, 1])),
        (rated([1, 2, 3, 4]), rated([4, 3, 2, 1], rows=slice(None, None, -1))),
    ]:
        assert compare({"a": a, "b": b}).p_value("mae", "a", "b") == 1


def test_lists_compare_with_whole_catalogue_results_and_hide_no_mismatch():
    y = Y.copy()
    y[:, 1] = 1  # a table has no user without rows
    train = TRAIN & (y == 0)
    lists = dict(enumerate(np.argsort(-(Y + NOISE))))
    results = {
        "lists": evaluate_lists(lists, np.argwhere(y), y[y > 0], metrics="ndcg@5"),
        "scores": scored(y=y, metrics="ndcg@5"),
    }
    assert compare(results).p_value("ndcg@5", "lists", "scores") == 1
    with pytest.raises(ValueError, match=r"'scores' and 'unseen' .* candidates"):
        compare(results | {"unseen": scored(y=y, metrics="ndcg@5", train=train)})


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda r: compare(list(r.values())), TypeError, "must be a dict"),
        (lambda r: compare({}), ValueError, "is empty"),
        (lambda r: compare({1: r["good"]}), TypeError, "must be a string, got 1"),
        (lambda r: compare({"a": 0.3}), TypeError, "not an Evaluation"),
        (lambda r: compare({"a": []}), TypeError, "not an Evaluation"),
        (lambda r: compare(r | {"a": [r["good"]] * 2}), ValueError, "same folds"),
        (lambda r: compare(r | {"a": result([1])}), ValueError, "same metrics"),
        (lambda r: compare(r, "god"), ValueError, "Did you mean 'good'"),
        (lambda r: compare(r, test="wilcoxon"), ValueError, "test must be one of"),
        (lambda r: compare(r, correction="fdr"), ValueError, "correction must be"),
        (lambda r: compare(r, confidence=95), ValueError, "between 0 and 1"),
        (lambda r: compare(r, test="bootstrap", n_resamples=99), ValueError, "none of"),
        (lambda r: compare(r).interval("ndcg@6", "good"), ValueError, "mean 'ndcg@5'"),
        (lambda r: compare(r).interval("rmse", "x"), ValueError, "not among"),
        (lambda r: compare(r).p_value("rmse", "good", "good"), ValueError, "twice"),
        (
            lambda r: compare(r).p_value("coverage@1", "good", "poor"),
            ValueError,
            "no per-user values",
        ),
        (lambda r: compare(r).by([0, 1]), TypeError, "groups must map"),
        (lambda r: compare(r).by({"0": "a"}), ValueError, "same type"),
        (lambda r: compare(r).to_frame("excel"), ValueError, "library must be"),
    ],
)
def test_bad_input(results, call, error, message):
    with pytest.raises(error, match=message):
        call(results)


def test_latex_options():
    models = {r"$\alpha$": result([1, 2.5]), "b": result([1, 2])}
    latex = compare(models, baseline=r"$\alpha$").to_latex(2, True, escape=False)
    assert r"1 & $\alpha$ & \textbf{1.75} $\pm$ 9.53" in latex
    assert all(rule in latex for rule in (r"\toprule", r"\midrule", r"\bottomrule"))
    assert r"$\pm$: 95\% confidence" in latex
    assert r"worse than $\alpha$ (paired" in latex
    assert "%" not in latex.replace(r"\%", "")
