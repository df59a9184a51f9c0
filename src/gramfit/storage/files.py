"""A saved model as a file: one JSON object, with a checksum."""

import hashlib
import json
import os

import numpy as np

from gramfit.core.atomic import replacing
from gramfit.core.documents import Json, require
from gramfit.core.errors import GramfitError
from gramfit.inference.result import Result
from gramfit.storage.document import FORMAT, from_document, to_document

Path = str | os.PathLike[str]


def write(result: Result, path: Path) -> None:
    document = to_document(result)
    document["sha256"] = _digest(document["model"])
    text = json.dumps(document, allow_nan=False, separators=(",", ":"), default=np.ndarray.tolist)
    with replacing(_name(path)) as draft:
        draft.write_text(text + "\n", encoding="ascii")


def read(path: Path) -> Result:
    name = _name(path)
    try:
        with open(os.path.expanduser(path), "rb") as file:
            # Look before reading on: the file given may be gigabytes of data.
            is_object = b"{" in file.peek(64)[:64]
            document = json.load(file) if is_object else None
    except OSError as error:
        raise GramfitError(f"Can't read {name}: {error.strerror}.") from None
    except (ValueError, RecursionError):
        raise GramfitError(f"{name} is damaged or cut short: it isn't valid JSON.") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise GramfitError(f"{name} isn't a model saved by gramfit.")
    return from_document(document, name, _check_whole)


def _check_whole(document: Json) -> None:
    require(document["sha256"] == _digest(document["model"]), "checksum")
    require(
        "solutions" not in document["model"] or len(document["model"]["solutions"]) == 1,
        "count of responses",
    )


def _name(path: Path) -> str:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise GramfitError(f'Give the path of a file, such as "model.json", not {path!r:.80}.')
    return os.fspath(path)


def _digest(model: Json) -> str:
    text = json.dumps(model, sort_keys=True, separators=(",", ":"), default=np.ndarray.tolist)
    return hashlib.sha256(text.encode()).hexdigest()
