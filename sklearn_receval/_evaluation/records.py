"""An `Evaluation` as it is stored. The manual documents this layout as a format.

Files outlive the code, so a change here needs a new format version, and the old one
must still be read.
"""

from dataclasses import asdict, is_dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from sklearn_receval._data.ids import Vocabulary
from sklearn_receval._data.sets import ItemSets
from sklearn_receval._protocol.item_groups import ItemGroups
from sklearn_receval._protocol.options import NextItem, OnePlusRandom
from sklearn_receval.metrics._averages import MetricValues
from sklearn_receval.metrics._exposure import PooledValue
from sklearn_receval.metrics._registry import BUILT_IN
from sklearn_receval.metrics._spec import SpecName, make_spec

if TYPE_CHECKING:
    from sklearn_receval._evaluation.result import Evaluation

#: The fields that are stored as they are.
_PLAIN = (
    "users",
    "query_ids",
    "query_weights",
    "user_counts",
    "fingerprints",
    "cautions",
    "n_training_pairs",
    "item_col",
    "library",
    "fit_time",
    "score_time",
)
_PER_USER = ("per_query", "per_user", "user_weights", "greater_is_better", "power")
#: The options of the protocol that may be objects.
_CLASSES = {"candidates": OnePlusRandom, "given": NextItem}


def to_record(result: "Evaluation") -> dict[str, Any]:
    """Return the result as dicts, lists and arrays."""
    protocol = {
        name: asdict(value) if is_dataclass(value) else value  # type: ignore[arg-type]
        for name, value in result.protocol.items()
    }
    metrics = [
        {"key": key, "spec": result.specs[key].metric, "group": result.specs[key].group}
        | {"value": result.scores[key] if np.isfinite(result.scores[key]) else None}
        | _values_record(values)
        for key, values in result.metric_values.items()
    ]
    plain = {name: getattr(result, name) for name in _PLAIN}
    return {"protocol": protocol, "metrics": metrics} | plain


def fields_of(record: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of the `Evaluation` that a record stands for."""
    protocol = {
        name: _CLASSES[name](**value) if isinstance(value, dict) else value
        for name, value in record["protocol"].items()
    }
    metrics = {each["key"]: each for each in record["metrics"]}
    return {
        "protocol": protocol,
        "specs": {key: SpecName(m["spec"], m["group"]) for key, m in metrics.items()},
        "metric_values": {key: _read_values(each) for key, each in metrics.items()},
    } | {name: record[name] for name in _PLAIN}


def _values_record(values: MetricValues | PooledValue) -> dict[str, Any]:
    if isinstance(values, MetricValues):
        return {name: getattr(values, name) for name in _PER_USER}
    spec, groups = values.spec, values.groups
    return {
        "name": spec.metric.name,
        "k": spec.k,
        "options": spec.options,
        "list_bounds": values.shown.bounds,
        "list_items": values.shown.items,
        "items": values.items.ids,
        "catalog": values.catalog.ids,
        "item_groups": groups
        and {
            "names": groups.names,
            "items": groups.items.ids,
            "numbers": groups.numbers,
        },
    }


def _read_values(record: dict[str, Any]) -> MetricValues | PooledValue:
    if "per_user" in record:
        return MetricValues(**{name: record[name] for name in _PER_USER})
    spec = make_spec(BUILT_IN[record["name"]], record["k"], **record["options"])
    items, catalog = (Vocabulary(record[name], "item") for name in ("items", "catalog"))
    shown = ItemSets(record["list_bounds"], record["list_items"], len(items))
    if (groups := record["item_groups"]) is not None:
        grouped = Vocabulary(groups["items"], "item")
        groups = ItemGroups(tuple(groups["names"]), grouped, groups["numbers"])
    return PooledValue(spec, shown, items, catalog, groups)
