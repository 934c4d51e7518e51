"""The first line of a report: a mark, and in a few words what is wrong."""

from collections.abc import Sequence

from ckpt_tool.burn.files.opening import why_no_loader
from ckpt_tool.burn.loaders import rust_name
from ckpt_tool.core.finding import Code, Finding
from ckpt_tool.core.grading import failures
from ckpt_tool.core.wording import listed, plural
from ckpt_tool.render.page import Page
from ckpt_tool.weights.results import Diff, Report

# Findings that are told by counting their names: the noun, and what is said of one and of several.
_COUNTED = {
    Code.MISSING_TENSOR: ("tensor", "is missing", "are missing"),
    Code.UNUSED_TENSOR: ("tensor", "is unused", "are unused"),
    Code.SHAPE_MISMATCH: ("tensor", "has the wrong shape", "have the wrong shape"),
    Code.KIND_MISMATCH: ("tensor", "has the wrong kind of dtype", "have the wrong kind of dtype"),
    Code.WRONG_LAYOUT: ("tensor", "has the wrong layout", "have the wrong layout"),
    Code.DTYPE_CHANGED: ("tensor", "has another dtype", "have another dtype"),
    Code.VALUES_DIFFER: ("tensor", "differs in value", "differ in value"),
    Code.NON_FINITE: ("tensor", "holds NaN or infinity", "hold NaN or infinity"),
    Code.MISSING_FIELD: ("field", "is missing", "are missing"),
    Code.UNKNOWN_FIELD: ("field", "is unused", "are unused"),
    Code.WRONG_TYPE: ("field", "has the wrong type", "have the wrong type"),
}
_PHRASES = {
    Code.NOT_A_CHECKPOINT: "a file is not a checkpoint",
    Code.CORRUPT_FILE: "a file is damaged",
    Code.LIMIT_EXCEEDED: "a file is over a limit",
    Code.UNREADABLE_BY_BURN: "Burn cannot read it",
    Code.MISNAMED_FILE: "a file is misnamed",
    Code.UNCHECKED: "not everything could be checked",
    Code.ORPHANED_STATE: "some optimizer state has no parameter",
    Code.INDEX_OUT_OF_RANGE: "an id or a label is out of range",
    Code.INVALID_CONFIG: "Burn cannot read the config",
    Code.SILENT_CHANGE: "the model would compute something else",
    Code.FORWARD_CHANGED: "`forward` has changed",
    Code.KEY_COLLISION: "two tensors get one name",
    Code.DEAD_RULE: "a rule matches nothing",
    Code.CAST_OVERFLOW: "a value overflows its dtype",
    Code.ALREADY_APPLIED: "the rules have been applied before",
    Code.UNDECIDED_RULE: "a rule is still a guess",
    Code.UNANCHORED_REGEX: "a regex matches inside a name",
    Code.UNKNOWN_GROUP: "a regex lacks a group",
}


def draw_verdict(ok: bool, text: str, page: Page) -> None:
    """A mark and a sentence, wrapped."""
    lead = ("✓ ", "bold green") if ok else ("✗ ", "bold red")
    page.prose(text, lead=lead, indent="  ")


def draw_failure(report: Report, page: Page) -> None:
    """For a listing, which has no verdict to give unless something is wrong."""
    if not report.ok:
        draw_verdict(False, sentence(what_is_wrong(failures(report.findings, report.strict))), page)
        page.blank()


def draw_refusal(report: Report, page: Page, *, dry_run: bool) -> None:
    """The verdict of a remap that failed."""
    outcome = "Nothing would be written" if dry_run else "Nothing was written"
    draw_verdict(False, f"{outcome}: {what_is_wrong(failures(report.findings, report.strict))}.", page)


def what_is_wrong(findings: Sequence[Finding], noun: str | None = None) -> str:
    """Such as `2 tensors are missing and 1 is unused`. `noun` replaces the word for what is counted."""
    clauses = []
    counted = set()
    last_noun = None
    for code, (usual_noun, of_one, of_several) in _COUNTED.items():
        count = len({name for found in findings if found.code == code for name in found.names})
        if not count:
            continue
        counted.add(code)
        this_noun = noun or usual_noun
        subject = f"{count:,}" if this_noun == last_noun else plural(count, this_noun)
        last_noun = this_noun
        clauses.append(f"{subject} {of_one if count == 1 else of_several}")
    for code in dict.fromkeys(found.code for found in findings):
        if code not in counted:
            clauses.append(_PHRASES.get(code, code.value))
    return listed(clauses)


def sentence(clause: str) -> str:
    """For a clause that starts with a word of ours, and not with a name."""
    return f"{clause[:1].upper()}{clause[1:]}."


def failing_codes(result: Diff) -> str:
    """The names that `--allow` and `ckpt explain` take."""
    return ", ".join(dict.fromkeys(found.code for found in failures(result.findings, result.strict)))


def how_it_loads(result: Diff) -> str:
    """The release and the load that were judged, in brackets after a space."""
    if result.load is None or result.burn is None:
        return ""
    if why_no_loader(result.format, result.burn):
        return f" (Burn {result.burn})"
    load = rust_name(result.load)
    if result.loaded_at:
        load += f" at {result.loaded_at}"
    elif result.is_default_load:
        load = f"assuming {load}"
    return f" (Burn {result.burn}, {load})"
