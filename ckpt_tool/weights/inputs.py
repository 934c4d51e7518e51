"""The start of every operation: open SOURCE, see it through the rules, and bind TARGET to the result."""

from typing import NamedTuple

from ckpt_tool.commands.sources import Reference, open_reference, shown
from ckpt_tool.core.checkpoint import LEGACY_FORMATS, Checkpoint
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Code, Place
from ckpt_tool.core.version import NEWEST, BurnVersion
from ckpt_tool.rules.apply import Applied, apply_rules, was_applied
from ckpt_tool.rules.model import RuleSet
from ckpt_tool.storage.stores import is_remote
from ckpt_tool.weights.options import MODEL_FLAGS, Options


class Inputs(NamedTuple):
    original: Checkpoint
    rule_sets: list[RuleSet]
    applied: Applied
    against: Reference | None
    target: Checkpoint | None
    burn: BurnVersion
    out: str | None = None
    """The file that `remap` was asked for."""

    @property
    def source(self) -> Checkpoint:
        """After the rules."""
        return self.applied.checkpoint

    @property
    def transposed(self) -> frozenset[str]:
        return frozenset(name for name, origin in self.applied.origins.items() if origin.transposed)

    @property
    def notes(self) -> list[str]:
        notes = [*self.source.notes, *(self.target.notes if self.target else ())]
        if self.burn[:2] > NEWEST[:2]:
            notes.append(f"Burn {self.burn} is newer than this ckpt knows, so it is judged as {NEWEST}.")
        return list(dict.fromkeys(notes))


def load_rule_sets(options: Options) -> list[RuleSet]:
    """The rules files in order, then the rules that flags give."""
    if not options.has_rules:
        return []
    if url := next(filter(is_remote, options.rules), None):
        raise CkptError("rules are read from disk only", hint="Download the file.", place=Place(shown(url)))
    from ckpt_tool.rules.flags import from_flags
    from ckpt_tool.rules.parsing import load_rules

    return [*map(load_rules, options.rules), from_flags(options.drop, options.rename, options.regex, options.cast)]


def open_inputs(source: Reference, options: Options, *, widen: bool = False) -> Inputs:
    """`widen` gives an old record the dtypes that its recorder would have loaded."""
    require_model_for_its_flags(source, options)
    rule_sets = load_rule_sets(options)
    against = open_reference(options.against) if options.against is not None else None
    original = source.tensors(options)
    if options.skips_applied_rules:
        rule_sets = [each for each in rule_sets if not was_applied(each, original)]
    if options.from_:
        original = original._replace(convention=options.from_)
    if original.format in LEGACY_FORMATS:
        from ckpt_tool.weights import records as legacy

        if against and legacy.is_nameless(original):
            original = legacy.name_by_position(original, against.tensors(options))
    stored = original
    if widens := widen and original.format in LEGACY_FORMATS:
        original = legacy.widen(original)
    may_overflow = Code.CAST_OVERFLOW in options.allow
    if original.role == "optimizer":
        from ckpt_tool.runs.optimizer.following import apply_to_optimizer

        applied = apply_to_optimizer(original, rule_sets, may_overflow=may_overflow)
    else:
        applied = apply_rules(original, rule_sets, may_overflow=may_overflow)
    target = against.tensors(options, applied.checkpoint) if against else None
    burn = burn_for(options, target)
    if widens:
        applied, target = legacy.note_widening(stored, applied), target and legacy.widen(target)
        # An old crate is there to name the tensors. It has no loader for anything that ckpt writes.
        burn = burn if options.burn or burn.at_least(19) else NEWEST
    return Inputs(original, rule_sets, applied, against, target, burn)


def require_model_for_its_flags(source: Reference, options: Options) -> None:
    """Or the user would take a verdict on the file alone for one on the model."""
    if options.against is None and source.kind != "model" and (given := options.as_flags(*MODEL_FLAGS, "trained_with")):
        raise CkptError(f"{given[0]} is about a model, but none is named", hint="Add --against with its source.")


def burn_for(options: Options, target: Checkpoint | None) -> BurnVersion:
    of_crate = BurnVersion.parse(target.writer or "") if target and target.format == "rust" else None
    return options.burn_version or of_crate or NEWEST
