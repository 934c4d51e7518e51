"""A shard index or an archive cannot name a file outside its folder."""

import json

import numpy as np
import pytest

import ckpt_tool
from tests.formats.pytorch.building import SIX, mapping, old_tar, tensor, zipped
from tests.properties import files


def index_naming(folder, shard):
    (index := folder / "model/model.safetensors.index.json").parent.mkdir()
    index.write_text(json.dumps({"weight_map": {"w": shard}}))
    return index


def test_a_shard_in_a_folder_below_the_index_is_read(tmp_path):
    index = index_naming(tmp_path, "parts/a.safetensors")
    (tmp_path / "model/parts").mkdir()
    files.write(tmp_path / "model/parts/a.safetensors", {"w": np.ones(2)})
    assert list(ckpt_tool.inspect(index).tensors) == ["w"]


@pytest.mark.parametrize(
    "shard",
    ["../{name}", "./../{name}", "..\\{name}", "../model/../{name}", "{path}", "/{path}", "C:{name}", "a\0b", "", "."],
)
def test_a_shard_index_cannot_lead_out_of_its_folder(shard, tmp_path):
    outside = files.write(tmp_path / "outside.safetensors", {"w": np.ones(2)})
    with pytest.raises(ckpt_tool.CkptError, match="not a file inside its folder"):
        ckpt_tool.inspect(index_naming(tmp_path, shard.format(name=outside.name, path=outside)))


def test_a_shard_named_like_an_address_is_looked_for_in_the_folder(tmp_path):
    outside = files.write(tmp_path / "outside.safetensors", {"w": np.ones(2)})
    with pytest.raises(ckpt_tool.CkptError, match=r"is missing|not a file inside"):
        ckpt_tool.inspect(index_naming(tmp_path, outside.as_uri()))


def test_an_index_that_names_itself_is_refused(tmp_path):
    with pytest.raises(ckpt_tool.CkptError, match="not a checkpoint"):
        ckpt_tool.inspect(index_naming(tmp_path, "model.safetensors.index.json"))


@pytest.mark.parametrize("root", ["../", "/m/", "m/../../"])
def test_an_archive_whose_folder_lies_outside_it_is_refused(root, tmp_path):
    members = {f"{root}data.pkl": mapping(w=tensor()) + b".", f"{root}data/0": SIX.tobytes()}
    (file := tmp_path / "a.pt").write_bytes(zipped(members))
    with pytest.raises(ckpt_tool.CkptError, match="not a file inside its folder"):
        ckpt_tool.inspect(file)


@pytest.mark.parametrize("key", ["../../outside", "{path}"])
def test_a_storage_is_looked_for_in_the_archive_and_never_on_disk(key, tmp_path, monkeypatch):
    (outside := tmp_path / "outside").write_bytes(SIX.tobytes())
    (tmp_path / "m/data").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.pt").write_bytes(zipped({"m/data.pkl": mapping(w=tensor(key=key.format(path=outside))) + b"."}))
    with pytest.raises(ckpt_tool.CkptError, match="lacks the storage"):
        ckpt_tool.inspect("a.pt", values=True)


def test_a_link_in_a_tar_archive_is_not_followed(tmp_path):
    content = bytearray(old_tar())
    header = content.rindex(b"storages\0")
    content[header + 156 : header + 164] = b"2outside"
    (tmp_path / "outside").write_bytes(content[header + 512 :])
    (file := tmp_path / "a.pth").write_bytes(content)
    with pytest.raises(ckpt_tool.CkptError, match=r"not from torch\.save"):
        ckpt_tool.inspect(file)
