"""Locks and channels. What another thread puts there is not followed."""

from ckpt_tool.core.schema import ReasonKind
from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.library.registry import UNKNOWN, method
from ckpt_tool.rust.interpreter.values import Unknown, Value

_SAY_NO_MORE = (ReasonKind.ARGUMENT, ReasonKind.OTHER)


@method(UNKNOWN, "lock", "read", "recv", "try_recv", "blocking_recv")
def _shared_value(call: Call) -> Value | None:
    holder = call.receiver
    if call.arguments or not isinstance(holder, Unknown) or holder.doubt.kind not in _SAY_NO_MORE:
        return None
    return call.frame.unknown(call.node, "comes from another thread", kind=ReasonKind.OTHER_THREAD)
