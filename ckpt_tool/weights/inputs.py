"""The start of every command on weights: see SOURCE through the rules, and bind TARGET to the result."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, cast

from ckpt_tool.burn import releases
from ckpt_tool.burn.loaders import default_loader, stand_in
from ckpt_tool.burn.stores.load import Load
from ckpt_tool.core.checkpoint import LEGACY_FORMATS, Checkpoint, is_nameless
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.rules.applied import Applied, without_rules
from ckpt_tool.suggest.evidence import Evidence
from ckpt_tool.suggest.hub.reading import Beside, config_beside
from ckpt_tool.weights.describing import tensors_of
from ckpt_tool.weights.options import ModelOptions, WriteOptions
from ckpt_tool.weights.release import Release, release_around, release_for, release_of_model, with_uncertain_parts
from ckpt_tool.weights.request import Crate, Request, Weights

if TYPE_CHECKING:
    from ckpt_tool.rules.model import RuleSet


class Destination(NamedTuple):
    """What `remap` was asked to write."""

    path: str
    options: WriteOptions


class Inputs(NamedTuple):
    request: Request
    original: Checkpoint
    """SOURCE before the rules, with what `--with` joins to it."""
    rule_sets: "list[RuleSet]"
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

    @property
    def extended_folder(self) -> str | None:
        """The folder of migrations that `-r` names, if `rules_file` is to join it."""
        if self.rules_file is None or not self.rules_file.endswith(".toml"):
            return None
        folder = os.path.realpath(os.path.dirname(self.rules_file))
        return next((given for given in self.request.rules.rules if os.path.realpath(given) == folder), None)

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
    stored = _named(source, request)
    original = stored
    widens = widen and stored.format in LEGACY_FORMATS
    if widens:
        from ckpt_tool.weights import records

        original = records.widen(stored)
    if widen and request.extras:
        from ckpt_tool.weights import records

        request = request._replace(extras=tuple(records.widen(tensors_of(extra)) for extra in request.extras))
    original, rule_sets, applied, spares = _through_rules(original, request)

    target = None
    if request.against:
        target = tensors_of(request.against, applied.checkpoint, needs_settings=request.trained_with is not None)
        release = release_for(request.verdict, release_of_model(target))
        target = with_uncertain_parts(target, release, applied.checkpoint)
    else:
        release = release_around(request.verdict, stored.location)
    burn = release.burn
    if widens:
        applied = records.note_widening(stored._replace(tensors={**original.tensors, **stored.tensors}), applied)
        target = target and records.widen(target)
        if not request.verdict.burn and burn not in releases.STORES:
            burn = releases.DEFAULT  # this is an upgrade, and the old crate is there only to name the tensors
    hub = config_beside(stored) if target and target.convention != "pytorch" else Beside()
    options = _model_options(source, request)
    return Inputs(request, original, rule_sets, applied, target, burn, release, options, spares, hub)


def _through_rules(
    source: Checkpoint, request: Request
) -> "tuple[Checkpoint, list[RuleSet], Applied, Mapping[str, Tensor]]":
    """Loading the rule engine would be a tenth of the check that a commit hook runs."""
    if not (request.rules.has_rules or request.extras or request.state):
        return source, [], without_rules(source), {}
    from ckpt_tool.weights.rule_files import load_rule_sets, run_rules

    return run_rules(source, load_rule_sets(request.rules), request)


def _named(source: Weights, request: Request) -> Checkpoint:
    """SOURCE as it is stored, with the names and the convention that the file itself may not give."""
    checkpoint = tensors_of(source, needs_settings=request.trained_with is not None)
    if request.rules.from_:
        checkpoint = checkpoint._replace(convention=request.rules.from_)
    if request.against and checkpoint.format in LEGACY_FORMATS:
        from ckpt_tool.formats.records import kinds
        from ckpt_tool.weights import records

        if is_nameless(checkpoint):
            return records.name_by_position(checkpoint, tensors_of(request.against, checkpoint))
        if isinstance(request.against, Crate) and kinds.has_guessed_kinds(checkpoint):
            return kinds.with_kinds_of(checkpoint, tensors_of(request.against, checkpoint).tensors)
    return checkpoint


def _model_options(source: Weights, request: Request) -> ModelOptions:
    for side in (request.against, source):
        if isinstance(side, Crate):
            return side.options
    return ModelOptions()
