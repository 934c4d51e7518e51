"""Files that PyTorch wrote, against the values that PyTorch gave for them."""

import json
from pathlib import Path

import numpy as np
import pytest

from ckpt_tool.core.dtype import DType, parse_dtype
from ckpt_tool.core.tensor import Span, Strided
from ckpt_tool.formats.detect import open_checkpoint
from ckpt_tool.formats.pytorch import reader
from tests.formats.pytorch.building import deflated, read
from tests.tensors.arrays import Counting, content, loaded

USUAL = Path(__file__).parents[3] / "fixtures/torch"
UNUSUAL = USUAL / "unusual"
VALUES = json.loads((USUAL / "containers.json").read_text())
BYTES = json.loads((UNUSUAL / "expected.json").read_text())
DTYPES = {"float8_e4m3fn": DType.F8_E4M3, "float8_e5m2": DType.F8_E5M2, "complex64": DType.C64}


def described(checkpoint):
    return {
        name: {"dtype": tensor.dtype.label, "shape": list(tensor.shape), "values": loaded(tensor).ravel().tolist()}
        for name, tensor in checkpoint.tensors.items()
    }


@pytest.mark.parametrize("file", VALUES)
def test_every_tensor_has_the_name_order_and_values_it_had_in_pytorch(file):
    checkpoint = open_checkpoint(str(USUAL / file))
    assert list(described(checkpoint).items()) == list(VALUES[file].items())
    assert (checkpoint.format, checkpoint.convention, checkpoint.notes) == ("pytorch", "pytorch", ())


@pytest.mark.parametrize("file", [file for file in VALUES if "before_zip" not in file])
def test_an_archive_that_was_compressed_again_reads_the_same(file):
    assert described(read(deflated((USUAL / file).read_bytes()))) == VALUES[file]


@pytest.mark.parametrize("file", BYTES)
def test_an_unusual_file_gives_its_tensors_and_names_those_left_out(file):
    checkpoint = open_checkpoint(str(UNUSUAL / file))
    found = {name: (each.dtype, list(each.shape), content(each).hex()) for name, each in checkpoint.tensors.items()}
    assert found == {
        name: (DTYPES.get(each["dtype"]) or parse_dtype(each["dtype"]), each["shape"], each["bytes"])
        for name, each in BYTES[file]["tensors"].items()
    }
    left_out = " ".join(note for note in checkpoint.notes if note.startswith("Left out"))
    assert bool(left_out) == bool(BYTES[file]["left_out"])
    assert all(name in left_out for name in BYTES[file]["left_out"])


def test_tied_tensors_share_their_data():
    embed, head = open_checkpoint(str(USUAL / "tied.pt")).tensors.values()
    assert embed.data == head.data


def test_only_a_tensor_whose_values_are_out_of_order_is_strided():
    assert {type(each.data) for each in open_checkpoint(str(UNUSUAL / "offsets.pt")).tensors.values()} == {Span}
    assert {type(each.data) for each in open_checkpoint(str(USUAL / "views.pt")).tensors.values()} == {Strided}


@pytest.mark.parametrize("file", VALUES)
def test_the_number_of_reads_does_not_grow_with_the_tensors(file):
    store = Counting((USUAL / file).read_bytes())
    reader.read(store)
    assert store.requests <= 6


def test_files_of_other_formats_are_not_recognised():
    others = [path for path in USUAL.parent.rglob("*") if path.suffix in (".bpk", ".safetensors", ".mpk", ".json")]
    assert others
    assert not [path for path in others if reader.recognises(path.read_bytes()[:1024])]
    assert not reader.recognises(np.uint64(0x0280).tobytes() + b'{"a":')
