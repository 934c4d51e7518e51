"""The verbs that change names and leave values alone: rename, regex, renumber, copy, drop and keep."""

from collections.abc import Iterator

from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Code
from ckpt_tool.core.names import is_index
from ckpt_tool.core.toml import Table
from ckpt_tool.core.wording import some
from ckpt_tool.rules import fields, model
from ckpt_tool.rules.step import Step, Verb, moved
from ckpt_tool.rules.workspace import Change


def _read_rename(table: Table) -> model.Rule:
    pairs, lines = [], {}
    for old, new in fields.entries(table, "rename"):
        lines[old] = table.place(f"rename.{old}")
        try:
            pairs.append(fields.rename_pair(old, new))
        except CkptError as error:
            table.fail(f"rename.{old}", error.message, error.hint)
    return model.Rename(tuple(pairs), lines=lines)


def _rename(rule: model.Rename, step: Step) -> Iterator[Change]:
    labels = [f"rename {old.text}={new.text}" for old, new in rule.pairs]
    contested: dict[tuple[int, ...], list[str]] = {}
    for name, matches in step.select([old for old, _ in rule.pairs]):
        if len(matches) > 1:
            contested.setdefault(tuple(position for position, _ in matches), []).append(name)
            continue
        position, match = matches[0]
        yield moved(labels[position], name, rule.pairs[position][1].fill(match), step.tensors[name])
    for positions, names in contested.items():
        rivals = " and ".join(f"'{rule.pairs[position][0].text}'" for position in positions)
        hint = "The renames of one rule happen at once. Narrow one, or give each a rule of its own."
        step.report(Code.KEY_COLLISION, f"the renames of {rivals} both match {some(names)}", names, hint)


def checked_regex(regex: str, to: str) -> model.Regex:
    """A regex rule, or an error if Rust would refuse it."""
    from ckpt_tool.rules.regex.translation import compiled

    compiled(regex, to)
    return model.Regex(regex, to)


def _read_regex(table: Table) -> model.Rule:
    return checked_regex(table.require("regex", str), table.require("to", str))


def _regex(rule: model.Regex, step: Step) -> Iterator[Change]:
    from ckpt_tool.rules.regex.translation import compiled

    regex = compiled(rule.regex, rule.to)
    label = f"regex {rule.regex}=>{rule.to}"
    has_matched = False
    inside_segments: dict[str, str] = {}
    for name in step.workspace.names_holding(regex.required_text):
        spans = regex.spans(name)
        if not spans:
            continue
        has_matched = True
        yield moved(label, name, regex.replace_all(name), step.tensors[name])
        for start, end in spans:
            if not (_is_boundary(name, start) and _is_boundary(name, end)):
                inside_segments[name] = name[start:end]
    if not has_matched:
        step.report_dead(rule.regex)
    if inside_segments:
        name, part = next(iter(inside_segments.items()))
        message = f"regex '{rule.regex}' matches inside a segment: '{part}' in {name}"
        hint = r"If that is not meant, anchor it with ^ and \. or use a rename, which matches whole segments."
        step.report(Code.UNANCHORED_REGEX, message, inside_segments, hint, "warning")
    for group in regex.unknown_groups:
        message = f"${group} in '{rule.to}' expands to nothing: the regex has no group '{group}'"
        step.report(Code.UNKNOWN_GROUP, message, hint=_unknown_group_hint(group), level="warning")


def _is_boundary(name: str, position: int) -> bool:
    return position in (0, len(name)) or "." in name[position - 1 : position + 1]


def _unknown_group_hint(group: str) -> str:
    letters = group.lstrip("0123456789")
    digits = group.removesuffix(letters)
    if digits and letters:
        return f"Write ${{{digits}}}{letters}."
    return "Name one of its groups."


def _read_renumber(table: Table) -> model.Rule:
    return model.Renumber(fields.pattern(table, "renumber"), table.get("shift", int))


def _renumber(rule: model.Renumber, step: Step) -> Iterator[Change]:
    lists = _lists(rule, step)
    if not lists:
        step.report_dead(rule.pattern.text, suggest=True)
    label = f"renumber {rule.pattern.text}"
    for prefix, members in lists.items():
        indices = sorted({index for index, _ in members.values()})
        if rule.shift is None:
            new_index = {index: rank for rank, index in enumerate(indices)}
        else:
            new_index = {index: index + rule.shift for index in indices}
        if (lowest := new_index[indices[0]]) < 0:
            message = f"shift {rule.shift} would make the index {prefix}{lowest}"
            step.report(Code.KEY_COLLISION, message, members, "Drop or rename the first entries before the shift.")
            continue
        for name, (index, rest) in members.items():
            yield moved(label, name, f"{prefix}{new_index[index]}{rest}", step.tensors[name])


def _lists(rule: model.Renumber, step: Step) -> dict[str, dict[str, tuple[int, str]]]:
    """By what comes before the index: each name, with its index and what comes after it."""
    lists: dict[str, dict[str, tuple[int, str]]] = {}
    for name in step.workspace.candidates([rule.pattern]):
        if match := rule.pattern.match(name):
            index, dot, rest = match.below.partition(".")
            if is_index(index):
                lists.setdefault(name.removesuffix(match.below), {})[name] = int(index), dot + rest
    return lists


def _read_copy(table: Table) -> model.Rule:
    return model.Copy(*fields.rename_pair(table.require("copy", str), table.require("to", str)))


def _copy(rule: model.Copy, step: Step) -> Iterator[Change]:
    for name, [(_, match)] in step.select([rule.pattern]):
        tensor = step.tensors[name]
        new = rule.to.fill(match)
        twin = tensor._replace(param_id=step.fresh_id(new, tensor))
        yield Change(f"copy {rule.pattern.text}", (name,), ((name, tensor), (new, twin)))


def _read_drop(table: Table) -> model.Rule:
    return model.Drop(fields.patterns(table, "drop"))


def _drop(rule: model.Drop, step: Step) -> Iterator[Change]:
    for name, label in step.select_labelled(rule.patterns):
        yield Change(label, (name,), ())


def _read_keep(table: Table) -> model.Rule:
    return model.Keep(fields.patterns(table, "keep"))


def _keep(rule: model.Keep, step: Step) -> Iterator[Change]:
    kept = {name for name, _ in step.select(rule.patterns)}
    label = f"keep {some([pattern.text for pattern in rule.patterns])}"
    for name in step.workspace.in_order(step.tensors):
        if name not in kept:
            yield Change(label, (name,), ())


VERBS = [
    Verb(model.Rename, _read_rename, _rename, moves_modules=True),
    Verb(model.Regex, _read_regex, _regex, moves_modules=True),
    Verb(model.Renumber, _read_renumber, _renumber, moves_modules=True),
    Verb(model.Copy, _read_copy, _copy),
    Verb(model.Drop, _read_drop, _drop, moves_modules=True),
    Verb(model.Keep, _read_keep, _keep, moves_modules=True),
]
