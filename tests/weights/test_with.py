"""`--with`: a second file's tensors beside SOURCE's."""

import json

import numpy as np
import pytest
from safetensors.numpy import save_file

import ckpt_tool
from tests.kit import FIXTURES, codes, read_bpk, report, run, write_bpk, write_manifest

TRAINED, FRESH = np.arange(4, dtype="<f4").reshape(2, 2), np.arange(10, 14, dtype="<f4").reshape(2, 2)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def files(tmp_path):
    """SOURCE is trained, and the other file is a fresh checkpoint of the model. Both number their ids alike."""

    def write(trained, fresh):
        for file, names, values in (("old.bpk", trained, TRAINED), ("fresh.bpk", fresh, FRESH)):
            arrays = {f"{name}.weight": values for name in names}
            write_bpk(tmp_path / file, arrays, {name: index for index, name in enumerate(arrays)})
        entries = {f"{name}.weight": {"shape": [2, 2], "layer": "Linear"} for name in fresh}
        write_manifest(tmp_path / "model.json", entries, convention="burn")

    return write


@pytest.fixture
def remap(tmp_path):
    """Gives the layers that came out trained, and those that came out fresh."""

    def trained_and_fresh(*flags, source="old.bpk"):
        run("remap", source, "--with", "fresh.bpk", "-o", "out.bpk", "--force", *flags)
        header, arrays = read_bpk(tmp_path / "out.bpk")
        ids = [entry["param_id"] for entry in header["tensors"].values() if entry.get("param_id") is not None]
        assert len(set(ids)) == len(ids)
        layers = {name.removesuffix(".weight"): np.array_equal(array, FRESH) for name, array in arrays.items()}
        return sorted(name for name in layers if not layers[name]), sorted(name for name in layers if layers[name])

    return trained_and_fresh


@pytest.mark.parametrize("against", [[], ["--against", "model.json"]])
class TestAFreshCheckpoint:
    def test_fills_only_the_new_layers(self, files, remap, against):
        files(["fc"], ["head", "fc"])
        assert remap(*against) == (["fc"], ["head"])

    def test_gives_way_to_a_renamed_layer(self, files, remap, against):
        files(["fc"], ["encoder", "head"])
        assert remap("--rename", "fc=encoder", *against) == (["encoder"], ["head"])

    def test_replaces_a_dropped_layer(self, files, remap, against):
        files(["fc", "head"], ["fc", "head"])
        assert remap("--drop", "head", *against) == (["fc"], ["head"])

    def test_is_cast_but_not_transposed_in_a_port(self, files, remap, against, tmp_path):
        files([], ["fc", "head"])
        save_file({"fc.weight": TRAINED}, "hub.safetensors", {"format": "pt"})
        (tmp_path / "port.toml").write_text('convention = "burn"\n[[rule]]\ntranspose = "**.weight"\n')
        assert remap("-r", "port.toml", "--cast", "f16", *against, source="hub.safetensors") == (["fc"], ["head"])
        assert {array.dtype for array in read_bpk(tmp_path / "out.bpk")[1].values()} == {np.dtype("<f2")}


def test_a_layer_can_be_inserted_into_a_list(files, remap, tmp_path):
    files(["l.0", "l.1"], ["l.0", "l.1", "l.2"])
    (tmp_path / "shift.toml").write_text('[[rule]]\nrenumber = "l"\nshift = 1\n')
    assert remap("-r", "shift.toml", "--against", "model.json") == (["l.1", "l.2"], ["l.0"])


def test_rules_see_the_other_files_tensors(files, remap):
    files(["layers.0"], ["layers.1"])
    assert remap("--rename", "layers=blocks") == (["blocks.0"], ["blocks.1"])


def test_fresh_weights_do_not_hide_a_renamed_layer(files):
    files(["fc"], ["encoder"])
    result = report("diff", "old.bpk", "model.json", "--with", "fresh.bpk", exits=1)
    assert "unused-tensor" in codes(result)
    assert result["suggestions"]["encoder.weight"]["from"] == ["fc.weight"]
    assert "--with fresh.bpk" in run("diff", "old.bpk", "model.json", "--with", "fresh.bpk", exits=1).said


def test_every_way_in_takes_it(files, tmp_path, monkeypatch):
    files(["fc"], ["fc", "head"])
    assert list(ckpt_tool.inspect("old.bpk", with_=tmp_path / "fresh.bpk")["tensors"]) == ["fc.weight", "head.weight"]
    assert not ckpt_tool.check("old.bpk", against="model.json").ok
    assert ckpt_tool.check("old.bpk", against="model.json", with_="fresh.bpk").ok
    keys = {"checkpoints": "old.bpk", "against": "model.json", "with": "fresh.bpk"}
    (tmp_path / "ckpt.toml").write_text("[[check]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in keys.items()))
    (tmp_path / "below").mkdir()
    monkeypatch.chdir(tmp_path / "below")
    assert "--with gives 1 tensor: head.weight" in run("check").said


def test_a_file_without_values_cannot_be_written_from(files):
    files(["fc"], ["head"])
    assert "no bytes" in run("remap", "old.bpk", "--with", "model.json", "-o", "out.bpk", exits=2).said


def test_an_old_record_takes_it_and_is_widened_on_either_side(tmp_path):
    record = FIXTURES / "burn/0.21/zoo-half.mpk"
    write_bpk(tmp_path / "new.bpk", {"extra.weight": FRESH})
    for source, extra in ((record, "new.bpk"), ("new.bpk", record)):
        tensors = report("remap", source, "--with", extra, "-o", "out.bpk", "--force")["tensors"]
        assert "extra.weight" in tensors and len(tensors) > 1
        assert "F16" not in {entry["dtype"] for entry in tensors.values()}


def test_trained_weights_that_fresh_ones_replace_stop_even_a_lenient_loader(files):
    files(["fc"], ["encoder"])
    flags = ["--with", "fresh.bpk", "--against", "model.json", "--loader", "store"]
    assert "unused-tensor" in codes(report("remap", "old.bpk", *flags, "-o", "out.bpk", exits=1))


def test_an_adapter_that_is_not_recognised_is_not_dropped_unasked(files, tmp_path):
    files([], ["fc"])
    save_file({"fc.weight": TRAINED}, "hub.safetensors", {"format": "pt"})
    save_file({f"unet_fc.lora_{way}.weight": FRESH for way in ("up", "down")}, "other.safetensors", {"format": "pt"})
    run("diff", "hub.safetensors", "model.json", "--with", "other.safetensors", "--save-rules", "r.toml", exits=1)
    assert 'drop = "unet_fc"\nundecided = true' in (tmp_path / "r.toml").read_text()
