"""The grammar of metric specs: ``name``, ``name@k``, ``name(option=value)@k``."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from sklearn_receval._ranking.rankings import FULL_DEPTH
from sklearn_receval._utils.checks import check_int, suggest
from sklearn_receval._utils.typing import Bools, Floats
from sklearn_receval.metrics._registry import (
    REGISTRY,
    Metric,
    MetricFunction,
    metric_of,
)

#: What a target is worth under each choice of the option `gain`.
GAINS: dict[str, Callable[[Floats], Floats]] = {
    "linear": np.positive,
    "binary": np.ones_like,
    "exponential": lambda value: np.exp2(value) - 1,
    "log": lambda value: np.log2(1 + value),
}

_SPEC = re.compile(r"(\w+) ?(?:\(([^()]*)\) ?)?(?:@ ?([0-9]+))?", re.ASCII)
_OPTION = re.compile(r" ?(\w+) ?= ?([\w.+-]+) ?", re.ASCII)


@dataclass(frozen=True)
class Spec:
    """A metric with its cutoff and options, under the key that the user wrote.

    It holds the public function, which pickles into processes that lack its name.
    """

    key: str
    function: MetricFunction
    k: int | None = None
    options: dict[str, Any] = field(default_factory=dict)
    targets: str = "all"
    #: None for a metric that has no value per query.
    average: str | None = None

    @property
    def metric(self) -> Metric:
        """The metric's definition."""
        metric = metric_of(self.function)
        assert metric is not None
        return metric

    @property
    def needs_ranking(self) -> bool:
        """Whether the metric needs a ranking, as opposed to a prediction per row."""
        return self.metric.reads != "rows"

    @property
    def gain(self) -> str | None:
        """The option `gain`, if the metric has one."""
        parameter = self.metric.parameters.get("gain")
        return self.options.get("gain", parameter.default) if parameter else None

    @property
    def graded(self) -> bool:
        """Whether the size of `y` matters, beyond being a target."""
        return self.metric.graded and self.gain != "binary"

    def compute(self, data: Any) -> Any:
        """Apply the metric to what it reads."""
        cutoff = {} if self.k is None else {"k": self.k}
        return self.metric.compute(data, **cutoff, **self.options)

    def depth(self, most_targets: int) -> int:
        """Return how far down the ranking the metric looks."""
        if self.metric.depth == "targets":
            return most_targets
        cutoff = self.metric.parameters.get("k")
        return min(self.k or (cutoff and cutoff.default) or FULL_DEPTH, FULL_DEPTH)

    def counts(self, is_repeat: Bools) -> Bools:
        """Mark the targets that the option `targets` lets count."""
        if self.targets == "all":
            return np.ones_like(is_repeat)
        return is_repeat if self.targets == "repeat" else ~is_repeat


def make_spec(function: MetricFunction, k: Any = None, /, **options: Any) -> Spec:
    """Check the cutoff and the options of one of our metric functions."""
    metric = Spec("", function).metric
    written = ", ".join(f"{name}={value}" for name, value in options.items())
    key = f"{metric.name}({written})" if options else metric.name
    options = {name: metric.check_option(name, v) for name, v in options.items()}
    if k is not None:
        if "k" not in metric.parameters:
            raise ValueError(f"{metric.name} takes no cutoff, got k={k}. Leave it out.")
        key, k = f"{key}@{k}", check_int(f"The cutoff k of {metric.name}", k, low=1)
    for name, parameter in metric.parameters.items():
        given = k is not None if name == "k" else name in options
        if parameter.default is parameter.empty and not given:
            example = "@10" if name == "k" else f"({name}=...)"
            raise ValueError(
                f"{metric.name} needs {name}, as in {metric.name}{example}."
            )
    common = {"average": metric.averages[0] if metric.averages else None}
    common |= {
        name: options.pop(name) for name in metric.common_options if name in options
    }
    return Spec(
        key, function, k, options, common.get("targets") or "all", common["average"]
    )


def unbind(metric: Any) -> tuple[Any, dict[str, Any]]:
    """Part a partial of one of our metric functions into it and its keywords."""
    if isinstance(metric, partial) and metric_of(metric.func) and not metric.args:
        return metric.func, dict(metric.keywords)
    return metric, {}


def parse_spec(spec: Any) -> Spec:
    """Read a spec; one of our metric functions stands for its name."""
    if isinstance(spec, Spec):
        return spec
    spec, bound = unbind(spec)
    if metric_of(spec):
        return make_spec(spec, bound.pop("k", None), **bound)
    match = None
    if isinstance(spec, str):
        match = _SPEC.fullmatch(" ".join(spec.lower().split()))
    if match is None:
        raise ValueError(
            f"Can't read the metric {spec!r:.200}. Write name, name@k or "
            'name(option=value)@k, as in "ndcg(gain=binary)@10".'
        )
    name, written, k = match.groups()
    if name not in REGISTRY:
        raise ValueError(
            f"Unknown metric {name!r} in {spec!r}.{suggest(name, REGISTRY)} "
            f"The metrics are {', '.join(sorted(REGISTRY))}."
        )
    function = REGISTRY[name]
    cased = {name.lower(): name for name in Spec("", function).metric.parameters}
    options = {}
    for part in written.split(",") if written and written.strip() else []:
        option = _OPTION.fullmatch(part)
        if option is None or cased.get(option[1], option[1]) in options:
            raise ValueError(
                f"Can't read the option {part.strip()!r} in {spec!r}. Write each once, "
                "as option=value."
            )
        options[cased.get(option[1], option[1])] = _read_value(option[2])
    return replace(make_spec(function, k and int(k), **options), key=spec)


def parse_specs(specs: Any) -> list[Spec]:
    """Read one spec or several."""
    listed = isinstance(specs, Iterable) and not isinstance(specs, str)
    parsed = {spec.key: spec for spec in map(parse_spec, specs if listed else [specs])}
    if not parsed:
        raise ValueError('metrics is empty; name at least one, as in ["ndcg@10"].')
    return list(parsed.values())


def _read_value(text: str) -> Any:
    for number in int, float:
        with suppress(ValueError):
            return number(text)
    return {"true": True, "false": False}.get(text, text)


def default_spec(has_heavy_tail: bool) -> str:
    """Return the metric for a user who named none; a heavy-tailed `y` is no gain."""
    return "ndcg(gain=binary)@10" if has_heavy_tail else "ndcg@10"
