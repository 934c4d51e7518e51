"""What is suggested for each tensor, as reports show it."""

from collections.abc import Iterable
from typing import Any, Literal

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.suggest.match.pairing import Pairing
from ckpt_tool.suggest.plan.plan import Plan


class Suggestion(NamedTuple):
    op: Literal["rename", "split", "concat", "copy", "fold"]
    sources: tuple[str, ...]
    transpose: bool
    confidence: Literal["proven", "likely", "ambiguous"]
    rivals: tuple[str, ...] = ()

    def stays_at(self, name: str) -> bool:
        """Whether it is the tensor that has this name already, perhaps with its scales or an adapter folded in."""
        return self.sources == (name,) or (self.op == "fold" and self.sources[0] == name)

    def to_json(self) -> dict[str, Any]:
        return {
            "op": self.op,
            "from": list(self.sources),
            "transpose": self.transpose,
            "confidence": self.confidence,
            "rivals": list(self.rivals),
        }


def suggestions_for(names: Iterable[str], plan: Plan, pairing: Pairing) -> dict[str, Suggestion]:
    """For those of the target's `names` that the plan fills, and does not leave as they are."""
    proven = {*pairing.proven, *(name for _, unit in pairing.resized for name in unit.names.values())}
    suggestions = {}
    for name in names:
        if name not in plan.steps or _stays_as_it_is(name, plan):
            continue
        op, sources = plan.steps[name]
        transpose = name in plan.transposes
        if name in plan.doubts:
            suggestions[name] = Suggestion(op, sources, transpose, "ambiguous", plan.doubts[name].rivals)
        else:
            suggestions[name] = Suggestion(op, sources, transpose, "proven" if name in proven else "likely")
    return suggestions


def _stays_as_it_is(name: str, plan: Plan) -> bool:
    if plan.steps[name] != ("rename", (name,)) or plan.alters(name):
        return False
    return name not in plan.doubts or not plan.doubts[name].rivals
