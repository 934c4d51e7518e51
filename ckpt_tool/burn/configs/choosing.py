"""Which type a config was saved from. The file does not say, so each type is scored by the fields that it shares."""

from collections.abc import Iterable, Sequence
from pathlib import PurePath

from ckpt_tool.burn.configs.catalogue import burn_types
from ckpt_tool.burn.configs.migrate import mend
from ckpt_tool.core.errors import CkptError, OptionError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.core.wording import did_you_mean, some
from ckpt_tool.serde import types
from ckpt_tool.serde.types import Enum, Json, Struct, Type
from ckpt_tool.serde.values import JsonNode, pretty
from ckpt_tool.serde.verdict import judge, keys_of, loads, variant_named

ConfigType = Struct | Enum

_LIKELY = 0.4
_HALF = 0.5
_CERTAIN = 0.9
_TOO_CLOSE = 0.05  # between types that each know half of the fields at most
_TIE = 1e-9
_NO_TYPES = "Point --against at the crate that defines the config, or turn it on with --features."


class _Scored(NamedTuple):
    score: float
    """From 0 to 1."""
    type: ConfigType


class _Overlap(NamedTuple):
    """Counts of fields. One that is optional, or nearly right, counts in part."""

    known: float = 0
    """In the file and in the type."""
    unknown: float = 0
    """Only in the file."""
    absent: float = 0
    """Only in the type."""


def choose(value: Json, own: Sequence[ConfigType], burn: BurnVersion, name: str | None = None) -> ConfigType:
    """The type to read a config as. `own` are the crate's types, and `name` is what --config-type says."""
    of_burn = list(burn_types(burn).values())
    if name:
        return _best(value, _ranked(value, _called(name, own, of_burn)))
    ranked = _ranked(value, own)
    if ranked and ranked[0].score >= _LIKELY:
        return _best(value, ranked)
    ranked_of_burn = _ranked(value, of_burn)
    if ranked_of_burn[0].score >= _CERTAIN:
        return _best(value, ranked_of_burn)

    _refuse_if_only_a_section_fits(value, own)
    structs = [candidate for candidate in own if isinstance(candidate, Struct)]
    if len(structs) == 1:
        return structs[0]
    if not own:
        raise CkptError("the source has no type that derives Config or Deserialize", hint=_NO_TYPES)
    raise CkptError("no config type in the source has most of this file's fields", hint=_how_to_choose(ranked))


def is_likely(value: Json, of: ConfigType) -> bool:
    """Whether the type has enough of the value's fields for the value to be meant for it."""
    return _score(_overlap(value, of)) >= _LIKELY


def _ranked(value: Json, candidates: Iterable[ConfigType]) -> list[_Scored]:
    scored = [_Scored(_score(_overlap(value, candidate)), candidate) for candidate in candidates]
    return sorted(scored, key=lambda candidate: -candidate.score)


def _score(overlap: _Overlap) -> float:
    """Knowing the file's fields counts for more than being content with them.

    Otherwise a small struct that ignores most of an outdated file would beat the one that wrote it.
    """
    if not overlap.known:
        return 0.0
    share_of_file = overlap.known / (overlap.known + overlap.unknown)
    return share_of_file * (0.75 + 0.25 * overlap.known / (overlap.known + overlap.absent))


def _best(value: Json, ranked: list[_Scored]) -> ConfigType:
    """The first, unless one that scores as well would give another verdict."""
    top = ranked[0].score
    margin = _TIE if top > _HALF else _TOO_CLOSE
    rivals = [candidate for candidate in ranked if candidate.score > top - margin]
    # A type that lacks only defaults is likelier than one that lacks a value. It must not turn a doubt into a pass.
    outdated = [rival for rival in rivals if loads(_mended(value, rival.type), rival.type)]
    if outdated and not any(loads(value, rival.type) for rival in outdated):
        rivals = outdated
    if len({_outcome(value, rival.type) for rival in rivals}) > 1:
        raise CkptError("several config types fit this file equally well", hint=_how_to_choose(rivals))
    return rivals[0].type


def _refuse_if_only_a_section_fits(value: Json, own: Sequence[ConfigType]) -> None:
    """A crate for inference often has the model's config, and not the training config around it."""
    for key, section in JsonNode(value).children():
        if not own or not isinstance(section.value, dict):
            continue
        best = _ranked(section.value, own)[0]
        if best.score >= _CERTAIN:
            message = f"no config type in the source fits the whole file, but its section {key} fits {best.type.name}"
            raise CkptError(message, hint=f"Put #{key} after the file's name, or give --config-type.")


def _called(name: str, own: Sequence[ConfigType], of_burn: list[ConfigType]) -> list[ConfigType]:
    """The types that a name or a path can mean. The crate's own come before Burn's."""
    *modules, bare_name = name.split("::")
    found = [candidate for candidate in own if candidate.name == bare_name]
    if modules:
        in_module = [candidate for candidate in found if _module(candidate) == modules[-1]]
        if in_module or modules[0] == "burn":
            found = in_module
    found = found or [candidate for candidate in of_burn if candidate.name == bare_name]
    if found:
        return found
    names = sorted({candidate.name for candidate in own})
    listing = f"It has {some(names, 8)}." if names else _NO_TYPES
    hint = did_you_mean(bare_name, names) or listing
    raise OptionError("config_type", f"the source has no config type {name!r}", hint=hint)


def _module(of: ConfigType) -> str:
    path = PurePath(of.place.file if of.place else "")
    return path.parent.name if path.stem == "mod" else path.stem


def _how_to_choose(ranked: list[_Scored]) -> str:
    names = [candidate.type.name for candidate in ranked]
    spellings = []
    for name, candidate in zip(names, ranked, strict=True):
        spellings.append(f"{_module(candidate.type)}::{name}" if names.count(name) > 1 else name)
    return f"Name one with --config-type: {some(spellings, 6)}."


def _mended(value: Json, of: ConfigType) -> Json:
    return mend(JsonNode(value), of)[0]


def _outcome(value: Json, of: ConfigType) -> tuple[frozenset[tuple[str, str]], str]:
    """Rivals with the same outcome need no choice."""
    problems = frozenset((problem.kind, problem.node.path) for problem in judge(JsonNode(value), of))
    return problems, pretty(_mended(value, of))


def _overlap(value: Json, of: Type) -> _Overlap:
    if isinstance(of, types.Option):
        return _overlap(value, of.item)
    if isinstance(of, Enum) and (variant_named(of, _variant_name(value, of)) or loads(value, of)):
        return _Overlap(known=1)
    if isinstance(of, Struct) and isinstance(value, dict):
        return _overlap_of_fields(value, of)
    if isinstance(of, Struct) and isinstance(value, list) and loads(value, of):
        return _Overlap(known=len(value))
    return _Overlap()


def _variant_name(value: Json, of: Enum) -> Json:
    if not isinstance(value, dict):
        return value
    if of.tag:
        return value.get(of.tag) or value
    return next(iter(value)) if len(value) == 1 else value


def _overlap_of_fields(value: dict[str, Json], of: Struct) -> _Overlap:
    fields = keys_of(of)
    given = {fields[key].key for key in value if key in fields}
    absent = {field.key: 1 if field.is_required else 0.5 for field in fields.values() if field.key not in given}
    parts = [_Overlap(absent=sum(absent.values()))]
    for key, item in value.items():
        if key not in fields:
            is_misspelt = absent and did_you_mean(key, absent)
            parts.append(_Overlap(known=0.25, unknown=0.75) if is_misspelt else _Overlap(unknown=1))
        elif isinstance(item, dict):
            parts += [_Overlap(known=1), _overlap(item, fields[key].type)]
        else:
            parts.append(_Overlap(known=1, absent=0 if loads(item, fields[key].type) else 0.25))
    return _Overlap(*map(sum, zip(*parts, strict=True)))
