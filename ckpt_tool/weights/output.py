"""What `remap` writes a file for: which release, and for a record which model and precision."""

from ckpt_tool.burn import releases
from ckpt_tool.burn.files.opening import why_no_loader
from ckpt_tool.burn.stores.load import Load
from ckpt_tool.core.checkpoint import BINCODE_FORMATS, LEGACY_FORMATS
from ckpt_tool.core.finding import Code, Finding, finding
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.formats.layout import WriteRequest
from ckpt_tool.formats.registry import format_named
from ckpt_tool.rules.model import Cast
from ckpt_tool.weights.inputs import Inputs, open_inputs
from ckpt_tool.weights.records import own_release, require_names, staying_a_record
from ckpt_tool.weights.request import Request, Weights


def open_for_writing(source: Weights, request: Request, format: str) -> Inputs:
    """The inputs of a `remap` into this format, with the release that the new file is for."""
    is_record = format in LEGACY_FORMATS
    inputs = open_inputs(source, request, widen=not is_record)
    inputs = _without_allowed_orphans(inputs)
    if format not in BINCODE_FORMATS:
        require_names(inputs.source)
    if is_record:
        applied = inputs.applied._replace(checkpoint=staying_a_record(inputs.source))
        # A crate that merely lies around a record does not ask for it to change release.
        is_asked = request.verdict.burn or (request.against and not inputs.release.is_default)
        return inputs._replace(applied=applied, burn=inputs.release.burn if is_asked else own_release(inputs.original))
    if not request.verdict.burn and why_no_loader(format, inputs.burn):
        return inputs._replace(burn=releases.DEFAULT)  # this is how one upgrades: the old crate describes the model
    return inputs


def _without_allowed_orphans(inputs: Inputs) -> Inputs:
    """Only a model's checkpoint has the ids that tell which of an optimizer's state belongs to no parameter."""
    handler, model = inputs.request.state, inputs.target
    if not (handler and model and model.role == "weights" and Code.ORPHANED_STATE in inputs.request.verdict.allow):
        return inputs
    if inputs.source.role != "optimizer" or all(tensor.param_id is None for tensor in model.tensors.values()):
        return inputs
    state, notes = handler.without_orphans(inputs.source, model)
    origins = {name: inputs.applied.origins[name] for name in state.tensors}
    checkpoint = state._replace(notes=(*state.notes, *notes))
    return inputs._replace(applied=inputs.applied._replace(checkpoint=checkpoint, origins=origins))


def program_loads(inputs: Inputs) -> tuple[Load, ...]:
    """The loading call that takes the file, or if none does, those into the same model. `--loader` overrules them."""
    target = inputs.target
    if target is None or inputs.request.verdict.loader:
        return ()
    return (target.load,) if target.load else target.other_loads


def left_behind(inputs: Inputs, format: str) -> list[Finding]:
    """Warn where the crate cannot open the new file, which is written all the same, since that is how one upgrades."""
    known = inputs.release.burn
    reason = why_no_loader(format, known)
    if not reason and inputs.target and inputs.target.load:
        return []  # a load takes the new file, and is judged
    if not reason:
        return _for_another_recorder(program_loads(inputs), format)
    if inputs.release.is_default or known == inputs.burn:
        return []
    message = f"the crate uses Burn {known}, which cannot open the new file: {reason}"
    hint = "Write .bpk for it."
    if known in releases.RECORDERS:
        hint = f"Upgrade to Burn {inputs.burn}. To stay on {known}, give -o your recorder's ending, such as .mpk."
    return [finding(Code.UNREADABLE_BY_BURN, message, level="warning", hint=hint)]


def _for_another_recorder(loads: tuple[Load, ...], format: str) -> list[Finding]:
    if not loads or not all(load.recorder and not load.opens(format) for load in loads):
        return []
    load = loads[0]
    expected = format_named(load.format)
    assert expected
    message = f"the program loads with {load.name}, which cannot open the new file"
    hint = f"Change the loading call, or end -o with {expected.suffixes[0]}."
    return [finding(Code.UNREADABLE_BY_BURN, message, level="warning", place=load.place, hint=hint)]


def write_request(inputs: Inputs, format: str) -> WriteRequest:
    """How to write SOURCE, as it is after the rules, in this format."""
    if format not in LEGACY_FORMATS:
        return WriteRequest(format, inputs.burn)
    burn = inputs.burn if inputs.burn in releases.RECORDERS else own_release(inputs.original)
    if inputs.source.role != "weights":
        return WriteRequest(format, burn)
    sources = {name: origin.sources for name, origin in inputs.applied.origins.items()}
    outline = inputs.target.outline(burn) if inputs.target and inputs.target.outline else None
    return WriteRequest(format, burn, sources, outline, _precision(inputs, burn))


def _precision(inputs: Inputs, burn: BurnVersion) -> str | None:
    """From 0.14 on, a recorder converts whatever it finds. Before, it reads numbers of another precision wrongly."""
    precisions = {load.recorder.precision for load in program_loads(inputs) if load.recorder}
    of_program = precisions.pop() if len(precisions) == 1 else None
    is_cast = any(isinstance(rule, Cast) for rule_set in inputs.rule_sets for rule in rule_set.rules)
    is_free = is_cast or inputs.original.record is not None
    if burn in releases.TENSOR_BYTES:
        return None if is_free else of_program
    return of_program or (None if is_free else "full")
