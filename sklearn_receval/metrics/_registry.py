"""What each metric reads, which options it takes, and the names that it goes by."""

import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, TypeAlias, get_args, get_origin

from sklearn_receval._utils.checks import check_choice, check_real, suggest

#: "scores" are one query's true values and scores, for a plain f(y_true, y_score).
Reads: TypeAlias = Literal["placements", "scores", "rows", "lists", "exposure"]
#: What not every evaluation has: a score for every candidate, the catalogue, the
#: training rows, a vector for each item, or predictions on the scale of y.
Need: TypeAlias = Literal[
    "all scores", "catalog", "training", "item vectors", "ratings"
]
MetricFunction: TypeAlias = Callable[..., Any]

Positive: TypeAlias = Annotated[float, "positive"]

REGISTRY: dict[str, MetricFunction] = {}
#: The names that users' metrics may not take.
BUILT_IN: set[str] = set()

QUERY_AVERAGES = ("query", "user", "target")
TARGET_KINDS = ("all", "repeat", "new")

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


@dataclass(frozen=True)
class Metric:
    """A metric's definition, from which all other code learns how to treat it.

    Attributes
    ----------
    compute : takes what the metric `reads`, then `k` if there is a cutoff, and options.
        Its signature declares them: `k` without a default is required, and an option
        annotated with a `Literal` is limited to those values.
    graded : whether the size of `y` matters, beyond being a target.
    needs : what it can't be computed without.
    depth : whether it looks down to its cutoff, or as far as there are targets.
    min_cutoff : the shortest list for which it has a value.
    averages : the choices of the option `average`, the default first.
    power : values are raised to this before they are averaged over rows, as in RMSE.
    """

    name: str
    compute: MetricFunction
    reads: Reads
    greater_is_better: bool = True
    graded: bool = True
    needs: tuple[Need, ...] = ()
    depth: Literal["cutoff", "targets"] = "cutoff"
    min_cutoff: int = 1
    averages: tuple[str, ...] = QUERY_AVERAGES
    power: int = 1

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        """The cutoff and the options."""
        _, *rest = inspect.signature(self.compute).parameters.values()
        return {p.name: p for p in rest if p.kind not in _VARIADIC}

    @cached_property
    def common_options(self) -> dict[str, tuple[str, ...]]:
        """The options that apply around `compute`, with their choices."""
        options = {"average": self.averages} if self.averages else {}
        if self.reads == "placements":
            options["targets"] = TARGET_KINDS
        return {
            n: choices for n, choices in options.items() if n not in self.parameters
        }

    def check_option(self, name: str, value: Any) -> Any:
        """Return `value` if it suits the option."""
        options = {n: p for n, p in self.parameters.items() if n != "k"}
        label = f"The option {name} of {self.name}"
        if name in self.common_options:
            check_choice(label, value, self.common_options[name])
            return value
        if name not in options:
            known = [*options, *self.common_options]
            cutoff = " A cutoff is written @k." if name == "k" else ""
            raise ValueError(
                f"{self.name} has no option {name!r}; its options are {known}."
                + (suggest(name, known) or cutoff)
            )
        option = options[name]
        if get_origin(option.annotation) is Literal:
            check_choice(label, value, get_args(option.annotation))
        elif option.annotation == Positive:
            return check_real(label, value, low=0, strict=True)
        elif option.annotation is float:
            return check_real(label, value)
        elif isinstance(option.default, bool) and value not in (True, False):
            raise ValueError(f"{label} must be true or false, got {value!r}.")
        return value


def register(function: MetricFunction, metric: Metric, aliases: Sequence[str]) -> None:
    """Attach `metric` to its public function, and let specs name it."""
    function._metric = metric  # type: ignore[attr-defined]
    names = [name.lower() for name in (metric.name, *aliases)]
    for name in names:
        if not re.fullmatch(r"[a-z_][a-z0-9_]*", name) or name.startswith("neg_"):
            raise ValueError(
                f"{name!r} can't be a metric's name. Pass name= with letters, digits "
                "and underscores, not starting with neg_."
            )
        if name in BUILT_IN:
            raise ValueError(f"{name!r} is a built-in metric. Pass another name=.")
    REGISTRY.update(dict.fromkeys(names, function))


def metric_of(function: Any) -> Metric | None:
    """Return the definition behind one of our metric functions."""
    return getattr(function, "_metric", None)
