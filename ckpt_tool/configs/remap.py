"""`ckpt remap` of a config: apply the rules, then upgrade it to what today's type reads."""

from ckpt_tool.burn.configs.problems import problem_findings
from ckpt_tool.burn.configs.upgrade import upgrade
from ckpt_tool.configs import findings as wording
from ckpt_tool.configs.reading import ConfigRequest, Reading, read
from ckpt_tool.configs.results import ConfigRemap
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Code, Finding, Place
from ckpt_tool.core.grading import lowered
from ckpt_tool.core.names import join
from ckpt_tool.serde.changes import Change
from ckpt_tool.serde.document import Document
from ckpt_tool.serde.values import JsonNode, pretty
from ckpt_tool.serde.verdict import REFUSALS, Problem
from ckpt_tool.storage.atomic import write_text
from ckpt_tool.storage.config_files import open_document
from ckpt_tool.storage.destination import prepare_file
from ckpt_tool.storage.locations import is_remote, shown
from ckpt_tool.weights.inputs import Destination


def remap_config(location: str, destination: Destination, request: ConfigRequest) -> ConfigRemap:
    """Write the upgraded config, unless Burn would still refuse it."""
    out, options = destination
    if is_remote(out) or not out.lower().endswith(".json"):
        hint = "End its name with .json."
        raise CkptError("a config is written as a local JSON file", hint=hint, place=Place(shown(out)))
    destination_notes = prepare_file(out, force=options.force, dry_run=options.dry_run)
    result = plan_config(location, out, request)
    result.notes += destination_notes
    result.dry_run = options.dry_run
    if result.ok and not options.dry_run:
        write_text(out, result.text, force=options.force)
        result.written = True
    return result


def plan_config(location: str, out: str, request: ConfigRequest) -> ConfigRemap:
    """The new text, with every change and what is still wrong with it."""
    reading = read(open_document(location), request)
    document, changes = upgrade(reading.document, reading.rust_type, reading.burn)
    problems = reading.problems(document)
    result = ConfigRemap(
        source=shown(location),
        out=out,
        text=pretty(document.whole),
        changes=[*reading.rule_changes, *changes, *_overridden(document, problems)],
        config_type=reading.type_name,
        strict=request.verdict.strict,
        notes=reading.notes,
    )
    # A rename that collided has lost a value, which no flag can make right.
    result.findings = [found for found in reading.rule_findings if found.code == Code.KEY_COLLISION]
    if not result.findings:
        findings = [*reading.rule_findings, *_still_wrong(reading, changes, problems)]
        result.findings = lowered(findings, request.verdict.allow)
    if reading.rust_type is None:
        result.notes.append("Only Burn's own sections were upgraded; --against CRATE fills in your defaults too.")
    return result


def _still_wrong(reading: Reading, changes: list[Change], problems: list[Problem]) -> list[Finding]:
    file = reading.document.file
    stranded = wording.stranded_values(changes, problems, file)
    told = {name for found in stranded for name in found.names}
    untold = [problem for problem in problems if problem.node.path not in told]
    return [*problem_findings(untold, file, reading.burn), *stranded, *reading.caveats(changes)]


def _overridden(document: Document, problems: list[Problem]) -> list[Change]:
    """A repeated key that Burn lets pass is written once, with its last value."""
    refused = {problem.node.path for problem in problems if problem.kind in REFUSALS}
    changes = []
    for node in JsonNode(document.whole).walk():
        for key, value, line in getattr(node.value, "repeats", ()):
            path = join(node.path, key)
            if path not in refused:
                changes.append(Change("drop", path, "given again further down", value, line=line))
    return changes
