"""The rustc command that cargo wrote for one crate, and the variations of it that wrapping needs."""

import json
import os
import re
import subprocess
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from ckpt_tool.core.fields import NamedTuple


class Outcome(NamedTuple):
    succeeded: bool
    stderr: bytes

    def errors(self) -> list[dict[str, Any]]:
        messages = []
        for line in self.stderr.splitlines():
            with suppress(ValueError):
                messages.append(json.loads(line))
        return [message for message in messages if isinstance(message, dict) and message.get("level") == "error"]


class Invocation:
    def __init__(self, words: list[str]) -> None:
        self.words = words
        self.compiler = words[0]

    def _values(self, flag: str) -> list[str]:
        return [value for word, value in pairwise(self.words) if word == flag]

    @property
    def root(self) -> str:
        """The crate's main file."""
        return next(word for word in self.words[3:] if not word.startswith("-") and os.path.isfile(word))

    @property
    def out_dir(self) -> Path:
        return Path(self._values("--out-dir")[0])

    @property
    def unit(self) -> str:
        """The crate's name with cargo's hash, as its files have it."""
        settings = dict(value.partition("=")[::2] for value in self._values("-C"))
        return self._values("--crate-name")[0] + settings.get("extra-filename", "")

    @property
    def runs_while_building(self) -> bool:
        is_build_script = self._values("--crate-name")[0].startswith("build_script_")
        return is_build_script or "proc-macro" in self._values("--crate-type")

    @property
    def burn(self) -> Path | None:
        """Burn's library, under whatever name the crate knows it."""
        libraries = [Path(value.partition("=")[2]) for value in self._values("--extern")]
        for prefix in ("libburn-", "libburn_core-"):
            for library in libraries:
                if library.name.startswith(prefix):
                    return library
        return None

    def linking_flags(self) -> list[str]:
        """What another library needs, to be linked with this crate."""
        return [word for flag in ("-L", "--target") for value in self._values(flag) for word in (flag, value)]

    def run_unchanged(self) -> int:
        return subprocess.run(self.words, close_fds=False).returncode  # open files are cargo's job server

    def run_on(self, root: str, flags: list[str], variables: dict[str, str]) -> Outcome:
        """Compile another main file. Lints are off, since the user did not write all of it."""
        words = list(self.words)
        words[words.index(self.root, 3)] = root
        if not self._values("--cap-lints"):
            words += ["--cap-lints", "allow"]
        return _run([*words, *flags], variables)

    def list_sources(self, folder: Path) -> list[str] | None:
        """The files that rustc reads for the crate, also left in `folder`/sources.d. None if it cannot tell."""
        listing = folder / "sources.d"
        if not self._run_aside(f"dep-info={listing}", folder).succeeded:
            return None
        # After the rules, each source has a line of its own that ends with a colon.
        lines = os.fsdecode(listing.read_bytes()).splitlines()
        return [re.sub(r"\\ ", " ", line[:-1]) for line in lines if line.endswith(":") and not line.startswith("#")]

    def builds_unchanged(self, folder: Path) -> bool:
        return self._run_aside("metadata", folder).succeeded

    def _run_aside(self, emit: str, folder: Path) -> Outcome:
        """Run rustc for a lesser result, which touches neither cargo's files nor the incremental cache."""
        words: list[str] = []
        for word in self.words:
            if word.startswith("incremental="):
                words.pop()
            elif word.startswith("--emit="):
                words.append(f"--emit={emit}")
            elif words[-1:] == ["--out-dir"]:
                words.append(str(folder))
            else:
                words.append(word)
        return _run(words, {})


def _run(words: list[str], variables: dict[str, str]) -> Outcome:
    done = subprocess.run(words, env=os.environ | variables, stderr=subprocess.PIPE, close_fds=False)
    return Outcome(done.returncode == 0, done.stderr)
