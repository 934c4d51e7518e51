"""What the program gets from reading a file, or a part of one, as a type."""

import fnmatch
from functools import partial
from pathlib import PurePath

from ckpt_tool.burn.configs.choosing import is_likely
from ckpt_tool.burn.configs.upgrade import as_meant
from ckpt_tool.core.errors import CkptError, VerdictError
from ckpt_tool.core.finding import Finding, Place
from ckpt_tool.core.schema import ReasonKind, UnknownReason
from ckpt_tool.rust.index.items import TypeDef
from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.frame import Frame
from ckpt_tool.rust.interpreter.inputs import FileRead, Found, ProgramInputs
from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.session import Session
from ckpt_tool.rust.interpreter.values import FileContent, OneOf, Unknown, Untyped, Value, err, ok
from ckpt_tool.rust.serde.describing import Describer
from ckpt_tool.rust.serde.documents import cached, not_at_hand, open_data
from ckpt_tool.rust.serde.layout import is_untyped
from ckpt_tool.rust.serde.locating import DataFile, locate, name_pattern
from ckpt_tool.rust.serde.reading import Reader
from ckpt_tool.rust.serde.refusals import refusals_of
from ckpt_tool.serde import types
from ckpt_tool.serde.document import Document, parse_config
from ckpt_tool.serde.formats import Format

_USUAL_NAMES = {Format.JSON: "config.json", Format.TOML: "config.toml", Format.YAML: "config.yaml"}


def deserialized(call: Call, source: Value, language: Format, of: Type) -> Value:
    """The `Result` of reading `source` as this type."""
    frame = call.frame
    frame.run.outside_influences += 1
    if not frame.run.inputs.reads_files:
        return call.frame.unknown(call.node, "reads a file", Type("Result", (of,)))
    if isinstance(source, FileContent):
        return _from_file(frame, source, language, of)
    if isinstance(source, Untyped):
        return _from_part(frame, source, of)
    if isinstance(source, str):
        try:
            document = parse_config(source.encode(errors="replace"), call.node.origin.file or "", language=language)
        except CkptError:
            return call.unknown().of(Type("Result", (of,)))
        return _result(frame, document, of, refusals_of(document, _described(frame, of), frame.run.project.burn))
    # Bytes that come from elsewhere may still be the config that the user has given.
    return _from_file(frame, FileContent(call.unknown(), call.node.place), language, of, may_search=False)


def _described(frame: Frame, of: Type) -> types.Type:
    def new_describer() -> Describer:
        # Describing a type runs its `Default`, which may itself read the file as that type.
        session = Session(frame.run.project)
        session.use(ProgramInputs(reads_files=False))
        return Describer(session)

    return cached(frame, ("describer",), new_describer).describe(of)


def _from_file(frame: Frame, content: FileContent, language: Format, of: Type, may_search: bool = True) -> Value:
    described = _described(frame, of)
    found = locate(frame, content, _USUAL_NAMES[language]) if may_search else None
    kind = ReasonKind.CONFIG_FILE if "Config" in getattr(of.head, "derives", ()) else ReasonKind.DATA_FILE
    if given := _given_config(frame, content, found, language, described):
        return _read(frame, content, DataFile(given.file, Found.GIVEN), given, of)
    if section := frame.run.watcher.supplies(frame, of, None):
        return ok(section)
    if found is None:
        return _may_fail(not_at_hand(content, kind, of))
    try:
        document = open_data(frame, found, language)
    except CkptError as error:
        if isinstance(error, VerdictError) and not found.is_guess:
            frame.machine.note_read(FileRead(found.file, found.found, content.place, tuple(error.findings)))
        return _may_fail(not_at_hand(content, kind, of, error))
    if found.is_guess and not (described == types.Plain("Value") or _is_meant_for(document, described)):
        return _may_fail(not_at_hand(content, kind, of))
    return _read(frame, content, found, document, of)


def _read(frame: Frame, content: FileContent, source: DataFile, document: Document, of: Type) -> Value:
    judge = partial(refusals_of, document, _described(frame, of), frame.run.project.burn)
    refusals = cached(frame, ("refusals", document.file, document.section, document.format, of), judge)
    frame.machine.note_read(FileRead(source.file, source.found, content.place, refusals, not is_untyped(of)))
    return _result(frame, document, of, refusals)


def _from_part(frame: Frame, part: Untyped, of: Type) -> Value:
    """`from_value`. Its refusals count against the file that the part came from."""
    document = part.document._replace(whole=part.node.value, section="", flaws=())
    refusals = refusals_of(document, _described(frame, of), frame.run.project.burn)
    whole = next((read for read in frame.machine.reads if read.file == document.file), None)
    if whole and isinstance(of.head, TypeDef):
        frame.machine.note_read(whole._replace(refusals=refusals, is_typed=True))
    return _result(frame, document, of, refusals)


def _result(frame: Frame, document: Document, of: Type, refusals: tuple[Finding, ...]) -> Value:
    """A file that is refused is still read as far as it goes, so that the report can say what else is wrong."""
    described = _described(frame, of)
    if refusals and isinstance(described, types.Struct):
        document = as_meant(document, described)
    value = Reader(frame, document, partial(_described, frame)).read(document.node, of)
    if not refusals:
        return ok(value)
    why = UnknownReason(f"the program would refuse {document.file}", Place(document.file))
    return OneOf((ok(value), err(Unknown(why))), why)


def _may_fail(value: Unknown) -> Value:
    return OneOf((ok(value), err(value.of())), value.doubt)


def _given_config(
    frame: Frame, content: FileContent, found: DataFile | None, language: Format, described: types.Type
) -> Document | None:
    """The file from --config, if this is the read that it stands for. A program may read other files as well."""
    config = frame.run.inputs.config
    if config is None:
        return None
    if isinstance(described, types.Struct | types.Enum):
        return config if _is_meant_for(config, described) else None
    if has_name_of_config(frame, content):
        return config
    if described != types.Plain("Value") or language is not config.format:
        return None
    return config if found is None or _shares_keys(frame, config, found) else None


def has_name_of_config(frame: Frame, content: FileContent) -> bool:
    config, pattern = frame.run.inputs.config, name_pattern(content.path)
    return config is not None and pattern is not None and fnmatch.fnmatchcase(PurePath(config.file).name, pattern)


def _is_meant_for(document: Document, described: types.Type) -> bool:
    """Whether the file has most of the struct's fields, or the struct most of the file's."""
    if not isinstance(described, types.Struct | types.Enum) or document.is_large:
        return False
    if is_likely(document.value, described):
        return True
    if not isinstance(described, types.Struct) or not isinstance(document.value, dict):
        return False
    present = [field for field in described.fields if document.value.keys() & {field.key, *field.aliases}]
    return 2 * len(present) > len(described.fields)


def _shares_keys(frame: Frame, config: Document, found: DataFile) -> bool:
    try:
        own = open_data(frame, found, config.format).value
    except CkptError:
        return True
    return isinstance(own, dict) and isinstance(config.value, dict) and bool(own.keys() & config.value.keys())
