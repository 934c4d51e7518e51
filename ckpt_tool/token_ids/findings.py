"""Word what `--ids` and `--labels` found: the range, the strays, the likely cause and the fix."""

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.finding import Code, Finding, Place, finding
from ckpt_tool.core.names import join
from ckpt_tool.core.pattern import Pattern, escape
from ckpt_tool.core.wording import plural
from ckpt_tool.rules.model import Grow, RuleSet
from ckpt_tool.rules.printing import to_toml
from ckpt_tool.token_ids.bounds import Bound
from ckpt_tool.token_ids.readers.cells import Use
from ckpt_tool.token_ids.readers.tally import Stray, Tally

_PYTORCH_IGNORE_INDEX = -100


def in_range(tally: Tally, bound: Bound, use: Use, data: str | None) -> str:
    """The note for data that fits. It names the layer and the column, since either may have been worked out."""
    where = f" in {data}" if data else ""
    note = f"{_room(bound, bound.sizes[0])} cover the {_counted(tally, use)}{where} ({_range(tally)})."
    if use == "labels" and tally.lowest == 1 and tally.count > tally.size:
        note += " No label is 0: check that they are not counted from 1."
    return f"The {note}"


def out_of_range(tally: Tally, bound: Bound, use: Use, place: Place | None, weights: Checkpoint) -> Finding:
    """`weights` is what a `grow` rule would be applied to."""
    verb = "is" if tally.strays == 1 else "are"
    examples = [*map(_example, tally.first), *["…"] * (tally.strays > len(tally.first))]
    message = (
        f"{tally.strays:,} of {_counted(tally, use)} ({_range(tally)}) {verb} outside "
        f"the {_room(bound, tally.size)}: {', '.join(examples)}"
    )
    if tally.negative > 1:
        commonest = tally.negative_values.most_common(3)
        message += ". Negative: " + ", ".join(f"{value} ({plural(times, 'time')})" for value, times in commonest)
    causes = [_negative_cause(tally, use)] if tally.negative else []
    causes += [_high_cause(tally, bound, use, weights)] if tally.too_high else []
    return finding(Code.INDEX_OUT_OF_RANGE, message, names=[bound.weight], place=place, hint="\n".join(causes))


def outgrown(tally: Tally, bound: Bound, use: Use, place: Place | None, weights: Checkpoint) -> Finding:
    """The model has been given room for these indices, and the weights, which `tally` is held against, have not."""
    found = out_of_range(tally, bound, use, place, weights)
    hint = f"The model has room for {bound.sizes[0]:,}, and {weights.location} does not."
    if rules := _grow_rules(bound, bound.sizes[0], weights, tally.size):
        hint += f" Grow the weights with a rules file:\n{rules}"
    return found._replace(hint=hint)


def size_unknown(bound: Bound, use: Use, place: Place | None) -> Finding:
    if bound.sizes:
        reason = f"it has {bound.sizes[0]:,} or {bound.sizes[1]:,} outputs, and nothing shows which way its weight lies"
        hint = "Give the model with --against, or say --from burn or --from pytorch."
    else:
        reason, hint = "its size is not known", "Give the model's config with --config."
    message = f"the {use} were not checked against {bound.layer}: {reason}"
    return finding(Code.UNCHECKED, message, names=[bound.weight], place=place, hint=hint)


def _counted(tally: Tally, use: Use) -> str:
    return plural(tally.count, use.removesuffix("s"))


def _range(tally: Tally) -> str:
    return (f"{tally.part}, " if tally.part else "") + f"{tally.lowest} to {tally.highest}"


def _room(bound: Bound, size: int) -> str:
    return f"{plural(size, 'row' if bound.is_embedding else 'output')} of {bound.layer or bound.weight}"


def _example(stray: Stray) -> str:
    where = ", ".join(filter(None, [stray.detail, f"line {stray.line}" if stray.line else None]))
    return f"{stray.value} ({where})" if where else str(stray.value)


def _negative_cause(tally: Tally, use: Use) -> str:
    if use == "ids":
        return "A negative id usually marks padding or an unknown token. Write that token's own id instead."
    if _PYTORCH_IGNORE_INDEX in tally.negative_values:
        return (
            "-100 is PyTorch's ignore_index, which Burn's loss does not skip. Leave those targets out, or give them a "
            "class kept for padding and name it in CrossEntropyLossConfig::with_pad_tokens."
        )
    if (tally.lowest, tally.highest, tally.has_zero) == (-1, 1, False):
        return "The classes seem to be written as -1 and 1. Write them as 0 and 1."
    return "A negative label usually marks a row that has none. Leave those rows out."


def _high_cause(tally: Tally, bound: Bound, use: Use, weights: Checkpoint) -> str:
    assert tally.highest is not None
    needed = tally.highest + 1
    if use == "labels" and (tally.size, tally.highest) == (1, 1):
        return "One output suits a binary loss, where a label is not an index: then leave out --labels."
    if tally.highest == tally.size and not tally.has_zero and use == "labels":
        return (
            f"The labels seem to be counted from 1: none is 0, and the highest is {tally.size}. Subtract 1 from each."
        )
    if use == "labels" and tally.highest == 255 and tally.size < 255:
        return "255 usually marks pixels to ignore in a mask. Burn's loss does not skip it, so mask those targets out."
    if use == "labels":
        cause = "If classes were added after training"
    elif tally.is_vocabulary and tally.only_added:
        cause = f"{'A token was' if tally.too_high == 1 else 'Tokens were'} added after training. To make room"
    elif tally.highest == tally.size and not tally.has_zero:
        cause = "No id is 0, so they may be counted from 1. If instead a token was added after training"
    else:
        cause = "Check that this is the model's own tokenizer. If tokens were added after training"
    rules = _grow_rules(bound, needed, weights, tally.size)
    advice = f"{cause}, give {bound.layer or bound.weight} {needed:,} {'rows' if bound.is_embedding else 'outputs'}"
    return f"{advice} in the model, and grow the weights with a rules file:\n{rules}" if rules else f"{advice}."


def _grow_rules(bound: Bound, needed: int, weights: Checkpoint, size: int) -> str | None:
    weight = weights.tensors.get(bound.weight)
    if weight is None or len(weight.shape) < 2:
        return None
    # A loader that transposes leaves the file's weight lying the other way from the model's.
    axis = weight.shape.index(size) if not bound.is_embedding and weight.shape.count(size) == 1 else bound.axis
    if axis is None:
        return None
    rules = [Grow(Pattern(escape(bound.weight)), needed, axis, "mean")]
    if not bound.is_embedding and (bias := join(bound.layer, "bias")) in weights.tensors:
        rules.append(Grow(Pattern(escape(bias)), needed, 0, "mean"))
    return "\n".join(f"  {line}" for line in to_toml(RuleSet(tuple(rules)), bare=True).splitlines() if line)
