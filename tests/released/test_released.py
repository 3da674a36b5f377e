import json

import pytest

from tests.released.calls import CALLS, VALUES, plain

RELEASED = json.loads(VALUES.read_text())


def close_to(value):
    """Allow floats a rounding error; hashes and counts must be equal."""
    if isinstance(value, dict):
        return {key: close_to(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(close_to, value))
    if isinstance(value, float):
        return pytest.approx(value, rel=1e-9, abs=1e-15)
    return value


@pytest.mark.parametrize("name", list(CALLS | RELEASED))
def test_result_is_as_released(name):
    found, expected = plain(CALLS[name]()), RELEASED[name]
    if name.startswith("keys of"):  # keys may be added, but none may go
        assert set(expected) <= set(found)
    else:
        assert found == close_to(expected)
