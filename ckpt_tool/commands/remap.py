"""`ckpt remap`."""

from ckpt_tool.burn.loaders import default_loader
from ckpt_tool.commands.sources import open_reference
from ckpt_tool.core.checkpoint import LEGACY_FORMATS, Convention
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Code, Finding, Place
from ckpt_tool.core.grading import lowered
from ckpt_tool.storage.atomic import require_free
from ckpt_tool.weights.findings.file import file_findings
from ckpt_tool.weights.inputs import Inputs, open_inputs
from ckpt_tool.weights.options import Options
from ckpt_tool.weights.results import Remap, Report
from ckpt_tool.weights.writing import Output, output_for, write

# With these from the rules, a rule was passed over: no flag can make that the file that was asked for.
_FAILED_RULE = (Code.KEY_COLLISION, Code.SHAPE_MISMATCH)


def remap(location: str, out: str, options: Options) -> Report:
    source = open_reference(location)
    if source.kind == "config":
        from ckpt_tool.configs.operations import remap_config

        return remap_config(location, out, options)
    if source.kind == "run":
        from ckpt_tool.runs.check import remap_run

        return remap_run(location, out, options)
    output = output_for(out)
    objections = []
    try:
        require_free(out, force=options.force)
    except CkptError as error:
        if not options.dry_run:
            raise
        objections.append(f"The real run would stop at {out}: {error.message}. {error.hint}")
    if not options.dry_run and (source.checkpoint is None or not source.checkpoint.has_data):
        hint = "Name the checkpoint itself, or add --dry-run to see the plan."
        raise CkptError("this describes tensors, but holds no bytes to write", hint=hint, place=Place(source.location))
    sides = open_inputs(source, options, widen=True)._replace(out=out)
    if sides.source.format in LEGACY_FORMATS:
        from ckpt_tool.weights.records import require_names

        require_names(sides.source)
    result = plan(sides, out, output, options)
    try:
        if result.ok and sides.source.has_data:
            layout = output.lay_out(sides.source._replace(convention=_convention(sides, result)), sides.burn)
            result.size = layout.size
            result.notes += layout.notes
            if not options.dry_run:
                write(layout, out, options)
                result.written = True
    except CkptError as error:
        if error.code not in (Code.CAST_OVERFLOW, Code.UNREADABLE_BY_BURN, Code.KEY_COLLISION):
            raise
        result.findings += error.findings
    if options.dry_run:
        result.notes += [*objections, "This is a dry run: no values were read, so overflow was not checked."]
    return result


def _convention(sides: Inputs, result: Remap) -> Convention | None:
    """A port whose rules declare none must not stay marked as PyTorch's, or the next `diff` would undo it."""
    convention = sides.source.convention
    if convention == "burn" or not sides.transposed or any(each.convention for each in sides.rule_sets):
        return convention
    fit = result.fit
    if sides.target and fit and fit.comparison and fit.loader in ("record", "store"):
        in_doubt = any(each.code in (Code.WRONG_LAYOUT, Code.UNCHECKED) for each in fit.findings)
        return None if in_doubt or fit.comparison.skipped else sides.target.convention
    return None


def plan(sides: Inputs, out: str, output: Output, options: Options) -> Remap:
    """Everything that can be judged without reading a byte."""
    result = Remap(source=sides.source.location, out=out, format=output.format, applied=sides.applied)
    result.dry_run, result.strict, result.notes = options.dry_run, options.strict, sides.notes
    loader = options.loader or default_loader(output.format, sides.burn)
    failed = [each for each in sides.applied.findings if each.code in _FAILED_RULE]
    findings: list[Finding] = sides.applied.findings
    if sides.target and not failed:
        from ckpt_tool.weights.judging import judge

        result.fit = judge(sides, options, output.format, loader)
        findings, result.notes = result.fit.findings, list(result.fit.notes)
        result.fit.findings, result.fit.strict = lowered(findings, options.allow), options.strict
    tensors = sides.source.tensors
    written = sides.source._replace(
        location=out, format=output.format, incompatibilities=output.incompatibilities(tensors)
    )
    # The file is sound, and other programs can read it. Only a plan for a particular model must suit Burn too.
    for each in file_findings(written, loader, sides.burn, convert=""):
        is_fatal = sides.target is not None and each.code == Code.UNREADABLE_BY_BURN
        findings = [*findings, each._replace(level="error" if is_fatal else "warning")]
    result.findings = [*failed, *lowered([each for each in findings if each not in failed], options.allow)]
    return result
