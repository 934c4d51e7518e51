"""Runtimes for `async` code. A future is run where it is made, so it stands for its own result."""

from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.library.registry import ANY_OWNER, function, method
from ckpt_tool.rust.interpreter.values import Value, ok

_EXECUTORS = ("futures::executor", "futures_executor", "futures_lite::future", "pollster", "smol", "async_std::task")


@function(_EXECUTORS, "block_on")
@function("Box", "pin")
def _result_of_future(call: Call) -> Value:
    return call.raw(0)


@method(ANY_OWNER, "block_on")
def _block_on(call: Call) -> Value:
    """A runtime's method takes the future. pollster's is the future's own."""
    return call.raw(0) if call.arguments else call.receiver


@function(("tokio", "tokio::task"), "spawn")
def _spawn(call: Call) -> Value:
    return ok(call.raw(0))
