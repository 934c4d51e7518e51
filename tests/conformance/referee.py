"""Builds the Rust crates in this folder and talks to them."""

import json
import os
import shutil
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
MARK = "reply: "
USUAL_SERIES = "0.18 0.19 0.21 0.22 0.23"


def is_requested(series):
    """Whether to build this series. SERIES lists more of them, or says `all`."""
    requested = f"{USUAL_SERIES} {os.environ.get('SERIES', '')}".split()
    return series in requested or "all" in requested


def target_folder():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("CARGO_TARGET_DIR") or cache / "ckpt-tool" / "target").resolve()


def build(release, binary, *flags, **environment):
    """Build one program of the crate for this Burn release, and return its path."""
    return build_crate(HERE / f"burn-{release}", binary, *flags, **environment)


def build_crate(crate, binary, *flags, **environment):
    """Build one program of the crate in this folder, and return its path."""
    if not shutil.which("cargo"):
        raise RuntimeError("The conformance tests run real Burn and need cargo. Install Rust with rustup.")
    done = subprocess.run(
        ["cargo", "build", "--locked", "--quiet", "--bin", binary, *flags],
        cwd=crate,
        env=os.environ | environment | {"CARGO_TARGET_DIR": str(target_folder())},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"cargo could not build {binary} in {crate}:\n{done.stderr}")
    return target_folder() / "debug" / binary


def run_rust(source, folder, release="0.22"):
    """Compile a whole program against this Burn, run it in `folder`, and return what it printed."""
    path = folder / "snippet.rs"
    path.write_text(source)
    program = build(release, "snippet", "--features", "snippet", SNIPPET=str(path))
    return subprocess.run([program], cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout


class CrashError(RuntimeError):
    """Burn took its process down."""


class Burn:
    """One release of real Burn. Call it with an operation of its crate's main.rs and that operation's arguments."""

    def __init__(self, release):
        self.program = build(release, f"referee-{release.removeprefix('0.')}")
        self.start()

    def start(self):
        self.process = subprocess.Popen(
            [self.program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # panics are expected, and their messages come back in the replies
            env=os.environ | {"RUST_BACKTRACE": "0"},
            text=True,
        )

    def __call__(self, op, **arguments):
        print(json.dumps({"op": op, **arguments}, default=str), file=self.process.stdin, flush=True)
        for line in self.process.stdout:
            if line.startswith(MARK):
                reply = json.loads(line.removeprefix(MARK))
                if isinstance(reply, dict) and "failed" in reply:
                    raise RuntimeError(f"Burn panicked in {op} {arguments}: {reply['failed']}")
                return reply
        raise CrashError(f"Burn exited with {self.restart()} in {op} {arguments}")

    def restart(self):
        """Go on in a new process, and return the old one's exit status."""
        old = self.process
        old.communicate()
        self.start()
        return old.returncode

    def read(self, **arguments):
        """The tensors that a load leaves in the model, or None if Burn refuses the file in any way."""
        try:
            reply = self("read", **arguments)
        except CrashError:  # 0.20 does on a dtype that NdArray lacks, and bincode on a length that it misreads
            return None
        if reply["outcome"] == "panic":
            self.restart()  # or 0.21 aborts at the next request
        return reply["tensors"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate()
