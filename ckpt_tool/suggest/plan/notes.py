"""Sentences on what was concluded, and on what the user must still look at."""

from collections.abc import Iterator

from ckpt_tool.core.names import join, leaf, parent, prefixes
from ckpt_tool.core.wording import plural, some
from ckpt_tool.suggest.match.conventions import is_square
from ckpt_tool.suggest.match.pairing import Pairing
from ckpt_tool.suggest.match.resized import Resized
from ckpt_tool.suggest.match.units import Kind, Unit
from ckpt_tool.suggest.plan.doubts import cause_in_words, doubts_in_words
from ckpt_tool.suggest.plan.leftovers import Cause, Leftovers, Why
from ckpt_tool.suggest.plan.patterns import skeleton
from ckpt_tool.suggest.plan.plan import Plan

_MOST_TO_SPELL_OUT = 4
_FRAMEWORKS = {"burn": "Burn", "pytorch": "PyTorch"}


def notes_on(plan: Plan, leftovers: Leftovers, pairing: Pairing) -> Iterator[str]:
    """Causes come first, each once, then conclusions, then guesses."""
    yield from _at_most_a_few(_lost_values(leftovers), "more layer would", "more layers would", "lose trained values")
    yield from _why_missing(plan, pairing)
    yield from map(_resizing, plan.resized[:_MOST_TO_SPELL_OUT])
    yield from _enum_variants(plan, pairing)
    yield from _layouts(plan, pairing)
    yield from _norm_order(pairing)
    yield from _conversions(plan)
    guesses = doubts_in_words(plan, filter(plan.is_guessed, plan.doubts))
    yield from _at_most_a_few(guesses, "more guess is", "more guesses are", "left undecided")


def _at_most_a_few(sentences: list[str], one_more: str, many_more: str, predicate: str) -> list[str]:
    if len(sentences) <= _MOST_TO_SPELL_OUT:
        return sentences
    rest = plural(len(sentences) - _MOST_TO_SPELL_OUT, one_more, many_more)
    return [*sentences[:_MOST_TO_SPELL_OUT], f"{rest} {predicate}."]


def _lost_values(leftovers: Leftovers) -> list[str]:
    """That something is missing or unknown, the report says by itself. Modules without a place share a sentence."""
    left_out = (Why.NOT_A_HEAD, Why.STILL_MISSING, Why.SIZES_UNKNOWN)
    causes = [cause for cause in leftovers.doubtful if cause.why not in left_out]
    if placeless := [cause.in_file for cause in leftovers.doubtful if cause.why is Why.NOT_A_HEAD]:
        causes.append(Cause(Why.NOT_A_HEAD, some(placeless)))
    return [cause_in_words(cause) for cause in causes]


def _why_missing(plan: Plan, pairing: Pairing) -> Iterator[str]:
    hub = pairing.task.evidence.hub
    if hub and plan.untied:
        names = some(list(dict.fromkeys(plan.untied)))
        yield f"{hub.location} says that the output layer and the embedding are not tied, so the file lacks {names}."
    missing = [unit for unit in pairing.targets if unit.weight_name not in plan.steps]
    if hub and hub.quantization and (missing or plan.leftovers):
        yield f"{hub.location} says that the weights are quantized with {hub.quantization}. Port the original instead."
    if missing:
        yield from _only_in_some_blocks(missing, plan, pairing)


def _only_in_some_blocks(missing: list[Unit], plan: Plan, pairing: Pairing) -> Iterator[str]:
    def field_of(unit: Unit) -> tuple[str, str]:
        return skeleton(parent(unit.module)), leaf(unit.module)

    absent: dict[tuple[str, str], list[Unit]] = {}
    for unit in missing:
        if unit.weight_name not in pairing.task.have and not leaf(unit.module).isdigit():
            absent.setdefault(field_of(unit), []).append(unit)
    present: dict[tuple[str, str], list[str]] = {}
    for unit in pairing.targets:
        if unit.weight_name in plan.steps and field_of(unit) in absent:
            present.setdefault(field_of(unit), []).append(parent(unit.module))
    # If every layer of a block is missing, the file's list is just shorter.
    filled = {path for name in plan.steps for path in prefixes(name)} if present else set()
    for field, blocks in list(present.items())[:_MOST_TO_SPELL_OUT]:
        unit = absent[field][0]
        if parent(unit.module) in filled:
            place = f" ({unit.weight.place})" if unit.weight.place else ""
            yield (
                f"The file has {field[1]} only in {some(blocks, 2)}, and the model has it in "
                f"{plural(len(absent[field]), 'more block')}. Make that field{place} an Option, and None in those."
            )


def _resizing(change: Resized) -> str:
    old, new = change.source.module, change.target.module
    before = "the file" if old == new else old
    sentence = (
        f"{new} has {change.new_size:,} entries along axis {change.axis}, where {before} has {change.old_size:,}."
    )
    if change.can_grow:
        return f"{sentence} The rules grow it, and keep the old entries."
    return f"{sentence} To train it anew, --drop {old} --ignore {new}, and load with allow_partial."


def _enum_variants(plan: Plan, pairing: Pairing) -> Iterator[str]:
    variants = pairing.task.target.variants
    if not variants:
        return
    lacking: dict[str, None] = {}
    for name, step in plan.steps.items():
        in_file = step.sources[0].split(".")
        lacking |= {leaf(path): None for path in prefixes(name) if path in variants and leaf(path) not in in_file}
    if lacking:
        yield f"Burn puts an enum's variant ({some(list(lacking))}) into each path below it, and the file has none."


def _layouts(plan: Plan, pairing: Pairing) -> Iterator[str]:
    unsure = [name for name, doubt in plan.doubts.items() if doubt.about_layout and name in plan.steps]
    if pairing.conventions.found.convention is not None:
        if unsure:
            yield f"Check the layout of {some(unsure)}: {plan.doubts[unsure[0]].reason}."
        if pairing.conventions.crossing:
            yield from _convention(pairing)
    elif not all(_layout_check_reports(name, plan, pairing) for name in unsure):
        yield (
            f"Nothing shows whether the square weights are [in, out] or [out, in] ({some(unsure)}). "
            "Say where the file comes from with --from pytorch or --from burn."
        )


def _layout_check_reports(name: str, plan: Plan, pairing: Pairing) -> bool:
    """It looks at Linear layers that keep their names."""
    wanted = pairing.task.target.tensors
    is_linear = bool(wanted[name].layer) or join(parent(name), "bias") in wanted
    return is_linear and plan.steps[name].sources == (name,)


def _convention(pairing: Pairing) -> Iterator[str]:
    convention, reason = pairing.conventions.found
    linears = [pair.source for pair in pairing.pairs if pair.target.kind is Kind.LINEAR]
    if linears and reason and convention:
        yield f"The file follows {_FRAMEWORKS[convention]}'s convention: {reason}."
    unusual = [unit for unit in linears if unit.outputs_first is False]
    if convention == "pytorch" and any(is_square(unit.shape) for unit in unusual):
        example = unusual[0].module
        yield f"Going by biases and neighbours, layers such as {example} are [in, out], unlike PyTorch's Linear."


def _norm_order(pairing: Pairing) -> Iterator[str]:
    if True in pairing.norm_first:
        yield "With norm_first, Burn's transformer layers use their norms in another order, and the rules follow that."
    elif None in pairing.norm_first:
        yield "The model does not say whether it sets norm_first. The rules assume not; if it does, the norms differ."


def _conversions(plan: Plan) -> Iterator[str]:
    if plan.rotary_question:
        yield f"{plan.rotary_question.doubt}."
    reorders = [channels.reorder for channels in (*plan.reorders.values(), *plan.reorders_before_joining.values())]
    reorders += [repack.reorder for repack in plan.repacks.values() if repack.reorder]
    for doubt in dict.fromkeys(reorder.doubt for reorder in reorders if reorder.doubt):
        yield f"The rotary rule is a guess. {doubt}."
    for doubt in dict.fromkeys(offset.doubt for offset in plan.offsets.values() if offset.doubt):
        yield f"Adding 1 to the norms is a guess. {doubt}."
