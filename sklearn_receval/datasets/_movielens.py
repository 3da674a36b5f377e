"""The MovieLens ratings, downloaded once from GroupLens."""

import hashlib
import io
import os
import shutil
import zipfile
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.request import urlopen

import numpy as np
from sklearn.datasets import get_data_home
from sklearn.utils import Bunch

from sklearn_receval._utils.checks import check_choice
from sklearn_receval._utils.typing import Floats, Ints
from sklearn_receval.datasets._frames import FEATURE_NAMES, to_pandas


class _Archive(NamedTuple):
    sha256: str
    ratings: str = "ratings.csv"
    readme: str = "README.txt"
    separator: bytes = b","
    header_rows: int = 1


_URL = "https://files.grouplens.org/datasets/movielens/"
_TIMEOUT_SECONDS = 30
_ARCHIVES = {
    "100k": _Archive(
        "50d2a982c66986937beb9ffb3aa76efe955bf3d5c6b761f4e3a7cd717c6a3229",
        ratings="u.data",
        readme="README",
        separator=b"\t",
        header_rows=0,
    ),
    "1m": _Archive(
        "a6898adb50b9ca05aa231689da44c217cb524e7ebd39d264c56e2832f2c54e20",
        ratings="ratings.dat",
        readme="README",
        separator=b"::",
        header_rows=0,
    ),
    "latest-small": _Archive(
        "696d65a3dfceac7c45750ad32df2c259311949efec81f0f144fdfb91ebc9e436"
    ),
    "25m": _Archive("8b21cfb7eb1706b4ec0aac894368d90acf26ebdfb6aced3ebd4ad5bd1eb9c6aa"),
}


def fetch_movielens(
    name: str,
    *,
    data_home: str | os.PathLike[str] | None = None,
    return_X_y: bool = False,
    as_frame: bool = False,
) -> Any:
    """Load MovieLens ratings, downloading them on first use.

    The data is by GroupLens Research and has its own terms, given in `DESCR`:
    research use, with credit, and no commercial use without permission.

    Parameters
    ----------
    name : {"100k", "1m", "latest-small", "25m"}
        Which data set.
    data_home : str or path, default=None
        The folder that keeps ``ml-<name>.zip``; by default scikit-learn's data
        folder. With the archive already there, no network is needed.
    return_X_y : bool, default=False
        Whether to return ``(data, target)`` instead of a bunch.
    as_frame : bool, default=False
        Whether `data` and `target` are a pandas dataframe and series.

    Returns
    -------
    dataset : Bunch
        `data` has the integer columns `user_id`, `item_id` and `timestamp` (Unix
        seconds), named in `feature_names`, in the file's order. `target` has the
        ratings and `DESCR` the archive's README.
    (data, target) : tuple
        If `return_X_y` is true.

    References
    ----------
    F. M. Harper and J. A. Konstan (2015). The MovieLens Datasets: History and
    Context. ACM TiiS 5(4). https://doi.org/10.1145/2827872

    Examples
    --------
    >>> from sklearn_receval.datasets import fetch_movielens
    >>> X, y = fetch_movielens("100k", return_X_y=True)  # doctest: +SKIP
    """
    check_choice("name", name, _ARCHIVES)
    archive = _ARCHIVES[name]
    path = Path(get_data_home(data_home)) / f"ml-{name}.zip"
    _ensure_archive(path, archive.sha256)
    with zipfile.ZipFile(path) as files:
        X, y = _parse(files.read(f"ml-{name}/{archive.ratings}"), archive)
        readme = files.read(f"ml-{name}/{archive.readme}").decode(errors="replace")
    data, target = to_pandas(X, y) if as_frame else (X, y)
    if return_X_y:
        return data, target
    return Bunch(
        data=data, target=target, feature_names=list(FEATURE_NAMES), DESCR=readme
    )


def _ensure_archive(path: Path, sha256: str) -> None:
    """Download the archive, or check the one that is there."""
    url = _URL + path.name
    if not path.exists():
        try:
            _download(url, path, sha256)
        except (OSError, HTTPException) as error:
            raise OSError(
                f"Could not download {url} ({error!r}). Try again, or put a copy of "
                f"{path.name} in {path.parent}."
            ) from error
    # A file that differs is kept, as it may be the user's only copy.
    elif (found := _sha256(path)) != sha256:
        raise OSError(
            f"{path} has the SHA-256 {found}, not {sha256}: it is damaged or another "
            f"release. Remove it to download {url} again."
        )


def _download(url: str, path: Path, sha256: str) -> None:
    """Save a whole, checked file or none. scikit-learn's fetch_file has no time-out."""
    with TemporaryDirectory(dir=path.parent) as folder:
        part = Path(folder) / path.name
        with urlopen(url, timeout=_TIMEOUT_SECONDS) as reply, part.open("wb") as file:
            shutil.copyfileobj(reply, file)
        if (found := _sha256(part)) != sha256:
            raise OSError(f"the reply has the SHA-256 {found}, not {sha256}")
        part.replace(path)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _parse(text: bytes, archive: _Archive) -> tuple[Ints, Floats]:
    rows = np.loadtxt(
        io.BytesIO(text.replace(archive.separator, b",")),
        dtype=[("user", "i8"), ("item", "i8"), ("rating", "f8"), ("time", "i8")],
        delimiter=",",
        skiprows=archive.header_rows,
        ndmin=1,
    )
    X = np.column_stack([rows["user"], rows["item"], rows["time"]])
    return X, rows["rating"].copy()
