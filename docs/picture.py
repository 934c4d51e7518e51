"""Draw docs/diff.svg from what `ckpt diff` prints on a terminal. `make picture` runs it."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.text import Text

DOCS = Path(__file__).resolve().parent
ARGUMENTS = ["diff", "model.bpk", "."]


def coloured_output(folder: str) -> str:
    ours, theirs = os.openpty()
    environment = os.environ | {"TERM": "xterm-256color", "COLUMNS": "80"}
    subprocess.run([sys.executable, "-m", "ckpt_tool", *ARGUMENTS], cwd=folder, stdout=theirs, env=environment)
    return os.read(ours, 65536).decode().replace("\r", "").rstrip()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(DOCS / "examples/reviews", folder, dirs_exist_ok=True)
        model = Path(folder, "src/model.rs")
        model.write_text(model.read_text("utf-8").replace("fc", "head"), "utf-8")
        output = coloured_output(folder)
    console = Console(record=True, width=80)
    console.print(Text(f"$ ckpt {' '.join(ARGUMENTS)}", "bold"), Text.from_ansi(output), sep="\n")
    picture = console.export_svg(title="", unique_id="ckpt")
    without_web_fonts = re.sub(r"\s*@font-face \{.*?\}", "", picture, flags=re.DOTALL)
    (DOCS / "diff.svg").write_text(without_web_fonts, "utf-8")


if __name__ == "__main__":
    main()
