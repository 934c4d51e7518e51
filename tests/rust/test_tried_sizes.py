"""Sizes that no name shows, and that are found by trying those of the checkpoint."""

from tests.kit import run, write_manifest
from tests.rust.crates import write

MODEL = """
#[derive(Module, Debug)] pub struct Net { mask: Embedding, mix: Embedding, out: Embedding }
impl Net {
    pub fn new(context: usize, width: usize, d: &Device) -> Self {
        let table = |rows, columns| EmbeddingConfig::new(rows, columns).init(d);
        Self { mask: table(context, context), mix: table(width, width), out: table(width, 3) }
    }
}
"""


def test_a_size_that_only_stood_in_for_another_is_left_open(tmp_path):
    write(tmp_path, {"lib.rs": MODEL})
    saved = write_manifest(tmp_path / "m.json", {"a.weight": [8, 8], "b.weight": [8, 3]})
    assert "--init 'Net::new(CONTEXT, 8, device)'" in run("diff", saved, tmp_path / "lib.rs", exits=1).said
