"""Methods of tensors and of `Param`."""

from collections.abc import Callable

from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.library.creation import dtype_in
from ckpt_tool.rust.interpreter.library.registry import ANY_NAME, method
from ckpt_tool.rust.interpreter.shapes import Shape, broadcast, product, replaced, reshaped, sizes_in, sliced
from ckpt_tool.rust.interpreter.values import Items, Range, Record, Size, Tensor, Unknown, Value

_SAME_SHAPE = frozenset(
    {"abs", "bool_not", "ceil", "clamp", "clamp_max", "clamp_min", "convert", "cos", "cosh", "cumsum", "detach", "erf"}
    | {"exp", "flip", "floor", "full_like", "inner", "into_data", "into_value", "log", "log1p", "mask_fill", "neg"}
    | {"mask_where", "ones_like", "random_like", "recip", "require_grad", "roll", "round", "scatter", "select_assign"}
    | {"sign", "sin", "sinh", "slice_assign", "slice_fill", "sqrt", "square", "tan", "tanh", "to_data", "tril", "triu"}
    | {"val", "value", "value_sync", "zeros_like"}
)
_HIGHEST_RANK = 32

_Handler = Callable[[Call, Tensor], Value | None]
_Reshaper = Callable[[Call, Shape, list[Value]], Shape | None]


def _tensor_method(*names: str) -> Callable[[_Handler], _Handler]:
    """The handler also gets the tensor."""

    def register(handler: _Handler) -> _Handler:
        @method("Tensor", *names)
        def with_tensor(call: Call) -> Value | None:
            return handler(call, call.receiver) if isinstance(call.receiver, Tensor) else None

        return handler

    return register


def _changes_shape(*names: str) -> Callable[[_Reshaper], _Reshaper]:
    """For a tensor of known rank. The handler gets its shape and the arguments, and gives the new shape."""

    def register(handler: _Reshaper) -> _Reshaper:
        @_tensor_method(*names)
        def with_shape(call: Call, tensor: Tensor) -> Value | None:
            if isinstance(tensor.shape, Unknown) or not tensor.shape:
                return None
            shape = handler(call, tensor.shape, [call.frame.opened(argument) for argument in call.arguments])
            return None if shape is None else Tensor(shape, tensor.dtype)

        return handler

    return register


@_tensor_method(ANY_NAME)
def _any_other(call: Call, tensor: Tensor) -> Value | None:
    if call.name in _SAME_SHAPE or (call.name.endswith("_scalar") and call.name != "into_scalar"):
        return Tensor(tensor.shape, tensor.dtype)
    if call.name in ("bool", "float", "int") or call.name.endswith("_elem"):
        return Tensor(tensor.shape)
    if call.name == "inplace":
        return None
    # All others take the tensor by value or by `&`, so it stays as it is.
    unknown = call.unknown(tensor.shape)
    call.frame.machine.forget(call.arguments, unknown.doubt)
    return unknown


@_tensor_method("fork", "no_grad", "set_require_grad", "to_device", "valid")
def _unchanged(call: Call, tensor: Tensor) -> Value:
    return tensor


@_tensor_method("add", "div", "max_pair", "min_pair", "mul", "powf", "powi", "remainder", "sub")
def _element_wise(call: Call, tensor: Tensor) -> Value:
    return broadcast(tensor, call.frame.opened(call.raw(0)))


@_tensor_method("equal", "greater", "greater_equal", "lower", "lower_equal", "not_equal")
def _comparison(call: Call, tensor: Tensor) -> Value:
    return Tensor(broadcast(tensor, call.frame.opened(call.raw(0))).shape)


@_tensor_method("max", "mean", "min", "prod", "sum")
def _reduction(call: Call, tensor: Tensor) -> Value | None:
    return None if call.arguments else Tensor((1,), tensor.dtype)


@_tensor_method("cast")
def _cast(call: Call, tensor: Tensor) -> Value:
    return Tensor(tensor.shape, dtype_in(call.argument(0)))


@_tensor_method("dims", "shape")
def _dims(call: Call, tensor: Tensor) -> Value:
    return tensor.shape if isinstance(tensor.shape, Unknown) else Items(tensor.shape)


@_tensor_method("map", "init_mapper")
def _map(call: Call, tensor: Tensor) -> Value:
    changed = call.frame.opened(call.invoke(0, Tensor(tensor.shape, tensor.dtype), expected=call.expected))
    return Tensor(changed.shape, changed.dtype, tensor.stored_transposed) if isinstance(changed, Tensor) else changed


@_tensor_method("stored_as")
def _stored_as(call: Call, tensor: Tensor) -> Value:
    """Only our own table of Burn's layers calls this, with a `LinearLayout`."""
    layout = call.argument(0)
    is_column = layout.variant == "Col" if isinstance(layout, Record) else Unknown(call.frame.doubt(layout, call.node))
    return Tensor(tensor.shape, tensor.dtype, is_column)


@_tensor_method("reshape", "expand")
def _reshape(call: Call, tensor: Tensor) -> Value:
    otherwise = call.frame.unknown(call.node)
    sizes = sizes_in(call.frame.opened(call.raw(0)), otherwise)
    if isinstance(sizes, Unknown):
        return Tensor(sizes, tensor.dtype)
    if call.name == "reshape":
        return Tensor(reshaped(tensor.shape, sizes, otherwise), tensor.dtype)
    return Tensor(tuple(otherwise if size == -1 else size for size in sizes), tensor.dtype)


@_changes_shape("transpose", "t")
def _transpose(call: Call, shape: Shape, arguments: list[Value]) -> Shape | None:
    return None if arguments else (*shape[:-2], *reversed(shape[-2:]))


@_changes_shape("unsqueeze")
def _unsqueeze(call: Call, shape: Shape, arguments: list[Value]) -> Shape | None:
    rank = call.turbofish[0].head if call.turbofish else call.expected.argument(0).head
    if arguments or not isinstance(rank, int) or rank > _HIGHEST_RANK:
        return None
    return (1,) * (rank - len(shape)) + shape


@_changes_shape("unsqueeze_dim")
def _unsqueeze_dim(call: Call, shape: Shape, arguments: list[Value]) -> Shape | None:
    match arguments:
        case [int(axis)] if 0 <= axis <= len(shape):
            return (*shape[:axis], 1, *shape[axis:])
    return None


@_changes_shape("permute")
def _permute(call: Call, shape: Shape, arguments: list[Value]) -> Shape | None:
    match arguments:
        case [Items(items)]:
            axes = [axis for axis in items if isinstance(axis, int)]
            if sorted(axes) == list(range(len(shape))):
                return tuple(shape[axis] for axis in axes)
    return None


@_changes_shape("repeat")
def _repeat(call: Call, shape: Shape, arguments: list[Value]) -> Shape | None:
    match arguments:
        case [Items() as times] if len(times.items) == len(shape):
            factors = sizes_in(times, call.frame.unknown(call.node))
            return None if isinstance(factors, Unknown) else tuple(map(product, zip(shape, factors, strict=True)))
    return _along_axis(call, shape, arguments)  # as older releases have it


@_changes_shape("matmul")
def _matmul(call: Call, shape: Shape, arguments: list[Value]) -> Shape | None:
    match arguments:
        case [Tensor(tuple(other))] if len(other) == len(shape) > 1:
            batch = broadcast(Tensor(shape[:-2]), Tensor(other[:-2])).shape
            return None if isinstance(batch, Unknown) else (*batch, shape[-2], other[-1])
    return None


@_changes_shape("slice")
def _slice(call: Call, shape: Shape, arguments: list[Value]) -> Shape | None:
    match arguments:
        case [Items() | Range() as parts]:
            ranges = parts.items if isinstance(parts, Items) else (parts,)
            otherwise = call.frame.unknown(call.node)
            sizes = [sliced(size, part, otherwise) for size, part in zip(shape, ranges, strict=False)]
            return (*sizes, *shape[len(ranges) :])
    return None


@_changes_shape("squeeze")
def _squeeze(call: Call, shape: Shape, arguments: list[Value]) -> Shape | None:
    """Since 0.19 it takes no axis, and drops every axis of size 1. It panics unless that gives the rank asked for."""
    if arguments:
        return _along_axis(call, shape, arguments)
    kept = tuple(size for size in shape if size != 1)
    rank = call.turbofish[0].head if call.turbofish else call.expected.argument(0).head
    return kept if len(kept) == rank or all(isinstance(size, int) for size in kept) else None


@_changes_shape("squeeze_dim", "repeat_dim", "narrow", "select", "swap_dims", "flatten")
@_changes_shape("sum_dim", "mean_dim", "max_dim", "min_dim", "prod_dim", "var")
def _along_axis(call: Call, shape: Shape, arguments: list[Value]) -> Shape | None:
    def size(value: Value) -> Size:
        return value if isinstance(value, int | Unknown) else call.frame.unknown(call.node)

    axis = arguments[0] if arguments else None
    if not isinstance(axis, int) or not -len(shape) <= axis < len(shape):
        return None
    axis %= len(shape)
    match call.name, arguments[1:]:
        case (("squeeze" | "squeeze_dim"), []):
            return replaced(shape, axis)
        case (("sum_dim" | "mean_dim" | "max_dim" | "min_dim" | "prod_dim" | "var"), []):
            return replaced(shape, axis, 1)
        case (("repeat" | "repeat_dim"), [times]):
            return replaced(shape, axis, product([shape[axis], size(times)]))
        case "narrow", [_, length]:
            return replaced(shape, axis, size(length))
        case "select", [Tensor((count,))]:
            return replaced(shape, axis, count)
        case "swap_dims", [int(other)] if -len(shape) <= other < len(shape):
            return replaced(replaced(shape, axis, shape[other]), other % len(shape), shape[axis])
        case "flatten", [int(last)] if axis <= last < len(shape):
            return (*shape[:axis], product(shape[axis : last + 1]), *shape[last + 1 :])
    return None
