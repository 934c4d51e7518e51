import math
import random

import numpy as np
import pytest

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Code
from ckpt_tool.core.tensor import Fill, Mean, Span, Strided, Tensor
from ckpt_tool.storage.stores import InMemory
from ckpt_tool.tensors import nodes, tiles
from ckpt_tool.tensors.stream import blocks
from ckpt_tool.tensors.trees import plain_spans, simplify
from ckpt_tool.tensors.values import measure
from tests.tensors.arrays import TYPES, Counting, cast, concat, content, cut, loaded, permute, reshape, resized, stored

ROOMY = [DType.F64, DType.F32, DType.F16, DType.BF16, DType.I64, DType.I16, DType.U8]


def random_leaf(rng, shape, dtype):
    """Small whole numbers, so that every cast fits and every sum is exact."""
    numbers = np.random.default_rng(rng.getrandbits(32))
    kind = rng.choice(["span", "span", "span", "view", "fill"])
    if kind == "fill":
        return Tensor(shape, dtype, Fill(7)), np.full(shape, 7, TYPES[dtype])
    if kind == "span":
        array = numbers.integers(0, 100, shape).astype(TYPES[dtype])
        return stored(array, dtype), array
    strides = tuple(rng.choice([0, 1, 2, 5, 40]) for _ in shape)
    storage = numbers.integers(0, 100, 2 + sum(np.multiply(shape, strides).tolist())).astype(TYPES[dtype])
    array = np.lib.stride_tricks.as_strided(storage, shape, [s * storage.itemsize for s in strides]).copy()
    return Tensor(shape, dtype, Strided(stored(storage, dtype).data, shape, strides)), array


def random_step(rng, tensor, array):
    verb = rng.choice(["cast", "permute", "permute", "reshape", "slice", "concat", "mean"])
    if verb == "cast" or not array.ndim:
        dtype = rng.choice(ROOMY)
        return cast(tensor, dtype), array.astype(TYPES[dtype])
    axis = rng.randrange(array.ndim)
    if verb == "permute":
        axes = rng.sample(range(array.ndim), array.ndim)
        return permute(tensor, *axes), array.transpose(axes)
    if verb == "reshape":
        shape = rng.sample(array.shape, array.ndim)
        shape = rng.choice([shape, [math.prod(shape[:2]), *shape[2:]], [*shape, 1]])
        return reshape(tensor, *shape), array.reshape(shape)
    if verb == "slice":
        start = rng.randint(0, array.shape[axis] // 2)
        stop = rng.randint(min(start + 1, array.shape[axis]), array.shape[axis])
        return cut(tensor, axis, start, stop), array.take(range(start, stop), axis)
    if verb == "concat":
        other, values = random_leaf(rng, resized(tensor, axis, rng.randint(0, 3)), tensor.dtype)
        return concat(axis, tensor, other, tensor), np.concatenate([array, values, array], axis)
    if (array.astype(np.float64) % 1).any():  # the last bit of a sum of fractions hangs on their order
        return tensor, array
    mean = array.astype(np.float64).sum(axis, keepdims=True) / max(array.shape[axis], 1)
    mean = (np.rint(mean) if tensor.dtype.kind == "int" else mean).astype(array.dtype)
    grown = Tensor(resized(tensor, axis, 2), tensor.dtype, Mean(tensor, axis, 2))
    return concat(axis, tensor, grown), np.concatenate([array, mean, mean], axis)


@pytest.mark.parametrize("size", [8, 104, 2**19])
@pytest.mark.parametrize("cramped", [False, True])
def test_random_trees_give_what_numpy_gives(size, cramped, monkeypatch):
    if cramped:  # so that small tensors take the ways meant for huge ones
        monkeypatch.setattr(nodes, "SPARE_BYTES", 64)
        monkeypatch.setattr(nodes, "MEAN_COLUMNS", 5)
        monkeypatch.setattr(tiles, "SLAB_BYTES", 128)
        monkeypatch.setattr(tiles, "TILE", 3)
    for seed in range(200):
        rng = random.Random(f"{seed} {size} {cramped}")
        shape = tuple(rng.choice([0, *[1, 2, 3, 4, 5, 7] * 4]) for _ in range(rng.choice([0, 1, 2, 2, 3, 3, 4])))
        tensor, array = random_leaf(rng, shape, rng.choice(ROOMY))
        for _ in range(rng.randint(0, 6)):
            if array.size < 500:
                tensor, array = random_step(rng, tensor, array)
        found = [bytes(block) for block in blocks(tensor, size)]
        assert b"".join(found) == array.tobytes(), seed
        assert {len(block) for block in found[:-1]} <= {size}


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((1024, 1024), (1, 0)),
        ((777, 1301), (1, 0)),
        ((3, 300_000), (1, 0)),
        ((300_000, 3), (1, 0)),
        ((3, 300, 400), (0, 2, 1)),
        ((300, 3, 400), (2, 1, 0)),
        ((64, 64, 3, 3), (2, 3, 1, 0)),
    ],
)
@pytest.mark.parametrize("dtype", [DType.U8, DType.U16, DType.U32, DType.U64])
def test_permutations_larger_than_a_tile_are_right(shape, axes, dtype, tmp_path):
    array = np.random.default_rng(0).integers(0, 2**dtype.bits, shape, TYPES[dtype])
    assert content(permute(stored(array, dtype, tmp_path / "a"), *axes)) == array.transpose(axes).tobytes()


def test_rearranging_keeps_the_bits_of_signalling_nans():
    bits = np.array([[0x7F800001, 0xFFA00000], [0x80000000, 1]], np.uint32)
    assert content(permute(stored(bits.view(np.float32)), 1, 0)) == bits.T.tobytes()


def test_splits_joins_and_undone_transposes_stay_plain_spans():
    whole = stored(np.zeros((6, 4)))
    store = whole.data.store
    swapped = concat(0, cut(whole, 0, 3, 6), cut(whole, 0, 0, 3))
    assert plain_spans(simplify(swapped)) == [Span(store, 51, 48), Span(store, 3, 48)]
    assert simplify(permute(permute(whole, 1, 0), 1, 0)).data == whole.data
    assert simplify(cast(whole, DType.FLEX32)).data == whole.data
    saved_transposed = Tensor((4, 6), DType.F32, Strided(whole.data, (4, 6), (1, 4)))
    assert simplify(permute(saved_transposed, 1, 0)).data == whole.data


def test_a_part_of_a_changed_tensor_reads_only_its_own_bytes():
    store = Counting(bytes(4 * 90 * 20))
    fused = Tensor((90, 20), DType.F32, Span(store, 0, store.size))
    content(cut(permute(cast(fused, DType.F16), 1, 0), 1, 30, 60))
    assert store.bytes_read == store.size // 3


def test_a_remote_tensor_is_read_once_in_few_requests():
    store = Counting(bytes(20 * 2**20))
    measure({"w": Tensor((store.size // 4,), DType.F32, Span(store, 0, store.size))}, histogram=True)
    assert (store.bytes_read, store.requests) == (store.size, 3)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [(DType.BF16, -0.1), (DType.F16, math.inf), (DType.U64, 2**64 - 1), (DType.BOOL_U32, 1), (DType.C64, 2)],
)
def test_a_fill_repeats_its_value(dtype, value):
    assert content(Tensor((3, 2), dtype, Fill(value))) == np.full(6, value, TYPES[dtype]).tobytes()


@pytest.mark.parametrize(
    ("dtype", "value"),
    [(DType.F16, 1e5), (DType.BF16, 1e39), (DType.U8, -1), (DType.I64, 2**63), (DType.I32, math.nan)],
)
def test_a_fill_that_does_not_fit_is_refused(dtype, value):
    with pytest.raises(CkptError) as caught:
        content(Tensor((1,), dtype, Fill(value)))
    assert caught.value.code is Code.CAST_OVERFLOW


def test_a_mean_of_halves_is_summed_without_overflow():
    rows = stored(np.full((5000, 2), 60000), DType.F16)
    assert loaded(Tensor((1, 2), DType.F16, Mean(rows, 0, 1))).tolist() == [[60000, 60000]]


@pytest.mark.parametrize("dtype", [DType.QFLOAT, DType.F4])
def test_packed_tensors_are_copied_but_never_changed(dtype):
    packed = Tensor((2, 4), dtype, Span(InMemory(b"abcd"), 0, 4))
    assert content(packed) == b"abcd"
    for changed in (permute(packed, 1, 0), cut(packed, 1, 0, 2), cast(packed, DType.F32)):
        with pytest.raises(CkptError, match=dtype.label):
            content(changed)


def test_a_view_outside_its_storage_is_a_corrupt_file():
    with pytest.raises(CkptError) as caught:
        content(Tensor((2, 2), DType.F32, Strided(stored([1, 2, 3, 4]).data, (2, 2), (3, 1))))
    assert caught.value.code is Code.CORRUPT_FILE


def test_a_tensor_without_data_says_so():
    with pytest.raises(CkptError, match="no values"):
        content(Tensor((2,), DType.F32))
