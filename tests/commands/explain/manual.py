"""Makes docs/findings.md from the pages of `ckpt explain`. Run it as a module after changing a page."""

from pathlib import Path

from ckpt_tool.commands.explain.pages import pages

FILE = Path(__file__).resolve().parents[3] / "docs/findings.md"

_OPENING = """\
<!-- Made from ckpt_tool/commands/explain/topics by `python -m tests.commands.explain.manual`. Edit those, not this. -->

# Findings

Each thing that `ckpt` reports has a permanent name. `ckpt explain NAME` says what it means, what Burn does, and how to
fix it; those [pages](../ckpt_tool/commands/explain/topics) can be read here too.

An **error** fails Burn's load, makes the model compute wrongly, damages the output, or leaves the fit unknown. A
**warning** loads but is suspect. A **note** only informs. `--allow NAME` lowers a finding to a note, and `--strict`
fails on warnings too.

| Finding | Usual level | In short |
|---|---|---|"""


def markdown():
    rows = [f"| `{page.name}` | {page.level} | {page.summary} |" for page in pages()]
    return "\n".join([_OPENING, *rows]) + "\n"


if __name__ == "__main__":
    FILE.write_text(markdown(), "utf-8")
