"""`ckpt check` of one checkpoint: whether Burn can open it, and whether it fits the model."""

from collections.abc import Callable
from functools import partial

from ckpt_tool.burn import releases
from ckpt_tool.burn.files.records import with_features
from ckpt_tool.burn.loaders import loader_of
from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.crate_release import Caveat
from ckpt_tool.core.errors import MisfitError, VerdictError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Code, Conversion, Finding, has_errors
from ckpt_tool.core.grading import failures, lowered
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.formats.registry import format_named
from ckpt_tool.weights.findings.file import WayOut, file_findings
from ckpt_tool.weights.findings.loads import other_formats_notes
from ckpt_tool.weights.findings.records import recorder_refusals
from ckpt_tool.weights.inputs import Inputs, open_inputs
from ckpt_tool.weights.judging import judge_load
from ckpt_tool.weights.options import RULE_FLAGS, as_flags
from ckpt_tool.weights.release import in_any_release
from ckpt_tool.weights.request import Crate, Request, Weights
from ckpt_tool.weights.results import Diff

DataCheck = Callable[[Checkpoint, Checkpoint | None], tuple[list[Finding], list[str]]]
"""Holds data, such as token ids, against SOURCE after the rules and the model. It gives findings and notes."""

_NO_WAY_OUT = WayOut("")


def check_weights(source: Weights, request: Request, check_data: DataCheck | None = None) -> Diff:
    """`--allow` and `--strict` are left to the caller, since ckpt.toml has exceptions of its own."""
    try:
        inputs, result = _judge_every_load(source, request)
    except MisfitError as error:
        return Diff(source=source.location, target=request.target_location, findings=error.findings)
    if request.verdict.values:
        result.findings += _scan(inputs)
    if check_data:
        findings, notes = check_data(inputs.source, inputs.target)
        result.findings += findings
        result.notes += notes
    return result


class _Judged(NamedTuple):
    inputs: Inputs
    result: Diff


def _judge_every_load(source: Weights, request: Request) -> _Judged:
    """Where several loads of the program take the file, the verdict is that of the one that fares worst."""
    first = worst = _judge(source, request)
    target, crate = first.inputs.target, request.against
    if target is None or not isinstance(crate, Crate):
        return first
    for alternatives in target.further_loads:
        requests = [request._replace(against=crate._replace(loaded_at=place)) for place in alternatives]
        best = min((_judge(source, one) for one in requests), key=_badness)
        worst = max(worst, best, key=_badness)
    if worst is not first and first.result.loaded_at:
        worst.result.notes.append(f"The program also loads this file at {first.result.loaded_at}. It must fit both.")
    return worst


def _judge(source: Weights, request: Request) -> _Judged:
    inputs = open_inputs(source, request)
    result = _judge_fit(inputs)
    result.findings[:0] = [*_refused_configs(inputs), *_unreadable(result, inputs)]
    return _Judged(inputs, result)


def _badness(judged: _Judged) -> tuple[bool, ...]:
    """What `--allow` lets pass counts for least, so that it hides no other load's failure."""
    findings = lowered(judged.result.findings, judged.inputs.request.verdict.allow)
    errors = {found.code for found in failures(findings)}
    return bool(errors - {Code.UNCHECKED}), bool(errors), bool(failures(findings, strict=True)), bool(findings)


def _judge_fit(inputs: Inputs) -> Diff:
    source = inputs.source
    load = inputs.load_for(source.format)
    if inputs.target:
        result = judge_load(inputs, source.format, load)
        if result.is_default_load and source.role == "weights" and source.format:
            result.notes += other_formats_notes(source.format, inputs.target.other_loads)
        return result
    result = Diff(source=source.location, format=source.format, burn=inputs.burn, have=source)
    result.loader, result.load = loader_of(load), load
    result.burn_caveat = inputs.release.caveat
    result.findings = list(inputs.applied.findings)
    result.notes = inputs.notes
    return result


def _refused_configs(inputs: Inputs) -> list[Finding]:
    """A program that cannot read its config never gets as far as the weights."""
    refusals = inputs.target.refusals if inputs.target else ()
    ignored = inputs.request.verdict.ignored
    return [found for found in refusals if not any(name in ignored for name in found.names)]


def _unreadable(result: Diff, inputs: Inputs) -> list[Finding]:
    unused = [*result.comparison.unused, *result.comparison.skipped, *result.unread] if result.comparison else []
    checkpoint = _with_incompatibilities_now(inputs)
    if crate := inputs.release.of_crate:
        checkpoint = with_features(checkpoint, crate.features)
    if inputs.target and not has_errors(result.findings):
        of_recorder = recorder_refusals(inputs.applied, inputs.target, inputs.burn)
        checkpoint = checkpoint._replace(incompatibilities=(*checkpoint.incompatibilities, *of_recorder))

    def refusals(burn: BurnVersion, file: Checkpoint = checkpoint, way_out: WayOut = _NO_WAY_OUT) -> list[Finding]:
        load = inputs._replace(burn=burn).load_for(file.format)
        return list(file_findings(file, load, burn, way_out, unused))

    possible = inputs.release.possible
    if len(possible) > 1 and inputs.target and inputs.target.load:
        # The program compiles, so its release has the loader that it calls.
        flawless = checkpoint._replace(incompatibilities=())
        possible = [burn for burn in possible if not refusals(burn, flawless)] or possible
    if not any(map(refusals, possible)):
        return []
    with_way_out = partial(refusals, way_out=_way_out(result, inputs))
    findings = in_any_release(possible, checkpoint.location, inputs.release, with_way_out)
    if inputs.release.is_default and not all(map(refusals, releases.SERIES)):
        result.burn_caveat = Caveat(f"No crate names the release, so it is judged for {inputs.burn}. --burn names it.")
        result.notes.append(result.burn_caveat.message)
    return findings


def _way_out(result: Diff, inputs: Inputs) -> WayOut:
    if not inputs.source.has_data:
        return WayOut("Convert the weights with `ckpt remap`, then make the manifest again.")
    if result.fix:
        return WayOut("The fix below converts it too.")
    from ckpt_tool.weights.next_command import remap_command

    convert = remap_command(inputs, as_flags(inputs.request.rules, *RULE_FLAGS))
    return WayOut(f"Convert it:\n{convert}", Conversion(convert))


def _scan(inputs: Inputs) -> list[Finding]:
    from ckpt_tool.weights.values import scan

    request = inputs.request
    try:
        findings = scan(inputs.source, request.verdict.ignored, request.progress, request.labels)
        if request.state:
            findings += request.state.scan(inputs.source)
    except VerdictError as error:
        return error.findings
    return findings


def _with_incompatibilities_now(inputs: Inputs) -> Checkpoint:
    """A rule can drop or cast the tensors that Burn would stumble on, or make new ones."""
    source = inputs.source
    format = format_named(source.format)
    if not (inputs.rule_sets and format and format.writer_module) or source.record:
        return source
    of_tensors = format.writer.incompatibilities
    before = of_tensors(inputs.original.tensors)
    of_file = [found for found in source.incompatibilities if found not in before]
    return source._replace(incompatibilities=(*of_file, *of_tensors(source.tensors)))
