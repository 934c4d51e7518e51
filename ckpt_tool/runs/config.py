"""A run's config.json. It is read as one of the crate's types if one fits, and otherwise by Burn's own sections."""

import re

from ckpt_tool.configs.operations import check_config, remap_config
from ckpt_tool.configs.reading import open_document
from ckpt_tool.configs.results import ConfigRemap
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Code, Finding
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.weights.options import Options
from ckpt_tool.weights.results import Diff


def check_run_config(path: str, options: Options, burn: BurnVersion | None) -> Diff:
    result = check_config(path, _flags(path, options, burn))
    result.findings = list(map(_for_a_run, result.findings))
    return result


def upgrade_run_config(path: str, out: str | None, options: Options, burn: BurnVersion) -> ConfigRemap:
    """`out` is None in a dry run. Where the crate's type refuses the file, Burn's sections are still upgraded."""
    flags = _flags(path, options, burn)._replace(dry_run=out is None)
    result = remap_config(path, out or path, flags)
    if not result.ok and flags.against is not None:
        typed, result = result, remap_config(path, out or path, flags._replace(against=None))
        result.findings += [each._replace(level="warning") for each in typed.findings if each not in result.findings]
    result.findings = list(map(_for_a_run, result.findings))
    return result


def _for_a_run(each: Finding) -> Finding:
    """On a run, --rename and --drop address tensors, so a config's fix takes a rules file."""
    if each.hint is None:
        return each
    hint = re.sub(r"--rename (\S+)=(\S+)$", r'a [[config]] rule, rename."\1" = "\2"', each.hint)
    return each._replace(hint=re.sub(r"--drop (\S+)$", r'a [[config]] rule, drop = "\1"', hint))


def _flags(path: str, options: Options, burn: BurnVersion | None) -> Options:
    """The other flags are about tensors."""
    kept = {field: getattr(options, field) for field in ("against", "rules", "features", "allow", "ignore")}
    flags = Options(**kept, burn=str(burn) if burn else options.burn)
    return flags if flags.against and _has_its_type(path, flags) else flags._replace(against=None)


def _has_its_type(path: str, flags: Options) -> bool:
    """The training code is often in another crate, so a type that the file mostly fails is not taken for its own."""
    try:
        findings, fields = check_config(path, flags).findings, open_document(path).value
    except CkptError:  # The target is no crate, or none of its types comes close.
        return False
    strangers = [each for each in findings if each.code in (Code.MISSING_FIELD, Code.UNKNOWN_FIELD)]
    return isinstance(fields, dict) and sum("." not in name for each in strangers for name in each.names) < len(fields)
