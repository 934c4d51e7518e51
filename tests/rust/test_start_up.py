"""A commit hook checks against source at every commit, and most of its time goes to imports."""

import subprocess
import sys

import numpy as np

from tests.kit import write_bpk, write_manifest
from tests.rust.crates import NET, crate

PROGRAM = """
import sys
from ckpt_tool.burn.stub import stub_source
from ckpt_tool.cli import run
assert run(sys.argv[1:]) == 0
print(stub_source.cache_info().currsize, *sys.modules, file=sys.stderr)
"""
UNUSED = {"numpy", "rich", "shutil", "tomllib", "tree_sitter_rust", "ckpt_tool.rules.apply", "ckpt_tool.rules.model"}


def loaded_to_check(checkpoint):
    """How many of Burn's types were read, and which modules were imported."""
    words = ["check", checkpoint, "--against", crate(checkpoint.parent, NET.replace("WIDTH", "3"))]
    done = subprocess.run([sys.executable, "-c", PROGRAM, *words], capture_output=True, text=True, check=True)
    burn_types, *modules = done.stderr.split()
    return int(burn_types), set(modules)


def test_a_check_of_a_manifest_loads_only_what_it_uses(tmp_path):
    write_manifest(tmp_path / "net.json", {"fc.weight": [3, 2]}, format="burnpack", convention="burn")
    burn_types, modules = loaded_to_check(tmp_path / "net.json")
    assert burn_types < 10
    assert modules & UNUSED == set()


def test_a_check_of_a_checkpoint_loads_only_what_it_uses(tmp_path):
    burn_types, modules = loaded_to_check(write_bpk(tmp_path / "net.bpk", {"fc.weight": np.ones((3, 2), "f4")}))
    assert burn_types < 10
    assert modules & (UNUSED | {"dataclasses", "inspect", "ckpt_tool.rust.forward"}) == set()
