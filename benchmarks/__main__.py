"""Times ckpt beside its peers, and prints the tables of docs/benchmarks.md. Exits with 1 if a limit is missed."""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import growth, jobs, rules, workspace
from benchmarks.inputs import Inputs
from benchmarks.tables import Row, line, markdown
from benchmarks.timing import HERE, NotMeasuredError

GROUPS = {
    "inspect": jobs.inspect,
    "rename": jobs.rename,
    "upgrade": jobs.upgrade,
    "cast": jobs.cast,
    "transpose": jobs.transpose,
    "lora": rules.lora,
    "fp8": rules.fp8,
    "many-rules": rules.many_rules,
    "many-tensors": rules.many_tensors,
    "diff-values": jobs.diff_values,
    "check-values": jobs.check_values,
    "python-peers": jobs.python_peers,
    "burn-peer": jobs.burn_peer,
    "warm-build": jobs.warm_build,
    "workspace": workspace.check_in_workspace,
    "trace": jobs.trace,
    "cold-build": jobs.cold_build,
    "growth-tensors": growth.by_tensors,
    "growth-crate": growth.by_crate,
    "growth-bytes": growth.by_bytes,
}
NAMES = [*GROUPS, "suggestions"]
SLOW = ("cold-build", "growth-bytes")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    about = f"{', '.join(NAMES)}, or all. The default leaves out {' and '.join(SLOW)}"
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=about)
    parser.add_argument("--mib", type=int, default=2048, help="the size of the checkpoint (default: %(default)s)")
    parser.add_argument("--turns", type=int, default=5, help="timed runs of each command (default: %(default)s)")
    parser.add_argument("--folder", default="/var/tmp", help="a place on a real disk (default: %(default)s)")
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - {*NAMES, "all"}:
        parser.error(f"no group is called {', '.join(sorted(unknown))}; choose from {about}")
    if arguments.mib < 32 or arguments.turns < 1 or not os.path.isdir(arguments.folder):
        parser.error("--mib must be at least 32, --turns at least 1, and --folder must exist")
    chosen = NAMES if "all" in arguments.groups else arguments.groups or set(NAMES) - set(SLOW)
    arguments.groups = [name for name in NAMES if name in chosen]
    return arguments


def suggestions() -> str:
    command = [sys.executable, "-m", "benchmarks.suggestions"]
    done = subprocess.run(command, cwd=HERE.parent, stdout=subprocess.PIPE, text=True, check=False)
    if not done.stdout:
        raise NotMeasuredError(f"it exited with {done.returncode}")
    return f"### Suggestions\n\n{done.stdout.strip()}"


def main() -> int:
    arguments, start = parse_arguments(), time.monotonic()
    # Containers often set these. One would have a checkout compiled anew on every run, the other slow the scripts.
    for variable in ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED"):
        os.environ.pop(variable, None)
    rows: list[Row] = []
    sections, failures = [], []
    with tempfile.TemporaryDirectory(prefix="ckpt-bench-", dir=os.path.abspath(arguments.folder)) as folder:
        inputs = Inputs(Path(folder), arguments.mib)
        for name in arguments.groups:
            print(f"{time.monotonic() - start:4.0f} s  {name}", file=sys.stderr)
            try:
                if name == "suggestions":
                    sections.append(suggestions())
                    continue
                for row in GROUPS[name](inputs, arguments.turns):
                    print(f"  {line(row.cells)}", file=sys.stderr)
                    rows.append(row)
            except NotMeasuredError as error:
                failures.append(f"Not measured: {name}, because {error}.")
            except KeyboardInterrupt:
                failures.append(f"Interrupted in {name}.")
                break
    print(f"{time.monotonic() - start:4.0f} s  in all\n", file=sys.stderr)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    machine = f"{platform.system()} on {platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GiB of memory"
    setting = f"{machine}, Python {platform.python_version()}; {arguments.mib:,} MiB, {arguments.turns} turns."
    print(*filter(None, [setting, markdown(rows), *sections, *failures]), sep="\n\n")
    return 0 if all(row.holds for row in rows) and not failures else 1


if __name__ == "__main__":
    sys.exit(main())
