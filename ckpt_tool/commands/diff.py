"""`ckpt diff`."""

from ckpt_tool.commands.sources import open_reference
from ckpt_tool.core.finding import Code
from ckpt_tool.weights.inputs import open_inputs
from ckpt_tool.weights.judging import judge
from ckpt_tool.weights.options import Options
from ckpt_tool.weights.results import Report


def diff(location: str, target: str, options: Options) -> Report:
    if options.save_rules is not None:
        from ckpt_tool.weights.fixing import require_rules_path

        require_rules_path(options.save_rules, options.force)
    source = open_reference(location)
    if source.kind == "config":
        from ckpt_tool.configs.operations import diff_configs

        return diff_configs(location, target, options)
    options, notes = options._replace(against=target), list[str]()
    if source.kind == "run":
        from ckpt_tool.runs.check import with_its_config
        from ckpt_tool.runs.folder import read_run

        options, notes = with_its_config(read_run(location), options)
    sides = open_inputs(source, options)
    result = judge(sides, options, sides.source.format, None)
    result.notes += notes
    result.differs = result.comparison is not None and bool(
        not result.comparison.fits
        or result.comparison.dtype_changed
        or result.suggestions
        or any(each.code in (Code.VALUES_DIFFER, Code.SILENT_CHANGE) for each in result.findings)
    )
    return result
