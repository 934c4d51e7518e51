"""The start of every operation on a config: open it, see it through the rules, and find the type that reads it."""

from collections.abc import Sequence
from typing import NamedTuple

from ckpt_tool.burn.configs.choosing import choose
from ckpt_tool.burn.configs.recognising import find_sections
from ckpt_tool.commands.sources import open_reference, shown
from ckpt_tool.configs.editing import apply_rules
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Finding, Place
from ckpt_tool.core.names import is_below
from ckpt_tool.core.version import NEWEST, BurnVersion
from ckpt_tool.rules.model import ConfigRule
from ckpt_tool.serde.changes import Change
from ckpt_tool.serde.document import CONFIG_BYTES, Document, parse_config, split_location
from ckpt_tool.serde.types import Enum, Struct
from ckpt_tool.serde.values import JsonNode
from ckpt_tool.serde.verdict import Problem, judge, judge_untyped
from ckpt_tool.storage.stores import open_store
from ckpt_tool.weights.options import Options

_FOR_TENSORS = ("regex", "cast", "ids", "labels", "trained_with", "save_rules")


class Reading(NamedTuple):
    document: Document
    """After the rules."""
    changes: list[Change]
    findings: list[Finding]
    """`changes` and `findings` are the rules'."""
    of: Struct | Enum | None
    burn: BurnVersion
    notes: list[str]

    def problems(self, options: Options, document: Document | None = None) -> list[Problem]:
        """serde's verdict on the config, or on a changed copy of it."""
        document = document or self.document
        node = document.node
        if self.of is None:
            found = [*judge_untyped(node), *_in_burns_sections(node, self.burn)]
        else:
            found = judge(node, self.of)
        if document.section:  # Burn parses the whole file
            whole = judge_untyped(JsonNode(document.whole))
            found += [each for each in whole if not is_below(each.node.path, node.path)]
        ignored = options.ignored
        unique = {(each.kind, each.node.path): each for each in found}
        return [each for each in unique.values() if each.node.path not in ignored]


def open_document(location: str) -> Document:
    file, section = split_location(location)
    if shown(file) != file:  # it would be repeated, secret and all, in the commands that a report suggests
        raise CkptError("a config cannot be read from a signed address", hint="Download it.", place=Place(shown(file)))
    store = open_store(file)
    return parse_config(store.read(0, min(store.size, CONFIG_BYTES + 1)), store.name, section)


def read(document: Document, options: Options) -> Reading:
    for flag in options.as_flags(*_FOR_TENSORS)[:1]:
        hint = "A config takes --rename, --drop and [[config]] rules. To compare two, use `ckpt diff`."
        raise CkptError(f"{flag} is for checkpoints, and this is a config", hint=hint, place=Place(document.file))
    rules, notes = _rules(options)
    edited = apply_rules(document.whole, rules)
    document = document._replace(whole=edited.value)
    own, burn = _own_types(options) if options.against is not None else ([], options.burn_version or NEWEST)
    of = None
    if options.against is not None or options.config_type:
        of = choose(document.value, own, burn, options.config_type)
        notes.append(f"Read as {of.name}" + (f" ({of.place})." if of.place else f" of Burn {burn}."))
    if burn[:2] > NEWEST[:2]:
        notes.append(f"Burn {burn} is newer than this ckpt knows, so its own configs are judged as {NEWEST}'s.")
    return Reading(document, edited.changes, edited.findings, of, burn, notes)


def _rules(options: Options) -> tuple[list[ConfigRule], list[str]]:
    if not options.has_rules:
        return [], []
    from ckpt_tool.rules.model import Drop, Rename
    from ckpt_tool.weights.inputs import load_rule_sets

    *files, flags = load_rule_sets(options)
    rules = [rule for each in files for rule in each.config_rules]
    for rule in flags.rules:
        if isinstance(rule, Drop):
            rules.append(ConfigRule("drop", dict.fromkeys(pattern.text for pattern in rule.patterns)))
        elif isinstance(rule, Rename):
            rules.append(ConfigRule("rename", {old.text: new.text for old, new in rule.pairs}))
    idle = [each.file for each in files if not each.config_rules]
    return rules, [f"{file} has no [[config]] rules, so it leaves a config as it is." for file in idle]


def _own_types(options: Options) -> tuple[Sequence[Struct | Enum], BurnVersion]:
    against = open_reference(options.against or "")
    if against.kind != "model":
        hint = "Name the crate that defines its type. Two configs are compared by `ckpt diff`."
        raise CkptError(
            "a config is held against Rust source, and this is none", hint=hint, place=Place(against.location)
        )
    from ckpt_tool.rust.configs import config_types

    found = config_types(against.location, options.features, options.burn_version)
    return found.types, options.burn_version or found.burn or NEWEST


def _in_burns_sections(node: JsonNode, burn: BurnVersion) -> list[Problem]:
    """Only what is wrong with a section whichever of Burn's configs it is."""
    problems = []
    for section in find_sections(node, burn):
        first, *others = (judge(section.node, each) for each in section.candidates)
        shared = [{(each.kind, each.node.path) for each in other} for other in others]
        found = [each for each in first if all((each.kind, each.node.path) in other for other in shared)]
        problems += found if section.is_settled else [each._replace(owner=None, field=None) for each in found]
    return problems
