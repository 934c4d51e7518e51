"""Doubts in words, for the comments above undecided rules and for a report's notes."""

from collections.abc import Iterable

from ckpt_tool.core.names import leaf, parent
from ckpt_tool.core.wording import some
from ckpt_tool.suggest.plan.leftovers import Cause, Why
from ckpt_tool.suggest.plan.patterns import skeleton
from ckpt_tool.suggest.plan.plan import Plan

_MOST_COMMENT_LINES = 12
_MOST_LAYERS_TO_NAME = 2

_CAUSES = {
    Why.BARE_TENSOR: "The model's {in_model}{place} is a bare Tensor, which Burn never loads. "
    "Make it a Param to load {in_file}, unless the model computes those values itself.",
    Why.NO_BIAS: "The file has a bias for {in_file}, and the model's {in_model}{place} has none. "
    "Build it without with_bias(false).",
    Why.PART_OF_A_LAYER: "{in_file} is part of the layer that becomes {in_model}{place}, which has no place for it.",
    Why.SHORTER_LIST: "The file's {in_file} has {counts[0]} items, and the model's {in_model}{place} has {counts[1]}.",
    Why.INSIDE_A_BLOCK: "{in_file} is part of a block, and the model's {in_model}{place} has no such layer.",
    Why.UNTIED_HEAD: "The config says that {in_file} is not tied, so a model that takes its logits from the embedding "
    "computes something else.",
    Why.NOT_A_HEAD: "The model has no place for {in_file}, and may compute something else without that.",
    Why.BROUGHT_IN: "--with brought these in, and nothing uses them. They may be an adapter that ckpt cannot merge.",
    Why.MAY_BE_SCALES: "The file's weights are quantized, and {in_file} may hold their scales. "
    "If so, use them in a `scale` rule.",
    Why.STILL_MISSING: "The model still lacks some tensors, which these may be meant for.",
    Why.SIZES_UNKNOWN: "Some of the model's sizes are not known, and could show that these belong in it.",
}


def cause_in_words(cause: Cause) -> str:
    """Why tensors cannot simply be dropped, with the line of the model that it comes from."""
    return _CAUSES[cause.why].format(
        in_file=cause.in_file or "root",
        in_model=cause.in_model or "root",
        place=f" ({cause.place})" if cause.place else "",
        counts=cause.counts,
    )


def comment_on(plan: Plan, names: Iterable[str | None]) -> str:
    """What is guessed about these tensors of the target, if anything."""
    return as_comment(doubts_in_words(plan, (name for name in names if name and plan.is_guessed(name))))


def as_comment(lines: list[str]) -> str:
    """As many lines as a reader will take."""
    if len(lines) > _MOST_COMMENT_LINES:
        lines = [*lines[:_MOST_COMMENT_LINES], f"The like goes for {len(lines) - _MOST_COMMENT_LINES:,} more."]
    return "\n".join(lines)


def doubts_in_words(plan: Plan, names: Iterable[str]) -> list[str]:
    """A sentence for each module in doubt. Blocks that differ only in their numbers share one, as do whole copies."""
    by_choice: dict[tuple[str, ...], dict[str, str]] = {}
    for name in names:
        sentence = _sentence(plan, name)
        by_choice.setdefault(_copies(plan, name), {}).setdefault(skeleton(sentence), sentence)
    lines = []
    for copies, sentences in by_choice.items():
        if copies and len(sentences) > _MOST_LAYERS_TO_NAME:
            lines.append(
                f"Names and shapes cannot tell whether the layers come from {copies[0]} or {some(copies[1:])}."
            )
        else:
            lines += sentences.values()
    return lines


def _copies(plan: Plan, name: str) -> tuple[str, ...]:
    """The outermost modules in which a tensor's source and its rivals differ, such as `model` and `ema`."""
    rivals, step = plan.doubts[name].rivals, plan.steps.get(name)
    return tuple(_without_common_ending([step.sources[0], *rivals])) if rivals and step else ()


def _sentence(plan: Plan, name: str) -> str:
    doubt, step = plan.doubts[name], plan.steps.get(name)
    origin = step.sources[0] if step else name
    if doubt.rivals:
        here, there, *rivals = _without_common_ending([name, origin, *doubt.rivals])
        return f"Names and shapes cannot tell whether {here} comes from {there} or {some(rivals)}."
    if doubt.alternative_targets:
        there, here, *others = _without_common_ending([origin, name, *doubt.alternative_targets])
        return f"Names and shapes cannot tell whether {there} becomes {here} or {some(others)}."
    if doubt.about_layout or name in plan.zeros:
        return f"{name} is a guess: {doubt.reason}."
    if step and step.op == "split":
        return f"Splitting {parent(origin) or origin} is a guess: {doubt.reason}."
    return f"{parent(name) or name} is a guess: {doubt.reason}."


def _without_common_ending(names: list[str]) -> list[str]:
    if len(set(map(parent, names[1:]))) > 1:
        names = [parent(name) or name for name in names]
    while all(map(parent, names)) and len(set(map(leaf, names))) == 1:
        names = list(map(parent, names))
    return names
