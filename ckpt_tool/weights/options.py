"""The flags, as the operations receive them."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from ckpt_tool.burn.loaders import OPENS, Loader
from ckpt_tool.core.checkpoint import Convention
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Code
from ckpt_tool.core.pattern import Pattern, PatternSet
from ckpt_tool.core.version import NEWEST, BurnVersion
from ckpt_tool.core.wording import did_you_mean

Progress = Callable[[str, int], AbstractContextManager[Callable[[int], None] | None]]
"""Given a label and a number of bytes, it yields the function to tell of bytes done."""


def _silently(label: str, total: int) -> AbstractContextManager[None]:
    return nullcontext()


class Options(NamedTuple):
    """One field for each long flag, under its name, and two that are no flags."""

    against: str | None = None
    rules: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    rename: tuple[str, ...] = ()
    regex: tuple[str, ...] = ()
    cast: tuple[str, ...] = ()
    module: str | None = None
    init: str | None = None
    config: str | None = None
    config_type: str | None = None
    features: tuple[str, ...] = ()
    """As given: each item may hold several, split by commas or spaces."""
    values: bool = False
    ignore: tuple[str, ...] = ()
    from_: Convention | None = None
    save_rules: str | None = None
    loader: Loader | None = None
    burn: str | None = None
    trained_with: str | None = None
    ids: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    strict: bool = False
    dry_run: bool = False
    force: bool = False
    progress: Progress = _silently
    skips_applied_rules: bool = False
    """For ckpt.toml, where one list of migrations serves checkpoints of every age."""

    def validated(self) -> "Options":
        limited: list[tuple[str, Sequence[str | None], list[str]]] = [
            ("--from", [self.from_], ["burn", "pytorch"]),
            ("--loader", [self.loader], list(OPENS)),
            ("--allow", self.allow, [code.value for code in Code]),
        ]
        for flag, given, choices in limited:
            for value in given:
                if value is not None and value not in choices:
                    hint = did_you_mean(str(value), choices) or f"Choose from {', '.join(choices)}."
                    raise CkptError(f"{flag} does not take {value!r}", hint=hint)
        if self.burn is not None and self.burn_version is None:
            raise CkptError(f"--burn does not take {self.burn!r}", hint=f"Give a release, such as 0.21 or {NEWEST}.")
        if "" in self.ignore:  # an unset shell variable must not turn the check off
            raise CkptError("--ignore has an empty pattern", hint="Name some tensors, as in --ignore head.")
        return self

    @property
    def burn_version(self) -> BurnVersion | None:
        """The release that `--burn` names, if any."""
        return BurnVersion.parse(self.burn or "")

    @property
    def has_rules(self) -> bool:
        return any(getattr(self, field) for field in RULE_FLAGS)

    @property
    def ignored(self) -> PatternSet:
        return PatternSet(map(Pattern, self.ignore))

    def as_flags(self, *fields: str) -> list[str]:
        """These fields as they would be typed, for a command that the user is to run next."""
        words: list[str] = []
        for field in fields:
            value = getattr(self, field)
            flag = "-r" if field == "rules" else "--" + field.rstrip("_").replace("_", "-")
            for item in value if isinstance(value, tuple) else [value] * (value is not None):
                words += [flag] * item if isinstance(item, bool) else [flag, item]
        return words


RULE_FLAGS = ("rules", "drop", "rename", "regex", "cast")
MODEL_FLAGS = ("module", "init", "config", "config_type", "features")
