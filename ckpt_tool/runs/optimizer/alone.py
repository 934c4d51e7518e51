"""An optimizer's or a scheduler's file on its own, away from its run."""

from ckpt_tool.burn.loaders import Loader
from ckpt_tool.core.finding import Code, Place, finding
from ckpt_tool.core.wording import plural
from ckpt_tool.runs.optimizer.findings import judge_state
from ckpt_tool.runs.optimizer.state import states_by_id
from ckpt_tool.weights.inputs import Inputs
from ckpt_tool.weights.results import Diff


def judge_training_file(sides: Inputs, format: str | None, loader: Loader | None) -> Diff:
    """State has no names to compare. It belongs to a model by its ids."""
    assert sides.against and sides.target
    source, model = sides.source, sides.target
    result = Diff(source=source.location, target=sides.against.location, format=format, loader=loader, burn=sides.burn)
    result.have, result.findings, result.notes = source, list(sides.applied.findings), sides.notes
    states = states_by_id(source)
    if not states:
        result.notes.append(f"This {source.role} keeps nothing for any one parameter, so there is nothing to compare.")
    elif model.format in ("rust", None) and not any(tensor.param_id for tensor in model.tensors.values()):
        message = f"optimizer state is keyed by parameter id, and {model.location} does not give the ids"
        hint = "Check it against the model's checkpoint, or check the run's folder."
        result.findings.append(finding(Code.UNCHECKED, message, place=Place(source.location), hint=hint))
    elif problems := judge_state(source, model):
        result.findings += problems
    else:
        result.notes.append(f"The state of {plural(len(states), 'parameter')} matches by id and by shape.")
    return result
