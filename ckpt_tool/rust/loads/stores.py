"""burn-store's builders: the three stores, `KeyRemapper`, `PathFilter` and the adapters, and 0.22's `ModuleRecord`."""

from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.coercion import coerce
from ckpt_tool.rust.interpreter.iteration import iterate
from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.library.registry import ANY_NAME, ANY_OWNER, STRUCT_LITERAL, constant, function, method
from ckpt_tool.rust.interpreter.text import PATH, STRING
from ckpt_tool.rust.interpreter.value_types import type_of
from ckpt_tool.rust.interpreter.values import Items, OneOf, Record, Symbol, Unknown, Value, err, ok, pair

STORES = ("BurnpackStore", "SafetensorsStore", "PytorchStore")
MODULE_RECORD = "ModuleRecord"
UNIT_ADAPTERS = ("IdentityAdapter", "PyTorchToBurnAdapter", "BurnToPyTorchAdapter")
ADAPTERS = (*UNIT_ADAPTERS, "ChainAdapter", "HalfPrecisionAdapter", "FloatCastAdapter")
SWITCHES = ("allow_partial", "allow_unused", "validate", "skip_enum_variants", "map_indices_contiguous")

EMPTY = Items(())
NOT_SET = Symbol("option", "not set")
"""An option that the program leaves at its default, which depends on the reader and the release."""

_EMPTY_REMAPPER = Record(Type("KeyRemapper"), None, {"patterns": EMPTY})
_OPTIONS = (*SWITCHES, "auto_extension", "top_level_key", "filter", "adapter", "casts_to_module", "other")
_FILTER_PARTS = {"with_regex": "regexes", "with_full_path": "paths", "with_predicate": "predicates"}
_FILTER_LISTS = {"with_regexes": "regexes", "with_full_paths": "paths", "with_predicates": "predicates"}
_FILTER_METHODS = (*_FILTER_PARTS, *_FILTER_LISTS, "match_all")
_NO_BEARING_ON_LOADING = ("metadata", "clear_metadata", "overwrite", "with_to_adapter", "zero_copy", "clone")
_QUESTIONS = (
    *("keys", "len", "is_empty", "get_bytes", "collect_from"),
    *("get_tensor", "get_all_tensors", "get_snapshot", "get_all_snapshots"),
)


def library_object(name: str, **fields: Value) -> Record:
    """A value of one of Burn's types that has no source here."""
    return Record(Type(name), None, fields)


def opener(name: str, file: Value) -> Record:
    """A store, or anything else that opens `file`, with no option set."""
    return library_object(name, file=file, remaps=EMPTY, kept_indices=EMPTY, **dict.fromkeys(_OPTIONS, NOT_SET))


def changed(receiver: Value, **fields: Value) -> Value:
    """What a builder method gives. An unknown receiver stays unknown."""
    if not isinstance(receiver, Record):
        return receiver
    return Record(receiver.type, None, {**receiver.fields, **fields})


def extended(call: Call, receiver: Value, field: str, more: Value) -> Value:
    """The receiver with the items of `more` at the end of one of its lists."""
    if not isinstance(receiver, Record):
        return receiver
    before = receiver.fields[field]
    if not isinstance(before, Items):
        return receiver
    if not isinstance(more, Items):
        return changed(receiver, **{field: call.unknown(more, getattr(more, "length", None))})
    return changed(receiver, **{field: Items((*before.items, *more.items))})


def with_remap(call: Call, field: str = "remaps") -> Value:
    """The receiver with the pattern and the replacement that the call's two arguments are."""
    remap = pair(call.settled(0, STRING), call.settled(1, STRING))
    return extended(call, call.receiver, field, Items((remap,)))


def unless_it_fails(call: Call, result: Value) -> Value:
    """Reading a file may fail, and the program may then try another load."""
    failure = call.frame.unknown(call.node, "may fail")
    return OneOf((ok(result), err(failure)), failure.doubt)


def _listed(call: Call) -> Value:
    return iterate(call.frame, call.node, call.argument(0))


def _content(value: Value) -> Value:
    return value.fields["0"] if isinstance(value, Record) and value.variant == "Some" else value


# Opening


@function(STORES, "from_file", "from_bytes", "from_static")
def _store(call: Call) -> Value:
    file = call.settled(0, PATH) if call.name == "from_file" else _content(call.argument(0))
    return opener(call.owner.name, file)


@function(MODULE_RECORD, "load", "from_bytes")
def _module_record(call: Call) -> Value:
    file = call.settled(0, PATH) if call.name == "load" else call.argument(0)
    return unless_it_fails(call, opener(MODULE_RECORD, file))


# Options


@method((*STORES, MODULE_RECORD), ANY_NAME)
def _other_method(call: Call) -> Value:
    """A method that is not known here may be a new option, so it is remembered as an unknown one."""
    if call.name in _NO_BEARING_ON_LOADING:
        return call.receiver
    unknown = call.frame.unknown(call.node, "is not known")
    if call.name in _QUESTIONS:
        return unknown
    return changed(call.receiver, other=unknown)


@method((*STORES, MODULE_RECORD), *SWITCHES, "auto_extension")
def _switch(call: Call) -> Value:
    return changed(call.receiver, **{call.name: call.argument(0)})


@method(MODULE_RECORD, "cast_to_module_dtype", "with_dtype_policy")
def _dtype_policy(call: Call) -> Value:
    return changed(call.receiver, casts_to_module=call.argument(0) if call.arguments else True)


@constant("DTypePolicy", "CastToModule", "FromRecord")
def _policy(owner: Type, name: str) -> Value:
    return name == "CastToModule"


@method((*STORES, "LoadArgs"), "with_top_level_key")
def _top_level_key(call: Call) -> Value:
    return changed(call.receiver, top_level_key=call.settled(0, STRING))


@method(STORES, "map_indices_contiguous_except")
def _kept_indices(call: Call) -> Value:
    return extended(call, call.receiver, "kept_indices", Items((call.settled(0, STRING),)))


# Remapping


@method(STORES, "with_key_remapping", "with_remap_pattern")
def _one_remap(call: Call) -> Value:
    return with_remap(call)


@method(STORES, "remap")
def _all_remaps(call: Call) -> Value:
    """It replaces the patterns that the store had."""
    remapper = call.settled(0, Type("KeyRemapper"))
    if isinstance(remapper, Record) and "patterns" in remapper.fields:
        return changed(call.receiver, remaps=remapper.fields["patterns"])
    return changed(call.receiver, remaps=call.unknown())


@function("KeyRemapper", "new", "default")
def _remapper(call: Call) -> Value:
    return _EMPTY_REMAPPER


@function("KeyRemapper", STRUCT_LITERAL)
def _remapper_literal(call: Call) -> Value | None:
    written = call.argument(0)
    if not isinstance(written, Record) or "patterns" not in written.fields:
        return None
    return changed(_EMPTY_REMAPPER, patterns=coerce(written.fields["patterns"], Type("Vec")))


@function("KeyRemapper", "from_patterns", "from_pattern_iter", "from_compiled_patterns")
def _remapper_of_table(call: Call) -> Value:
    remapper = extended(call, _EMPTY_REMAPPER, "patterns", _listed(call))
    return remapper if call.name == "from_compiled_patterns" else ok(remapper)


@method("KeyRemapper", "add_pattern")
def _add_pattern(call: Call) -> Value:
    return ok(with_remap(call, "patterns"))


@function("regex::Regex", "new")
def _regex(call: Call) -> Value:
    return ok(library_object("regex::Regex", pattern=call.argument(0)))


# Filters


def _empty_filter() -> Record:
    return library_object("PathFilter", regexes=EMPTY, paths=EMPTY, predicates=EMPTY, matches_all=False)


def _widened(call: Call, path_filter: Value, how: str) -> Value:
    if how == "match_all":
        return changed(path_filter, matches_all=True)
    if how in _FILTER_PARTS:
        return extended(call, path_filter, _FILTER_PARTS[how], Items((call.settled(0, STRING),)))
    return extended(call, path_filter, _FILTER_LISTS[how], _listed(call))


@function("PathFilter", "new", "none", "default", "all", "from_regex_patterns", "from_paths", "from_predicate")
def _filter(call: Call) -> Value:
    how = {
        "all": "match_all",
        "from_regex_patterns": "with_regexes",
        "from_paths": "with_full_paths",
        "from_predicate": "with_predicate",
    }.get(call.name)
    return _widened(call, _empty_filter(), how) if how else _empty_filter()


@method("PathFilter", *_FILTER_METHODS)
def _wider_filter(call: Call) -> Value:
    return _widened(call, call.receiver, call.name)


@method("PathFilter", "or")
def _either_filter(call: Call) -> Value | None:
    result, other = call.receiver, call.argument(0)
    if not isinstance(other, Record) or not isinstance(other.fields.get("matches_all"), bool):
        return None
    for part in _FILTER_PARTS.values():
        result = extended(call, result, part, other.fields[part])
    return changed(result, matches_all=True) if other.fields["matches_all"] else result


@method(STORES, *_FILTER_METHODS)
def _wider_filter_of_store(call: Call) -> Value:
    if not isinstance(call.receiver, Record):
        return call.receiver
    before = call.receiver.fields["filter"]
    return changed(call.receiver, filter=_widened(call, _empty_filter() if before == NOT_SET else before, call.name))


@method(STORES, "filter", "with_filter")
def _whole_filter(call: Call) -> Value:
    return changed(call.receiver, filter=call.argument(0))


# Adapters


@constant(ANY_OWNER, *UNIT_ADAPTERS)
def _unit_adapter(owner: Type, name: str) -> Value:
    return library_object(name)


@function((*UNIT_ADAPTERS, "HalfPrecisionAdapter"), "new", "default")
def _adapter(call: Call) -> Value:
    return library_object(call.owner.name, added=EMPTY)


@method("HalfPrecisionAdapter", "with_module", "without_module")
def _half_precision_layer(call: Call) -> Value:
    change = pair(call.settled(0, STRING), call.name == "with_module")
    return extended(call, call.receiver, "added", Items((change,)))


@function("FloatCastAdapter", "to")
def _float_cast(call: Call) -> Value:
    return library_object("FloatCastAdapter", dtype=call.argument(0))


@function("ChainAdapter", "new")
def _chain(call: Call) -> Value:
    return library_object("ChainAdapter", first=call.argument(0), second=call.argument(1))


@method(ADAPTERS, "chain")
def _chained(call: Call) -> Value:
    return library_object("ChainAdapter", first=call.receiver, second=call.argument(0))


@method(STORES, "with_from_adapter")
def _from_adapter(call: Call) -> Value:
    adapter = call.argument(0)
    if not isinstance(adapter, Unknown) and type_of(adapter).head is None:
        adapter = call.frame.unknown(call.node["arguments"])
    return changed(call.receiver, adapter=adapter)
