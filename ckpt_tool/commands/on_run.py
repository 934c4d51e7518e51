"""The commands, where SOURCE is a Learner's folder."""

from collections.abc import Sequence

from ckpt_tool.commands.options import Options
from ckpt_tool.commands.requests import data_check_for, request_for
from ckpt_tool.runs.epochs import Run
from ckpt_tool.runs.model import newest_model, with_its_config
from ckpt_tool.weights.results import Diff, Report


def inspect(run: Run, patterns: Sequence[str], options: Options) -> Report:
    from ckpt_tool.runs.inspect import inspect_run

    return inspect_run(run, patterns, request_for(run, options.files.against, options))


def diff(run: Run, target: str, options: Options) -> Report:
    from ckpt_tool.commands.saving_rules import diff_and_save

    request, notes = with_its_config(run, request_for(run, target, options))
    result = diff_and_save(newest_model(run), request, options.files.save_rules, force=options.writing.force)
    result.notes += notes
    return result


def remap(run: Run, out: str, options: Options) -> Report:
    from ckpt_tool.runs.remap import remap_run
    from ckpt_tool.weights.inputs import Destination

    return remap_run(run, Destination(out, options.writing), request_for(run, options.files.against, options))


def check(run: Run, options: Options) -> Diff:
    from ckpt_tool.runs.check import check_run

    return check_run(run, request_for(run, options.files.against, options), data_check_for(options))
