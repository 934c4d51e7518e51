"""The flags, in the groups that functions take. A field is named as its long flag, and as its Python keyword."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Literal

from ckpt_tool.burn.loaders import Loader
from ckpt_tool.core.checkpoint import Convention
from ckpt_tool.core.errors import flag_of
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.pattern import Pattern, PatternSet
from ckpt_tool.core.version import BurnVersion

Progress = Callable[[str, int], AbstractContextManager[Callable[[int], None] | None]]
"""Given a label and a number of bytes, it yields the function to tell of bytes done."""

RULE_FLAGS = ("rules", "drop", "rename", "regex", "cast")


def no_progress(label: str, total: int) -> AbstractContextManager[None]:
    """The `Progress` that shows nothing."""
    return nullcontext()


class RuleOptions(NamedTuple):
    """How SOURCE is changed before anything looks at it."""

    rules: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    rename: tuple[str, ...] = ()
    regex: tuple[str, ...] = ()
    cast: tuple[str, ...] = ()
    from_: Convention | None = None
    with_: tuple[str, ...] = ()
    is_gate: bool = False
    """No flag: for ckpt.toml, where every rules file is a migration, since the checkpoints are of every age."""

    @property
    def has_rules(self) -> bool:
        return any(getattr(self, field) for field in RULE_FLAGS)


class ModelOptions(NamedTuple):
    """Which model of a crate is meant, and how it is built."""

    module: str | None = None
    init: str | None = None
    config: str | None = None
    config_type: str | None = None
    features: tuple[str, ...] = ()
    """As given: each item may hold several, split by commas or spaces."""


class VerdictOptions(NamedTuple):
    """What is judged, and how strictly."""

    loader: Loader | None = None
    burn: str | None = None
    values: bool = False
    rtol: float | None = None
    ignore: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    strict: bool = False

    @property
    def burn_version(self) -> BurnVersion | None:
        """The release that `--burn` names, if any."""
        return BurnVersion.parse(self.burn or "")

    @property
    def ignored(self) -> PatternSet:
        return PatternSet(map(Pattern, self.ignore))


class WriteOptions(NamedTuple):
    """Whether output is written, whether it may replace what is there, and for whom if not for Burn."""

    dry_run: bool = False
    force: bool = False
    to: Literal["pytorch"] | None = None


def as_flags(options: RuleOptions | ModelOptions | VerdictOptions | WriteOptions, *fields: str) -> list[str]:
    """These fields, or else all, as they would be typed in a command that the user is to run next."""
    words: list[str] = []
    for field in fields or options._fields:
        words += flag_words(field, getattr(options, field))
    return words


def flag_words(field: str, value: str | float | tuple[str, ...] | None) -> list[str]:
    """One option as it would be typed. One that was not given has no words."""
    flag = "-r" if field == "rules" else flag_of(field)
    if value is None or value is False:
        return []
    if value is True:
        return [flag]
    if not isinstance(value, tuple):
        return [flag, str(value)]
    return [word for item in value for word in (flag, item)]
