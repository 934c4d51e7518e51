"""clap's derives. Every argument is unknown, but its default is noted, so that a search can try it.

rust/model/choices.py runs a function again with the defaults of just those arguments that left the model open. The
others stay unknown, so that a default such as `--mode train` never hides the code that loads.
"""

import re

from ckpt_tool.core.schema import ReasonKind, UnknownReason
from ckpt_tool.rust.index.items import Field, TypeDef, Variant
from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.derives import attribute_value, default
from ckpt_tool.rust.interpreter.frame import Frame
from ckpt_tool.rust.interpreter.inputs import ArgumentDefault, argument_key
from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.library.registry import derives, function
from ckpt_tool.rust.interpreter.library.strings import parsed
from ckpt_tool.rust.interpreter.text import PATH, concatenated
from ckpt_tool.rust.interpreter.tokens import Group, Token, split_at_commas, text_of, tokenize
from ckpt_tool.rust.interpreter.values import NONE, Items, OneOf, Record, Unknown, Value, ok, some
from ckpt_tool.rust.syntax import string_value

_Options = dict[str, list[Token]]

_ATTRIBUTES = ("arg", "clap", "command", "structopt", "value")
_DEPEND_ON_OTHERS = frozenset({"default_value_if", "default_value_ifs", "required", "parse"})
_DEEPEST_SUBCOMMAND = 8


@function((derives("Parser"), derives("StructOpt")), "parse", "try_parse", "from_args")
def _parse(call: Call) -> Value | None:
    if call.arguments:
        return None
    call.frame.run.outside_influences += 1
    arguments = _arguments(call.frame, call.owner, call.frame.unknown(call.node), 0)
    return ok(arguments) if call.name == "try_parse" else arguments


@function("bevy_args", "parse_args")
def _parse_for_bevy(call: Call) -> Value:
    call.frame.run.outside_influences += 1
    return _arguments(call.frame, call.wanted, call.frame.unknown(call.node), 0)


def _arguments(frame: Frame, of: Type, otherwise: Unknown, depth: int) -> Value:
    """A struct of arguments, or an enum of subcommands."""
    definition = of.head
    reason = UnknownReason("the command line picks a subcommand", otherwise.doubt.place, kind=ReasonKind.COMMAND_LINE)
    if definition == "Option":
        return OneOf((some(_arguments(frame, of.item, otherwise, depth)), NONE), reason)
    if not isinstance(definition, TypeDef) or not definition.variants or depth > _DEEPEST_SUBCOMMAND:
        return otherwise.of(of)
    records = []
    for variant in definition.variants.values():
        fields = {name: _field(frame, of, variant, field, depth) for name, field in variant.fields.items()}
        records.append(Record(of, variant.name, fields))
    return records[0] if len(records) == 1 else OneOf(tuple(records), reason._replace(place=definition.node.place))


def _field(frame: Frame, of: Type, variant: Variant, field: Field, depth: int) -> Value:
    frame.machine.spend(1)
    wanted, options = frame.types.variants(of)[variant.name][field.name], _options(variant, field)
    flag = _flag(field, options)
    reason = UnknownReason(f"`{flag}` comes from the command line", field.node.place, kind=ReasonKind.COMMAND_LINE)
    unknown = Unknown(reason, wanted)
    if options.keys() & {"flatten", "subcommand"} or (variant.name and field.name == "0"):
        return _arguments(frame, wanted, unknown, depth + 1)
    if "skip" in options:
        return _expression(frame, of, field, wanted, options["skip"])
    inputs, key = frame.run.inputs, argument_key(reason)
    if key not in inputs.defaults and (found := _default(frame, of, field, wanted, options)):
        value, text = found
        inputs.defaults[key] = ArgumentDefault(value, f"{flag} {text}" if text else f"no {flag}")
    return inputs.defaults[key].value if key in inputs.defaults_taken else unknown


def _options(variant: Variant, field: Field) -> _Options:
    """From the tokens, since a default may be any expression."""
    siblings = variant.node.inside("body")
    position = next((position for position, node in enumerate(siblings) if node is field.node), 0)
    options: _Options = {}
    for node in reversed(siblings[:position]):
        if node.kind != "attribute_item":
            break
        match tokenize(node.text):
            case ["#", Group(_, [name, Group(_, inside)])] if name in _ATTRIBUTES:
                options |= dict(map(_option, filter(None, split_at_commas(inside))))
    return options


def _option(tokens: list[Token]) -> tuple[str, list[Token]]:
    """`name`, `name = value` or `name(value)`."""
    name, *rest = tokens
    return str(name), rest[0].tokens if rest and isinstance(rest[0], Group) else rest[1:]


def _literal(tokens: list[Token]) -> str | None:
    is_literal = len(tokens) == 1 and isinstance(tokens[0], str) and tokens[0][-1] in "\"'"
    return string_value(str(tokens[0])) if is_literal else None


def _flag(field: Field, options: _Options) -> str:
    name = field.name.removeprefix("r#")
    if "long" in options:
        return "--" + (_literal(options["long"]) or name.replace("_", "-"))
    if "short" in options:
        return "-" + (_literal(options["short"]) or name[0])
    return name.upper()


def _expression(frame: Frame, of: Type, field: Field, wanted: Type, tokens: list[Token]) -> Value:
    return attribute_value(frame, of, field, text_of(tokens), {}) if tokens else default(frame, field.node, wanted)


def _default(frame: Frame, of: Type, field: Field, wanted: Type, options: _Options) -> tuple[Value, str] | None:
    """The value, and how it is written. That is empty for an argument that is simply absent."""
    # `value_parser!(u32).range(1..)` only checks the value. A function of the user's may turn it into another.
    has_own_parser = bool(options.get("value_parser")) and "!" not in options["value_parser"]
    if has_own_parser or options.keys() & _DEPEND_ON_OTHERS:
        return None
    for name in ("default_value_t", "default_values_t"):
        if name in options:
            value = _expression(frame, of, field, wanted, options[name])
            return value, _spelling(value) or text_of(options[name]).replace(" ", "")
    if "default_value" in options:
        text = _expression(frame, of, field, wanted, options["default_value"])
        if not isinstance(text, str):
            return None
        found = _from_text(text, wanted, _literal(options.get("value_delimiter", [])))
        return None if found is None else (found, text or '""')
    if "action" in options or any(name.startswith("default_") for name in options):
        return None
    absent: dict[object, Value] = {"Option": NONE, "bool": False, "Vec": Items(())}
    return (absent[wanted.head], "") if wanted.head in absent else None


def _spelling(value: Value) -> str | None:
    if isinstance(value, Record) and value.variant and not value.fields:
        return _kebab_case(value.variant)
    return str(value).lower() if isinstance(value, int) else None


def _kebab_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "-", name).lower()


def _from_text(text: str, to: Type, delimiter: str | None = None) -> Value | None:
    if to.head == "Option":
        content = _from_text(text, to.item, delimiter)
        return None if content is None else some(content)
    if to.head == "Vec":
        items = [_from_text(part, to.item) for part in (text.split(delimiter) if delimiter else [text])]
        known = tuple(item for item in items if item is not None)
        return Items(known) if len(known) == len(items) else None
    if to.head in ("String", "PathBuf"):
        return text if to.head == "String" else concatenated([text], PATH)
    if isinstance(to.head, TypeDef) and to.head.derives & {"ValueEnum", "ArgEnum"}:
        named = [name for name, variant in to.head.variants.items() if text == _value_name(variant)]
        return Record(to, named[0], {}) if len(named) == 1 else None
    return parsed(text, to)


def _value_name(variant: Variant) -> str:
    renamed = (variant.attributes.options("value") | variant.attributes.options("clap")).get("name")
    return renamed.string if renamed else _kebab_case(str(variant.name))
