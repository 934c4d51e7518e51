"""`ckpt diff` of a config, against its type or against another config."""

from ckpt_tool.burn.configs.problems import untyped_findings
from ckpt_tool.configs import findings as wording
from ckpt_tool.configs.check import check_config
from ckpt_tool.configs.comparing import compare_configs
from ckpt_tool.configs.reading import ConfigRequest, read
from ckpt_tool.configs.results import ConfigDiff
from ckpt_tool.core.finding import as_warnings
from ckpt_tool.storage.config_files import open_document
from ckpt_tool.storage.locations import shown
from ckpt_tool.weights.options import RuleOptions, VerdictOptions


def diff_against_type(location: str, request: ConfigRequest) -> ConfigDiff:
    """As `check`, but a warning is a difference too."""
    open_document(location)  # a file that is no JSON has no differences to list, so it is an error here
    result = check_config(location, request)
    result.differs = bool(result.findings)
    return result


def diff_configs(location: str, target: str, rules: RuleOptions, verdict: VerdictOptions) -> ConfigDiff:
    """Compare two saved configs, field by field."""
    reading = read(open_document(location), ConfigRequest(rules=rules, verdict=verdict))
    ours, theirs = reading.document, open_document(target)
    result = ConfigDiff(source=shown(location), target=shown(target), format="config", notes=reading.notes)
    result.pairs = compare_configs(ours.node, theirs.node, reading.ignored)
    differences = wording.difference_findings(result.pairs, ours.file, theirs.file)
    flaws = [*untyped_findings(ours), *untyped_findings(theirs)]
    result.findings = [*reading.rule_findings, *as_warnings(flaws), *differences]
    result.differs = bool(differences)
    return result
