"""In a large project, or one whose model is named, which files to parse. A search for words costs far less.

A file is parsed when a path leads into its module, or when its words show that it may matter:

- It mentions a name of interest. These start as the model's name or the words that mark one, and spread to users:
  if `fn train` mentions `Net`, then `train` is of interest too, in its package and in those that depend on it.
- It has an `impl` for a type or trait that a parsed file declares.
- It declares a trait or a macro that a parsed file mentions. These are used without a path.

So the words only ever decide to parse more. What a name means is still decided from the syntax.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.rust.index.cargo.discovery import listing, subfolders
from ckpt_tool.rust.index.cargo.package import Package
from ckpt_tool.rust.index.files import SOURCE_FILE_BYTES
from ckpt_tool.rust.syntax import Node, descendants

_FEW_WORDS = 8
"""Up to this many are quicker to search for one by one than a text is to split."""

_IMPL_HEADER = rb"impl\b[^{]{0,400}"
_PATHLESS_ITEM = rb"(?:trait|macro_rules\s*!)\s+(\w+)"
_SPACE_FOR_PUNCTUATION = bytes(
    byte if byte > 127 or chr(byte).isalnum() or byte == ord("_") else 32 for byte in range(256)
)
_TYPE_KINDS = ("struct_item", "enum_item", "trait_item", "type_item")

Words = set[bytes]


class _Item(NamedTuple):
    """A parsed item that is not of interest yet."""

    names: Words
    mentions: Words


class _Source:
    """One package's files that are not parsed yet, and what is of interest in it."""

    def __init__(self, files: list[str]) -> None:
        self.texts = {file: _read(file) for file in files}
        self.of_interest: Words = set()
        self.items: list[_Item] = []

    @cached_property
    def impls(self) -> dict[bytes, list[str]]:
        """For each word, the files that have it in the header of an `impl`."""
        return self._files_by_word(_IMPL_HEADER, b"impl")

    @cached_property
    def pathless(self) -> dict[bytes, list[str]]:
        """For each trait and macro, the files that declare it."""
        return self._files_by_word(_PATHLESS_ITEM, b"trait", b"macro_rules")

    def _files_by_word(self, pattern: bytes, *keywords: bytes) -> dict[bytes, list[str]]:
        files: dict[bytes, list[str]] = {}
        for file, text in self.texts.items():
            if text and any(keyword in text for keyword in keywords):
                for word in _words(b" ".join(re.findall(pattern, text))):
                    files.setdefault(word, []).append(file)
        return files

    def mentioning(self, words: Words) -> list[str]:
        return [file for file, text in self.texts.items() if text and _mentions(text, words)]


def rust_files(package: Package) -> Iterator[str]:
    """The .rs files in a package's folder, without those of the packages inside it."""
    waiting = [str(package.folder)]
    while waiting:
        folder = waiting.pop()
        entries = listing(folder)
        if folder == str(package.folder) or not any(entry.name == "Cargo.toml" for entry in entries):
            yield from (entry.path for entry in entries if entry.name.endswith(".rs") and entry.is_file())
            waiting += [entry.path for entry in subfolders(entries)]


def has_words(package: Package, words: Iterable[str]) -> bool:
    """Whether any of the package's files has one of these words."""
    return bool(_Source(list(rust_files(package))).mentioning({word.encode() for word in words}))


class Reach:
    """Holds back the modules of these files until they are reached. With no files, it holds back nothing."""

    def __init__(self, files: dict[Package, list[str]]) -> None:
        self._sources = {package: _Source(paths) for package, paths in files.items()}
        self._owners = {file: package for package, paths in files.items() for file in paths}
        self._wanted: set[str] = set()
        """The files to parse, and every folder above them."""
        self._held: dict[str, tuple[str, Callable[[], None]]] = {}
        """By a module's file: the folder of its own modules, and what parses it."""
        self._news: list[tuple[Package, Words]] = []
        """Names that have become of interest in a package, and have not been searched for."""
        self._searched: set[tuple[str, bool]] = set()
        self._is_settling = False
        for source in self._sources.values():
            self.want(file for file, text in source.texts.items() if text is None or _leads_elsewhere(text))

    @property
    def files(self) -> Iterable[str]:
        return self._owners.keys()

    def hold(self, file: Path, folder: Path, parse: Callable[[], None]) -> bool:
        """Whether the module can wait. If so, `parse` is called when it can wait no longer."""
        if str(file) not in self._owners or self._is_due(str(file), str(folder)):
            return False
        self._held[str(file)] = str(folder), parse
        return True

    def _is_due(self, file: str, folder: str) -> bool:
        return file in self._wanted or folder in self._wanted

    def want(self, files: Iterable[str]) -> None:
        """Have these parsed at the next `settle`, and the modules on the way to them."""
        for path in files:
            while path not in self._wanted:
                self._wanted.add(path)
                path = os.path.dirname(path)

    def want_mentions(self, names: Iterable[str], with_users: bool) -> bool:
        """Want the files that mention any of these. False if none does."""
        words = {name.encode(errors="replace") for name in names}
        found = [file for source in self._sources.values() for file in source.mentioning(words)]
        self.want(found)
        if with_users:
            for package, source in self._sources.items():
                source.of_interest |= words
                self._news.append((package, set()))
        return bool(found)

    def parse_mentions(self, names: Iterable[str], with_users: bool) -> None:
        """Parse the files that mention any of these. Each name is searched for once."""
        if new := {name for name in names if (name, with_users) not in self._searched}:
            self._searched |= {(name, with_users) for name in new}
            self.want_mentions(new, with_users)
            self.settle()

    def settle(self) -> None:
        """Parse what is wanted, and what that makes wanted in turn."""
        if self._is_settling:
            return
        self._is_settling = True
        try:
            while self._spread() or self._parse_due():
                pass
        finally:
            self._is_settling = False

    def _parse_due(self) -> bool:
        due = [file for file, (folder, _) in self._held.items() if self._is_due(file, folder)]
        for file in due:
            _, parse = self._held.pop(file)
            parse()
        return bool(due)

    def parsed(self, file: Path, package: Package | None, tree: Node) -> None:
        """Take note of what a file declares and mentions."""
        if package is None or package not in self._sources:
            return
        source = self._sources[package]
        source.texts.pop(str(file), None)
        items = list(_items(tree))
        source.items += [_Item(_names(node), _words(text.encode())) for node, text in items]
        types = {name for node, _ in items if node.kind in _TYPE_KINDS for name in _names(node)}
        mentions = _words(tree.text.encode())
        self._news.append((package, set()))
        for user in self._users[package] if types else ():
            self._want_listed(self._sources[user].impls, types)
        for used in self._sources.keys() & {package, *package.local_dependencies}:
            self._want_listed(self._sources[used].pathless, mentions)

    def _want_listed(self, files: dict[bytes, list[str]], words: Words) -> None:
        for word in words & files.keys():
            self.want(files.pop(word))

    @cached_property
    def _users(self) -> dict[Package, list[Package]]:
        """Each package, and those that can see its names."""
        users = {package: [package] for package in self._sources}
        for package in self._sources:
            for used in package.local_dependencies:
                users.get(used, []).append(package)
        return users

    def _spread(self) -> bool:
        """One round of interest passing from names to the items that mention them. False if there was no news."""
        news: dict[Package, Words] = {}
        for package, words in self._news:
            news.setdefault(package, set()).update(words)
        self._news = []
        for package, words in news.items():
            source = self._sources[package]
            words -= source.of_interest
            source.of_interest |= words
            if words:
                self.want(source.mentioning(words))
            reached = [item for item in source.items if not item.mentions.isdisjoint(source.of_interest)]
            source.items = [item for item in source.items if item.mentions.isdisjoint(source.of_interest)]
            if names := {name for item in reached for name in item.names}:
                self._news += [(user, names) for user in self._users[package]]
        return bool(news)


def _read(file: str) -> bytes | None:
    """None if it cannot be searched as bytes. It is then parsed, which says what is wrong with it."""
    try:
        with open(file, "rb", buffering=0) as stream:
            if os.fstat(stream.fileno()).st_size > SOURCE_FILE_BYTES:
                return None
            text = stream.read()
    except OSError:
        return None
    return None if b"\0" in text else text


def _leads_elsewhere(text: bytes) -> bool:
    """Whether some of the module's code may lie outside its own file and folder."""
    return b"include!" in text or b"#[path" in text or (b"cfg_attr" in text and b"path" in text)


def _words(text: bytes) -> Words:
    return set(text.translate(_SPACE_FOR_PUNCTUATION).split())


def _mentions(text: bytes, words: Words) -> bool:
    if len(words) <= _FEW_WORDS and not any(word in text for word in words):
        return False
    return not words.isdisjoint(text.translate(_SPACE_FOR_PUNCTUATION).split())


def _items(parent: Node) -> Iterator[tuple[Node, str]]:
    """Each item, with its text and that of its attributes."""
    attributes = ""
    for node in parent.children:
        if node.kind == "attribute_item":
            attributes += node.text
            continue
        if node.kind != "mod_item":
            yield node, attributes + node.text
        elif body := node.get("body"):
            yield from _items(body)
        attributes = ""


def _names(item: Node) -> Words:
    """The words by which other code gets at an item."""
    if item.kind == "use_declaration":
        aliases = [node.get("alias") for node in descendants(item) if node.kind == "use_as_clause"]
        return {alias.text.encode() for alias in aliases if alias} - {b"_"}
    name = item.get("name")
    if item.kind == "impl_item":
        name = item.get("type")
        while name and (inner := name.get("type") or name.get("name")):
            name = inner
    return {name.text.removeprefix("r#").encode()} - {b"main"} if name else set()
