"""Sentences on what was concluded, and on what the user must still look at."""

from collections.abc import Iterable, Iterator, Sequence

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.names import join, leaf, parent
from ckpt_tool.core.wording import plural, some
from ckpt_tool.rules import model
from ckpt_tool.suggest.match.conventions import is_square
from ckpt_tool.suggest.match.pairing import Pairing
from ckpt_tool.suggest.match.resized import Resized
from ckpt_tool.suggest.match.units import Kind
from ckpt_tool.suggest.plan.patterns import skeleton
from ckpt_tool.suggest.plan.steps import Plan

_MOST_RENAMES_TO_SPELL_OUT = 3
_MOST_DOUBTS_TO_SPELL_OUT = 4
_NAMES = {"burn": "Burn", "pytorch": "PyTorch"}


def summarise(plan: Plan, rules: Sequence[model.Rule]) -> str:
    """What the rules do, in a sentence or two."""
    return " ".join(_changes(plan, rules)) or "Some layouts are in doubt."


def notes_on(plan: Plan, pairing: Pairing) -> Iterator[str]:
    """What was concluded, and what the user must still look at."""
    target = pairing.task.target
    yield from map(_resizing, plan.resized[:_MOST_DOUBTS_TO_SPELL_OUT])
    yield from _convention(plan, pairing, target)
    if True in pairing.norm_first:
        yield "With norm_first, Burn's transformer layers use their norms in another order, and the rules follow that."
    elif None in pairing.norm_first:
        yield "The model does not say whether it sets norm_first. The rules assume not; if it does, the norms differ."
    if any(settings.get("reset_after") is False for settings in target.settings.values()) and plan.splits:
        yield "PyTorch's GRU is Burn's with reset_after set, and this model has it off."
    if _seems_rotary(pairing, target):
        yield (
            "Burn's RotaryEncoding turns neighbouring channels, while most Hugging Face models turn the two halves of "
            "a head. If this one does, add the rotary recipe from docs/porting.md: no shape shows the difference."
        )
    lines = doubts_in_words(plan, [name for name, doubt in plan.doubts.items() if not doubt.about_layout])
    yield from lines[:_MOST_DOUBTS_TO_SPELL_OUT]
    if len(lines) > _MOST_DOUBTS_TO_SPELL_OUT:
        yield f"{plural(len(lines) - _MOST_DOUBTS_TO_SPELL_OUT, 'more guess is', 'more guesses are')} left undecided."


def _resizing(change: Resized) -> str:
    old, new = change.old_size, change.new_size
    layer = change.target.module
    sentence = f"{layer} has {new:,} entries along axis {change.axis}, where {change.source.module} has {old:,}."
    if change.can_grow:
        return f"{sentence} The rules grow it, and keep the old entries."
    return f"{sentence} To train it anew, --drop {change.source.module} --ignore {layer}, and load with allow_partial."


def _seems_rotary(pairing: Pairing, target: Checkpoint) -> bool:
    """A model may hold its RotaryEncoding outside its modules; attention with no table of positions gives it away."""
    if not pairing.conventions.crossing or not any(unit.module.endswith("q_proj") for unit in pairing.sources):
        return False
    has_positions = any("position" in each.ideas for unit in pairing.sources for each in unit.path)
    return "RotaryEncoding" in target.modules.values() or not has_positions


def doubts_in_words(plan: Plan, names: Iterable[str]) -> list[str]:
    """A sentence for each module in doubt. Blocks that differ only in their numbers share one."""
    sentences: dict[str, str] = {}
    for name in names:
        doubt, origin = plan.doubts[name], plan.steps[name].sources[0] if name in plan.steps else name
        if doubt.rivals:
            here, there, *rivals = _without_common_ending([name, origin, *doubt.rivals])
            sentence = f"Names and shapes cannot tell whether {here} comes from {there} or {some(rivals)}."
        elif doubt.alternative_targets:
            there, *homes = _without_common_ending([origin, name, *doubt.alternative_targets])
            sentence = f"Names and shapes cannot tell whether {there} becomes {homes[0]} or {some(homes[1:])}."
        else:
            here = name if doubt.about_layout or name in plan.zeros else parent(name) or name
            sentence = f"{here} is a guess: {doubt.reason}."
        sentences.setdefault(skeleton(sentence), sentence)
    return list(sentences.values())


def _without_common_ending(names: list[str]) -> list[str]:
    names = [parent(name) or name for name in names] if len(set(map(parent, names[1:]))) > 1 else names
    while all(map(parent, names)) and len(set(map(leaf, names))) == 1:
        names = list(map(parent, names))
    return names


def _changes(plan: Plan, rules: Sequence[model.Rule]) -> Iterator[str]:
    renames = [(rule, *pair) for rule in rules if isinstance(rule, model.Rename) for pair in rule.pairs]
    moved = sum(step.op == "rename" and step.sources != (name,) for name, step in plan.steps.items())
    counts = {
        "split": len(plan.splits),
        "joined": sum(len(fusion.pieces) for fusion in plan.concats.values()),
        "copied": sum(step.op == "copy" for step in plan.steps.values()),
        "transposed": len(plan.transposes),
        "reshaped": len(plan.reshapes),
        "grown": sum(isinstance(rule, model.Grow) for rule in rules),
        "filled with zeros": len(plan.zeros),
        "dropped": len(plan.leftovers),
    }
    if len(renames) > _MOST_RENAMES_TO_SPELL_OUT or any(isinstance(rule, model.Renumber) for rule in rules):
        counts = {"renamed": moved} | counts
    elif renames:
        yield _listed([_became(old.text, new.text, rule.undecided) for rule, old, new in renames]) + "."
    if done := [(count, verb) for verb, count in counts.items() if count]:
        first = f"{plural(done[0][0], 'tensor')} {'is' if done[0][0] == 1 else 'are'} {done[0][1]}"
        yield _listed([first, *(f"{count:,} {verb}" for count, verb in done[1:])]) + "."


def _became(old: str, new: str, unsure: bool) -> str:
    if not old:
        return f"everything {'may have ' * unsure}moved into {new}"
    if not new:
        return f"the prefix {old} {'may be' if unsure else 'is'} gone"
    return f"{old.removeprefix('**.')} {'may have become' if unsure else 'became'} {new.removeprefix('**.')}"


def _listed(phrases: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))


def _convention(plan: Plan, pairing: Pairing, target: Checkpoint) -> Iterator[str]:
    found = pairing.conventions.found
    unsure = [name for name, doubt in plan.doubts.items() if doubt.about_layout and name in plan.steps]
    if found.convention is None and unsure:
        is_linear = (target.tensors[name].layer or join(parent(name), "bias") in target.tensors for name in unsure)
        if all(is_linear) and all(plan.steps[name].sources == (name,) for name in unsure):
            return  # the layout check reports these
        yield (
            f"Nothing shows which way round the square weights lie ({some(unsure)}). "
            "Say where the file comes from with --from pytorch or --from burn."
        )
        return
    if unsure:
        yield f"Check the layout of {some(unsure)}: {plan.doubts[unsure[0]].reason}."
    if found.convention is None or not pairing.conventions.crossing:
        return
    linears = [pair for pair in pairing.pairs if pair.target.kind is Kind.LINEAR]
    if linears and found.reason:
        yield f"The file follows {_NAMES[found.convention]}'s convention: {found.reason}."
    usual = found.convention == "pytorch"
    unusual = [pair.source for pair in linears if pair.source.outputs_first is (not usual)]
    if usual and any(is_square(unit.shape) for unit in unusual):
        modules = list(dict.fromkeys(unit.module for unit in unusual))
        yield f"Going by their biases and neighbours, {some(modules, 2)} lie as [in, out], unlike PyTorch's Linear."
