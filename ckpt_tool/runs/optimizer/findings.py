"""Whether an optimizer's state belongs to a model."""

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.finding import Code, Finding, Place, finding
from ckpt_tool.core.tensor import shapes_agree
from ckpt_tool.core.wording import plural, shape_text, some
from ckpt_tool.runs.optimizer.layouts import column_layout
from ckpt_tool.runs.optimizer.state import State, names_by_id, states_by_id


def judge_state(optimizer: Checkpoint, model: Checkpoint, layouts: Checkpoint | None = None) -> list[Finding]:
    """`model` has the parameter ids. `layouts` is its source, which knows the column-layout Linears."""
    names, states, place = names_by_id(model.tensors), states_by_id(optimizer), Place(optimizer.location)
    findings = []
    if orphans := [optimizer.metadata.get(str(owner), f"id {owner}") for owner in states if owner not in names]:
        if names:
            message = f"the state of {plural(len(orphans), 'parameter')} matches no id in {model.location}: "
            message += some(orphans, 2)
        else:
            message = f"{model.location} has no parameter ids, so none of this state will be used"
        hint = "Burn starts afresh without a word. Use the model that was saved with it, or remap the run's folder"
        hint += " with --allow orphaned-state to leave this state out."
        findings.append(finding(Code.ORPHANED_STATE, message, level="warning", names=orphans, place=place, hint=hint))
    misfits = {
        names[owner]: state.shape
        for owner, state in states.items()
        if owner in names and state.shape is not None and not _fits(state, names[owner], model, layouts or model)
    }
    if misfits:
        name, shape = next(iter(misfits.items()))
        more = f", and {plural(len(misfits) - 1, 'other differs', 'others differ')} too" if len(misfits) > 1 else ""
        message = f"{name} is {shape_text(model.tensors[name].shape)}, but its state is {shape_text(shape)}{more}"
        hint = "Remap the run's folder rather than the model alone, so that the state follows."
        findings.append(finding(Code.SHAPE_MISMATCH, message, names=misfits, place=place, hint=hint))
    return findings


def _fits(state: State, name: str, model: Checkpoint, layouts: Checkpoint) -> bool:
    stored = model.tensors[name].shape
    columns = column_layout(layouts, name) if len(stored) == 2 else False
    in_memory = [stored, stored[::-1]] if columns is None else [stored[::-1] if columns else stored]
    return any(shapes_agree(state.shape or (), shape) for shape in in_memory)
