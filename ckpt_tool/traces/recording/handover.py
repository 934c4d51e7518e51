"""What `ckpt trace` hands to its compiler wrapper and to the traced program, through cargo's environment."""

import hashlib
import json
import os
from functools import cache
from pathlib import Path

from ckpt_tool.core.fields import NamedTuple

HERE = Path(__file__).parent
RUNTIME = HERE / "runtime"
VERSION_VARIABLE = "CKPT_TRACE_VERSION"
_PLAN_VARIABLE = "CKPT_TRACE_PLAN"

UNDER_WAY = "under-way"
"""The first compilation, or else the program, makes this file in the spool. Cargo has written its lock file by then."""

MARK = "codegen-units=251"
"""A setting that nobody uses, given to the user's own packages.

Cargo builds a package with other settings under another name, so wrapped code never replaces the user's own builds.
"""


class Plan(NamedTuple):
    folder: str
    """The trace names source files from here."""
    packages: list[str]
    """The folders of the packages to wrap."""
    spool: str

    def as_environment(self) -> dict[str, str]:
        return {_PLAN_VARIABLE: json.dumps(self), "CKPT_TRACE_SPOOL": self.spool, VERSION_VARIABLE: version()}


def plan_from_environment() -> Plan:
    return Plan(*json.loads(os.environ[_PLAN_VARIABLE]))


@cache
def version() -> str:
    """Changes whenever the code that wraps or records does, so that cargo never keeps an outdated build."""
    digest = hashlib.sha256()
    for path in sorted([*HERE.glob("*.py"), *RUNTIME.glob("*.rs")]):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]
