"""Looks into the code that `#[cfg(feature = "...")]` leaves out, for the features that would bring a call back."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.text import read_text
from ckpt_tool.rust.index.attributes import Attribute, read_attributes
from ckpt_tool.rust.index.declarations import module_file, module_folder
from ckpt_tool.rust.index.files import SOURCE_FILE_BYTES
from ckpt_tool.rust.index.items import Crate
from ckpt_tool.rust.syntax import Malformed, Node, Origin, parse

Features = frozenset[str]


class ParsedFile(NamedTuple):
    crate: Crate
    tree: Node
    folder: Path
    """Where its own modules live."""
    beside: Path
    """Where `#[path]` starts from."""


def features_hiding(file: ParsedFile, methods: Collection[str]) -> list[Features]:
    """For each call of one of these methods that is switched off, the features that it needs."""
    if file.crate.package is None or "feature" not in file.tree.text:
        return []
    search = _Search(file.crate.features, file.crate.package.feature_table, methods)
    return list(search.below(file.tree, frozenset(), file.folder, file.beside))


class _Search:
    def __init__(self, enabled: Features, offered: Collection[str], methods: Collection[str]) -> None:
        self._enabled = enabled
        self._offered = offered
        self._methods = methods
        self._opened: set[Path] = set()

    def below(self, node: Node, needed: Features, folder: Path, beside: Path) -> Iterator[Features]:
        """`needed` are the features that `node` itself needs."""
        if needed and node.kind == "field_identifier" and node.text in self._methods:
            yield needed
        inner = [child for child in node.children if child.kind == "inner_attribute_item"]
        before: list[Node] = []
        for child in node.children:
            if child.kind == "attribute_item":
                before.append(child)
                continue
            attributes, before = [*inner, *before], []
            if child.kind != "mod_item" and not self._mentions_a_method(child.text):
                continue
            with_child = self._switching_on(attributes, needed)
            if with_child is None:
                continue
            if child.kind == "mod_item":
                with suppress(Malformed):
                    yield from self._in_module(child, attributes, with_child, folder, beside)
            else:
                yield from self.below(child, with_child, folder, beside)

    def _in_module(
        self, module: Node, attributes: list[Node], needed: Features, folder: Path, beside: Path
    ) -> Iterator[Features]:
        read = read_attributes(attributes, self._enabled | needed)
        if body := module.get("body"):
            own_folder = module_folder(module, read, folder)
            yield from self.below(body, needed, own_folder, own_folder)
        elif needed and (found := module_file(module, read, folder, beside)):  # an enabled file is searched by itself
            file, own_folder = found
            if tree := self._parse(file):
                yield from self.below(tree, needed, own_folder, file.parent)

    def _parse(self, file: Path) -> Node | None:
        """None if it cannot lead to a call. A file that the build leaves out is no reason for an error."""
        real = file.resolve()
        if real in self._opened or real.stat().st_size > SOURCE_FILE_BYTES:
            return None
        self._opened.add(real)
        try:
            text = read_text(str(real))
        except CkptError:
            return None
        return parse(text, Origin(None)) if "mod " in text or self._mentions_a_method(text) else None

    def _mentions_a_method(self, text: str) -> bool:
        return any(method in text for method in self._methods)

    def _switching_on(self, attributes: list[Node], needed: Features) -> Features | None:
        """`needed` with the fewest features that these attributes ask for. None if no features will do."""
        read = read_attributes(attributes, self._enabled | needed)
        if read.enabled is not False:
            return needed
        conditions = [attribute for attribute in read.all if attribute.name == "cfg"]
        named = [name for name in _features_in(conditions) if name in self._offered and name not in self._enabled]
        for more in [*([name] for name in named), named]:
            if read_attributes(attributes, self._enabled.union(needed, more)).enabled is not False:
                return needed.union(more)
        return None


def _features_in(conditions: Collection[Attribute]) -> Iterator[str]:
    for condition in conditions:
        if condition.name == "feature":
            yield condition.string
        elif condition.name != "not":
            yield from _features_in(condition.arguments)
