import struct

import numpy as np
import pytest

from ckpt_tool.core.checkpoint import Unchecked
from ckpt_tool.core.errors import CkptError
from ckpt_tool.formats.detect import open_checkpoint
from ckpt_tool.weights.records import name_by_position
from tests.formats.records.records import HALF, ID, ID_NUMBER, UUID, array_of, bincode, read
from tests.recorded.fixtures import BURN

ONE = struct.pack("<f", 1)
VECTOR = (4, ONE, 1, 1, 1)
"""Four bytes, rank 1, length 1, F32."""


def zoo(file):
    return open_checkpoint(str(BURN / "0.21" / file))


@pytest.mark.parametrize("file", ["zoo-full.bin", "zoo-half.bin.gz"])
def test_a_record_named_by_position_equals_the_named_record(file):
    record, named = zoo(file), zoo(file.replace("bin", "mpk"))
    assert list(record.tensors) == [str(position) for position in range(len(named.tensors))]
    found = name_by_position(record, named).tensors
    assert list(found) == list(named.tensors)
    for name, tensor in named.tensors.items():
        assert found[name].dtype.label == tensor.dtype.label
        assert (array_of(found[name]) == array_of(tensor)).all()


def test_naming_is_refused_where_a_shape_parts():
    named = zoo("zoo-full.mpk")
    name = list(named.tensors)[2]
    changed = named._replace(tensors=named.tensors | {name: named.tensors[name]._replace(shape=(99,))})
    with pytest.raises(CkptError, match="parts from the model at 2") as caught:
        name_by_position(zoo("zoo-full.bin"), changed)
    assert (caught.value.code, caught.value.names) == ("shape-mismatch", (name,))


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda model: {"tensors": dict(list(model.tensors.items())[:-1])}, "against nothing"),
        (lambda model: {"order": "file"}, "does not give the order"),
        (lambda model: {"unchecked": (Unchecked("head", "it is built by a macro"),)}, "head is not known"),
    ],
)
def test_naming_is_refused_unless_the_whole_order_is_known(change, said):
    named = zoo("zoo-full.mpk")
    with pytest.raises(CkptError, match=said):
        name_by_position(zoo("zoo-full.bin"), named._replace(**change(named)))


@pytest.mark.parametrize(("version", "index"), [("0.14.0", 2), ("0.16.1", 2), ("0.17.0", 2), ("0.17.0", 3)])
def test_a_dtypes_number_depends_on_the_release(version, index):
    record = read(bincode(ID, 2, b"\x00\x3c", 1, 1, index, version=version, floats=HALF, ints="i16"))
    assert (record.tensors["0"].dtype.label, record.tensors["0"].param_id) == ("F16", ID_NUMBER)


@pytest.mark.parametrize(
    ("elements", "metadata", "expected"),
    [
        ([ONE, ONE], {"version": "0.8.0", "ints": "f32"}, [1, 1]),
        ([ONE, ONE], {"version": "0.15.0"}, [1, 1]),
        ([15360, 0, 0, 49152, 15360], {"version": "0.12.1", "floats": HALF, "ints": "i16"}, [1, 0, 0, -2, 1]),
        ([1, 600], {"version": "0.13.2"}, [-1, 300]),
    ],
)
def test_the_older_layout_is_read(elements, metadata, expected):
    record = read(bincode(UUID, len(elements), *elements, 1, len(elements), 0, 0, **metadata))
    assert array_of(record.tensors["0"]).tolist() == expected


@pytest.mark.parametrize("small", [0, 0.0001, 0.5, 1])
def test_half_floats_of_any_mix_of_widths_are_read_across_windows(small):
    chance = np.random.default_rng(0)
    bits = np.where(chance.random(200_000) < small, 7, chance.integers(251, 2**16, 200_000)).astype("<u2")
    content = bincode(UUID, len(bits), *bits.tolist(), 1, len(bits), version="0.12.1", floats=HALF, ints="i16")
    assert array_of(read(content).tensors["0"]).tobytes() == bits.tobytes()


def test_an_id_inside_a_tensors_bytes_is_not_a_parameter():
    assert len(read(bincode(ID, 16, b"\x0d" + ID.encode() + b"00", 1, 4, 1)).tensors) == 1


@pytest.mark.parametrize(
    "parts",
    [
        pytest.param([ID, *VECTOR, "72d17eu!btkma", *VECTOR, ID, *VECTOR], id="a damaged id"),
        pytest.param([ID, *VECTOR, ID, 400, ONE], id="cut in a tensor"),
        pytest.param([ID, *VECTOR, b"\x0d72d"], id="cut in an id"),
        pytest.param([ID, 4, ONE, 1, 2, 1], id="a wrong shape"),
    ],
)
def test_a_tensor_is_never_passed_over(parts):
    with pytest.raises(CkptError) as caught:
        read(bincode(*parts))
    assert caught.value.code == "corrupt-file"


@pytest.mark.parametrize(
    ("state", "slots"),
    [
        ([9, *VECTOR, *VECTOR, 0], ["momentum.moment_1", "momentum.moment_2"]),
        ([9, *VECTOR, *VECTOR], ["momentum.moment_1", "momentum.moment_2"]),
        ([1, *VECTOR], ["momentum.velocity"]),
        ([9, *VECTOR], ["lr_decay.sum"]),
        ([*VECTOR, 0, *VECTOR, 1, *VECTOR], ["square_avg.square_avg", "centered.avg", "momentum.buf"]),
    ],
)
def test_an_optimizer_is_known_by_its_form(state, slots):
    record = read(bincode(1, ID, 0, 1, *state))
    assert (record.role, list(record.tensors)) == ("optimizer", [f"{ID_NUMBER}.{slot}" for slot in slots])


def test_a_schedulers_count_is_read_both_signed_and_unsigned():
    scalars = read(bincode(300)).scalars
    assert (scalars["0.current_iter"].value, scalars["0.iter_idx"].value) == (300, 150)


def test_an_exponential_schedulers_rate_is_read():
    assert read(bincode(0.01)).scalars == {"0.previous_lr": ("Float", 0.01)}
