"""An optimizer's file in `ckpt inspect`: a row for each parameter, since its ids mean nothing to a reader."""

from collections.abc import Mapping

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.names import natural_key
from ckpt_tool.core.wording import plural, shape_text
from ckpt_tool.render.page import Cell, Page
from ckpt_tool.runs.optimizer.state import RANK, State, states_by_id


def draw_state(optimizer: Checkpoint, labels: Mapping[str, str], page: Page) -> None:
    """Parameters that keep the same kinds of state share a table."""
    groups: dict[tuple[str, ...], dict[str, State]] = {}
    for owner, state in states_by_id(optimizer).items():
        if state.tensors or not optimizer.tensors:  # a pattern may have chosen among the tensors
            groups.setdefault(tuple(sorted(state.tensors)), {})[_parameter(owner, state, labels)] = state
    for slots, states in groups.items():
        page.blank()
        page.prose(", ".join(slots) or "no tensors", lead=(f"For {plural(len(states), 'parameter')}: ", "bold"))
        page.rows([_row(name, states[name]) for name in sorted(states, key=natural_key)])


def _parameter(owner: int, state: State, labels: Mapping[str, str]) -> str:
    slot = next(iter({**state.tensors, **state.scalars}))
    label = labels.get(f"{owner}.{slot}")
    return label.removesuffix(f".{slot}") if label else f"id {owner}"


def _row(name: str, state: State) -> list[Cell]:
    dtypes = ", ".join(sorted({tensor.dtype.label for tensor in state.tensors.values()}))
    counters = ", ".join(f"{slot} {scalar.value}" for slot, scalar in state.scalars.items() if slot != RANK)
    return [name, "" if state.shape is None else shape_text(state.shape), dtypes, (counters, "dim")]
