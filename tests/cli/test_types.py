"""Columns of other types than text give the results of the plain file."""

from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import parquet

from tests.cli.samples import columns, text, write

FLAGS = "--models", "popular,bias", "--metrics", "ndcg@5,rmse"


@pytest.mark.parametrize(
    ("name", "retype"),
    [
        ("item_id", lambda values: pa.array(values).dictionary_encode()),
        ("rating", lambda values: pa.array(map(Decimal, values))),
    ],
    ids=["categories", "decimals"],
)
def test_parquet_types(receval, rows, name, retype):
    plain = receval.json("compare", write("plain.csv", text(rows)), *FLAGS)
    typed = columns(rows)
    typed[name] = retype(typed[name])
    parquet.write_table(pa.table(typed), "typed.parquet")
    assert receval.json("compare", "typed.parquet", *FLAGS) == plain


def test_true_and_false_are_ratings_of_one_and_zero(receval, rows):
    def liked(kind):
        return [(user, item, kind(y > 2), time) for user, item, y, time in rows]

    plain = receval.json("compare", write("plain.csv", text(liked(int))), *FLAGS)
    parquet.write_table(pa.table(columns(liked(bool))), "typed.parquet")
    for file in "typed.parquet", write("words.csv", text(liked(bool))):
        assert receval.json("compare", file, *FLAGS) == plain


@pytest.mark.parametrize("spell", [str, lambda time: int(time.timestamp())])
def test_dates_and_numbers_both_get_a_timeline(receval, rows, spell):
    pytest.importorskip("matplotlib")
    file = write("log.csv", text([(*row[:3], spell(row[3])) for row in rows]))
    receval("compare", file, *FLAGS, "--report", "report.html")
    page = Path("report.html").read_text(encoding="utf-8")
    assert 'alt="The training and test rows over time"' in page
