"""A candidate is one way in which the crate builds a module, with the schema that this gives."""

from collections.abc import Callable, Iterator

from ckpt_tool.burn.stores.load import Load
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Place
from ckpt_tool.core.schema import ReasonKind, Schema, UnknownReason, covers, doubts, is_settled, leaves
from ckpt_tool.rust.index.items import Function, TypeDef
from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.inputs import FileRead, Found
from ckpt_tool.rust.interpreter.session import Session
from ckpt_tool.rust.interpreter.values import OneOf, Record, Unknown, Value
from ckpt_tool.rust.loads.files import LoadedFile
from ckpt_tool.rust.loads.mentions import method_calls
from ckpt_tool.rust.model.walk import Walker
from ckpt_tool.rust.model.watching import Construction, Decision, Questions
from ckpt_tool.rust.syntax import Node

_SHARE_OF_BLANKS = 0.8


class Candidate(NamedTuple):
    root: TypeDef | None
    """None if a load's model is of a type that the source does not show."""
    value: Value
    schema: Schema
    is_complete: bool
    """Nothing about its tensors or its layers' settings is open."""
    call: str | None = None
    """What --init would be, if it is a constructor or a preset."""
    place: Place | None = None
    """Otherwise, where the program builds it."""
    is_preset: bool = False
    reads: tuple[FileRead, ...] = ()
    """The files that the program had read when it built this, with the one from --config."""
    follows_load: bool = False
    """It was built in a run that had loaded weights into this module, as for fine-tuning."""
    load: Load | None = None
    file: LoadedFile | None = None
    call_node: Node | None = None
    """The loading call."""
    caller: Function | None = None
    """The outermost function that leads to it."""
    is_example: bool = False
    """Its values come from an example, which shows one use of a library."""
    branch_of: Function | None = None
    """The function that has the loading call, if it makes that call only in some branch."""
    constructions: tuple[Construction, ...] = ()
    """The calls that returned it, from the outermost inwards."""
    decisions: tuple[Decision, ...] = ()
    """The run-time choices that it rests on."""
    questions: Questions | None = None
    rerun: "Callable[[tuple[Decision, ...]], list[Candidate]] | None" = None
    """Builds it again with other decisions."""
    defaults: tuple[str, ...] = ()
    """The command-line arguments that it takes at their defaults."""
    is_fallback: bool = False
    """It leaves open what other candidates settle, and counts only if none of those fits."""

    @property
    def uses_config(self) -> bool:
        """Whether it was built with the file from --config."""
        return any(read.found is Found.GIVEN for read in self.reads)

    @property
    def refuses_a_file_beside(self) -> bool:
        """It was built from a file that only lies beside the checkpoint, and that its code would not accept."""
        return any(read.refusals and read.found is Found.BESIDE_CHECKPOINT for read in self.reads)

    @property
    def is_blank(self) -> bool:
        return is_blank(self.value)

    @property
    def is_vague(self) -> bool:
        """Of nearly all its tensors, no size is known."""
        shapes = [leaf.shape for leaf in leaves(self.schema)]
        blanks = [shape for shape in shapes if all(size is None for size in shape)]
        return len(blanks) > _SHARE_OF_BLANKS * len(shapes)

    @property
    def label(self) -> str:
        """Completes "built as"."""
        label = f"`{self.call}`" if self.call else f"at {self.place}"
        if self.decisions:
            label += " where " + " and ".join(decision.label for decision in self.decisions)
        if self.defaults:
            label += f" with the command line's defaults ({' '.join(self.defaults)})"
        return label

    def under(self, loaded: "Candidate") -> "Candidate":
        """This model, with the other's load."""
        return self._replace(load=loaded.load, file=loaded.file, caller=loaded.caller)

    def equals(self, other: "Candidate") -> bool:
        """Whether both give the same tensors and settings."""
        return covers(self.schema, other.schema) and covers(other.schema, self.schema)

    def reasons(self) -> Iterator[UnknownReason]:
        """Why each open part of its model, its load and its file is open."""
        yield from doubts(self.schema)
        yield from self.reasons_of_load()

    def reasons_of_load(self) -> Iterator[UnknownReason]:
        """Why each open part of its load and its file is open."""
        if self.load:
            yield from (option.why for option in self.load.unknown)
        if self.file and self.file.why_unknown:
            yield self.file.why_unknown


def is_blank(value: Value) -> bool:
    """Only its type is known: it was not seen being built."""
    options = value.options if isinstance(value, OneOf) else (value,)
    records = [option for option in options if isinstance(option, Record)]
    return all(isinstance(field, Unknown) for record in records for field in record.fields.values())


def candidate_of(session: Session, root: TypeDef, value: Value) -> Candidate:
    """A candidate for this value, of which nothing else is known yet."""
    walker = Walker(session)
    schema = walker.schema(value, Type(root), root.node)
    return Candidate(root, value, schema, is_settled(schema) and not walker.lacks_settings)


def reads_own_config(candidate: Candidate, functions: list[Function]) -> bool:
    """Training saves its config and inference loads it, so the values are those that training was given."""
    kinds = {reason.kind for reason in doubts(candidate.schema)}
    if candidate.is_complete or not kinds <= {ReasonKind.CONFIG_FILE}:
        return False
    saves = (call for function in functions for call in method_calls(function, "save"))
    return any(len(call.inside("arguments")) == 1 for call in saves)


def most_special(candidates: list[Candidate]) -> list[Candidate]:
    """Drop a candidate if another gives all of its values and more."""
    return _unbeaten(candidates, lambda candidate, other: covers(candidate.schema, other.schema))


def most_general(candidates: list[Candidate]) -> list[Candidate]:
    """Drop a candidate if it is one of the models that another allows."""
    return _unbeaten(candidates, lambda candidate, other: covers(other.schema, candidate.schema))


def distinct(candidates: list[Candidate]) -> list[Candidate]:
    """Drop a candidate if an earlier one has the same model, load and file."""

    def repeats(candidate: Candidate, other: Candidate) -> bool:
        is_same_load = (candidate.root, candidate.load, candidate.file) == (other.root, other.load, other.file)
        return is_same_load and candidate.equals(other)

    return _unbeaten(candidates, repeats)


def _unbeaten(candidates: list[Candidate], yields_to: Callable[[Candidate, Candidate], bool]) -> list[Candidate]:
    """Of equal candidates, the first is kept."""
    kept: list[Candidate] = []
    for candidate in candidates:
        if not any(yields_to(candidate, other) for other in kept):
            kept = [other for other in kept if not yields_to(other, candidate)]
            kept.append(candidate)
    return kept
