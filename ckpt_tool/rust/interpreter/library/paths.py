"""`Path` and `PathBuf`, and the paths that the environment and the Hugging Face Hub give."""

import posixpath

from ckpt_tool.core.schema import ReasonKind, UnknownReason
from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.frame import Frame
from ckpt_tool.rust.interpreter.inputs import ArgumentDefault, argument_key
from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.library.formatting import macro_arguments
from ckpt_tool.rust.interpreter.library.registry import ANY_NAME, UNKNOWN, function, macro, method
from ckpt_tool.rust.interpreter.text import PATH, STRING, Piece, concatenated, known_end, pieces_of, retyped
from ckpt_tool.rust.interpreter.values import NONE, Items, PathString, Record, Text, Unknown, Value, err, ok, some
from ckpt_tool.rust.syntax import Node

_PATHS = ("Path", "PathBuf")
_PATH_LIKE = (*_PATHS, "String", UNKNOWN)
"""`as_ref()` makes a path of a string, and the type of an unknown value may be unknown too."""
_FROM_THE_USER = ReasonKind.COMMAND_LINE
_HUB = Record(Type("hf_hub::Api"), None, {})


def _pieces(call: Call, value: Value) -> list[Piece]:
    return list(pieces_of(value, call.frame.doubt(value, call.node)))


def _may_be_a_path(value: Value) -> bool:
    return not isinstance(value, Unknown) or value.type.head in (None, *_PATHS, "String")


@function(_PATHS, "new", "from")
def _new(call: Call) -> Value | None:
    return retyped(call.argument(0), PATH) if call.arguments else PathString()


@method(_PATH_LIKE, "to_path_buf", "as_path", "into_path_buf")
def _as_path(call: Call) -> Value | None:
    return retyped(call.receiver, PATH)


@method((*_PATHS, "String"), "display", "to_string_lossy", "as_os_str", "into_os_string", "to_os_string", "to_str")
def _as_string(call: Call) -> Value | None:
    text = retyped(call.receiver, STRING)
    return some(text) if text is not None and call.name == "to_str" else text


@method(_PATHS, "canonicalize")
def _canonical(call: Call) -> Value:
    return ok(call.receiver)


@method(_PATH_LIKE, "join")
@method(_PATHS, "push")
def _join(call: Call) -> Value | None:
    if len(call.arguments) != 1 or not _may_be_a_path(call.receiver):
        return None
    child = call.argument(0)
    if isinstance(call.receiver, Unknown) and call.receiver.type.head is None and not _names_a_file(child):
        return None  # it may be a list of strings, joined by a separator
    path = _joined(_pieces(call, call.receiver), _pieces(call, child))
    return call.update(path) if call.name == "push" else path


def _names_a_file(value: Value) -> bool:
    return isinstance(value, str | Text) and any(letter.isalnum() for letter in known_end(value))


def _joined(folder: list[Piece], child: list[Piece]) -> Value:
    is_absolute = isinstance(child[0], str) and child[0].startswith("/")
    if is_absolute or folder == [""]:
        return concatenated(child, PATH)
    has_slash = isinstance(folder[-1], str) and folder[-1].endswith("/")
    return concatenated([*folder, "" if has_slash else "/", *child], PATH)


def _split(call: Call) -> tuple[list[Piece], str] | None:
    """The receiver's folder with its last slash, and its file name. None if the name is not known."""
    *before, last = _pieces(call, call.receiver)
    if not isinstance(last, str):
        return None
    folder, slash, name = last.rstrip("/").rpartition("/")
    if (before and not slash) or name in ("", ".", ".."):
        return None
    return [*before, folder + slash], name


@method(_PATH_LIKE, "with_extension", "set_extension")
def _with_extension(call: Call) -> Value | None:
    if not _may_be_a_path(call.receiver):
        return None
    path = with_extension(call, call.receiver, call.argument(0))
    return call.update(path, True) if call.name == "set_extension" else path


def with_extension(call: Call, path: Value, extension: Value) -> Value:
    """The path with its extension replaced, as `Path::with_extension` and Burn's recorders do it."""
    *stem, last = _pieces(call, path)
    if isinstance(last, str):
        # After an unknown stretch, a leading dot starts an extension and not a hidden file's name.
        start = "_" if stem else ""
        last = posixpath.splitext(start + last.rstrip("/"))[0][len(start) :]
    dot = "" if extension == "" else "."
    return concatenated([*stem, last, dot, *_pieces(call, extension)], PATH)


@method(_PATH_LIKE, "with_file_name", "set_file_name")
def _with_file_name(call: Call) -> Value | None:
    if not _may_be_a_path(call.receiver):
        return None
    parts = _split(call)
    folder = parts[0] if parts else [call.unknown(), "/"]
    path = concatenated([*folder, *_pieces(call, call.argument(0))], PATH)
    return call.update(path) if call.name == "set_file_name" else path


@method((*_PATHS, "String"), "parent", "file_name", "file_stem", "extension")
def _part(call: Call) -> Value:
    parts = _split(call)
    if parts is None:
        return call.unknown().of(Type("Option", (PATH if call.name == "parent" else STRING,)))
    (*before, folder), name = parts
    if call.name == "parent":
        if before or folder != "/":
            folder = str(folder).rstrip("/")
        return some(concatenated([*before, folder], PATH))
    stem, extension = posixpath.splitext(name)
    if call.name == "extension":
        return some(extension[1:]) if extension else NONE
    return some(stem if call.name == "file_stem" else name)


@method(_PATHS, "exists", "try_exists", "is_file", "is_dir", "is_absolute", "is_relative", "starts_with", "ends_with")
def _question(call: Call) -> Value:
    """What is on the disk may differ when the program runs. Asking leaves the path as it is."""
    return call.frame.unknown(call.node, "depends on the disk")


@function("env", "current_dir")
def _current_folder(call: Call) -> Value:
    return ok(PathString("."))


@function("env", "args", "args_os", "var", "var_os")
def _from_the_user(call: Call) -> Value:
    """As with clap, a search can try what the program does when it is given nothing."""
    frame = call.frame
    name = call.argument(0) if call.arguments else None
    subject = f"${name}" if isinstance(name, str) else call.node.excerpt()
    given = Unknown(UnknownReason(f"{subject} is given when the program runs", call.node.place, None, _FROM_THE_USER))
    key = argument_key(given.doubt)
    if call.name.startswith("args"):
        own_name = frame.unknown(call.node, "starts with the program's name", STRING)
        frame.run.inputs.defaults[key] = ArgumentDefault(Items((own_name,), "iterator"), "no arguments")
    elif isinstance(name, str):
        unset = NONE if call.name == "var_os" else err(frame.unknown(call.node, "is not set"))
        frame.run.inputs.defaults[key] = ArgumentDefault(unset, f"no ${name}")
    frame.run.outside_influences += 1
    return frame.run.inputs.defaults[key].value if key in frame.run.inputs.defaults_taken else given


@macro("env")
def _build_variable(frame: Frame, node: Node, expected: Type) -> Value:
    names = macro_arguments(node) or []
    package = frame.scope.crate.package
    name = frame.plain(names[0]) if names else None
    if package and name == "CARGO_MANIFEST_DIR":
        return package.folder.as_posix()
    if name == "OUT_DIR" and (folder := frame.run.project.out_dir(frame.scope.crate)):
        return folder.as_posix()
    return frame.unknown(node, "is set when the crate is built", STRING)


@function(("hf_hub::Api", "hf_hub::ApiBuilder"), "new", "from_env", "from_cache")
def _hub(call: Call) -> Value:
    return ok(_HUB) if call.owner.name.endswith("::Api") else _HUB


@method(("hf_hub::Api", "hf_hub::ApiRepo"), ANY_NAME)
def _hub_method(call: Call) -> Value | None:
    """A download gives a path in some cache, which ends with the name that was asked for."""
    if call.name in ("get", "download") and call.arguments:
        folder = call.frame.unknown(call.node, "is downloaded")
        return ok(_joined([folder], _pieces(call, call.argument(0))))
    if call.name == "build":
        return ok(_HUB)
    return _HUB if call.name in ("model", "repo") or call.name.startswith("with_") else None
