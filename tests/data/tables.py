"""The same columns in each kind of table."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

FRAMES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "pyarrow": pa.table}
KINDS = [*FRAMES, "numpy"]


def make_table(kind, **columns):
    """Build a table from lists; an array holds objects unless all are integers."""
    if kind in FRAMES:
        return FRAMES[kind](columns)
    array = np.array(list(columns.values()), dtype=object).T
    return array.astype(np.int64) if set(map(type, array.flat)) <= {int} else array


def rows_of(table):
    if isinstance(table, pa.Table):
        return [list(row.values()) for row in table.to_pylist()]
    if isinstance(table, pl.DataFrame):
        return list(map(list, table.rows()))
    return np.asarray(table, dtype=object).tolist()
