"""Metrics of the top-k lists, and what `Evaluation` keeps to regroup them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from sklearn_receval._data.ids import locate, union, values_of
from sklearn_receval._data.interactions import History
from sklearn_receval._data.sets import ItemSets
from sklearn_receval._ranking.kernels.block import Pairs
from sklearn_receval._utils.groups import ranges
from sklearn_receval._utils.typing import Array, Floats, Ints
from sklearn_receval.metrics._beyond_accuracy import Exposure, TopLists
from sklearn_receval.metrics._rows import PerUser
from sklearn_receval.metrics._spec import Spec


@dataclass(frozen=True, eq=False)
class Pooled:
    """A metric of all lists together, with the lists that it is computed from."""

    spec: Spec
    shown: ItemSets
    items: Array
    catalog: Array

    @property
    def exposure(self) -> Exposure:
        """How often each item is shown."""
        counts = np.bincount(self.shown.items, minlength=len(self.items))
        of_catalog = values_of(self.catalog, self.items, counts, "item")
        return Exposure(of_catalog, counts, int(np.count_nonzero(self.shown.sizes)))

    @property
    def figure(self) -> float:
        """The figure for all users together; NaN if none has a list."""
        return float(self.spec.compute(self.exposure)) if self.shown.size else np.nan

    def take(self, users: Ints) -> "Pooled":
        """Keep some users."""
        return replace(self, shown=self.shown.take(users))

    @staticmethod
    def stack(parts: Sequence["Pooled"]) -> "Pooled":
        """Put the users of several parts one after the other."""
        join = partial(union, role="item")
        items = reduce(join, (part.items for part in parts))
        catalog = reduce(join, (part.catalog for part in parts))
        shown = [
            p.shown.recode(locate(p.items, items, "item"), len(items)) for p in parts
        ]
        return Pooled(parts[0].spec, ItemSets.stack(shown), items, catalog)


@dataclass(frozen=True, eq=False)
class Showing:
    """What is known of the items that lists can show."""

    items: Array
    catalog: Array | None
    training: History | None
    #: Gives the feature vectors of item ids, if the user passed any.
    features: Callable[[Array], Any] | None

    def check(self, spec: Spec) -> None:
        """Raise if the metric needs something that is not known."""
        name = spec.metric.name
        trained = self.training is not None and self.training.sets.size > 0
        known = {
            "coverage": self.catalog is not None,
            "gini": self.catalog is not None,
            "diversity": trained or self.features is not None,
            "personalization": True,
        }
        if not known.get(name, trained):
            features = " or item_features=" if name == "diversity" else ""
            raise ValueError(
                f"{spec.key} needs the training interactions. Pass train={features}, "
                "or wrap a bare estimator in RecommenderAdapter."
            )

    def measure(self, spec: Spec, lists: Pairs, weights: Floats) -> PerUser | Pooled:
        """Compute a metric of the users' `lists`, best item first, cut at its `k`."""
        shape = len(weights), len(self.items)
        top = ranges(0, np.bincount(lists.rows)) < (spec.k or 0)
        shown = ItemSets.from_pairs(lists.rows[top], lists.items[top], shape)
        if spec.metric.reads == "exposure":
            catalog = self.items if self.catalog is None else self.catalog
            return Pooled(spec, shown, self.items, catalog)
        n_item_users: Ints = np.zeros(len(self.items), dtype=np.intp)
        n_users = 0
        if self.training is not None:
            n_item_users = self.training.popularity(self.items)
            n_users = int(np.count_nonzero(self.training.sets.sizes))
        top_lists = TopLists(shown, n_item_users, n_users, self._vectors)
        return PerUser(spec.compute(top_lists), weights)

    def _vectors(self, columns: Ints) -> Any:
        items = self.items[columns]
        if self.features is not None:
            return self.features(items)
        assert self.training is not None
        users = self.training.of(self.training.users, items)
        return users.to_csr(np.ones(users.size)).T.tocsr()
