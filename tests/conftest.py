import os
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

DATA = Path(os.getenv("RECEVAL_TEST_DATA", Path(__file__).parents[2] / "shared/data"))

_COMMON = {"deadline": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=40, derandomize=True, **_COMMON)
settings.register_profile("thorough", max_examples=1000, **_COMMON)
settings.load_profile("quick")


def pytest_terminal_summary(terminalreporter):
    if find_spec("lightfm") is None:
        terminalreporter.write_line(
            "LightFM is not installed, so its tests are skipped. "
            "`make lightfm` builds it, with a C compiler.",
            yellow=True,
        )


@pytest.fixture(scope="session")
def data_path():
    """Give the path of a real data set, or skip the test without it."""

    def find(name):
        path = DATA / name
        if not path.exists():
            pytest.skip(f"{name} is not available")
        return path

    return find
