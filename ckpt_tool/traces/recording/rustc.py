"""Compiles one of the user's crates from a wrapped copy of its source. Cargo runs this, through runtime/shim.rs.

Cargo itself sees only the user's own folder, manifests and files. So paths, features, the lock file and the cache all
work as they always do, and the copy exists only while rustc reads it.

Wrapping never breaks a crate that builds: a change that rustc refuses gives way to a plainer one, and then to none.
"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ckpt_tool.core.finding import Place
from ckpt_tool.traces.recording.calls import OUT_DIR_VARIABLE, SKIPPED_VARIABLE, call_changes
from ckpt_tool.traces.recording.handover import RUNTIME, VERSION_VARIABLE, Plan, plan_from_environment
from ckpt_tool.traces.recording.invocation import Invocation, Outcome
from ckpt_tool.traces.recording.rewriting import RewrittenFile, parse
from ckpt_tool.traces.recording.structs import struct_changes
from ckpt_tool.traces.trace import Skipped

_MOST_ROUNDS = 12
"""rustc reports borrowing errors only once the types are right, and a call has three attempts."""


class _CannotWrapError(Exception):
    """The crate is to be compiled as it is, for this reason."""


def main(words: list[str]) -> int:
    plan, invocation = plan_from_environment(), Invocation(words)
    is_users = os.path.realpath(os.environ.get("CARGO_MANIFEST_DIR", "")) in plan.packages
    if not is_users or not invocation.burn or invocation.runs_while_building:
        return invocation.run_unchanged()
    workshop = invocation.out_dir / f"ckpt-trace-{invocation.unit}"
    shutil.rmtree(workshop, ignore_errors=True)
    workshop.mkdir(parents=True)
    try:
        return _compile(invocation, plan, workshop)
    finally:
        shutil.rmtree(workshop, ignore_errors=True)


def _compile(invocation: Invocation, plan: Plan, workshop: Path) -> int:
    sources = invocation.list_sources(workshop)
    if sources is None:
        return invocation.run_unchanged()  # it does not build, and rustc says why
    try:
        outcome, skipped = _compile_wrapped(invocation, sources, plan, workshop)
    except _CannotWrapError as error:
        skipped = [Skipped(_shown(invocation.root, plan), None, str(error))]
        status = invocation.run_unchanged()
    else:
        sys.stderr.buffer.write(outcome.stderr)  # cargo waits to hear of each file that was made
        status = 0
    if status == 0:
        _tell(plan, skipped)
        # Cargo is to watch the user's files, not the copy.
        watched = (workshop / "sources.d").read_bytes()
        version = f"\n# env-dep:{VERSION_VARIABLE}={os.environ[VERSION_VARIABLE]}\n"
        (invocation.out_dir / f"{invocation.unit}.d").write_bytes(watched + version.encode())
    return status


def _compile_wrapped(
    invocation: Invocation, sources: list[str], plan: Plan, workshop: Path
) -> tuple[Outcome, list[Skipped]]:
    try:
        runtime = _runtime(invocation, workshop)
        copy = _Copy(sources, workshop, plan)
        return copy.compile(invocation, runtime), copy.skipped()
    except (OSError, RecursionError) as error:  # a path too long to copy, or an expression too deep to read
        raise _CannotWrapError(f"this crate could not be wrapped: {error}") from None


class _Copy:
    """The files that rustc reads for one crate, each under its whole path, so that `../` leads where it did."""

    def __init__(self, sources: list[str], workshop: Path, plan: Plan) -> None:
        self.workshop = workshop
        self.plan = plan
        texts = {path: Path(path).read_bytes() for path in sources if path.endswith(".rs")}
        trees = {path: parse(text) for path, text in texts.items()}
        changes = {path: list(call_changes(trees[path], text, _shown(path, plan))) for path, text in texts.items()}
        for path, change in struct_changes(trees):
            changes[path].append(change)
        self.files = {path: RewrittenFile(text, changes[path]) for path, text in texts.items()}
        for path in sources:
            os.makedirs(os.path.dirname(self.copy_of(path)), exist_ok=True)
            if path not in texts and os.path.isfile(path):
                _link_or_copy(path, self.copy_of(path))

    def copy_of(self, path: str) -> str:
        _, whole = os.path.splitdrive(os.path.join(os.getcwd(), path))
        return f"{self.workshop}{whole}"

    def skipped(self) -> list[Skipped]:
        losses = ((path, *loss) for path, file in self.files.items() for loss in file.losses())
        return [Skipped(_shown(path, self.plan), line, reason) for path, line, reason in losses]

    def compile(self, invocation: Invocation, runtime: Path) -> Outcome:
        for attempt in range(_MOST_ROUNDS):
            outcome = self._compile_once(invocation, runtime)
            if outcome.succeeded:
                return outcome
            if attempt == 0 and not invocation.builds_unchanged(self.workshop):
                break
            refused = {change for error in outcome.errors() if (change := self._change_behind(error))}
            if not refused:
                break
            for file, number in refused:
                file.give_way(number)
        raise _CannotWrapError("this crate could not be wrapped")

    def _compile_once(self, invocation: Invocation, runtime: Path) -> Outcome:
        for path, file in self.files.items():
            Path(self.copy_of(path)).write_bytes(file.text())
        flags = ["--extern", f"ckpt_trace={runtime}"]
        # Panics and `file!()` name the user's own files. Of the prefixes that fit, rustc takes the last.
        flags += [f"--remap-path-prefix={self.workshop}={Path.cwd().anchor}"]
        flags += [f"--remap-path-prefix={self.copy_of('')}="]
        variables = {
            SKIPPED_VARIABLE: _events(self.skipped()),
            OUT_DIR_VARIABLE: self.copy_of(os.environ.get("OUT_DIR", "")),
        }
        return invocation.run_on(self.copy_of(invocation.root), flags, variables)

    def _change_behind(self, error: dict[str, Any]) -> tuple[RewrittenFile, int] | None:
        by_path = {os.path.abspath(path): file for path, file in self.files.items()}
        for span in _spans(error):
            file = by_path.get(os.path.abspath(span["file_name"]))
            number = file.change_at(span["byte_start"], span["byte_end"]) if file else None
            if file and number is not None:
                return file, number
        return None


def _spans(error: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Where an error points, the main place first. A place inside a macro leads on to where that is used."""
    for span in sorted(error["spans"], key=lambda span: not span["is_primary"]):
        while span:
            yield span
            span = (span.get("expansion") or {}).get("span")
    for note in error["children"]:
        yield from _spans(note)


def _runtime(invocation: Invocation, workshop: Path) -> Path:
    """Build runtime/lib.rs against this crate's Burn, once. It is optimised whatever the user's profile."""
    burn = invocation.burn
    assert burn
    suffix = f"-{os.environ[VERSION_VARIABLE]}{burn.stem.rpartition('-')[2]}"
    library = burn.with_name(f"libckpt_trace{suffix}.rlib")  # every crate that finds Burn then finds this too
    # Cargo starts on a library as soon as Burn's metadata is written, before Burn's own .rlib.
    if library.exists() and library.stat().st_mtime >= burn.with_suffix(".rmeta").stat().st_mtime:
        return library
    flags = [str(RUNTIME / "lib.rs"), "--crate-name=ckpt_trace", "--crate-type=rlib", "--edition=2021"]
    flags += ["-Copt-level=2", f"-Cmetadata={suffix}", f"-Cextra-filename={suffix}", f"--out-dir={workshop}"]
    flags += ["--extern", f"burn={burn}", *invocation.linking_flags()]
    if burn.name.startswith("libburn-"):
        flags.append("--cfg=nn")
    # Trying both is surer than a version number, which says little of a pre-release or a fork.
    for variant in ([], ["--cfg=backend_generic"]):
        # Two crates may build it at once. From one folder, they build the very same library.
        words = [invocation.compiler, *flags, *variant]
        done = subprocess.run(words, cwd=burn.parent, capture_output=True, close_fds=False)
        if done.returncode == 0:
            os.replace(workshop / library.name, library)
            return library
    raise _CannotWrapError("this crate's Burn cannot be traced: that takes 0.19 or later")


def _link_or_copy(path: str, copy: str) -> None:
    """An included file may be a model's weights."""
    if os.path.lexists(copy):
        return
    try:
        os.symlink(os.path.abspath(path), copy)
    except OSError:
        shutil.copyfile(path, copy)


def _shown(path: str, plan: Plan) -> str:
    try:
        return Path(os.path.relpath(path, plan.folder)).as_posix()
    except ValueError:  # another drive
        return path


def _events(skipped: list[Skipped]) -> str:
    return "\n".join(json.dumps({"event": "skipped", **call._asdict()}) for call in skipped)


def _tell(plan: Plan, skipped: list[Skipped]) -> None:
    """Next time cargo may have nothing to compile. It repeats the warnings then, and the program the events."""
    for call in skipped:
        text = f"ckpt trace: {Place(call.file, call.line)}: {call.reason}"
        warning = {"level": "warning", "message": text, "rendered": f"warning: {text}\n", "spans": [], "children": []}
        sys.stderr.buffer.write(json.dumps(warning).encode() + b"\n")
    if skipped:
        with open(os.path.join(plan.spool, "events"), "a", encoding="utf-8") as file:
            file.write(_events(skipped) + "\n")
