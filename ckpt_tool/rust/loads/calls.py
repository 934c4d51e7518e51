"""The calls that put a file's tensors into a module."""

from ckpt_tool.rust.index.items import Function
from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.frame import Watcher
from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.library.registry import UNKNOWN, derives, method
from ckpt_tool.rust.interpreter.text import PATH
from ckpt_tool.rust.interpreter.values import Value
from ckpt_tool.rust.loads.mentions import method_calls
from ckpt_tool.rust.loads.recorders import recorded
from ckpt_tool.rust.loads.stores import MODULE_RECORD, STORES, opener, unless_it_fails
from ckpt_tool.rust.syntax import Node

LOADING_METHODS = frozenset({"load_file", "try_load_file", "load_record", "try_load_record", "load_from", "apply_to"})

_MODULES = (derives("Module"), UNKNOWN)


class LoadWatcher(Watcher):
    """A watcher that is told of loading calls too."""

    def sees_load(self, call: Call, model: Value, source: Value) -> None:
        """`source` is the store or the record that the tensors come from."""


def loading_calls(function: Function) -> set[Node]:
    """Those that the function's own body has."""
    return {call for name in LOADING_METHODS for call in method_calls(function, name)}


def tell(call: Call, model: Value, source: Value) -> None:
    """Let the run's watcher know of a load, if it cares."""
    watcher = call.frame.run.watcher
    if isinstance(watcher, LoadWatcher):
        watcher.sees_load(call, model, source)


@method(_MODULES, "load_file", "try_load_file")
def _load_file(call: Call) -> Value:
    path = call.settled(0, PATH)
    takes_recorder = len(call.arguments) > 1
    source = recorded(call.argument(1), path) if takes_recorder else opener(MODULE_RECORD, path)
    tell(call, call.receiver, source)
    may_fail = takes_recorder or call.name == "try_load_file"
    return unless_it_fails(call, call.receiver) if may_fail else call.receiver


@method(_MODULES, "load_record", "try_load_record")
def _load_record(call: Call) -> Value:
    tell(call, call.receiver, call.argument(0))
    return call.receiver if call.name == "load_record" else unless_it_fails(call, call.receiver)


@method(_MODULES, "load_from")
def _load_from(call: Call) -> Value:
    tell(call, call.receiver, call.argument(0))
    return _outcome(call)


@method(STORES, "apply_to")
def _apply_to(call: Call) -> Value:
    tell(call, call.argument(0), call.receiver)
    return _outcome(call)


def _outcome(call: Call) -> Value:
    """A store changes values and never shapes, so the model stays as it is."""
    return call.frame.unknown(call.node, "may fail", Type("Result"))
