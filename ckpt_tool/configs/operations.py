"""`inspect`, `diff`, `check` and `remap`, when SOURCE is a config."""

import os
from collections.abc import Sequence

from ckpt_tool.burn.configs.recognising import find_sections
from ckpt_tool.burn.configs.upgrade import upgrade
from ckpt_tool.commands.sources import open_reference, shown
from ckpt_tool.configs import findings as wording
from ckpt_tool.configs.comparing import against_type, compare_configs, likely_renames
from ckpt_tool.configs.editing import apply_rules
from ckpt_tool.configs.reading import Reading, open_document, read
from ckpt_tool.configs.results import Config, ConfigDiff, ConfigRemap
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Code, Finding, Place
from ckpt_tool.core.grading import lowered
from ckpt_tool.core.names import join
from ckpt_tool.core.pattern import Pattern, PatternSet, escape
from ckpt_tool.core.wording import command
from ckpt_tool.rules.model import ConfigRule
from ckpt_tool.serde.changes import Change
from ckpt_tool.serde.document import Document
from ckpt_tool.serde.types import Unknown
from ckpt_tool.serde.values import JsonNode, pretty
from ckpt_tool.serde.verdict import REFUSALS, Problem
from ckpt_tool.storage.stores import is_remote
from ckpt_tool.weights.options import Options
from ckpt_tool.weights.results import Fix


def inspect_config(location: str, options: Options, patterns: Sequence[str] = ()) -> Config:
    reading = read(open_document(location), options)
    node, chosen = reading.document.node, PatternSet(map(Pattern, patterns))
    fields = [each for each in node.fields() if not patterns or each.path in chosen]
    result = Config(source=shown(location), node=node, fields=fields, config_type=_type_name(reading))
    result.sections = {each.node.path: each.names for each in find_sections(node, reading.burn)}
    result.findings = _as_warnings(_findings(reading, reading.problems(options)))
    result.notes = reading.notes + ["No field matches the patterns."] * bool(patterns and not fields)
    return result


def check_config(location: str, options: Options) -> ConfigDiff:
    result = ConfigDiff(source=shown(location), target=options.against and shown(options.against), format="config")
    try:
        document = open_document(location)
    except CkptError as error:
        if error.code is None:
            raise
        result.findings = error.findings
        return result
    reading = read(document, options)
    problems = reading.problems(options)
    result.burn, result.config_type, result.notes = reading.burn, _type_name(reading), reading.notes
    result.findings = _findings(reading, problems)
    if reading.of is None:
        left = [each for each in upgrade(reading.document, None, reading.burn).changes if each.action == "leave"]
        result.findings += wording.change_findings(_wanted(left, options), document.file)
        result.notes.append("Only its syntax and Burn's own sections were checked; --against CRATE checks every field.")
    else:
        result.pairs = against_type(reading.document.node, problems, options.ignored)
    result.unchecked = [
        {"path": each.node.path, "reason": each.expected.reason, "file": document.file, "line": each.node.line}
        for each in problems
        if isinstance(each.expected, Unknown) and each.kind not in REFUSALS
    ]
    _suggest(result, reading, problems, options)
    return result


def diff_configs(location: str, target: str, options: Options) -> ConfigDiff:
    document, kind = open_document(location), open_reference(target).kind
    if kind == "model":
        result = check_config(location, options._replace(against=target))
        result.differs = bool(result.findings)
        return result
    if kind != "config":
        hint = "Name another config, or the crate. A model's config goes after --config."
        raise CkptError(f"{shown(location)} is a config, and this is not", hint=hint, place=Place(shown(target)))
    reading, other = read(document, options._replace(config_type=None)), open_document(target)
    result = ConfigDiff(source=shown(location), target=shown(target), format="config", notes=reading.notes)
    result.pairs = compare_configs(reading.document.node, other.node, options.ignored)
    differences = wording.difference_findings(result.pairs, document.file, other.file)
    flaws = [each for side in (reading.document, other) for each in wording.untyped_findings(side)]
    result.findings = [*reading.findings, *_as_warnings(flaws), *differences]
    result.differs = bool(differences)
    return result


def remap_config(location: str, out: str, options: Options) -> ConfigRemap:
    from ckpt_tool.storage.atomic import require_free, write_text

    if is_remote(out) or not out.lower().endswith(".json"):
        raise CkptError(
            "a config is written as a local JSON file", hint="End its name with .json.", place=Place(shown(out))
        )
    if not options.dry_run:
        require_free(out, force=options.force)
    reading = read(open_document(location), options)
    document, changes = upgrade(reading.document, reading.of, reading.burn)
    text, problems = pretty(document.whole), reading.problems(options, document)
    result = ConfigRemap(
        source=shown(location),
        out=out,
        changes=[*reading.changes, *changes, *_overridden(document, problems)],
        size=len(text.encode()),
        config_type=_type_name(reading),
        dry_run=options.dry_run,
        strict=options.strict,
        notes=reading.notes,
    )
    stranded = wording.stranded_values(changes, problems, document.file)
    told = {name for each in stranded for name in each.names}
    findings = [
        *wording.problem_findings(
            (each for each in problems if each.node.path not in told), document.file, reading.burn
        ),
        *stranded,
        *wording.change_findings(_wanted(changes, options), document.file),
    ]
    # A rename that collided has lost a value, which no flag can make right.
    collisions = [each for each in reading.findings if each.code == Code.KEY_COLLISION]
    others = [each for each in reading.findings if each not in collisions]
    result.findings = collisions or lowered([*others, *findings], options.allow)
    if reading.of is None:
        result.notes.append("Only Burn's own sections were upgraded; --against CRATE fills in your defaults too.")
    if result.ok and not options.dry_run:
        write_text(out, text, force=options.force)
        result.written = True
    return result


def _type_name(reading: Reading) -> str | None:
    return reading.of.name if reading.of else None


def _findings(reading: Reading, problems: list[Problem]) -> list[Finding]:
    document = reading.document
    found = [*wording.flaw_findings(document), *wording.problem_findings(problems, document.file, reading.burn)]
    return [*reading.findings, *sorted(found, key=lambda each: each.line or 0)]


def _as_warnings(findings: list[Finding]) -> list[Finding]:
    """For commands that give no verdict on loading."""
    return [each._replace(level="warning") if each.level == "error" else each for each in findings]


def _wanted(changes: list[Change], options: Options) -> list[Change]:
    ignored = options.ignored
    return [each for each in changes if each.path not in ignored]


def _overridden(document: Document, problems: list[Problem]) -> list[Change]:
    """A repeated key that Burn lets pass is written once, with its last value."""
    refused = {each.node.path for each in problems if each.kind in REFUSALS}
    return [
        Change("drop", join(node.path, key), "given again further down", value, line=line)
        for node in JsonNode(document.whole).walk()
        for key, value, line in getattr(node.value, "repeats", ())
        if join(node.path, key) not in refused
    ]


def _suggest(result: ConfigDiff, reading: Reading, problems: list[Problem], options: Options) -> None:
    """Offer the `remap` command, once it has been tried."""
    renames = likely_renames(problems)
    if reading.findings or not (renames or reading.document.flaws or any(each.kind in REFUSALS for each in problems)):
        return
    if options.rename and renames:  # flags rename all at once, which is not what is tried here
        return
    entries = {escape(old): escape(new) for old, new in renames.items()}
    edited = apply_rules(reading.document.whole, [ConfigRule("rename", entries)])
    mended = upgrade(reading.document._replace(whole=edited.value), reading.of, reading.burn).document
    left = reading.problems(options, mended)
    if edited.findings or any(each.kind in REFUSALS or isinstance(each.expected, Unknown) for each in left):
        return
    flags = options._replace(rename=(*options.rename, *(f"{old}={new}" for old, new in entries.items())))
    words = flags.as_flags("rules", "drop", "rename", "against", "config_type", "features", "ignore", "burn")
    guesses = " and ".join(f"{old} is {new}" for old, new in renames.items())
    summary = f"If {guesses}, this" if renames else "This"
    summary += " writes a copy that loads:" if reading.of else " writes a copy with all that put right:"
    out = _free_name(reading.document.file)
    result.renames, result.fix = renames, Fix(summary, [command("ckpt", "remap", result.source, *words, "-o", out)])


def _free_name(file: str) -> str:
    stem = (file.rpartition("/")[2] if is_remote(file) else file).removesuffix(".json")
    names = (f"{stem}.new{number if number > 1 else ''}.json" for number in range(1, 1000))
    return next((name for name in names if not os.path.lexists(name)), f"{stem}.new.json")
