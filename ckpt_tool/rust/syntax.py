"""Rust's syntax tree: tree-sitter's nodes behind a small interface that remembers what it has looked up."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Place

if TYPE_CHECKING:
    import tree_sitter

_COMMENTS = frozenset({"line_comment", "block_comment"})
_TURBOFISH_IN_A_FIELD = r"(\w: ?\w{1,40})::<(?=[^()\n]{1,200}>,?\s*(\n|\}))"
"""Rust allows `layers: Vec::<Linear>,` and the grammar does not."""
_HAVE_BOUNDS = ("type_parameters", "where_clause", "trait_item")
_WORD = re.compile(r"(?:r#)?[^\W\d]\w*")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "0": "\0"}


class Malformed(Exception):
    """The code lacks a part that valid Rust always has."""


class Origin(NamedTuple):
    """Where a piece of parsed text starts."""

    file: str | None
    """None for code that the user cannot open: Burn's catalogue, or an expression from the command line."""
    first_line: int = 1


class Node:
    """A piece of syntax. `kind` and the names of fields are those of the tree-sitter-rust grammar."""

    __slots__ = ("_children", "_fields", "_raw", "_text", "kind", "memo", "origin")

    def __init__(self, raw: "tree_sitter.Node", origin: Origin) -> None:
        self._raw = raw
        self._children: list[Node] | None = None
        self._fields: dict[str, Node] = {}
        self._text: str | None = None
        self.kind = raw.type
        self.origin = origin
        self.memo: Any = None
        """What the one reader of this kind of node worked out the first time."""

    @property
    def text(self) -> str:
        if self._text is None:
            self._text = (self._raw.text or b"").decode(errors="replace")
        return self._text

    @property
    def name(self) -> str:
        return self["name"].text

    @property
    def children(self) -> "list[Node]":
        """Without punctuation and comments."""
        if self._children is None:
            return self._wrap_children()
        return self._children

    def _wrap_children(self) -> "list[Node]":
        children = self._children = []
        field_name = self._raw.field_name_for_child
        for position, raw in enumerate(self._raw.children):
            field = field_name(position)
            kind = raw.type
            is_part = (raw.is_named or kind == "_") and kind not in _COMMENTS
            if not (is_part or field):
                continue
            child = Node(raw, self.origin)
            if is_part:
                children.append(child)
            if field:
                self._fields.setdefault(field, child)
        return children

    @property
    def first(self) -> "Node":
        if not self.children:
            raise Malformed
        return self.children[0]

    @property
    def last(self) -> "Node":
        return self.children[-1] if self.children else self.first

    def get(self, field: str) -> "Node | None":
        """The child in a named field, such as a function's `body`."""
        if self._children is None:
            self._wrap_children()
        return self._fields.get(field)

    def __getitem__(self, field: str) -> "Node":
        child = self.get(field)
        if child is None:
            raise Malformed
        return child

    def child(self, kind: str) -> "Node | None":
        """The first child of this kind."""
        return next((child for child in self.children if child.kind == kind), None)

    def inside(self, field: str) -> "list[Node]":
        """The children of a field that may be absent."""
        child = self.get(field)
        return child.children if child else []

    def tokens(self) -> list[str]:
        """The kinds of all children, punctuation and keywords included."""
        return [raw.type for raw in self._raw.children if raw.type not in _COMMENTS]

    @property
    def is_broken(self) -> bool:
        return self._raw.has_error

    @property
    def line(self) -> int:
        return self._raw.start_point[0] + self.origin.first_line

    @property
    def place(self) -> Place | None:
        return Place(self.origin.file, self.line) if self.origin.file else None

    def words(self) -> set[str]:
        """Every word in the text: a cheap superset of the names that it uses."""
        return set(_WORD.findall(self.text))

    def excerpt(self) -> str:
        """The start of the text on one line, quoted for a message."""
        text = " ".join(self.text[:200].split()).replace(" .", ".").replace("( ", "(")
        return f"`{text}`" if len(text) <= 60 else f"`{text[:57]}...`"


def _root(source: bytes) -> "tree_sitter.Node":
    from ckpt_tool.rust.grammar import rust_parser

    return rust_parser().parse(source).root_node


def parse(text: str, origin: Origin) -> Node:
    """The tree of a whole file. What does not parse is left in it, marked `is_broken`."""
    root = _root(text.encode(errors="replace"))
    if root.has_error:
        without_turbofish = re.sub(_TURBOFISH_IN_A_FIELD, r"\1<", text)
        if without_turbofish != text:
            text = without_turbofish
            root = _root(text.encode(errors="replace"))
    if gaps := _empty_bounds(root):
        source = text.encode(errors="replace")
        pieces = [source[start:end] for start, end in pairwise([0, *gaps, len(source)])]
        root = _root(b" Sized".join(pieces))
    return Node(root, origin)


def _empty_bounds(root: "tree_sitter.Node") -> list[int]:
    """Where a bound is left out, as in `where T:,` or `T: Clone +,`. Rust allows that and the grammar does not."""
    gaps = []
    waiting = [root] if root.has_error else []
    while waiting:
        parent = waiting.pop()
        for child in parent.children:
            is_left_out = child.is_missing and parent.type == "trait_bounds"
            is_loose_sign = child.is_error and child.text in (b":", b"+") and parent.type in _HAVE_BOUNDS
            if is_left_out or is_loose_sign:
                gaps.append(child.end_byte)
            elif child.has_error:
                waiting.append(child)
    return sorted(gaps)


def parse_expression(text: str, origin: Origin) -> Node | None:
    """The tree of one expression, or None if the text is anything else."""
    tree = parse(f"const X: X = {text}\n;", origin)
    if tree.is_broken or len(tree.children) != 1:
        return None
    return tree.first.get("value")


def origin_of(node: Node) -> Origin:
    """For parsing again a piece of text that starts where `node` does."""
    return Origin(node.origin.file, node.line)


def string_value(literal: str) -> str:
    """The content of a string or character literal."""
    if literal.startswith('"') and "\\" not in literal:
        return literal[1:-1]
    if raw := re.fullmatch(r'[bc]?r(#*)"(.*)"\1', literal, re.DOTALL):
        return raw[2]
    return re.sub(r"\\(u\{(\w{1,6})\}|x(\w\w)|\n\s*|.)", _unescape, literal.lstrip("bc")[1:-1])


def _unescape(escape: re.Match[str]) -> str:
    if digits := escape[2] or escape[3]:
        try:
            return chr(int(digits, 16))
        except ValueError:
            raise Malformed from None
    if escape[1].startswith("\n"):  # a backslash at the end of a line joins it to the next
        return ""
    return _ESCAPES.get(escape[1], escape[1])


class Segment(NamedTuple):
    """One step of a path, such as `Vec::<u8>` in `Vec::<u8>::new`."""

    name: str
    arguments: tuple[Node, ...] = ()
    type: Node | None = None
    """The `T` of a leading `<T>` or `<T as Trait>`."""


def segments(node: Node) -> list[Segment]:
    """The steps of a path."""
    if node.kind in ("scoped_identifier", "scoped_type_identifier"):
        path = node.get("path")
        before = segments(path) if path else []
        return [*before, Segment(node.name)]
    if node.kind in ("generic_type", "generic_type_with_turbofish", "generic_function"):
        *before, last = segments(node.get("type") or node["function"])
        return [*before, last._replace(arguments=type_arguments(node))]
    if node.kind == "bracketed_type":
        inside = node.first
        if inside.kind == "qualified_type":
            inside = inside["type"]
        return [Segment("", type=inside)]
    return [Segment(node.text)]


def type_arguments(node: Node) -> tuple[Node, ...]:
    """The types and constants between `<` and `>`."""
    arguments = node.inside("type_arguments")
    return tuple(argument for argument in arguments if argument.kind not in ("lifetime", "type_binding"))


def descendants(node: Node) -> Iterator[Node]:
    """The node and all below it, in the order of the text."""
    waiting = [node]
    while waiting:
        current = waiting.pop()
        yield current
        waiting += reversed(current.children)
