"""Old, foreign and damaged containers."""

import pickle
import random
import zipfile
from pathlib import Path

import numpy as np
import pytest

from ckpt_tool import CkptError
from ckpt_tool.core.finding import Code
from ckpt_tool.formats.pytorch import reader
from tests.formats.pytorch.building import (
    SIX,
    call,
    mapping,
    old_tar,
    plain,
    read,
    saved,
    storage,
    stream,
    tensor,
    zipped,
)
from tests.tensors.arrays import Counting, content, loaded

FIXTURES = Path(__file__).parents[3] / "fixtures/torch"
W = mapping(w=tensor())
ROWS = [[0, 1, 2], [3, 4, 5]]


def values(file):
    return {name: loaded(each).tolist() for name, each in read(file).tensors.items()}


def refusal(file):
    with pytest.raises(CkptError) as caught:
        values(file)
    assert caught.value.hint
    return caught.value


@pytest.mark.parametrize("as_parameter", [False, True])
def test_a_tar_archive_from_the_first_pytorch_is_read(as_parameter):
    assert values(old_tar(as_parameter)) == {"w": ROWS, "tail": [4, 5]}


def test_a_view_of_a_storage_starts_where_the_view_does():
    assert values(stream(mapping(w=tensor((2,), (1,), 1, more=plain(("9", 3, 3)))))) == {"w": [4, 5]}


def test_an_ordered_dict_from_python_2_is_read():
    old = call("torch._utils._rebuild_tensor", storage(), plain(0), plain((2, 3)), plain((3, 1)))
    assert values(stream(call("collections.OrderedDict", b"]](U\1w" + old + b"ea"))) == {"w": ROWS}


def test_a_big_endian_archive_is_swapped_at_any_offset():
    file = saved(mapping(w=tensor(), t=tensor((2, 2), (1, 3), 1)), SIX.astype(">f4").tobytes(), byteorder="big")
    assert values(file) == {"w": ROWS, "t": [[1, 4], [2, 5]]}
    assert read(file).tensors["w"].data.store.read(6, 9) == SIX.tobytes()[6:15]


def test_the_old_format_is_little_endian_whatever_machine_wrote_it():
    assert values(stream(W, little_endian=False)) == {"w": ROWS}


def test_sizes_and_offsets_in_zip64_fields_are_read(monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 4)
    file = saved(W)
    assert b"PK\6\6" in file
    assert values(file) == {"w": ROWS}


def test_an_archive_without_a_folder_is_read():
    assert values(zipped({"data.pkl": b"\x80\2" + W + b".", "data/0": SIX.tobytes()})) == {"w": ROWS}


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_no_tensor_is_read_until_it_is_asked_for(compression):
    data = np.random.default_rng(0).bytes(2**22)
    store = Counting(saved(mapping(w=tensor((2**20,), (1,), count=2**20)), data, compression))
    checkpoint = reader.read(store)
    assert store.bytes_read < 2**17
    assert content(checkpoint.tensors["w"]) == data


def test_a_pickle_longer_than_the_first_read_is_followed_to_its_end():
    long = mapping(text=plain("x" * 700_000), numbers=plain(list(range(200_000))), w=tensor())
    assert values(stream(long)) == {"w": ROWS}


def test_a_flipped_bit_in_a_tensor_is_caught_by_its_checksum():
    file = saved(W).replace(SIX.tobytes(), (SIX + 1).tobytes())
    assert list(read(file).tensors) == ["w"]
    assert "'m/data/0' in it does not match its checksum" in refusal(file).message


@pytest.mark.parametrize("damaged", [False, True])
def test_the_checksum_is_compared_in_whatever_order_the_pieces_are_read(damaged):
    file = saved(W).replace(SIX.tobytes(), (SIX + damaged).tobytes())
    store = read(file).tensors["w"].data.store
    assert store.read(20, 4) + store.read(0, 7) == (SIX + damaged).tobytes()[20:] + (SIX + damaged).tobytes()[:7]
    if damaged:
        with pytest.raises(CkptError, match="checksum"):
            store.read(7, 13)
    else:
        assert store.read(7, 13) == SIX.tobytes()[7:20]


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (saved(mapping(w=tensor(offset=1))), "'w' reaches past the end of its storage"),
        (saved(mapping(w=tensor(strides=(4, 1)))), "'w' reaches past the end of its storage"),
        (saved(mapping(w=tensor(strides=(-3, 1)))), "'w' is malformed"),
        (saved(mapping(w=tensor(strides=(1,)))), "'w' is malformed"),
        (saved(mapping(w=tensor((0, 2**62, 2**62), (1, 1, 1)))), "'w' is malformed"),
        (saved(mapping(w=tensor(key="1"))), "lacks the storage '1'"),
        (saved(mapping(w=tensor(kind="OddStorage"))), "unknown type 'torch.OddStorage'"),
        (saved(W, bytes(20)), "expected 24 bytes, found 20"),
        (saved(W, byteorder="middle"), "neither little nor big"),
        (saved(W[:-9]), "pickle is damaged"),
        (stream(mapping(w=tensor((2,), (1,), count=2))), "not as long as its tensors say"),
        (stream(mapping(w=tensor(key="1"))), "list of storages"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_disagrees_with_itself_is_corrupt(file, message):
    error = refusal(file)
    assert message in error.message
    assert error.code == Code.CORRUPT_FILE


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (zipped({"weights.npy": b""}), "holds 'weights.npy'"),
        (zipped({}), "is empty"),
        (saved(W, compression=zipfile.ZIP_BZIP2), "compressed in a way"),
        (old_tar().replace(b"storages", b"pictures"), "tar archive is not from torch.save"),
        (pickle.dumps({"lr": 0.1}), "holds no tensors"),
        (b"\x80\2" + W + b".", "refers to data that is not in it"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_kind_of_archive_or_pickle_is_not_a_checkpoint(file, message):
    error = refusal(file)
    assert message in error.message
    assert error.code == Code.NOT_A_CHECKPOINT


@pytest.mark.parametrize("name", ["views.pt", "views_before_zip.pth"])
def test_a_file_cut_off_anywhere_is_corrupt(name):
    file = (FIXTURES / name).read_bytes()
    assert {refusal(file[:length]).code for length in range(16, len(file))} == {Code.CORRUPT_FILE}


def test_a_changed_byte_in_an_archive_never_changes_what_is_read():
    file, random_bytes = saved(W), random.Random(0)
    for position in range(len(file)):
        changed = bytearray(file)
        changed[position] ^= random_bytes.randrange(1, 256)
        try:
            assert values(bytes(changed)) == {"w": ROWS}
        except CkptError as error:
            assert error.code in (Code.CORRUPT_FILE, Code.NOT_A_CHECKPOINT, Code.LIMIT_EXCEEDED)
