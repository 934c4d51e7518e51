"""What the operations report, and its JSON."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from ckpt_tool.core.checkpoint import Checkpoint, Unchecked
from ckpt_tool.core.crate_release import Caveat
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.fields import Fields, NamedTuple, field
from ckpt_tool.core.finding import Conversion, Finding, Place
from ckpt_tool.core.grading import failures
from ckpt_tool.core.version import BurnVersion

if TYPE_CHECKING:
    from ckpt_tool.burn.loaders import Loader
    from ckpt_tool.burn.stores.load import Load
    from ckpt_tool.compare.tensors import Comparison
    from ckpt_tool.rules.applied import Applied
    from ckpt_tool.rules.model import RuleSet
    from ckpt_tool.suggest.suggestions import Suggestion
    from ckpt_tool.tensors.difference import Difference


class Report(Fields, kw_only=True):
    """What every command gives."""

    type: ClassVar[str]
    """Its "type" in JSON."""

    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    strict: bool = False

    @property
    def ok(self) -> bool:
        """Whether the exit code is 0."""
        return not failures(self.findings, self.strict)

    def content(self) -> dict[str, Any]:
        """The keys of its own."""
        raise NotImplementedError

    def to_json(self) -> dict[str, Any]:
        findings = [found.to_json() for found in self.findings]
        return {"ckpt": 1, "type": self.type, **self.content(), "notes": self.notes, "findings": findings}


class Manifest(Report, kw_only=True):
    """What `inspect` gives for one checkpoint or model."""

    type = "manifest"

    checkpoint: Checkpoint
    total: int
    """How many tensors there were before the patterns chose among them."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """What the text calls a tensor or a scalar, where its stored name is only an id."""
    numbers: Mapping[str, Any] = field(default_factory=dict)
    """Under `--values`, the array of each tensor that a pattern names in full."""

    def content(self) -> dict[str, Any]:
        from ckpt_tool.formats.manifest import to_json

        return to_json(self.checkpoint)


class ListedModel(NamedTuple):
    module: str
    init: str | None
    place: Place | None
    choice: str
    """The run-time choices that give it, in words."""
    tensors: int
    parameters: int
    unchecked: tuple[Unchecked, ...]


class Models(Report, kw_only=True):
    """A source with several models or presets."""

    type = "models"

    source: str
    models: list[ListedModel]

    def content(self) -> dict[str, Any]:
        from ckpt_tool.formats.manifest import unchecked_json

        listed = []
        for model in self.models:
            file, line = model.place or (None, None)
            entry: dict[str, Any] = {"module": model.module, "init": model.init, "file": file, "line": line}
            entry |= {"tensors": model.tensors, "parameters": model.parameters}
            listed.append(entry | {"unchecked": [unchecked_json(part) for part in model.unchecked]})
        return {"source": self.source, "models": listed}


class Fix(NamedTuple):
    """Rules that have been tried, and what to run."""

    summary: str
    commands: list[str]
    rules: str | None = None
    """As TOML, where the commands do not spell them out."""


class Diff(Report, kw_only=True):
    """One SOURCE beside one TARGET. There is no comparison where a file stands alone, is damaged or is a config."""

    type = "diff"

    source: str
    target: str | None = None
    name: str | None = None
    """The check in ckpt.toml that it belongs to."""
    format: str | None = None
    loader: "Loader | None" = None
    load: "Load | None" = None
    """The loading call that was judged, or the one that stands in for it."""
    is_default_load: bool = False
    """The source has no loading call for the file, and the user named no loader."""
    loaded_at: Place | None = None
    unread: list[str] = field(default_factory=list)
    """The file's tensors that lie outside the load's top-level key."""
    burn: BurnVersion | None = None
    burn_caveat: Caveat | None = None
    """How `burn` was chosen, where that is in doubt. It is among the notes too."""
    comparison: "Comparison | None" = None
    have: Checkpoint | None = None
    want: Checkpoint | None = None
    """`have` and `want` are the two sides as they were compared."""
    suggestions: "Mapping[str, Suggestion]" = field(default_factory=dict)
    receives: Mapping[str, str] = field(default_factory=dict)
    """What each of the model's tensors is loaded from as things are, in the names that `suggestions` use."""
    suggested_rules: "RuleSet | None" = None
    values: "Mapping[str, Difference] | None" = None
    rtol: float | None = None
    settings_compared: int = 0
    fix: Fix | None = None
    differs: bool = False
    """Set by `diff`, for which a difference that would load is still a difference."""

    @property
    def ok(self) -> bool:
        return super().ok and not self.differs

    @property
    def commands(self) -> list[str]:
        """What to run next: the fix, or else the conversion of a file that this Burn cannot read."""
        if self.fix:
            return self.fix.commands
        return list(dict.fromkeys(found.fix.command for found in self.findings if isinstance(found.fix, Conversion)))

    def content(self) -> dict[str, Any]:
        from ckpt_tool.compare.tensors import Comparison
        from ckpt_tool.formats.manifest import unchecked_json

        compared = self.comparison or Comparison([], [], [], [], [], [], [])
        content = {
            "source": self.source,
            "target": self.target,
            "name": self.name,
            "ok": self.ok,
            "loader": self.loader,
            "loaded_at": self.loaded_at and self.loaded_at._asdict(),
            "burn": self.burn and str(self.burn),
            "burn_caveat": self.burn_caveat and self.burn_caveat.to_json(),
            "applied": compared.applied,
            "skipped": compared.skipped,
            "missing": compared.missing,
            "unused": compared.unused,
            "mismatched": [mismatch.to_json() for mismatch in compared.mismatched],
            "unchecked": [unchecked_json(part) for part in compared.unchecked],
            "suggestions": {name: suggestion.to_json() for name, suggestion in self.suggestions.items()},
            "commands": [command.strip() for command in self.commands],
            "settings_compared": self.settings_compared,
        }
        if self.values is not None:
            return content | {"values": {name: difference._asdict() for name, difference in self.values.items()}}
        return content


class Check(Report, kw_only=True):
    """`findings` holds those of all its results, and any that belong to none."""

    type = "check"

    results: list[Diff]

    @classmethod
    def of(cls, results: list[Diff]) -> "Check":
        return cls(results=results, findings=[found for result in results for found in result.findings])

    @property
    def ok(self) -> bool:
        return super().ok and all(result.ok for result in self.results)

    def content(self) -> dict[str, Any]:
        return {"ok": self.ok, "results": [result.to_json() for result in self.results]}


class FoundLoad(NamedTuple):
    """One load of a project, with the verdict on its file or the reason why there is none."""

    crate: str
    place: Place
    module: str | None
    is_own_module: bool
    file: str | None
    result: Diff | None = None
    problem: Literal["absent", "unknown", "outside", "alternative"] | None = None
    why: str = ""


class ProjectLoads(Check, kw_only=True):
    """A check with no set-up."""

    loads: list[FoundLoad]
    pin_file: str
    pin: str | None
    """The text of a ckpt.toml that checks the same files."""


class Remap(Report, kw_only=True):
    """What `remap` wrote, or why it did not."""

    type = "remap"

    source: str
    out: str
    format: str
    applied: "Applied"
    fit: Diff | None = None
    """The plan beside `--against`. Its findings are among this report's."""
    size: int | None = None
    dry_run: bool = False
    written: bool = False

    def content(self) -> dict[str, Any]:
        tensors = {
            name: {
                "from": list(self.applied.origins[name].sources),
                "rules": list(self.applied.origins[name].rules),
                "shape": list(tensor.shape),
                "dtype": tensor.dtype.label if tensor.dtype.known else None,
            }
            for name, tensor in self.applied.checkpoint.tensors.items()
        }
        return {
            "ok": self.ok,
            "source": self.source,
            "out": self.out,
            "format": self.format,
            "size": self.size,
            "dry_run": self.dry_run,
            "written": self.written,
            "tensors": tensors,
            "dropped": self.applied.dropped,
            "against": self.fit and self.fit.to_json(),
        }


def error_json(error: CkptError) -> dict[str, Any]:
    file, line = error.place or (None, None)
    content = {"message": error.message, "hint": error.hint, "file": file, "line": line}
    findings = [found.to_json() for found in error.findings]
    return {"ckpt": 1, "type": "error", **content, "notes": [], "findings": findings}
