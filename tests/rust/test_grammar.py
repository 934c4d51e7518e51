import sys

import pytest

from ckpt_tool.rust import grammar

WRAPPER = "from tree_sitter_rust import language\n"


@pytest.mark.parametrize(
    "files",
    [
        {"rust_grammar.py": WRAPPER},
        {"rust_grammar/__init__.py": WRAPPER},
        {"rust_grammar/__init__.py": WRAPPER, "rust_grammar/_binding.py": ""},
    ],
    ids=["a module", "no binding", "another binding"],
)
def test_a_grammar_that_is_packaged_otherwise_still_parses(files, tmp_path, monkeypatch):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(grammar, "_PACKAGE", "rust_grammar")
    tree = grammar.rust_parser.__wrapped__().parse(b"struct Net;")
    del sys.modules["rust_grammar"]
    assert [node.type for node in tree.root_node.children] == ["struct_item"]
