"""Metrics of what the top-k lists show, and what `Evaluation` keeps to regroup them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from sklearn_receval._data.ids import Vocabulary
from sklearn_receval._data.interactions import Interactions
from sklearn_receval._data.sets import ItemSets
from sklearn_receval._protocol.queries import Queries
from sklearn_receval._ranking.kernels.block import Pairs
from sklearn_receval._utils.groups import ranges
from sklearn_receval._utils.typing import Array, Ints
from sklearn_receval.metrics._averages import MetricValues, average
from sklearn_receval.metrics._beyond_accuracy import Exposure, TopLists
from sklearn_receval.metrics._spec import Spec

#: Gives a matrix with one row for each of some item ids.
ItemVectors: TypeAlias = Callable[[Array], Any]


@dataclass(frozen=True, eq=False)
class PooledValue:
    """A metric of all lists together, with the lists that it is computed from."""

    spec: Spec
    #: Each query's list, coded as in `items`.
    shown: ItemSets
    items: Vocabulary
    catalog: Vocabulary

    @property
    def greater_is_better(self) -> bool:
        """The metric's direction."""
        return self.spec.metric.greater_is_better

    @property
    def exposure(self) -> Exposure:
        """How often each item is shown."""
        counts = np.bincount(self.shown.items, minlength=len(self.items))
        of_catalog = self.items.look_up(counts, self.catalog.ids)
        return Exposure(of_catalog, counts, int(np.count_nonzero(self.shown.sizes)))

    @property
    def value(self) -> float:
        """The value for all queries together; NaN if none has a list."""
        return float(self.spec.compute(self.exposure)) if self.shown.size else np.nan

    def take(self, users: Ints, queries: Ints) -> "PooledValue":
        """Keep the queries of some users."""
        return replace(self, shown=self.shown.take(queries))

    @staticmethod
    def stack(parts: Sequence["PooledValue"]) -> "PooledValue":
        """Put the queries of several parts one after the other."""
        items, catalog = parts[0].items, parts[0].catalog
        for part in parts[1:]:
            items, catalog = (
                items.union(part.items.ids),
                catalog.union(part.catalog.ids),
            )
        shown = [p.shown.recode(items.find(p.items.ids), len(items)) for p in parts]
        return PooledValue(parts[0].spec, ItemSets.stack(shown), items, catalog)


def measure_lists(
    spec: Spec, queries: Queries, lists: Pairs, item_vectors: ItemVectors | None
) -> MetricValues | PooledValue:
    """Compute a metric of the queries' lists, best item first, cut at its `k`."""
    items, catalog = queries.candidates.items, queries.candidates.catalog
    top = ranges(0, np.bincount(lists.rows)) < (spec.k or 0)
    shape = len(queries), len(items)
    shown = ItemSets.from_pairs(lists.rows[top], lists.items[top], shape)
    if spec.metric.reads == "exposure":
        return PooledValue(spec, shown, items, items if catalog is None else catalog)

    training, n_users = queries.training, 0
    popularity: Ints = np.zeros(len(items), dtype=np.intp)
    if training is not None:
        popularity = training.popularity(items.ids)
        n_users = int(np.count_nonzero(training.seen.sizes))
        item_vectors = item_vectors or partial(_users_of_items, training)
    assert item_vectors is not None
    values = spec.compute(
        TopLists(
            shown, popularity, n_users, lambda codes: item_vectors(items.ids[codes])
        )
    )
    return average(spec, values, queries.test, queries.targets)


def _users_of_items(training: Interactions, items: Array) -> Any:
    """Return a vector for each item, with a 1 for each of its training users."""
    seen = training.seen_by(training.users.ids, Vocabulary(items, "item"))
    return seen.to_csr(np.ones(seen.size)).T.tocsr()
