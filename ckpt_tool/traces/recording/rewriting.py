"""A Rust file with text inserted into it. No insertion holds a line break, so every line keeps its number."""

from collections.abc import Callable, Iterator

from tree_sitter import Node

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.rust.grammar import rust_parser

_COMMENTS = frozenset({"line_comment", "block_comment"})
_LITERAL_MACROS = frozenset({"stringify", "quote", "concat", "cfg", "matches"})
"""Their arguments look like expressions, but are not run."""


class Wrap(NamedTuple):
    """Text to put before and after a range of bytes."""

    start: int
    end: int
    before: str
    after: str


class Attempt(NamedTuple):
    wraps: tuple[Wrap, ...]
    loss: str | None = None
    """What goes unrecorded this way, for the user."""


class Change(NamedTuple):
    """One place to rewrite. If rustc refuses an attempt, the next is tried. The last always changes nothing."""

    start: int
    end: int
    line: int
    attempts: tuple[Attempt, ...]


class RewrittenFile:
    def __init__(self, source: bytes, changes: list[Change]) -> None:
        self.source = source
        self.changes = changes
        self._chosen = [0] * len(changes)
        self._ranges: dict[int, tuple[int, int]] = {}
        """Where each change is in the text that was last given out."""

    def text(self) -> bytes:
        pieces, copied, length = [], 0, 0
        self._ranges = {}
        for offset, number, inserted in self._insertions():
            pieces += [self.source[copied:offset], inserted]
            start = length + offset - copied
            copied, length = offset, start + len(inserted)
            first, _ = self._ranges.get(number, (start, 0))
            self._ranges[number] = (first, length)
        return b"".join([*pieces, self.source[copied:]])

    def _insertions(self) -> list[tuple[int, int, bytes]]:
        """In the order of the text. At one offset, inner wraps close first and outer wraps open first."""
        wraps = [(wrap, number) for number in range(len(self.changes)) for wrap in self._attempt(number).wraps]
        # Of two wraps around the same bytes, the one that belongs to the larger change is outside.
        wraps.sort(key=lambda item: (item[0].start, -item[0].end, -self._size(item[1])))
        keyed = []
        for depth, (wrap, number) in enumerate(wraps):
            keyed.append(((wrap.start, 1, depth), number, wrap.before))
            keyed.append(((wrap.end, 0, -depth), number, wrap.after))
        return [(key[0], number, text.encode()) for key, number, text in sorted(keyed) if text]

    def _attempt(self, number: int) -> Attempt:
        return self.changes[number].attempts[self._chosen[number]]

    def _size(self, number: int) -> int:
        return self.changes[number].end - self.changes[number].start

    def change_at(self, start: int, end: int) -> int | None:
        """The innermost change around these bytes of the rewritten text."""
        around = [number for number, (first, last) in self._ranges.items() if first <= start and end <= last]
        return min(around, key=self._size, default=None)

    def give_way(self, number: int) -> None:
        self._chosen[number] += 1

    def losses(self) -> list[tuple[int, str]]:
        """The line of each change that records less than it should, and what is lost."""
        attempts = ((change.line, self._attempt(number)) for number, change in enumerate(self.changes))
        return [(line, attempt.loss) for line, attempt in attempts if attempt.loss]


def parse(source: bytes) -> Node:
    return rust_parser().parse(source).root_node


def text_of(node: Node | None) -> str:
    """A node's source on one line, without its comments."""
    if node is None:
        return ""
    text = (node.text or b"").decode(errors="replace")
    if "\n" not in text:
        return text
    if not node.children or node.type.endswith("string_literal"):
        return " ".join(text.split())
    return " ".join(text_of(child) for child in node.children if child.type not in _COMMENTS)


def parts(node: Node | None) -> list[Node]:
    """A node's children, without punctuation and comments."""
    return [child for child in node.named_children if child.type not in _COMMENTS] if node else []


def walk(root: Node, skip: Callable[[Node], bool] = lambda _: False) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if not skip(node):
            yield node
            waiting += reversed(node.named_children)


def macro_arguments(macro: Node, source: bytes) -> Node | None:
    """The arguments of a macro such as `vec!` or `println!`, parsed as expressions at their own offsets and lines."""
    tokens = macro.named_children[-1]
    name = text_of(macro.child_by_field_name("macro")).rpartition("::")[2]
    if tokens.type != "token_tree" or name in _LITERAL_MACROS:
        return None
    lines = tokens.start_point[0]
    padding = b"\n" * lines + b" " * (tokens.start_byte - lines)
    tree = parse(padding + b"[" + source[tokens.start_byte + 1 : tokens.end_byte - 1] + b"];")
    return None if tree.has_error else tree
