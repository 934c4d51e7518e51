"""Carry what is known about a model's modules, such as their settings, through a rule that moves tensors."""

from collections.abc import Mapping
from typing import TypeVar

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.names import join, parent, prefixes
from ckpt_tool.core.pattern import PatternSet
from ckpt_tool.rules import model
from ckpt_tool.rules.step import Step

T = TypeVar("T")


def follow_modules(checkpoint: Checkpoint, step: Step) -> Checkpoint:
    paths = {*checkpoint.settings, *checkpoint.modules, *checkpoint.places, *checkpoint.variants}
    paths.update(each.path for each in checkpoint.unchecked)
    if not paths or not isinstance(step.rule, (model.Rename, model.Regex, model.Renumber, model.Drop, model.Keep)):
        return checkpoint
    moves = _moves_of_tensors(step)
    moves |= _moves_by_name(step.rule, paths - moves.keys(), moves)

    def rekeyed(by_path: Mapping[str, T]) -> dict[str, T]:
        # A module that moves takes the place of one that stayed.
        staying_first = sorted(by_path, key=lambda path: moves[path] != path)
        return {new: by_path[path] for path in staying_first if (new := moves[path]) is not None}

    return checkpoint._replace(
        settings=rekeyed(checkpoint.settings),
        modules=rekeyed(checkpoint.modules),
        places=rekeyed(checkpoint.places),
        variants=frozenset(rekeyed(dict.fromkeys(checkpoint.variants))),
        unchecked=tuple(each._replace(path=moves[each.path] or each.path) for each in checkpoint.unchecked),
    )


def _moves_of_tensors(step: Step) -> dict[str, str | None]:
    """A module goes where all its tensors go, is gone (None) if they are all dropped, and otherwise stays."""
    renamed = {change.sources[0]: change.results[0][0] if change.results else None for change in step.changes}
    homes: dict[str, set[str]] = {}
    for name in step.tensors:
        new = renamed.get(name, name)
        for path in prefixes(name):
            found = homes.setdefault(path, set())
            suffix = name[len(path) :].lstrip(".")
            if new is None:
                continue
            if path == parent(name):
                found.add(parent(new))
            else:
                found.add(
                    new.removesuffix(suffix).rstrip(".") if f".{new}".endswith(f".{suffix}") or not suffix else path
                )
    return {path: (found.pop() if len(found) == 1 else path) if found else None for path, found in homes.items()}


def _moves_by_name(rule: model.Rule, paths: set[str], known: Mapping[str, str | None]) -> dict[str, str | None]:
    """A module without tensors, such as a pooling layer, is renamed by its own path or else follows its parent."""
    moves: dict[str, str | None] = {}
    for path in paths:
        owner = next((each for each in reversed(list(prefixes(path))) if each in known), None)
        home = path if owner is None else known[owner]
        moves[path] = home if home is None or owner is None else join(home, path[len(owner) :].lstrip("."))
    if isinstance(rule, model.Rename):
        index = PatternSet(old for old, _ in rule.pairs)
        moves |= {path: rule.pairs[i][1].fill(match) for path in paths for i, match in index.matches(path)}
    elif isinstance(rule, model.Regex):
        from ckpt_tool.rules.regex.translation import RustRegex

        regex = RustRegex(rule.regex, rule.to)
        moves |= {path: regex.replace_all(f"{path}.").rstrip(".") for path in paths if regex.spans(f"{path}.")}
    return moves
