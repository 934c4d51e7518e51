"""The recorders of Burn 0.21 and older, with burn-import's two and their `LoadArgs`."""

from ckpt_tool.burn.stores.load import Precision, Reader, Recorder
from ckpt_tool.core.schema import ReasonKind
from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.library.registry import UNKNOWN, constant, function, method
from ckpt_tool.rust.interpreter.text import PATH
from ckpt_tool.rust.interpreter.value_types import type_of
from ckpt_tool.rust.interpreter.values import Record, Unknown, Value, ok
from ckpt_tool.rust.loads.mentions import method_calls
from ckpt_tool.rust.loads.stores import changed, library_object, opener, unless_it_fails, with_remap
from ckpt_tool.rust.syntax import Node

RECORD = "a recorder's record"
IN_MEMORY = "bytes that the program recorded itself"

_FORMATS: dict[str, tuple[str, Precision | None]] = {
    "DefaultRecorder": ("mpk", "full"),
    "CompactRecorder": ("mpk", "half"),
    "SensitiveCompactRecorder": ("bincode.gz", "half"),
    "NoStdTrainingRecorder": ("bincode", "full"),
    "NoStdInferenceRecorder": ("bincode", "full"),
    "DebugRecordSettings": ("json", "full"),
    "DefaultFileRecorder": ("mpk", None),
    "NamedMpkFileRecorder": ("mpk", None),
    "NamedMpkBytesRecorder": ("mpk", None),
    "NamedMpkGzFileRecorder": ("mpk.gz", None),
    "BinFileRecorder": ("bincode", None),
    "BinBytesRecorder": ("bincode", None),
    "BinGzFileRecorder": ("bincode.gz", None),
    "PrettyJsonFileRecorder": ("json", None),
    "JsonGzFileRecorder": ("json.gz", None),
    "PyTorchFileRecorder": ("pytorch", None),
    "SafetensorsFileRecorder": ("safetensors", None),
}
"""Each recorder's format, and its precision unless a type argument gives that."""
_PRECISIONS: dict[object, Precision] = {
    "HalfPrecisionSettings": "half",
    "FullPrecisionSettings": "full",
    "DoublePrecisionSettings": "double",
}
RECORDERS = tuple(_FORMATS)
IMPORTERS = {"PyTorchFileRecorder": Reader.PYTORCH_RECORDER, "SafetensorsFileRecorder": Reader.SAFETENSORS_RECORDER}
TAKE_BYTES = ("NoStdInferenceRecorder", "NamedMpkBytesRecorder", "BinBytesRecorder")


def recorder_of(of: Type) -> Recorder | None:
    """The recorder that a type is, if it is one of Burn's."""
    if not isinstance(of.head, str) or of.head not in _FORMATS:
        return None
    format, precision = _FORMATS[of.head]
    settings = str(of.argument(0).head).rpartition("::")[2]
    return Recorder(of.head, format, precision or _PRECISIONS.get(settings))


def recorded(recorder: Value, source: Value) -> Record:
    """What `recorder.load(source)` reads. `source` is a path, bytes or a `LoadArgs`."""
    has_options = type_of(source).head == "LoadArgs"
    return library_object(RECORD, recorder=recorder, args=source if has_options else opener("LoadArgs", source))


def is_in_memory(call: Call, source: Value) -> bool:
    """Whether these bytes were recorded by the program itself, as a learner does to send weights to its actors."""
    if not isinstance(source, Unknown) or source.doubt.kind is not ReasonKind.OTHER_THREAD:
        return type_of(source).head == IN_MEMORY
    call.frame.run.project.read_mentions(["record"])
    functions = (function for function in call.frame.scope.crate.functions if function.node.get("body"))
    recordings = (found for function in functions for found in method_calls(function, "record"))
    return any(map(_records_to_bytes, recordings))


def _records_to_bytes(call: Node) -> bool:
    """A recorder of bytes takes `()` where the others take a path."""
    return [argument.kind for argument in call.inside("arguments")][1:] == ["unit_expression"]


@function(RECORDERS, "new", "default")
def _recorder(call: Call) -> Value:
    return Record(call.owner, None, {})


@method(RECORDERS, "load")
def _load(call: Call) -> Value:
    return unless_it_fails(call, recorded(call.receiver, call.settled(0, PATH)))


@method(UNKNOWN, "load")
def _load_with_a_given_recorder(call: Call) -> Value | None:
    """A generic parameter may be a recorder. The function's callers tell."""
    is_untyped = isinstance(call.receiver, Unknown) and call.receiver.type.head is None
    return _load(call) if is_untyped and len(call.arguments) == 2 else None


@method(TAKE_BYTES, "record")
def _record_in_memory(call: Call) -> Value:
    return ok(library_object(IN_MEMORY))


@function("LoadArgs", "new", "from")
def _load_args(call: Call) -> Value:
    return opener("LoadArgs", call.settled(0, PATH))


@method("LoadArgs", "with_key_remap")
def _key_remap(call: Call) -> Value:
    return with_remap(call)


@method("LoadArgs", "with_debug_print")
def _debug_print(call: Call) -> Value:
    return call.receiver


@method("LoadArgs", "with_adapter_type")
def _adapter_type(call: Call) -> Value:
    return changed(call.receiver, adapter=call.argument(0))


@constant("AdapterType", "PyTorch", "NoAdapter")
def _adapter(owner: Type, name: str) -> Value:
    return library_object("PyTorchToBurnAdapter" if name == "PyTorch" else "IdentityAdapter")
