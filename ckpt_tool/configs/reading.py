"""The start of every command on a config: see it through the rules, and find the type that reads it."""

from collections.abc import Sequence

from ckpt_tool.burn.configs.choosing import choose
from ckpt_tool.burn.configs.problems import flaw_findings, problem_findings
from ckpt_tool.burn.configs.recognising import find_sections
from ckpt_tool.configs import findings as wording
from ckpt_tool.configs.editing import apply_rules
from ckpt_tool.configs.migrations import needed_by
from ckpt_tool.core.crate_release import CrateRelease
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Finding
from ckpt_tool.core.names import is_below
from ckpt_tool.core.pattern import PatternSet
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.rules.model import ConfigRule, Drop, Rename
from ckpt_tool.serde.changes import Change
from ckpt_tool.serde.document import Document
from ckpt_tool.serde.types import Enum, Json, Struct
from ckpt_tool.serde.values import JsonNode
from ckpt_tool.serde.verdict import Kind, Problem, judge, judge_untyped
from ckpt_tool.weights.options import RuleOptions, VerdictOptions
from ckpt_tool.weights.release import release_around, release_for
from ckpt_tool.weights.request import Crate
from ckpt_tool.weights.rule_files import load_rule_sets


class ConfigRequest(NamedTuple):
    """What the user asks about one config."""

    against: Crate | None = None
    config_type: str | None = None
    rules: RuleOptions = RuleOptions()
    verdict: VerdictOptions = VerdictOptions()


class Reading(NamedTuple):
    document: Document
    """After the rules."""
    rule_changes: list[Change]
    rule_findings: list[Finding]
    rust_type: Struct | Enum | None
    """The type that reads it, where that is known."""
    burn: BurnVersion
    ignored: PatternSet
    notes: list[str]

    @property
    def type_name(self) -> str | None:
        return self.rust_type.name if self.rust_type else None

    def problems(self, changed: Document | None = None) -> list[Problem]:
        """serde's verdict on the config, or on a changed copy of it."""
        document = changed or self.document
        node = document.node
        if self.rust_type is None:
            found = [*judge_untyped(node), *_in_burns_sections(node, self.burn)]
        else:
            found = judge(node, self.rust_type)
        if document.section:  # Burn parses the whole file
            whole = judge_untyped(JsonNode(document.whole))
            found += [problem for problem in whole if not is_below(problem.node.path, node.path)]
        unique = {_identity(problem): problem for problem in found}
        return [problem for problem in unique.values() if problem.node.path not in self.ignored]

    def findings(self, problems: list[Problem]) -> list[Finding]:
        """Those of the rules, then those of the file in the order of its lines."""
        found = flaw_findings(self.document)
        found += problem_findings(problems, self.document.file, self.burn)
        return [*self.rule_findings, *sorted(found, key=lambda finding: finding.line or 0)]

    def caveats(self, changes: list[Change]) -> list[Finding]:
        """What these changes of an upgrade could not promise."""
        wanted = [change for change in changes if change.path not in self.ignored]
        return wording.change_findings(wanted, self.document.file)


def read(document: Document, request: ConfigRequest) -> Reading:
    """Apply the rules, and choose the type among the crate's and Burn's own."""
    rules, notes = _rules(request.rules, document.whole)
    edited = apply_rules(document.whole, rules)
    document = document._replace(whole=edited.value)
    own_types, of_crate = _own_types(request.against)
    release = (
        release_for(request.verdict, of_crate) if request.against else release_around(request.verdict, document.file)
    )
    burn = release.burn
    rust_type = None
    if request.against or request.config_type:
        rust_type = choose(document.value, own_types, burn, request.config_type)
        origin = f"({rust_type.place})" if rust_type.place else f"of Burn {burn}"
        notes.append(f"Read as {rust_type.name} {origin}.")
    if release.caveat:
        notes.append(release.caveat.message)
    return Reading(document, edited.changes, edited.findings, rust_type, burn, request.verdict.ignored, notes)


def _rules(options: RuleOptions, config: Json) -> tuple[list[ConfigRule], list[str]]:
    if not options.has_rules:
        return [], []
    *files, flags = load_rule_sets(options)
    chain = [rule_set for rule_set in files if rule_set.file not in options.rules]  # those that a folder holds
    files = needed_by(config, files, chain) if chain else files
    rules = [rule for rule_set in files for rule in rule_set.config_rules]
    for rule in flags.rules:
        if isinstance(rule, Drop):
            rules.append(ConfigRule("drop", dict.fromkeys(pattern.text for pattern in rule.patterns)))
        elif isinstance(rule, Rename):
            rules.append(ConfigRule("rename", {old.text: new.text for old, new in rule.pairs}))
    idle = [rule_set.file for rule_set in files if not rule_set.config_rules]
    notes = [f"{file} has no [[config]] rules, so it leaves a config as it is." for file in idle]
    if needed := [str(rule_set.file) for rule_set in files if rule_set in chain]:
        notes.append(f"The config needs {', '.join(needed)}.")
    return rules, notes


def _own_types(crate: Crate | None) -> tuple[Sequence[Struct | Enum], CrateRelease | None]:
    if crate is None:
        return [], None
    from ckpt_tool.rust.configs import config_types

    found = config_types(crate.location, crate.options.features, crate.burn)
    return found.types, found.release


def _in_burns_sections(node: JsonNode, burn: BurnVersion) -> list[Problem]:
    """Only what is wrong with a section whichever of Burn's configs it is."""
    problems = []
    for section in find_sections(node, burn):
        shared, *others = (judge(section.node, candidate) for candidate in section.candidates)
        for other in others:
            identities = set(map(_identity, other))
            shared = [problem for problem in shared if _identity(problem) in identities]
        if not section.is_settled:
            shared = [problem._replace(owner=None, field=None) for problem in shared]
        problems += shared
    return problems


def _identity(problem: Problem) -> tuple[Kind, str]:
    return problem.kind, problem.node.path
