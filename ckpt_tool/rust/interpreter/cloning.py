"""`Clone`. A copy equals its original, unless a type inside it has a `clone` that was written by hand."""

from ckpt_tool.rust.index.items import TypeDef
from ckpt_tool.rust.interpreter.derives import targets
from ckpt_tool.rust.interpreter.frame import Frame
from ckpt_tool.rust.interpreter.functions import call
from ckpt_tool.rust.interpreter.members import is_inherent
from ckpt_tool.rust.interpreter.values import Items, Many, Map, OneOf, Record, Value
from ckpt_tool.rust.syntax import Node


def cloned(frame: Frame, node: Node, value: Value) -> Value:
    """What holds both of the value and of its clone, as `vec![x; n]` has both."""
    if "clone" not in frame.run.project.members:
        return value
    frame.machine.spend(1)
    if isinstance(value, Items):
        return Items(tuple(cloned(frame, node, item) for item in value.items), value.kind, value.effects)
    if isinstance(value, Many):
        return Many(cloned(frame, node, value.item), value.length, value.kind)
    if isinstance(value, Map):
        entries = {name: (key, cloned(frame, node, item)) for name, (key, item) in value.entries.items()}
        return Map(value.type, entries)
    if isinstance(value, OneOf):
        return frame.machine.join([cloned(frame, node, option) for option in value.options], value.doubt)
    return _cloned_record(frame, node, value) if isinstance(value, Record) else value


def _cloned_record(frame: Frame, node: Node, record: Record) -> Value:
    if isinstance(record.type.head, TypeDef):
        if record.type.head.is_burns:
            return record
        written = [target for target in targets(frame, record.type, "clone") if not is_inherent(target.function)]
        if written:
            # Values do not show whether they are behind an `Rc`, whose `clone` would not get here.
            doubt = frame.unknown(node, "uses a `clone` that changes its value").doubt
            return frame.machine.join([record, call(frame, node, written[0], [record])], doubt)
    fields = {name: cloned(frame, node, field) for name, field in record.fields.items()}
    return Record(record.type, record.variant, fields)
