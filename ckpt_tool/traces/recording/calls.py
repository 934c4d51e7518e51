"""Wraps each `forward` call of a Rust file, so that it is recorded. In outline, `self.fc.forward(x, f(y))` becomes:

    (match Call::new(site) { call => {
        module!(call, &self.fc);
        call.input(&x);
        tap(self.fc.forward(x, tap(f(y), |v| { call.input(v); call.enter() })), |v| call.leave(v))
    } })

The call itself stays as it was written, so that it borrows, moves and infers types as before.
"""

from collections.abc import Iterator

from tree_sitter import Node

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.traces.recording.rewriting import Attempt, Change, Wrap, macro_arguments, parts, text_of, walk

SKIPPED_VARIABLE = "CKPT_TRACE_SKIPPED"
OUT_DIR_VARIABLE = "CKPT_TRACE_OUT_DIR"

_UNWRAPPED = Attempt((), "the call could not be wrapped")
_INPUT_CONSTRUCTORS = frozenset(
    {"MhaInput::new", "MhaInput::self_attn", "TransformerEncoderInput::new", "TransformerDecoderInput::new"}
)
_VARIABLES = frozenset({"identifier", "self"})
_WITHOUT_EFFECT = _VARIABLES | {
    *("field_expression", "field_identifier", "index_expression", "parenthesized_expression"),
    *("binary_expression", "unary_expression", "type_cast_expression", "integer_literal", "primitive_type"),
}


class _Call(NamedTuple):
    node: Node
    receiver: Node
    arguments: list[Node]
    has_shared_self: bool
    """It is inside a method that takes `&self`."""


def is_forward(name: str) -> bool:
    return name == "forward" or name.startswith("forward_") or name.endswith("_forward")


def call_changes(root: Node, source: bytes, file: str, has_shared_self: bool = False) -> Iterator[Change]:
    """The changes for all calls below `root`. `file` is how the trace is to name this file."""
    for node in walk(root):
        if node.type == "call_expression":
            yield from _changes_of_call(node, file, has_shared_self)
        elif node.type == "macro_invocation":
            arguments = macro_arguments(node, source)
            if arguments is None:
                yield from _calls_among_tokens(node)
            else:
                yield from call_changes(arguments, source, file, has_shared_self or _is_in_shared_method(node))
                yield from _generated_code(node, arguments)
        elif node.type == "macro_definition":
            yield from _calls_among_tokens(node)


def _changes_of_call(node: Node, file: str, has_shared_self: bool) -> Iterator[Change]:
    function = node.child_by_field_name("function")
    if function is not None and function.type == "generic_function":
        function = function.child_by_field_name("function")
    if function is None:
        return
    arguments = parts(node.child_by_field_name("arguments"))
    name = function.child_by_field_name("field") or function.child_by_field_name("name")
    if name is None:
        return
    line = name.start_point[0] + 1
    if function.type == "field_expression" and is_forward(text_of(name)):
        receiver = function.named_children[0]
    elif function.type == "scoped_identifier" and _is_called_by_type(function, arguments):
        receiver = _without_reference(arguments.pop(0))
    else:
        if "::".join(_segments(function)[-2:]) in _INPUT_CONSTRUCTORS:
            yield _change(node, line, _stashed(arguments), Attempt((), "the tensors of this input are not recorded"))
        return
    call = _Call(node, receiver, arguments, has_shared_self or _is_in_shared_method(node))
    site = (
        f"::ckpt_trace::Site {{ file: {_quoted(file)}, line: {line}, receiver: {_quoted(_dotted_name(receiver))}, "
        f'skipped: env!("{SKIPPED_VARIABLE}") }}'
    )
    yield _change(
        node,
        line,
        Attempt(_wrapped(call, site, with_module=True, with_inputs=True)),
        Attempt(_wrapped(call, site, with_module=True, with_inputs=False), "the call's inputs are not recorded"),
        Attempt(_wrapped(call, site, with_module=False, with_inputs=True), "the call's weights are not recorded"),
        _UNWRAPPED,
    )


def _change(node: Node, line: int, *attempts: Attempt) -> Change:
    return Change(node.start_byte, node.end_byte, line, attempts)


def _is_called_by_type(function: Node, arguments: list[Node]) -> bool:
    """As in `Linear::forward(&self.fc, x)`."""
    *owners, name = _segments(function)
    if not (is_forward(name) and owners and owners[-1][:1].isupper() and arguments):
        return False
    return _is_plain_place(_without_reference(arguments[0]))


def _segments(path: Node) -> list[str]:
    names = walk(path, skip=lambda node: node.type == "type_arguments")
    return [text_of(node) for node in names if node.type in ("identifier", "type_identifier")]


def _wrapped(call: _Call, site: str, *, with_module: bool, with_inputs: bool) -> tuple[Wrap, ...]:
    receiver = call.receiver
    is_plain = _is_plain_place(receiver)
    subject = text_of(receiver) if is_plain else "__receiver"
    steps = [f"let __backend = ::ckpt_trace::module!(__call, &({subject if with_module else ''}), false);"]
    if call.has_shared_self and with_module and with_inputs and _dotted_name(receiver) != "self":
        steps.append("::ckpt_trace::module!(__call, self, true);")
    input_steps, input_wraps = _inputs(call.arguments if with_inputs else [])
    opening = f"(match ::ckpt_trace::Call::new({site}) {{ __call => {{ {' '.join(steps + input_steps)} "
    opening += "::ckpt_trace::tap("
    closing = f", |__value| {{ ::ckpt_trace::backend!(__backend, __value); __call.leave({_finder('', '__value')}) }})"
    closing += " } })"
    if is_plain:
        return (Wrap(call.node.start_byte, call.node.end_byte, opening, closing), *input_wraps)
    # Any other receiver is evaluated once, first, and then goes by a name.
    borrow = "&" if _is_place(receiver) else ""
    naming = Wrap(receiver.start_byte, receiver.end_byte, f"{borrow}(", f") {{ mut __receiver => {opening}__receiver")
    return (Wrap(call.node.start_byte, call.node.end_byte, "(match ", closing + " })"), naming, *input_wraps)


def _inputs(arguments: list[Node]) -> tuple[list[str], list[Wrap]]:
    """Variables are looked at before the call. Other arguments are tapped, and the last of those enters the call."""
    steps, tapped = [], []
    for number, argument in enumerate(arguments):
        place = _without_reference(argument)
        if _holds_no_input(argument):
            continue
        if _is_plain_place(place):
            steps.append(f"__call.input({_finder(str(number), f'&({text_of(place)})')});")
        else:
            tapped.append((argument, f"__call.input({_finder(str(number), '__value')});"))
    if not tapped:
        return [*steps, "__call.enter();"], []
    last, looking = tapped.pop()
    tapped.append((last, f"{looking} __call.enter();"))
    return steps, [_tap(argument, looking) for argument, looking in tapped]


def _stashed(arguments: list[Node]) -> Attempt:
    wraps = []
    for number, argument in enumerate(arguments):
        is_first = "true" if number == 0 else "false"
        wraps.append(_tap(argument, f"::ckpt_trace::stash({is_first}, {_finder(str(number), '__value')});"))
    return Attempt(tuple(wraps))


def _tap(argument: Node, looking: str) -> Wrap:
    return Wrap(argument.start_byte, argument.end_byte, "::ckpt_trace::tap(", f", |__value| {{ {looking} }})")


def _finder(label: str, reference: str) -> str:
    return f'&|__found| ::ckpt_trace::find!(__found, "{label}", {reference})'


def _holds_no_input(argument: Node) -> bool:
    """`&mut` marks a cache, which the call is about to change."""
    if argument.type == "reference_expression":
        return any(part.type == "mutable_specifier" for part in parts(argument))
    return argument.type.endswith("_literal") or argument.type == "closure_expression" or text_of(argument) == "None"


def _without_reference(node: Node) -> Node:
    return parts(node)[-1] if node.type == "reference_expression" else node


def _is_place(node: Node) -> bool:
    """Whether it names a value that lives elsewhere, and so must not be moved."""
    if node.type == "parenthesized_expression":
        return _is_place(parts(node)[0])
    if node.type == "unary_expression":
        return node.children[0].type == "*"
    return node.type in _VARIABLES or node.type in ("field_expression", "index_expression")


def _is_plain_place(node: Node) -> bool:
    """A place that can be named twice, since naming it runs nothing."""
    return _is_place(node) and all(part.type in _WITHOUT_EFFECT for part in walk(node))


def _dotted_name(node: Node) -> str:
    """`self.act` for `self.act`, `self.acts[i]` or `self.act.as_ref().unwrap()`. Empty if it starts at no variable."""
    inner = parts(node)
    if node.type in _VARIABLES:
        return text_of(node)
    if node.type == "field_expression":
        start = _dotted_name(inner[0])
        return start and f"{start}.{text_of(inner[-1])}"
    if node.type == "call_expression" and inner[0].type == "field_expression":
        start = _dotted_name(parts(inner[0])[0])
        return "" if start == "self" else start  # what a method of `self` gives is not `self`
    if node.type == "index_expression":
        start = _dotted_name(inner[0])
        return "" if start == "self" else start
    if node.type in ("parenthesized_expression", "unary_expression", "reference_expression", "try_expression"):
        return _dotted_name(inner[-1])
    return ""


def _is_in_shared_method(node: Node) -> bool:
    function = node.parent
    while function is not None and function.type != "function_item":
        function = function.parent
    parameters = parts(function and function.child_by_field_name("parameters"))
    if not parameters or parameters[0].type != "self_parameter":
        return False
    tokens = [child.type for child in parameters[0].children]
    return "&" in tokens and "mutable_specifier" not in tokens


def _calls_among_tokens(macro: Node) -> Iterator[Change]:
    """Calls in a macro that has a syntax of its own. They cannot be wrapped, but the user is told."""
    for node in walk(macro):
        before, after = node.prev_sibling, node.next_sibling
        is_method_call = before and before.type == "." and after and after.type == "token_tree"
        if node.type == "identifier" and is_method_call and is_forward(text_of(node)):
            yield _change(node, node.start_point[0] + 1, Attempt((), "a call inside this macro cannot be wrapped"))


def _generated_code(macro: Node, arguments: Node) -> Iterator[Change]:
    """Makes `include!(concat!(env!("OUT_DIR"), ..))` take the wrapped copy of what a build script generated."""
    if text_of(macro.child_by_field_name("macro")) != "include":
        return
    prefix = OUT_DIR_VARIABLE.removesuffix("OUT_DIR")
    for node in walk(arguments):
        if node.type == "string_content" and text_of(node) == "OUT_DIR":
            redirected = Attempt((Wrap(node.start_byte, node.end_byte, prefix, ""),))
            yield _change(node, node.start_point[0] + 1, redirected, Attempt(()))


def _quoted(text: str) -> str:
    """As a Rust string literal."""
    readable = text.encode(errors="replace").decode()
    return '"' + "".join(f"\\u{{{ord(char):x}}}" if char in '"\\' or char < " " else char for char in readable) + '"'
