"""Values with their intervals, by model and by segment."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from sklearn_receval._comparison import Comparison, compare
from sklearn_receval._evaluation.result import Evaluation
from sklearn_receval._utils.checks import check_choice
from sklearn_receval._utils.typing import Array
from sklearn_receval.plot._display import Display, literal


class LeaderboardDisplay(Display):
    """Each model's value and confidence interval, best on top.

    Intervals may overlap where a paired test still finds a difference.

    Parameters
    ----------
    comparison : Comparison
        The result of `sklearn_receval.compare` or `sklearn_receval.cross_compare`.
    spec : str, default=None
        The metric to draw; by default the first.

    Attributes
    ----------
    errorbar_, ax_, figure_ : matplotlib objects
        What was drawn, and where.

    Examples
    --------
    >>> from sklearn_receval import compare, evaluate_scores
    >>> from sklearn_receval.plot import LeaderboardDisplay
    >>> result = evaluate_scores([[1, 0], [0, 1]], [[2, 1]] * 2, metrics="mrr")
    >>> LeaderboardDisplay.from_comparison(compare({"ours": result})).ax_.get_xlabel()
    'mrr, with 95% confidence intervals'
    """

    def __init__(self, comparison: Comparison, spec: str | None = None) -> None:
        self.comparison, self.spec = comparison, _choose(comparison, spec)

    @classmethod
    def from_comparison(
        cls, comparison: Comparison, spec: str | None = None, *, ax: Any = None
    ) -> Self:
        """Draw a comparison.

        Parameters
        ----------
        comparison, spec
            As in the class.
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.

        Returns
        -------
        LeaderboardDisplay
        """
        return cls(comparison, spec).plot(ax)

    def plot(self, ax: Any = None, **style: Any) -> Self:
        """Draw on `ax`, or on a new figure; `style` goes to ``errorbar``."""
        ax, comparison, spec = self._use(ax, grid="x"), self.comparison, self.spec
        names = comparison._ranking(spec)
        rows = np.arange(len(names))
        points = [(comparison, name) for name in names]
        self.errorbar_ = _draw_points(ax, points, spec, rows, style)
        for row, name in enumerate(names):
            value = comparison.scores[name][spec]
            above = {"xytext": (0, 6), "textcoords": "offset points", "ha": "center"}
            ax.annotate(f"{value:.4f}", (value, row), fontsize="small", **above)
        if comparison.baseline is not None:
            value = comparison.scores[comparison.baseline][spec]
            ax.axvline(value, color="0.7", linestyle="--", linewidth=1, zorder=1)
        _label(ax, comparison, spec, list(map(literal, names)))
        return self


class SegmentDisplay(Display):
    """Each model's value and confidence interval, in each segment of users.

    Parameters
    ----------
    segments : dict of segment to Comparison
        The result of `sklearn_receval.Comparison.by`.
    spec : str, default=None
        The metric to draw; by default the first.

    Attributes
    ----------
    errorbars_ : dict of str to matplotlib ErrorbarContainer
        Each model's points.
    ax_, figure_ : matplotlib Axes and Figure
        Where they were drawn.

    Examples
    --------
    >>> from sklearn_receval import evaluate_scores
    >>> from sklearn_receval.plot import SegmentDisplay
    >>> result = evaluate_scores([[1, 0], [0, 1]], [[2, 1]] * 2, metrics="mrr")
    >>> list(SegmentDisplay.from_evaluation(result, {0: "new", 1: "loyal"}).segments)
    ['new', 'loyal']
    """

    def __init__(
        self, segments: Mapping[Hashable, Comparison], spec: str | None = None
    ) -> None:
        self.segments = segments
        self.spec = _choose(next(iter(segments.values()), None), spec)

    @classmethod
    def from_comparison(
        cls,
        comparison: Comparison,
        groups: Mapping[Any, Hashable],
        spec: str | None = None,
        *,
        ax: Any = None,
    ) -> Self:
        """Split a comparison by segment and draw it.

        Parameters
        ----------
        comparison : Comparison
            The models' results.
        groups : mapping or pandas Series
            Gives the segment of each user id.
        spec : str, default=None
            The metric to draw; by default the first.
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.

        Returns
        -------
        SegmentDisplay
        """
        spec = _choose(comparison, spec)
        return cls(comparison.by(groups), spec).plot(ax)

    @classmethod
    def from_evaluation(
        cls,
        evaluation: Evaluation,
        groups: Mapping[Any, Hashable],
        spec: str | None = None,
        *,
        ax: Any = None,
    ) -> Self:
        """Do as `from_comparison`, for the result of one model."""
        return cls.from_comparison(compare({"": evaluation}), groups, spec, ax=ax)

    def plot(self, ax: Any = None, **style: Any) -> Self:
        """Draw on `ax`, or on a new figure; `style` goes to ``errorbar``."""
        ax, parts = self._use(ax, grid="x"), list(self.segments.values())
        names, rows = list(parts[0].scores), np.arange(len(parts))
        self.errorbars_ = {}
        for number, name in enumerate(names):
            offset = 0.7 * ((number + 0.5) / len(names) - 0.5)
            points, own = [(part, name) for part in parts], {"label": literal(name)}
            self.errorbars_[name] = _draw_points(
                ax, points, self.spec, rows + offset, own | style
            )
        for row in rows[1::2]:
            ax.axhspan(row - 0.5, row + 0.5, color="0.96", zorder=0)
        labels = [
            f"{'other' if label is None else literal(label)}\n"
            f"(test users: {len(part._users):,})"
            for label, part in self.segments.items()
        ]
        _label(ax, parts[0], self.spec, labels)
        if any(names):
            ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        return self


def _choose(comparison: Any, spec: str | None) -> str:
    if not isinstance(comparison, Comparison):
        raise TypeError(
            f"Expected a Comparison, got {type(comparison).__name__}. Make one with "
            "compare or cross_compare."
        )
    spec = comparison._specs[0] if spec is None else spec
    check_choice("spec", spec, comparison._specs)
    return spec


def _draw_points(
    ax: Any,
    points: Sequence[tuple[Comparison, str]],
    spec: str,
    rows: Array,
    style: dict[str, Any],
) -> Any:
    values = np.array([part.scores[name][spec] for part, name in points])
    reach = None
    if points[0][0]._has_interval(spec):
        ends = np.transpose([part.interval(spec, name) for part, name in points])
        reach = np.where(np.isfinite(ends), np.abs(ends - values), np.nan)
    return ax.errorbar(values, rows, xerr=reach, **{"fmt": "o", "ms": 5} | style)


def _label(ax: Any, comparison: Comparison, spec: str, rows: list[str]) -> None:
    title = literal(spec)
    if comparison._sign(spec) < 0:
        title += " (lower is better)"
    if comparison._has_interval(spec):
        title += f", with {100 * comparison.confidence:g}% confidence intervals"
    ax.set_yticks(range(len(rows)), rows)
    ax.tick_params(axis="y", length=0)
    ax.set(xlabel=title, ylim=(len(rows) - 0.5, -0.5))
    ax.margins(x=0.08)
