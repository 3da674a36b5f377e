"""One evaluation, from the test data and the model to the figures."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sklearn_receval._evaluation.candidates import Candidates, Outcome, Request
from sklearn_receval._evaluation.holdout import Holdout
from sklearn_receval._evaluation.offers import Offer
from sklearn_receval._evaluation.protocol import (
    EvaluationWarning,
    OnePlusRandom,
    Protocol,
)
from sklearn_receval._evaluation.result import Evaluation, Findings
from sklearn_receval._evaluation.showing import Showing
from sklearn_receval._evaluation.subject import Model, check_predictions
from sklearn_receval._evaluation.task import Task, make_task, no_target_error
from sklearn_receval._interactions.history import History
from sklearn_receval._interactions.ids import hash_ids, locate, scramble
from sklearn_receval._ranking.placements import Placements
from sklearn_receval._ranking.query import NO_PAIRS, NaNScoreError, Pairs
from sklearn_receval._utils.parallel import Workers
from sklearn_receval._utils.progress import track
from sklearn_receval._utils.typing import Array, Bools
from sklearn_receval.metrics._ranking_metric import no_user_error
from sklearn_receval.metrics._rows import PerUser, Rows
from sklearn_receval.metrics._spec import Spec


class Run:
    """Collects the findings on one set of test data.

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
        check_specs(specs, protocol)
        self.specs, self.holdout, self.protocol = specs, holdout, protocol
        self.training, self.history = training, history or training
        self.fingerprints, self.keep_placements = fingerprints, keep_placements
        self.placements: Placements | None = None
        self.found = Findings.blank(holdout.user_ids)
        #: The specs on which no model could do better than another.
        self.blind: list[Spec] = []
        cold = self.found.tallies["cold_users"]
        if self.history is None:
            self._refuse_without_history()
        else:
            rows = locate(holdout.user_ids, self.history.users, "user")
            cold[:] = holdout.has_rows & (
                np.append(self.history.sets.sizes, 0)[rows] == 0
            )
        self.included: Bools = ~cold | (protocol.cold_users == "keep")
        if not (self.included & holdout.has_rows).any() and cold.any():
            raise ValueError(
                'Every test user is cold, so cold_users="drop" leaves none. Use a '
                "splitter that keeps users in training, or reveal history with given=."
            )

    def reading(self, *reads: str) -> list[Spec]:
        """Return the specs whose metrics read any of these."""
        return [spec for spec in self.specs if spec.metric.reads in reads]

    @property
    def ranks(self) -> bool:
        """Whether any metric needs a ranking."""
        return len(self.reading("rows")) < len(self.specs)

    def _refuse_without_history(self) -> None:
        protocol = self.protocol
        needs = [spec.key for spec in self.specs if spec.targets != "all"]
        needs += ["exclude_seen=True"] * bool(protocol.exclude_seen)
        needs += ['cold_users="drop"'] * (protocol.cold_users == "drop")
        if needs:
            raise ValueError(
                f"{needs[0]} can't apply without the users' history. Pass train=, or "
                "wrap a bare estimator in RecommenderAdapter."
            )

    def predict(self, model: Model) -> None:
        """Compute the row metrics."""
        if not (specs := self.reading("rows")):
            return
        holdout = self.holdout
        if holdout.y is None:
            raise ValueError(f"{specs[0].key} compares predictions with y; pass y too.")
        kept = np.flatnonzero(self.included[holdout.row_users])
        table = holdout.table if self.included.all() else holdout.table.subset(kept)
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
            self.found.tallies["scored_users"] = self.included & holdout.has_rows
        if self.fingerprints:
            totals = np.zeros(rows.n_users, dtype=np.uint64)
            np.add.at(totals, rows.user, _hash_values(self._row_hashes()[kept], rows.y))
            self.found.fingerprints["test rows"] = totals

    def _row_hashes(self) -> Array:
        table = self.holdout.table
        try:
            return hash_ids(table.items.ids)[table.items.codes]
        except ValueError:  # a bare estimator's table need not have items
            return np.zeros(len(table), dtype=np.uint64)

    def rank(
        self,
        offer: Offer,
        features: Callable[[Array], Any] | None,
        *,
        nothing_seen: bool = False,
    ) -> None:
        """Compute the ranking metrics."""
        holdout, tallies = self.holdout, self.found.tallies
        history = None if nothing_seen else self.history
        task, tallies["seen_targets"] = make_task(
            holdout, offer.items, history, self.included, self.protocol
        )
        tallies["targets"] = task.targets.sizes
        tallies["scored_users"] = task.targets.sizes > 0
        self._check_targets(task)
        list_specs = self.reading("lists", "exposure")
        showing = partial(
            Showing,
            items=offer.items,
            catalog=offer.catalog,
            training=self.training,
            features=features,
        )
        for spec in list_specs:
            showing(NO_PAIRS).check(spec)

        request = Request.of(self.specs, task, fingerprints=self.fingerprints)
        request = replace(request, keep_placements=self.keep_placements)
        outcomes = self._measure(offer.score(task), task, request)
        values, lists, n_candidates, n_unreachable, prints, kept = zip(
            *outcomes, strict=True
        )
        self.placements = kept[0] and Placements.stack(kept)
        present = self.included & holdout.has_rows
        tallies["users_without_list"] = present & (np.concatenate(n_candidates) == 0)
        if offer.kind != "lists":  # which have no catalogue to be out of
            tallies["unreachable_targets"] = np.concatenate(n_unreachable)
        self._check_candidates(present)

        for key in values[0]:
            per_user = np.concatenate([part[key] for part in values])
            self.found.columns[key] = PerUser(per_user, holdout.weights)
        if list_specs:
            shown = Pairs.join(lists)
            shown = shown.take(tallies["scored_users"][shown.rows])
            for spec in list_specs:
                self.found.columns[spec.key] = showing(shown).measure(
                    spec, holdout.weights
                )
        if request.hashes is not None:
            self._record(offer, task, request.hashes, np.concatenate(prints))

    def _measure(
        self, candidates: Candidates, task: Task, request: Request
    ) -> list[Outcome]:
        workers = Workers(self.protocol.n_jobs, thread_safe=candidates.thread_safe)
        if (
            request.slate_specs and not workers.remote
        ):  # users' code, one thread at a time
            workers = Workers(1)
        work = candidates.work(task, request, workers.count)
        outcomes = workers.map(partial(_measure_block, candidates, task, request), work)
        try:
            return list(
                track(outcomes, len(work), unit="block", show=self.protocol.progress)
            )
        except NaNScoreError as error:
            raise error.named(self.holdout.user_ids, task.items) from None

    def _record(
        self, offer: Offer, task: Task, hashes: Array, candidates: Array
    ) -> None:
        if self.protocol.ranks_test_rows and self.holdout.table.find("item") is None:
            hashes, candidates = (
                hashes * np.uint64(0),
                task.tested.sizes.astype(np.uint64),
            )
        targets = _hash_values(hashes[task.targets.items], task.values)
        self.found.fingerprints["targets"] = task.targets.total(targets)
        if offer.kind != "lists":
            self.found.fingerprints["candidates"] = candidates * (
                task.targets.sizes > 0
            )
        self.found.candidates = "items" if offer.kind == "lists" else offer.kind

    def _check_targets(self, task: Task) -> None:
        if not task.targets.size:
            any_seen = bool(self.found.tallies["seen_targets"].any())
            raise no_target_error(self.protocol.threshold, any_seen)
        rows = task.tested.sizes[self.included].sum()
        if self.protocol.ranks_test_rows and task.targets.size == rows:
            graded = task.values.min() < task.values.max()
            specs = self.reading("placements", "slates")
            self.blind = [
                spec
                for spec in specs
                if spec.targets == "all"
                and not (
                    graded
                    and spec.metric.graded
                    and spec.options.get("gain") != "binary"
                )
            ]
            if specs and self.blind == specs:
                raise blind_error(specs[0])

    def _check_candidates(self, present: Bools) -> None:
        tallies = self.found.tallies
        if (
            tallies["users_without_list"][present].all()
            and not tallies["unreachable_targets"].any()
        ):
            raise ValueError(
                "No test user has a list. Check that the lists and the test rows use "
                "the same user ids, and that the lists hold more than seen items."
            )
        if tallies["unreachable_targets"].sum() == tallies["targets"].sum():
            raise ValueError(
                "No target is among the candidates, so every model would score 0. To "
                "rank items that training lacks, give the recommender catalog= with "
                "all items; if you pass candidates=, include the targets."
            )

    def finish(self, library: str | None = None) -> Evaluation:
        """Return the findings, after a last look at whether they mean anything."""
        found = self.found
        found.columns = {spec.key: found.columns[spec.key] for spec in self.specs}
        found.greater_is_better = {
            s.key: s.metric.greater_is_better for s in self.specs
        }
        found.library = library
        result = Evaluation(found)
        for key, figure in result.scores.items():
            if np.isnan(figure):
                raise no_user_error(key)
        counts, n_users = result.counts, np.count_nonzero(self.holdout.has_rows)
        lost = found.tallies["cold_users"] | found.tallies["users_without_list"]
        if 2 * np.count_nonzero(lost) > n_users:
            _warn(
                f"Of {n_users} test users, {counts['cold_users']} are cold (they have "
                f"no history) and {counts['users_without_list']} have no list. If that "
                "is not meant, check the ids, and pass cv= a splitter such as "
                "PerUserHoldout or TemporalSplit."
            )
        if 2 * counts["unreachable_targets"] > counts["targets"]:
            _warn(
                f"{counts['unreachable_targets']} of {counts['targets']} targets are "
                "not among the candidates and count as misses. To rank new items, give "
                "the recommender catalog= with all items."
            )
        return result


def check_specs(specs: Sequence[Spec], protocol: Protocol) -> None:
    """Raise if a metric can't be computed on the protocol's candidates."""
    if isinstance(sampler := protocol.candidates, OnePlusRandom):
        for spec in specs:
            if spec.metric.reads in ("lists", "exposure"):
                raise ValueError(
                    f"{spec.key} needs one list per user, but OnePlusRandom ranks each "
                    "target on its own. Compute it without candidates=."
                )
            if spec.metric.reads == "slates" and sampler.exact:
                raise ValueError(
                    f"exact=True can't apply to the plain function {spec.key}. Write "
                    "it with metrics.ranking_metric, or sample with exact=False."
                )


def blind_error(spec: Spec) -> ValueError:
    """Explain that a metric is the same for every order of the test rows."""
    return ValueError(
        f'With candidates="test", every test row is a target with the same gain in '
        f"{spec.key}, so all orders score the same. Add rows with y=0, set threshold, "
        "or rank the whole catalogue."
    )


def _measure_block(
    candidates: Candidates, task: Task, request: Request, users: slice
) -> Outcome:
    # Scores may overflow to infinity, which is an ordinary score.
    with np.errstate(over="ignore", invalid="ignore"):
        return candidates.measure(task[users], request)


def _hash_values(hashes: Array, values: Array) -> Array:
    return scramble(hashes ^ (values.astype(np.float64) + 0.0).view(np.uint64))


def _warn(message: str) -> None:
    warnings.warn(message, EvaluationWarning, stacklevel=4)
