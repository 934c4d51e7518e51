"""The state of a walk through one `forward`: the calls so far, and each function's variables."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from ckpt_tool.core.forward import Call
from ckpt_tool.rust.forward.fields import Fields
from ckpt_tool.rust.forward.values import UNKNOWN, Data, Part, Value, either, mixed
from ckpt_tool.rust.index.items import Function, Scope
from ckpt_tool.rust.index.types import ANY
from ckpt_tool.rust.syntax import Node

STEPS = 200_000

Handler = Callable[["Frame", Node], Value]
_HANDLERS: dict[str, Handler] = {}


def handles(*kinds: str) -> Callable[[Handler], Handler]:
    """Register the function that walks these kinds of syntax."""

    def register(handler: Handler) -> Handler:
        _HANDLERS.update(dict.fromkeys(kinds, handler))
        return handler

    return register


class OutOfSteps(Exception):
    pass


class Jump(Exception):
    """A `return`, `break` or `continue`, by the kind of its node."""

    def __init__(self, kind: str) -> None:
        self.kind = kind


class Walk:
    def __init__(self, fields: Fields, module: Part) -> None:
        self.fields = fields
        self.module = module
        self.calls: list[Call] = []
        self.parameters: dict[str, int] = {}
        """The position of each parameter's first use. Reading it again changes nothing."""
        self.stack: list[tuple[Function, str | None]] = []
        """The helpers that are being walked, with the path of their `self`."""
        self.steps_left = STEPS

    def add(self, node: Node, inputs: Iterable[Value], layer: str | None = None, function: str | None = None) -> Data:
        """Note a call, and give its result."""
        after = tuple(sorted(mixed(inputs).sources))
        self.calls.append(Call(layer, function, after, node.place))
        return Data(frozenset({len(self.calls) - 1}))


class Frame:
    """One call of a function or a closure."""

    def __init__(self, walk: Walk, scope: Scope, blocks: Iterable[dict[str, Value]] = ()) -> None:
        self.walk = walk
        self.scope = scope
        self.blocks = [*blocks, {}]
        """The variables of each enclosing block, outermost first."""
        self.results: list[Value] = []
        """What `return` may have given so far."""
        self.own_type = ANY
        """What `Self` stands for."""

    def copy(self) -> "Frame":
        """A frame for a closure, which shares the variables around it."""
        inner = Frame(self.walk, self.scope, self.blocks)
        inner.own_type = self.own_type
        return inner

    def evaluate(self, node: Node) -> Value:
        """Walk an expression. Syntax with no handler is computed from its parts."""
        self.walk.steps_left -= 1
        if self.walk.steps_left < 0:
            raise OutOfSteps
        if handler := _HANDLERS.get(node.kind):
            return handler(self, node)
        return mixed([self.evaluate(child) for child in node.children])

    def variable(self, name: str) -> Value | None:
        return next((block[name] for block in reversed(self.blocks) if name in block), None)

    def declare(self, name: str, value: Value) -> None:
        self.blocks[-1][name] = value

    def assign(self, name: str, value: Value) -> None:
        for block in reversed(self.blocks):
            if name in block:
                block[name] = value
                return

    @contextmanager
    def block(self) -> Iterator[None]:
        """Variables that are declared inside end with it."""
        self.blocks.append({})
        scope = self.scope
        try:
            yield
        finally:
            self.blocks.pop()
            self.scope = scope

    def any_of(self, branches: list[Callable[[], Value]]) -> Value:
        """Walk branches of which one runs. Each starts from the same variables, and the outcomes are joined."""
        if len(branches) == 1:
            return branches[0]()
        before = [dict(block) for block in self.blocks]
        results, outcomes, jumps = [], [], []
        for branch in branches:
            for block, saved in zip(self.blocks, before, strict=True):
                block.update(saved)
            try:
                results.append(branch())
            except Jump as jump:
                jumps.append(jump)
            outcomes.append([dict(block) for block in self.blocks])
        for position, block in enumerate(self.blocks):
            for name in before[position]:
                block[name] = either(outcome[position][name] for outcome in outcomes)
        if jumps and not results:
            raise jumps[0]
        return either(results)

    def maybe(self, action: Callable[[], Value]) -> Value:
        """Walk code that may or may not run."""
        return self.any_of([action, lambda: UNKNOWN])

    def result_of(self, body: Node) -> Value:
        """Walk the body of the function or closure."""
        with suppress(Jump):
            self.results.append(self.evaluate(body))
        return either(self.results)
