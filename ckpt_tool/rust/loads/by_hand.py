"""Loaders that are written by hand: they read a file's tensors themselves, and assign them one by one."""

from ckpt_tool.core.schema import ReasonKind
from ckpt_tool.rust.index.items import Crate, Function
from ckpt_tool.rust.index.types import TypeReader
from ckpt_tool.rust.interpreter.functions import signature
from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.library.registry import function, method
from ckpt_tool.rust.interpreter.text import PATH
from ckpt_tool.rust.interpreter.values import Items, Many, OneOf, Record, Tensor, Unknown, Value
from ckpt_tool.rust.loads.calls import tell
from ckpt_tool.rust.loads.mentions import mentions
from ckpt_tool.rust.loads.stores import STORES, library_object

BY_HAND = "a reader of single tensors"

_FORMATS = {
    "SafeTensors": "safetensors",
    "SafetensorsStore": "safetensors",
    "PytorchReader": "pytorch",
    "PytorchStore": "pytorch",
    "BurnpackStore": "burnpack",
}
_GETTERS = ("get_snapshot", "get_all_snapshots", "get_tensor", "get_all_tensors")
_SIGNS_OF_ASSIGNING = ("Param", "weight", "apply")
_GIVE_SIZES = (ReasonKind.COMMAND_LINE, ReasonKind.CONFIG_FILE)


def reads_tensors(candidate: Function) -> bool:
    """Whether the function takes tensors out of a file itself."""
    if mentions(candidate, "SafeTensors") and mentions(candidate, "deserialize"):
        return True
    if mentions(candidate, "PytorchReader"):
        return True
    return any(mentions(candidate, name) for name in _GETTERS) and any(mentions(candidate, name) for name in STORES)


def hand_written_loaders(types: TypeReader, functions: list[Function]) -> list[Function]:
    """Those that read tensors. Examples do so for test data, and so does code that cannot get at a parameter."""
    own = [candidate for candidate in functions if not candidate.scope.crate.is_example]
    readers = [candidate for candidate in own if reads_tensors(candidate) and _may_give_weights(types, candidate)]
    if not readers:
        return []
    assigning = {candidate.scope.crate for candidate in own if _may_assign(candidate)}
    # Nothing outside a program can call its functions.
    return [reader for reader in readers if reader.scope.crate in assigning or _is_offered(reader, assigning)]


def _may_give_weights(types: TypeReader, reader: Function) -> bool:
    """Not if it only tells about a file, or takes a file for one tensor, as a dataset does with a sample."""
    declared = signature(types, reader)
    if any(parameter.borrows_mutably for parameter in declared.parameters):
        return True
    result = declared.returns
    while result.head in ("Option", "Result"):
        result = result.item
    if result.head == "Tensor":
        # With a path and a device alone, a caller cannot ask for one parameter after another.
        return len([parameter for parameter in declared.parameters if parameter.type.head != "Device"]) != 1
    return result.head != "bool" and result.item.head != "String"


def _may_assign(candidate: Function) -> bool:
    return any(mentions(candidate, name) for name in _SIGNS_OF_ASSIGNING)


def _is_offered(reader: Function, assigning: set[Crate]) -> bool:
    """Whether it is in a library, so that the code which assigns can call it."""
    crate = reader.scope.crate
    return bool(assigning) and (crate.package is None or crate.file == crate.package.library)


def format_read_by(reader: Function) -> str:
    """The format that a function for which `reads_tensors` holds reads."""
    return next(format for name, format in _FORMATS.items() if mentions(reader, name))


def _tell(call: Call, type_name: str, file: Value) -> None:
    source = library_object(BY_HAND, format=_FORMATS[type_name], file=file)
    tell(call, call.frame.unknown(call.node), source)


@function("safetensors::SafeTensors", "deserialize")
def _safetensors(call: Call) -> None:
    _tell(call, "SafeTensors", call.argument(0))


@function("PytorchReader", "new", "with_top_level_key")
def _pytorch_reader(call: Call) -> None:
    _tell(call, "PytorchReader", call.settled(0, PATH))


@method(STORES, *_GETTERS)
def _getter(call: Call) -> None:
    if isinstance(call.receiver, Record):
        _tell(call, call.receiver.type.name, call.receiver.fields["file"])


def with_built_shapes(now: Value, built: Value) -> Value:
    """A module that was given tensors from a file, with the shapes that its constructor gave it."""
    if now is built:
        return now
    if _is_from_a_file(now) or isinstance(now, OneOf | Many):
        return built
    if isinstance(now, Items) and isinstance(built, Items) and len(now.items) == len(built.items):
        return Items(tuple(map(with_built_shapes, now.items, built.items)), now.kind)
    if not (isinstance(now, Record) and isinstance(built, Record)):
        return now
    if (now.type.head, now.variant) != (built.type.head, built.variant) or _was_built_anew(now, built):
        return now
    fields = {name: with_built_shapes(value, built.fields.get(name, value)) for name, value in now.fields.items()}
    return Record(now.type, now.variant, fields)


def _is_from_a_file(value: Value) -> bool:
    sizes = value.shape if isinstance(value, Tensor) else value
    parts = sizes if isinstance(sizes, tuple) else (sizes,)
    return all(isinstance(part, Unknown) and part.doubt.kind not in _GIVE_SIZES for part in parts)


def _was_built_anew(layer: Record, built: Record) -> bool:
    """A layer with a size that the code states came from a constructor, such as a new head."""
    replaced = (value for name, value in layer.fields.items() if value is not built.fields.get(name))
    return any(isinstance(value, Tensor) and not _is_from_a_file(value) for value in replaced)
