"""Carry warnings from workers, in any thread or process, to the caller."""

import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple


class Warned(NamedTuple):
    """A warning that can travel."""

    text: str
    category: type[Warning]
    filename: str
    lineno: int


_heard: dict[int, dict[Warned, None]] = {}
_catchers: list[Any] = []
_lock = threading.Lock()


@contextmanager
def listen() -> Iterator[dict[Warned, None]]:
    """Collect this thread's distinct warnings, in order, instead of showing them."""
    thread = threading.get_ident()
    outer = _heard.get(thread)
    # Filters are global: of overlapping calls, the last to end restores them.
    with _lock:
        _catchers.append(catcher := warnings.catch_warnings())
        catcher.__enter__()
        warnings.simplefilter("always")
        warnings.showwarning = partial(_hear, warnings.showwarning)
    try:
        _heard[thread] = {}
        yield _heard[thread]
    finally:
        del _heard[thread]
        if outer is not None:
            _heard[thread] = outer
        with _lock:
            _catchers.pop().__exit__(None, None, None)


def _hear(show: Any, message: Any, category: Any, *where: Any) -> None:
    if (heard := _heard.get(threading.get_ident())) is None:
        show(message, category, *where)
    else:
        heard[Warned(str(message), category, *where[:2])] = None


def repeat(heard: Iterable[tuple[str, Iterable[Warned]]]) -> None:
    """Warn of each distinct warning once, naming the first place that it came from."""
    places: dict[Warned, list[str]] = {}
    for place, warned in heard:
        for warning in warned:
            places.setdefault(warning, []).append(place)
    for warning, (first, *others) in places.items():
        more = f", and {len(others)} more" if others else ""
        warnings.warn_explicit(f"{warning.text} (From {first}{more}.)", *warning[1:])
