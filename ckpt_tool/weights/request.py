"""What the user asks about one checkpoint, with every location that it names already opened."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Finding, Place
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.weights.options import ModelOptions, Progress, RuleOptions, VerdictOptions, no_progress

if TYPE_CHECKING:
    from ckpt_tool.burn.loaders import Loader
    from ckpt_tool.rules.applied import Applied
    from ckpt_tool.rules.model import RuleSet


class Crate(NamedTuple):
    """Rust source, with the flags that say how to build its model."""

    location: str
    options: ModelOptions = ModelOptions()
    burn: BurnVersion | None = None
    """The release that `--burn` puts in place of the crate's own."""
    loader: "Loader | None" = None
    """The loader that `--loader` puts in place of the program's own."""
    loaded_at: Place | None = None
    """Only the loading call at this place counts."""
    out: tuple[str, str] | None = None
    """For `remap`: the path and the format of the file that the program will load."""

    def with_config(self, config: str) -> "Crate":
        """The same source, built from this saved config."""
        return self._replace(options=self.options._replace(config=config))


class ConfigFile(NamedTuple):
    """A saved config, which has not been parsed yet."""

    location: str


Weights = Checkpoint | Crate
"""What has tensors: a file, a manifest or a model's source."""


class StateHandler(NamedTuple):
    """An optimizer's or a scheduler's file goes by parameter ids, not names, so `runs` says how to treat it."""

    apply_rules: "Callable[[Checkpoint, Sequence[RuleSet], bool], Applied]"
    """Takes the state, the rules, and whether a cast may overflow."""
    judge: Callable[[Checkpoint, Checkpoint], tuple[list[Finding], list[str]]]
    """Gives the findings and notes for the state beside a model."""
    scan: Callable[[Checkpoint], list[Finding]]
    """What `--values` shows of state, beyond NaN and infinity."""
    labels: Mapping[str, str]
    """Its tensors and scalars under their parameters' names."""
    without_orphans: Callable[[Checkpoint, Checkpoint], tuple[Checkpoint, list[str]]]
    """Gives the state less what belongs to no parameter of a model, and notes."""


class Request(NamedTuple):
    against: Weights | None = None
    rules: RuleOptions = RuleOptions()
    verdict: VerdictOptions = VerdictOptions()
    trained_with: Weights | ConfigFile | None = None
    progress: Progress = no_progress
    state: StateHandler | None = None
    """Given where SOURCE is training state."""
    extras: tuple[Weights, ...] = ()
    """What `--with` names."""

    @property
    def labels(self) -> Mapping[str, str]:
        return self.state.labels if self.state else {}

    @property
    def target_location(self) -> str | None:
        return self.against.location if self.against else None
