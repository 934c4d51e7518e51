"""How a saved config differs from another, or from its type, field by field."""

from collections.abc import Iterator
from typing import Literal

from ckpt_tool.burn.configs.problems import closest
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.names import join, leaf, parent, prefixes
from ckpt_tool.core.pattern import PatternSet
from ckpt_tool.serde.types import spelling
from ckpt_tool.serde.values import JsonNode, is_variant, same
from ckpt_tool.serde.verdict import Kind, Problem, keys_of, loads

_STATES: dict[Kind, Literal["missing", "unused", "changed"]] = {
    Kind.MISSING: "missing",
    Kind.IGNORED: "unused",
    Kind.DENIED: "unused",
    Kind.WRONG_TYPE: "changed",
}


class FieldPair(NamedTuple):
    """`missing` is only in the target and `unused` only in the source."""

    state: Literal["same", "skipped", "missing", "unused", "changed"]
    name: str
    """From the top of what is compared, so that `train.json#model` lines up with `model.json`."""
    source: JsonNode | None
    target: JsonNode | None


def compare_configs(source: JsonNode, target: JsonNode, ignore: PatternSet) -> list[FieldPair]:
    return list(_pairs("", source, target, ignore))


def against_type(node: JsonNode, problems: list[Problem], ignore: PatternSet) -> list[FieldPair]:
    """The target of each pair holds a type's spelling."""
    pairs = [
        FieldPair(_STATES[problem.kind], problem.node.path, problem.node, _spelt(problem))
        for problem in problems
        if problem.kind in _STATES
    ]
    faulty = {problem.node.path for problem in problems if problem.kind is not Kind.BECOMES_INFINITE}
    above = {path for name in faulty for path in prefixes(name)}
    sound = (field for field in node.fields() if field.path not in above and faulty.isdisjoint(prefixes(field.path)))
    return pairs + [
        FieldPair("skipped" if field.path in ignore else "same", field.path, field, None) for field in sound
    ]


def _spelt(problem: Problem) -> JsonNode | None:
    return JsonNode(spelling(problem.expected)) if problem.expected else None


def likely_renames(problems: list[Problem]) -> dict[str, str]:
    """Unknown fields that are spelt nearly like one absent field, and hold a value of its type."""
    claims: dict[str, list[str]] = {}
    for problem in problems:
        if problem.kind in (Kind.IGNORED, Kind.DENIED) and problem.owner:
            guess = closest(leaf(problem.node.path), problem.absent)
            if guess and loads(problem.node.value, keys_of(problem.owner)[guess].type):
                claims.setdefault(join(parent(problem.node.path), guess), []).append(problem.node.path)
    return {olds[0]: new for new, olds in claims.items() if len(olds) == 1}


def _pairs(name: str, source: JsonNode | None, target: JsonNode | None, ignore: PatternSet) -> Iterator[FieldPair]:
    if name and name in ignore:
        yield FieldPair("skipped", name, source, target)
    elif source is None or target is None:
        # serde reads an absent Option as null, and only an Option can be null.
        is_null = all(side is None or side.value is None for side in (source, target))
        yield FieldPair("same" if is_null else "unused" if source else "missing", name, source, target)
    elif _have_like_parts(source, target):
        old, new = dict(source.children()), dict(target.children())
        for key in old | new:
            yield from _pairs(join(name, str(key)), old.get(key), new.get(key), ignore)
    else:
        yield FieldPair("same" if same(source.value, target.value) else "changed", name, source, target)


def _have_like_parts(source: JsonNode, target: JsonNode) -> bool:
    """Sections are compared part by part. A list of numbers is one value, and so is an enum that changed variant."""
    a, b = source.value, target.value
    if isinstance(a, dict) and isinstance(b, dict):
        return bool(a or b) and not (is_variant(a) and is_variant(b) and a.keys() != b.keys())
    return isinstance(a, list) and isinstance(b, list) and any(isinstance(item, dict) for item in (*a, *b))
