import pytest
from numpy.testing import assert_array_equal

from sklearn_receval.online import UCB1, ThompsonSampling, simulate
from sklearn_receval.plot import SimulationDisplay

Figure = pytest.importorskip("matplotlib.figure").Figure
OPTIONS = {"rates": [0.2, 0.6], "n_steps": 50, "random_state": 0}


@pytest.mark.parametrize("kind", ["regret", "reward"])
def test_policies_share_axes_and_one_even_split(kind):
    ax = Figure().subplots()
    result = simulate(UCB1(2), **OPTIONS)
    display = SimulationDisplay(result).plot(ax, kind=kind, color="red")
    assert_array_equal(display.line_.get_xdata(), range(1, 51))
    assert_array_equal(display.line_.get_ydata(), getattr(result, kind))
    assert_array_equal(display.even_line_.get_ydata(), getattr(result, f"even_{kind}"))
    assert display.line_.get_color() == "red"
    assert (display.band_ is None) == (kind == "reward")

    SimulationDisplay.from_policy(
        ThompsonSampling(2), kind=kind, name="Ours", ax=ax, **OPTIONS
    )
    legend = [text.get_text() for text in ax.get_legend().get_texts()]
    assert legend == ["Even split", "UCB1", "Ours"]


def test_unknown_kind():
    with pytest.raises(ValueError, match="Did you mean 'reward'"):
        SimulationDisplay.from_policy(UCB1(2), kind="rewards", **OPTIONS)
