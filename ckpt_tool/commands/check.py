"""`ckpt check`."""

from collections.abc import Sequence

from ckpt_tool.burn.loaders import default_loader
from ckpt_tool.commands.sources import Reference, open_reference, shown
from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.grading import lowered
from ckpt_tool.weights.findings.file import file_findings
from ckpt_tool.weights.findings.fit import FIT_CODES
from ckpt_tool.weights.inputs import Inputs, open_inputs
from ckpt_tool.weights.judging import judge
from ckpt_tool.weights.next_command import remap_command
from ckpt_tool.weights.options import RULE_FLAGS, Options
from ckpt_tool.weights.results import Check, Diff


def check(locations: Sequence[str], options: Options) -> Check:
    if not locations:
        from ckpt_tool.commands.project.running import check_project

        return check_project(options)
    results = [result for location in locations for result in check_source(location, options)]
    for result in results:
        result.findings, result.strict = lowered(result.findings, options.allow), options.strict
    return Check(results=results, findings=[each for result in results for each in result.findings])


def check_source(location: str, options: Options) -> list[Diff]:
    """One result for a file, several for a training run. `--allow` and `--strict` are left to the caller."""
    try:
        source = open_reference(location)
    except CkptError as error:
        if error.code is None:
            raise
        # A damaged SOURCE is a verdict. A damaged TARGET, further on, means that there can be none.
        return [
            Diff(source=shown(location), target=options.against and shown(options.against), findings=error.findings)
        ]
    if source.kind == "config":
        from ckpt_tool.configs.operations import check_config

        return [check_config(location, options)]
    if source.kind == "run":
        from ckpt_tool.runs.check import check_run

        return check_run(location, options)
    return [check_checkpoint(source, options)]


def check_checkpoint(source: Reference, options: Options) -> Diff:
    if source.kind == "model" and options.against is None:
        hint = f"Name the checkpoint, and the source after it: ckpt check CHECKPOINT --against {source.location}"
        raise CkptError(f"{source.location} is Rust source, which is what a checkpoint is checked against", hint=hint)
    try:
        sides = open_inputs(source, options)
    except CkptError as error:
        if error.code not in FIT_CODES:  # a bincode record that the model cannot name
            raise
        return Diff(source=source.location, target=options.against and shown(options.against), findings=error.findings)
    checkpoint = sides.source
    loader = options.loader or default_loader(checkpoint.format, sides.burn)
    if sides.target:
        result = judge(sides, options, checkpoint.format, loader)
    else:
        result = Diff(source=source.location, format=checkpoint.format, loader=loader, burn=sides.burn, have=checkpoint)
        result.findings, result.notes = list(sides.applied.findings), sides.notes
    unused = [*result.comparison.unused, *result.comparison.skipped] if result.comparison else []
    convert = remap_command(sides, options, options.as_flags(*RULE_FLAGS))
    if not checkpoint.has_data:
        way_out = "Convert the weights with `ckpt remap`, then make the manifest again."
    else:
        way_out = "The fix below converts it too." if result.fix else f"Convert it:\n{convert}"
    unreadable = list(file_findings(_with_obstacles_now(sides), loader, sides.burn, way_out, unused))
    result.findings[:0] = unreadable
    result.conversion = convert if any(convert in (each.hint or "") for each in unreadable) else None
    if options.values:
        from ckpt_tool.weights.values import scan

        try:
            result.findings += scan(checkpoint, options)
        except CkptError as error:
            if error.code is None:
                raise
            result.findings += error.findings
    if options.ids or options.labels:
        from ckpt_tool.token_ids.check import check_indices

        findings, notes = check_indices(checkpoint, sides.target, options)
        result.findings += findings
        result.notes += notes
    return result


def _with_obstacles_now(sides: Inputs) -> Checkpoint:
    """A rule can drop or cast the tensors that Burn would stumble on, or make new ones."""
    source = sides.source
    if not sides.rule_sets or source.format not in ("burnpack", "safetensors"):
        return source
    from ckpt_tool.weights.writing import OUTPUTS

    (of_dtypes,) = (output.incompatibilities for output in OUTPUTS.values() if output.format == source.format)
    before = of_dtypes(sides.original.tensors)
    return source._replace(
        incompatibilities=(
            *(each for each in source.incompatibilities if each not in before),
            *of_dtypes(source.tensors),
        )
    )
