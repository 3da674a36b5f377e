"""What the displays share."""

from abc import ABC, abstractmethod
from typing import Any, Self

from sklearn_receval._evaluation.fitted import unwrap
from sklearn_receval._utils.extras import import_extra
from sklearn_receval._utils.text import printable
from sklearn_receval._utils.typing import Array


class Display:
    """A picture on its own figure, or on the caller's axes."""

    def _use(self, ax: Any, grid: str = "both") -> Any:
        if ax is None:
            pyplot = import_extra("matplotlib.pyplot", extra="plot")
            _, ax = pyplot.subplots(layout="constrained")
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(axis=grid, color="0.9")
        ax.set_axisbelow(True)
        self.ax_, self.figure_ = ax, ax.figure
        return ax


class LineDisplay(Display, ABC):
    """One model's line; several may share their axes."""

    name: str | None

    @abstractmethod
    def _draw(self, ax: Any, style: dict[str, Any]) -> Any:
        """Draw and return the line, and label the axes."""

    def plot(self, ax: Any = None, *, name: str | None = None, **style: Any) -> Self:
        """Draw the line.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default. Share it to compare models.
        name : str, default=None
            The legend's entry; by default the display's name.
        **style
            Passed to matplotlib's ``plot``.

        Returns
        -------
        self
            With the attributes ``line_``, ``ax_`` and ``figure_``.
        """
        ax, name = self._use(ax), self.name if name is None else name
        label = {} if name is None else {"label": literal(name)}
        self.line_ = self._draw(ax, label | style)
        if ax.get_legend_handles_labels()[1]:
            ax.legend()
        return self


def literal(name: Any) -> str:
    """Keep matplotlib from reading ``$`` as a formula, or hiding a leading ``_``."""
    text = printable(str(name)).replace("$", r"\$")
    return "\N{ZERO WIDTH SPACE}" + text if text.startswith("_") else text


def name_of(estimator: Any, name: str | None) -> str:
    """Return `name`, or else that of the model inside any searches and adapters."""
    if name is not None:
        return name
    model = unwrap(estimator)[0]
    if type(model).__name__ == "RecommenderAdapter":
        model = getattr(model.estimator, "func", model.estimator)
    return str(getattr(model, "__name__", type(model).__name__))


def shade(line: Any, low: Array, high: Array) -> Any:
    """Draw a band around a line, in its colour."""
    return line.axes.fill_between(
        line.get_xdata(), low, high, color=line.get_color(), alpha=0.2, linewidth=0
    )


def from_zero(ax: Any, axis: str) -> None:
    """Start an axis at 0, and leave its other end to fit whatever is drawn later."""
    ax.update_datalim([(0, 0)], updatex=axis == "x", updatey=axis == "y")
    getattr(ax.lines[-1].sticky_edges, axis).append(0)
    ax.autoscale_view()
