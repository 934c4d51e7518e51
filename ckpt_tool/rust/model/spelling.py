"""A call and its values, written as Rust that --init takes."""

import json

from ckpt_tool.rust.index.items import TypeDef
from ckpt_tool.rust.interpreter.derives import config_arguments
from ckpt_tool.rust.interpreter.session import Session
from ckpt_tool.rust.interpreter.values import Float, Items, Record, Value
from ckpt_tool.rust.model.constructors import call_text, is_device, parameters
from ckpt_tool.rust.model.watching import Construction


class NotKnown(Exception):
    """The value has a part that is not known."""


def spelt_call(session: Session, construction: Construction, with_blanks: bool = False) -> str | None:
    """None if an argument is not known. `with_blanks` puts its name there instead, for the user to fill in."""
    speller = _Speller(session, with_blanks)
    declared = parameters(session, construction.function)
    try:
        words = [
            "device" if is_device(parameter) else speller.named(parameter.name, argument)
            for parameter, argument in zip(declared, construction.arguments, strict=True)
        ]
    except NotKnown:
        return None
    return call_text(session, construction.function, words)


def spelt_config(session: Session, config: Record) -> str:
    """The config by its values, with a name in place of each that is not known."""
    return _Speller(session, with_blanks=True).named("config", config)


class _Speller:
    def __init__(self, session: Session, with_blanks: bool) -> None:
        self._session = session
        self._with_blanks = with_blanks

    def named(self, name: str, value: Value) -> str:
        try:
            return self._value(value)
        except NotKnown:
            if not self._with_blanks:
                raise
            return name.upper()

    def _value(self, value: Value) -> str:
        match value:
            case bool():
                return str(value).lower()
            case int():
                return str(int(value))
            case str():
                return json.dumps(value, ensure_ascii=False) + ".into()"
            case Float(wide, narrow):
                return repr(narrow if wide is None else wide)
            case Items(items, "tuple"):
                return f"({', '.join(map(self._value, items))})"
            case Items(items, "list"):
                return f"[{', '.join(map(self._value, items))}]"
            case Record():
                return self._record(value)
        raise NotKnown

    def _record(self, record: Record) -> str:
        definition = record.type.head
        if not isinstance(definition, TypeDef):
            if definition != "Option":
                raise NotKnown
            return f"Some({self._value(record.fields['0'])})" if record.fields else "None"
        if "Module" in definition.derives:
            raise NotKnown
        if "Config" in definition.derives and not definition.is_enum:
            return self._config(record, definition)
        path = f"{definition.name}::{record.variant}" if record.variant else definition.name
        if not record.fields:
            return path
        if "0" in record.fields:
            return f"{path}({', '.join(map(self._value, record.fields.values()))})"
        fields = [f"{name}: {self.named(name, value)}" for name, value in record.fields.items()]
        return f"{path} {{ {', '.join(fields)} }}"

    def _config(self, record: Record, definition: TypeDef) -> str:
        required = config_arguments(self._session.types, record.type)
        text = f"{definition.name}::new({', '.join(self.named(name, record.fields[name]) for name in required)})"
        for name, value in record.fields.items():
            if name in required:
                continue
            try:
                spelt = _Speller(self._session, with_blanks=False)._value(value)
            except NotKnown:
                if not self._with_blanks:
                    raise
                continue  # its default stands in
            if spelt != _default_text(definition, name):
                text += f".with_{name}({spelt})"
        return text


def _default_text(definition: TypeDef, field: str) -> str:
    default = definition.variants[None].fields[field].attributes.options("config").get("default")
    return default.string if default and default.value else "None"
