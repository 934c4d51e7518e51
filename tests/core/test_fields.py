"""mypy takes these classes for the standard library's, so each is held against that."""

import collections
import copy
import dataclasses
import pickle
import typing
from typing import ClassVar, Generic, TypeVar

import pytest

from ckpt_tool.core.fields import Fields, NamedTuple, field
from ckpt_tool.core.finding import Place

T = TypeVar("T")

RIGHT_CALLS = [((1,), {}), ((1, "b"), {}), ((), {"name": "b", "size": 1}), ((1,), {"self": 2})]
WRONG_CALLS = [((), {}), ((1, "b", 2, 3), {}), ((1,), {"size": 1}), ((1,), {"colour": 2})]


def layer_on(base):
    class Layer(base):
        size: int
        name: str = "fc"
        self: int | None = None

        @property
        def double(self):
            return 2 * self.size

    return Layer


@pytest.mark.parametrize("has_quick_getter", [True, False])
@pytest.mark.parametrize(("values", "named"), RIGHT_CALLS)
def test_a_named_tuple_is_like_the_standard_one(values, named, has_quick_getter, monkeypatch):
    theirs = layer_on(typing.NamedTuple)(*values, **named)
    if not has_quick_getter:
        monkeypatch.delattr(collections, "_tuplegetter")
    layer = layer_on(NamedTuple)
    for ours in (layer(*values, **named), layer(*values, **named)):  # before and after it is compiled
        assert (ours, hash(ours), repr(ours)) == (theirs, hash(theirs), repr(theirs))
        assert (ours.size, ours.name, ours.self, ours.double) == (theirs.size, theirs.name, theirs.self, theirs.double)
        assert ours._asdict() == theirs._asdict()
        assert ours._replace(size=5, self=6) == theirs._replace(size=5, self=6)
        assert type(ours._replace(size=5)) is type(copy.deepcopy(ours)) is layer
    for attribute in ("_fields", "_field_defaults", "__match_args__"):
        assert getattr(layer, attribute) == getattr(theirs, attribute)


@pytest.mark.parametrize(("values", "named"), WRONG_CALLS)
def test_a_named_tuple_refuses_wrong_arguments(values, named):
    with pytest.raises(TypeError):
        layer_on(NamedTuple)(*values, **named)


def test_a_named_tuple_cannot_change():
    layer = layer_on(NamedTuple)(1)
    for name in ("size", "colour"):
        with pytest.raises(AttributeError):
            setattr(layer, name, 2)
    with pytest.raises(TypeError, match="Layer has no field colour"):
        layer._replace(colour=2)


def test_a_named_tuple_can_be_generic_and_pickled():
    class Row(NamedTuple, Generic[T]):
        item: T

    assert Row[int](3) == (3,)
    assert pickle.loads(pickle.dumps(Place("net.rs", 3))).line == 3


class Block(Fields):
    kind: ClassVar[str] = "block"
    size: int
    layers: list[str] = field(default_factory=list)


class Stage(Block):
    stride: int = 1


@dataclasses.dataclass
class StandardStage:
    size: int
    layers: list[str] = dataclasses.field(default_factory=list)
    stride: int = 1


@pytest.mark.parametrize(("values", "named"), [((1,), {}), ((1, ["fc"], 2), {}), ((), {"stride": 2, "size": 1})])
def test_fields_are_those_of_a_dataclass(values, named):
    assert vars(Block(1)) == {"size": 1, "layers": []}  # the parent's constructor must not become the child's
    assert vars(Stage(*values, **named)) == vars(StandardStage(*values, **named))
    assert Stage.__match_args__ == StandardStage.__match_args__


@pytest.mark.parametrize(("values", "named"), [*WRONG_CALLS, ((1,), {"kind": "stage"})])
def test_fields_refuse_wrong_arguments(values, named):
    with pytest.raises(TypeError):
        Stage(*values, **named)


def test_instances_share_nothing():
    first, second = Stage(1), Stage(1)
    assert len({first, second}) == 2
    first.layers.append("fc")
    assert second.layers == []
    assert vars(first._replace(stride=2)) == {"size": 1, "layers": ["fc"], "stride": 2}
    assert first.stride == 1


def test_keyword_only_fields_may_follow_a_default():
    class Report(Fields, kw_only=True):
        strict: bool = False
        source: str

    assert vars(Report(source="a")) == {"strict": False, "source": "a"}
    with pytest.raises(TypeError):
        Report(True, "a")
