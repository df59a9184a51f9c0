"""A saved model as a file: one JSON object, with a checksum."""

import hashlib
import json
import os
from contextlib import nullcontext
from typing import IO, Any, cast

import numpy as np

from gramfit.core.atomic import replacing
from gramfit.core.documents import Json, require
from gramfit.core.errors import GramfitError
from gramfit.inference.result import Result
from gramfit.storage.document import FORMAT, from_document, to_document

Path = str | os.PathLike[str] | IO[Any]  # or an open file, of bytes or of text


def write(result: Result, path: Path) -> None:
    document = to_document(result)
    document["sha256"] = _digest(document["model"])
    try:
        text = json.dumps(
            document, allow_nan=False, separators=(",", ":"), default=np.ndarray.tolist
        )
    except ValueError:
        raise GramfitError(
            "The model has a figure beyond float64's range, so it can't be saved. "
            "Change the units of the data or of the weights."
        ) from None
    if hasattr(path, "write"):
        _write_to(cast(IO[Any], path), text + "\n")
        return
    with replacing(_name(path)) as draft:
        draft.write_text(text + "\n", encoding="ascii")


def _write_to(stream: IO[Any], text: str) -> None:
    try:
        try:
            stream.write(text)
        except TypeError:  # nothing else tells every file of bytes from one of text
            stream.write(text.encode())
        if hasattr(stream, "flush"):
            stream.flush()
    except (OSError, ValueError) as error:
        raise GramfitError(f"Can't write to the open file: {str(error).rstrip('.')}.") from None


def read(path: Path) -> Result:
    is_open = hasattr(path, "read")
    name = "the open file" if is_open else _name(path)
    try:
        file: Any
        with nullcontext(path) if is_open else open(os.path.expanduser(name), "rb") as file:
            # Look before reading on: the file given may be gigabytes of data.
            start = file.read(64)
            is_object = ("{" if isinstance(start, str) else b"{") in start
            document = json.loads(start + file.read()) if is_object else None
    except (json.JSONDecodeError, UnicodeError, RecursionError):
        raise GramfitError(f"{name} is damaged or cut short: it isn't valid JSON.") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise GramfitError(f"Can't read {name}: {reason}.") from None
    if is_open and not start:
        raise GramfitError(f"There is nothing left to read in {name}. Go to its start: seek(0).")
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise GramfitError(f"{name} isn't a model saved by gramfit.")
    return from_document(document, name, _check_whole)


def _check_whole(document: Json) -> None:
    require(document["sha256"] == _digest(document["model"]), "checksum")
    if document["format_version"] > 1:
        require(len(document["model"]["solutions"]) == 1, "count of responses")


def _name(path: Path) -> str:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise GramfitError(f'Give the path of a file, such as "model.json", not {path!r:.80}.')
    return os.fspath(path)


def _digest(model: Json) -> str:
    text = json.dumps(model, sort_keys=True, separators=(",", ":"), default=np.ndarray.tolist)
    return hashlib.sha256(text.encode()).hexdigest()
