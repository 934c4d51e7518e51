"""What a load does to the file's keys before it looks at the model."""

from collections.abc import Callable, Collection, Iterable
from typing import Protocol

from ckpt_tool.burn import releases
from ckpt_tool.burn.stores.load import Load, PathFilter, Reader
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.names import is_index
from ckpt_tool.core.version import BurnVersion


class Regex(Protocol):
    """A regex with the meaning that it has in Rust."""

    def replace_all(self, name: str) -> str: ...

    def spans(self, name: str) -> list[tuple[int, int]]: ...


RegexCompiler = Callable[[str, str], Regex]
"""Takes a pattern and its replacement."""


class Keys(NamedTuple):
    originals: dict[str, str]
    """Each key as the load sees it, with its name in the file."""
    collisions: dict[str, list[str]]
    """The keys that several of the file's names end up as. Burn keeps one of them, and says nothing."""
    outside: list[str]
    """The names that the load never reads, since they lie outside its top-level key or its filter."""


def loaded_keys(names: Collection[str], load: Load, burn: BurnVersion, compile_regex: RegexCompiler) -> Keys:
    """Select the top-level key, remap, and renumber, in Burn's order."""
    keys = _below(names, load.top_level_key)
    if load.filter and load.reader is Reader.PYTORCH_STORE and burn not in releases.FILTERS_ON_PATHS:
        passes = matcher(load.filter, compile_regex)
        keys = {name: key for name, key in keys.items() if passes(key) is not False}
    for pattern, replacement in load.remaps:
        regex = compile_regex(pattern, replacement)
        keys = {name: regex.replace_all(key) for name, key in keys.items()}
    if load.map_indices_contiguous:
        is_kept = matcher(PathFilter(regexes=load.kept_indices), compile_regex)
        renumbered = _contiguous(keys.values(), is_kept)
        keys = {name: renumbered[key] for name, key in keys.items()}

    originals = {key: name for name, key in keys.items()}
    collisions: dict[str, list[str]] = {}
    for name, key in keys.items():
        if originals[key] != name:
            collisions.setdefault(key, [originals[key]]).insert(-1, name)
    return Keys(originals, collisions, [name for name in names if name not in keys])


def matcher(path_filter: PathFilter, compile_regex: RegexCompiler) -> Callable[[str], bool | None]:
    """Whether the filter lets a path through. None if that rests on a predicate which cannot be worked out."""
    regexes = [compile_regex(pattern, "") for pattern in path_filter.regexes]

    def passes(path: str) -> bool | None:
        if path_filter.matches_all or path in path_filter.paths or any(regex.spans(path) for regex in regexes):
            return True
        answers = [predicate(path) for predicate in path_filter.predicates]
        if True in answers:
            return True
        return None if None in answers else False

    return passes


def _below(names: Iterable[str], top_level_key: str | None) -> dict[str, str]:
    if top_level_key is None:
        return {name: name for name in names}
    prefix = top_level_key + "."
    return {name: name.removeprefix(prefix) for name in names if name.startswith(prefix)}


def _contiguous(keys: Iterable[str], is_kept: Callable[[str], bool | None]) -> dict[str, str]:
    """Each key with the indices of every list renumbered as 0, 1, 2."""
    split = {key: key.split(".") for key in keys}
    indices: dict[str, set[int]] = {}
    for segments in split.values():
        for position, segment in enumerate(segments):
            if _is_number(segment):
                indices.setdefault(".".join(segments[:position]), set()).add(int(segment))
    ranks = {
        prefix: {index: str(rank) for rank, index in enumerate(sorted(found))}
        for prefix, found in indices.items()
        if not is_kept(prefix)
    }

    def renumbered(segments: list[str]) -> str:
        result = list(segments)
        for position, segment in enumerate(segments):
            if _is_number(segment) and (prefix := ".".join(segments[:position])) in ranks:
                result[position] = ranks[prefix][int(segment)]
        return ".".join(result)

    return {key: renumbered(segments) for key, segments in split.items()}


def _is_number(segment: str) -> bool:
    """As Rust parses a `usize`."""
    return is_index(segment.removeprefix("+"))
