"""The messages of `--ids` and `--labels`: which indices are out of range, the likely cause and the fix."""

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.finding import Code, Finding, Place, finding
from ckpt_tool.core.names import join
from ckpt_tool.core.pattern import Pattern, escape
from ckpt_tool.core.wording import plural
from ckpt_tool.rules.model import Grow, RuleSet
from ckpt_tool.rules.printing import to_toml
from ckpt_tool.token_ids.bounds import Bound
from ckpt_tool.token_ids.readers.cells import Use
from ckpt_tool.token_ids.readers.tally import OutOfRange, Tally

_PYTORCH_IGNORE_INDEX = -100
_IGNORED_PIXEL = 255


def in_range(tally: Tally, bound: Bound, use: Use, data: str | None) -> str:
    """The note for data that fits. It names the layer and the column, since either may have been worked out."""
    where = f" in {data}" if data else ""
    note = f"{_room(bound, bound.sizes[0])} cover the {_counted(tally, use)}{where} ({_range(tally)})."
    if use == "labels" and tally.lowest == 1 and tally.count > tally.size:
        note += " No label is 0: check that they are not counted from 1."
    return f"The {note}"


def out_of_range(tally: Tally, bound: Bound, use: Use, place: Place | None, weights: Checkpoint) -> Finding:
    """`weights` is what a `grow` rule would be applied to."""
    verb = "is" if tally.out_of_range == 1 else "are"
    examples = [_example(example) for example in tally.examples]
    if tally.out_of_range > len(examples):
        examples.append("…")
    message = (
        f"{tally.out_of_range:,} of {_counted(tally, use)} ({_range(tally)}) {verb} outside "
        f"the {_room(bound, tally.size)}: {', '.join(examples)}"
    )
    if tally.negative > 1:
        commonest = tally.negative_values.most_common(3)
        message += ". Negative: " + ", ".join(f"{value} ({plural(times, 'time')})" for value, times in commonest)
    causes = []
    if tally.negative:
        causes.append(_negative_cause(tally, use))
    if tally.too_high:
        causes.append(_high_cause(tally, bound, use, weights))
    return finding(Code.INDEX_OUT_OF_RANGE, message, names=[bound.weight], place=place, hint="\n".join(causes))


def outgrown(tally: Tally, bound: Bound, use: Use, place: Place | None, weights: Checkpoint) -> Finding:
    """The model has been given room for these indices, and the weights, which `tally` is held against, have not."""
    found = out_of_range(tally, bound, use, place, weights)
    hint = f"The model has room for {bound.sizes[0]:,}, and {weights.location} does not."
    if rules := _grow_rules(bound, bound.sizes[0], weights, tally.size):
        hint += f" Grow the weights with a rules file:\n{rules}"
    return found._replace(hint=hint)


def size_unknown(bound: Bound, use: Use, place: Place | None) -> Finding:
    """For a layer whose size is open, or is one of two."""
    if bound.sizes:
        outputs = f"{bound.sizes[0]:,} or {bound.sizes[1]:,} outputs"
        reason = f"it has {outputs}, and nothing shows whether its weight is [in, out] or [out, in]"
        hint = "Give the model with --against, or say --from burn or --from pytorch."
    else:
        reason, hint = "its size is not known", "Give the model's config with --config."
    message = f"the {use} were not checked against {bound.layer}: {reason}"
    return finding(Code.UNCHECKED, message, names=[bound.weight], place=place, hint=hint)


def _counted(tally: Tally, use: Use) -> str:
    return plural(tally.count, use.removesuffix("s"))


def _range(tally: Tally) -> str:
    span = f"{tally.lowest} to {tally.highest}"
    return f"{tally.part}, {span}" if tally.part else span


def _room(bound: Bound, size: int) -> str:
    return f"{plural(size, 'row' if bound.is_embedding else 'output')} of {bound.layer or bound.weight}"


def _example(example: OutOfRange) -> str:
    details = []
    if example.detail:
        details.append(example.detail)
    if example.line:
        details.append(f"line {example.line}")
    return f"{example.value} ({', '.join(details)})" if details else str(example.value)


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
    if use == "labels" and (mistake := _labelling_mistake(tally)):
        return mistake
    assert tally.highest is not None
    needed = tally.highest + 1
    unit = "rows" if bound.is_embedding else "outputs"
    advice = f"{_reason_to_grow(tally, use)}, give {bound.layer or bound.weight} {needed:,} {unit}"
    if rules := _grow_rules(bound, needed, weights, tally.size):
        return f"{advice} in the model, and grow the weights with a rules file:\n{rules}"
    return f"{advice}."


def _labelling_mistake(tally: Tally) -> str | None:
    """A reason for labels that are too high, for which a larger layer is not the fix."""
    if (tally.size, tally.highest) == (1, 1):
        return "One output suits a binary loss, where a label is not an index: then leave out --labels."
    if _counts_from_one(tally):
        evidence = f"none is 0, and the highest is {tally.size}"
        return f"The labels seem to be counted from 1: {evidence}. Subtract 1 from each."
    if tally.highest == _IGNORED_PIXEL and tally.size < _IGNORED_PIXEL:
        return "255 usually marks pixels to ignore in a mask. Burn's loss does not skip it, so mask those targets out."
    return None


def _reason_to_grow(tally: Tally, use: Use) -> str:
    if use == "labels":
        return "If classes were added after training"
    if tally.is_vocabulary and tally.only_added:
        subject = "A token was" if tally.too_high == 1 else "Tokens were"
        return f"{subject} added after training. To make room"
    if _counts_from_one(tally):
        return "No id is 0, so they may be counted from 1. If instead a token was added after training"
    return "Check that this is the model's own tokenizer. If tokens were added after training"


def _counts_from_one(tally: Tally) -> bool:
    return tally.highest == tally.size and not tally.has_zero


def _grow_rules(bound: Bound, needed: int, weights: Checkpoint, size: int) -> str | None:
    weight = weights.tensors.get(bound.weight)
    if weight is None or len(weight.shape) < 2:
        return None
    axis = bound.axis
    if not bound.is_embedding and weight.shape.count(size) == 1:
        axis = weight.shape.index(size)  # for a loader that transposes, the file's axis is not the model's
    if axis is None:
        return None
    rules = [Grow(Pattern(escape(bound.weight)), needed, axis, "mean")]
    if not bound.is_embedding and (bias := join(bound.layer, "bias")) in weights.tensors:
        rules.append(Grow(Pattern(escape(bias)), needed, 0, "mean"))
    return "\n".join(f"  {line}" for line in to_toml(RuleSet(tuple(rules)), bare=True).splitlines() if line)
