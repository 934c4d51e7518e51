"""The calls that turn a file into a value: `Config::load`, and the functions of serde_json, toml and serde_yaml."""

from pathlib import PurePath

from ckpt_tool.core.schema import ReasonKind
from ckpt_tool.rust.index.types import ANY, Type
from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.library.registry import UNTYPED, derives, function, method
from ckpt_tool.rust.interpreter.parts import part_of
from ckpt_tool.rust.interpreter.text import PATH
from ckpt_tool.rust.interpreter.values import FileContent, Unknown, Untyped, Value, ok
from ckpt_tool.rust.serde.layout import PARSER_CRATES
from ckpt_tool.rust.serde.locating import locate, name_pattern
from ckpt_tool.serde.formats import SUFFIXES, Format

_MODULES = (*PARSER_CRATES, *(f"{crate}::de" for crate in PARSER_CRATES))


@function(derives("Config"), "load", "load_binary")
def _load_config(call: Call) -> Value:
    source = FileContent(call.settled(0, PATH), call.node.place) if call.name == "load" else call.argument(0)
    return _deserialized(call, source, Format.JSON, call.owner)


@function(_MODULES, "from_str", "from_slice", "from_reader", "from_value")
def _deserialize(call: Call) -> Value:
    language = PARSER_CRATES[call.owner.name.partition("::")[0]]
    named = call.turbofish[-1] if call.turbofish else ANY
    return _when_typed(call, call.argument(0), language, named if named.head else call.expected.item)


@function(derives("Deserialize"), "deserialize")
def _deserialize_part(call: Call) -> Value | None:
    source = call.argument(0)
    return _deserialized(call, source, Format.JSON, call.owner) if isinstance(source, Untyped) else None


@method(UNTYPED, "try_into")
def _toml_as_type(call: Call) -> Value:
    return _when_typed(call, call.receiver, Format.TOML, call.turbofish[0] if call.turbofish else call.expected.item)


@method(("Path", "PathBuf"), "exists", "is_file")
def _exists(call: Call) -> Value | None:
    """A program that falls back on defaults when its config is absent does not do so when the config is there."""
    pattern = name_pattern(call.receiver)
    if pattern is None or PurePath(pattern).suffix not in SUFFIXES:
        return None
    from ckpt_tool.rust.serde.deserializing import has_name_of_config

    frame, content = call.frame, FileContent(call.receiver, call.node.place)
    found = locate(frame, content)
    return True if has_name_of_config(frame, content) or (found and not found.is_guess) else None


def _when_typed(call: Call, source: Value, language: Format, of: Type) -> Value:
    """Without a type, the file is read once the value meets one."""

    def content_as(wanted: Type) -> Value:
        return part_of(call.frame.types, _deserialized(call, source, language, wanted), "Ok::0")

    if of.head is not None:
        return _deserialized(call, source, language, of)
    why = call.frame.unknown(call.node, "is read as a type that is not known", kind=ReasonKind.DATA_FILE)
    return ok(Unknown(why.doubt, ANY, content_as))


def _deserialized(call: Call, source: Value, language: Format, of: Type) -> Value:
    from ckpt_tool.rust.serde.deserializing import deserialized  # a program that reads no config need not wait for it

    return deserialized(call, source, language, of)
