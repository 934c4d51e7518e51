"""`std::fs`, readers, `include_str!` and `include_bytes!`. They give a `FileContent`, and open nothing."""

import os

from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.frame import Frame
from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.library.formatting import macro_arguments
from ckpt_tool.rust.interpreter.library.registry import FILE_CONTENT, function, macro, method
from ckpt_tool.rust.interpreter.text import PATH
from ckpt_tool.rust.interpreter.values import FileContent, Items, PathString, Ref, Value, ok
from ckpt_tool.rust.syntax import Node

_FILE_MODULES = ("fs", "fs_err", "tokio::fs")
_FILE_TYPES = ("File", "fs_err::File", "tokio::File")


@function(_FILE_MODULES, "read", "read_to_string")
@function(_FILE_TYPES, "open")
def _open(call: Call) -> Value:
    return ok(FileContent(call.settled(0, PATH), call.node.place, is_reader=call.name == "open"))


@macro("include_str", "include_bytes")
def _include(frame: Frame, node: Node, expected: Type) -> Value | None:
    arguments = macro_arguments(node)
    if not arguments or node.origin.file is None:
        return None
    path = frame.plain(arguments[0])
    if isinstance(path, str) and "\0" not in path:
        folder = os.path.dirname(os.path.abspath(node.origin.file))
        path = PathString(os.path.normpath(os.path.join(folder, path)))
    return FileContent(path, node.place, is_embedded=True)


@function(("BufReader", "Cursor", "Vec", "String", "Bytes", "bytes::Bytes"), "new", "from", "with_capacity")
@function(("Bytes", "bytes::Bytes"), "from_static", "from_bytes_vec", "from_elems", "copy_from_slice")
@function("String", "from_utf8_lossy")
def _wrapped(call: Call) -> Value | None:
    content = call.argument(len(call.arguments) - 1) if call.arguments else None
    if not isinstance(content, FileContent):
        return None
    return content._replace(is_reader=call.owner.head in ("BufReader", "Cursor"))


@function("String", "from_utf8")
@function("io", "read_to_string")
def _decoded(call: Call) -> Value | None:
    content = call.argument(0)
    return ok(content._replace(is_reader=False)) if isinstance(content, FileContent) else None


@method(FILE_CONTENT, "as_bytes", "as_slice", "as_str", "into_boxed_slice", "into_bytes", "into_owned", "to_vec")
@method(FILE_CONTENT, "to_string", "by_ref")
def _same_content(call: Call) -> Value:
    return call.receiver


@method(FILE_CONTENT, "read_to_string", "read_to_end")
def _read_into(call: Call) -> Value | None:
    machine = call.frame.machine
    buffer, before = call.raw(0), call.argument(0)
    is_empty = before == "" or (isinstance(before, Items) and not before.items)
    if not (isinstance(buffer, Ref) and is_empty and isinstance(call.receiver, FileContent)):
        return None
    machine.write(machine.follow(buffer), call.receiver._replace(is_reader=False))
    return call.update(call.frame.unknown(call.node, "is read to its end"), ok(call.frame.unknown(call.node)))
