"""Classes that hold values and are quick to define. Each gets its constructor when its first instance is made.

A check against source defines two hundred such classes. With `typing.NamedTuple` and `dataclasses`, which compile
and check everything up front, that was a fifth of its time.
"""

import collections
from collections.abc import Callable
from functools import cache
from operator import itemgetter
from types import CodeType, FunctionType
from typing import TYPE_CHECKING, Any, ClassVar, Self, dataclass_transform

__all__ = ["Fields", "NamedTuple", "field"]

_REQUIRED = object()

_Defaults = dict[str, object]
"""Every field in order, with its default or `_REQUIRED`."""


class _Factory:
    def __init__(self, make: Callable[[], object]) -> None:
        self.make = make


def field(*, default_factory: Callable[[], object]) -> Any:
    """A default that each instance of `Fields` gets anew."""
    return _Factory(default_factory)


@dataclass_transform(eq_default=False, field_specifiers=(field,))
class Fields:
    """A subclass is like a `@dataclass(eq=False)`: it can change, and it equals only itself."""

    _defaults: ClassVar[_Defaults] = {}

    def __init_subclass__(cls: Any, *, kw_only: bool = False) -> None:
        cls._defaults = cls._defaults | _declared_in(cls)
        cls.__match_args__ = () if kw_only else tuple(cls._defaults)  # type: ignore[misc]

        def first_init(self: Fields, /, *values: object, **named: object) -> None:
            cls.__init__ = _compile_init(cls._defaults, kw_only)
            cls.__init__(self, *values, **named)

        cls.__init__ = first_init

    def _replace(self, **changes: object) -> Self:
        values = {name: getattr(self, name) for name in self._defaults}
        return type(self)(**values | changes)


class _Tuple(tuple[Any, ...]):
    """The methods that `collections.namedtuple` would make anew for each class."""

    __slots__ = ()
    _fields: ClassVar[tuple[str, ...]]

    def _replace(self, /, **changes: object) -> Self:
        changed = tuple.__new__(type(self), map(changes.pop, self._fields, self))
        if changes:
            raise TypeError(f"{type(self).__name__} has no field {', '.join(changes)}")
        return changed

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._fields, self, strict=True))

    def __getnewargs__(self) -> tuple[Any, ...]:
        return tuple(self)

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={value!r}" for name, value in self._asdict().items())
        return f"{type(self).__name__}({values})"


class _TupleMaker(type):
    """Gives a class of plain `type`, since `isinstance` is slower for any other."""

    def __new__(mcs, name: str, bases: tuple[type, ...], namespace: dict[str, Any]) -> Any:
        _, *other_bases = bases
        cls: Any = type(name, (_Tuple, *other_bases), namespace | {"__slots__": ()})
        defaults = _declared_in(cls)
        cls._fields = cls.__match_args__ = tuple(defaults)  # type: ignore[misc]
        cls._field_defaults = {key: default for key, default in defaults.items() if default is not _REQUIRED}
        for position, key in enumerate(defaults):
            setattr(cls, key, _item_getter(position))

        def first_new(wanted: type, /, *values: object, **named: object) -> object:
            cls.__new__ = _make_new(cls)
            return cls.__new__(wanted, *values, **named)

        cls.__new__ = first_new
        return cls


if TYPE_CHECKING:
    from typing import NamedTuple
else:
    NamedTuple = type.__new__(_TupleMaker, "NamedTuple", (), {})


def _item_getter(position: int) -> object:
    """The standard library's own is twice as quick as a property, but it is not promised."""
    quick_getter = getattr(collections, "_tuplegetter", None)
    return quick_getter(position, None) if quick_getter else property(itemgetter(position))


def _declared_in(cls: type) -> _Defaults:
    annotations = cls.__annotations__.items()
    names = [name for name, annotation in annotations if getattr(annotation, "__origin__", None) is not ClassVar]
    return {name: vars(cls).get(name, _REQUIRED) for name in names}


def _compile_init(defaults: _Defaults, kw_only: bool) -> Any:
    """One loop for all classes would make each instance several times slower to build."""
    parameters = ["self", "*"] if kw_only else ["self"]
    body = []
    for name, default in defaults.items():
        parameters.append(name if default is _REQUIRED else f"{name}=_defaults[{name!r}]")
        if isinstance(default, _Factory):
            body.append(f"if {name} is _defaults[{name!r}]: {name} = {name}.make()")
        body.append(f"self.{name} = {name}")
    namespace = {"_defaults": defaults}
    exec("\n    ".join([f"def __init__({', '.join(parameters)}):", *body]), namespace)
    return namespace["__init__"]


def _make_new(cls: Any) -> FunctionType:
    """Tuples of one length differ only in the names and the defaults of their parameters."""
    code = _code_of_new(len(cls._fields)).replace(co_varnames=("_cls", *cls._fields), co_qualname=cls.__name__)
    return FunctionType(code, {"new_tuple": tuple.__new__}, "__new__", tuple(cls._field_defaults.values()))


@cache
def _code_of_new(length: int) -> CodeType:
    values = "".join(f"value_{position}, " for position in range(length))
    function: FunctionType = eval(f"lambda cls, {values}: new_tuple(cls, ({values}))")
    return function.__code__
