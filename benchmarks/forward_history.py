"""Replays the history of Burn projects, and prints what `forward-changed` says of each commit.

    python -m benchmarks.forward_history REPOSITORY...

A commit counts if it edits a file that has a `fn forward`. Each model that its crate has before and after is compared,
as if a manifest had been made just before. Whether an alarm is true is for the reader to judge, from the commit.
"""

import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Finding
from ckpt_tool.rust.interpreter.session import reading
from ckpt_tool.rust.model import roots
from ckpt_tool.rust.opening import open_session
from ckpt_tool.weights.findings.forward import with_forward_changes
from ckpt_tool.weights.models import load_model
from ckpt_tool.weights.options import ModelOptions
from ckpt_tool.weights.request import Crate


def git(repository: str, *words: str) -> bytes:
    return subprocess.run(["git", "-C", repository, *words], capture_output=True, check=False).stdout


def edits(repository: str) -> Iterator[tuple[str, list[PurePosixPath]]]:
    """Each commit that counts, oldest first, with the files that make it count."""
    for commit in git(repository, "rev-list", "--no-merges", "--reverse", "HEAD").decode().split()[1:]:
        listed = git(repository, "diff", "--name-only", "--diff-filter=M", f"{commit}^", commit, "--", "*.rs")
        files = listed.decode().splitlines()
        if found := [file for file in files if b"fn forward" in git(repository, "show", f"{commit}^:{file}")]:
            yield commit, [PurePosixPath(file) for file in found]


def check_out(repository: str, commit: str, folder: Path) -> None:
    archive = git(repository, "archive", commit, "--", ":(glob)**/*.rs", ":(glob)**/Cargo.*")
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)


def models_in(crate: Path) -> set[str]:
    try:
        with reading(str(crate)):
            session = open_session(str(crate))
            return {roots.spelt(session, root) for root in roots.outermost(session)}
    except CkptError:
        return set()


def alarms(before: Path, after: Path, name: str) -> list[Finding] | None:
    """None if there is nothing to compare."""
    options = ModelOptions(module=name)
    try:
        weights = load_model(Crate(str(before), options))
        trained = load_model(Crate(str(before), options), weights)
        model = load_model(Crate(str(after), options), trained)
    except CkptError:
        return None
    return with_forward_changes([], trained, model)[0] if trained.forward else None


def replay(repository: str, commit: str, files: list[PurePosixPath], scratch: Path) -> list[Finding] | None:
    before, after = scratch / "before", scratch / "after"
    check_out(repository, f"{commit}^", before)
    check_out(repository, commit, after)
    crates = {next((up for up in file.parents if (before / up / "Cargo.toml").exists()), file) for file in files}
    compared = []
    for crate in sorted(crates):
        for name in sorted(models_in(before / crate) & models_in(after / crate)):
            compared.append(alarms(before / crate, after / crate, name))
    if all(findings is None for findings in compared):
        return None
    return [found for findings in compared for found in findings or ()]


def main(repositories: list[str]) -> None:
    for repository in repositories:
        counts: Counter[str] = Counter()
        for commit, files in edits(repository):
            with tempfile.TemporaryDirectory() as scratch:
                findings = replay(repository, commit, files, Path(scratch))
            if findings is None:
                counts["with no model to compare"] += 1
                continue
            counts["with an alarm" if findings else "quiet"] += 1
            for message in dict.fromkeys(found.message for found in findings):
                print(f"  {commit[:8]} {message}", flush=True)
        print(f"{repository}: {', '.join(f'{count} {kind}' for kind, count in counts.items())}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
