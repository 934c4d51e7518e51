"""Read a well-formed command line without Typer, whose import takes longer than most commands do.

Anything else goes to Typer, which has the help, the completion and the words for each mistake.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from ckpt_tool.cli.commands import Command, Given
from ckpt_tool.cli.flags import Flag


def parse(command: Command, words: Sequence[str]) -> Given | None:
    """The values as Typer would give them, or None if these words are for Typer to read."""
    try:
        given, arguments = _read_flags(command, iter(words))
    except (KeyError, ValueError, StopIteration):
        return None
    for argument in command.arguments:
        if argument.kind is list:
            given[argument.name], arguments = arguments or None, []
        else:
            given[argument.name] = arguments.pop(0) if arguments else None
    required = [flag.name for flag in command.flags if flag.is_required]
    required += [argument.name for argument in command.arguments if argument.is_required]
    if arguments or any(given[name] is None for name in required):
        return None
    return given


def _read_flags(command: Command, words: Iterator[str]) -> tuple[dict[str, Any], list[str]]:
    by_spelling = {spelling: flag for flag in command.flags for spelling in flag.spellings}
    given = {flag.name: flag.default for flag in command.flags}
    arguments: list[str] = []
    for word in words:
        if word == "--":
            arguments += words
        elif not word.startswith("-"):
            arguments.append(word)
        elif word.startswith("--") and "=" in word:
            spelling, _, text = word.partition("=")
            _store(given, by_spelling[spelling], text)
        elif by_spelling[word].kind is bool:
            given[by_spelling[word].name] = True
        else:
            _store(given, by_spelling[word], next(words))
    return given, arguments


def _store(given: dict[str, Any], flag: Flag, text: str) -> None:
    if flag.kind is bool or (flag.choices and text not in flag.choices):
        raise ValueError(text)
    if flag.kind is list:
        given[flag.name] = [*(given[flag.name] or ()), text]
    else:
        given[flag.name] = flag.kind(text)
