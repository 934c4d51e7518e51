"""A PyTorch model that ties its output layer to its token embedding often saves the tensor once, under either name."""

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.tensor import Shape
from ckpt_tool.suggest.match.pairing import Pairing
from ckpt_tool.suggest.match.units import Kind, Unit
from ckpt_tool.suggest.match.unmatched import RIVALS
from ckpt_tool.suggest.names.segments import ending, ideas_of
from ckpt_tool.suggest.names.similarity import DECISIVE, similarity
from ckpt_tool.suggest.plan.plan import Ambiguity, Plan, Step

_MOST_TABLES = 64
_VOCABULARY_TO_WIDTH = 4
_NOT_TOKENS = frozenset({"position", "segment", "relative"})


class _Table(NamedTuple):
    """A weight of the source with a row for each token."""

    source: Unit
    shape: Shape
    """As [tokens, width], after any growing."""
    is_transposed: bool
    is_head: bool


def tie_weights(plan: Plan, pairing: Pairing) -> None:
    """Fill a missing output layer from the embedding, or a missing embedding from the output layer."""
    tables = [table for pair in pairing.pairs if (table := _as_table(pair.source, pair.target))]
    tables += [table for change in plan.resized if (table := _as_table(change.source, change.target))]
    if not tables:
        return
    for unit in pairing.targets:
        name = unit.weight_name
        if name in plan.steps or name in pairing.task.have or unit.piece:
            continue
        is_head = is_output_layer(unit)
        if is_head or _is_token_table(unit):
            # Two heads of one size are two tasks, and not a tie.
            candidates = [table for table in tables[:_MOST_TABLES] if not (is_head and table.is_head)]
            _tie(plan, pairing, unit, candidates)


def is_output_layer(unit: Unit) -> bool:
    """Whether its name or its shape says that it gives a score for each token."""
    if unit.kind is not Kind.LINEAR or ending(unit.path) is None:
        return False
    outputs, inputs = unit.shape_outputs_first
    if outputs and inputs and outputs > _VOCABULARY_TO_WIDTH * inputs:
        return True
    return bool(ideas_of(unit.path[-2:]) & {"head", "output", "decoder", "token"})


def _is_token_table(unit: Unit) -> bool:
    end = ending(unit.path)
    return unit.kind is Kind.TABLE and end is not None and not end.ideas & _NOT_TOKENS


def _as_table(source: Unit, target: Unit) -> _Table | None:
    if len(source.shape) != 2 or len(target.shape) != 2 or source.piece:
        return None
    if ideas_of(source.path[-1:] + target.path[-1:]) & _NOT_TOKENS:
        return None
    if Kind.TABLE in (source.kind, target.kind):
        shape = source.shape if source.shape == target.shape[::-1] or None in target.shape else target.shape
        return _Table(source, shape, is_transposed=False, is_head=False)
    is_in_a_block = any(step.numbers for step in target.path)
    if is_output_layer(target) and not is_in_a_block:
        return _Table(source, target.shape_outputs_first, is_transposed=source.output_axis == 1, is_head=True)
    return None


def _tie(plan: Plan, pairing: Pairing, unit: Unit, tables: list[_Table]) -> None:
    is_transposed = unit.kind is Kind.LINEAR and unit.output_axis == 1
    shape = unit.shape[::-1] if is_transposed else unit.shape
    fitting = [table for table in tables if table.shape == shape]
    if not fitting:
        return
    fitting.sort(key=lambda table: (table.is_head, -similarity(table.source.path, unit.path)))
    best, *others = fitting
    hub = pairing.task.evidence.hub
    if hub and not hub.is_tied and (best.is_head or unit.kind is Kind.LINEAR):
        plan.untied.append(unit.weight_name)
        return

    name = unit.weight_name
    plan.steps[name] = Step("copy", (best.source.weight_name,))
    if is_transposed != best.is_transposed:
        plan.transposes.add(name)
    least = similarity(best.source.path, unit.path) - DECISIVE
    peers = (table.source for table in others if table.is_head == best.is_head)
    rivals = tuple(peer.weight_name for peer in peers if similarity(peer.path, unit.path) > least)
    if doubt := _doubt(best, rivals, plan, pairing):
        plan.doubts[name] = doubt
    for change in list(plan.resized):
        if change.source is best.source:  # the copy is made first, so it must grow as well
            plan.resized.append(change._replace(target=unit, axis=1 if is_transposed else 0))
            break


def _doubt(table: _Table, rivals: tuple[str, ...], plan: Plan, pairing: Pairing) -> Ambiguity | None:
    if rivals:
        return Ambiguity(RIVALS, rivals)
    if pairing.conventions.found.convention == "burn":
        return Ambiguity("Burn saves a tied weight under both names, so this layer may be a new one")
    used = plan.used_sources()
    if any(unit.shape == table.source.shape and unit.weight_name not in used for unit in pairing.sources):
        return Ambiguity("the file has another weight of this size, which nothing uses")
    return None
