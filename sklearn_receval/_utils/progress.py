"""Progress bars."""

from collections.abc import Iterable
from typing import TypeVar

from sklearn_receval._utils.extras import import_extra

Step = TypeVar("Step")


def track(
    steps: Iterable[Step], total: int, *, unit: str, show: bool
) -> Iterable[Step]:
    """Return `steps`, behind a progress bar on standard error if `show`."""
    if show:
        tqdm = import_extra("tqdm", extra="progress").tqdm
        steps = tqdm(steps, total=total, unit=unit, leave=False)
    return steps
