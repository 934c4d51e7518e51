"""The fix that `diff` offers for a Burn file beside a PyTorch file."""

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.wording import some
from ckpt_tool.storage.locations import is_remote
from ckpt_tool.suggest.hub.reading import config_beside
from ckpt_tool.suggest.propose import Proposal
from ckpt_tool.suggest.way_back.proposal import Files, leads_to_pytorch, propose_way_back
from ckpt_tool.weights.inputs import Inputs

_CHANGES_OF_LAYOUT = frozenset({"transpose", "rotary", "add"})


def is_way_back(source: Checkpoint, target: Checkpoint, inputs: Inputs) -> bool:
    """Once the user's rules have begun on the layouts, SOURCE is no longer as a port leaves it."""
    has_begun = any(origin.verbs & _CHANGES_OF_LAYOUT for origin in inputs.applied.origins.values())
    return not has_begun and leads_to_pytorch(source, target)


def way_back(source: Checkpoint, target: Checkpoint, inputs: Inputs) -> tuple[Proposal, Inputs]:
    """The rules, and the inputs for their commands: with `--with TARGET`, if only TARGET has its buffers or heads."""
    request = inputs.request
    inputs = inputs._replace(target=target._replace(convention="pytorch"))
    source = source._replace(convention="burn")
    beside = config_beside(target)
    is_download = is_remote(source.location) or is_remote(target.location)
    may_read = source.has_data and target.has_data and (request.verdict.values or not is_download)
    proposal, spare = propose_way_back(Files(source, target, beside.config, request.verdict.ignored, may_read))
    if beside.note:
        proposal = proposal._replace(notes=(*proposal.notes, beside.note))
    if inputs.spares or not spare or spare != set(proposal.after.missing) or not target.has_data:
        return proposal, inputs
    note = f"The Burn file has no {some(sorted(spare))}, so the command takes them from {target.location} (--with)."
    rules = request.rules._replace(with_=(*request.rules.with_, target.location))
    inputs = inputs._replace(
        request=request._replace(rules=rules), spares={name: target.tensors[name] for name in spare}
    )
    return proposal._replace(notes=(*proposal.notes, note)), inputs
