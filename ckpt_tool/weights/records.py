"""What a record from Burn 0.21 or older needs before rules and comparisons can take it like any other file."""

from itertools import zip_longest

from ckpt_tool.burn import recorders, releases
from ckpt_tool.compare.tensors import kinds_agree
from ckpt_tool.core.checkpoint import BINCODE_FORMATS, LEGACY_FORMATS, Checkpoint, is_nameless
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import CkptError, MisfitError
from ckpt_tool.core.finding import Code, Place
from ckpt_tool.core.names import is_index
from ckpt_tool.core.tensor import Tensor, shapes_agree
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.core.wording import plural, shape_text
from ckpt_tool.formats.records.kinds import has_guessed_kinds, with_kinds_of
from ckpt_tool.formats.records.reader import NAMELESS
from ckpt_tool.rules.applied import Applied

_WIDER = {DType.F16: DType.F32, DType.BF16: DType.F32, DType.I16: DType.I32, DType.I8: DType.I32}
_Entry = tuple[str, Tensor] | None


def widen(record: Checkpoint) -> Checkpoint:
    """The old recorders converted to the backend's dtypes on load. Burn 0.22 would run the model in half precision."""
    from ckpt_tool.rules.tensors import cast_tensor

    if record.format not in LEGACY_FORMATS:
        return record
    tensors = {
        name: cast_tensor(tensor, _WIDER[tensor.dtype]) if tensor.dtype in _WIDER else tensor
        for name, tensor in record.tensors.items()
    }
    return record._replace(tensors=tensors)


def note_widening(stored: Checkpoint, applied: Applied) -> Applied:
    """Tell of the widening that the rules have not taken back."""
    result = applied.checkpoint
    changes = {
        (stored.tensors[source].dtype, tensor.dtype)
        for name, tensor in result.tensors.items()
        for source in applied.origins[name].sources
    }
    widened = [change for change in _WIDER.items() if change in changes]
    if not widened:
        return applied
    note = f"Widened {' and '.join(f'{old} to {new}' for old, new in widened)}, as the old recorder did on load."
    if half := next((old for old, _ in widened if old.kind == "float"), None):
        note += f" To keep half precision, add --cast {half.label.lower()}."
    return applied._replace(checkpoint=result._replace(notes=(*result.notes, note)))


def own_release(source: Checkpoint) -> BurnVersion:
    """The release for which a record is written if nothing names one."""
    writer = BurnVersion.parse(source.writer or "") if source.record else None
    return writer if writer and writer in releases.RECORDERS else recorders.LAST


def staying_a_record(source: Checkpoint) -> Checkpoint:
    """Without the notes on what a conversion for Burn 0.22 would lose."""
    if source.record is None:
        return source
    return source._replace(notes=tuple(note for note in source.notes if note not in source.record.upgrade_notes))


def require_names(record: Checkpoint) -> None:
    """Rules may name the tensors too, but then they must name them all."""
    if record.format in BINCODE_FORMATS and record.role == "weights" and any(map(is_index, record.tensors)):
        hint = "Add --against with the model's source, which gives them in the order of its fields."
        raise CkptError("a bincode record has no names for its tensors", hint=hint, place=Place(record.location))


def name_by_position(record: Checkpoint, target: Checkpoint) -> Checkpoint:
    """Bincode holds a module's parameters in declaration order. Only full agreement is taken as a match."""
    if not is_nameless(record) or is_nameless(target):
        return record
    place = Place(record.location)
    if target.order != "declaration":
        message = f"a bincode record has no names, and {target.location} does not give the order of the model's fields"
        raise CkptError(message, hint="Compare it with the model's source.", place=place)
    if hole := next((part for part in target.unchecked if not part.assumed), None):
        message = f"a bincode record is named by position, but {hole.path or 'the model'} is not known: {hole.reason}"
        raise MisfitError(
            message, hint=hole.hint or "Say how it is built with --init.", place=place, code=Code.UNCHECKED
        )
    if has_guessed_kinds(record):
        record = with_kinds_of(record, dict(zip(record.tensors, target.tensors.values(), strict=False)))
    pairs: list[tuple[_Entry, _Entry]] = list(zip_longest(record.tensors.items(), target.tensors.items()))
    for position, (found, wanted) in enumerate(pairs):
        if not (found and wanted and _agree(found[1], wanted[1])):
            raise _parting(record, target, pairs, position)
    note = "Bincode holds no names. These come from the order of the model's fields, where every known size agrees."
    tensors = dict(zip(target.tensors, record.tensors.values(), strict=True))
    earlier_notes = [earlier for earlier in record.notes if earlier != NAMELESS]
    return record._replace(tensors=tensors, notes=(*earlier_notes, note))


def _agree(found: Tensor, wanted: Tensor) -> bool:
    return shapes_agree(found.shape, wanted.shape) and kinds_agree(wanted.dtype, found.dtype)


def _parting(record: Checkpoint, target: Checkpoint, pairs: list[tuple[_Entry, _Entry]], position: int) -> MisfitError:
    found, wanted = pairs[position]
    code = _cause(found, wanted)
    show_dtype = code == Code.KIND_MISMATCH
    wanted_name = f"{wanted[0]} " if wanted else ""
    message = (
        f"a bincode record is named by position, and it parts from the model at {position}: "
        f"{_described(found, show_dtype)} against {wanted_name}{_described(wanted, show_dtype)}"
    )
    if len(record.tensors) != len(target.tensors):
        message += f". It has {plural(len(record.tensors), 'tensor')}, and the model {len(target.tensors):,}"
    advice = "Convert it against the model as it was when it was saved. Rules can then take it to the new one."
    hint = "\n".join([*_table_around(pairs, position, show_dtype), advice])
    name = wanted[0] if wanted else str(position)
    return MisfitError(message, hint=hint, place=Place(record.location), code=code, names=[name])


def _cause(found: _Entry, wanted: _Entry) -> Code:
    if not found:
        return Code.MISSING_TENSOR
    if not wanted:
        return Code.UNUSED_TENSOR
    if shapes_agree(found[1].shape, wanted[1].shape):
        return Code.KIND_MISMATCH
    return Code.SHAPE_MISMATCH


def _described(entry: _Entry, show_dtype: bool) -> str:
    if entry is None:
        return "nothing"
    _, tensor = entry
    return f"{shape_text(tensor.shape)} {tensor.dtype}" if show_dtype else shape_text(tensor.shape)


def _table_around(pairs: list[tuple[_Entry, _Entry]], position: int, show_dtype: bool) -> list[str]:
    """The record beside the model, from two tensors before the parting to two after it."""
    rows = [("", "record", "model")]
    for at in range(max(position - 2, 0), min(position + 3, len(pairs))):
        found, wanted = pairs[at]
        mark = "✗" if at == position else " "
        name = f" {wanted[0]}" if wanted else ""
        rows.append((f"{mark} {at}", _described(found, show_dtype), _described(wanted, show_dtype) + name))
    first = max(len(row[0]) for row in rows)
    second = max(len(row[1]) for row in rows)
    return [f"  {label:<{first}}  {in_record:<{second}}  {in_model}" for label, in_record, in_model in rows]
