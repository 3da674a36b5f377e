"""The grammar of metric specs: ``name``, ``name@k``, ``name(option=value)@k``."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from math import isfinite
from typing import Any

import numpy as np

from sklearn_receval._ranking.placements import Placements
from sklearn_receval._utils.checks import check_choice, check_int, suggest
from sklearn_receval._utils.typing import Bools, Floats
from sklearn_receval.metrics._registry import (
    REGISTRY,
    Metric,
    MetricFunction,
    metric_of,
)

#: Deeper than any catalogue.
FULL_DEPTH = 2**31
_MAX_K = 10**18
_MAX_LENGTH = 1000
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

    @property
    def metric(self) -> Metric:
        """The metric's definition."""
        metric = metric_of(self.function)
        assert metric is not None
        return metric

    @property
    def graded(self) -> bool:
        """Whether the size of `y` matters, beyond being a target."""
        return self.metric.graded and self.options.get("gain") != "binary"

    def compute(self, data: Any) -> Any:
        """Apply the metric to what it reads."""
        cutoff = {} if self.k is None else {"k": self.k}
        return self.metric.compute(data, **cutoff, **self.options)

    def depth(self, most_targets: int) -> int:
        """Return how far down the ranking the metric looks."""
        if self.metric.name == "r_precision":
            return most_targets
        default = self.metric.parameters.get("k")
        return min(self.k or (default and default.default) or FULL_DEPTH, FULL_DEPTH)

    def per_user(self, placements: Placements, repeat: Bools | None = None) -> Floats:
        """Score each user, with NaN for those who have no target that counts."""
        if self.targets != "all" and repeat is not None:
            placements = placements.take(repeat == (self.targets == "repeat"))
        with np.errstate(all="ignore"):  # users without targets divide by zero
            values = np.array(self.compute(placements), dtype=np.float64)
        if values.shape != (placements.n_users,):
            raise ValueError(
                f"The metric {self.key!r} returned shape {values.shape} for "
                f"{placements.n_users} users; it must return one value per user."
            )
        values[placements.n_targets == 0] = np.nan
        return values


def make_spec(function: MetricFunction, k: Any = None, /, **options: Any) -> Spec:
    """Check the cutoff and the options of one of our metric functions."""
    metric = Spec("", function).metric
    written = ", ".join(f"{name}={value}" for name, value in options.items())
    key = f"{metric.name}({written})" if options else metric.name
    if k is not None:
        key += f"@{k}"
    targets = options.pop("targets", "all") if metric.reads == "placements" else "all"
    check_choice(
        f"The option targets of {metric.name}", targets, ("all", "repeat", "new")
    )
    options = {name: metric.check_option(name, v) for name, v in options.items()}
    parameters = metric.parameters
    if k is not None:
        if "k" not in parameters:
            raise ValueError(f"{metric.name} takes no cutoff, got k={k}. Leave it out.")
        if (k := check_int(f"The cutoff k of {metric.name}", k, low=1)) > _MAX_K:
            raise ValueError(f"The cutoff k={k} is too large; the limit is 10**18.")
    for name, parameter in parameters.items():
        given = k is not None if name == "k" else name in options
        if parameter.default is parameter.empty and not given:
            example = "@10" if name == "k" else f"({name}=...)"
            raise ValueError(
                f"{metric.name} needs {name}, as in {metric.name}{example}."
            )
    return Spec(key, function, k, options, targets)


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
    readable = isinstance(spec, str) and len(spec) <= _MAX_LENGTH
    match = _SPEC.fullmatch(" ".join(spec.lower().split())) if readable else None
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
    # An integer too long for a float is read as infinite, which the checks refuse.
    with suppress(ValueError):
        number = float(text)
        return int(text) if text.lstrip("+-").isdigit() and isfinite(number) else number
    return {"true": True, "false": False}.get(text, text)
