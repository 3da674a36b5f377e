"""Write files whole, and over nothing unasked."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from sklearn_receval._cli.messages import UsageError


def check_target(target: Path, sources: Iterable[Path], *, force: bool) -> None:
    """Raise if `target` must not be written."""
    places = [place for place in (target, *target.resolve().parents) if place.exists()]
    if any(s.exists() and place.samefile(s) for s in sources for place in places):
        raise UsageError(f"{target} or its folder is being read. Write elsewhere.")
    if target.exists() and not target.is_file():
        raise UsageError(f"{target} exists and is not a file. Choose another name.")
    if not force and (target.exists() or target.is_symlink()):
        raise UsageError(f"{target} exists. Pass --force to overwrite it.")


def save(folder: Path, writers: Mapping[str, Callable[[Path], object]]) -> None:
    """Write named files, which appear only once all of them are complete."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".receval-") as draft:
        for name, write in writers.items():
            write(Path(draft, name))
        for name in writers:
            Path(draft, name).replace(folder / name)
