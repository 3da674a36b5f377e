from importlib.util import find_spec

LIBRARIES = ["catboost", "cornac", "implicit", "lightfm", "lightgbm", "skorch"]
LIBRARIES += ["surprise", "xgboost"]

if not all(map(find_spec, LIBRARIES)):
    collect_ignore_glob = ["test_*.py"]
