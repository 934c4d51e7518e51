"""The config that --config gives, as values of the crate's types: the whole of it, and each section.

These stand in for the arguments of a constructor. Where the program reads a file itself, rust/serde puts the config
in its place.
"""

from collections.abc import Iterator

from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Finding, Place
from ckpt_tool.core.names import join
from ckpt_tool.core.wording import some
from ckpt_tool.rust.configs import described_configs
from ckpt_tool.rust.index.items import TypeDef
from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.inputs import FileRead, Found
from ckpt_tool.rust.interpreter.session import Session
from ckpt_tool.rust.interpreter.values import Record, Value
from ckpt_tool.rust.serde import layout
from ckpt_tool.rust.serde.describing import Describer
from ckpt_tool.rust.serde.reading import Reader
from ckpt_tool.rust.serde.refusals import refusals_of
from ckpt_tool.serde.document import Document
from ckpt_tool.serde.values import JsonNode

_LEAST_SHARE_OF_FIELDS = 0.5


class Saved(NamedTuple):
    """A config, read as the crate's types."""

    file: str
    whole: Value
    sections: dict[TypeDef, Record]
    """By type, where there is only one of the type."""
    refusals: tuple[Finding, ...] = ()
    """Why the program could not load it."""

    @property
    def read(self) -> FileRead:
        """The record of having used it."""
        return FileRead(self.file, Found.GIVEN, None, self.refusals)


class _Part(NamedTuple):
    """The file or one section of it, read as one type."""

    path: str
    value: Value
    refusals: tuple[Finding, ...]


def read_saved(session: Session, document: Document, type_name: str | None, wanted: set[TypeDef]) -> Saved:
    """`wanted` are the types that the model's constructors take."""
    parts: list[_Part] = []
    failure = None
    try:
        parts.append(_read(session, document, _type_of_whole(session, document, type_name)))
    except CkptError as error:
        failure = CkptError(error.message, hint=error.hint, place=Place(document.file))
    judged = parts
    if not type_name and wanted.isdisjoint(_by_type(parts)):
        # The file may come from another program, or from an older training config.
        likeliest = _likeliest(document, wanted)
        sections = [_read(session, document._replace(section=path), Type(of)) for path, of in likeliest]
        judged = sections or parts
        parts = parts + sections
    if failure and not parts:
        raise failure
    by_type = _by_type(parts)
    taken = [by_type[definition] for definition in wanted if definition in by_type]
    if taken and all(len(records) > 1 for records in taken):
        raise _several(document, [path for path, _ in taken[0]])
    single = {definition: records[0][1] for definition, records in by_type.items() if len(records) == 1}
    return Saved(document.file, parts[0].value, single, min((part.refusals for part in judged), key=len))


def _type_of_whole(session: Session, document: Document, type_name: str | None) -> Type:
    from ckpt_tool.burn.configs.choosing import choose

    described = described_configs(session)
    chosen = choose(document.value, list(described), session.project.burn, type_name)
    if chosen in described:
        return described[chosen]
    return session.types.of_item(session.project.burn_scope.types[chosen.name], ()) or Type()


def _read(session: Session, document: Document, of: Type) -> _Part:
    from ckpt_tool.burn.configs.upgrade import as_meant, upgrade

    describe = Describer(session).describe
    meant = as_meant(document, describe(of))
    value = session.run(lambda frame: Reader(frame, meant, describe).read(meant.node, of))
    # The program is not seen to load this file, so it may be of any age. Only what no upgrade mends is refused.
    upgraded = upgrade(document, describe(of), session.project.burn).document
    return _Part(document.section, value, refusals_of(upgraded, describe(of), session.project.burn))


def _by_type(parts: list[_Part]) -> dict[TypeDef, list[tuple[str, Record]]]:
    by_type: dict[TypeDef, list[tuple[str, Record]]] = {}
    for part in parts:
        for path, record in _records(part.value, part.path):
            if isinstance(record.type.head, TypeDef):
                by_type.setdefault(record.type.head, []).append((path, record))
    return by_type


def _records(value: Value, path: str) -> Iterator[tuple[str, Record]]:
    if isinstance(value, Record):
        yield path, value
        for name, field in value.fields.items():
            yield from _records(field, path if value.type.head == "Option" else join(path, name))


def _several(document: Document, paths: list[str]) -> CkptError:
    hint = f"Name one: {some([f'--config {document.file}#{path}' for path in paths], 4)}."
    return CkptError("several sections could be the model's config", hint=hint, place=Place(document.file))


def _likeliest(document: Document, wanted: set[TypeDef]) -> list[tuple[str, TypeDef]]:
    """The section of the file that has the most of a wanted struct's fields, with each struct that it fits so well."""
    scores = {}
    for definition in sorted(wanted, key=lambda definition: definition.name):
        if definition.is_enum or not layout.is_readable(definition):
            continue
        variant = definition.variants[None]
        keys = {layout.field_key(definition, variant, field) for field in variant.fields.values()}
        for section in _objects(document.node):
            shared = len(keys & section.value.keys())
            if shared and shared >= _LEAST_SHARE_OF_FIELDS * len(keys):
                scores[section.path, definition] = (shared / len(keys), shared)
    top = max(scores.values(), default=None)
    best = [candidate for candidate, score in scores.items() if score == top]
    paths = list(dict.fromkeys(path for path, _ in best))
    if len(paths) > 1:
        raise _several(document, paths)
    return best


def _objects(node: JsonNode) -> Iterator[JsonNode]:
    if isinstance(node.value, dict):
        yield node
        for key, child in node.children():
            if "." not in str(key):  # a path could not name it
                yield from _objects(child)
