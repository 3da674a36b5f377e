import json
from datetime import datetime, timedelta

import numpy as np
import pytest

from sklearn_receval._cli import main


class Command:
    """Runs receval in this process."""

    def __init__(self, capsys):
        self.capsys = capsys

    def __call__(self, *argv, status=0):
        assert main(list(map(str, argv))) == status, self.capsys.readouterr().err
        self.out, self.err = self.capsys.readouterr()
        return self.out

    def json(self, *argv):
        return json.loads(self(*argv, "--json"), parse_constant=pytest.fail)

    def error(self, *argv):
        assert self(*argv, status=2) == ""
        *warnings, error = self.err.splitlines()
        assert all(line.startswith("receval: warning: ") for line in warnings)
        assert error.startswith("receval: error: ")
        return error


@pytest.fixture
def receval(capsys, tmp_path, monkeypatch):
    pytest.importorskip("duckdb")
    monkeypatch.chdir(tmp_path)
    return Command(capsys)


@pytest.fixture
def rows():
    """120 rows of user, item (007 and 7 are both there), rating and time."""
    rng = np.random.default_rng(0)
    items = [f"{n:03}" for n in range(10)] + [str(n) for n in range(10)]
    hours = rng.permutation(120) * 30
    return [
        (
            f"Zoë {pair // 20}",
            items[pair % 20],
            float(rng.integers(1, 11) / 2),
            datetime(2024, 1, 1) + timedelta(hours=int(hour)),
        )
        for pair, hour in zip(rng.permutation(240)[:120], hours, strict=True)
    ]
