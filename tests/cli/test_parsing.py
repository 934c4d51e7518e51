"""The quick parser gives what Typer gives, and keeps Typer's import out of an ordinary run."""

import random
import subprocess
import sys

import pytest
import typer

from ckpt_tool.cli.commands import COMMANDS
from ckpt_tool.cli.parsing import parse
from ckpt_tool.cli.typer_app import application
from tests.kit import NET, run

VALUES = ["a", "b=c", "-x", "--", "", "3", "json", "pytorch", "store", "--all"]


@pytest.mark.parametrize("name", COMMANDS)
def test_it_agrees_with_typer(name):
    command, dice, seen = COMMANDS[name], random.Random(name), []
    group = typer.main.get_command(application(lambda _, given: seen.append(given) or 0))
    for _ in range(400):
        pieces = [[dice.choice(VALUES)] for _ in range(dice.randrange(3))]
        pieces += [["-o", "out"]] if name in ("remap", "trace") else []
        for flag in dice.choices(command.flags, k=dice.randrange(3)):
            spelling, value = dice.choice(flag.spellings), dice.choice(VALUES)
            pieces.append(dice.choice([[spelling], [spelling, value], [f"{spelling}={value}"]]))
        dice.shuffle(pieces)
        words = [word for piece in pieces for word in piece]
        if (given := parse(command, words)) is not None:
            group.main([name, *words], "ckpt", standalone_mode=False)
            assert given == seen[-1], words
    assert len(seen) > 10


def test_what_it_does_not_read_is_left_to_typer(tmp_path):
    run("remap", NET, f"-o{tmp_path}/joined.bpk")
    assert (tmp_path / "joined.bpk").exists()
    assert "--values" in run("inspect", NET, "--valeus", exits=2).said


def test_an_ordinary_run_does_not_import_typer():
    program = f"import sys; from ckpt_tool.cli import run; run(['check', {str(NET)!r}]); exit('typer' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 0
