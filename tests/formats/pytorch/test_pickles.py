"""The pickle reader, and the names that it gives."""

import pickle
import sys

import pytest

from ckpt_tool.formats.pytorch.objects import Object
from ckpt_tool.formats.pytorch.pickles import Unpickler
from ckpt_tool.storage.stores import InMemory
from tests.formats.pytorch.building import call, mapping, named, plain, read, saved, storage, tensor


def as_python(node):
    if type(node) is Object:
        return {key: as_python(value) for key, value in node.entries()}
    return type(node)(map(as_python, node)) if type(node) in (list, tuple) else node


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_plain_values_of_every_protocol_read_as_python_reads_them(protocol):
    shared = ["é\n\\", "x" * 300]
    value = {"n": [0, 255, 256, 65536, -1, 2**70, 0.5, True, False, None], 3: ((), (1,), (1, 2), (1, 2, 3), (1,) * 4)}
    value |= {"twice": [shared, shared], "many": [str(n) for n in range(1500)] * 2, "one": {"key": [0]}}
    raw = pickle.dumps(value, protocol)
    found = Unpickler().load(InMemory(raw + b"rest"))
    assert (repr(as_python(found.root)), found.end) == (repr(value), len(raw))


def test_a_quoted_string_from_python_2_is_unescaped():
    assert Unpickler().load(InMemory(rb"S'a\'\n\xc3\xa9'" + b"\n.")).root == "a'\né"


def test_nothing_that_a_pickle_names_is_imported_or_called(tmp_path):
    made = tmp_path / "made"
    file = saved(mapping(a=call("os.mkdir", plain(str(made))), b=named("colorsys.ONE_THIRD"), w=tensor()))
    sys.modules.pop("colorsys", None)
    assert list(read(file).tensors) == ["w"]
    assert not made.exists()
    assert "colorsys" not in sys.modules


def test_a_container_that_holds_itself_is_walked_once():
    assert list(read(saved(b"]q\xff(h\xff" + tensor() + b"e")).tensors) == ["1"]


@pytest.mark.parametrize(
    ("value", "name", "reason"),
    [
        (call("vendor.pack", plain(4), tensor()), "x.1", "only its own code"),
        (named("vendor.Packed") + b")\x81(" + tensor() + b"tb", "x.0", "only its own code"),
        (b"}" + tensor() + b"Ns", "x.key0", "only its own code"),
        (storage(), "x", "a bare storage"),
        (call("torch._utils._rebuild_something_new", storage()), "x", "only PyTorch can rebuild"),
    ],
    ids=["argument", "state", "key", "storage", "future"],
)
def test_a_tensor_that_cannot_be_read_is_named_in_a_note(value, name, reason):
    checkpoint = read(saved(mapping(x=value)))
    [note] = checkpoint.notes
    assert not checkpoint.tensors
    assert note.startswith(f"Left out {name}: ")
    assert reason in note


def test_keys_that_are_not_text_are_spelt_out():
    keys = b"".join(plain(key) + tensor() for key in (7, ("a", 1), None, 0.5))
    assert list(read(saved(b"}(" + keys + b"u")).tensors) == ["7", "a.1", "None", "0.5"]


def test_a_name_that_is_not_unicode_can_still_be_written():
    assert list(read(saved(b"}X\2\0\0\0w\xff" + tensor() + b"s")).tensors) == ["w\\xff"]
