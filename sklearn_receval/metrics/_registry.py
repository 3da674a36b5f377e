"""What each metric reads, which options it takes, and the names that it goes by."""

import inspect
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, TypeAlias, get_args, get_origin

from sklearn_receval._protocol.item_groups import group_name
from sklearn_receval._protocol.queries import Queries
from sklearn_receval._utils.checks import check_choice, check_real, suggest
from sklearn_receval._utils.typing import Floats

#: "scores" are one query's true values and scores, for a plain f(y_true, y_score).
Reads: TypeAlias = Literal["placements", "scores", "rows", "lists", "exposure"]
#: What not every evaluation has: a score for every candidate, the catalogue, the
#: training rows, each query's history, `item_features`, a vector for each item (those,
#: or else its training users), or predictions on the scale of y.
Need: TypeAlias = Literal[
    "all scores",
    "catalog",
    "training",
    "history",
    "item features",
    "item vectors",
    "ratings",
]
MetricFunction: TypeAlias = Callable[..., Any]

# Annotations that declare what an option may be.
Positive: TypeAlias = Annotated[float, "positive"]
Probability: TypeAlias = Annotated[float, "probability"]
Group: TypeAlias = Annotated[str | None, "one of item_groups"]

REGISTRY: dict[str, MetricFunction] = {}
#: What the names stand for until a user's metric takes one.
BUILT_IN: dict[str, MetricFunction] = {}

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
    self_normalized : the gains under which the value is a share of the targets' gain.
    target_values : gives each target of some `Queries` a value in place of its `y`.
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
    self_normalized: tuple[str, ...] = ()
    target_values: Callable[[Queries], Floats] | None = None

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        """The cutoff and the options."""
        _, *rest = inspect.signature(self.compute).parameters.values()
        return {p.name: p for p in rest if p.kind not in _VARIADIC}

    @cached_property
    def common_options(self) -> dict[str, tuple[str, ...]]:
        """The options that apply around `compute`, with their choices, if fixed."""
        options = {"average": self.averages} if self.averages else {}
        if self.reads == "placements":
            options |= {"targets": TARGET_KINDS, "group": ()}
        return {
            n: choices for n, choices in options.items() if n not in self.parameters
        }

    @cached_property
    def takes_group(self) -> bool:
        """Whether its option `group` names one of `item_groups`."""
        own = self.parameters.get("group")
        return own.annotation == Group if own else "group" in self.common_options

    def check_option(self, name: str, value: Any) -> Any:
        """Return `value` if it suits the option."""
        options = {n: p for n, p in self.parameters.items() if n != "k"}
        label = f"The option {name} of {self.name}"
        if name == "group" and self.takes_group:
            return None if value is None else group_name(value)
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
        elif option.annotation == Probability:
            if check_real(label, value, low=0) >= 1:
                raise ValueError(f"{label} must be below 1, got {value!r}.")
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
            warnings.warn(
                f"In specs, {name!r} now means your metric, and no longer the built-in "
                "one. Pass another name= to keep both.",
                stacklevel=4,
            )
    REGISTRY.update(dict.fromkeys(names, function))


def built_in(
    reads: Reads, **declared: Any
) -> Callable[[MetricFunction], MetricFunction]:
    """Register a metric that has only a spec; the keywords are fields of `Metric`."""

    def decorate(compute: MetricFunction) -> MetricFunction:
        register(compute, Metric(compute.__name__, compute, reads, **declared), ())
        return compute

    return decorate


def metric_of(function: Any) -> Metric | None:
    """Return the definition behind one of our metric functions."""
    return getattr(function, "_metric", None)
