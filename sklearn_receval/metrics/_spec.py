"""The grammar of metric specs: ``name``, ``name@k``, ``name(option=value)@k``."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sklearn_receval._ranking.rankings import FULL_DEPTH
from sklearn_receval._utils.checks import check_int, suggest
from sklearn_receval._utils.typing import Floats
from sklearn_receval.metrics._registry import (
    REGISTRY,
    Metric,
    MetricFunction,
    metric_of,
)

_SPEC = re.compile(r"(\w+) ?(?:\((.*)\) ?)?(?:@ ?([0-9]+))?", re.ASCII)
# A value that holds a comma, a bracket or "=" stands in quotes.
_OPTION = re.compile(
    r""" ?(\w+) ?= ?(?:"([^"]*)"|'([^']*)'|([^,()= ][^,()=]*?)) ?(?:,|$)""",
    re.ASCII,
)


class SpecName(NamedTuple):
    """What a spec means, however it was written: its group, and all the rest."""

    metric: str
    group: str | None

    def __str__(self) -> str:
        return self.metric + ("" if self.group is None else f" of {self.group!r}")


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
    #: The group of items that it is about.
    group: str | None = None
    #: Whether the user chose the key, in a dict of specs.
    is_named: bool = False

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
    def name(self) -> SpecName:
        """The spec in one spelling, without the options that are at their defaults."""
        metric = self.metric
        defaults = {name: own.default for name, own in metric.parameters.items()}
        defaults |= {"targets": "all", "average": next(iter(metric.averages), None)}
        options: dict[str, Any] = {"targets": self.targets, "average": self.average}
        options |= self.options
        if metric.takes_group:
            options.pop("group", None)
        chosen = {
            name: value
            for name, value in sorted(options.items())
            if not np.array_equal(value, defaults.get(name, ()))
        }
        return SpecName(_write(metric.name, chosen, self.k), self.group)

    @property
    def graded(self) -> bool:
        """Whether the size of `y` matters, beyond being a target."""
        return self.metric.graded and self.gain != "binary"

    @property
    def cutoff(self) -> int | None:
        """The cutoff, as given or by the metric's default; None for the whole list."""
        parameter = self.metric.parameters.get("k")
        return self.k or (parameter and parameter.default) or None

    def compute(self, data: Any) -> Any:
        """Apply the metric to what it reads."""
        cutoff = {} if self.k is None else {"k": self.k}
        return self.metric.compute(data, **cutoff, **self.options)

    def compute_per_query(self, data: Any, n_queries: int) -> Floats:
        """Apply a metric that may be a user's own, and check what it returns."""
        with np.errstate(all="ignore"):  # queries without targets divide by zero
            values = np.array(self.compute(data), dtype=np.float64)
        if values.shape != (n_queries,):
            raise ValueError(
                f"The metric {self.key!r} returned shape {values.shape} for "
                f"{n_queries} queries; it must return one value per query."
            )
        return values

    def depth(self, most_targets: int) -> int:
        """Return how far down the ranking the metric looks."""
        if self.metric.depth == "targets":
            return most_targets
        return min(self.cutoff or FULL_DEPTH, FULL_DEPTH)

    @property
    def needs_groups(self) -> bool:
        """Whether it is about one of `item_groups`, or counts over them."""
        over_groups = self.metric.takes_group and self.options.get("over") == "group"
        return self.group is not None or over_groups

    @property
    def counts_all_targets(self) -> bool:
        """Whether no option leaves some targets out."""
        in_group = self.group is not None and "group" in self.metric.common_options
        return self.targets == "all" and not in_group and self.gain != "weight"


def _write(name: str, options: dict[str, Any], k: Any) -> str:
    written = ", ".join(f"{option}={value}" for option, value in options.items())
    return name + (f"({written})" if options else "") + ("" if k is None else f"@{k}")


def make_spec(function: MetricFunction, k: Any = None, /, **options: Any) -> Spec:
    """Check the cutoff and the options of one of our metric functions."""
    metric = Spec("", function).metric
    key = _write(metric.name, options, k)
    options = {name: metric.check_option(name, v) for name, v in options.items()}
    if k is not None:
        if "k" not in metric.parameters:
            raise ValueError(f"{metric.name} takes no cutoff, got k={k}. Leave it out.")
        k = check_int(f"The cutoff k of {metric.name}", k, low=1)
    for name, parameter in metric.parameters.items():
        given = k is not None if name == "k" else name in options
        if parameter.default is parameter.empty and not given:
            example = "@10" if name == "k" else f"({name}=...)"
            raise ValueError(
                f"{metric.name} needs {name}, as in {metric.name}{example}."
            )
    group = options.get("group") if metric.takes_group else None
    common = {"average": metric.averages[0] if metric.averages else None}
    common |= {
        name: options.pop(name) for name in metric.common_options if name in options
    }
    targets = common.get("targets") or "all"
    return Spec(key, function, k, options, targets, common["average"], group)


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
        match = _SPEC.fullmatch(" ".join(spec.split()))
    if match is None:
        raise ValueError(
            f"Can't read the metric {spec!r:.200}. Write name, name@k or "
            'name(option=value)@k, as in "ndcg(gain=binary)@10".'
        )
    name, written, k = match[1].lower(), match[2], match[3]
    if name not in REGISTRY:
        raise ValueError(
            f"Unknown metric {name!r} in {spec!r}.{suggest(name, REGISTRY)} "
            f"The metrics are {', '.join(sorted(REGISTRY))}."
        )
    function = REGISTRY[name]
    options = _read_options(Spec("", function).metric, (written or "").strip(), spec)
    return replace(make_spec(function, k and int(k), **options), key=spec)


def parse_specs(specs: Any, parse: Callable[[Any], Spec] = parse_spec) -> list[Spec]:
    """Read one spec, several, or a dict that gives each a name."""
    if isinstance(specs, Mapping):
        for name in specs:
            if not isinstance(name, str):
                raise TypeError(f"A metric's name must be a string, got {name!r}.")
        parsed = [replace(parse(s), key=n, is_named=True) for n, s in specs.items()]
    else:
        listed = isinstance(specs, Iterable) and not isinstance(specs, str)
        parsed = list(map(parse, specs if listed else [specs]))
    if not parsed:
        raise ValueError('metrics is empty; name at least one, as in ["ndcg@10"].')
    return list({spec.key: spec for spec in parsed}.values())


def _read_options(metric: Metric, written: str, spec: str) -> dict[str, Any]:
    cased = {name.lower(): name for name in metric.parameters}
    options: dict[str, Any] = {}
    while written:
        match = _OPTION.match(written)
        name = cased.get(match[1].lower(), match[1].lower()) if match else ""
        if match is None or name in options:
            raise ValueError(
                f"Can't read the option {written.split(',')[0].strip()!r} in {spec!r}. "
                "Write each once, as option=value."
            )
        text, written = match[2] or match[3] or match[4] or "", written[match.end() :]
        is_group = name == "group" and metric.takes_group
        options[name] = text if is_group else _read_value(text.lower())
    return options


def quote_option(text: str) -> str:
    """Write an option's value so that a spec can hold it."""
    if not re.search(r"""[,()=]|^["']""", text):
        return text
    return f"'{text}'" if '"' in text else f'"{text}"'


def _read_value(text: str) -> Any:
    for number in int, float:
        with suppress(ValueError):
            return number(text)
    return {"true": True, "false": False}.get(text, text)


def default_spec(has_heavy_tail: bool) -> str:
    """Return the metric for a user who named none; a heavy-tailed `y` is no gain."""
    return "ndcg(gain=binary)@10" if has_heavy_tail else "ndcg@10"
