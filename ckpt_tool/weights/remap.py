"""`ckpt remap` of one checkpoint."""

from ckpt_tool.burn.stores.load import Load
from ckpt_tool.core.checkpoint import LEGACY_FORMATS, Convention
from ckpt_tool.core.errors import CkptError, VerdictError
from ckpt_tool.core.finding import Code, Finding, Place
from ckpt_tool.core.grading import lowered
from ckpt_tool.formats.registry import Format, output_for
from ckpt_tool.storage.destination import prepare_file
from ckpt_tool.weights.findings.file import WayOut, file_findings
from ckpt_tool.weights.inputs import Destination, Inputs
from ckpt_tool.weights.output import left_behind, open_for_writing, write_request
from ckpt_tool.weights.request import Crate, Request, Weights
from ckpt_tool.weights.results import Remap
from ckpt_tool.weights.writing import write

REFUSALS_WHILE_WRITING = (
    Code.CAST_OVERFLOW,
    Code.UNREADABLE_BY_BURN,
    Code.KEY_COLLISION,
    Code.MISSING_TENSOR,
    Code.UNUSED_TENSOR,
    Code.UNCHECKED,
)
"""These are verdicts on the plan, which show only once it is laid out or its values are read."""

# With these from the rules, a rule was passed over: no flag can make that the file that was asked for.
_FAILED_RULE = (Code.KEY_COLLISION, Code.SHAPE_MISMATCH)
_MAY_OVERFLOW = {"cast", "add", "scale", "fold"}


def remap_weights(source: Weights, destination: Destination, request: Request) -> Remap:
    """Write SOURCE as it is after the rules, unless the plan has an error."""
    out, options = destination
    output = output_for(out)
    if options.to:
        from ckpt_tool.weights.exporting import plan_export, require_exportable

        require_exportable(request, out, output)
    destination_notes = prepare_file(out, force=options.force, dry_run=options.dry_run)
    for weights in (source, *request.extras):
        if not options.dry_run and (isinstance(weights, Crate) or not weights.has_data):
            hint = "Name the checkpoint itself, or add --dry-run to see the plan."
            raise CkptError(
                "this describes tensors, but holds no bytes to write", hint=hint, place=Place(weights.location)
            )
    if isinstance(request.against, Crate) and not options.to:
        request = request._replace(against=request.against._replace(out=(out, output.name)))
    inputs = open_for_writing(source, request, output.name)._replace(destination=destination)

    if options.to:
        result, inputs = plan_export(inputs, out)
    else:
        result = plan(inputs, out, output)
    result.dry_run = options.dry_run
    try:
        if result.ok and inputs.source.has_data:
            _carry_out(result, inputs, output, destination)
    except VerdictError as error:
        if error.code not in REFUSALS_WHILE_WRITING:
            raise
        result.findings += error.findings
    result.notes += destination_notes
    if options.dry_run and result.ok:
        result.notes += dry_run_notes(result)
    return result


def dry_run_notes(planned: Remap) -> list[str]:
    """For a plan that changes values, which the real run may yet refuse."""
    computes = any(origin.verbs & _MAY_OVERFLOW for origin in planned.applied.origins.values())
    if computes or planned.format in LEGACY_FORMATS:
        return ["This is a dry run: no values were read, so overflow was not checked."]
    return []


def plan(inputs: Inputs, out: str, output: Format) -> Remap:
    """Everything that can be judged without reading a byte."""
    verdict = inputs.request.verdict
    result = Remap(source=inputs.source.location, out=out, format=output.name, applied=inputs.applied)
    result.strict = verdict.strict
    result.notes = inputs.notes
    load = inputs.load_for(output.name)
    findings = inputs.applied.findings
    failed_rules = [found for found in findings if found.code in _FAILED_RULE]
    if inputs.target and not failed_rules:
        from ckpt_tool.weights.findings.loads import other_formats_notes
        from ckpt_tool.weights.judging import judge_load

        fit = judge_load(inputs, output.name, load)
        findings = fit.findings
        fit.findings = lowered(findings, verdict.allow)
        fit.strict = verdict.strict
        result.fit = fit
        result.notes = list(fit.notes)
        if fit.is_default_load and fit.ok and inputs.source.role == "weights":
            result.notes += other_formats_notes(output.name, inputs.target.other_loads)
    if inputs.applied.dropped and inputs.source.role == "weights":
        from ckpt_tool.weights.findings.dropped import dropped_notes

        result.notes += dropped_notes(inputs.original, inputs.applied)
    if inputs.source.borrowed and not inputs.target:
        from ckpt_tool.weights.joining import unmerged_notes

        result.notes += unmerged_notes(inputs.source)
    if not _is_for_pytorch(inputs, output):
        findings = [*findings, *_unreadable(inputs, out, output, load), *left_behind(inputs, output.name)]
    others = [found for found in findings if found not in failed_rules]
    result.findings = [*failed_rules, *lowered(others, verdict.allow)]
    return result


def _is_for_pytorch(inputs: Inputs, output: Format) -> bool:
    """Then it is no matter what Burn can open, or that parameter ids are lost."""
    goes_back = inputs.source.convention == "pytorch" and inputs.original.convention != "pytorch"
    is_export = inputs.destination is not None and inputs.destination.options.to is not None
    is_for_a_crate = isinstance(inputs.request.against, Crate) and not is_export
    return goes_back and output.name == "safetensors" and not is_for_a_crate


def _unreadable(inputs: Inputs, out: str, output: Format, load: Load) -> list[Finding]:
    """The file is sound, and other programs can read it. Only a plan for a particular model must suit Burn too."""
    incompatibilities = output.writer.incompatibilities(inputs.source.tensors)
    written = inputs.source._replace(location=out, format=output.name, incompatibilities=incompatibilities)
    findings = []
    for found in file_findings(written, load, inputs.burn, WayOut("")):
        is_fatal = inputs.target is not None and found.code == Code.UNREADABLE_BY_BURN
        findings.append(found._replace(level="error" if is_fatal else "warning"))
    return findings


def _carry_out(result: Remap, inputs: Inputs, output: Format, destination: Destination) -> None:
    checkpoint = inputs.source._replace(convention=_convention(inputs, result))
    if _is_for_pytorch(inputs, output):
        tensors = {name: tensor._replace(param_id=None) for name, tensor in checkpoint.tensors.items()}
        checkpoint = checkpoint._replace(tensors=tensors)
    layout = output.writer.lay_out(checkpoint, write_request(inputs, output.name))
    result.size = None if layout.stream else layout.size
    result.notes += layout.notes
    if not destination.options.dry_run:
        result.size = write(layout, destination.path, force=destination.options.force, progress=inputs.request.progress)
        result.written = True


def _convention(inputs: Inputs, result: Remap) -> Convention | None:
    """A port whose rules declare none must not stay marked as PyTorch's, or the next `diff` would undo it."""
    convention = inputs.source.convention
    is_declared = any(rule_set.convention for rule_set in inputs.rule_sets)
    if convention == "burn" or is_declared or not inputs.transposed:
        return convention
    fit = result.fit
    if not (inputs.target and fit and fit.comparison and fit.loader in ("record", "store")):
        return None
    is_in_doubt = any(found.code in (Code.WRONG_LAYOUT, Code.UNCHECKED) for found in fit.findings)
    if is_in_doubt or fit.comparison.skipped:
        return None
    return inputs.target.convention
