"""One thing that was done to a config."""

from typing import Literal

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.serde.types import Json
from ckpt_tool.serde.values import brief, plain


class Change(NamedTuple):
    action: Literal["add", "set", "rename", "drop", "repair", "leave"]
    """`leave` marks a section that may need an upgrade, which only the source can settle."""
    path: str
    reason: str
    old: Json = None
    """For a rename, the old path."""
    new: Json = None
    line: int | None = None
    caveat: str | None = None
    """How the result may still compute something else."""

    @property
    def detail(self) -> str:
        match self.action:
            case "add":
                return f"= {brief(self.new)}"
            case "set":
                return f"{brief(self.old)} → {brief(self.new)}"
            case "rename":
                return f"was {self.old}"
            case "drop":
                return f"was {brief(self.old)}"
        return f"line {self.line}" if self.line else ""

    def __str__(self) -> str:
        text = " ".join(filter(None, (self.action, self.path, self.detail))) + f" ({self.reason})"
        return f"{text}. {self.caveat}" if self.caveat else text

    def to_json(self) -> dict[str, Json]:
        sides = {"from": plain(self.old), "to": plain(self.new)}
        return {"action": self.action, "name": self.path, **sides, "reason": self.reason, "line": self.line}
