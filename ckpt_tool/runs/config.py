"""A run's config.json. It is read as one of the crate's types if one fits, and otherwise by Burn's own sections."""

from ckpt_tool.configs.check import check_config
from ckpt_tool.configs.reading import ConfigRequest
from ckpt_tool.configs.remap import plan_config
from ckpt_tool.configs.results import ConfigRemap
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Code, FieldEdit, Finding
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.storage.config_files import open_document
from ckpt_tool.weights.options import RuleOptions, VerdictOptions
from ckpt_tool.weights.request import Crate, Request


def check_run_config(path: str, request: Request, burn: BurnVersion | None) -> list[Finding]:
    """What keeps this release from loading the run's config."""
    result = check_config(path, _config_request(path, request, burn))
    return _with_rules_for_flags(result.findings)


def upgrade_run_config(path: str, request: Request, burn: BurnVersion) -> ConfigRemap:
    """Where the crate's type refuses the file, Burn's sections are still upgraded."""
    config_request = _config_request(path, request, burn)
    result = plan_config(path, path, config_request)
    if not result.ok and config_request.against:
        refusals = result.findings
        result = plan_config(path, path, config_request._replace(against=None))
        result.findings += [found._replace(level="warning") for found in refusals if found not in result.findings]
    result.findings = _with_rules_for_flags(result.findings)
    return result


def _with_rules_for_flags(findings: list[Finding]) -> list[Finding]:
    """On a run, --rename and --drop address tensors, so a config's fix takes a rules file."""
    return [
        found._replace(hint=found.fix.as_rule()) if isinstance(found.fix, FieldEdit) else found for found in findings
    ]


def _config_request(path: str, request: Request, burn: BurnVersion | None) -> ConfigRequest:
    """The part of a run's request that concerns its config. The rest is about tensors."""
    release = str(burn) if burn else request.verdict.burn
    verdict = VerdictOptions(burn=release, ignore=request.verdict.ignore, allow=request.verdict.allow)
    untyped = ConfigRequest(rules=RuleOptions(rules=request.rules.rules), verdict=verdict)
    if not isinstance(request.against, Crate):
        return untyped
    typed = untyped._replace(against=request.against._replace(burn=verdict.burn_version))
    return typed if _has_its_type(path, typed) else untyped


def _has_its_type(path: str, request: ConfigRequest) -> bool:
    """The training code is often in another crate, so a type that the file mostly fails is not taken for its own."""
    try:
        findings = check_config(path, request).findings
        fields = open_document(path).value
    except CkptError:  # none of the crate's types comes close
        return False
    misfits = [found for found in findings if found.code in (Code.MISSING_FIELD, Code.UNKNOWN_FIELD)]
    top_level = [name for found in misfits for name in found.names if "." not in name]
    return isinstance(fields, dict) and len(top_level) < len(fields)
