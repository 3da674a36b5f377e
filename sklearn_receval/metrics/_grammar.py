"""Read metric specs: ``name``, ``name@k``, ``name(option=value)@k``."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from sklearn_receval._utils.checks import suggest
from sklearn_receval._utils.text import as_number
from sklearn_receval.metrics._registry import (
    REGISTRY,
    Metric,
    metric_of,
)
from sklearn_receval.metrics._spec import Spec, make_spec

_SPEC = re.compile(r"(\w+) ?(?:\((.*)\) ?)?(?:@ ?([0-9]+))?", re.ASCII)
# A value that holds a comma, a bracket or "=" stands in quotes.
_OPTION = re.compile(
    r""" ?(\w+) ?= ?(?:"([^"]*)"|'([^']*)'|([^,()= ][^,()=]*?)) ?(?:,|$)""",
    re.ASCII,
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
    return {"true": True, "false": False}.get(text, as_number(text))
