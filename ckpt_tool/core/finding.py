"""What `ckpt` has to say about a file, a fit or a rule."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Any, Literal

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.wording import some

Level = Literal["error", "warning", "note"]


class Code(StrEnum):
    """Finding names. They are permanent: add, but never rename or remove."""

    NOT_A_CHECKPOINT = "not-a-checkpoint"
    CORRUPT_FILE = "corrupt-file"
    LIMIT_EXCEEDED = "limit-exceeded"
    UNREADABLE_BY_BURN = "unreadable-by-burn"
    MISNAMED_FILE = "misnamed-file"
    MISSING_TENSOR = "missing-tensor"
    UNUSED_TENSOR = "unused-tensor"
    SHAPE_MISMATCH = "shape-mismatch"
    KIND_MISMATCH = "kind-mismatch"
    WRONG_LAYOUT = "wrong-layout"
    UNCHECKED = "unchecked"
    DTYPE_CHANGED = "dtype-changed"
    ORPHANED_STATE = "orphaned-state"
    NON_FINITE = "non-finite"
    INDEX_OUT_OF_RANGE = "index-out-of-range"
    VALUES_DIFFER = "values-differ"
    OUTPUTS_DIFFER = "outputs-differ"
    MISSING_FIELD = "missing-field"
    WRONG_TYPE = "wrong-type"
    INVALID_CONFIG = "invalid-config"
    UNKNOWN_FIELD = "unknown-field"
    SILENT_CHANGE = "silent-change"
    FORWARD_CHANGED = "forward-changed"
    KEY_COLLISION = "key-collision"
    DEAD_RULE = "dead-rule"
    CAST_OVERFLOW = "cast-overflow"
    ALREADY_APPLIED = "already-applied"
    UNDECIDED_RULE = "undecided-rule"
    UNANCHORED_REGEX = "unanchored-regex"
    UNKNOWN_GROUP = "unknown-group"


class Place(NamedTuple):
    """A spot in a text file that the user can edit."""

    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


class Listing(NamedTuple):
    """A message that lists a finding's names, and so can be said again for fewer of them."""

    before: str
    after: str = ""

    def message(self, names: Sequence[str]) -> str:
        return f"{self.before}{some(names)}{self.after}"


class RuleEntry(NamedTuple):
    """One entry of a rule, such as the pattern `fc` of a rename."""

    verb: str
    text: str


class Conversion(NamedTuple):
    """A fix: write the file again, with this command."""

    command: str


class FieldEdit(NamedTuple):
    """A fix: rename a config's field, or drop it if there is no `new_path`. `advice` leads up to it."""

    advice: str
    path: str
    new_path: str | None = None

    def as_flag(self) -> str:
        if self.new_path is None:
            return f"{self.advice} --drop {self.path}"
        return f"{self.advice} --rename {self.path}={self.new_path}"

    def as_rule(self) -> str:
        if self.new_path is None:
            return f'{self.advice} a [[config]] rule, drop = "{self.path}"'
        return f'{self.advice} a [[config]] rule, rename."{self.path}" = "{self.new_path}"'


class Finding(NamedTuple):
    """`message` and `hint` are for people. Code decides on the other fields."""

    code: Code
    level: Level
    message: str
    names: tuple[str, ...] = ()
    file: str | None = None
    line: int | None = None
    hint: str | None = None
    """The next step. A line of it that starts with two spaces is a command, and is never wrapped."""
    tabled: bool = False
    """The text report shows it as rows of a table, and not as a message."""
    fix: Conversion | FieldEdit | None = None
    """What `hint` advises, where a program can act on it."""
    rule: RuleEntry | None = None
    """The rule that is at fault."""
    listing: Listing | None = None

    def narrowed_to(self, names: Sequence[str]) -> "Finding":
        """The same finding for some of its names."""
        message = self.listing.message(names) if self.listing else f"{self.message} (here: {some(names)})"
        return self._replace(message=message, names=tuple(names))

    def to_json(self) -> dict[str, Any]:
        return {
            "code": self.code.value,
            "level": self.level,
            "message": self.message,
            "names": list(self.names),
            "file": self.file,
            "line": self.line,
            "hint": self.hint,
        }


def finding(
    code: Code,
    message: str | Listing,
    *,
    level: Level = "error",
    names: Iterable[str] = (),
    place: Place | None = None,
    hint: str | None = None,
    fix: Conversion | FieldEdit | None = None,
    rule: RuleEntry | None = None,
) -> Finding:
    """Make a finding, which is an error unless `level` says otherwise."""
    file, line = place or (None, None)
    names = tuple(names)
    listing = message if isinstance(message, Listing) else None
    text = message.message(names) if isinstance(message, Listing) else message
    return Finding(code, level, text, names, file, line, hint, fix=fix, rule=rule, listing=listing)


def has_errors(findings: Iterable[Finding]) -> bool:
    return any(found.level == "error" for found in findings)


def as_warnings(findings: Iterable[Finding]) -> list[Finding]:
    """Lower errors to warnings, for a command that gives no verdict on loading."""
    return [found._replace(level="warning") if found.level == "error" else found for found in findings]
