"""What holds for every row of the registry, and what is said of a file's format, name and length."""

import gzip

import numpy as np
import pytest

from ckpt_tool import CkptError, remap
from ckpt_tool.formats import registry, writer
from ckpt_tool.formats.records import gunzip
from tests.formats.records.records import encode, param, root
from tests.kit import FIXTURES, NET, codes, report, run, write_bpk, write_manifest
from tests.recorded.fixtures import BURN

WRITTEN = [format for format in registry.FORMATS if format.writer_module]


@pytest.mark.parametrize("format", WRITTEN, ids=lambda format: format.name)
def test_a_file_that_does_not_read_back_never_gets_its_name(format, tmp_path, monkeypatch):
    """The fault is planted in the plan's one shape, after the plan was made, so that the file is still well formed."""
    source = BURN / ("0.21/zoo-full.bin" if format.name.startswith("bincode") else "0.21/zoo-full.mpk")
    lay_out = format.writer.lay_out

    def misplanned(checkpoint, request):
        layout = lay_out(checkpoint, request)
        position, piece = next((position, piece) for position, piece in enumerate(layout.pieces) if piece.name)
        layout.pieces[position] = piece._replace(tensor=piece.tensor._replace(shape=(*piece.tensor.shape, 1)))
        return layout

    out = tmp_path / f"out{format.suffixes[0]}"
    with monkeypatch.context() as patch:
        patch.setattr(format.writer, "lay_out", misplanned)
        with pytest.raises(CkptError, match="did not read back"):
            remap(source, out)
    assert not list(tmp_path.iterdir())
    assert report("remap", source, "-o", out)["format"] == report("inspect", out)["format"] == format.name


def test_a_wrong_digit_in_a_json_record_does_not_read_back(tmp_path, monkeypatch):
    write = writer._Output.write
    monkeypatch.setattr(
        writer._Output, "write", lambda self, chunk: write(self, bytes(chunk).replace(b" 63,", b" 62,"))
    )
    with pytest.raises(CkptError, match="did not read back"):
        remap(BURN / "0.21/zoo-full.mpk", tmp_path / "out.json")
    assert not list(tmp_path.iterdir())


def test_a_format_that_no_loader_opens_fails_a_check(tmp_path):
    manifest = write_manifest(tmp_path / "a.json", {"w": [2]}, format="onnx")
    assert codes(report("check", manifest, exits=1)) == ["unreadable-by-burn"]


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("0.21/zoo-full.mpk", "Burn 0.21 can open it"),
        ("0.21/learner/checkpoint/model-1.mpk", "Burn 0.14 to 0.21 can open it"),
        ("0.19/net.bpk", "Burn 0.19 can open it"),
        ("net.bpk", "Burn 0.20 to 0.23 can open it"),
        ("0.22/net.safetensors", "Burn 0.18 to 0.23 can open it"),
    ],
)
def test_inspect_says_which_releases_can_open_a_file(file, line):
    assert line in run("inspect", BURN / file).out.splitlines()


@pytest.mark.parametrize(
    ("file", "name", "is_misnamed"),
    [
        ("net.bpk", "a.safetensors", True),
        ("0.22/net.safetensors", "a.PT", True),
        ("0.21/zoo-full.mpk.gz", "a.mpk", True),
        ("0.21/zoo-full.bin", "a.json", True),
        ("0.21/zoo-full.mpk", "a.bin", False),
        ("net.bpk", "a.weights", False),
    ],
)
def test_an_extension_that_names_another_format_is_a_warning(file, name, is_misnamed, tmp_path):
    (tmp_path / name).write_bytes((BURN / file).read_bytes())
    result = report("check", tmp_path / name, "--burn", "0.21")
    assert codes(result) == (["misnamed-file"] if is_misnamed else [])


@pytest.mark.parametrize("file", ["0.22/net.safetensors", "0.19/net.bpk", "0.21/zoo-full.json"])
@pytest.mark.parametrize("stray", [b"x", b"x" * 1000], ids=["one", "many"])
def test_whole_tensors_before_stray_bytes_can_be_saved(file, stray, tmp_path):
    suffix, release = file.rpartition(".")[2], file.partition("/")[0]
    source, out = tmp_path / f"long.{suffix}", tmp_path / f"out.{suffix}"
    source.write_bytes((BURN / file).read_bytes() + stray)
    assert "--allow corrupt-file" in run("remap", source, "-o", out, exits=2).said
    assert "stray bytes" in run("remap", source, "--allow", "corrupt-file", "--burn", release, "-o", out).said
    assert out.read_bytes() == (BURN / file).read_bytes()


def test_stray_bytes_after_one_shard_do_not_lose_the_others(tmp_path):
    for name in "ab":
        run(
            "remap",
            write_bpk(tmp_path / "w.bpk", {name: np.ones(2, np.float32)}),
            "-o",
            tmp_path / f"{name}.safetensors",
        )
    with (tmp_path / "a.safetensors").open("ab") as file:
        file.write(b"x")
    index = tmp_path / "model.safetensors.index.json"
    index.write_text('{"weight_map": {"a": "a.safetensors", "b": "b.safetensors"}}')
    assert list(report("remap", index, "--allow", "corrupt-file", "-o", tmp_path / "out.bpk")["tensors"]) == ["a", "b"]


@pytest.mark.parametrize(
    "file", [NET, BURN / "0.19/net.bpk", BURN / "0.22/net.safetensors", FIXTURES / "torch/views_before_zip.pth"]
)
def test_a_cut_file_with_a_whole_header_names_its_size_and_what_is_lost(file, tmp_path):
    whole, cut = file.read_bytes(), tmp_path / file.name
    cut.write_bytes(whole[:-3])
    (found,) = report("check", cut, exits=1)["findings"]
    names = report("inspect", file)["tensors"]
    assert f"expected {len(whole):,} bytes" in found["message"]
    assert set() < set(found["names"]) < set(names)
    run("remap", cut, "--allow", "corrupt-file", "-o", tmp_path / "out.bpk", exits=2)


@pytest.mark.parametrize("format", ["mpk", "json", "mpk.gz"])
def test_a_cut_record_names_where_it_ends_and_claims_no_size(format, tmp_path):
    values = np.random.default_rng(0).normal(size=100_000)
    whole = encode(root({"a": param(), "layers": [{"w": param(values)}]}), format)
    (tmp_path / f"cut.{format}").write_bytes(whole[: len(whole) // 2])
    (found,) = report("check", tmp_path / f"cut.{format}", exits=1)["findings"]
    assert found["names"] == ["layers.0.w"]
    assert "expected" not in found["message"]


def test_a_cut_header_claims_no_size(tmp_path):
    (tmp_path / "cut.bpk").write_bytes(NET.read_bytes()[:40])
    assert "expected" not in run("check", tmp_path / "cut.bpk", exits=1).said


@pytest.mark.parametrize("limit", ["UNPACKED_BYTES", "PARSED_BYTES"])
def test_a_gzip_file_may_pass_a_fixed_limit_only_within_the_ratio(limit, tmp_path, monkeypatch):
    monkeypatch.setattr(gunzip, limit, 2**12)
    noise = np.random.default_rng(0).normal(size=2**17)
    for name, values, found in (("noise", noise, []), ("zeros", np.zeros_like(noise), ["limit-exceeded"])):
        file = tmp_path / f"{name}.json.gz"
        file.write_bytes(gzip.compress(encode(root({"w": param(values)}) | {"_b": None}, "json")))
        assert codes(report("check", file, "--burn", "0.21", exits=len(found))) == found
