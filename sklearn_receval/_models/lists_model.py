"""A model with ``recommend(users, k)``, which gives lists and no scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sklearn_receval._data.ids import Coded, factorize
from sklearn_receval._data.queries import QueryKeys
from sklearn_receval._data.sets import ItemSets
from sklearn_receval._data.table import Table
from sklearn_receval._evaluation.asking import ask_scores
from sklearn_receval._evaluation.fitted import Fitted, Training
from sklearn_receval._evaluation.model import ListingModel, Model
from sklearn_receval._evaluation.ready_lists import parse_lists
from sklearn_receval._models.fallback import PopularityModel, count_likes
from sklearn_receval._models.recommending import predict_by_listing
from sklearn_receval._protocol.queries import Queries
from sklearn_receval._ranking.kernels.block import Pairs
from sklearn_receval._ranking.rank import rank
from sklearn_receval._ranking.rankings import Depth
from sklearn_receval._ranking.shortlists import Picked, Shortlists, rankings_of
from sklearn_receval._utils.typing import Array, Ints


@dataclass(frozen=True, eq=False)
class ListsModel(ListingModel):
    """Asks a fitted estimator for the lists of any users, by their raw ids."""

    estimator: Any
    training: Training
    #: A training row with the lowest item id, which tells whether -1 can be an item.
    example: Table
    #: The most items to ask for.
    n_items: int
    #: What ranks for a user who has no usable history, and gets no list.
    fallback: Model | None = None

    def shortlists(self, queries: Queries) -> Shortlists:
        """Return a source that asks for the lists of a block at a time."""
        lists = _AskedLists(self)
        if self.fallback is not None:
            log, (codes, users) = self.training.log, queries.test.query_keys.users
            is_cold = (
                log.users.look_up(log.seen.total(count_likes(log) > 0), users) == 0
            )
            lists.fallback = is_cold[codes], ask_scores(self.fallback, queries)
        return lists

    def predict(self, table: Table) -> Array:
        """Look each row up in its user's list."""
        return predict_by_listing(
            Fitted(self, self.training), table, exclude_seen=False
        )


class _AskedLists(Shortlists):
    def __init__(self, model: ListsModel) -> None:
        self.model = model

    def size(self, queries: Queries, depth: Depth) -> int:
        # Any place of a list may hold the first of a few candidates.
        if queries.candidates.kind != "catalog" or depth.all_scores:
            return self.model.n_items
        return max(depth.targets, depth.lists)

    def pick(self, queries: Queries, depth: Depth, block: slice) -> Picked:
        owners, _ = rankings_of(queries, block)
        lengths = np.full(len(owners), self.size(queries, depth))
        if queries.candidates.kind == "catalog":
            # Room for the seen items too, rounded up so that many users share a call.
            n_seen = queries.excluded[block].sizes
            lengths += np.where(n_seen > 0, _next_power_of_two(n_seen), 0)
        lengths = lengths.clip(max=self.model.n_items) * queries.is_scored[owners]
        parts = [
            self._ask(queries, owners, np.flatnonzero(lengths == k), k)
            for k in np.unique(lengths[lengths > 0]).tolist()
        ]
        return _keep_candidates(Pairs.join(parts), queries, block)

    def _ask(self, queries: Queries, owners: Ints, rankings: Ints, k: int) -> Pairs:
        all_users = queries.test.query_keys.users
        codes, distinct = factorize(all_users.codes[owners[rankings]])
        users = all_users.ids[distinct]
        answer = self.model.estimator.recommend(users.copy(), k)
        lists = parse_lists(answer, users, self.model.example)
        listed, known = lists.items.ids, (self.model.training.log.items, queries.items)
        if len(listed) and all((items.find(listed) < 0).all() for items in known):
            raise ValueError(
                f"No item that recommend listed, such as {listed.item(0)!r}, is a "
                f"known one, such as {known[0].ids.item(0)!r}. Return the items' ids, "
                "not their positions."
            )
        own, rows = lists.scores(QueryKeys(Coded(codes, users))).rows.of(slice(None))
        items = queries.candidates.items.recode(lists.items)[rows]
        pairs = Pairs(rankings[own], items, lists.values[rows].astype(np.float64))
        return pairs.take(items >= 0)


def _next_power_of_two(counts: Ints) -> Ints:
    powers: Ints = 2 ** np.frexp(counts)[1]
    return powers


def _keep_candidates(pairs: Pairs, queries: Queries, block: slice) -> Picked:
    """Drop the listed items that are not their ranking's candidates."""
    candidates = queries.candidates
    if candidates.rows is None and candidates.sampler is None:
        is_kept = ~queries.excluded[block].contains(pairs.rows, pairs.items)
        if candidates.availability is not None:
            owners = pairs.rows + block.start
            is_kept &= candidates.availability.contains(owners, pairs.items)
        return Picked(pairs.take(is_kept), queries.census.n_candidates[block])
    # Ranking with any scores tells which candidates were listed or drawn.
    indifferent = PopularityModel(candidates.items, np.zeros(len(candidates.items)))
    rankings = rank(
        queries, ask_scores(indifferent, queries), Depth(all_scores=True), block
    )
    shape = rankings.placements.n_users, len(candidates.items)
    offered = ItemSets.from_pairs(rankings.scores.rows, rankings.scores.items, shape)
    is_kept = offered.find(pairs.rows, pairs.items) >= 0
    return Picked(pairs.take(is_kept), rankings.placements.n_candidates)
