"""Attributes such as `#[derive(Module)]`, and which code `#[cfg]` leaves in."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.rust.syntax import Node, string_value

SCRIPTED = "build.rs:"
"""Among a crate's features, this prefix marks a `cfg` name that its build script may set."""

_TOKEN = re.compile(r'r(#*)".*?"\1|"(?:\\.|[^"\\])*"|//[^\n]*|/\*.*?\*/|[(),=]|[^\s(),="/]+|/', re.DOTALL)
_MARKS_A_TEST = re.compile(r"(\w+_)?(test|bench)|test_(case|matrix)|rstest|fixture|proptest|quickcheck")


class Attribute(NamedTuple):
    """`name`, `name = value` or `name(arguments)`. A value keeps its quotes."""

    name: str
    value: str | None = None
    arguments: "tuple[Attribute, ...]" = ()

    @property
    def string(self) -> str:
        value = self.value or ""
        return string_value(value) if value.endswith(('"', '"#')) else value


class Attributes(NamedTuple):
    """All the attributes of one item, with `cfg_attr` applied."""

    all: tuple[Attribute, ...] = ()
    enabled: bool | None = True
    """None if it depends on the build profile or on build.rs."""

    def get(self, name: str) -> Attribute | None:
        """The first attribute of this name."""
        return next((attribute for attribute in self.all if attribute.name == name), None)

    def options(self, name: str) -> dict[str, Attribute]:
        """What the attributes of this name list, such as `default` in `#[serde(default)]`."""
        named = [attribute for attribute in self.all if attribute.name == name]
        return {option.name: option for attribute in named for option in attribute.arguments}


PLAIN = Attributes()


@lru_cache(maxsize=1024)
def parse_attributes(text: str) -> tuple[Attribute, ...]:
    """Read a comma-separated list, such as the inside of `#[...]`."""
    tokens = (found[0] for found in _TOKEN.finditer(text) if not found[0].startswith(("//", "/*")))
    return _read_list(tokens)


def _read_list(tokens: Iterator[str]) -> tuple[Attribute, ...]:
    found: list[Attribute] = []
    current = Attribute("")
    for token in tokens:
        if token == ")":
            break
        if token == ",":
            found.append(current)
            current = Attribute("")
        elif token == "(":
            current = current._replace(arguments=_read_list(tokens))
        elif current.value is not None:
            current = current._replace(value=current.value + token)
        elif token == "=":
            current = current._replace(value="")
        else:
            current = current._replace(name=token.rpartition("::")[2])
    return tuple(attribute for attribute in (*found, current) if attribute.name)


def holds(condition: Attribute, features: frozenset[str]) -> bool | None:
    """Whether a `cfg` condition is true for a build on this machine. None if that depends on the build."""
    if condition.name in ("all", "cfg", "any", "not"):
        return _combined(condition.name, [holds(argument, features) for argument in condition.arguments])
    if condition.name == "feature":
        return condition.string in features
    if condition.name in ("debug_assertions", "target_feature") or SCRIPTED + condition.name in features:
        return None
    return (condition.name, condition.string) in _host_conditions()


def _combined(operator: str, answers: list[bool | None]) -> bool | None:
    if operator == "any" and True in answers:
        return True
    if operator in ("all", "cfg") and False in answers:
        return False
    if None in answers:
        return None
    if operator == "not":
        return not any(answers)
    return operator != "any"


def is_host_triple(triple: str) -> bool:
    """Whether a target such as `x86_64-unknown-linux-gnu` is this machine."""
    host = _host()
    system = "darwin" if host["target_os"] == "macos" else host["target_os"]
    parts = [host["target_arch"], host["target_vendor"], system, host["target_env"]]
    return triple == "-".join(filter(None, parts))


@cache
def _host() -> dict[str, str]:
    system = {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform)
    # Importing `platform` for this would take longer than reading most crates' attributes.
    machine = os.uname().machine if hasattr(os, "uname") else os.environ.get("PROCESSOR_ARCHITECTURE", "").lower()
    return {
        "target_family": "windows" if os.name == "nt" else "unix",
        "target_os": system,
        "target_arch": {"arm64": "aarch64", "amd64": "x86_64"}.get(machine, machine),
        "target_vendor": {"macos": "apple", "windows": "pc"}.get(system, "unknown"),
        "target_env": {"linux": "gnu", "windows": "msvc"}.get(system, ""),
        "target_pointer_width": "64",
        "target_endian": sys.byteorder,
        "panic": "unwind",
    }


@cache
def _host_conditions() -> set[tuple[str, str]]:
    atomics = [("target_has_atomic", width) for width in ("8", "16", "32", "64", "ptr")]
    return {*_host().items(), *atomics, (_host()["target_family"], ""), ("true", "")}


def read_attributes(nodes: Iterable[Node], features: frozenset[str]) -> Attributes:
    """What a run of `#[...]` nodes says. Tests and benchmarks count as switched off."""
    found: list[Attribute] = []
    waiting = [attribute for node in nodes for attribute in parse_attributes(node.text.lstrip("#! ")[1:-1])]
    while waiting:
        attribute = waiting.pop(0)
        if attribute.name != "cfg_attr":
            found.append(attribute)
        elif attribute.arguments and holds(attribute.arguments[0], features):
            waiting += attribute.arguments[1:]
    if any(_MARKS_A_TEST.fullmatch(attribute.name) for attribute in found):
        return Attributes(tuple(found), enabled=False)
    conditions = tuple(attribute for attribute in found if attribute.name == "cfg")
    return Attributes(tuple(found), holds(Attribute("all", arguments=conditions), features))


def enabled_parts(node: Node, features: frozenset[str]) -> list[Node] | None:
    """The arguments or items that `cfg` leaves in. None if that depends on the build."""
    if "#" not in node.text:
        return node.children
    kept = list(attributed(node.children, features))
    if not all(attributes.enabled for _, attributes in kept):
        return None
    return [part for part, _ in kept]


def attributed(nodes: Iterable[Node], features: frozenset[str]) -> Iterator[tuple[Node, Attributes]]:
    """Each node with the attributes before it, leaving out what `cfg` switches off."""
    before: list[Node] = []
    for node in nodes:
        if node.kind == "attribute_item":
            before.append(node)
        elif node.kind not in ("visibility_modifier", "inner_attribute_item"):
            if node.kind in ("field_initializer", "shorthand_field_initializer", "match_arm"):
                before += [child for child in node.children if child.kind == "attribute_item"]
            attributes = read_attributes(before, features) if before else PLAIN
            before = []
            if attributes.enabled is not False:
                yield node, attributes
