from importlib.util import find_spec

import pytest

LIBRARIES = ["catboost", "cornac", "implicit", "lightgbm", "skorch", "surprise"]
LIBRARIES += ["xgboost"]

if not all(map(find_spec, LIBRARIES)):
    collect_ignore_glob = ["test_*.py"]


def pytest_runtest_setup(item):
    """Skip LightFM's cases of the shared tests where it could not be built."""
    if "lightfm" in item.name:
        pytest.importorskip("lightfm")
