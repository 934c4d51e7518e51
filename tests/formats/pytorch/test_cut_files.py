"""A cut archive names what is lost, and one that has lost only its directory can be saved."""

import io
import struct
import zipfile

import numpy as np
import pytest

from ckpt_tool.core.errors import VerdictError
from ckpt_tool.formats.damage import StrayBytesError
from tests.formats.pytorch.building import SIX, deflated, mapping, old_tar, read, saved, tensor
from tests.kit import FIXTURES, read_bpk, report, run

REAL = FIXTURES / "torch/pytorch_model.bin"


def damage_of(content):
    with pytest.raises(VerdictError) as caught:
        read(content)
    assert caught.value.code == "corrupt-file"
    return caught.value


def ends_of_members(content):
    ends = {}
    for member in zipfile.ZipFile(io.BytesIO(content)).infolist():
        fields = sum(struct.unpack_from("<HH", content, member.header_offset + 26))
        ends[member.filename] = member.header_offset + 30 + fields + member.compress_size
    return ends


@pytest.mark.parametrize("file", [REAL, FIXTURES / "torch/views.pt", FIXTURES / "torch/tied.pt"], ids=lambda f: f.name)
def test_a_file_from_torch_save_names_exactly_the_tensors_past_the_cut(file):
    content = file.read_bytes()
    ends = ends_of_members(content)
    spans = {name: getattr(found.data, "span", found.data) for name, found in read(content).tensors.items()}
    needs = {name: ends[span.store.path] for name, span in spans.items() if span.length}
    for cut in sorted({end + step for end in needs.values() for step in (-1, 0, 3, 18, 40)}):
        error = damage_of(content[:cut])
        assert list(error.names) == [name for name, end in needs.items() if end > cut]
        assert "expected" not in error.message


def test_no_cut_gives_anything_but_a_verdict():
    content = (FIXTURES / "torch/tied.pt").read_bytes()
    for cut in range(10, len(content), 23):
        assert "truncated" in damage_of(content[:cut]).message


@pytest.mark.parametrize("pack", [bytes, deflated])
def test_an_archive_that_was_zipped_again_does_too(pack):
    content = pack(saved(mapping(a=tensor(), b=tensor(key="1")), **{"data/1": SIX.tobytes()}))
    assert damage_of(content[: ends_of_members(content)["m/data/1"] - 1]).names == ("b",)


def test_nothing_is_called_lost_where_the_members_cannot_be_followed():
    content = REAL.read_bytes()
    third = zipfile.ZipFile(REAL).infolist()[2].header_offset
    error = damage_of(content[:third] + b"junk" + content[third + 4 : -30])
    assert not error.names and not isinstance(error, StrayBytesError)


def test_an_old_tar_names_them():
    content = old_tar()
    start = content.index(SIX.tobytes())
    assert damage_of(content[: start + 23]).names == ("w", "tail")
    assert damage_of(content[: start + 26]).names == ("tail",)


@pytest.mark.parametrize(
    "damage", [lambda whole: whole[:-30], lambda whole: whole + bytes(70_000)], ids=["cut", "long"]
)
def test_a_file_that_lacks_only_its_directory_is_written_if_that_is_allowed(tmp_path, damage):
    (tmp_path / "model.pt").write_bytes(damage(REAL.read_bytes()))
    assert "--allow corrupt-file" in run("remap", tmp_path / "model.pt", "-o", tmp_path / "a.bpk", exits=2).said
    run("remap", tmp_path / "model.pt", "-o", tmp_path / "a.bpk", "--allow", "corrupt-file")
    run("remap", REAL, "-o", tmp_path / "b.bpk")
    assert (tmp_path / "a.bpk").read_bytes() == (tmp_path / "b.bpk").read_bytes()


def test_its_checksums_still_count(tmp_path):
    content = bytearray(REAL.read_bytes())
    content[next(end for path, end in ends_of_members(content).items() if "/data/" in path) - 1] ^= 1
    (tmp_path / "model.pt").write_bytes(content[:-30])
    outcome = run("remap", tmp_path / "model.pt", "-o", tmp_path / "a.bpk", "--allow", "corrupt-file", exits=2)
    assert "checksum" in outcome.said


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_npz_names_the_array_in_which_it_ends(tmp_path, save):
    file = tmp_path / "w.npz"
    save(file, a=SIX, b=SIX + 1, c=SIX)
    content = file.read_bytes()
    file.write_bytes(content[: ends_of_members(content)["b.npy"] - 1])
    assert report("check", file, exits=1)["findings"][0]["names"] == ["b"]
    file.write_bytes(content[:-30])
    run("remap", file, "-o", tmp_path / "w.bpk", "--allow", "corrupt-file")
    assert read_bpk(tmp_path / "w.bpk")[1]["b"].tolist() == (SIX + 1).tolist()
