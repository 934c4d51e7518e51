"""The page that `ckpt explain` shows for each finding. The words are in `topics/`, one file a topic."""

from functools import cache
from importlib.resources import files

import tomli

from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Level
from ckpt_tool.core.wording import did_you_mean

_TOPICS = ("file", "fit", "values", "configs", "rules")
_HEADINGS = {"means": "What it means", "burn": "What Burn does", "fix": "How to fix it"}


class Page(NamedTuple):
    name: str
    level: Level
    """The usual one. The page says when it differs."""
    summary: str
    sections: dict[str, str]
    """By heading. As in a hint, each line is a paragraph, and one that starts with two spaces is never wrapped."""

    @property
    def text(self) -> str:
        return "\n\n".join(f"{heading}\n{body}" for heading, body in self.sections.items())


@cache
def pages() -> tuple[Page, ...]:
    folder = files("ckpt_tool.commands.explain") / "topics"
    return tuple(
        Page(name, entry["level"], entry["summary"], {title: entry[key].rstrip() for key, title in _HEADINGS.items()})
        for topic in _TOPICS
        for name, entry in tomli.loads((folder / f"{topic}.toml").read_text("utf-8")).items()
    )


def page(name: str) -> Page:
    by_name = {entry.name: entry for entry in pages()}
    if found := by_name.get(name.strip().lower().replace("_", "-")):
        return found
    hint = did_you_mean(name, by_name) or "List them all:\n  ckpt explain"
    raise CkptError(f"there is no finding named {name!r}", hint=hint)
