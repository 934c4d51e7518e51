"""`ckpt check` of a config: whether `Config::load` takes it, and the command that repairs it."""

import re

from ckpt_tool.burn.configs.upgrade import upgrade
from ckpt_tool.configs.comparing import against_type, likely_renames
from ckpt_tool.configs.editing import apply_rules
from ckpt_tool.configs.reading import ConfigRequest, Reading, read
from ckpt_tool.configs.results import ConfigDiff
from ckpt_tool.core.errors import VerdictError
from ckpt_tool.core.pattern import escape
from ckpt_tool.core.wording import as_path, command
from ckpt_tool.rules.model import ConfigRule
from ckpt_tool.serde.types import Unknown
from ckpt_tool.serde.verdict import REFUSALS, Problem
from ckpt_tool.storage.config_files import open_document
from ckpt_tool.storage.free_names import free_file_name
from ckpt_tool.storage.locations import shown
from ckpt_tool.weights.options import as_flags, flag_words
from ckpt_tool.weights.results import Fix

_SUFFIX = re.compile(r"\.json$")


def check_config(location: str, request: ConfigRequest) -> ConfigDiff:
    """`--allow` and `--strict` are left to the caller, since ckpt.toml has exceptions of its own."""
    target = request.against.location if request.against else None
    result = ConfigDiff(source=shown(location), target=target, format="config")
    try:
        document = open_document(location)
    except VerdictError as error:
        result.findings = error.findings
        return result
    reading = read(document, request)
    problems = reading.problems()
    result.burn = reading.burn
    result.config_type = reading.type_name
    result.notes = reading.notes
    result.findings = reading.findings(problems)
    if reading.rust_type is None:
        changes = upgrade(reading.document, None, reading.burn).changes
        result.findings += reading.caveats([change for change in changes if change.action == "leave"])
        result.notes.append("Only its syntax and Burn's own sections were checked; --against CRATE checks every field.")
    else:
        result.pairs = against_type(reading.document.node, problems, reading.ignored)
    result.unchecked = [
        {"path": problem.node.path, "reason": problem.expected.reason, "file": document.file, "line": problem.node.line}
        for problem in problems
        if isinstance(problem.expected, Unknown) and problem.kind not in REFUSALS
    ]
    _suggest(result, reading, problems, request)
    return result


def _suggest(result: ConfigDiff, reading: Reading, problems: list[Problem], request: ConfigRequest) -> None:
    """Offer the `remap` command, once it has been tried."""
    renames = likely_renames(problems)
    is_refused = reading.document.flaws or any(problem.kind in REFUSALS for problem in problems)
    if reading.rule_findings or not (renames or is_refused):
        return
    if request.rules.rename and renames:  # flags rename all at once, which is not what is tried here
        return
    entries = {escape(old): escape(new) for old, new in renames.items()}
    if not _loads_after(entries, reading):
        return
    subject = "This"
    if renames:
        guesses = " and ".join(f"{old} is {new}" for old, new in renames.items())
        subject = f"If {guesses}, this"
    outcome = "that loads" if reading.rust_type else "with all that put right"
    out = free_file_name(reading.document.file, _SUFFIX, ".json")
    repair = command("ckpt", "remap", as_path(result.source), *_flags(entries, request), "-o", out)
    result.renames = renames
    result.fix = Fix(f"{subject} writes a copy {outcome}:", [repair])


def _loads_after(renames: dict[str, str], reading: Reading) -> bool:
    edited = apply_rules(reading.document.whole, [ConfigRule("rename", renames)])
    if edited.findings:
        return False
    upgraded = upgrade(reading.document._replace(whole=edited.value), reading.rust_type, reading.burn).document
    left = reading.problems(upgraded)
    return not any(problem.kind in REFUSALS or isinstance(problem.expected, Unknown) for problem in left)


def _flags(renames: dict[str, str], request: ConfigRequest) -> list[str]:
    words = as_flags(request.rules, "rules", "drop", "rename")
    words += flag_words("rename", tuple(f"{old}={new}" for old, new in renames.items()))
    if request.against:
        words += ["--against", request.against.location]
    words += flag_words("config_type", request.config_type)
    if request.against:
        words += as_flags(request.against.options, "features")
    return words + as_flags(request.verdict, "ignore", "burn")
