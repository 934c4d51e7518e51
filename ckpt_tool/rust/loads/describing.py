"""From the interpreter's value of a store or a record to a `Load` and its file."""

import posixpath
from collections.abc import Iterator
from functools import cache

from ckpt_tool.burn.stores.load import (
    HALF_PRECISION_LAYERS,
    PYTORCH_TO_BURN,
    Adapter,
    Load,
    PathFilter,
    Predicate,
    Reader,
    UnknownOption,
    plain_load,
)
from ckpt_tool.core.dtype import BY_LABEL
from ckpt_tool.core.schema import UnknownReason
from ckpt_tool.rust.index.items import TypeDef
from ckpt_tool.rust.index.types import ANY
from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.library.paths import with_extension
from ckpt_tool.rust.interpreter.machine import Leave, OutOfSteps
from ckpt_tool.rust.interpreter.text import STRING, spelling
from ckpt_tool.rust.interpreter.value_types import type_of
from ckpt_tool.rust.interpreter.values import Closure, FileContent, Items, Many, Record, Symbol, Text, Unknown, Value
from ckpt_tool.rust.loads.by_hand import BY_HAND
from ckpt_tool.rust.loads.files import LoadedFile
from ckpt_tool.rust.loads.recorders import IMPORTERS, RECORD, TAKE_BYTES, is_in_memory, recorder_of
from ckpt_tool.rust.loads.stores import MODULE_RECORD, NOT_SET, SWITCHES

READERS = {
    MODULE_RECORD: Reader.MODULE_RECORD,
    "BurnpackStore": Reader.BURNPACK_STORE,
    "SafetensorsStore": Reader.SAFETENSORS_STORE,
    "PytorchStore": Reader.PYTORCH_STORE,
    **IMPORTERS,
}
"""By the name of the type that a program uses."""

_SWITCHES_THAT_MOVE_TENSORS = ("skip_enum_variants", "map_indices_contiguous")
_STEPS_FOR_A_PREDICATE = 2000


class _NotKnown(Exception):
    def __init__(self, value: Value) -> None:
        self.value = value


def describe(call: Call, source: Value) -> tuple[Load, LoadedFile] | None:
    """None if the tensors are not known to come from a file."""
    head, burn = type_of(source).head, call.frame.run.project.burn
    if isinstance(source, Record) and head == BY_HAND:
        by_hand = Load(Reader.BY_HAND, call.node.place, format_by_hand=str(source.fields["format"]))
        return by_hand, _file(call, by_hand, source)
    if isinstance(source, Record) and head == RECORD:
        recorder = recorder_of(type_of(source.fields["recorder"]))
        reader = IMPORTERS.get(recorder.name, Reader.RECORDER) if recorder else Reader.RECORDER
        load, options = plain_load(reader, burn)._replace(recorder=recorder), source.fields["args"]
    elif isinstance(head, str) and head in READERS:
        load, options = plain_load(READERS[head], burn), source
    else:
        return None
    load = load._replace(place=call.node["function"].last.place)
    if not isinstance(options, Record):
        why = call.frame.doubt(options, call.node)
        return load._replace(unknown=(UnknownOption("the options", why, True),)), LoadedFile(None, why)
    if is_in_memory(call, options.fields["file"]):
        return None
    return _with_options(call, load, options), _file(call, load, options)


def _with_options(call: Call, load: Load, options: Record) -> Load:
    readers = {
        "top_level_key": _string,
        "remaps": _remaps,
        "kept_indices": _strings,
        "adapter": _adapters,
        "filter": lambda value: _filter(call, value),
        "other": _refuse,
        **dict.fromkeys((*SWITCHES, "casts_to_module"), _switch),
    }
    known, unknown = {}, []
    for option, read in readers.items():
        if options.fields[option] == NOT_SET:
            continue
        try:
            known["adapters" if option == "adapter" else option] = read(options.fields[option])
        except _NotKnown as error:
            unknown.append(_unknown_option(call, option, error.value))
    load = load._replace(unknown=tuple(unknown), **known)  # type: ignore[arg-type]
    # An empty filter lets nothing through in BurnpackStore, and counts as none in the others.
    if load.filter == PathFilter() and load.reader is not Reader.BURNPACK_STORE:
        return load._replace(filter=None)
    return load


def _unknown_option(call: Call, option: str, value: Value) -> UnknownOption:
    names = {"top_level_key": "the top-level key", "remaps": "the key remapping", "other": "an option"}
    names |= {"kept_indices": "map_indices_contiguous_except", "adapter": "the adapter", "filter": "the filter"}
    definition = type_of(value).head
    if option == "adapter" and isinstance(definition, TypeDef):
        why = UnknownReason(f"`{definition.name}` is the program's own, and is not followed", definition.node.place)
    else:
        why = call.frame.doubt(value.length if isinstance(value, Many) else value, call.node)
    moves_tensors = option in names or option in _SWITCHES_THAT_MOVE_TENSORS
    return UnknownOption(names.get(option, option), why, moves_tensors)


def _refuse(value: Value) -> None:
    raise _NotKnown(value)


def _switch(value: Value) -> bool:
    if not isinstance(value, bool):
        raise _NotKnown(value)
    return value


def _string(value: Value) -> str:
    if isinstance(value, Record) and "pattern" in value.fields:
        value = value.fields["pattern"]
    if getattr(value, "finish", None):
        value = value.finish(STRING)  # type: ignore[union-attr, misc]
    if not isinstance(value, str):
        raise _NotKnown(value)
    return str(value)


def _items(value: Value) -> tuple[Value, ...]:
    if not isinstance(value, Items):
        raise _NotKnown(value)
    return value.items


def _strings(value: Value) -> tuple[str, ...]:
    return tuple(map(_string, _items(value)))


def _remaps(value: Value) -> tuple[tuple[str, ...], ...]:
    remaps = tuple(map(_strings, _items(value)))
    if any(len(remap) != 2 for remap in remaps):
        raise _NotKnown(value)
    return remaps


def _adapters(value: Value) -> tuple[Adapter, ...]:
    return tuple(_chain(value))


def _chain(value: Value) -> Iterator[Adapter]:
    if not isinstance(value, Record):
        raise _NotKnown(value)
    match value.type.head:
        case "IdentityAdapter":
            return
        case "ChainAdapter":
            yield from _chain(value.fields["first"])
            yield from _chain(value.fields["second"])
        case "PyTorchToBurnAdapter":
            yield PYTORCH_TO_BURN
        case "BurnToPyTorchAdapter":
            yield Adapter("burn-to-pytorch")
        case "HalfPrecisionAdapter":
            yield Adapter("half-precision", _half_precision_layers(value))
        case "FloatCastAdapter":
            dtype = value.fields["dtype"]
            if not isinstance(dtype, Symbol) or dtype.name.upper() not in BY_LABEL:
                raise _NotKnown(dtype)
            yield Adapter("float-cast", dtype=BY_LABEL[dtype.name.upper()])
        case _:
            raise _NotKnown(value)


def _half_precision_layers(adapter: Record) -> frozenset[str]:
    layers = set(HALF_PRECISION_LAYERS)
    for change in _items(adapter.fields["added"]):
        name, is_added = _items(change)
        layer = _string(name).rpartition(":")[2]
        if _switch(is_added):
            layers.add(layer)
        else:
            layers.discard(layer)
    return frozenset(layers)


def _filter(call: Call, value: Value) -> PathFilter:
    if not isinstance(value, Record) or value.type.head != "PathFilter":
        raise _NotKnown(value)
    parts = value.fields
    predicates = tuple(_predicate(call, function) for function in _items(parts["predicates"]))
    return PathFilter(_strings(parts["regexes"]), _strings(parts["paths"]), predicates, _switch(parts["matches_all"]))


def _predicate(call: Call, function: Value) -> Predicate:
    """A predicate is a plain `fn`, so it can still be called when the run that met it is over."""
    if not isinstance(function, Closure):
        raise _NotKnown(function)
    containers = call.frame.unknown(call.node, "asks for the types above a tensor", STRING)

    @cache
    def answer(path: str) -> bool | None:
        call.frame.machine.steps_left = _STEPS_FOR_A_PREDICATE
        try:
            result = function.call([path, containers], ANY)
        except (Leave, OutOfSteps, RecursionError):
            return None
        return result if isinstance(result, bool) else None

    return answer


def _file(call: Call, load: Load, options: Record) -> LoadedFile:
    given = options.fields["file"]
    is_bytes = isinstance(given, FileContent) or (load.recorder is not None and load.recorder.name in TAKE_BYTES)
    path = given.path if isinstance(given, FileContent) else given
    by_default = call.frame.run.inputs.default_path(path)
    if not is_bytes and load.reader is not Reader.BY_HAND:
        path = _with_loaders_extension(call, load, options, path)
        by_default = _with_loaders_extension(call, load, options, by_default)
    if isinstance(path, str):
        return LoadedFile(spelling(path))
    default = str(by_default) if isinstance(by_default, str) else None
    return LoadedFile(spelling(path), _why_unknown(call, path), by_default=default)


def _why_unknown(call: Call, path: Value) -> UnknownReason:
    """A stretch that a choice picks comes first, since trying each answer settles it."""
    pieces = path.pieces if isinstance(path, Text) else ()
    chosen = (piece.doubt for piece in pieces if isinstance(piece, Unknown) and piece.doubt.choice)
    return next(chosen, None) or call.frame.doubt(path, call.node)


def _with_loaders_extension(call: Call, load: Load, options: Record, path: Value) -> Value:
    """A recorder replaces the path's extension. Burnpack's readers add theirs if it has none."""
    if load.reader is Reader.RECORDER and load.recorder:
        return with_extension(call, path, load.recorder.format.replace("bincode", "bin"))
    name = posixpath.basename(spelling(path) or "*")
    lacks_extension = "." not in name.lstrip(".") and not name.endswith("*")
    if load.format == "burnpack" and lacks_extension and options.fields["auto_extension"] is not False:
        return with_extension(call, path, "bpk")
    return path
