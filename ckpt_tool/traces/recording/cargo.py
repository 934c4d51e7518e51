"""Run the user's own cargo command with their crates wrapped, and write what their program did as a trace."""

import hashlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ckpt_tool.core.errors import CkptError, from_os_error
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Place
from ckpt_tool.core.wording import command
from ckpt_tool.storage.stores import LocalFile
from ckpt_tool.storage.system import unwinding_on_termination
from ckpt_tool.traces.recording.builder import Bounds, TraceBuilder, may_replace
from ckpt_tool.traces.recording.handover import MARK, RUNTIME, UNDER_WAY, Plan
from ckpt_tool.traces.recording.spool import read_spool
from ckpt_tool.traces.recording.workspace import Cargo, Workspace, lock_file_kept, open_workspace
from ckpt_tool.traces.trace import Trace

_STDERR = 2


class Recording(NamedTuple):
    trace: Trace
    status: int
    """Cargo's exit code."""


def record_cargo(
    crate: str, out: str, arguments: Sequence[str], bounds: Bounds, *, force: bool, keep_stdout_clear: bool
) -> Recording:
    """Run `cargo ARGUMENTS` in the folder `crate`. Its output, and the program's, pass straight through."""
    toolchain = tuple(word for word in arguments[:1] if word.startswith("+"))
    arguments = list(arguments[len(toolchain) :]) or ["run"]
    _require_runnable(arguments, crate, out)
    bounds = bounds.checked()
    force = may_replace(out, force)
    cargo = Cargo(_crate_folder(crate), toolchain)
    workspace = open_workspace(cargo)
    with unwinding_on_termination(), tempfile.TemporaryDirectory(prefix="ckpt-trace-") as spool:
        plan = Plan(os.path.realpath(cargo.folder), list(workspace.packages), spool)
        environment = _environment(cargo, plan, bounds) | _build_folders(workspace, arguments)
        words = cargo.command(arguments[0], *_marking_flags(workspace), *arguments[1:])
        with lock_file_kept(workspace, Path(spool, UNDER_WAY)):
            status = _run(words, cargo.folder, environment, _STDERR if keep_stdout_clear else None)
        builder = read_spool(Path(spool))
        if not builder.calls and status == -signal.SIGINT:
            raise KeyboardInterrupt  # there is no failure to explain
        if not builder.calls:
            raise _nothing_recorded(builder, status, bounds)
        data = LocalFile(os.path.join(spool, "data"))
        try:
            return Recording(builder.write(data, out, force=force), status)
        finally:
            data.close()


def _cargos_own(arguments: list[str]) -> list[str]:
    """The names of the flags before any `--`, after which they are the program's."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return [word.partition("=")[0] for word in arguments[:end]]


def _require_runnable(arguments: list[str], crate: str, out: str) -> None:
    if arguments[0] not in ("run", "r", "test", "t"):
        example = command("ckpt", "trace", crate, "-o", out, "--", "run")
        message = f"cargo's arguments must begin with run or test, not {arguments[0]!r}"
        raise CkptError(message, hint=f"Write what you would type after `cargo`:\n{example}")
    if "--manifest-path" in _cargos_own(arguments):
        raise CkptError("--manifest-path cannot be passed on", hint="Name that manifest's folder as CRATE instead.")


def _crate_folder(crate: str) -> Path:
    path = Path(crate)
    if path.name == "Cargo.toml" and path.is_file():
        return path.parent
    if not path.is_dir():
        hint = "Name the folder in which you run cargo."
        raise CkptError("this is not a folder", hint=hint, place=Place(crate))
    return path


def _marking_flags(workspace: Workspace) -> list[str]:
    """Every other profile inherits from these two."""
    return [
        f"--config=profile.{profile}.package.{json.dumps(name, ensure_ascii=False)}.{MARK}"
        for profile in ("dev", "release")
        for name in workspace.packages.values()
    ]


def _environment(cargo: Cargo, plan: Plan, bounds: Bounds) -> dict[str, str]:
    environment = {"RUST_TEST_THREADS": "1", **os.environ, **plan.as_environment()}  # tests in a fixed order
    if users_wrapper := os.environ.get("RUSTC_WRAPPER"):
        environment["CKPT_TRACE_USER_WRAPPER"] = users_wrapper
    return environment | {
        "RUSTC_WRAPPER": str(_shim(cargo)),
        "CKPT_TRACE_PYTHON": sys.executable,
        "CKPT_TRACE_IMPORT_FROM": str(RUNTIME.parents[3]),
        "CKPT_TRACE_MARK": MARK,
        "CKPT_TRACE_CALLS": str(bounds.calls),
        "CKPT_TRACE_MAX_SIZE": str(bounds.max_bytes),
    }


def _cache_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or Path.home() / ".cache"
    return Path(base).absolute() / "ckpt-tool" / "trace"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def _shim(cargo: Cargo) -> Path:
    """Cargo needs a real program as its compiler wrapper, so one is compiled, once."""
    suffix = ".exe" if os.name == "nt" else ""
    program = _cache_folder() / f"shim-{_digest((RUNTIME / 'shim.rs').read_bytes())}{suffix}"
    if program.exists():
        return program
    try:
        program.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=program.parent) as folder:
            built = Path(folder) / program.name
            compiler = [os.environ.get("RUSTC", "rustc"), *cargo.toolchain]
            flags = [str(RUNTIME / "shim.rs"), "--edition=2021", "-Cstrip=symbols", "-o", str(built)]
            if subprocess.run([*compiler, *flags], cwd=cargo.folder).returncode:
                raise CkptError("rustc cannot build a program here", hint="Its own message is above.")
            os.replace(built, program)
    except OSError as error:
        raise from_os_error(str(error.filename or program), "use", error) from None
    return program


def _build_folders(workspace: Workspace, arguments: list[str]) -> dict[str, str]:
    """Use the user's cache, but keep the wrapped program out of the place where theirs is."""
    if "--target-dir" in _cargos_own(arguments):
        return {}
    cache = workspace.build_folder
    if not cache.exists() and cache.is_relative_to(workspace.root):
        # Never built: there is no cache to reuse, and none is left in the project.
        cache = _cache_folder() / _digest(os.fsencode(workspace.root))
    if not workspace.has_own_build_folder:
        return {"CARGO_TARGET_DIR": str(cache)}
    return {"CARGO_BUILD_BUILD_DIR": str(cache), "CARGO_TARGET_DIR": str(cache / "ckpt-trace")}


def _run(words: list[str], folder: Path, environment: dict[str, str], stdout: int | None) -> int:
    with subprocess.Popen(words, cwd=folder, env=environment, stdout=stdout) as process:
        try:
            return process.wait()
        except KeyboardInterrupt:
            # Ctrl-C is how a server or a training run is ended. It reached the program too, and its calls are kept.
            return process.wait()
        finally:
            process.terminate()


def _nothing_recorded(builder: TraceBuilder, status: int, bounds: Bounds) -> CkptError:
    if builder.is_full:
        message = f"the model's input alone is over the cap of {bounds.max_mib:g} MiB"
        return CkptError(message, hint="Use a smaller input, or raise --max-mib.")
    if status:
        message = f"cargo failed with exit code {status} before any module was called"
        return CkptError(message, hint="Its own message is above. Fix that, and trace again.")
    hints = ["Run a program or a test that calls a module's `forward`, in a crate of this project."]
    hints += [f"  {Place(call.file, call.line)}: {call.reason}" for call in dict.fromkeys(builder.skipped)]
    return CkptError("no module was called, so there is no trace", hint="\n".join(hints))
