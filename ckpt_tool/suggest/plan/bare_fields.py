"""Find the `Tensor` field that a leftover was meant for. Burn loads only a `Param`, so the model never asks for it."""

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Place
from ckpt_tool.core.names import join, leaf, prefixes
from ckpt_tool.suggest.match.units import layer_and_slot
from ckpt_tool.suggest.names.segments import segment
from ckpt_tool.suggest.names.vocabulary import GENERIC

_TOO_COMMON = GENERIC | {"embedding"}


class Field(NamedTuple):
    path: str
    place: Place | None


class BareFields:
    def __init__(self, model: Checkpoint) -> None:
        self._facts = model.facts
        self._by_name: dict[str, Field] = {}
        """By the field's own name, and by those of the modules above it that hold no parameter at all."""
        owners = {path: facts.bare_tensors for path, facts in model.facts.items() if facts.bare_tensors}
        with_parameters = {path for name in model.tensors for path in prefixes(name)} if owners else set()
        for owner, fields in owners.items():
            for name, place in fields:
                field = Field(join(owner, name), place)
                for path in prefixes(field.path):
                    if path not in with_parameters and not leaf(path).isdigit():
                        self._by_name.setdefault(leaf(path), field)

    def in_layer(self, layer: str, tensor: str) -> Field | None:
        """The field of one of the model's layers that has the name, or the role, of the file's `tensor`."""
        facts, slot = self._facts.get(layer), layer_and_slot(tensor)[1]
        for name, place in facts.bare_tensors if facts else ():
            if name == leaf(tensor) or (slot and layer_and_slot(name)[1] == slot):
                return Field(join(layer, name), place)
        return None

    def named_like(self, path: str, *, loosely: bool) -> Field | None:
        """With `loosely`, one shared idea will do: `pos_embed` is like `position_table`."""
        name = segment(leaf(path))
        if name.text in self._by_name or not loosely:
            return self._by_name.get(name.text)
        alike = (field for text, field in self._by_name.items() if (segment(text).ideas & name.ideas) - _TOO_COMMON)
        return next(alike, None)
