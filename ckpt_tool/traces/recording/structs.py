"""Teaches the recording to look inside the user's structs and enums that hold tensors, such as a model's output."""

from collections.abc import Iterator, Mapping

from tree_sitter import Node

from ckpt_tool.traces.recording.rewriting import Attempt, Change, Wrap, parts, text_of, walk

_BURNS_HOLDERS = frozenset({"Tensor", "FloatTensor", "IntTensor", "MhaOutput", "LstmState"})


def struct_changes(files: Mapping[str, Node]) -> Iterator[tuple[str, Change]]:
    """For each type of a crate that holds a tensor, at any depth, an `impl Tensors` to put after it."""
    items = [(file, node) for file, root in files.items() for node in walk(root) if _is_plain_type(node)]
    holders = _holders([node for _, node in items])
    for file, node in items:
        if node.type != "type_item" and _name(node) in holders:
            implemented = Attempt((Wrap(node.start_byte, node.end_byte, "", _implementation(node)),))
            left = Attempt((), f"the tensors inside {_name(node)} are not recorded")
            yield file, Change(node.start_byte, node.end_byte, node.start_point[0] + 1, (implemented, left))


def _is_plain_type(node: Node) -> bool:
    """A module's tensors are weights, and are summarised instead."""
    if node.type not in ("struct_item", "enum_item", "type_item"):
        return False
    words = {text_of(part) for attribute in _attributes(node) for part in walk(attribute) if part.type == "identifier"}
    return "Module" not in words


def _holders(items: list[Node]) -> set[str]:
    mentions = [
        (_name(item), {text_of(node) for node in walk(item) if node.type == "type_identifier"}) for item in items
    ]
    holders = set(_BURNS_HOLDERS)
    while more := {name for name, types in mentions if types & holders} - holders:
        holders |= more
    return holders


def _name(node: Node) -> str:
    return text_of(node.child_by_field_name("name"))


def _attributes(node: Node) -> Iterator[Node]:
    before = node.prev_named_sibling
    while before is not None and before.type in ("attribute_item", "line_comment", "block_comment"):
        if before.type == "attribute_item":
            yield before
        before = before.prev_named_sibling


def _conditions(node: Node) -> str:
    """The `#[cfg(..)]` attributes of an item, a variant or a field."""
    return "".join(text_of(item) for item in _attributes(node) if text_of(parts(parts(item)[0])[0]) == "cfg")


def _implementation(item: Node) -> str:
    parameters = [node for node in parts(item.child_by_field_name("type_parameters")) if node.type != "attribute_item"]
    declared = named = ""
    if parameters:
        declared = f"<{', '.join(map(_without_default, parameters))}>"
        named = f"<{', '.join(map(_name, parameters))}>"
    where = "".join(text_of(node) for node in parts(item) if node.type == "where_clause")
    if item.type == "struct_item":
        arms = _arm("Self", item)
    else:
        variants = [node for node in parts(item.child_by_field_name("body")) if node.type == "enum_variant"]
        arms = " ".join(_conditions(variant) + _arm(f"Self::{_name(variant)}", variant) for variant in variants)
    return (
        f" {_conditions(item)} impl{declared} ::ckpt_trace::Tensors for {_name(item)}{named} {where} {{ "
        f"fn find(&self, __label: &str, __found: &mut ::ckpt_trace::Found) {{ match self {{ {arms} }} }} }}"
    )


def _without_default(parameter: Node) -> str:
    tokens = []
    for child in parameter.children:
        if child.type == "=":
            break
        tokens.append(text_of(child))
    return " ".join(tokens)


def _arm(pattern: str, owner: Node) -> str:
    """A match arm that looks into each field of a struct or a variant."""
    body = owner.child_by_field_name("body")
    if body is None:
        fields = []
    elif body.type == "ordered_field_declaration_list":
        fields = [(str(number), "") for number, _ in enumerate(body.children_by_field_name("type"))]
    else:
        fields = [(_name(node), _conditions(node)) for node in parts(body) if node.type == "field_declaration"]
    bindings, steps = [], []
    for name, conditions in fields:
        label = name.removeprefix("r#")
        bindings.append(f"{conditions} {name}: __field_{label},")
        finding = f'::ckpt_trace::find!(__found, &::ckpt_trace::inside(__label, "{label}"), __field_{label});'
        steps.append(f"{conditions} {{ {finding} }}")
    return f"{pattern} {{ {' '.join(bindings)} .. }} => {{ {' '.join(steps)} }}"
