import shutil
from pathlib import Path

import numpy as np
import pytest
import typer

import ckpt_tool as ckpt
from ckpt_tool.cli.typer_app import application
from ckpt_tool.commands.project.reading import FIELDS
from tests.kit import FIXTURES, write_bpk

CHECK = 'version = 1\n\n[[check]]\nname = "old weights"\ncheckpoints = ["released/*.json"]\nagainst = "model.json"\n'
RENAME = '[[rule]]\nrename."fc" = "encoder"\n'


@pytest.fixture(autouse=True)
def project(files):
    files({"ckpt.toml": CHECK, "model.json": ["encoder.weight"], "released/v2.json": ["encoder.weight"]})


def found(result):
    return [(each.code, each.level, each.file, each.line) for each in result.findings]


def test_every_check_runs_on_every_match_in_natural_order(files):
    files(
        {
            "released/v10.json": ["encoder.weight"],
            "ckpt.toml": CHECK + '[[check]]\ncheckpoints = "model.json"\nburn = "0.22"',
        }
    )
    result = ckpt.check()
    assert result.ok
    assert [(each.name, Path(each.source).name) for each in result.results] == [
        ("old weights", "v2.json"),
        ("old weights", "v10.json"),
        (None, "model.json"),
    ]


def test_paths_are_relative_to_the_nearest_file_above(files, monkeypatch):
    more = 'rules = "r.toml"\nids = { encoder = "data/ids.csv#n" }\ntrained-with = "model.json"'
    files({"ckpt.toml": CHECK + more, "r.toml": "version = 1", "data/ids.csv": "n\n0\n4\n"})
    monkeypatch.chdir("released")
    assert found(ckpt.check()) == [("index-out-of-range", "error", str(Path("../data/ids.csv")), 3)]


def test_a_folder_with_brackets_in_its_name_is_no_glob(files, monkeypatch):
    files({"[a]/ckpt.toml": '[[check]]\ncheckpoints = "*.json"\nburn = "0.22"', "[a]/m.json": ["x"], "[a]/src/x": ""})
    monkeypatch.chdir("[a]/src")
    assert len(ckpt.check().results) == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_saved_on_windows_reads_the_same(files, encoding):
    expected = ckpt.check()
    files({"ckpt.toml": CHECK.replace("\n", "\r\n").replace("/", "\\\\").encode(encoding)})
    assert ckpt.check() == expected


def test_rules_files_run_in_order(files):
    files({"released/v2.json": ["dense.weight"], "1.toml": '[[rule]]\nrename.dense = "fc"', "2.toml": RENAME})
    files({"ckpt.toml": CHECK + 'rules = ["1.toml", "2.toml"]'})
    assert ckpt.check().ok
    files({"ckpt.toml": CHECK + 'rules = ["2.toml", "1.toml"]'})
    assert not ckpt.check().ok


@pytest.mark.parametrize(
    ("line", "place"),
    [
        ('rules = ["r.toml"]', ("r.toml", 2)),
        ('rename = "fc=encoder"', ("ckpt.toml", 7)),
        ('rename.fc = "encoder"', ("ckpt.toml", 7)),
    ],
)
def test_a_rule_is_dead_only_if_it_matches_in_no_checkpoint(files, line, place):
    files({"ckpt.toml": CHECK + line, "r.toml": RENAME, "released/v1.json": ["fc.weight"]})
    assert found(ckpt.check()) == []
    files({"released/v1.json": ["encoder.weight"]})
    assert found(ckpt.check()) == [("dead-rule", "error", *place)]


def test_an_exception_excuses_only_the_names_it_lists(files):
    allow = 'allow = [{ finding = "unused-tensor", names = ["aux"], reason = "for training" }]'
    files({"ckpt.toml": CHECK + allow, "released/v2.json": ["encoder.weight", "aux.weight"]})
    result = ckpt.check(strict=True)
    assert (result.ok, result.findings[0].hint) == (True, "Allowed by ckpt.toml:7: for training")

    files({"released/v2.json": ["encoder.weight", "aux.weight", "aux2.weight"]})
    result = ckpt.check()
    assert not result.ok
    assert [(each.level, each.names) for each in result.findings] == [
        ("note", ["aux.weight"]),
        ("error", ["aux2.weight"]),
    ]
    assert "aux.weight" not in result.findings[1].message


@pytest.mark.parametrize(
    ("allow", "line"),
    [
        (
            'allow = [\n{finding = "unused-tensor", names = "aux"},\n{finding = "unused-tensor", names = "b"},\n]',
            9,
        ),
        ('allow = [{ finding = "unused-tensor", names = ["aux", "gone"] }]', 7),
        ('allow = [\n "unused-tensor",\n # "unchecked",\n "unchecked",\n]', 10),
        ('[[check.allow]]\nfinding = "unused-tensor"\n[[check.allow]]\nfinding = "unchecked"', 10),
    ],
)
def test_a_stale_exception_is_a_warning_at_its_line(files, allow, line):
    files({"ckpt.toml": CHECK + allow, "released/v1.json": ["encoder.weight", "aux.weight"]})
    result = ckpt.check()
    assert result.ok
    assert [each for each in found(result) if each[1] != "note"] == [("dead-rule", "warning", "ckpt.toml", line)]
    assert not ckpt.check(strict=True).ok


def test_a_damaged_checkpoint_fails_and_the_others_are_still_checked(files):
    files({"released/v1.json": "<html>Not found</html>", "ckpt.toml": CHECK + 'allow = "unused-tensor"'})
    result = ckpt.check()
    assert [each.ok for each in result.results] == [False, True]
    assert [each.code for each in result.findings] == ["not-a-checkpoint"]


def test_strict_holds_for_its_own_check_alone(files):
    lenient = CHECK + 'loader = "store"\n'
    files({"released/v2.json": ["encoder.weight", "x"], "ckpt.toml": lenient + lenient[12:] + "strict = true"})
    result = ckpt.check()
    assert (result.ok, [each.ok for each in result.results]) == (False, [True, False])


def test_a_flag_on_the_command_line_adds_to_every_check(files):
    files({"released/v2.json": ["encoder.weight", "x", "y"], "ckpt.toml": CHECK + 'ignore = "x"'})
    assert not ckpt.check().ok
    assert ckpt.check(ignore="y").ok


def test_every_long_flag_of_check_is_a_key():
    flags = {
        flag[2:]
        for each in typer.main.get_command(application(None)).commands["check"].params
        for flag in each.opts
        if flag[:2] == "--"
    }
    assert flags - {"format", "all", "help"} == {*FIELDS, "allow"}


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (CHECK.replace("against", "agianst"), 6, "Did you mean: 'against'"),
        (CHECK.replace("[[check]]", "[[checks]]"), 3, "Did you mean: 'check'"),
        (CHECK.replace("[[check]]\n", ""), 4, "checkpoints belongs to a check"),
        (CHECK.replace("version = 1", "version = 2"), 1, "version 2"),
        (CHECK.replace("released/", "relaesed/"), 5, "Did you mean: 'released'"),
        (CHECK.replace("*.json", "*.bpk"), 5, "no file matches"),
        (CHECK.replace('["released/*.json"]', '[\n  "model.json",\n  "v3.json",\n]'), 7, "does not exist"),
        (CHECK.replace('["released/*.json"]', "[]"), 5, "no checkpoints"),
        (CHECK.replace("model.json", "modle.json"), 6, "Did you mean: 'model.json'"),
        (CHECK + 'loader = "stor"', 7, "Did you mean: 'store'"),
        (CHECK + "burn = 0.20", 7, "text in quotes"),
        (CHECK + 'strict = "false"', 7, "true or false"),
        (CHECK + 'rename = "fc"', 7, "fc"),
        (CHECK + 'ignore = "{"', 7, "stray"),
        (CHECK + 'format = "json"', 7, "command line"),
        (CHECK + 'allow = ["unused-tensors"]', 7, "Did you mean: 'unused-tensor'"),
        (CHECK + 'allow = [\n  { finding = "unchecked", name = "a" },\n]', 8, "Did you mean: 'names'"),
        (CHECK + 'allow = [{ finding = "unchecked", names = [] }]', 7, "names is empty"),
        (CHECK + 'ids = "encodr=4"', 3, "Did you mean: 'encoder'"),
        (CHECK.replace("model.json", "net.rs") + 'module = "Nett"', 7, "Did you mean: 'Net'"),
        (CHECK + "rules = [", 7, "not valid TOML"),
        ("version = 1", 1, "no check"),
    ],
)
def test_a_mistake_gets_its_line(files, text, line, words):
    files({"ckpt.toml": text, "net.rs": "#[derive(Module, Debug)]\npub struct Net { fc: burn::nn::Linear }"})
    with pytest.raises(ckpt.CkptError) as caught:
        ckpt.check()
    assert str(caught.value).startswith(f"ckpt.toml:{line}: ")
    assert words in str(caught.value)


def test_with_no_file_the_message_shows_one():
    Path("ckpt.toml").unlink()
    with pytest.raises(ckpt.CkptError, match=r"\[\[check\]\]"):
        ckpt.check()


def test_a_check_of_manifests_that_forgets_its_model_does_not_pass(files):
    files({"ckpt.toml": CHECK.replace('against = "model.json"', "")})
    with pytest.raises(ckpt.CkptError, match="nothing to hold them against") as raised:
        ckpt.check()
    assert raised.value.place.line == 3


def test_a_glob_of_rules_files_runs_them_in_natural_order(files):
    files({"released/v2.json": ["a.weight"], "ckpt.toml": CHECK + 'rules = "rules/*.toml"'})
    files({"rules/9.toml": '[[rule]]\nrename."a" = "fc"\n', "rules/10.toml": RENAME})
    assert found(ckpt.check()) == []


def test_a_deep_glob_takes_each_checkpoint_once_and_a_run_as_a_whole(files):
    files({"released/old/v1.json": ["encoder.weight"], "ckpt.toml": CHECK.replace("*.json", "**")})
    shutil.copytree(FIXTURES / "burn/0.22/learner", "released/run")
    sources = [Path(each.source).as_posix() for each in ckpt.check().results]
    assert sources == ["released/old/v1.json", "released/run", "released/v2.json"]


def test_a_rules_file_is_passed_over_for_a_release_that_was_made_with_it(files):
    files({"turn.toml": '[[rule]]\ntranspose = "encoder.weight"\n'})
    files({"ckpt.toml": CHECK.replace("*.json", "*.bpk") + 'rules = "turn.toml"'})
    write_bpk(Path("released/v1.bpk"), {"encoder.weight": np.zeros((2, 4), "f4")})
    ckpt.remap("released/v1.bpk", "released/v2.bpk", rules=["turn.toml"])
    result = ckpt.check()
    assert (len(result.results), found(result)) == (2, [])


def test_outside_any_project_the_error_names_both_things_that_were_looked_for():
    Path("ckpt.toml").unlink()
    with pytest.raises(ckpt.CkptError, match=r"no ckpt\.toml .*\nRun it in a project that uses Burn"):
        ckpt.check()


def test_an_exception_is_not_called_stale_while_a_file_that_might_need_it_is_damaged(files):
    files({"ckpt.toml": CHECK + 'allow = ["unused-tensor"]'})
    assert [code for code, *_ in found(ckpt.check())] == ["dead-rule"]
    files({"released/v1.json": '{"ckpt": 1, "tensors": {'})
    assert [code for code, *_ in found(ckpt.check())] == ["corrupt-file"]
