"""The base class of all recommenders."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from sklearn_receval._data.columns import read_numbers
from sklearn_receval._data.frames import Layout, native, read_id_list
from sklearn_receval._data.ids import Vocabulary, code_ids
from sklearn_receval._data.interactions import REPEATS, Interactions, is_heavy_tailed
from sklearn_receval._data.table import COLUMN_KEYWORDS, Table
from sklearn_receval._evaluation.fitted import Fitted
from sklearn_receval._evaluation.model import Context, Model, ask_predictions
from sklearn_receval._models.coded_model import CodedModel
from sklearn_receval._models.fallback import PopularityModel, WithFallback
from sklearn_receval._models.inputs import OwnInputs
from sklearn_receval._models.table_model import TableModel
from sklearn_receval._models.training import TrainingData
from sklearn_receval._protocol.queries import prepare_users
from sklearn_receval._protocol.targets import decide_exclude_seen
from sklearn_receval._ranking.kernels.block import NO_PAIRS
from sklearn_receval._ranking.rank import top_lists
from sklearn_receval._scorers import make_ranking_scorer
from sklearn_receval._utils.checks import check_choice, check_flag, check_int
from sklearn_receval._utils.estimators import fit_weighted, with_settings
from sklearn_receval._utils.groups import ranges
from sklearn_receval._utils.typing import ColumnKey, Floats
from sklearn_receval.metrics._spec import default_spec


class Recommender(BaseEstimator):  # type: ignore[misc]
    """The base estimator: it codes ids, and remembers the history and the catalogue.

    A subclass of your own lists its parameters in `__init__`, calls this `fit` from
    its own, and defines `predict`. It can then be scored, tuned and asked to recommend.

    Parameters
    ----------
    user_col, item_col, time_col : str or int, default=None
        Names or positions of the columns; by default they are found by name.
    query_col : str or int, default=None
        The column of requests, impressions or baskets, which scorers then rank one by
        one. For ``candidates="test"``, a name such as ``request_id`` is found.
    catalog : array-like or table, default=None
        All items that can be ranked; by default the training items.

    Attributes
    ----------
    catalog_ : ndarray
        The sorted ids of the items that can be ranked.
    users_, items_ : ndarray
        The sorted ids of the training users and items.
    n_features_in_ : int
        The number of columns in `fit`. Later tables need only those that are used.
    feature_names_in_ : ndarray
        Their names, if they are all strings.

    Examples
    --------
    >>> from sklearn_receval import Recommender
    >>> class NewestFirst(Recommender):
    ...     def predict(self, X):
    ...         return X[:, 1]
    >>> model = NewestFirst().fit([(1, 10), (1, 30), (2, 20), (2, 40)])
    >>> model.recommend([1], k=2).tolist()
    [[1, 40, 1, 40.0], [1, 20, 2, 20.0]]
    """

    # For subclasses that don't take them all.
    user_col: ColumnKey = None
    item_col: ColumnKey = None
    time_col: ColumnKey = None
    query_col: ColumnKey = None
    catalog: Any = None
    repeats: str | None = None
    fallback: Any = None

    def __init__(
        self,
        *,
        user_col: ColumnKey = None,
        item_col: ColumnKey = None,
        time_col: ColumnKey = None,
        query_col: ColumnKey = None,
        catalog: Any = None,
    ) -> None:
        self.user_col = user_col
        self.item_col = item_col
        self.time_col = time_col
        self.query_col = query_col
        self.catalog = catalog

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit on interactions.

        Parameters
        ----------
        X : table
            One row per interaction: pandas, polars, pyarrow or a 2-D array.
        y : array-like of shape (n_rows,), default=None
            Ratings or strengths; None for implicit feedback.
        sample_weight : array-like of shape (n_rows,), default=None
            How much each row counts, for the baselines and for wrapped models whose
            `fit` takes weights.

        Returns
        -------
        self
            The fitted recommender.
        """
        # A fit that fails leaves no old model behind.
        self.__dict__.pop("_fitted", None)
        self.__dict__.pop("feature_names_in_", None)
        check_choice("repeats", self.repeats, REPEATS)
        is_popular = isinstance(self.fallback, str) and self.fallback == "popular"
        if not (is_popular or isinstance(self.fallback, Recommender | None)):
            raise TypeError(
                'fallback must be "popular", None or a Recommender, got '
                f"{self.fallback!r:.80}."
            )
        keys = {name: getattr(self, name) for name in COLUMN_KEYWORDS}
        table = Table(X, **keys).check_not_empty().check_keys()
        y = table.read_y(y)
        weights = table.read_weights(sample_weight)
        own_y = None if y is None else y.astype(np.float64)
        log = Interactions.read(
            table, own_y, weights, with_times=True, keep_table=False
        )
        catalog = (
            log.items if self.catalog is None else _read_catalog(self.catalog, table)
        )
        catalog.check_type(log.items.ids)
        self.users_, self.items_, self.catalog_ = (
            log.users.ids,
            log.items.ids,
            catalog.ids,
        )
        self._layout, self.n_features_in_ = Layout(table), len(table.names)
        if all(isinstance(name, str) for name in table.names):
            self.feature_names_in_ = np.array(table.names, dtype=object)
        data = TrainingData(table, log, y, catalog, self.repeats)
        model = self._add_fallback(self._fit(data), data)
        self._fitted = Fitted(model, data.remember(with_columns=bool(model.step_input)))
        return self

    def _fit(self, data: TrainingData) -> Model:
        """Learn from the data; by default, rank with the subclass's `predict`."""
        if type(self).predict is Recommender.predict:
            raise TypeError(
                f"{type(self).__name__} has no model. Define predict(X) in a subclass "
                "of Recommender, or use RecommenderAdapter or one of the baselines."
            )
        return TableModel(self, OwnInputs(data.table))

    def _add_fallback(self, model: Model, data: TrainingData) -> Model:
        """Wrap a model that has no answer for some users."""
        self.fallback_: Any = None
        if not isinstance(model, CodedModel) or self.fallback is None:
            return model
        if isinstance(self.fallback, str):
            return WithFallback(model, PopularityModel.fit(data.log))
        own = {
            name: getattr(self, name)
            for name in (*COLUMN_KEYWORDS, "catalog", "repeats")
        }
        self.fallback_ = with_settings(clone(self.fallback), own)
        fit_weighted(self.fallback_, native(data.table), data.y, data.log.weights)
        return WithFallback(
            model, self.fallback_._get_fitted().model, fallback_predicts=True
        )

    def _get_fitted(self) -> Fitted:
        check_is_fitted(self)
        return self._fitted

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def predict(self, X: Any) -> Floats:
        """Score each row.

        Parameters
        ----------
        X : table
            Has a user and an item column.

        Returns
        -------
        ndarray of shape (n_rows,)
            The scores; the training mean of `y` where the model has none.
        """
        model = self._get_fitted().model
        table = Table(X, name="X", **self._layout.empty.keys)
        if not len(table):
            return np.zeros(0)
        self._layout.check("user", table.users.ids)
        self._layout.check("item", table.items.ids)
        return ask_predictions(model, table).astype(np.float64)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the nDCG@10 on test rows, under the default protocol.

        If `y` is heavy-tailed, as plays and quantities are, every target has gain 1.

        Parameters
        ----------
        X : table
            The test rows.
        y : array-like of shape (n_rows,), default=None
            Their ratings or strengths.
        sample_weight : array-like of shape (n_rows,), default=None
            A query weighs the mean of its rows.

        Returns
        -------
        float
            The mean over the queries that have a target.
        """
        log = self._get_fitted().training.log
        is_heavy = log.has_heavy_tail
        if log.y is None and y is not None:
            is_heavy = is_heavy_tailed(read_numbers(y, "y"))
        return make_ranking_scorer(default_spec(is_heavy))(self, X, y, sample_weight)

    def recommend(
        self, users: Any, k: int = 10, exclude_seen: bool | None = None
    ) -> Any:
        """List each user's best items.

        Parameters
        ----------
        users : array-like
            User ids, known or not. Each gets one list.
        k : int, default=10
            The length of a list, if there are that many candidates.
        exclude_seen : bool, default=None
            Whether to leave out the user's history. By default True if at most 5% of
            the training rows are repeats, and otherwise an error.

        Returns
        -------
        table
            Of the type that was fitted, with the columns user, item, ``rank`` (from 1)
            and ``score``. Tied items come in a fixed random order.
        """
        fitted, layout = self._get_fitted(), self._layout
        model, training = fitted.model, fitted.training
        k = check_int("k", k, low=1)
        if exclude_seen is not None:
            check_flag("exclude_seen", exclude_seen)
        repeats = "the training rows repeat a (user, item) pair."
        exclude = decide_exclude_seen(exclude_seen, training.log.repeat_share, repeats)
        users = [users] if isinstance(users, str | Integral) else users
        asked = code_ids(read_id_list(users, layout.empty, "user", "users"), "users")
        ids = asked.ids[asked.order_of_appearance()]
        rows, items, values = NO_PAIRS
        if len(ids):
            queries = prepare_users(ids, training.catalog, training.log, exclude)
            scores = model.scores(Context.of_users(ids), self.catalog_)
            rows, items, values = top_lists(queries, scores, k)
        names = layout.names
        if taken := {"rank", "score"}.intersection(names.values()):
            raise ValueError(
                f"The lists have their own column {taken.pop()!r}. Rename the id "
                "column of that name, and fit again."
            )
        columns = {
            names["user"]: layout.ids("user", ids if len(ids) else self.users_)[rows],
            names["item"]: layout.ids("item", self.catalog_)[items],
            "rank": ranges(1, np.bincount(rows)),
            "score": values.astype(np.float64),
        }
        return layout.build(columns, exact=True)


def _read_catalog(catalog: Any, table: Table) -> Vocabulary:
    listed = read_id_list(catalog, table, "item", "catalog")
    if not len(listed):
        raise ValueError("catalog has no items; leave it out, or list some.")
    return Vocabulary(code_ids(listed, "catalog").ids, "item")
