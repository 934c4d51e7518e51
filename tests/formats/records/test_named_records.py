import gzip
import json
import math
import random
import subprocess
import sys

import numpy as np
import pytest

from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.formats.records import gunzip, reader
from ckpt_tool.storage.stores import InMemory
from tests.formats.records.records import (
    HALF,
    ID_NUMBER,
    UUID,
    array_of,
    data,
    encode,
    listed,
    param,
    read,
    read_item,
    root,
)
from tests.recorded.fixtures import BURN

FORMATS = ["mpk", "mpk.gz", "json", "json.gz"]
each_format = pytest.mark.parametrize("format", FORMATS)


def refusal(content):
    with pytest.raises(CkptError) as caught:
        read(content)
    return caught.value


@each_format
def test_names_are_the_paths_of_burn_0_22(format):
    item = {
        "layers": [{"weight": param(), "bias": None, "stride": [None, None]}, None, {"weight": param()}],
        "head": {"Wide": {"weight": param()}},
        "type": param(),
        "phantom": [],
    }
    record = read_item(item, format)
    assert list(record.tensors) == ["layers.0.weight", "layers.2.weight", "head.Wide.weight", "r#type"]
    assert (record.format, record.writer, record.role, record.notes) == (format, "0.21.0", "weights", ())


@each_format
def test_fields_named_like_a_tensors_parts_are_still_fields(format):
    item = {"value": [{"bytes": param()}], "shape": [None], "id": None, "param": {"value": [None, None], "w": param()}}
    assert list(read_item(item, format).tensors) == ["value.0.bytes", "param.w"]


@pytest.mark.parametrize(("text", "number"), [("72d17eukbtkma", ID_NUMBER), ("0400000000", 1)])
def test_an_id_is_the_number_that_burn_reads(text, number):
    assert read_item({"w": param(id=text)}).tensors["w"].param_id == number


def test_a_uuid_is_one_number_in_a_model_and_its_optimizer():
    owner = read_item({"w": param(id=UUID)}).tensors["w"].param_id
    optimizer = read_item({UUID: {"V1": {"Rank1": {"momentum": {"velocity": data([1])}}}}})
    assert optimizer.tensors[f"{owner}.momentum.velocity"].param_id == owner


@each_format
@pytest.mark.parametrize(
    ("values", "metadata", "dtype", "expected"),
    [
        ([1.5, -2.0], {}, "F32", [1.5, -2]),
        ([0.1], {"floats": "f64", "ints": "i64"}, "F64", [0.1]),
        ([15360, 0, 49152], {"floats": HALF, "ints": "i16"}, "F16", [1, 0, -2]),
        ([7, -300], {"floats": HALF, "ints": "i16"}, "I16", [7, -300]),
        ([7, -300], {}, "I32", [7, -300]),
        ([7.0], {"ints": "f32"}, "F32", [7]),
        ([True, False], {}, "BOOL", [True, False]),
        ([], {}, "F32", []),
    ],
)
def test_a_list_of_numbers_is_typed_by_its_values_and_the_metadata(format, values, metadata, dtype, expected):
    tensor = read_item({"w": listed(values)}, format, version="0.12.1", **metadata).tensors["w"]
    assert (tensor.dtype.label, array_of(tensor).tolist()) == (dtype, expected)


@each_format
def test_a_list_longer_than_the_window_keeps_every_value(format):
    bits = np.random.default_rng(0).integers(0, 2**16, 200_000).astype("<u2")
    record = read_item({"a": listed(bits.tolist()), "b": listed([15360])}, format, floats=HALF, ints="i16")
    assert array_of(record.tensors["a"]).tobytes() == bits.tobytes()
    assert array_of(record.tensors["b"]).tolist() == [1]


def test_small_integers_that_may_be_half_floats_are_pointed_out():
    record = read_item({"ids": listed([0, 1, 2]), "zeros": listed([0, 0])}, floats=HALF, ints="i16")
    assert [": ids." in note for note in record.notes] == [True]


@pytest.mark.parametrize("values", [[None, 1.0], [None, None]])
def test_a_null_among_json_numbers_is_nan(values):
    record = read_item({"w": listed(values)}, "json")
    assert math.isnan(array_of(record.tensors["w"])[0])
    assert "NaN" in record.notes[0]


@pytest.mark.parametrize("extra", [{}, {"_b": None}])
def test_json_with_sorted_keys_is_still_a_record_but_its_order_says_nothing(extra):
    record = read(json.dumps(root({"b": param([2]), "a": param()}) | extra, default=list, sort_keys=True).encode())
    assert (array_of(record.tensors["b"]).tolist(), record.order) == ([2], "file")
    assert "before the metadata" in refusal(json.dumps(root([listed([1])]) | extra, sort_keys=True).encode()).message


def test_fields_that_are_not_tensors_are_named_as_left_out():
    record = read_item({"model": {"w": param()}, "epoch": 3, "losses": [0.5, 0.25], "mean": data([2])})
    assert list(record.tensors) == ["model.w", "mean"]
    assert record.notes[0].endswith("epoch, losses.")


@each_format
def test_a_final_newline_is_no_matter(format):
    assert read(encode(root({"w": param()}), format) + b"\n").notes == ()


@pytest.mark.parametrize(
    ("item", "version", "stopped"),
    [
        ({"w": listed([1.0])}, "0.13.2", ["0.14", "0.20", "0.21"]),
        ({"w": param()}, "0.17.0", ["0.13"]),
        ({"w": {"id": UUID, "param": data([1], "BOOL") | {"dtype": "Bool"}}}, "0.20.1", ["0.13", "0.21"]),
    ],
)
def test_the_releases_that_cannot_read_a_record_are_known(item, version, stopped):
    obstacles = read_item(item, version=version).incompatibilities
    releases = ["0.13", "0.14", "0.20", "0.21"]
    assert [each for each in releases if any(o.stops(BurnVersion.parse(each)) for o in obstacles)] == stopped


@each_format
def test_a_record_cut_anywhere_is_corrupt(format):
    whole = encode(root({"a": param([1, 2]), "b": listed([1.0, 2.0])}), format)
    for length in range(len(whole)):
        if reader.recognises(whole[:length]):
            assert refusal(whole[:length]).code == "corrupt-file", length


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"shape": [3]}, "has 4 bytes, but F32 [3] takes 12"),
        ({"shape": [-1]}, "no valid shape"),
        ({"shape": None}, "no valid shape"),
        ({"dtype": "F33"}, "unknown dtype 'F33'"),
        ({"bytes": None}, "has no data"),
    ],
)
def test_a_damaged_tensor_is_named(change, said):
    error = refusal(encode(root({"w": {"id": UUID, "param": data([1]) | change}})))
    assert (error.code, error.names) == ("corrupt-file", ("w",))
    assert said in error.message


def test_a_wrong_gzip_checksum_is_noticed():
    content = bytearray(encode(root({"w": param()}), "mpk.gz"))
    content[-6] ^= 1
    assert "gzip data is damaged" in refusal(bytes(content)).message


@pytest.mark.parametrize(
    ("content", "said"), [(b"hello", "holds no Burn record"), (b'{"StateNamed":{"values":{}}}', "State file")]
)
def test_other_gzip_files_are_declined(content, said):
    error = refusal(gzip.compress(content))
    assert error.code == "not-a-checkpoint"
    assert said in error.message


OPENING = encode(root(None))[:-1]


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(OPENING + b"\x91" * 5000, id="nesting"),
        pytest.param(encode(root(0), "json")[:-3] + b"[" * 5000, id="JSON nesting"),
        pytest.param(OPENING + b"\xdd\xff\xff\xff\xff", id="entries"),
        pytest.param(OPENING + b"\xdb\xff\xff\xff\xff", id="name"),
        pytest.param(encode(root({"w": data([1]) | {"shape": [1] * 40}})), id="rank"),
        pytest.param(gzip.compress(OPENING + b"\xc6\xff\xff\xff\xff" + bytes(999)), id="unpacked size"),
        pytest.param(gzip.compress(OPENING + b"\x81\xa5value\xdd\xff\xff\xff\xff" + bytes(999)), id="unpacked list"),
    ],
)
def test_a_file_past_a_limit_is_refused(content):
    assert refusal(content).code == "limit-exceeded"


def test_a_gzip_file_of_endless_text_is_refused_early():
    assert refusal(gzip.compress(encode(root(0), "json")[:-3] + b" " * 2**26)).code == "limit-exceeded"


@pytest.mark.parametrize("file", ["zoo-half.mpk", "zoo-half.json", "zoo-half.bin", "learner/checkpoint/optim-1.mpk"])
def test_random_damage_gives_a_result_or_a_clear_error(file):
    whole, chance, refused = (BURN / "0.21" / file).read_bytes(), random.Random(0), 0
    for _ in range(300):
        content = bytearray(whole)
        for _ in range(3):
            content[chance.randrange(len(content))] = chance.randrange(256)
        try:
            reader.read(InMemory(bytes(content)))
        except CkptError:
            refused += 1
    assert refused > 30


def test_indexing_reads_next_to_nothing_of_the_tensors():
    class Counting(InMemory):
        total = 0

        def read(self, offset, length):
            self.total += length
            return super().read(offset, length)

    store = Counting(encode(root([param(np.zeros(2**18))] * 8)))
    assert len(reader.read(store).tensors) == 8
    assert store.total < store.size / 100


def test_indexing_imports_neither_numpy_nor_msgpack():
    script = (
        "import sys; from ckpt_tool.formats.detect import open_checkpoint; open_checkpoint(sys.argv[1]);"
        "print({'numpy', 'msgpack'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script, BURN / "0.21/zoo-half.mpk"], capture_output=True, text=True)
    assert done.stdout == "set()\n"


def test_gzip_is_read_at_any_offset_with_a_bounded_number_of_marks(monkeypatch):
    monkeypatch.setattr(gunzip, "MIB", 1024)
    chance = random.Random(0)
    content = chance.randbytes(2**20)
    store = gunzip.Gunzipped(InMemory(gzip.compress(content)))
    store.verify()
    assert store.size == len(content)
    assert 32 < len(store._marks) <= 128
    for offset in chance.sample(range(len(content) - 5000), 200):
        assert store.read(offset, 5000) == content[offset : offset + 5000]
