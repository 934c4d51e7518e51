"""Finds the values of a constructor's open numbers in the checkpoint.

Take `Net::new(n)`, which builds `Linear(4, 3 * n)`. Trying n = 12 and n = 24 shows that the weight's second size is
3 * n. The checkpoint has 24 there, so n is 8. Where no name of the model is in the checkpoint, each size that the
checkpoint has is tried, and the one that fits best is taken.
"""

from collections import Counter
from collections.abc import Iterator

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.schema import Schema, covers
from ckpt_tool.rust.index.items import TypeDef
from ckpt_tool.rust.index.names import INTEGER_TYPES
from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.parts import opened
from ckpt_tool.rust.interpreter.session import STEPS, Session
from ckpt_tool.rust.interpreter.values import Items, Record, Unknown, Value
from ckpt_tool.rust.model.candidates import Candidate, candidate_of
from ckpt_tool.rust.model.constructors import call_with, parameters, unwrapped
from ckpt_tool.rust.model.request import Pair, Weights, best_of
from ckpt_tool.rust.model.spelling import spelt_call
from ckpt_tool.rust.model.watching import Construction

_PROBES = (12, 24)
_MOST_NUMBERS = 24
_MOST_SIZES_TRIED = 10
_LONGEST_LIST_TRIED = 200
_DEEPEST_CONFIG = 3


class Solution(NamedTuple):
    schema: Schema
    values: dict[str, int]
    """By the name of the parameter or the field."""
    init: str
    is_certain: bool
    """Each value is a size of some tensor as it stands, so no other value can make the checkpoint fit."""


def solve(session: Session, candidate: Candidate, weights: Weights) -> Solution | None:
    """None if no call that built the candidate has an open number which the checkpoint shows."""
    for construction in candidate.constructions:
        solver = _Solver(session, candidate, construction, weights)
        if solver.numbers:
            return solver.solution()
    return None


class _Solver:
    def __init__(self, session: Session, candidate: Candidate, construction: Construction, weights: Weights) -> None:
        self._session = session
        self._candidate = candidate
        self._function = construction.function
        self._weights = weights
        self._last_step = session.steps_taken + STEPS
        self._is_certain = True
        self._tried_sizes: list[Unknown] = []
        """The axes' sizes that were found by trying, since no name shows them."""
        self.numbers: dict[Unknown, str] = {}
        """Each open number or switch, with its name. One that is passed twice is one number."""
        declared = parameters(session, construction.function)
        given = zip(declared, construction.arguments, strict=True)
        self._arguments = [self._opened(parameter.name, argument, 0) for parameter, argument in given]

    def _opened(self, name: str, value: Value, depth: int) -> Value:
        """The value with its unknown configs taken apart, noting the numbers on the way."""
        if isinstance(value, Unknown) and (value.type.head in INTEGER_TYPES or value.type.head == "bool"):
            self.numbers.setdefault(value, name)
            return value
        if depth >= _DEEPEST_CONFIG:
            return value
        if isinstance(value, Unknown) and not _can_be_opened(value.type):
            return value
        value = opened(self._session.types, value)
        if isinstance(value, Items):
            return Items(tuple(self._opened(name, item, depth + 1) for item in value.items), value.kind)
        if isinstance(value, Record) and "Module" not in getattr(value.type.head, "derives", ()):
            fields = {key: self._opened(key, field, depth + 1) for key, field in value.fields.items()}
            return Record(value.type, value.variant, fields)
        return value

    def solution(self) -> Solution | None:
        known: dict[Unknown, int] = {}
        numbers = list(self.numbers)[:_MOST_NUMBERS]
        for _ in range(2):  # a size that depends on two numbers tells the second once the first is known
            before = len(known)
            for number in numbers:
                has_time = self._session.steps_taken < self._last_step
                if number not in known and has_time and (value := self._value_of(number, known)) is not None:
                    known[number] = value
            if len(known) == before:
                break
        for number in self._tried_sizes:
            if not self._improves_fit(number, known):
                del known[number]
        schema = self._schema(known) if known else None
        if schema is None or not covers(self._candidate.schema, schema):
            return None
        construction = Construction(self._function, [_filled(argument, known) for argument in self._arguments])
        init = spelt_call(self._session, construction, with_blanks=True) or ""
        return Solution(
            schema, {self.numbers[number]: value for number, value in known.items()}, init, self._is_certain
        )

    def _improves_fit(self, number: Unknown, known: dict[Unknown, int]) -> bool:
        """A size that fitted best while others were open may only have stood in for one of them."""
        others = {other: value for other, value in known.items() if other is not number}
        with_it, without_it = self._schema(known), self._schema(others)
        if with_it is None or without_it is None:
            return True
        load = self._candidate.load
        return self._weights.fit(with_it, load).score > self._weights.fit(without_it, load).score

    def _schema(self, known: dict[Unknown, int]) -> Schema | None:
        arguments = [_filled(argument, known) for argument in self._arguments]
        value = unwrapped(self._session.run(lambda frame: call_with(frame, self._function, arguments)))
        root = self._candidate.root
        if root is None or not isinstance(value, Record) or value.type.head is not root:
            return None
        return candidate_of(self._session, root, value).schema

    def _value_of(self, number: Unknown, known: dict[Unknown, int]) -> int | None:
        is_switch = number.type.head == "bool"
        probes = (False, True) if is_switch else _PROBES
        first, second = (self._pairs({**known, number: probe}) for probe in probes)
        if first is None or second is None or first == second:
            return None
        if is_switch:
            return self._best(number, known, list(probes))
        votes = list(_votes(first, second))
        direct = [value for value, is_direct in votes if is_direct]
        if votes:
            self._is_certain &= bool(direct)
            return Counter(direct or [value for value, _ in votes]).most_common(1)[0][0]
        sizes = self._weights.sizes()
        if len(first) != len(second):
            lengths = [size for size in sizes if size <= _LONGEST_LIST_TRIED]
            return self._best(number, known, lengths[:_MOST_SIZES_TRIED])
        best = self._best(number, known, sizes[:_MOST_SIZES_TRIED])
        if best is not None:
            self._tried_sizes.append(number)
        return best

    def _pairs(self, known: dict[Unknown, int]) -> dict[str, Pair] | None:
        schema = self._schema(known)
        return None if schema is None else self._weights.pairs(schema, self._candidate.load)

    def _best(self, number: Unknown, known: dict[Unknown, int], values: list[int]) -> int | None:
        """The one value with which the checkpoint fits best."""
        schemas = {value: self._schema({**known, number: value}) for value in values}
        load = self._candidate.load
        fits = {value: self._weights.fit(schema, load) for value, schema in schemas.items() if schema is not None}
        best = best_of(list(fits), fits.__getitem__) if fits else []
        if len(best) != 1:
            return None
        self._is_certain &= fits[best[0]].is_whole
        return best[0]


def _can_be_opened(of: Type) -> bool:
    if isinstance(of.head, TypeDef):
        return not of.head.is_enum and "Module" not in of.head.derives
    return of.head in ("[]", "()")


def _votes(first: dict[str, Pair], second: dict[str, Pair]) -> Iterator[tuple[int, bool]]:
    """For each size that grows with the number: the value that gives the checkpoint's, and whether it is that size."""
    low, high = _PROBES
    for name, (shape, found) in first.items():
        if name not in second or found is None or len(found) != len(shape):
            continue
        for at_low, at_high, size in zip(shape, second[name].expected, found, strict=False):
            if at_low is None or at_high is None or size is None or at_low == at_high:
                continue
            steps, remainder = divmod((size - at_low) * (high - low), at_high - at_low)
            if remainder == 0 and low + steps > 0:
                yield low + steps, (at_low, at_high) == _PROBES


def _filled(value: Value, known: dict[Unknown, int]) -> Value:
    if isinstance(value, Unknown):
        return known.get(value, value)
    if isinstance(value, Items):
        return Items(tuple(_filled(item, known) for item in value.items), value.kind)
    if isinstance(value, Record) and "Module" not in getattr(value.type.head, "derives", ()):
        return Record(value.type, value.variant, {name: _filled(field, known) for name, field in value.fields.items()})
    return value
