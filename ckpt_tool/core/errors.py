"""The errors: a job that could not run, and an input that was found to be wrong."""

from collections.abc import Iterable

from ckpt_tool.core.finding import Code, Finding, Place, finding


class CkptError(Exception):
    """`ckpt` could not do the job: what went wrong, where, and what to try."""

    def __init__(
        self,
        message: str,
        *,
        hint: str | None = None,
        place: Place | None = None,
        code: Code | None = None,
        names: Iterable[str] = (),
    ) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.place = place
        self.code = code
        self.names = tuple(names)

    def __str__(self) -> str:
        where = f"{self.place}: " if self.place else ""
        return where + self.message + (f"\n{self.hint}" if self.hint else "")

    @property
    def findings(self) -> list[Finding]:
        if self.code is None:
            return []
        return [finding(self.code, self.message, names=self.names, place=self.place, hint=self.hint)]


class VerdictError(CkptError):
    """The job stopped because its input is wrong in a way that has a finding's name.

    `check` reports it as a verdict on that input. Any other `CkptError` means that there can be no verdict.
    """

    code: Code

    def __init__(
        self,
        message: str,
        *,
        code: Code,
        hint: str | None = None,
        place: Place | None = None,
        names: Iterable[str] = (),
    ) -> None:
        super().__init__(message, hint=hint, place=place, code=code, names=names)


class MisfitError(VerdictError):
    """A checkpoint and a model differ so much that they cannot even be compared."""


class OptionError(CkptError):
    """The value of one option is at fault, so ckpt.toml can point at its line. `option` is spelt as in Python."""

    def __init__(self, option: str, message: str, *, hint: str | None = None, place: Place | None = None) -> None:
        super().__init__(message, hint=hint, place=place)
        self.option = option


class InvalidValueError(OptionError):
    """`complaint` goes on from the option's name, which the command line and ckpt.toml spell differently."""

    def __init__(self, option: str, complaint: str, *, hint: str | None = None) -> None:
        super().__init__(option, f"{flag_of(option)} {complaint}", hint=hint)
        self.complaint = complaint


def flag_of(option: str) -> str:
    """The long flag of an option: `--config-type` for `config_type`, and `--from` for `from_`."""
    return "--" + option.rstrip("_").replace("_", "-")


def corrupt(file: str, message: str, names: Iterable[str] = ()) -> VerdictError:
    hint = "Download or save the file again."
    return VerdictError(message, hint=hint, place=Place(file), code=Code.CORRUPT_FILE, names=names)


def truncated(file: str, expected: int, actual: int) -> VerdictError:
    return corrupt(file, f"the file is truncated: expected {expected:,} bytes, found {actual:,}")


def foreign(file: str, message: str, hint: str) -> VerdictError:
    return VerdictError(message, hint=hint, place=Place(file), code=Code.NOT_A_CHECKPOINT)


def over_limit(file: str, what: str, found: int | None, limit: int) -> VerdictError:
    amount = "" if found is None else f" is {found:,}, which"
    return VerdictError(
        f"{what}{amount} is over the limit of {limit:,}",
        hint="Real files stay well below this, so this one is probably damaged. Download or save it again.",
        place=Place(file),
        code=Code.LIMIT_EXCEEDED,
    )


def from_os_error(file: str, action: str, error: OSError) -> CkptError:
    """`action` is a verb: "read" or "write"."""
    hints: dict[type[OSError], str] = {
        FileNotFoundError: "Check the path.",
        NotADirectoryError: "Check the path.",
        IsADirectoryError: "Name a file, not a folder.",
        PermissionError: "Check its permissions, and those of its folder.",
    }
    hint = hints.get(type(error), "Check the disk and its free space, then try again.")
    return CkptError(f"cannot {action} it: {error.strerror or error}", hint=hint, place=Place(file))
