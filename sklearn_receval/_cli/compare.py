"""``receval compare``: a leaderboard of baselines."""

from argparse import Namespace
from typing import Any

from sklearn_receval._cli import measuring
from sklearn_receval._cli.data import Data, read_log
from sklearn_receval._cli.messages import UsageError, show_progress
from sklearn_receval._cli.models import choose_rankers, make_model, tuned
from sklearn_receval._cli.names import PREDICTORS, RANKERS
from sklearn_receval._cli.results import Results, ResultTable
from sklearn_receval._cli.splitting import make_split, needs_time
from sklearn_receval._comparison import Comparison, cross_compare
from sklearn_receval._data.heavy_tails import is_heavy_tailed
from sklearn_receval._data.table import Table
from sklearn_receval._protocol.options import NextItem
from sklearn_receval._scorers.factories import make_scorers
from sklearn_receval._utils.checks import suggest
from sklearn_receval.metrics._grammar import parse_specs
from sklearn_receval.metrics._spec import default_spec

_OTHER_METRICS = ["recall@10", "coverage@10"]
_NEXT_ITEM_METRICS = ["recall@10", "mrr@10"]
_RATING_METRICS = ["rmse", "mae"]
_UNTUNED = "The models have their default settings; --tune can change their order."


def run(args: Namespace) -> None:
    """Split a file, fit the models and compare them."""
    measuring.begin(args, [args.file])
    ranking, rating = _choose_metrics(args)
    is_sequential = args.next_item or "sequential-rules" in (args.models or [])
    ignore = [] if is_sequential or needs_time(args) else ["time"]
    data = read_log(args, ignore)
    if data.y is None:
        _refuse_ratings(args, data)
        rating = []
    if is_sequential:
        data.require("time", "--next-item" if args.next_item else "sequential-rules")
    next_item = _choose_next_item(args)
    split = make_split(data, args, next_item.ties if next_item else None)
    sides = (map(data.table.take, fold) for fold in split.folds)
    rules = measuring.choose_rules(args, [data], sides, next_item)
    if ranking and not args.metrics and rules.group_metrics:
        ranking[1:] = rules.group_metrics

    y = data.y
    are_counts = y is not None and any(is_heavy_tailed(y[f[0]]) for f in split.folds)
    if are_counts and ranking and not args.metrics:
        ranking[0], rating = default_spec(True), rating if args.models else []
        rules.lines.append(
            "A few ratings dwarf the others, as counts do, so every target has gain 1."
        )
    # Otherwise no model could list a new item.
    catalog = data.columns["item"] if split.name == "cold-item" else None
    repeats = "sum" if are_counts else "mean"
    settings = {"random_state": args.seed, "repeats": repeats, "catalog": catalog}

    X = data.table.select([role for role in data.columns if role != "rating"])
    chosen: dict[str, list[dict[str, Any]]] = {}

    def measure(names: list[str], metrics: list[str]) -> Comparison:
        models = {name: make_model(name, settings) for name in names}
        for name, model in models.items():
            if args.tune and model._own_grid(Table(X)):
                (scorer,) = make_scorers(metrics[0], **rules.keywords).values()
                key = f"{name} for {metrics[0]}" if name in chosen else name
                choices = chosen.setdefault(key, [])
                models[name] = tuned(model, split.splitter, scorer, choices)
        options: dict[str, Any] = rules.keywords | {"progress": show_progress()}
        return cross_compare(models, X, y, cv=split.folds, metrics=metrics, **options)

    leaderboards = []
    if ranking:
        n_items, exclude_seen = data.summary()["items"], rules.keywords["exclude_seen"]
        names, notes = choose_rankers(args, n_items, exclude_seen)
        ranked = measure(names, ranking)
        notes = [*measuring.describe_counts(ranked), *notes]
        notes += [] if args.tune else [_UNTUNED]
        n_cold, n_users = ranked._count("cold_users"), ranked._count("test_users")
        if split.name == "temporal" and 2 * n_cold > n_users:
            notes.append("To test users who have a history, try --split leave-last.")
        if catalog is not None:
            notes.append(
                "No baseline knows a new item. To test a model that does, write the "
                "folds with receval split, and give its lists to receval score."
            )
        leaderboards += measuring.ranking_tables(ranked, notes)
    if rating:
        usual = ["bias"] if next_item else PREDICTORS
        names = [name for name in args.models or usual if name in PREDICTORS]
        notes = ["Only models that predict ratings take part."]
        rated = measure(names, rating)
        leaderboards.append(ResultTable("rating", "Rating prediction", rated, notes))
    facts = {"data": data.summary(), "split": split.summary()}
    sections = {"Data": data.describe(), "Split": split.describe()}
    if ranking and any(spec.needs_ranking for spec in parse_specs(ranking)):
        sections["Protocol"] = rules.lines
    facts["protocol"] = rules.summary()
    if args.tune:
        facts["tuned"] = chosen
        sections["Tuned on the training rows"] = [
            f"{name}: {', '.join(f'{key}={value!r}' for key, value in best.items())}"
            for name, folds in chosen.items()
            for best in folds
        ]
    title = f"Baselines on {args.file.name}"
    measuring.finish(args, title, Results(facts, sections, leaderboards), split)


def _choose_metrics(args: Namespace) -> tuple[list[str], list[str]]:
    """Return the metrics for the models that rank, and for those that predict."""
    known = [*RANKERS, *PREDICTORS]
    for name in args.models or []:
        if name not in known:
            raise UsageError(
                f"Unknown model {name!r}.{suggest(name, known)} The models are "
                f"{', '.join(known)}."
            )
    if args.next_item and "mean" in (args.models or []):
        raise UsageError("mean can't predict a next item. Drop it from --models.")
    ranks = args.models != ["mean"]
    predicts = bool(set(args.models or known) & set(PREDICTORS))
    if not args.metrics and args.next_item:
        return [default_spec(False), *_NEXT_ITEM_METRICS], []
    if not args.metrics:
        ranking = [default_spec(False), *_OTHER_METRICS] if ranks else []
        return ranking, _RATING_METRICS if predicts else []
    rating = [s.key for s in parse_specs(args.metrics) if "ratings" in s.metric.needs]
    ranking = [key for key in args.metrics if key not in rating]
    if rating and not predicts:
        raise UsageError(
            f"{rating[0]} needs a model that predicts ratings. Add bias to --models."
        )
    for name in args.models or []:
        if not (rating and name in PREDICTORS) and not (ranking and name != "mean"):
            metric = "rmse" if name == "mean" else "ndcg@10"
            raise UsageError(
                f"No metric applies to {name}. Add {metric} to --metrics, or drop it."
            )
    return ranking, rating


def _choose_next_item(args: Namespace) -> NextItem | None:
    if not args.next_item:
        if args.ties:
            raise UsageError("--ties applies only to --next-item. Leave it out.")
        return None
    if args.split in ("random", "kfold", "cold-item"):
        raise UsageError(
            f"--split {args.split} trains on rows that come after a user's test rows. "
            "With --next-item, use --split temporal, leave-last or cold-user."
        )
    if args.seed < 0:
        raise UsageError(f"--seed must be 0 or more, got {args.seed}.")
    return NextItem(args.next_item, ties=args.ties or "random", random_state=args.seed)


def _refuse_ratings(args: Namespace, data: Data) -> None:
    specs = parse_specs(args.metrics) if args.metrics else []
    needs = [spec.key for spec in specs if not spec.needs_ranking]
    needs += [name for name in args.models or [] if name in PREDICTORS]
    if needs:
        data.require("rating", needs[0])
