"""How tensor operations change a shape."""

from collections.abc import Iterable
from itertools import zip_longest
from math import prod

from ckpt_tool.rust.index.names import INTEGER_TYPES
from ckpt_tool.rust.interpreter.joining import length_of, samples_of
from ckpt_tool.rust.interpreter.values import Items, Many, Range, Size, Tensor, Unknown, Value, first_unknown

Shape = tuple[Size, ...]


def product(sizes: Iterable[Size]) -> Size:
    """The sizes multiplied."""
    listed = list(sizes)
    return first_unknown(listed) or prod(size for size in listed if isinstance(size, int))


def total(sizes: Iterable[Size]) -> Size:
    """The sizes added up."""
    listed = list(sizes)
    return first_unknown(listed) or sum(size for size in listed if isinstance(size, int))


def sizes_in(value: Value, otherwise: Unknown) -> Shape | Unknown:
    """A shape as the code spells it: an array, a `Vec` or a `Shape`."""
    if not isinstance(value, Items):
        return first_unknown([value, getattr(value, "length", None)]) or otherwise
    return tuple(size if isinstance(size, int | Unknown) else otherwise for size in value.items)


def shape_of_data(value: Value, otherwise: Unknown) -> Shape | Unknown:
    """The shape of nested arrays, or of a `TensorData`."""
    if isinstance(value, Tensor):
        return value.shape
    if not isinstance(value, Items | Many):
        return first_unknown([value]) or otherwise
    inner = next(iter(samples_of(value)), None)
    below = shape_of_data(inner, otherwise) if isinstance(inner, Items | Many) else ()
    return below if isinstance(below, Unknown) else (length_of(value), *below)


def broadcast(tensor: Tensor, other: Value) -> Tensor:
    """The result of an element-wise operation with a tensor or a number."""
    if isinstance(tensor.shape, Unknown):
        return Tensor(tensor.shape, tensor.dtype)
    theirs = _shape_of_operand(other)
    if isinstance(theirs, Unknown):
        theirs = (theirs.of(),) * len(tensor.shape)
    from_last = zip_longest(reversed(tensor.shape), reversed(theirs), fillvalue=1)
    return Tensor(tuple(_broadcast_size(a, b) for a, b in from_last)[::-1], tensor.dtype)


def _shape_of_operand(value: Value) -> Shape | Unknown:
    if isinstance(value, Tensor):
        return value.shape
    if isinstance(value, Unknown) and value.type.head not in (*INTEGER_TYPES, "f32", "f64"):
        return value
    return ()


def _broadcast_size(a: Size, b: Size) -> Size:
    if a == 1 or (isinstance(a, Unknown) and b != 1):
        return b
    return a


def reshaped(old: Shape | Unknown, new: Shape, otherwise: Unknown) -> Shape:
    """The shape after `reshape`. In Burn, 0 keeps a size and -1 takes what is left."""
    before = dict(enumerate(old)) if isinstance(old, tuple) else {}
    sizes = [before.get(axis, otherwise) if size == 0 else size for axis, size in enumerate(new)]
    if -1 in sizes:
        whole = old if isinstance(old, Unknown) else product(old)
        rest = product(size for size in sizes if size != -1)
        if isinstance(whole, int) and isinstance(rest, int) and rest > 0:
            sizes[sizes.index(-1)] = whole // rest
        else:
            sizes[sizes.index(-1)] = first_unknown([whole, rest]) or otherwise
    return tuple(sizes)


def sliced(size: Size, part: Value, otherwise: Unknown) -> Size:
    """The length of an axis after slicing it."""
    if not isinstance(part, Range):
        return first_unknown([part]) or otherwise
    start = 0 if part.start is None else part.start
    stop = size if part.stop is None else part.stop
    if isinstance(size, int) and isinstance(start, int) and isinstance(stop, int) and part.step == 1:
        return len(range(min(size, 2**62))[start:stop])
    return first_unknown([size, start, stop]) or otherwise


def replaced(shape: Shape, axis: int, *sizes: Size) -> Shape:
    """The shape with these sizes in place of one axis."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])
