"""An optimizer's or a scheduler's file on its own, away from its run."""

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.finding import Code, Finding, Place, finding
from ckpt_tool.core.wording import plural
from ckpt_tool.runs.optimizer.findings import judge_state
from ckpt_tool.runs.optimizer.following import apply_to_optimizer
from ckpt_tool.runs.optimizer.labels import labels_of, model_beside
from ckpt_tool.runs.optimizer.moments import flushed_moments
from ckpt_tool.runs.optimizer.state import states_by_id, without_orphans
from ckpt_tool.weights.request import StateHandler


def state_handler(state: Checkpoint, model: Checkpoint | None = None) -> StateHandler:
    """`model` names the parameters. Without one, that of the same epoch does, if it lies beside the file."""
    labels = labels_of(state, model or model_beside(state)) if state.role == "optimizer" else {}
    return StateHandler(apply_to_optimizer, _judge, flushed_moments, labels, without_orphans)


def _judge(state: Checkpoint, model: Checkpoint) -> tuple[list[Finding], list[str]]:
    """State has no names to compare. It belongs to a model by its ids."""
    states = states_by_id(state)
    if not states:
        return [], [f"This {state.role} keeps nothing for any one parameter, so there is nothing to compare."]
    if model.format in ("rust", None) and not any(tensor.param_id for tensor in model.tensors.values()):
        message = f"optimizer state is keyed by parameter id, and {model.location} does not give the ids"
        hint = "Check it against the model's checkpoint, or check the run's folder."
        return [finding(Code.UNCHECKED, message, place=Place(state.location), hint=hint)], []
    if problems := judge_state(state, model):
        return problems, []
    return [], [f"The state of {plural(len(states), 'parameter')} matches by id and by shape."]
