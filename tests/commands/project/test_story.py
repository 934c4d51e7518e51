"""The life of a repository with released weights, as docs/ci.md tells it."""

import os
import shutil
import subprocess
import textwrap
from pathlib import Path

from tests.kit import FIXTURES, report, run

MANIFEST = "released/v1.manifest.json"


def git(*arguments):
    plain = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    plain |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *author, *arguments], check=True, capture_output=True, env=plain)


def commit():
    git("add", ".")
    git("commit", "-m", "Next")


def edit(file, old, new):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))


def annotation_at(file, words, code):
    """Runs as CI would, and gives the error on the first line of `file` that holds `words`."""
    line = next(number for number, text in enumerate(Path(file).read_text().splitlines(), 1) if words in text)
    lines = run("check", "--format", "github", exits=1).out.splitlines()
    [found] = [each for each in lines if each.startswith(f"::error file={file},line={line},title={code} ")]
    return found


def test_a_pull_request_that_breaks_released_weights_goes_red_at_its_line(files, tmp_path, monkeypatch):
    weights = FIXTURES / "tagger/v1.bpk"
    monkeypatch.chdir(shutil.copytree(FIXTURES / "tagger", tmp_path / "tagger"))
    Path("v1.bpk").unlink()  # CI has only the manifest
    Path("released").mkdir()
    Path(MANIFEST).write_text(run("inspect", weights, "--against", "src", "--format", "json").out)
    git("init")
    commit()
    assert report("check")["findings"] == []

    edit("src/lib.rs", "fc:", "head:")
    edit("src/lib.rs", "self.fc", "self.head")
    assert "fc.weight" in annotation_at("src/lib.rs", "head: Linear,", "missing-tensor")

    run("diff", MANIFEST, "src", "--save-rules", "001-head.toml", exits=1)
    edit("ckpt.toml", 'against = "src"', 'against = "src"\nrules = ["001-head.toml"]')
    assert report("check")["findings"] == []
    commit()

    edit("src/lib.rs", "with_stride(1)", "with_stride(2)")
    assert "stride" in annotation_at("src/lib.rs", "conv: Conv1d,", "silent-change")
    git("checkout", "src")

    edit("tokenizer.json", '"content": "[UNK]"}', '"content": "[UNK]"},\n    {"id": 4, "content": "<url>"}')
    assert "added after training" in annotation_at("tokenizer.json", "<url>", "index-out-of-range")

    [found] = report("check", exits=1)["findings"]
    Path("002-url.toml").write_text(textwrap.dedent(found["hint"].partition(":\n")[2]))
    edit("ckpt.toml", '"001-head.toml"', '"001-head.toml", "002-url.toml"')
    edit("src/lib.rs", "EmbeddingConfig::new(4", "EmbeddingConfig::new(5")
    assert report("check")["findings"] == []
    run("remap", weights, "-r", "001-head.toml", "-r", "002-url.toml", "--against", "src", "-o", "v2.bpk")
    assert report("check", "v2.bpk", "--against", "src", "--ids", "tokenizer.json")["findings"] == []
