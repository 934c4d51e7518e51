"""A commit hook checks against source at every commit, and most of its time goes to imports."""

import subprocess
import sys

from tests.kit import write_manifest
from tests.rust.crates import NET, crate

PROGRAM = """
import sys
from ckpt_tool.burn.stub import stub_source
from ckpt_tool.cli import run
assert run(sys.argv[1:]) == 0
print(stub_source.cache_info().currsize, *sys.modules, file=sys.stderr)
"""


def test_a_plain_check_loads_only_what_it_uses(tmp_path):
    write_manifest(tmp_path / "net.json", {"fc.weight": [3, 2]}, format="burnpack", convention="burn")
    words = ["check", tmp_path / "net.json", "--against", crate(tmp_path, NET.replace("WIDTH", "3"))]
    done = subprocess.run([sys.executable, "-c", PROGRAM, *words], capture_output=True, text=True, check=True)
    burn_types, *modules = done.stderr.split()
    assert int(burn_types) < 10
    assert {"numpy", "ckpt_tool.rules.apply", "ckpt_tool.rules.model"}.isdisjoint(modules)
