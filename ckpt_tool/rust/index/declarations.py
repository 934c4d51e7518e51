"""Fills a scope with the items of a file, following `mod` and `include!`."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from ckpt_tool.rust.index.attributes import Attributes, attributed, read_attributes
from ckpt_tool.rust.index.items import (
    AMBIGUOUS,
    Alias,
    Constant,
    Field,
    Function,
    Impl,
    Import,
    Item,
    Names,
    Scope,
    TypeDef,
    Variant,
    generics_of,
)
from ckpt_tool.rust.syntax import Malformed, Node, descendants, origin_of, parse, segments

_MEMBERS: dict[str, type[Function | Constant | Alias]] = {
    "function_item": Function,
    "const_item": Constant,
    "static_item": Constant,
    "type_item": Alias,
}
ITEM_KINDS = frozenset(
    {*_MEMBERS, "struct_item", "enum_item", "impl_item", "trait_item", "mod_item", "use_declaration"}
    | {"extern_crate_declaration", "macro_definition"}
)


def declare_file(scope: Scope, tree: Node, folder: Path, beside: Path) -> None:
    """Put a file's items into `scope`. `folder` is where the file's own modules live, and `beside` is its own."""
    file_attributes = [node for node in tree.children if node.kind == "inner_attribute_item"]
    if read_attributes(file_attributes, scope.crate.features).enabled is not False:
        declare(scope, tree.children, folder, beside)


def declare(scope: Scope, nodes: Iterable[Node], folder: Path | None = None, beside: Path | None = None) -> None:
    """Put these items into `scope`. `beside` is the folder that `#[path]` and `include!` start from."""
    scope.crate.scopes.append(scope)
    for node, attributes in attributed(nodes, scope.crate.features):
        with suppress(Malformed):
            if node.kind == "mod_item":
                _declare_module(scope, node, attributes, folder, beside)
            elif node.kind in ("macro_invocation", "expression_statement") and folder and beside:
                _declare_included(scope, node, folder, beside)
            else:
                _declare_item(scope, node, attributes)


def _declare_included(scope: Scope, node: Node, folder: Path, beside: Path) -> None:
    call = node if node.kind == "macro_invocation" else node.first
    if call.kind == "macro_invocation" and segments(call["macro"])[-1].name == "include":
        scope.crate.project.add_included(scope, call, folder, beside)


def _declare_module(scope: Scope, node: Node, attributes: Attributes, folder: Path | None, beside: Path | None) -> None:
    module = Scope(scope.crate, scope, node.name)
    if body := node.get("body"):
        below = module_folder(node, attributes, folder) if folder else None
        declare(module, body.children, below, below)
    elif folder and beside and (found := module_file(node, attributes, folder, beside)):
        file, below = found
        # A file that two targets include is one module.
        module = scope.crate.project.scope_of(file) or module
        scope.crate.project.add_module(module, file, below)
    _add_name(scope, scope.types, node, module)


def module_folder(node: Node, attributes: Attributes, folder: Path) -> Path:
    """Where the modules of a `mod name { ... }` live."""
    path = attributes.get("path")
    return folder / (path.string if path else node.name.removeprefix("r#"))


def module_file(node: Node, attributes: Attributes, folder: Path, beside: Path) -> tuple[Path, Path] | None:
    """The file of a `mod name;`, and the folder where that file's own modules live."""
    name = node.name.removeprefix("r#")
    path = attributes.get("path")
    files = [beside / path.string] if path else [folder / f"{name}.rs", folder / name / "mod.rs"]
    file = next(filter(os.path.isfile, files), None)
    if file is None:
        return None
    return file, file.parent if path else folder / name


def _declare_item(scope: Scope, node: Node, attributes: Attributes) -> None:
    if node.kind in ("struct_item", "enum_item"):
        definition = _type_definition(scope, node, attributes)
        scope.crate.types.append(definition)
        _add_name(scope, scope.types, node, definition)
    elif node.kind in _MEMBERS:
        _declare_free_item(scope, node)
    elif node.kind == "impl_item":
        _impl_block(scope, node)
    elif node.kind == "trait_item":
        _add_name(scope, scope.types, node, _impl_block(scope, node))
    elif node.kind == "use_declaration":
        _declare_imports(scope, node)
    elif node.kind == "extern_crate_declaration" and (alias := node.get("alias")):
        crate_name = "crate" if node.name == "self" else node.name
        scope.imports[alias.text] = [Import((crate_name,), is_public=True)]
    elif node.kind == "macro_definition":
        scope.crate.project.macros.setdefault(node.name, []).append(node)


def _declare_free_item(scope: Scope, node: Node) -> None:
    """A function, constant, static or alias outside any `impl`."""
    item = _MEMBERS[node.kind](node.name, scope, node)
    if isinstance(item, Function):
        scope.crate.functions.append(item)
    elif node.kind == "static_item":
        scope.crate.functions += _as_function(scope, node)
    namespace = scope.types if isinstance(item, Alias) else scope.values
    _add_name(scope, namespace, node, item)


def _declare_imports(scope: Scope, node: Node) -> None:
    is_public = node.child("visibility_modifier") is not None
    for name, path in _imported(node["argument"], ()):
        if name == "*":
            scope.globs.append(Import(path, is_public))
        else:
            scope.imports.setdefault(name, []).append(Import(path, is_public))


def _as_function(scope: Scope, static: Node) -> list[Function]:
    """A program may build its model in a lazy static, so that is searched like any function."""
    value = static.get("value")
    if value is None or not _has_closure(value):
        return []
    return [Function(static.name, scope, parse(f"fn lazy() {{ {value.text}; }}", origin_of(value)).first)]


def _has_closure(value: Node) -> bool:
    if "|" not in value.text:  # a table of constants may be huge
        return False
    return any(node.kind == "closure_expression" for node in descendants(value))


def _add_name(scope: Scope, namespace: dict[str, Item], node: Node, item: Item) -> None:
    # Two of one name are left when `cfg` cannot be decided.
    namespace[node.name] = AMBIGUOUS if node.name in namespace else item
    if node.child("visibility_modifier") is None:
        scope.private.add(node.name)


def _type_definition(scope: Scope, node: Node, attributes: Attributes) -> TypeDef:
    read_variants = partial(_variants, node, attributes, scope.crate.features)
    if node.is_broken:
        read_variants()  # a type that is malformed is not declared at all
    derives = frozenset(attributes.options("derive"))
    return TypeDef(node.name, scope, node, attributes, generics_of(node), read_variants, derives)


def _variants(node: Node, attributes: Attributes, features: frozenset[str]) -> dict[str | None, Variant]:
    variants: dict[str | None, Variant] = {}
    if node.kind == "struct_item":
        variants[None] = Variant(None, _fields(node, features), attributes, node)
    else:
        for variant, its_attributes in attributed(node.inside("body"), features):
            if variant.kind == "enum_variant":
                variants[variant.name] = Variant(variant.name, _fields(variant, features), its_attributes, variant)
    return variants


def _fields(owner: Node, features: frozenset[str]) -> dict[str, Field]:
    fields = {}
    for position, (node, attributes) in enumerate(attributed(owner.inside("body"), features)):
        if node.kind == "field_declaration":
            fields[node.name] = Field(node.name, node["type"], attributes, node)
        elif node.kind != "ERROR":
            fields[str(position)] = Field(str(position), node, attributes, node)
    return fields


def _impl_block(scope: Scope, node: Node) -> Impl:
    block = Impl(scope, node, generics_of(node))
    project = scope.crate.project
    for member, _ in attributed(node.inside("body"), scope.crate.features):
        if member.kind in _MEMBERS:
            item = _MEMBERS[member.kind](member.name, scope, member, block)
            block.members[item.name] = item
            project.members.setdefault(item.name, []).append(item)
            if isinstance(item, Function):
                scope.crate.functions.append(item)
    if node.get("trait"):
        project.trait_impls.append(block)
    return block


def _imported(node: Node, prefix: Names) -> Iterator[tuple[str, Names]]:
    """Each name that a `use` brings in, or `*`, with the path that it stands for."""
    if node.kind == "use_list":
        for entry in node.children:
            yield from _imported(entry, prefix)
    elif node.kind == "scoped_use_list":
        yield from _imported(node["list"], _extended(prefix, node.get("path")))
    elif node.kind == "use_wildcard":
        yield "*", _extended(prefix, next(iter(node.children), None))
    elif node.kind == "use_as_clause":
        yield node["alias"].text, _extended(prefix, node["path"])
    else:
        path = _extended(prefix, node)
        yield path[-1], path


def _extended(prefix: Names, path: Node | None) -> Names:
    """In `use a::{self}`, the path is `a`."""
    if path is None:
        return prefix
    names = (*prefix, *(segment.name for segment in segments(path)))
    if len(names) > 1 and names[-1] == "self":
        return names[:-1]
    return names
