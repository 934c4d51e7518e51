"""The nodes that compute, against NumPy, in chunks of every awkward size."""

import random

import numpy as np
import pytest

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import VerdictError
from ckpt_tool.core.finding import Code
from ckpt_tool.core.tensor import Fill, Reorder, Tensor
from ckpt_tool.rules.tensors import combined, constant, matrix_product, with_norms
from ckpt_tool.tensors.stream import blocks
from ckpt_tool.tensors.values import count_non_finite
from tests.tensors.arrays import content, permute, stored

SIZES = [8, 40, 104, 2**19]
NUMBERS = np.random.default_rng(0)


def streamed(tensor, size):
    return np.frombuffer(b"".join(map(bytes, blocks(tensor, size))), np.float32).reshape(tensor.shape)


def noise(*shape):
    return NUMBERS.normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("size", SIZES)
def test_each_block_meets_its_own_operand(size):
    rng = random.Random(size)
    for _ in range(150):
        dims = rng.choices([1, 2, 5, 6, 13], k=rng.randint(0, 4))
        block = tuple(rng.choice([1, 2, 4, length]) for length in dims)
        values = noise(*dims)
        spread = operand = noise(*(-(-length // step) for length, step in zip(dims, block, strict=True)))
        for axis, step in enumerate(block):
            spread = spread.take(np.arange(dims[axis]) // step, axis)
        result = combined(stored(values), "multiply", stored(operand), block)
        assert np.array_equal(streamed(result, size), values * spread), (dims, block)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("axis", [None, 0, 1, 2])
def test_norms_along_any_axis(size, axis):
    values = noise(5, 3, 7)
    others = tuple(other for other in range(3) if other != axis)
    norms = np.sqrt((values**2).sum(others, keepdims=True))
    wanted = noise(*norms.shape)
    found = streamed(with_norms(stored(values), stored(wanted), axis), size)
    np.testing.assert_allclose(found, values * wanted / norms, rtol=1e-5)


@pytest.mark.parametrize("size", SIZES)
def test_a_low_rank_update_of_a_transposed_weight(size):
    weight, up, down = noise(11, 9), noise(9, 2), noise(2, 11)
    merged = combined(permute(stored(weight), 1, 0), "add", matrix_product(stored(up), stored(down)))
    np.testing.assert_allclose(streamed(merged, size), weight.T + up @ down, atol=1e-5)


@pytest.mark.parametrize("size", SIZES)
def test_reordering_along_a_middle_axis(size):
    values = noise(5, 4, 3)
    reordered = Tensor(values.shape, DType.F32, Reorder(stored(values), 1, (0, 2, 1, 3)))
    assert np.array_equal(streamed(reordered, size), values[:, [0, 2, 1, 3]])


def test_a_product_that_overflows_is_refused():
    with pytest.raises(VerdictError) as caught:
        content(combined(stored([1, 3e38]), "multiply", constant(2)))
    assert caught.value.code is Code.CAST_OVERFLOW


def test_a_mistyped_fill_is_not_read():
    with pytest.raises(VerdictError, match="limit of 2,147,483,648") as caught:
        count_non_finite({"w": Tensor((10**6, 10**6), DType.F32, Fill(0))})
    assert caught.value.code is Code.LIMIT_EXCEEDED


def test_a_product_has_the_same_bits_in_chunks_of_any_size():
    generator = np.random.default_rng(0)
    left, right = (stored(generator.normal(size=shape).astype("<f4")) for shape in ((300, 16), (16, 4096)))
    product = matrix_product(left, right)
    assert len({b"".join(map(bytes, blocks(product, size))) for size in (2**14, 2**16, 2**19, 2**20)}) == 1
