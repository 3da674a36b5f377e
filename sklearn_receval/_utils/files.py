"""Write files so that nobody ever reads half of one."""

from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory


def write_whole(folder: Path, writers: Mapping[str, Callable[[Path], object]]) -> None:
    """Write named files, which appear only once all of them are complete."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".receval-") as draft:
        for name, write in writers.items():
            write(Path(draft, name))
        for name in writers:
            Path(draft, name).replace(folder / name)
