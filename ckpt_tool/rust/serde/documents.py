"""Opens the file that a program reads, and says whether serde would take it."""

import json
from collections.abc import Callable
from pathlib import PurePath
from typing import TypeVar

from ckpt_tool.core.errors import CkptError, over_limit
from ckpt_tool.core.limits import CONFIG_BYTES, MIB
from ckpt_tool.core.schema import ReasonKind, UnknownReason
from ckpt_tool.rust.index.items import TypeDef
from ckpt_tool.rust.index.types import ANY, Type
from ckpt_tool.rust.interpreter.frame import Frame
from ckpt_tool.rust.interpreter.text import spelling
from ckpt_tool.rust.interpreter.values import FileContent, Unknown
from ckpt_tool.rust.serde.layout import is_untyped
from ckpt_tool.rust.serde.locating import DataFile
from ckpt_tool.serde.document import Document, parse_config
from ckpt_tool.serde.formats import Format
from ckpt_tool.storage.stores import LocalFile

T = TypeVar("T")

_CONFIG_HINT = "Pass the model's config with --config."
_LARGEST_WITH_LINES = MIB // 4
"""Our own parser takes about a second for a MiB. A larger file is a vocabulary or data, not a config."""
_LARGEST_YAML = 1 * MIB


def cached(frame: Frame, key: tuple[object, ...], make: Callable[[], T]) -> T:
    """Work something out once for all runs with these inputs. An error is kept and raised again."""
    cache = frame.run.inputs.cache
    if key not in cache:
        try:
            cache[key] = make()
        except CkptError as error:
            cache[key] = error
    if isinstance(cache[key], CkptError):
        raise cache[key]
    result: T = cache[key]
    return result


def read_bytes(source: DataFile, limit: int = CONFIG_BYTES) -> bytes:
    """The content of a file that `locate` has found."""
    store = source.remote or LocalFile(source.file)
    if store.size > limit:
        raise over_limit(source.file, "the size of this file", None, limit)
    return store.read(0, store.size)


def open_data(frame: Frame, source: DataFile, language: Format) -> Document:
    """The file, as this language's parser reads it."""

    def parse() -> Document:
        raw = read_bytes(source, _LARGEST_YAML if language is Format.YAML else CONFIG_BYTES)
        if language is not Format.JSON or len(raw) <= _LARGEST_WITH_LINES:
            return parse_config(raw, source.file, language=language)
        try:
            return Document(source.file, json.loads(raw), is_large=True)
        except (ValueError, RecursionError):
            raise CkptError("this is not JSON") from None

    return cached(frame, ("document", source.file, language), parse)


def not_at_hand(content: FileContent, kind: ReasonKind, of: Type = ANY, error: CkptError | None = None) -> Unknown:
    """The unknown content of a file that was not found, or that gave this error."""
    path = spelling(content.path)
    name = PurePath(path).name if path else "a file"
    if error:
        reason = f"the program reads {name}: {error.message}"
    elif isinstance(content.path, str):
        reason = f"the program reads {name if content.is_embedded else path}, which was not found"
    else:
        reason = f"the program reads {name} from a path that comes at run time"
    hint = _CONFIG_HINT if isinstance(of.head, TypeDef) or is_untyped(of) else None
    return Unknown(UnknownReason(reason, content.place, hint, kind), of)
