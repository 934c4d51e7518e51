"""The tree of an optimizer's record, after its state has followed the rules."""

from typing import Any

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Place
from ckpt_tool.core.outline import Some, Variant
from ckpt_tool.formats.records.ids import param_id
from ckpt_tool.formats.records.record import RANK, is_lbfgs, state_of
from ckpt_tool.formats.records.tensors import is_tensor
from ckpt_tool.formats.records.tree import StoredRecord
from ckpt_tool.formats.records.writing.nodes import Slot
from ckpt_tool.formats.records.writing.tensors import Spelling


def optimizer_item(optimizer: Checkpoint, stored: StoredRecord, spelling: Spelling, *, is_named: bool) -> Any:
    """Parameters keep their order, and a new one's state has the form of the others'."""
    item = stored.record.item
    if is_lbfgs(item):
        return _lbfgs(optimizer, item)
    forms = {param_id(text): state_of(entry) for text, entry in item.items()}
    owners = [int(name.partition(".")[0]) for name in optimizer.scalars if name.endswith(f".{RANK}")]
    remaining = set(owners)
    entries = {}
    for owner in dict.fromkeys([*(owner for owner in forms if owner in remaining), *owners]):
        form = forms.get(owner) or next(iter(forms.values()))
        assert form
        rank = int(optimizer.scalars[f"{owner}.{RANK}"].value)
        if not stored.record.state_fields:
            state = _filled(form[1], str(owner), optimizer)
        elif is_named:
            state = _nested(stored.record.state_fields, owner, optimizer)
        else:
            state = _in_order(stored.record.state_fields, owner, optimizer)
        ranked = Variant(f"Rank{rank}", rank - stored.record.first_rank, state)
        entries[spelling.id_text(owner)] = Variant("V1", 0, ranked)
    # Bincode spells a map as a list of pairs.
    return entries if is_named else list(entries.items())


def _lbfgs(optimizer: Checkpoint, item: dict[str, Any]) -> Any:
    if not optimizer.scalars:
        message = "a record of LBFGS cannot say that it starts afresh"
        hint = "Remap the model's file alone, and train on with a new optimizer."
        raise CkptError(message, hint=hint, place=Place(optimizer.location))
    return {key: _filled(value, key, optimizer) for key, value in item.items()}


def _filled(form: Any, name: str, optimizer: Checkpoint) -> Any:
    """A named record's state, with the tensors and counts that are now at `name`."""
    if name in optimizer.tensors:
        return Slot(name, has_id=False)
    if isinstance(form, list):
        return [_filled(child, f"{name}.{index}", optimizer) for index, child in enumerate(form)]
    if isinstance(form, dict):
        if is_tensor(form):
            return None
        return {key: _filled(child, f"{name}.{key}", optimizer) for key, child in form.items()}
    scalar = optimizer.scalars.get(name)
    return form if scalar is None or scalar.value == form else scalar.value


def _value(field: str, owner: int, optimizer: Checkpoint) -> Any:
    name = f"{owner}.{field.lstrip('?')}"
    if name in optimizer.tensors:
        return Slot(name, has_id=False)
    return optimizer.scalars[name].value if name in optimizer.scalars else None


def _in_order(fields: tuple[str, ...], owner: int, optimizer: Checkpoint) -> tuple[Any, ...]:
    values = []
    for field in fields:
        value = _value(field, owner, optimizer)
        values.append(Some(value) if field.startswith("?") and value is not None else value)
    return tuple(values)


def _nested(fields: tuple[str, ...], owner: int, optimizer: Checkpoint) -> dict[str, Any]:
    """An `Option` that is empty is left out, which serde reads as None."""
    state: dict[str, Any] = {}
    for field in fields:
        if (value := _value(field, owner, optimizer)) is not None:
            group, _, key = field.lstrip("?").partition(".")
            state.setdefault(group, {})[key] = value
    return state
