"""A saved config, or one section of it."""

import codecs
import os

from ckpt_tool.core.errors import CkptError, VerdictError, over_limit
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Code, Place
from ckpt_tool.core.limits import CONFIG_BYTES
from ckpt_tool.core.text import decode_text, detect_encoding
from ckpt_tool.core.wording import did_you_mean, some
from ckpt_tool.serde.formats import Format, parse_toml, parse_yaml
from ckpt_tool.serde.types import Json
from ckpt_tool.serde.values import Flaw, JsonNode, key_in


class Document(NamedTuple):
    """A config file that has been parsed."""

    file: str
    whole: Json
    section: str = ""
    """The dotted path after `#`."""
    flaws: tuple[Flaw, ...] = ()
    format: Format = Format.JSON
    is_large: bool = False
    """It is data rather than a config, so it has no lines and is not judged."""

    @property
    def value(self) -> Json:
        return self.node.value

    @property
    def node(self) -> JsonNode:
        node = JsonNode(self.whole, "", getattr(self.whole, "line", None))
        for segment in self.section.split(".") if self.section else ():
            key = key_in(node.value, segment)
            if key is None:
                sections = [str(name) for name, child in node.children() if isinstance(child.value, dict | list)]
                listing = f"Its sections are {some(sections, 8)}." if sections else "Leave out the # and what follows."
                message = f"{node.path or 'the config'} has no section {segment!r}"
                raise CkptError(message, hint=did_you_mean(segment, sections) or listing, place=Place(self.file))
            node = node.child(key)
        return node

    def with_value(self, value: Json) -> "Document":
        """Changes `whole` in place if this is a section of it."""
        if not self.section:
            return self._replace(whole=value)
        above, _, last = self.section.rpartition(".")
        container = self._replace(section=above).value
        container[key_in(container, last)] = value
        return self


def split_location(location: str) -> tuple[str, str]:
    """`train.json#model` is a file and a section, unless a file has that very name."""
    if "#" not in location or os.path.exists(location):
        return location, ""
    file, _, section = location.rpartition("#")
    return (location, "") if "/" in section or os.sep in section else (file, section)


def parse_config(raw: bytes, file: str, section: str = "", language: Format = Format.JSON) -> Document:
    """Parse a file's bytes. JSON that serde_json refuses but that has one clear meaning is read, with its flaws."""
    if len(raw) > CONFIG_BYTES:
        raise over_limit(file, "the size of this config", None, CONFIG_BYTES)
    try:
        text = decode_text(raw, file)
    except CkptError as error:
        raise VerdictError(error.message, hint=error.hint, place=error.place, code=Code.INVALID_CONFIG) from None
    encoding = detect_encoding(raw)
    if language is not Format.JSON and encoding != "utf-8-sig":
        message, hint = f"this is {encoding[:6].upper()} text, which Rust does not read", "Save the file as UTF-8."
        raise VerdictError(message, hint=hint, place=Place(file), code=Code.INVALID_CONFIG)
    if language is not Format.JSON:
        value = parse_toml(text, file) if language is Format.TOML else parse_yaml(text, file)
        return Document(file, value, section, format=language)
    from ckpt_tool.serde.syntax import parse  # compiling its patterns would slow every check

    value, flaws = parse(text, file)
    if encoding != "utf-8-sig":
        flaws.insert(0, Flaw(f"text in {encoding[:6].upper()}", 1))
    elif raw.startswith(codecs.BOM_UTF8):
        flaws.insert(0, Flaw("a byte-order mark", 1))
    return Document(file, value, section, tuple(flaws))
