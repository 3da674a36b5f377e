"""One evaluation, from the test data and the model to the figures."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sklearn_receval._data.ids import values_of
from sklearn_receval._data.interactions import History
from sklearn_receval._evaluation import checks
from sklearn_receval._evaluation.candidates import Candidates, Outcome, Request
from sklearn_receval._evaluation.findings import Findings
from sklearn_receval._evaluation.fingerprints import hash_items, hash_rows, hash_targets
from sklearn_receval._evaluation.holdout import Holdout
from sklearn_receval._evaluation.model import Model, check_predictions
from sklearn_receval._evaluation.offers import Offer
from sklearn_receval._evaluation.result import Evaluation
from sklearn_receval._evaluation.showing import Showing
from sklearn_receval._evaluation.task import Task, make_task, no_target_error
from sklearn_receval._protocol.options import Protocol
from sklearn_receval._ranking.kernels.block import NaNScoreError
from sklearn_receval._ranking.placements import Placements
from sklearn_receval._utils.parallel import Workers
from sklearn_receval._utils.progress import track
from sklearn_receval._utils.typing import Array, Bools
from sklearn_receval.metrics._ranking_metric import no_user_error
from sklearn_receval.metrics._rows import PerUser, Rows
from sklearn_receval.metrics._spec import Spec


class Run:
    """Collects the findings on one set of test data: `rank`, `predict`, `finish`.

    Parameters
    ----------
    training : the training interactions, if they are known.
    history : what the users have seen, if that differs from `training`.
    fingerprints : whether to record what the results were measured on.
    keep_placements : whether `rank` leaves the users' `placements`, for curves.
    """

    def __init__(
        self,
        specs: Sequence[Spec],
        holdout: Holdout,
        protocol: Protocol,
        training: History | None,
        history: History | None = None,
        *,
        fingerprints: bool = True,
        keep_placements: bool = False,
    ) -> None:
        self.specs, self.holdout, self.protocol = specs, holdout, protocol
        self.training, self.history = training, history or training
        self.fingerprints, self.keep_placements = fingerprints, keep_placements
        checks.check_specs(specs, protocol)
        if self.history is None:
            checks.check_needs_no_history(specs, protocol)

        cold = _cold_users(holdout, self.history)
        #: The users who have test rows and are not dropped.
        self.included: Bools = holdout.has_rows
        if protocol.cold_users == "drop":
            self.included = holdout.has_rows & ~cold
            checks.check_users_remain(self.included)

        self.found = Findings.blank(holdout.user_ids)
        self.found.tallies["cold_users"] = cold
        self.placements: Placements | None = None
        #: The ids to report, if a pipeline renamed the users.
        self.raw_users: Array | None = None
        #: The specs on which no model could do better than another.
        self.blind: list[Spec] = []

    def reading(self, *reads: str) -> list[Spec]:
        """Return the specs whose metrics read any of these."""
        return [spec for spec in self.specs if spec.metric.reads in reads]

    @property
    def ranks(self) -> bool:
        """Whether any metric needs a ranking."""
        return len(self.reading("rows")) < len(self.specs)

    def rank(
        self,
        offer: Offer,
        features: Callable[[Array], Any] | None,
        *,
        nothing_seen: bool = False,
    ) -> None:
        """Compute the ranking metrics; `nothing_seen` is for the fitted rows."""
        if nothing_seen:  # those are both new and repeated, so every target counts
            self.specs = [replace(spec, targets="all") for spec in self.specs]
        task = self._make_task(offer, None if nothing_seen else self.history)
        showing = Showing(offer.items, offer.catalog, self.training, features)
        list_specs = self.reading("lists", "exposure")
        for spec in list_specs:
            showing.check(spec)

        hashes = hash_items(self.holdout, task) if self.fingerprints else None
        request = Request.of(
            self.specs, task, hashes=hashes, keep_placements=self.keep_placements
        )
        if offer.kind == "items":
            checks.check_lists_fit(task, request.list_size)
        outcome = self._measure(offer.score(task), task, request)
        self._count_candidates(offer, outcome)

        self.placements = outcome.placements
        columns, weights = self.found.columns, self.holdout.weights
        for key, values in outcome.values.items():
            columns[key] = PerUser(values, weights)
        scored = self.found.tallies["scored_users"]
        lists = outcome.lists.take(scored[outcome.lists.rows])
        for spec in list_specs:
            columns[spec.key] = showing.measure(spec, lists, weights)

        if outcome.fingerprint is not None and outcome.targets_fingerprint is not None:
            self.found.fingerprints["targets"] = outcome.targets_fingerprint
            # Ready lists are a model's answer, which may stand for any item.
            if offer.kind != "lists":
                self.found.fingerprints["candidates"] = outcome.fingerprint * scored
            self.found.candidates = "items" if offer.kind == "lists" else offer.kind

    def _make_task(self, offer: Offer, history: History | None) -> Task:
        """Find and count the targets, and check that they can tell models apart."""
        task, n_seen = make_task(
            self.holdout, offer.items, history, self.included, self.protocol
        )
        if not task.targets.size:
            raise no_target_error(self.protocol.threshold, bool(n_seen.any()))
        if self.protocol.ranks_test_rows:
            self.blind = checks.find_blind(self.reading("placements", "slates"), task)
        tallies = self.found.tallies
        tallies["scored_users"] = task.targets.sizes > 0
        tallies["targets"] = task.targets.sizes
        tallies["seen_targets"] = n_seen
        return task

    def _measure(self, candidates: Candidates, task: Task, request: Request) -> Outcome:
        workers = Workers(self.protocol.n_jobs, thread_safe=candidates.thread_safe)
        # A user's own function is called from one thread at a time.
        if request.slate_specs and not workers.remote:
            workers = Workers(1)
        work = candidates.work(task, request, workers)
        outcomes = workers.map(partial(_measure_block, candidates, task, request), work)
        tracked = track(outcomes, len(work), unit="block", show=self.protocol.progress)
        try:
            return Outcome.stack(list(tracked))
        except NaNScoreError as error:
            raise error.named(self.holdout.user_ids, task.items) from None

    def _count_candidates(self, offer: Offer, outcome: Outcome) -> None:
        tallies = self.found.tallies
        tallies["users_without_list"] = self.included & (outcome.n_candidates == 0)
        if offer.kind == "lists":  # which have no catalogue to be out of
            checks.check_any_list(outcome.n_candidates[self.included])
        else:
            tallies["unreachable_targets"] = outcome.n_unreachable
            checks.check_any_reachable(tallies["targets"], outcome.n_unreachable)

    def predict(self, model: Model) -> None:
        """Compute the row metrics."""
        holdout, specs = self.holdout, self.reading("rows")
        if not specs:
            return
        if holdout.y is None:
            raise ValueError(f"{specs[0].key} compares predictions with y; pass y too.")
        kept = np.flatnonzero(self.included[holdout.row_users])
        table = holdout.table
        if len(kept) < len(table):
            table = table.subset(kept)
        rows = Rows(
            holdout.row_users[kept],
            holdout.y[kept].astype(np.float64),
            check_predictions(model.predict(table), table),
            None if holdout.row_weights is None else holdout.row_weights[kept],
            len(holdout.user_ids),
            self.protocol.n_jobs,
        )
        self.found.columns |= {spec.key: spec.compute(rows) for spec in specs}
        if not self.ranks:
            self.found.tallies["scored_users"] = self.included
        if self.fingerprints:
            self.found.fingerprints |= hash_rows(table, rows)

    def finish(self, library: str | None = None) -> Evaluation:
        """Return the findings, after a last look at whether they mean anything."""
        found = self.found
        found.columns = {spec.key: found.columns[spec.key] for spec in self.specs}
        found.greater_is_better = {
            spec.key: spec.metric.greater_is_better for spec in self.specs
        }
        found.library = library
        if self.raw_users is None:
            result = Evaluation(found)
        else:
            found.users = self.raw_users
            result = Evaluation(found.take(np.argsort(found.users)))
        for key, figure in result.scores.items():
            if np.isnan(figure):
                raise no_user_error(key)
        checks.warn_if_mostly_unknown(
            found.tallies, self.holdout.has_rows, self.protocol
        )
        return result


def _cold_users(holdout: Holdout, history: History | None) -> Bools:
    """Mark the users who have test rows but are known to have no history."""
    if history is None:
        return np.zeros_like(holdout.has_rows)
    n_seen = values_of(holdout.user_ids, history.users, history.sets.sizes, "user")
    cold: Bools = holdout.has_rows & (n_seen == 0)
    return cold


def _measure_block(
    candidates: Candidates, task: Task, request: Request, users: slice
) -> Outcome:
    block = task[users]
    # Scores may overflow to infinity, which is an ordinary score.
    with np.errstate(over="ignore", invalid="ignore"):
        outcome = candidates.measure(block, request)
    if request.hashes is None:
        return outcome
    return outcome._replace(targets_fingerprint=hash_targets(block, request.hashes))
