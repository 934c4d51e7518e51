"""`quantize_weights` and `apply_lora`, which change every parameter of a module."""

from collections.abc import Callable

from ckpt_tool.core.dtype import DType
from ckpt_tool.rust.index.items import TypeDef
from ckpt_tool.rust.index.types import ANY, Type
from ckpt_tool.rust.interpreter.coercion import item_type
from ckpt_tool.rust.interpreter.frame import Frame
from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.values import Float, Items, Record, Symbol, Tensor, Unknown, Value

REPARAMETERIZED = "reparameterized"
"""The owner of a `Symbol` that stands for a module with added tensors that we cannot list."""


class _Unclear(Exception):
    """Not all of the module's parameters are known."""


def quantized(call: Call) -> Value:
    """A quantizer that was only ever made by `new` takes every parameter. Any other may pick some."""
    dtype = DType.QFLOAT if isinstance(call.argument(0), Record) and len(call.arguments) == 1 else DType.ANY
    try:
        return _changed(call.frame, call.receiver, ANY, lambda tensor: tensor._replace(dtype=dtype))
    except _Unclear:
        return call.receiver


def reparameterized(call: Call) -> Value:
    """The module with an adapter on each matrix."""
    lora = call.argument(0)
    rank = lora.fields.get("rank") if call.name == "apply_lora" and isinstance(lora, Record) else None

    def adapted(tensor: Tensor) -> Tensor:
        if isinstance(tensor.shape, Unknown) or not isinstance(rank, int | Unknown):
            raise _Unclear
        return tensor._replace(lora_rank=rank) if len(tensor.shape) == 2 else tensor

    try:
        return _changed(call.frame, call.receiver, ANY, adapted)
    except _Unclear:
        return Symbol(REPARAMETERIZED, call.name)


def _changed(frame: Frame, value: Value, of: Type, change: Callable[[Tensor], Tensor]) -> Value:
    frame.machine.spend(1)
    if isinstance(value, Tensor):
        is_saved_float = of.wrapper in ("Param", "RunningState") and of.argument(1).head == "Float"
        return change(value) if is_saved_float else value
    if isinstance(value, Items):
        items = (_changed(frame, item, item_type(of, position), change) for position, item in enumerate(value.items))
        return Items(tuple(items), value.kind)
    if isinstance(value, Record):
        return _changed_record(frame, value, of, change)
    holds_no_tensor = isinstance(of.head, str) and not of.arguments and "::" not in of.head
    if holds_no_tensor or isinstance(value, int | str | Float):
        return value
    raise _Unclear


def _changed_record(frame: Frame, record: Record, of: Type, change: Callable[[Tensor], Tensor]) -> Record:
    definition = record.type.head
    declared = frame.types.variants(of if of.head == "Option" else record.type).get(record.variant, {})
    fields = dict(record.fields)
    for name, field_type in declared.items():
        field = definition.variants[record.variant].fields[name] if isinstance(definition, TypeDef) else None
        is_skipped = field_type.wrapper == "Ignored" or (field and field.attributes.get("module"))
        if name in fields and not is_skipped:
            fields[name] = _changed(frame, fields[name], field_type, change)
    return Record(record.type, record.variant, fields)
