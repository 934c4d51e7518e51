"""A check of one model in a large workspace, beside the time that merely parsing the workspace takes."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.inputs import Inputs
from benchmarks.tables import Row, job_row
from benchmarks.timing import Words, ckpt, in_turns

CRATES = 100
FILES_IN_A_CRATE = 20

_MODEL = """use burn::{nn, prelude::*};
#[derive(Module, Debug)]
pub struct Head { out: nn::Linear }
impl Head {
    pub fn new(device: &Device) -> Self { Self { out: nn::LinearConfig::new(crate::WIDTH, 3).init(device) } }
}
"""
_OTHER_CODE = "".join(f"pub fn step{n}(x: u32) -> u32 {{ let y = x + {n}; y * y }}\n" for n in range(40))
_PARSE_ALL = """
import sys, tree_sitter, tree_sitter_rust
from pathlib import Path
parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_rust.language()))
for file in Path(sys.argv[1]).glob("**/*.rs"):
    parser.parse(file.read_bytes())
"""


def write_workspace(root: Path) -> None:
    """Every crate depends on Burn and on the first crate, which has the model."""
    modules = [f"part{n}" for n in range(FILES_IN_A_CRATE - 1)]
    for number in range(CRATES):
        source = root / f"member{number}" / "src"
        source.mkdir(parents=True)
        manifest = f'[package]\nname = "member{number}"\n[dependencies]\nburn = "0.22"\n'
        if number:
            manifest += 'member0 = { path = "../member0" }\n'
        (source.parent / "Cargo.toml").write_text(manifest)
        (source / "lib.rs").write_text("".join(f"pub mod {name};\n" for name in modules) + "const WIDTH: usize = 8;")
        for name in modules:
            (source / f"{name}.rs").write_text(_OTHER_CODE)
    (root / "member0/src/part0.rs").write_text(_MODEL)
    (root / "Cargo.toml").write_text('[workspace]\nmembers = ["member*"]\n')


def check_in_workspace(inputs: Inputs, turns: int) -> Iterator[Row]:
    root, manifest = inputs.folder / "workspace", inputs.folder / "head.json"
    write_workspace(root)
    tensors = {"out.weight": {"shape": [8, 3]}, "out.bias": {"shape": [3]}}
    manifest.write_text(json.dumps({"ckpt": 1, "tensors": tensors}))
    parse_all: Words = [sys.executable, "-c", _PARSE_ALL, root]
    ours, theirs = in_turns([ckpt("check", manifest, "--against", root), parse_all], turns, inputs.reset)
    yield job_row(f"`check` among {CRATES * FILES_IN_A_CRATE:,} files", ours, "parsing them", theirs, 0.75, 100)
