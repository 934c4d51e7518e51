"""The functions that create a tensor or a `Param`, and Burn's `Initializer`."""

from ckpt_tool.core.dtype import BY_LABEL, DType
from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter import functions
from ckpt_tool.rust.interpreter.derives import targets
from ckpt_tool.rust.interpreter.iteration import iterate
from ckpt_tool.rust.interpreter.joining import length_of, samples_of
from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.library.registry import ANY_NAME, constant, derives, function, method
from ckpt_tool.rust.interpreter.shapes import Shape, replaced, shape_of_data, sizes_in, total
from ckpt_tool.rust.interpreter.value_types import type_of
from ckpt_tool.rust.interpreter.values import Closure, Items, Many, Range, Symbol, Tensor, Unknown, Value
from ckpt_tool.rust.syntax import descendants

_NAME_KINDS = ("identifier", "field_identifier", "type_identifier")


@constant(("DType", "FloatDType", "IntDType"), ANY_NAME)
def _dtype(owner: Type, name: str) -> Value:
    return Symbol(str(owner.head), name)


def dtype_in(value: Value) -> DType:
    """What `cast` or `with_dtype` was given."""
    return BY_LABEL.get(value.name.upper(), DType.ANY) if isinstance(value, Symbol) else DType.ANY


def _created(call: Call, shape: Shape | Unknown) -> Tensor:
    """The last argument is a device, or options that may hold a dtype."""
    options = call.argument(len(call.arguments) - 1)
    if isinstance(options, Items) and options.kind == "tuple" and len(options.items) == 2:
        return Tensor(shape, dtype_in(options.items[1]))
    # Both are unknown values, so only the names in the argument tell options from a device.
    nodes = [node for last in call.node.inside("arguments")[-1:] for node in descendants(last)]
    names = [node.text.lower() for node in nodes if node.kind in _NAME_KINDS]
    may_hold_dtype = any("dtype" in name or "option" in name for name in names)
    return Tensor(shape, DType.ANY if may_hold_dtype else None)


def _sizes(call: Call, position: int) -> Shape | Unknown:
    return sizes_in(call.frame.opened(call.raw(position)), call.frame.unknown(call.node))


def _shape_of_data(call: Call) -> Shape | Unknown:
    return shape_of_data(call.frame.opened(call.raw(0)), call.frame.unknown(call.node))


@method("Initializer", "init", "init_with")
@function("Tensor", "empty", "full", "ones", "random", "zeros", "tril_mask", "triu_mask", "diag_mask")
def _of_shape(call: Call) -> Value:
    return _created(call, _sizes(call, 0))


@method(derives("Config"), "init_with")
def _init_with_record(call: Call) -> Value | None:
    """Up to Burn 0.12, a layer could be built straight from its record."""
    found = targets(call.frame, type_of(call.receiver), "init")
    if len(found) != 1 or found[0].function.scope.crate.file is not None:
        return None
    return functions.call(call.frame, call.node, found[0], [call.receiver, call.frame.unknown(call.node)])


@function("Param", "from_tensor", "from")
@function("RunningState", "new", "from_record")
@function(("module", "burn"), "Ignored")
@function("Shape", "new", "from")
@function("activation", "relu", "gelu", "sigmoid", "softmax", "softplus", "tanh", "silu", "log_softmax")
def _first_argument(call: Call) -> Value:
    return call.argument(0)


@function("Param", "initialized", "new")
@function("RunningState", "with_id")
def _second_argument(call: Call) -> Value:
    return call.argument(1)


@function("Param", "uninitialized")
def _lazy_param(call: Call) -> Value | None:
    if not isinstance(call.argument(1), Closure):
        return None
    return call.invoke(1, call.argument(2), call.argument(3), expected=call.expected)


@function(("Param", "Tensor"), "from_data", "from_floats", "from_ints", "from_bool")
@function("Tensor", "from")
def _from_data(call: Call) -> Value:
    shape, rank = _shape_of_data(call), call.owner.argument(0).head
    if isinstance(rank, int) and isinstance(shape, tuple) and len(shape) != rank:
        shape = call.unknown()  # unknown items may be arrays themselves
    return _created(call, shape)


@function("Tensor", "from_data_dtype")
def _from_data_dtype(call: Call) -> Value:
    return Tensor(_shape_of_data(call), dtype_in(call.argument(2)))


@function("TensorData", "from")
def _data_of_arrays(call: Call) -> Value:
    return Tensor(_shape_of_data(call))


@function("TensorData", "new", "zeros", "ones", "full", "random")
def _data_of_shape(call: Call) -> Value:
    return Tensor(_sizes(call, 1 if call.name == "new" else 0))


@function("Tensor", "eye")
def _eye(call: Call) -> Value:
    size = call.argument(0)
    return _created(call, sizes_in(Items((size, size)), call.frame.unknown(call.node)))


@function("Tensor", "arange", "arange_step")
def _arange(call: Call) -> Value | None:
    numbers = call.argument(0)
    if not isinstance(numbers, Range):
        return None
    step = call.argument(1) if call.name == "arange_step" else 1
    return _created(call, (length_of(iterate(call.frame, call.node, Range(numbers.start, numbers.stop, step))),))


@function("Tensor", "cat", "stack")
def _combined(call: Call) -> Value | None:
    parts, axis = call.argument(0), call.argument(1)
    if not isinstance(parts, Items | Many):
        return None
    values = [call.frame.opened(part) for part in samples_of(parts)]
    tensors = [value for value in values if isinstance(value, Tensor)]
    shapes = [tensor.shape for tensor in tensors if isinstance(tensor.shape, tuple)]
    if not shapes or len(shapes) != len(values) or not isinstance(axis, int):
        return call.unknown(*values)
    first, dtype = shapes[0], tensors[0].dtype
    if call.name == "stack" and 0 <= axis <= len(first):
        return Tensor((*first[:axis], length_of(parts), *first[axis:]), dtype)
    if call.name == "cat" and all(0 <= axis < len(shape) for shape in shapes):
        size = total(shape[axis] for shape in shapes) if isinstance(parts, Items) else call.unknown(parts.length)
        return Tensor(replaced(first, axis, size), dtype)
    return call.frame.unknown(call.node)
