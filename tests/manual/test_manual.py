"""The manual is run, so that it cannot drift from the product.

A page begins in the folder that `starts` prepares. Each `console` block runs there, and must print what it shows; a
line `...` skips any lines. A block with `title="FILE"` is first written to
that file or, if it is a `diff`, made as an edit to it. In an `sh` block, only the flags of `ckpt` are checked.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from ckpt_tool.cli.typer_app import application
from tests.kit import ROOT
from tests.manual import starts

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
COMMANDS = typer.main.get_command(application(None)).commands
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def exchanges(block):
    for exchange in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        command, shown = re.match(r"((?:.*\\\n)*.*)\n((?s:.*))", exchange).groups()
        yield command, shown.rstrip()


def matches(shown, printed):
    lines = (r"(?:.*\n)*?" if line.strip() == "..." else re.escape(line.rstrip()) + r"\n" for line in shown.split("\n"))
    return re.fullmatch("".join(lines), "".join(line.rstrip() + "\n" for line in printed.rstrip().split("\n")))


def write(file, language, block):
    if language != "diff":
        file.write_text(block, "utf-8")
        return
    text = file.read_text("utf-8")
    for old, new in re.findall(r"^-(.*)\n\+(.*)$", block, re.MULTILINE):
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    file.write_text(text, "utf-8")


def run_in(folder, command):
    """As a reader would, with none of the settings of this machine's git or CI."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("GITHUB_", "GIT_"))}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment |= {"COLUMNS": "80", "PYTHONIOENCODING": "utf-8", "GIT_CONFIG_GLOBAL": os.devnull}
    both = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    return subprocess.run(["sh", "-c", command], cwd=folder, env=environment, **both)


def test_output_that_differs_from_the_manual_is_noticed():
    assert matches("a\n...\nd", "a\nb\nc\nd\n")
    assert not matches("a\n...\nd", "a\nb\nc\n")
    assert not matches("a", "a\nb\n")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```console" in page.read_text("utf-8")], ids=lambda page: page.stem
)
def test_each_command_prints_what_the_page_shows(page, tmp_path):
    folder = tmp_path / "project"
    starts.prepare(page.stem, folder)
    for language, title, block in BLOCK.findall(page.read_text("utf-8")):
        if title:
            write(folder / title, language, block)
        if language != "console":
            continue
        for command, shown in exchanges(block):
            done = run_in(folder, command)
            transcript = f"$ {command}\n{done.stdout}"
            if shown:
                assert matches(shown, done.stdout), transcript
            else:
                # A diff that finds the rules has found a difference.
                assert done.returncode == (1 if command.startswith("ckpt diff") else 0), transcript


@each_page
def test_each_flag_that_a_page_uses_exists(page):
    for _, _, block in BLOCK.findall(page.read_text("utf-8")):
        for line in re.findall(r"^\s*(?:\$ )?ckpt ([a-z].*)", block.replace("\\\n", " "), re.MULTILINE):
            name, *words = shlex.split(re.split(r" [|>&#]| -- ", line)[0])  # after ` -- ` they are cargo's
            assert name in COMMANDS, line
            flags = {flag for parameter in COMMANDS[name].params for flag in parameter.opts} | {"--help"}
            assert {word.partition("=")[0] for word in words if re.match(r"--?[a-z]", word)} <= flags, line


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@each_page
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_reference_names_every_flag():
    reference = (ROOT / "docs/commands.md").read_text("utf-8")
    flags = [parameter.opts for command in COMMANDS.values() for parameter in command.params]
    assert [names for names in flags if names[0][0] == "-" and not any(name in reference for name in names)] == []
