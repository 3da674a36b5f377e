"""One file for a result: a ZIP archive of JSON and NumPy arrays, without pickles."""

import io
import json
import zipfile
import zlib
from collections.abc import Callable
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from sklearn_receval._utils.files import write_whole
from sklearn_receval._utils.typing import Array

Result = TypeVar("Result")

FORMAT, VERSION = "sklearn-receval", 1
_INDEX = "result.json"
#: What zipfile, json and NumPy raise for bytes that they did not write.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


def write_archive(path: str | PathLike[str], kind: str, record: Any) -> None:
    """Write dicts, lists and arrays; the file appears only once it is complete."""
    path = Path(path).expanduser().resolve()  # a link stays, and its target changes
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Give the name of a file.")
    # By identity, as the models of a comparison share their users' arrays.
    members: dict[int, tuple[str, Array]] = {}

    def encode(value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return value.item() if isinstance(value, np.generic) else str(value)
        name = f"{len(members)}.{'json' if value.dtype == object else 'npy'}"
        return {"$array": members.setdefault(id(value), (name, value))[0]}

    index = {"format": FORMAT, "version": VERSION, "kind": kind, "result": record}
    text = json.dumps(index, default=encode)

    def write(draft: Path) -> None:
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
            file.writestr(_INDEX, text)
            for name, array in members.values():
                with file.open(name, "w", force_zip64=True) as member:
                    if array.dtype == object:  # text ids, or integers beyond 64 bits
                        member.write(json.dumps(array.tolist()).encode())
                    else:
                        np.save(member, array)

    write_whole(path.parent, {path.name: write})


def read_archive(
    path: str | PathLike[str], kind: str, build: Callable[[Any], Result]
) -> Result:
    """Return what `build` makes of the record in an archive of this `kind`."""
    with Path(path).expanduser().open("rb") as stream:
        try:
            file = zipfile.ZipFile(stream)
            index = json.loads(file.read(_INDEX))
            if (problem := _mismatch(index, kind)) is None:
                return build(_decode(index["result"], cache(partial(_load, file))))
        except _DAMAGE as error:
            raise ValueError(
                f"{path} is damaged, or is not a result of sklearn-receval ({error}). "
                "Copy it again, or make it anew with save."
            ) from error
    raise ValueError(f"{path} {problem}")


def _mismatch(index: dict[str, Any], kind: str) -> str | None:
    if index["format"] != FORMAT:
        raise ValueError(f"its format is {index['format']!r:.40}")
    if index["version"] > VERSION:
        return (
            f"has format version {index['version']}, and this sklearn-receval reads up "
            f"to {VERSION}. Upgrade sklearn-receval."
        )
    if index["kind"] != kind:
        other = str(index["kind"]).title()
        return f"holds no {kind}. Open it with {other}.load."
    return None


def _load(file: zipfile.ZipFile, name: str) -> Any:
    content = file.read(name)  # whole, so that its checksum is checked
    if name.endswith(".json"):
        return np.array(json.loads(content), dtype=object)
    return np.load(io.BytesIO(content), allow_pickle=False)


def _decode(value: Any, load: Callable[[str], Any]) -> Any:
    if isinstance(value, list):
        return [_decode(each, load) for each in value]
    if not isinstance(value, dict):
        return value
    if "$array" in value:
        return load(value["$array"])
    return {name: _decode(each, load) for name, each in value.items()}
