"""The registry's writer for all six record formats: which release, which precision, and where the tree comes from."""

from collections.abc import Mapping
from typing import Any

from ckpt_tool.burn import recorders, releases
from ckpt_tool.burn.recorders import PRECISIONS, Precision
from ckpt_tool.core.checkpoint import APPLIED_KEY, Checkpoint, Incompatibility
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import CkptError, VerdictError
from ckpt_tool.core.finding import Code, Place
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.core.wording import some
from ckpt_tool.formats.layout import Layout, WriteRequest, require_writable
from ckpt_tool.formats.records.fit import misfits
from ckpt_tool.formats.records.tree import StoredRecord
from ckpt_tool.formats.records.writing import bincode, jsontext, messagepack
from ckpt_tool.formats.records.writing.from_model import Builder
from ckpt_tool.formats.records.writing.nodes import Slot, Verbatim, slots
from ckpt_tool.formats.records.writing.output import layout_of, read_back
from ckpt_tool.formats.records.writing.renaming import renamed_item
from ckpt_tool.formats.records.writing.tensors import Spelling, in_precision, precision_for, with_ids
from ckpt_tool.formats.records.writing.training import optimizer_item

__all__ = ["incompatibilities", "lay_out", "read_back"]

_ENCODERS = {"mpk": messagepack, "json": jsontext, "bincode": bincode}
_CONVERTIBLE = {dtype for dtype in DType if dtype.kind in ("float", "int", "bool") and dtype.bits >= 8}


def lay_out(checkpoint: Checkpoint, request: WriteRequest) -> Layout:
    """Plan a record for `request.burn`."""
    return _Planner(checkpoint, request).lay_out()


def incompatibilities(tensors: Mapping[str, Tensor]) -> tuple[Incompatibility, ...]:
    """None: a record is made for its release, and what that cannot read is refused."""
    return ()


class _Planner:
    def __init__(self, checkpoint: Checkpoint, request: WriteRequest) -> None:
        self.checkpoint = checkpoint
        self.request = request
        self.encoding = request.format.removesuffix(".gz")
        self.is_named = self.encoding != "bincode"
        self.stored: StoredRecord | None = checkpoint.record
        self.source_release = BurnVersion.parse(checkpoint.writer or "") if self.stored else None
        self.burn = request.burn
        self.same_release = self.stored is not None and (self.source_release or self.burn).series == self.burn.series
        # A build from git has the version of the coming release, and may spell tensors as the last one did.
        is_refused = any(found.stops(self.burn) for found in checkpoint.incompatibilities)
        keeps_spelling = self.same_release and not (is_refused and request.outline)
        self.spelling = Spelling(self.burn, self.encoding, self.stored, same_release=keeps_spelling)
        self.notes: list[str] = []

    def lay_out(self) -> Layout:
        keeps_schemes = self.same_release and self.is_named
        dtypes = _CONVERTIBLE | {DType.QFLOAT} if keeps_schemes else _CONVERTIBLE
        require_writable(self.checkpoint, f"this record for Burn {self.burn}", dtypes)
        item = self._weights() if self.checkpoint.role == "weights" else self._training_state()
        precision = self._precision()
        params = [slot.name for slot in slots(item) if slot.has_id]
        tensors = self._converted(with_ids(self.checkpoint.tensors, params), precision)
        root = self._root(self.spelling.spelled_out(item, tensors), precision)
        parts = _ENCODERS[self.encoding].encode(root, is_gzipped=self.request.format.endswith(".gz"))
        return layout_of(self.request.format, parts, tuple(self.notes))

    def _weights(self) -> Any:
        stored, outline = self.stored, self.request.outline
        names = list(self.checkpoint.tensors)
        has_named_source = stored is not None and stored.encoding != "bincode"
        stays_bincode = not self.is_named and not has_named_source
        if stored and self.same_release and stays_bincode and (framed := self._in_source_framing(stored)):
            return framed
        keeps_source = has_named_source and self.same_release and self.is_named
        if outline is None and not keeps_source:
            raise self._needs_model()
        if stored and has_named_source:
            item = renamed_item(stored.record.item, {name: self.request.sources_of(name) for name in names})
        else:
            item = renamed_item({}, dict.fromkeys(names, ()))
        if outline is None:
            self._note_new_tensors()
            return item
        builder = Builder(names, keeps_source=keeps_source, is_named=self.is_named)
        item = builder.build(outline, item)
        self._account_for(builder.left_out, item)
        return item

    def _note_new_tensors(self) -> None:
        assert self.stored
        tensors = self.checkpoint.tensors
        known = {None, *self.stored.id_texts}
        if new := [
            name for name in tensors if not self.request.sources_of(name) or tensors[name].param_id not in known
        ]:
            self.notes.append(
                f"New in the record: {some(new)}. If a new module has fields without tensors, such as a "
                "convolution's stride, add --against so that they are written too."
            )

    def _in_source_framing(self, stored: StoredRecord) -> tuple[Any, ...] | None:
        """Bincode's bytes between the tensors cannot be read without the model, but they can be kept."""
        names, gaps, outline = list(self.checkpoint.tensors), stored.record.gaps, self.request.outline
        if outline is None:
            in_order = [str(position) for position in range(len(gaps) - 1)]
        else:
            found = misfits(stored, outline, self.burn)
            in_order = [] if found.paths else found.tensors
        if not in_order or set(in_order) != set(names):
            return None
        item: list[Any] = [Verbatim(gaps[0])]
        for name, gap in zip(in_order, gaps[1:], strict=True):
            item += [Slot(name), Verbatim(gap)]
        return tuple(item)

    def _needs_model(self) -> CkptError:
        hint = "Add --against with the model's source."
        if self.stored is None:
            reason = "a record also has the model's fields that hold no tensor"
        elif not self.same_release:
            reason = f"a layer's record in Burn {self.burn} has other fields than in {self.checkpoint.writer}"
            hint = f"{hint} To keep the record's release, give that with --burn."
        elif self.is_named:
            reason = "a bincode record has no names for its tensors"
        else:
            reason = "bincode follows the order and the types of the model's fields"
        return CkptError(f"the model is needed, since {reason}", hint=hint, place=Place(self.checkpoint.location))

    def _account_for(self, left_out: Mapping[str, Any], item: Any) -> None:
        placed = {slot.name for slot in slots(item)}
        if lost := [name for name in self.checkpoint.tensors if name not in placed]:
            message = f"the model's record has no place for {some(lost)}"
            raise VerdictError(message, hint="Rename them, or drop them.", code=Code.UNUSED_TENSOR, names=lost)
        if left_out:
            self.notes.append(f"Left out, since the model's record has no place for them: {some(list(left_out), 6)}.")
        stored = self.stored
        if stored and stored.encoding == "bincode" and not misfits(stored, self.request.outline, self.burn).is_exact:
            self.notes.append("The source has other fields without tensors than the model. The model's were written.")

    def _training_state(self) -> Any:
        stored, role = self.stored, self.checkpoint.role
        place = Place(self.checkpoint.location)
        if stored is None:
            message = f"the state of this {role} is from Burn 0.22 or newer, and cannot become a record"
            raise CkptError(message, hint="Write .bpk, or convert the model's file alone.", place=place)
        was_named = stored.encoding != "bincode"
        if not self.is_named and (was_named or not self.same_release):
            message = f"the state of this {role} can be bincode only if it is that already, and for the same release"
            raise CkptError(message, hint="Keep its format and its release, or write .mpk.", place=place)
        if role == "optimizer" and isinstance(stored.record.item, dict):
            return optimizer_item(self.checkpoint, stored, self.spelling, is_named=self.is_named)
        if not was_named and self.is_named:
            message = "bincode does not say which scheduler this is, so its state cannot change format"
            raise CkptError(message, hint="Write .bin or .bpk.", place=place)
        if role == "scheduler":
            self._require_same_scheduler(stored)
        return stored.record.item if was_named else Verbatim(stored.record.gaps[0])

    def _require_same_scheduler(self, stored: StoredRecord) -> None:
        was_position = (self.source_release or self.burn) in recorders.SCHEDULER_POSITIONS
        if stored.record.item is not None and was_position != (self.burn in recorders.SCHEDULER_POSITIONS):
            message = f"schedulers record other things in Burn {self.burn} than in {self.checkpoint.writer}"
            hint = "Keep the run's release with --burn, or convert the model's file alone."
            raise CkptError(message, hint=hint, place=Place(self.checkpoint.location))

    def _precision(self) -> Precision:
        if self.request.precision:
            return PRECISIONS[self.request.precision]
        precision = precision_for(self.checkpoint.tensors, self.stored, self.spelling.as_numbers)
        is_new = self.stored is None or precision != self.stored.precision or not self.stored.listed
        if self.spelling.as_numbers and is_new and self.checkpoint.tensors:
            self.notes.append(f"Burn {self.burn} reads it rightly only with {precision.settings}.")
        if precision.int.kind != "int" and not self.same_release and self.burn >= releases.OLDEST:
            return PRECISIONS["full"]  # before 0.13, full precision stored integers as f32
        return precision

    def _converted(self, tensors: Mapping[str, Tensor], precision: Precision) -> dict[str, Tensor]:
        stored = self.stored
        kept = stored.dtypes if stored and self.same_release and precision == stored.precision else frozenset()
        converted = {
            name: tensor if tensor.dtype in kept else in_precision(tensor, precision)
            for name, tensor in tensors.items()
        }
        changes = {(tensors[name].dtype.label, tensor.dtype.label): None for name, tensor in converted.items()}
        if changed := [f"{old} to {new}" for old, new in changes if old != new]:
            self.notes.append(f"Converted {' and '.join(changed)}, as a recorder with {precision.settings} does.")
        return converted

    def _root(self, item: Any, precision: Precision) -> dict[str, Any]:
        stored, marker = self.stored, _ENCODERS[self.encoding].MARKER
        root = {"metadata": self._metadata(precision), "item": item, "_b": marker}
        if self.burn not in releases.RECORD_MARKER and not (stored and stored.record.has_marker):
            del root["_b"]
        if stored and self.same_release and self.is_named and stored.record.root:
            return {**stored.record.root, **root}
        return root

    def _metadata(self, precision: Precision) -> dict[str, Any]:
        stored = self.stored
        fresh: dict[str, Any] = recorders.metadata(self.request.format, precision, self.burn)
        metadata = dict(stored.record.metadata) if stored else {}
        if stored and self.same_release:
            fresh["version"] = metadata.get("version", fresh["version"])
        is_unchanged = stored and precision == stored.precision and self.checkpoint.format == self.request.format
        if not (is_unchanged and self.same_release):
            metadata |= fresh
        if not self.is_named:
            return {key: str(metadata[key]) for key in fresh}
        if APPLIED_KEY in self.checkpoint.metadata:  # serde passes over a field that it does not know
            metadata[APPLIED_KEY] = self.checkpoint.metadata[APPLIED_KEY]
        return metadata
