"""What a port needs to know of a module, beyond its tensors and settings."""

from collections.abc import Mapping

from ckpt_tool.core.checkpoint import ModuleFacts
from ckpt_tool.rust.index.items import TypeDef
from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.values import Record


def module_facts(record: Record, definition: TypeDef, field_types: Mapping[str, Type]) -> ModuleFacts | None:
    """None for a layer of Burn's that has nothing to add."""
    if not definition.is_burns:
        fields = definition.variants[record.variant].fields
        bare = [name for name, of in field_types.items() if _is_bare_tensor(of)]
        return ModuleFacts(is_custom=True, bare_tensors=tuple((name, fields[name].node.place) for name in bare))
    width = record.fields.get("d_model")
    if definition.name == "RotaryEncoding" and isinstance(width, int):
        return ModuleFacts(rotary_width=int(width), scales_frequencies="is_scaled" in record.fields)
    return ModuleFacts(bias_removed_at=record.bias_removed_at) if record.bias_removed_at else None


def _is_bare_tensor(of: Type) -> bool:
    if of.wrapper:
        return False
    if of.head in ("Option", "Vec", "[]"):
        return _is_bare_tensor(of.item)
    return of.head == "Tensor"
