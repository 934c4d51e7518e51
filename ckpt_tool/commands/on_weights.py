"""The commands, where SOURCE is one checkpoint, a manifest or a model's source.

Each imports its own work, since a listing must not wait for the rule engine or the suggester.
"""

from collections.abc import Sequence

from ckpt_tool.commands.options import Options
from ckpt_tool.commands.requests import data_check_for, request_for
from ckpt_tool.commands.sources import naming_hint
from ckpt_tool.core.errors import CkptError
from ckpt_tool.weights.request import Crate, Weights
from ckpt_tool.weights.results import Diff, Models, Report


def inspect(source: Weights, patterns: Sequence[str], options: Options) -> Report:
    from ckpt_tool.weights.inspect import inspect_weights

    request = request_for(source, options.files.against, options)
    if isinstance(source, Crate) and not (patterns or request.against or request.rules.has_rules):
        from ckpt_tool.weights.models import model_or_list

        found = model_or_list(source)
        if isinstance(found, list):
            return Models(source=source.location, models=found)
        source = found
    return inspect_weights(source, patterns, request)


def diff(source: Weights, target: str, options: Options) -> Report:
    from ckpt_tool.commands.saving_rules import diff_and_save

    request = request_for(source, target, options)
    return diff_and_save(source, request, options.files.save_rules, force=options.writing.force)


def remap(source: Weights, out: str, options: Options) -> Report:
    from ckpt_tool.weights.inputs import Destination
    from ckpt_tool.weights.remap import remap_weights

    request = request_for(source, options.files.against, options)
    return remap_weights(source, Destination(out, options.writing), request)


def check(source: Weights, options: Options) -> Diff:
    from ckpt_tool.weights.check import check_weights
    from ckpt_tool.weights.findings.file import misnamed

    if isinstance(source, Crate) and options.files.against is None:
        hint = naming_hint(source.location)
        raise CkptError(f"{source.location} is Rust source, which is what a checkpoint is checked against", hint=hint)
    request = request_for(source, options.files.against, options)
    result = check_weights(source, request, data_check_for(options))
    if not isinstance(source, Crate):
        result.findings += misnamed(source)
    return result
