"""The start of every command on weights: see SOURCE through the rules, and bind TARGET to the result."""

from collections.abc import Mapping
from typing import NamedTuple, cast

from ckpt_tool.burn.loaders import default_loader, stand_in
from ckpt_tool.burn.stores.load import Load
from ckpt_tool.core.checkpoint import LEGACY_FORMATS, Checkpoint
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.core.version import NEWEST, BurnVersion
from ckpt_tool.rules.apply import Applied
from ckpt_tool.rules.model import RuleSet
from ckpt_tool.suggest.evidence import Evidence
from ckpt_tool.suggest.hub.reading import Beside, config_beside
from ckpt_tool.weights import records
from ckpt_tool.weights.describing import tensors_of
from ckpt_tool.weights.options import ModelOptions, VerdictOptions, WriteOptions
from ckpt_tool.weights.release import Release, release_around, release_for, release_of_model, with_uncertain_parts
from ckpt_tool.weights.request import Crate, Request, Weights
from ckpt_tool.weights.rule_files import load_rule_sets as load_rule_sets
from ckpt_tool.weights.rule_files import run_rules


class Destination(NamedTuple):
    """What `remap` was asked to write."""

    path: str
    options: WriteOptions


class Inputs(NamedTuple):
    request: Request
    original: Checkpoint
    """SOURCE before the rules, with what `--with` joins to it."""
    rule_sets: list[RuleSet]
    """Those that ran: of a chain of migrations, only the files that SOURCE needs."""
    applied: Applied
    target: Checkpoint | None
    burn: BurnVersion
    release: Release
    """Where `burn` comes from."""
    model_options: ModelOptions
    """Those of whichever side is a crate."""
    spares: Mapping[str, Tensor] = {}
    """The tensors of a fresh checkpoint from `--with`, which fill the names that the rules leave free."""
    hub: Beside = Beside()
    """The config.json beside SOURCE, if TARGET could be a Burn model."""
    destination: Destination | None = None
    rules_file: str | None = None
    """Where `diff --save-rules` will put the rules. Printed commands name it, as they do `destination`."""

    @property
    def source(self) -> Checkpoint:
        """SOURCE after the rules."""
        return self.applied.checkpoint

    @property
    def transposed(self) -> frozenset[str]:
        """The tensors that the rules have transposed."""
        return frozenset(name for name, origin in self.applied.origins.items() if origin.transposed)

    @property
    def evidence(self) -> Evidence:
        return Evidence(self.hub.config, self.applied.origins)

    def load_for(self, format: str | None) -> Load:
        """The load that will open the file: the one that `--loader` names, else the program's, else the default."""
        loader = self.request.verdict.loader
        if loader is None and self.target and self.target.load:
            return cast(Load, self.target.load)
        return stand_in(loader or default_loader(format, self.burn), format, self.burn)

    @property
    def notes(self) -> list[str]:
        notes = list(self.source.notes)
        if self.target:
            notes += self.target.notes
        if self.release.caveat:
            notes.append(self.release.caveat.message)
        return list(dict.fromkeys(notes))


def open_inputs(source: Weights, request: Request, *, widen: bool = False) -> Inputs:
    """`widen` gives an old record the dtypes that its recorder would have loaded."""
    if isinstance(request.against, Crate):
        request = request._replace(against=request.against._replace(loader=request.verdict.loader))
    rule_sets = load_rule_sets(request.rules)
    stored = _named(source, request)
    widens = widen and stored.format in LEGACY_FORMATS
    original = records.widen(stored) if widens else stored
    original, rule_sets, applied, spares = run_rules(original, rule_sets, request)

    target = None
    if request.against:
        target = tensors_of(request.against, applied.checkpoint, needs_settings=request.trained_with is not None)
        release = release_for(request.verdict, release_of_model(target))
        target = with_uncertain_parts(target, release)
    else:
        release = release_around(request.verdict, stored.location)
    burn = release.burn
    if widens:
        applied = records.note_widening(stored, applied)
        target = target and records.widen(target)
        if not request.verdict.burn and not burn.at_least(19):
            burn = NEWEST  # An old crate is there to name the tensors. It has no loader for anything that ckpt writes.
    hub = config_beside(stored) if target and target.convention != "pytorch" else Beside()
    options = _model_options(source, request)
    return Inputs(request, original, rule_sets, applied, target, burn, release, options, spares, hub)


def burn_for(verdict: VerdictOptions, target: Checkpoint | None) -> BurnVersion:
    """The release that will load the file: the one that `--burn` names, else the crate's, else the newest."""
    of_crate = None
    if target and target.format == "rust":
        of_crate = BurnVersion.parse(target.writer or "")
    return verdict.burn_version or of_crate or NEWEST


def _named(source: Weights, request: Request) -> Checkpoint:
    """SOURCE as it is stored, with the names and the convention that the file itself may not give."""
    checkpoint = tensors_of(source, needs_settings=request.trained_with is not None)
    if request.rules.from_:
        checkpoint = checkpoint._replace(convention=request.rules.from_)
    if request.against and records.is_nameless(checkpoint):
        return records.name_by_position(checkpoint, tensors_of(request.against, checkpoint))
    return checkpoint


def _model_options(source: Weights, request: Request) -> ModelOptions:
    for side in (request.against, source):
        if isinstance(side, Crate):
            return side.options
    return ModelOptions()
