"""PyTorch stacks the gates of an LSTM or GRU in one tensor, and Burn has a Linear layer for each."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ckpt_tool.suggest.match.units import Unit, cut_into_pieces
from ckpt_tool.suggest.names.segments import Path, path_of, segment

GATES = {
    4: ("input_gate", "forget_gate", "cell_gate", "output_gate"),
    3: ("reset_gate", "update_gate", "new_gate"),
    1: ("gate",),
}
"""PyTorch's order, by the number of gates. It is not the order of Burn's fields."""

_CELL = re.compile(r"(?P<input>ih|hh)(?:_l(?P<layer>\d+))?(?P<reverse>_reverse)?")


def has_separate_gates(units: Sequence[Unit]) -> bool:
    """Whether any of Burn's recurrent layers is among them."""
    return any(unit.path and unit.path[-1].text == "hidden_transform" for unit in units)


def is_stacked_gates(unit: Unit) -> bool:
    """Whether it has PyTorch's name for a recurrent weight, which is always [out, in]."""
    return bool(unit.path) and _CELL.fullmatch(unit.path[-1].text) is not None


def split_gates(unit: Unit, by_module: Mapping[str, Unit]) -> list[Unit]:
    """A layer for each gate, named as Burn would name it; none if `unit` is not one of PyTorch's stacked weights."""
    cell = _CELL.fullmatch(unit.path[-1].text)
    if cell is None:
        return []
    prefix = unit.module.removesuffix(cell[0])
    state = by_module.get(prefix + "hh" + cell[0][2:])
    if state is None or len(state.shape) != 2 or not all(state.shape):
        return []
    stacked, width = state.weight.dims
    gates = GATES.get(stacked // width)
    if gates is None or unit.shape[0] != len(gates) * width:
        return []

    # These names are PyTorch's, and so is their layout, whatever file they come in.
    unit = replace(unit, outputs_first=True, layout_is_sure=True, layout_is_own=True)
    above: Path = unit.path[:-1]
    if cell["layer"] and f"{prefix}hh_l1" in by_module:
        above += (segment(cell["layer"]),)
    if cell["reverse"]:
        above += (segment("reverse"),)
    elif f"{state.module}_reverse" in by_module:
        above += (segment("forward"),)
    transform = "input_transform" if cell["input"] == "ih" else "hidden_transform"
    paths = [above + path_of(f"{gate}.{transform}") for gate in gates]
    if len(gates) == 1:
        return [replace(unit, path=paths[0])]
    return cut_into_pieces(unit, paths, (width,) * len(gates), axis=0)
