"""Which type a config was saved from. The file does not say."""

from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import NamedTuple

from ckpt_tool.burn.configs.catalogue import burn_types
from ckpt_tool.burn.configs.migrate import mend
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.core.wording import did_you_mean, some
from ckpt_tool.serde import types
from ckpt_tool.serde.types import Enum, Json, Struct, Type
from ckpt_tool.serde.values import JsonNode, pretty
from ckpt_tool.serde.verdict import judge, keys_of, loads, variant_named

Named = Struct | Enum

_LIKELY = 0.4
_HALF = 0.5
_CERTAIN = 0.9
_TOO_CLOSE = 0.05  # between types that each know half of the fields at most
_NO_TYPES = "Point --against at the crate that defines the config, or turn it on with --features."


class _Overlap(NamedTuple):
    known: float = 0
    unknown: float = 0
    absent: float = 0


def rank(value: Json, candidates: Iterable[Named]) -> list[tuple[float, Named]]:
    """Best first, with a score from 0 to 1.

    Knowing the file's fields counts for more than being content with them, or a small struct that ignores most of an
    outdated file would beat the one that wrote it.
    """
    scored = []
    for each in candidates:
        known, unknown, absent = _overlap(value, each)
        score = known and known / (known + unknown) * (0.75 + 0.25 * known / (known + absent))
        scored.append((float(score), each))
    return sorted(scored, key=lambda pair: -pair[0])


def choose(value: Json, own: Sequence[Named], burn: BurnVersion, name: str | None = None) -> Named:
    """`own` are the crate's types, and `name` is what --config-type says."""
    burns = list(burn_types(burn).values())
    candidates = _called(name, own, burns) if name else list(own)
    ranked = rank(value, candidates)
    best = ranked[0][0] if ranked else 0
    if not name and best < _LIKELY and (theirs := rank(value, burns))[0][0] >= _CERTAIN:
        ranked, best = theirs, theirs[0][0]
    elif not name and best < _LIKELY:
        _refuse_if_only_a_section_fits(value, own)
        structs = [each for each in own if isinstance(each, Struct)]
        if len(structs) == 1:
            return structs[0]
        if not own:
            raise CkptError("the source has no type that derives Config or Deserialize", hint=_NO_TYPES)
        raise CkptError("no config type in the source has most of this file's fields", hint=_pick(ranked))
    margin = 1e-9 if best > _HALF else _TOO_CLOSE
    rivals = [(score, each) for score, each in ranked if score > best - margin]
    # A type that lacks only defaults is likelier than one that lacks a value. It must not turn a doubt into a pass.
    outdated = [(score, each) for score, each in rivals if loads(mend(JsonNode(value), each)[0], each)]
    if outdated and not any(loads(value, each) for _, each in outdated):
        rivals = outdated
    if len({_outcome(value, each) for _, each in rivals}) > 1:
        raise CkptError("several config types fit this file equally well", hint=_pick(rivals))
    return rivals[0][1]


def _refuse_if_only_a_section_fits(value: Json, own: Sequence[Named]) -> None:
    """A crate for inference often has the model's config, and not the training config around it."""
    for key, section in JsonNode(value).children():
        for score, each in rank(section.value, own)[:1] if isinstance(section.value, dict) else ():
            if score >= _CERTAIN:
                message = f"no config type in the source fits the whole file, but its section {key} fits {each.name}"
                raise CkptError(message, hint=f"Put #{key} after the file's name, or give --config-type.")


def _called(name: str, own: Sequence[Named], burns: list[Named]) -> list[Named]:
    *modules, bare = name.split("::")
    found = [each for each in own if each.name == bare]
    if modules:
        found = [each for each in found if _module(each) == modules[-1]] or ([] if modules[0] == "burn" else found)
    found = found or [each for each in burns if each.name == bare]
    if not found:
        names = sorted({each.name for each in own})
        listing = f"It has {some(names, 8)}." if names else _NO_TYPES
        raise CkptError(f"the source has no config type {name!r}", hint=did_you_mean(bare, names) or listing)
    return found


def _module(of: Named) -> str:
    path = PurePath(of.place.file if of.place else "")
    return path.parent.name if path.stem == "mod" else path.stem


def _pick(ranked: list[tuple[float, Named]]) -> str:
    names = [each.name for _, each in ranked]
    spelt = [f"{_module(each)}::{each.name}" if names.count(each.name) > 1 else each.name for _, each in ranked]
    return f"Name one with --config-type: {some(spelt, 6)}."


def _outcome(value: Json, of: Named) -> tuple[frozenset[tuple[str, str]], str]:
    """Rivals with the same outcome need no choice."""
    problems = frozenset((each.kind, each.node.path) for each in judge(JsonNode(value), of))
    return problems, pretty(mend(JsonNode(value), of)[0])


def _overlap(value: Json, of: Type) -> _Overlap:
    if isinstance(of, types.Option):
        return _overlap(value, of.item)
    if isinstance(of, Enum):
        tagged = value.get(of.tag) if of.tag and isinstance(value, dict) else None
        name = next(iter(value)) if isinstance(value, dict) and len(value) == 1 and not of.tag else tagged or value
        return _Overlap(known=1) if variant_named(of, name) or loads(value, of) else _Overlap()
    if not isinstance(of, Struct):
        return _Overlap()
    if not isinstance(value, dict):
        return _Overlap(known=len(value)) if isinstance(value, list) and loads(value, of) else _Overlap()
    fields = keys_of(of)
    given = {fields[key].key for key in value if key in fields}
    absent = {field.key: 1 if field.is_required else 0.5 for field in fields.values() if field.key not in given}
    parts = [_Overlap(absent=sum(absent.values()))]
    for key, item in value.items():
        if key not in fields:
            parts.append(_Overlap(0.25, 0.75) if absent and did_you_mean(key, absent) else _Overlap(unknown=1))
        elif isinstance(item, dict):
            parts += [_Overlap(known=1), _overlap(item, fields[key].type)]
        else:
            parts.append(_Overlap(known=1, absent=0 if loads(item, fields[key].type) else 0.25))
    return _Overlap(*map(sum, zip(*parts, strict=True)))
