"""From a diff to the rules that close it, and the commands that apply them."""

from dataclasses import replace

from ckpt_tool.compare.tensors import Comparison, compare
from ckpt_tool.core.checkpoint import LEGACY_FORMATS, Checkpoint
from ckpt_tool.core.finding import has_errors
from ckpt_tool.core.grading import lowered
from ckpt_tool.rules import model
from ckpt_tool.suggest.propose import Proposal, propose
from ckpt_tool.weights.casting import casts_for
from ckpt_tool.weights.findings.fit import after_widening
from ckpt_tool.weights.findings.hub_settings import compare_with_hub_config
from ckpt_tool.weights.fix_commands import fix_for
from ckpt_tool.weights.inputs import Inputs
from ckpt_tool.weights.joining import with_spares, without_spares
from ckpt_tool.weights.other_layers import other_layers
from ckpt_tool.weights.results import Diff


def add_fix(result: Diff, inputs: Inputs) -> None:
    """Give the result its suggestions, and the commands that apply them if they are worth running."""
    source, target = _sides_to_pair(result, inputs)
    source = without_spares(source, inputs.spares)
    ignored = inputs.request.verdict.ignored
    proposal, inputs = _propose(source, target, inputs)
    fixed, after = proposal.result, proposal.after
    if inputs.spares:
        fixed = with_spares(fixed, inputs.spares)
        after = compare(fixed, target, ignored)
    if source.format in LEGACY_FORMATS and result.format in LEGACY_FORMATS:
        after = after_widening(after)
    suggested = replace(proposal.rule_set, rules=(*proposal.rule_set.rules, *casts_for(after, fixed)))
    result.suggested_rules = suggested
    result.suggestions = proposal.suggestions
    result.notes += proposal.notes

    if not _is_worth_running(suggested, after, inputs):
        return
    result.fix = fix_for(suggested, after, inputs, proposal.summary, settings_differ=_settings_differ(result, inputs))
    if result.loader in ("adapter-store", "pytorch-store") and target.convention != "pytorch":
        result.notes.append("The fix gives Burn's own names and layouts: load the new file without an adapter.")


def _propose(source: Checkpoint, target: Checkpoint, inputs: Inputs) -> tuple[Proposal, Inputs]:
    """The proposal, and the inputs that its commands are written for."""
    if source.convention != "pytorch" and target.convention != "burn":
        from ckpt_tool.weights.way_back import is_way_back, way_back

        if is_way_back(source, target, inputs):
            return way_back(source, target, inputs)
    ignored = inputs.request.verdict.ignored
    return propose(source, target, ignored, transposed=inputs.transposed, evidence=inputs.evidence), inputs


def _sides_to_pair(result: Diff, inputs: Inputs) -> tuple[Checkpoint, Checkpoint]:
    """Under `--values` they come with their hashes, which prove a pair."""
    assert inputs.target and result.comparison
    source, target = inputs.source, inputs.target
    if result.values is None:
        return source, target
    if result.comparison.fits and all(difference.agrees(result.rtol) for difference in result.values.values()):
        return source, target
    from ckpt_tool.weights.values import measured

    def with_hashes(side: Checkpoint) -> Checkpoint:
        ignored = inputs.request.verdict.ignored
        return measured(side, inputs.request.progress, [name for name in side.tensors if name not in ignored])

    return with_hashes(source), with_hashes(target)


def _settings_differ(result: Diff, inputs: Inputs) -> bool:
    findings = other_layers(result, inputs)
    if inputs.hub.config and inputs.target:
        findings += compare_with_hub_config(inputs.hub.config, inputs.target).findings
    return has_errors(lowered(findings, inputs.request.verdict.allow))


def _is_worth_running(suggested: model.RuleSet, after: Comparison, inputs: Inputs) -> bool:
    if has_errors(lowered(inputs.applied.findings, inputs.request.verdict.allow)):
        return False  # a command would carry the user's own broken rule along
    if inputs.rules_file and inputs.request.rules.has_rules:
        return True
    # To be told that the leftovers could be dropped is no help while something is still missing.
    only_drops = all(isinstance(rule, model.Drop) for rule in suggested.rules)
    return bool(suggested.rules) and (after.fits or not only_drops)
