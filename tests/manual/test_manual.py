"""The manual is run, so that it cannot drift from the product.

Each `console` block runs in a scratch copy of fixtures/, and must print what it shows; a line `...` skips any lines.
A block with `title="FILE"` is first written to that file. In an `sh` block, only the flags of `ckpt` are checked.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from ckpt_tool.cli.typer_app import application
from tests.kit import FIXTURES, ROOT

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


def test_output_that_differs_from_the_manual_is_noticed():
    assert matches("a\n...\nd", "a\nb\nc\nd\n")
    assert not matches("a\n...\nd", "a\nb\nc\n")
    assert not matches("a", "a\nb\n")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```console" in page.read_text("utf-8")], ids=lambda page: page.stem
)
def test_each_command_prints_what_the_page_shows(page, tmp_path):
    shutil.copytree(FIXTURES, tmp_path / "fixtures")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GITHUB_")}
    environment |= {"PATH": path, "COLUMNS": "80", "PYTHONIOENCODING": "utf-8"}
    folder = tmp_path
    for language, title, block in BLOCK.findall(page.read_text("utf-8")):
        if title:
            (folder / title).parent.mkdir(parents=True, exist_ok=True)
            (folder / title).write_text(block, "utf-8")
        for command, shown in exchanges(block) if language == "console" else ():
            if re.fullmatch(r"cd \S+", command):
                folder = (folder / command[3:]).resolve(strict=True)
                continue
            done = subprocess.run(
                ["sh", "-c", command], cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
            )
            printed = done.stdout.decode()
            highest = 1 if command.startswith("ckpt") else 0
            assert matches(shown, printed) if shown else done.returncode <= highest, f"$ {command}\n{printed}"


@each_page
def test_each_flag_that_a_page_uses_exists(page):
    for _, _, block in BLOCK.findall(page.read_text("utf-8")):
        for line in re.findall(r"^\s*(?:\$ )?ckpt ([a-z].*)", block.replace("\\\n", " "), re.MULTILINE):
            name, *words = shlex.split(re.split(r" [|>&#]| -- ", line)[0])  # after ` -- ` they are cargo's
            assert name in COMMANDS, line
            flags = {flag for parameter in COMMANDS[name].params for flag in parameter.opts} | {"--help"}
            assert {word.partition("=")[0] for word in words if re.match(r"--?[a-z]", word)} <= flags, line


@each_page
def test_each_link_leads_somewhere(page):
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", BLOCK.sub("", page.read_text("utf-8"))):
        assert (page.parent / target).exists(), target


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_reference_names_every_flag():
    reference = (ROOT / "docs/commands.md").read_text("utf-8")
    flags = [parameter.opts for command in COMMANDS.values() for parameter in command.params]
    assert [names for names in flags if names[0][0] == "-" and not any(name in reference for name in names)] == []
