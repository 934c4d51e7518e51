"""Rules for the tensors that the model has no place for."""

from collections import Counter
from collections.abc import Collection, Iterator

from ckpt_tool.core.names import leaf
from ckpt_tool.core.pattern import Pattern, escape
from ckpt_tool.core.wording import plural
from ckpt_tool.rules.model import Drop
from ckpt_tool.suggest.plan.doubts import as_comment, cause_in_words
from ckpt_tool.suggest.plan.leftovers import Leftovers, Why
from ckpt_tool.suggest.plan.patterns import select


def drop_rules(leftovers: Leftovers, names: Collection[str], spared: Collection[str]) -> Iterator[Drop]:
    """A rule for the buffers, one for what is safe to drop, and an undecided one for each kind of doubt.

    `names` are all of the source's. `spared` are leftovers that a later rule drops.
    """
    buffers = set(leftovers.buffers)
    if buffers:
        comment = "Buffers, not weights: the model computes the same without them."
        yield Drop(_buffer_patterns(buffers, names), comment=comment)
    remaining = [name for name in names if name not in buffers]
    if spare := set(leftovers.spare).difference(spared):
        comment = f"Trained weights that the model has no place for ({plural(len(spare), 'tensor')})."
        yield Drop(select(spare, remaining, whole_modules=True), comment=comment)
        remaining = [name for name in remaining if name not in spare]
    for why in Why:
        causes = [cause for cause in leftovers.doubtful if cause.why is why]
        doubtful = {name for cause in causes for name in leftovers.doubtful[cause]}.difference(spared)
        if doubtful:
            heading = f"This loses trained values ({plural(len(doubtful), 'tensor')})."
            comment = as_comment([heading, *map(cause_in_words, causes)])
            yield Drop(select(doubtful, remaining, whole_modules=True), undecided=True, comment=comment)
            remaining = [name for name in remaining if name not in doubtful]


def _buffer_patterns(buffers: set[str], names: Collection[str]) -> tuple[Pattern, ...]:
    """A buffer that many layers have is named by its last segment, unless something else has that segment."""
    needed = {segment for name in names if name not in buffers for segment in name.split(".")}
    counts = Counter(map(leaf, buffers))
    common = sorted(last for last, count in counts.items() if count > 1 and last not in needed)
    others = select({name for name in buffers if leaf(name) not in common}, names)
    return (*(Pattern(f"**.{escape(last)}") for last in common), *others)
