from pathlib import Path

import pytest

import ckpt_tool as ckpt
from ckpt_tool.core.finding import Place
from ckpt_tool.render import github
from ckpt_tool.weights.results import error_json

pytestmark = pytest.mark.usefixtures("files")


def report(*findings):
    plain = {"code": "dead-rule", "level": "error", "message": "m", "file": None, "line": None, "hint": None}
    return {"type": "remap", "findings": [plain | each for each in findings]}


@pytest.fixture
def summary(files, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
    return tmp_path / "summary.md"


def test_each_level_has_its_command_and_a_repeat_is_left_out():
    lines = github.annotate(
        report({"file": "r.toml", "line": 3}, {"level": "warning"}, {"level": "note"}, {"level": "note"})
    )
    assert lines.splitlines() == [
        "::error file=r.toml,line=3,title=dead-rule::m",
        "::warning title=dead-rule::m",
        "::notice title=dead-rule::m",
        "ckpt: failed with 1 error, 1 warning, 2 notes",
    ]


def test_no_name_can_break_out_of_its_annotation():
    text = github.annotate(report({"file": "a,b:c%.rs", "message": "100%0A\n::error::x\r\x1b[2J\ud800", "hint": "h"}))
    assert text.splitlines()[:-1] == [
        r"::error file=a%2Cb%3Ac%25.rs,title=dead-rule::100%250A%0A::error::x\r\x1b[2J\ud800%0Ah"
    ]


def test_a_path_is_relative_to_the_repository_wherever_the_command_runs(files, monkeypatch):
    files({"repo/.git/HEAD": "", "repo/crates/net/x": ""})
    monkeypatch.chdir("repo/crates/net")
    inside, outside, _ = github.annotate(
        report({"file": "src/a.rs", "line": 2}, {"file": "../../../b.rs", "line": 5})
    ).splitlines()
    assert inside.startswith("::error file=crates/net/src/a.rs,line=2,")
    assert outside == "::error title=dead-rule::../../../b.rs:5: m"


def test_a_run_that_could_not_start_is_annotated_too(summary):
    text = github.annotate(error_json(ckpt.CkptError("unknown key", hint="Fix it.", place=Place("ckpt.toml", 4))))
    assert text == "::error file=ckpt.toml,line=4,title=could-not-run::unknown key%0AFix it.\nckpt: could not run\n"
    assert "❌ ckpt could not run" in summary.read_text("utf-8")


def test_the_summary_has_a_row_a_checkpoint_and_shows_names_as_they_are(files, summary):
    files({"model.json": ["a"], "good.json": ["a"], "bad_1.json": ["a", "<b>|*"], "summary.md": "Earlier step\n"})
    github.annotate(ckpt.check("good.json", "bad_1.json", against="model.json").to_json())
    text = summary.read_text("utf-8")
    assert text.startswith("Earlier step\n## ❌ ckpt failed with 1 error\n")
    assert "| ✅ |  | good.json | 1 | 0 | 0 | 0 | 0 |\n| ❌ |  | bad\\_1.json | 1 | 0 | 1 | 0 | 0 |" in text
    assert r"nothing asks for \<b\>\|\*" in text


def test_a_summary_too_long_for_github_is_cut(summary):
    github.annotate(report(*({"message": f"{i} " + "é" * 1000} for i in range(600))))
    assert summary.stat().st_size < 2**20
    assert "does not fit" in summary.read_text("utf-8")


def test_a_summary_that_cannot_be_written_loses_no_annotation(summary, capsys):
    Path(summary).mkdir()
    assert github.annotate(report({})).startswith("::error")
    assert "job summary" in capsys.readouterr().err
