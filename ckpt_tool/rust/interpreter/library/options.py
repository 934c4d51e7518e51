"""Methods of `Option` and `Result`. The variant is known here: where it is not, each is tried in turn."""

from collections.abc import Callable

from ckpt_tool.rust.interpreter.cloning import cloned
from ckpt_tool.rust.interpreter.control import choose
from ckpt_tool.rust.interpreter.derives import default
from ckpt_tool.rust.interpreter.iteration import iterate
from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.library.registry import method
from ckpt_tool.rust.interpreter.machine import Leave
from ckpt_tool.rust.interpreter.values import NONE, Record, Value, err, is_success, ok, pair, some, variants_of

_Handler = Callable[[Call, Record, Value | None], Value | None]


def _option_method(*names: str) -> Callable[[_Handler], _Handler]:
    """The handler also gets the receiver, and what is in its `Some` or `Ok`."""

    def register(handler: _Handler) -> _Handler:
        @method(("Option", "Result"), *names)
        def with_content(call: Call) -> Value | None:
            option = call.receiver
            if not isinstance(option, Record):
                return None
            return handler(call, option, option.fields["0"] if is_success(option) else None)

        return handler

    return register


def _rewrapped(option: Record, content: Value) -> Record:
    return some(content) if option.variant == "Some" else ok(content)


@_option_method("as_deref", "copied", "wrap_err", "wrap_err_with", "into_diagnostic", "change_context")
def _unchanged(call: Call, option: Record, content: Value | None) -> Value:
    return option


@_option_method("cloned")
def _cloned(call: Call, option: Record, content: Value | None) -> Value:
    return cloned(call.frame, call.node, option)


@_option_method("is_some", "is_ok", "is_none", "is_err")
def _test(call: Call, option: Record, content: Value | None) -> Value:
    return is_success(option) == (call.name in ("is_some", "is_ok"))


@_option_method("is_some_and", "is_ok_and", "is_none_or")
def _test_content(call: Call, option: Record, content: Value | None) -> Value:
    return call.name == "is_none_or" if content is None else call.invoke(0, content, expected=call.expected)


@_option_method("iter", "into_iter", "iter_mut")
def _iterate(call: Call, option: Record, content: Value | None) -> Value:
    return iterate(call.frame, call.node, call.place if call.name == "iter_mut" and call.place else option)


@_option_method("take", "replace")
def _take(call: Call, option: Record, content: Value | None) -> Value:
    return call.update(NONE if call.name == "take" else some(call.raw(0)), option)


@_option_method("as_mut", "as_deref_mut")
def _as_mut(call: Call, option: Record, content: Value | None) -> Value:
    return option if content is None else _rewrapped(option, call.part(f"{option.variant}::0") or content)


@_option_method("unwrap", "expect")
def _unwrap(call: Call, option: Record, content: Value | None) -> Value:
    if content is None:
        raise Leave("stop", call.frame.unknown(call.node, "finds nothing, so the program would panic"))
    return content


@_option_method("unwrap_or")
def _unwrap_or(call: Call, option: Record, content: Value | None) -> Value:
    return call.raw(0) if content is None else content


@_option_method("unwrap_or_else")
def _unwrap_or_else(call: Call, option: Record, content: Value | None) -> Value:
    return call.invoke(0, *option.fields.values(), expected=call.expected) if content is None else content


@_option_method("unwrap_or_default")
def _unwrap_or_default(call: Call, option: Record, content: Value | None) -> Value:
    if content is not None:
        return content
    return default(call.frame, call.node, option.type.item if option.type.item.head else call.expected)


@_option_method("or")
def _or(call: Call, option: Record, content: Value | None) -> Value:
    return call.raw(0) if content is None else option


@_option_method("or_else")
def _or_else(call: Call, option: Record, content: Value | None) -> Value:
    return call.invoke(0, *option.fields.values(), expected=call.expected) if content is None else option


@_option_method("and")
def _and(call: Call, option: Record, content: Value | None) -> Value:
    return option if content is None else call.raw(0)


@_option_method("and_then")
def _and_then(call: Call, option: Record, content: Value | None) -> Value:
    return option if content is None else call.invoke(0, content, expected=call.expected)


@_option_method("map")
def _map(call: Call, option: Record, content: Value | None) -> Value:
    return option if content is None else _rewrapped(option, call.invoke(0, content, expected=call.expected.item))


@_option_method("map_or", "map_or_else")
def _map_or(call: Call, option: Record, content: Value | None) -> Value:
    if content is not None:
        return call.invoke(1, content, expected=call.expected)
    return call.raw(0) if call.name == "map_or" else call.invoke(0, *option.fields.values(), expected=call.expected)


@_option_method("map_err", "inspect_err")
def _map_err(call: Call, option: Record, content: Value | None) -> Value:
    if content is not None:
        return option
    changed = call.invoke(0, *option.fields.values())
    return err(changed) if call.name == "map_err" else option


@_option_method("filter")
def _filter(call: Call, option: Record, content: Value | None) -> Value:
    if content is None:
        return option
    return choose(call.frame, call.node, call.invoke(0, content), lambda: option, lambda: NONE)


@_option_method("flatten")
def _flatten(call: Call, option: Record, content: Value | None) -> Value:
    return option if content is None else content


@_option_method("ok")
def _ok(call: Call, option: Record, content: Value | None) -> Value:
    return NONE if content is None else some(content)


@_option_method("ok_or", "ok_or_else", "context", "with_context")
def _ok_or(call: Call, option: Record, content: Value | None) -> Value:
    if option.type.head == "Result":
        return option
    return err(call.unknown()) if content is None else ok(content)


@_option_method("zip")
def _zip(call: Call, option: Record, content: Value | None) -> Value | None:
    other = call.argument(0)
    if content is None:
        return option
    if not isinstance(other, Record):
        return None
    return some(pair(content, other.fields["0"])) if other.fields else NONE


@_option_method("transpose")
def _transpose(call: Call, option: Record, content: Value | None) -> Value | None:
    def inside_out(inner: Record) -> Value:
        if not is_success(inner):
            return inner
        return ok(some(inner.fields["0"])) if option.variant == "Some" else some(ok(inner.fields["0"]))

    if content is None:
        return some(option) if option.variant == "Err" else ok(NONE)
    content = call.frame.opened(content)
    results = [inside_out(inner) for inner in variants_of(content)]
    return call.frame.machine.join(results, call.frame.doubt(content, call.node)) if results else None
