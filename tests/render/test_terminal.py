import io
import os

import pytest
from rich.style import Style
from rich.text import Text

from ckpt_tool.render import terminal
from ckpt_tool.render.page import Page


class Screen(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def xterm(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)


def shown(*cells):
    screen = Screen()
    page = Page(screen)
    page.line(*cells)
    page.write()
    return screen.getvalue()


@pytest.mark.parametrize("style", ["bold", "dim", "red", "green", "yellow", "cyan", "bold red"])
def test_a_style_reads_back_as_itself(style):
    (span,) = Text.from_ansi(terminal.styled("fc", style)).spans
    read, meant = span.style, Style.parse(style)
    assert (span.start, span.end) == (0, 2)
    assert (read.bold, read.dim) == (meant.bold, meant.dim)
    assert (read.color and read.color.number) == (meant.color and meant.color.number)


def test_a_styled_line_ends_without_its_padding():
    assert shown(("fc ", "green"), "head", ("  ", "dim")) == "\x1b[32mfc \x1b[0mhead\n"


def test_no_color_keeps_only_the_weight(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    assert shown(("error", "bold red"), (" fc", "green")) == "\x1b[1merror\x1b[0m fc\n"


@pytest.mark.parametrize("name", ["dumb", "unknown"])
def test_a_dumb_terminal_gets_no_escape_codes(name, monkeypatch):
    monkeypatch.setenv("TERM", name)
    assert shown(("error", "bold red")) == "error\n"


def test_windows_gets_the_same_text_and_styles(monkeypatch):
    cells = [("[bold]", "bold red"), " " + "fc." * 50]
    elsewhere = shown(*cells)
    monkeypatch.setattr(terminal.sys, "platform", "win32")
    assert shown(*cells) == elsewhere


@pytest.mark.parametrize(
    ("asked", "measured", "width"),
    [("120", 60, 120), ("", 60, 60), ("wide", 60, 60), ("0", 60, 60), ("-3", 60, 60), ("", 0, 80), ("", None, 80)],
)
def test_the_width_is_as_asked_or_else_as_measured(asked, measured, width, monkeypatch):
    def size():
        if measured is None:
            raise OSError("not a terminal")
        return os.terminal_size((measured, 24))

    monkeypatch.setenv("COLUMNS", asked)
    with monkeypatch.context() as patch:  # pytest measures the terminal too
        patch.setattr(os, "get_terminal_size", size)
        assert terminal.columns() == width
