"""Methods of Burn's `Module`. They also apply to a list or an `Option` of modules, and to a value that is unknown."""

from ckpt_tool.rust.interpreter.library.adapters import REPARAMETERIZED, quantized, reparameterized
from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.library.registry import LIST, UNKNOWN, derives, method
from ckpt_tool.rust.interpreter.value_types import type_of
from ckpt_tool.rust.interpreter.values import Record, Value, ok

_MODULES = (derives("Module"), derives("Config"), "Option", LIST, UNKNOWN, REPARAMETERIZED)


@method(_MODULES, "fork", "to_device", "train", "valid", "no_grad", "set_require_grad", "set_require_grad_group")
@method(_MODULES, "freeze", "freeze_group", "unfreeze", "unfreeze_group")
def _same_module(call: Call) -> Value:
    call.frame.saw(call.receiver, call.node)
    return call.receiver


@method(_MODULES, "load_record", "load_file", "try_load_record", "try_load_file")
def _load(call: Call) -> Value:
    call.frame.saw(call.receiver, call.node)
    # `load_file` gave a `Result` while it took a recorder.
    gives_result = call.name.startswith("try_") or (call.name == "load_file" and len(call.arguments) != 1)
    return ok(call.receiver) if gives_result else call.receiver


@method(_MODULES, "collect", "collect_to", "devices", "into_record", "num_params", "visit", "forward")
@method(_MODULES, "save", "save_file", "save_into", "apply", "apply_from", "load_from")
def _leaves_shapes_alone(call: Call) -> Value | None:
    call.frame.saw(call.receiver, call.node)
    if not isinstance(call.receiver, Record):
        return None
    unknown = call.frame.unknown(call.node)
    call.frame.machine.forget(call.arguments, unknown.doubt)
    return unknown


@method(derives("Module"), "map")
def _mapped(call: Call) -> Value:
    """A mapper may change any shape, but never the module's type."""
    unknown = call.frame.unknown(call.node, of=type_of(call.receiver))
    call.frame.machine.forget(call.arguments, unknown.doubt)
    return unknown


method(_MODULES, "apply_lora", "apply_qlora", "apply_reparameterization")(reparameterized)
method(_MODULES, "quantize_weights", "quantize_weights_group")(quantized)
