"""Baskets: the rows of one user that a split keeps together."""

from sklearn_receval._data.ids import Coded, factorize
from sklearn_receval._data.queries import code_queries
from sklearn_receval._data.table import Table
from sklearn_receval._utils.typing import Array, ColumnKey, Ints


def code_baskets(table: Table, basket_col: ColumnKey, times: Array) -> Ints:
    """Code each row's basket; two users' are different even under one id."""
    name = table.resolve(basket_col, "basket_col")
    by_time = name == table.require("time")
    values = Coded(*factorize(times)) if by_time else table.code_groups(name)
    return code_queries(table.users, values)[0]
