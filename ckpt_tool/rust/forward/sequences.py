"""The methods of lists, iterators and `Option`, as far as they lead to a layer or decide which layers run."""

from collections.abc import Callable

from ckpt_tool.rust.forward.control import any_item
from ckpt_tool.rust.forward.values import NONE, UNKNOWN, Items, Struct, Value, either, some

Apply = Callable[[Value, list[Value]], Value]
"""Calls a closure or a function with these arguments."""

_FOLDS = ("fold", "try_fold")
_MAPS = ("map", "for_each", "try_for_each", "filter_map", "flat_map", "inspect")


def of_items(items: Items, name: str, arguments: list[Value], apply: Apply) -> Value | None:
    """`items.name(arguments)`, or None for a method that is not followed."""
    values = items.values
    if name in _FOLDS and len(arguments) == 2:
        result = arguments[0]
        for item in values:
            result = apply(arguments[1], [result, item])
        return result
    if name in _MAPS and len(arguments) == 1:
        results = tuple(apply(arguments[0], [item]) for item in values)
        return Items(results, items.is_exact and name == "map")
    if name in ("len", "count", "is_empty"):
        return _size(items, name)
    if not arguments:
        return _rearranged(items, name) or _picked(items, name)
    return _with_argument(items, name, arguments[0])


def _size(items: Items, name: str) -> Value:
    if not items.is_exact:
        return UNKNOWN
    return not items.values if name == "is_empty" else len(items.values)


def _rearranged(items: Items, name: str) -> Value | None:
    if name == "rev":
        return Items(items.values[::-1], items.is_exact)
    if name == "enumerate":
        pairs = [Items((position if items.is_exact else UNKNOWN, item)) for position, item in enumerate(items.values)]
        return Items(tuple(pairs), items.is_exact)
    if name == "flatten":
        return Items(tuple(inner for item in items.values for inner in _as_items(item).values), items.is_exact)
    return None


def _picked(items: Items, name: str) -> Value | None:
    if name not in ("first", "last", "split_first", "split_last"):
        return None
    if not items.values:
        return NONE
    position = 0 if name.endswith("first") else -1
    item = items.values[position] if items.is_exact else any_item(items)
    rest = items.values[1:] if position == 0 else items.values[:-1]
    return some(Items((item, Items(rest, items.is_exact))) if name.startswith("split") else item)


def _with_argument(items: Items, name: str, argument: Value) -> Value | None:
    values = items.values
    if name == "zip":
        return zipped(items, argument)
    if name == "chain" and isinstance(argument, Items):
        return Items(values + argument.values, items.is_exact and argument.is_exact)
    count = argument if isinstance(argument, int) and items.is_exact else None
    if name in ("get", "nth"):
        if count is None:
            return either([some(any_item(items)), NONE])
        return some(values[count]) if count < len(values) else NONE
    if count is not None and name in ("take", "skip"):
        return Items(values[:count] if name == "take" else values[count:])
    if name in ("take", "skip", "step_by", "filter", "take_while", "skip_while"):
        return Items(values, is_exact=False)
    return None


def zipped(*sides: Value) -> Value | None:
    """A side that is not known is taken to be as long as the others. None if no side is known."""
    known = [side for side in sides if isinstance(side, Items)]
    if not known:
        return None
    length = min(len(side.values) for side in known)
    columns = [side.values if isinstance(side, Items) else (any_item(side),) * length for side in sides]
    rows = tuple(Items(row) for row in zip(*columns, strict=False))
    return Items(rows, all(side.is_exact for side in known))


def of_unknown(receiver: Value, name: str, arguments: list[Value]) -> Value | None:
    """`states.iter().zip(&self.layers)` runs each layer, whatever `states` holds."""
    return zipped(receiver, arguments[0]) if name == "zip" and arguments else None


def _as_items(value: Value) -> Items:
    if isinstance(value, Struct) and value.name in ("Some", "None"):
        return Items(tuple(value.fields.values()))
    return value if isinstance(value, Items) else Items((value,))


def of_option(option: Struct, name: str, arguments: list[Value], apply: Apply) -> Value | None:
    """`option.name(arguments)`, for `Some`, `Ok` and `None`."""
    if name in ("is_some", "is_none"):
        return (option.name == "None") == (name == "is_none")
    if name in ("iter", "into_iter"):
        return _as_items(option)
    if "0" not in option.fields:
        return _of_none(name, arguments, apply)
    content = option.fields["0"]
    if name in ("unwrap", "expect", "unwrap_or", "unwrap_or_else", "unwrap_or_default"):
        return content
    if name in ("map", "and_then", "map_or", "map_or_else") and arguments:
        result = apply(arguments[-1], [content])
        return some(result) if name == "map" else result
    return None


def _of_none(name: str, arguments: list[Value], apply: Apply) -> Value | None:
    if name in ("map", "and_then"):
        return NONE
    if name in ("unwrap_or", "map_or") and arguments:
        return arguments[0]
    if name in ("unwrap_or_else", "map_or_else") and arguments:
        return apply(arguments[0], [])
    return None
