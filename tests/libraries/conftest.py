from importlib.util import find_spec

if not all(map(find_spec, ["cornac", "implicit", "lightfm", "surprise"])):
    collect_ignore_glob = ["test_*.py"]
