"""What a set of rules does, in a sentence or two."""

from collections.abc import Iterable, Mapping, Sequence

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.wording import listed, plural
from ckpt_tool.rules import model
from ckpt_tool.suggest.plan.plan import Plan

_MOST_RENAMES_TO_SPELL_OUT = 3


class Tally(NamedTuple):
    """How many tensors each kind of change concerns."""

    renamed: int
    others: dict[str, int]
    """By the verb's participle."""


def tally_of(plan: Plan, rules: Sequence[model.Rule], times: Mapping[str, int]) -> Tally:
    """Count what the plan does. `times` says how many tensors a name stands for, if not for one."""

    def count(names: Iterable[str]) -> int:
        return sum(times.get(name, 1) for name in names)

    repacked = [name for name, repack in plan.repacks.items() if repack.reorder]
    others = {
        "split": count(plan.splits),
        "joined": count(source for name in plan.concats for source in plan.steps[name].sources),
        "reordered for rotary embeddings": count([*plan.reorders, *plan.reorders_before_joining, *repacked]),
        "raised by 1": count(plan.offsets),
        "copied": sum(1 for step in plan.steps.values() if step.op == "copy"),
        "transposed": count(plan.transposes),
        "reshaped": count(plan.reshapes),
        "grown": sum(1 for rule in rules if isinstance(rule, model.Grow)),
        "filled with zeros": len(plan.zeros),
        "dropped": len(plan.leftovers),
    }
    renamed = (name for name, step in plan.steps.items() if step.op == "rename" and step.sources != (name,))
    return Tally(count(renamed), others)


def summarise(tally: Tally, rules: Sequence[model.Rule]) -> str:
    """A few renames are spelled out, and the rest is counted."""
    sentences = []
    counts = tally.others
    renames = [(rule, *pair) for rule in rules if isinstance(rule, model.Rename) for pair in rule.pairs]
    if len(renames) > _MOST_RENAMES_TO_SPELL_OUT or any(isinstance(rule, model.Renumber) for rule in rules):
        counts = {"renamed": tally.renamed} | counts
    elif renames:
        story = listed([_became(old.text, new.text, rule.undecided) for rule, old, new in renames])
        _, first_old, first_new = renames[0]
        starts_with_a_name = first_old.text and first_new.text
        sentences.append(story if starts_with_a_name else story[0].upper() + story[1:])
    if done := [(count, verb) for verb, count in counts.items() if count]:
        (count, verb), *rest = done
        first = f"{plural(count, 'tensor is', 'tensors are')} {verb}"
        sentences.append(listed([first, *(f"{count:,} {verb}" for count, verb in rest)]))
    return " ".join(f"{sentence}." for sentence in sentences) or "Some layouts are in doubt."


def _became(old: str, new: str, is_guess: bool) -> str:
    if not old:
        return f"everything may have moved into {new}" if is_guess else f"everything moved into {new}"
    if not new:
        return f"the prefix {old} may be gone" if is_guess else f"the prefix {old} is gone"
    verb = "may have become" if is_guess else "became"
    return f"{old.removeprefix('**.')} {verb} {new.removeprefix('**.')}"
