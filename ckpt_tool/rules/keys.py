"""The verbs that change names and leave values alone."""

from collections.abc import Mapping

from ckpt_tool.core.finding import Code
from ckpt_tool.core.names import is_index
from ckpt_tool.core.wording import some
from ckpt_tool.rules import model
from ckpt_tool.rules.step import Step


def rename(rule: model.Rename, step: Step) -> None:
    labels = [f"rename {old.text}={new.text}" for old, new in rule.pairs]
    contested: dict[tuple[int, ...], list[str]] = {}
    for name, matches in step.select("rename", [old for old, _ in rule.pairs]):
        position, match = matches[0]
        if len(matches) > 1:
            contested.setdefault(tuple(position for position, _ in matches), []).append(name)
        else:
            step.change(labels[position], [name], (rule.pairs[position][1].fill(match), step.tensors[name]))
    for positions, names in contested.items():
        rivals = " and ".join(f"'{rule.pairs[position][0].text}'" for position in positions)
        hint = "The renames of one rule happen at once. Narrow one, or give each a rule of its own."
        step.report(Code.KEY_COLLISION, f"the renames of {rivals} both match {some(names)}", names, hint)


def regex(rule: model.Regex, step: Step) -> None:
    from ckpt_tool.rules.regex.translation import RustRegex

    compiled = RustRegex(rule.regex, rule.to)
    label = f"regex {rule.regex}=>{rule.to}"
    inside: dict[str, str] = {}
    for name, tensor in step.tensors.items():
        if spans := compiled.spans(name):
            step.change(label, [name], (compiled.replace_all(name), tensor))
            for start, end in spans:
                if not (_is_boundary(name, start) and _is_boundary(name, end)):
                    inside[name] = name[start:end]
    if not step.changes:
        step.report_dead("regex", rule.regex)
    if inside:
        name, part = next(iter(inside.items()))
        message = f"regex '{rule.regex}' matches inside a segment: '{part}' in {name}"
        hint = r"If that is not meant, anchor it with ^ and \. or use a rename, which matches whole segments."
        step.report(Code.UNANCHORED_REGEX, message, inside, hint, "warning")
    for group in compiled.unknown_groups:
        digits = group[: len(group) - len(group.lstrip("0123456789"))]
        hint = (
            f"Write ${{{digits}}}{group[len(digits) :]}." if digits and digits != group else "Name one of its groups."
        )
        message = f"${group} in '{rule.to}' expands to nothing: the regex has no group '{group}'"
        step.report(Code.UNKNOWN_GROUP, message, hint=hint, level="warning")


def _is_boundary(name: str, position: int) -> bool:
    return position in (0, len(name)) or "." in name[position - 1 : position + 1]


def renumber(rule: model.Renumber, step: Step) -> None:
    lists: dict[str, dict[str, tuple[int, str]]] = {}
    for name in step.tensors:
        match = rule.pattern.match(name)
        index, dot, rest = match.below.partition(".") if match else ("", "", "")
        if match and is_index(index):
            lists.setdefault(name.removesuffix(match.below), {})[name] = int(index), dot + rest
    if not lists:
        step.report_dead("renumber", rule.pattern.text, suggest=True)
    for prefix, members in lists.items():
        numbers = _new_numbers(members, rule.shift)
        if (lowest := min(numbers.values())) < 0:
            message = f"shift {rule.shift} would make the index {prefix}{lowest}"
            step.report(Code.KEY_COLLISION, message, members, "Drop or rename the first entries before the shift.")
            continue
        for name, (number, rest) in members.items():
            step.change(
                f"renumber {rule.pattern.text}", [name], (f"{prefix}{numbers[number]}{rest}", step.tensors[name])
            )


def _new_numbers(members: Mapping[str, tuple[int, str]], shift: int | None) -> dict[int, int]:
    indices = sorted({index for index, _ in members.values()})
    return {index: rank if shift is None else index + shift for rank, index in enumerate(indices)}


def copy(rule: model.Copy, step: Step) -> None:
    for name, [(_, match)] in step.select("copy", [rule.pattern]):
        tensor, new = step.tensors[name], rule.to.fill(match)
        twin = tensor._replace(param_id=step.fresh_id(new, tensor))
        step.change(f"copy {rule.pattern.text}", [name], (name, tensor), (new, twin))


def drop(rule: model.Drop, step: Step) -> None:
    for name, matches in step.select("drop", rule.patterns):
        step.change(f"drop {rule.patterns[matches[0][0]].text}", [name])


def keep(rule: model.Keep, step: Step) -> None:
    kept = {name for name, _ in step.select("keep", rule.patterns)}
    label = f"keep {some([pattern.text for pattern in rule.patterns])}"
    for name in step.tensors:
        if name not in kept:
            step.change(label, [name])
