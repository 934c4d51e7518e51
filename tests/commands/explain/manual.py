"""Makes docs/findings.md from the pages of `ckpt explain`. Run it as a module after changing a page."""

import textwrap
from itertools import groupby
from pathlib import Path

from ckpt_tool.commands.explain.pages import pages

FILE = Path(__file__).resolve().parents[3] / "docs/findings.md"

_OPENING = """\
<!-- Made from ckpt_tool/commands/explain/topics by `python -m tests.commands.explain.manual`. Edit those, not this. -->

# Findings

Each thing that `ckpt` reports has a permanent name. `ckpt explain NAME` shows its section of this page.

An **error** fails Burn's load, makes the model compute wrongly, damages the output, or leaves the fit unknown. A
**warning** loads but is suspect. A **note** only informs. `--allow NAME` lowers a finding to a note, and `--strict`
fails on warnings too. The table gives each finding's usual level.

| Finding | Level | In short |
|---|---|---|"""


def markdown():
    rows = [f"| [`{page.name}`](#{page.name}) | {page.level} | {page.summary} |" for page in pages()]
    blocks = ["\n".join([_OPENING, *rows])]
    for page in pages():
        blocks.append(f"## {page.name}")
        for heading, body in page.sections.items():
            blocks += _blocks(f"**{heading}.** {body}")
    return "\n\n".join(blocks) + "\n"


def _blocks(body):
    for is_code, group in groupby(body.split("\n"), lambda line: line.startswith("  ")):
        lines = [line.strip() for line in group]
        if not is_code:
            yield from (textwrap.fill(line, 120, break_on_hyphens=False) for line in lines)
        elif lines[0].startswith("[["):
            yield "\n".join(["```toml", *lines, "```"])
        else:
            yield "\n".join(["```sh", *lines, "```"])


if __name__ == "__main__":
    FILE.write_text(markdown(), "utf-8")
