"""Why the program's own parser would refuse a file, as findings."""

from ckpt_tool.burn.configs.problems import flaw_findings, problem_findings
from ckpt_tool.core.finding import FieldEdit, Finding
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.serde import types
from ckpt_tool.serde.document import Document
from ckpt_tool.serde.formats import Format
from ckpt_tool.serde.verdict import REFUSALS, Kind, Problem, judge


def refusals_of(document: Document, of: types.Type, burn: BurnVersion) -> tuple[Finding, ...]:
    """Why serde would not read the document as this type."""
    if document.is_large:
        return ()
    problems = [problem for problem in judge(document.node, of) if _is_refusal(problem, document.format)]
    findings = [*flaw_findings(document), *problem_findings(problems, document.file, burn)]
    if document.format is not Format.JSON:  # the advice is about `ckpt remap`, which writes only JSON
        return tuple(found._replace(hint="Correct the file.", fix=None) for found in findings)
    return tuple(map(_with_plain_advice, findings))


def _is_refusal(problem: Problem, language: Format) -> bool:
    if problem.kind not in REFUSALS:
        return False
    if language is Format.JSON or problem.kind not in (Kind.UNREADABLE, Kind.WRONG_TYPE):
        return True
    if problem.kind is Kind.UNREADABLE:
        return False  # both can hold infinity
    value = problem.node.value
    if language is Format.YAML and problem.expected == types.STRING:
        return isinstance(value, dict | list)  # any scalar is also a string
    is_empty_section = value is None and isinstance(problem.expected, types.Vec | types.Map | types.Struct)
    return not (language is Format.YAML and is_empty_section)


def _with_plain_advice(finding: Finding) -> Finding:
    """In a command on weights, --rename and --drop address tensors."""
    return finding._replace(hint=finding.fix.as_rule(), fix=None) if isinstance(finding.fix, FieldEdit) else finding
