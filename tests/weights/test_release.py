"""The release that a file is judged by is known, or said to be unknown."""

import shutil
from pathlib import Path

import pytest

from tests.kit import FIXTURES, codes, report, run, write_manifest
from tests.rust.crates import NET, crate, write

GIT = '{ git = "https://example.com/burn", rev = "0123abc" }'
SIDES = ("input", "hidden")
MODERN = NET.replace("WIDTH", "3")
WITH_BACKEND = MODERN.replace("Net { fc: Linear }", "Net<B: Backend> { fc: Linear<B> }").replace(
    "impl Net", "impl<B: Backend> Net<B>"
)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, format in (("record.json", "mpk"), ("pack.json", "burnpack"), ("plain.json", None)):
        write_manifest(tmp_path / name, {"fc.weight": [3, 2]}, format=format)


def check(*words, exits=0):
    return report("check", *words, exits=exits)["results"][0]


def test_with_no_model_the_crate_around_the_file_names_the_release():
    Path("weights").mkdir()
    shutil.copy(FIXTURES / "burn/0.21/zoo-full.mpk", "weights/zoo.mpk")
    unknown = check("weights/zoo.mpk", exits=1)
    assert codes(unknown) == ["unreadable-by-burn"] and "--burn" in unknown["burn_caveat"]["message"]
    crate(".", "", burn='"0.21"')
    result = check("weights/zoo.mpk")
    assert (result["burn"], result["burn_caveat"]["file"], result["burn_caveat"]["line"]) == ("0.21", "Cargo.toml", 5)
    assert check("weights/zoo.mpk", "--burn", "0.22", exits=1)["burn_caveat"] is None


def test_a_broken_crate_around_the_file_does_not_stop_the_check():
    write(".", {"Cargo.toml": "[package"})
    assert check("pack.json")["burn"] == "0.22.1"


@pytest.mark.parametrize(
    ("entry", "burn", "words"),
    [
        ('">=0.19, <0.22"', "0.21", "the newest allowed"),
        ('"=0.22.0-pre.4"', "0.22.0-pre.4", "is a pre-release. It is judged as 0.22.1"),
        ('"0.40"', "0.40", "newer than this ckpt knows"),
        (GIT, "0.22.1", "comes from git, so its release is not known"),
    ],
)
def test_a_release_in_doubt_is_said_in_the_notes_and_at_its_line(entry, burn, words):
    crate(".", MODERN, burn=entry)
    result = check("pack.json", "--against", ".")
    assert result["burn"] == burn and any(words in note for note in result["notes"])
    annotations = run("check", "pack.json", "--against", ".", "--format", "github").out
    assert words in annotations.partition("::notice file=Cargo.toml,line=5,")[2]


def test_a_pinned_release_needs_no_word():
    crate(".", MODERN, burn='"0.22"')
    assert check("pack.json", "--against", ".")["burn_caveat"] is None


def test_with_no_version_the_source_tells_the_era():
    crate(".", WITH_BACKEND, burn=GIT)
    assert check("record.json", "--against", ".")["burn"] == "0.21"
    crate(".", MODERN, burn=GIT)
    assert codes(check("record.json", "--against", ".", exits=1)) == ["unreadable-by-burn"]


def test_a_file_that_only_some_of_the_possible_releases_read_is_unchecked():
    crate(".", WITH_BACKEND, burn=GIT)
    (found,) = check("pack.json", "--against", ".", exits=1)["findings"]
    assert (found["code"], found["file"]) == ("unchecked", "Cargo.toml") and "--burn" in found["hint"]
    check("pack.json", "--against", ".", "--burn", "0.20")


def test_the_programs_own_loader_narrows_the_release():
    load = """fn main() { let mut net = Net::new(&Default::default());
    net.load_from(&mut burn_store::BurnpackStore::from_file("net.bpk")).unwrap(); }"""
    crate(".", WITH_BACKEND + load, burn=GIT)
    assert check("pack.json", "--against", ".")["findings"] == []


def test_a_part_that_only_some_of_the_possible_releases_save_is_unchecked():
    source = """#[derive(Module, Debug)] pub struct Net { lstm: Lstm }
    fn net(device: &Device) -> Net { Net { lstm: lstm().init(device) } }
    fn lstm() -> LstmConfig { LstmConfig::new(2, 2, false).with_input_forget(true) }"""
    crate(".", source, burn=GIT)
    write(".", {"Cargo.lock": '[[package]]\nname = "burn"\nversion = "0.22.0-pre.4"\nsource = "git+x#0123abc"\n'})
    gates = [f"lstm.{gate}_gate.{side}_transform.weight" for gate in ("input", "output", "cell") for side in SIDES]
    write_manifest(Path("three.json"), dict.fromkeys(gates, (2, 2)), convention="burn")
    result = check("three.json", "--against", ".", exits=1)
    assert codes(result) == ["unchecked"] and [part["path"] for part in result["unchecked"]] == ["lstm.forget_gate"]
    check("three.json", "--against", ".", "--burn", "0.22")
