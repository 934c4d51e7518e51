"""Calls. One of a layer or an activation is noted, and one of the user's helpers is walked in its place."""

from functools import partial

from ckpt_tool.core.names import parent
from ckpt_tool.rust.forward import sequences
from ckpt_tool.rust.forward.control import any_item, store
from ckpt_tool.rust.forward.fields import is_parameter, users_type
from ckpt_tool.rust.forward.patterns import bind
from ckpt_tool.rust.forward.values import (
    UNKNOWN,
    Closure,
    Data,
    Either,
    Items,
    Operation,
    Part,
    Struct,
    Value,
    contents,
    mixed,
)
from ckpt_tool.rust.forward.walker import Frame, Jump, Walk, handles
from ckpt_tool.rust.index.attributes import attributed
from ckpt_tool.rust.index.items import Function
from ckpt_tool.rust.index.types import ANY, Type
from ckpt_tool.rust.syntax import Node, origin_of, parse_expression, segments

_GIVE_THE_RECEIVER = frozenset(
    {"clone", "as_ref", "as_mut", "as_deref", "as_slice", "borrow", "deref", "to_owned", "to_vec", "into"}
    | {"iter", "iter_mut", "into_iter", "cloned", "copied", "collect", "peekable", "by_ref"}
)
_DESCRIBE_A_TENSOR = frozenset({"dims", "shape", "device", "devices", "dtype", "rank", "len", "num_params"})
_READ_A_PARAMETER = frozenset({"val", "value", "value_sync", "into_value"})
_GROW_A_LIST = frozenset({"push", "push_back", "extend", "insert", "append"})
_MACROS_THAT_END = frozenset({"panic", "unreachable", "unimplemented", "todo", "bail"})
_MACROS_THAT_REPORT = frozenset(
    {"print", "println", "eprint", "eprintln", "format", "write", "writeln", "trace", "debug", "info", "warn", "error"}
    | {"assert", "assert_eq", "assert_ne", "debug_assert", "debug_assert_eq", "debug_assert_ne", "ensure"}
)


@handles("call_expression")
def _call(frame: Frame, node: Node) -> Value:
    callee = node["function"]
    if callee.kind == "generic_function" and callee["function"].kind == "field_expression":
        callee = callee["function"]
    if callee.kind == "field_expression":
        receiver = frame.evaluate(callee["value"])
        arguments = _arguments(frame, node)
        if callee["field"].text in _GROW_A_LIST:
            _grow(frame, callee["value"], receiver, callee["field"].text, arguments)
        return _method(frame, callee["field"], callee["field"].text, arguments, receiver)
    function = frame.evaluate(callee)
    arguments = _arguments(frame, node)
    if callee.kind == "scoped_identifier" and arguments and _is_method_by_path(callee, function, arguments[0]):
        return _method(frame, callee, callee.name, arguments[1:], arguments[0])
    if function == UNKNOWN and (rows := _zip_function(callee, arguments)):
        return rows
    return _apply(frame, callee, function, arguments)


def _zip_function(callee: Node, arguments: list[Value]) -> Value | None:
    """`std::iter::zip(a, b)` and itertools' `multizip((a, b, c))`."""
    name = segments(callee)[-1].name
    if name == "multizip" and arguments:
        return sequences.zipped(*contents(arguments[0]))
    return sequences.zipped(*arguments) if name == "zip" else None


def _is_method_by_path(callee: Node, function: Value, first: Value) -> bool:
    """As in `Linear::forward(&self.fc, x)`."""
    return isinstance(first, Part) and (callee.name == "forward" or not isinstance(function, Function | Struct))


def _arguments(frame: Frame, call: Node) -> list[Value]:
    given = attributed(call["arguments"].children, frame.scope.crate.features)
    return [frame.evaluate(argument) for argument, _ in given]


def _grow(frame: Frame, target: Node, receiver: Value, name: str, arguments: list[Value]) -> None:
    if isinstance(receiver, Items) and name == "push":
        store(frame, target, Items((*receiver.values, *arguments), is_exact=False))
    else:
        store(frame, target, mixed([receiver, *arguments]))


def _apply(frame: Frame, node: Node, function: Value, arguments: list[Value]) -> Value:
    """Call a value."""
    if isinstance(function, Function):
        return enter(frame.walk, function, arguments)
    if isinstance(function, Closure):
        inner: Frame = function.frame.copy()
        for position, pattern in enumerate(function.node["parameters"].children):
            bind(inner, pattern, arguments[position] if position < len(arguments) else mixed(arguments))
        return inner.result_of(function.node["body"])
    if isinstance(function, Operation):
        if function.is_layer:  # its constructor, such as `Relu::new()`
            return function
        return frame.walk.add(node, arguments, function=function.function)
    if isinstance(function, Struct):
        return Struct(function.name, {str(position): value for position, value in enumerate(arguments)}, function.type)
    if isinstance(function, Either):
        return frame.any_of([partial(_apply, frame, node, option, arguments) for option in function.options])
    return _foreign(frame, node, arguments)


def enter(walk: Walk, function: Function, arguments: list[Value]) -> Value:
    """Walk one of the user's functions. A method's first argument is its receiver."""
    receiver = arguments[0] if arguments else None
    key = (function, receiver.path if isinstance(receiver, Part) else None)
    body = function.node.get("body")
    if body is None or key in walk.stack:
        return mixed(arguments)
    frame = Frame(walk, function.scope)
    if function.owner and not function.owner.is_trait:
        frame.own_type = walk.fields.session.types.subject(function.owner)
    parameters = attributed(function.node["parameters"].children, function.scope.crate.features)
    for position, (parameter, _) in enumerate(parameters):
        value = arguments[position] if position < len(arguments) else UNKNOWN
        if parameter.kind == "self_parameter" or parameter.first.kind == "self":
            frame.declare("self", value)
        else:
            bind(frame, parameter, value)
    walk.stack.append(key)
    try:
        return frame.result_of(body)
    finally:
        walk.stack.pop()


def _foreign(frame: Frame, node: Node, arguments: list[Value], given: Value = UNKNOWN) -> Data:
    """Code that is not read is taken to call the layers and closures that it gets. They are passed `given`."""
    result = mixed([given, *arguments])
    for argument in arguments:
        if isinstance(argument, Part) and _is_submodule(frame.walk, argument):
            result = mixed([_layer(frame, node, argument, [result])])
        elif _is_function(argument):
            item = any_item(given) if isinstance(given, Items) else result
            call = partial(_apply, frame, node, argument, [item])
            result = mixed([result, frame.maybe(call)])
    return result


def _is_function(value: Value) -> bool:
    return isinstance(value, Closure | Function) or (isinstance(value, Operation) and not value.is_layer)


def _method(frame: Frame, node: Node, name: str, arguments: list[Value], receiver: Value) -> Value:
    if isinstance(receiver, Either):
        return frame.any_of([partial(_method, frame, node, name, arguments, option) for option in receiver.options])
    if isinstance(receiver, Part):
        return _method_of_part(frame, node, name, arguments, receiver)
    apply = partial(_apply, frame, node)
    result: Value | None = None
    if isinstance(receiver, Operation):
        result = receiver
        if name == "forward":
            result = apply(Operation(receiver.function), arguments) if receiver.function else mixed(arguments)
    elif isinstance(receiver, Items):
        result = sequences.of_items(receiver, name, arguments, apply)
    elif isinstance(receiver, Struct) and receiver.name in ("Some", "Ok", "None"):
        result = sequences.of_option(receiver, name, arguments, apply)
    else:
        result = _method_of_data(frame, node, name, arguments, receiver)
    if result is not None:
        return result
    return receiver if name in _GIVE_THE_RECEIVER else _foreign(frame, node, arguments, receiver)


def _method_of_data(frame: Frame, node: Node, name: str, arguments: list[Value], receiver: Value) -> Value | None:
    of = receiver.type if isinstance(receiver, Struct) else Type("Tensor", (ANY, ANY))
    if helper := frame.walk.fields.member(of, name):
        return enter(frame.walk, helper, [receiver, *arguments])
    if name in _DESCRIBE_A_TENSOR:
        return UNKNOWN
    if name == "tanh" and not arguments:
        return frame.walk.add(node, [receiver], function="tanh")
    if name == "then" and receiver is False:
        return UNKNOWN
    return sequences.of_unknown(receiver, name, arguments)


def _method_of_part(frame: Frame, node: Node, name: str, arguments: list[Value], part: Part) -> Value:
    walk = frame.walk
    if is_parameter(part):
        if name in _READ_A_PARAMETER:
            return _parameter(walk, node, part)
        return part if name in _GIVE_THE_RECEIVER else UNKNOWN
    helper = walk.fields.member(part.type, name) if users_type(part) else None
    if helper and not (name == "forward" and _is_submodule(walk, part)):
        return enter(walk, helper, [part, *arguments])
    if name.startswith(("forward", "apply")):
        return _layer(frame, node, part, arguments)
    if name in _DESCRIBE_A_TENSOR:
        return UNKNOWN
    return part if not arguments else _foreign(frame, node, arguments)


def _is_submodule(walk: Walk, part: Part) -> bool:
    return part.path != walk.module.path and part.path in walk.fields.model.modules


def _layer(frame: Frame, node: Node, part: Part, arguments: list[Value]) -> Value:
    fields = frame.walk.fields
    if users_type(part) or fields.holds_tensors(part.path) or part.type.head is None:
        return frame.walk.add(node, arguments, layer=part.path)
    if function := fields.function(part):
        return frame.walk.add(node, arguments, layer=part.path, function=function)
    return mixed(arguments)


def _parameter(walk: Walk, node: Node, part: Part) -> Value:
    """Using the weight of one of Burn's layers by hand counts as calling the layer."""
    owner = walk.fields.model.modules.get(parent(part.path))
    is_in_a_layer = owner in walk.fields.session.project.burn_scope.types and parent(part.path) != walk.module.path
    path = parent(part.path) if is_in_a_layer else part.path
    if path not in walk.parameters:
        walk.parameters[path] = len(walk.calls)
        walk.add(node, [], layer=path)
    return Data(frozenset({walk.parameters[path]}))


@handles("macro_invocation")
def _macro(frame: Frame, node: Node) -> Value:
    """Its arguments are walked if they are expressions. The macro itself is not expanded."""
    name = segments(node["macro"])[-1].name
    if name in _MACROS_THAT_END:
        raise Jump("return_expression")
    listed = (
        None if name in _MACROS_THAT_REPORT else parse_expression(f"[{node.last.text[1:-1]}]", origin_of(node.last))
    )
    if listed is None:
        return UNKNOWN
    arguments = frame.evaluate(listed)
    if name == "vec" or not isinstance(arguments, Items):
        return arguments
    if name == "izip":
        return sequences.zipped(*arguments.values) or mixed(arguments.values)
    return UNKNOWN if name == "matches" else _foreign(frame, node, list(arguments.values))
