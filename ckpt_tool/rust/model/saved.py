"""A saved config as values of the crate's types: the whole of it, and each section."""

from collections.abc import Iterator
from typing import NamedTuple

from ckpt_tool.burn.configs.choosing import choose
from ckpt_tool.burn.configs.upgrade import as_meant
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Place
from ckpt_tool.core.names import join
from ckpt_tool.core.wording import some
from ckpt_tool.rust.configs import described_configs
from ckpt_tool.rust.index.items import TypeDef
from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.session import Session
from ckpt_tool.rust.interpreter.values import Record, Value
from ckpt_tool.rust.serde import layout
from ckpt_tool.rust.serde.reading import Reader
from ckpt_tool.serde.document import Document
from ckpt_tool.serde.types import Json

_LEAST_SHARE_OF_FIELDS = 0.5


class Saved(NamedTuple):
    file: str
    whole: Value
    sections: dict[TypeDef, Record]
    """By type, where there is only one of the type."""


def read_saved(session: Session, document: Document, type_name: str | None, wanted: set[TypeDef]) -> Saved:
    """`wanted` are the types that the model's constructors take."""
    described = described_configs(session)
    values: list[Value] = []
    failure = None
    try:
        chosen = choose(document.value, list(described), session.project.burn, type_name)
        document = as_meant(document, chosen)
        of = described.get(chosen) or session.types.of_item(session.project.burn_scope.types[chosen.name], ())
        values.append(_read(session, document, document.value, of or Type(), document.section))
    except CkptError as error:
        failure = CkptError(error.message, hint=error.hint, place=Place(document.file))
    found_types = {record.type.head for value in values for _, record in _records(value, document.section)}
    if not type_name and found_types.isdisjoint(wanted):
        # The file may come from another program, or from an older training config.
        descriptions = {of.head: description for description, of in described.items()}
        for path, json, definition in _likeliest(document, wanted):
            if definition in descriptions:
                json = as_meant(Document(document.file, json), descriptions[definition]).value
            values.append(_read(session, document, json, Type(definition), path))
    if failure and not values:
        raise failure
    return Saved(document.file, values[0], _sections(document, values, wanted))


def _read(session: Session, document: Document, json: Json, of: Type, path: str) -> Value:
    return session.run(lambda frame: Reader(frame, document.file).read(json, of, path))


def _sections(document: Document, values: list[Value], wanted: set[TypeDef]) -> dict[TypeDef, Record]:
    by_type: dict[TypeDef, list[tuple[str, Record]]] = {}
    for value in values:
        for path, record in _records(value, document.section):
            if isinstance(record.type.head, TypeDef):
                by_type.setdefault(record.type.head, []).append((path, record))
    of_wanted_types = [by_type[definition] for definition in wanted if definition in by_type]
    if of_wanted_types and all(len(records) > 1 for records in of_wanted_types):
        raise _several(document, [path for path, _ in of_wanted_types[0]])
    return {definition: records[0][1] for definition, records in by_type.items() if len(records) == 1}


def _several(document: Document, paths: list[str]) -> CkptError:
    hint = f"Name one: {some([f'--config {document.file}#{path}' for path in paths], 4)}."
    return CkptError("several sections could be the model's config", hint=hint, place=Place(document.file))


def _records(value: Value, path: str) -> Iterator[tuple[str, Record]]:
    if isinstance(value, Record):
        yield path, value
        for name, field in value.fields.items():
            yield from _records(field, path if value.type.head == "Option" else join(path, name))


def _likeliest(document: Document, wanted: set[TypeDef]) -> list[tuple[str, Json, TypeDef]]:
    """The object in the file that has the most of a wanted struct's fields."""
    scored = []
    for definition in sorted(wanted, key=lambda definition: definition.name):
        if definition.is_enum or not layout.is_readable(definition):
            continue
        variant = definition.variants[None]
        keys = {layout.field_key(definition, variant, field) for field in variant.fields.values()}
        for path, json in _objects(document.value, document.section):
            shared = len(keys & json.keys())
            if shared and shared >= _LEAST_SHARE_OF_FIELDS * len(keys):
                scored.append(((shared / len(keys), shared), path, json, definition))
    top = max((score for score, *_ in scored), default=None)
    best = [(path, json, definition) for score, path, json, definition in scored if score == top]
    if len(paths := list(dict.fromkeys(path for path, _, _ in best))) > 1:
        raise _several(document, paths)
    return best


def _objects(json: Json, path: str) -> Iterator[tuple[str, dict[str, Json]]]:
    if isinstance(json, dict):
        yield path, json
        for key, child in json.items():
            yield from _objects(child, join(path, key))
