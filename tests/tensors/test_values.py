import json
import math
import os
import threading
from unittest.mock import Mock

import numpy as np
import pytest
import xxhash

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.tensor import Span, Tensor
from ckpt_tool.storage.stores import InMemory
from ckpt_tool.tensors.difference import differences
from ckpt_tool.tensors.values import count_non_finite, measure
from tests.tensors.arrays import FLOATS, TYPES, Counting, cast, permute, stored

NAN, INF = math.nan, math.inf


def values_of(tensor, **options):
    return measure({"w": tensor}, **options)["w"]


def difference(a, b):
    return differences({"w": (a, b)})["w"]


def packed(content, scheme=None):
    return Tensor((4,), DType.QFLOAT, Span(InMemory(content), 0, len(content)), scheme=scheme)


@pytest.mark.parametrize("dtype", [DType.F64, DType.F32, DType.F16, DType.BF16, DType.F8_E5M2])
def test_statistics_cover_the_finite_values_and_the_hash_all_bytes(dtype):
    array = np.random.default_rng(0).normal(1, 1, 700_000).astype(TYPES[dtype])
    array[[5, 300_000, 600_000, -1]] = [NAN, INF, NAN, -INF]
    finite = array[np.isfinite(array)].astype(np.float64)
    found = values_of(stored(array, dtype))
    assert found.hash == "xxh3-128:" + xxhash.xxh3_128_hexdigest(array.tobytes())
    assert found.stats == pytest.approx(
        {"min": finite.min(), "max": finite.max(), "mean": finite.mean(), "sum": finite.sum(), "nan": 2, "inf": 2}
        | {"std": finite.std()},
        rel=1e-12,
    )


def test_a_tensor_measures_the_same_before_and_after_it_is_written():
    array = np.random.default_rng(0).normal(size=(900, 700)).astype(np.float32)
    assert values_of(permute(stored(array), 1, 0), histogram=True) == values_of(stored(array.T), histogram=True)


@pytest.mark.parametrize(
    ("dtype", "numbers"),
    [(DType.U64, [2**64 - 1, 2**64 - 2]), (DType.I64, [-(2**63), -(2**63), 5]), (DType.I8, [127] * 9)],
)
def test_integer_statistics_are_exact(dtype, numbers):
    stats = values_of(stored(numbers, dtype)).stats
    assert (stats["min"], stats["max"], stats["sum"]) == (min(numbers), max(numbers), sum(numbers))


def test_bools_count_as_zero_and_one():
    stats = values_of(stored([0, 1, 256, 1], DType.BOOL_U32)).stats
    assert (
        json.dumps(stats)
        == '{"min": 0, "max": 1, "mean": 0.75, "std": 0.4330127018922193, "sum": 3, "nan": 0, "inf": 0}'
    )


@pytest.mark.parametrize("numbers", [[], [NAN]])
def test_with_no_finite_value_there_are_no_extremes(numbers):
    found = values_of(stored(numbers), histogram=True)
    assert found.stats == {"min": None, "max": None, "mean": None, "std": None, "sum": 0, "nan": len(numbers), "inf": 0}
    assert found.histogram is None


def test_a_sum_beyond_f64_is_left_out_but_the_mean_is_not():
    stats = values_of(stored([1.5e308, 1.7e308], DType.F64)).stats
    assert (stats["sum"], stats["mean"]) == (None, pytest.approx(1.6e308))


def test_quantized_and_complex_tensors_have_a_hash_alone():
    for tensor in (packed(b"abcd"), stored([1j], DType.C64)):
        found = values_of(tensor, histogram=True)
        assert found.hash.startswith("xxh3-128:") and found.stats is found.histogram is None


def test_a_small_histogram_is_exact():
    array = np.random.default_rng(0).normal(size=5000)
    assert values_of(stored(array, DType.F64), histogram=True).histogram == tuple(np.histogram(array, 16)[0])
    assert values_of(stored([3, 3]), histogram=True).histogram == (2, *[0] * 15)


def test_a_large_histogram_samples_every_column():
    counts = values_of(stored(np.tile(np.arange(16), (2**16, 1))), histogram=True).histogram
    assert max(counts) - min(counts) <= 1 < min(counts)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", FLOATS, ids=lambda dtype: dtype.name)
def test_the_scan_finds_exactly_the_patterns_that_are_not_finite(dtype):
    top = min(dtype.bits, 16)
    patterns = np.arange(2**top, dtype=f"u{dtype.bits // 8}") << (dtype.bits - top)
    array = np.concatenate([patterns, patterns - 1]).view(TYPES[dtype])
    finite = np.isfinite(array)
    tensors = {"finite": stored(array[finite], dtype), "all": stored(array, dtype)}
    expected = {"all": (np.isnan(array).sum(), np.isinf(array).sum())}
    for index in np.flatnonzero(~finite):
        tensors[index] = stored(array[[1, index]], dtype)
        expected[index] = (1, 0) if np.isnan(array[index]) else (0, 1)
    assert count_non_finite(tensors) == expected


def test_the_scan_does_not_read_integers():
    store, done = Counting(bytes(64)), []
    assert count_non_finite({"ids": Tensor((8,), DType.I64, Span(store, 0, 64))}, done.append) == {}
    assert (store.bytes_read, sum(done)) == (0, 64)


@pytest.mark.parametrize("allowed", [True, False])
def test_threads_keep_the_order_and_count_every_byte(tmp_path, allowed, monkeypatch):
    if not allowed:
        monkeypatch.setattr(threading.Thread, "start", Mock(side_effect=RuntimeError("can't start new thread")))
    tensors = {f"t{i}": stored(np.full(10 ** (i % 2 * 5), i), path=tmp_path / str(i)) for i in range(12)}
    done = []
    found = measure(tensors, progress=done.append)
    assert [(name, each.stats["max"]) for name, each in found.items()] == [(f"t{i}", i) for i in range(12)]
    assert sum(done) == sum(tensor.nbytes for tensor in tensors.values())


def test_a_file_cut_short_while_it_is_read_is_an_error_from_any_thread(tmp_path):
    tensors = {str(i): stored(np.zeros(200_000), path=tmp_path / str(i)) for i in range(6)}
    os.truncate(tmp_path / "3", 1000)
    with pytest.raises(CkptError, match="truncated"):
        count_non_finite(tensors)


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (stored([1, NAN, INF]), stored([1, NAN, INF]), (True, 0, 0)),
        (stored([0.0, NAN]), stored([-0.0, -NAN]), (True, 0, 0)),
        (stored([]), stored([], DType.F16), (True, 0, 0)),
        (stored(2), stored(2, DType.I8), (True, 0, 0)),
        (stored([1, 0], DType.BOOL), stored([1, 0], DType.BOOL_U32), (True, 0, 0)),
        (stored([100, 1, 0, NAN, INF]), stored([90, 2, 0, NAN, INF]), (False, 10, 0.5)),
        (stored([1, NAN]), stored([1, 1]), (False, None, None)),
        (stored([INF]), stored([-INF]), (False, None, None)),
        (stored([-128], DType.I8), stored([127], DType.I8), (False, 255, 255 / 128)),
        (stored([2**62, 0], DType.I64), stored([2**62 + 1, 0], DType.U64), (False, 1, 2**-62)),
        (stored([3j], DType.C64), stored([4], DType.C64), (False, 5, 1.25)),
        (stored([1], DType.F16), stored([2**-7], DType.BF16), (False, 1 - 2**-7, 1 - 2**-7)),
        (packed(b"abcd"), packed(b"abcd"), (True, None, None)),
        (packed(b"abcd"), packed(b"abce"), (False, None, None)),
        (packed(b"abcd", "Q8"), packed(b"abcd", "Q4"), (False, None, None)),
    ],
)
def test_differences_compare_numbers(a, b, expected):
    assert difference(a, b) == difference(b, a)
    assert difference(a, b)[:3] == expected


@pytest.mark.parametrize("scale", [1, 1e200, 1e-200])
def test_the_relative_difference_is_that_of_the_l2_norms_over_all_blocks(scale):
    a = np.random.default_rng(0).normal(size=300_000)
    b = np.concatenate([a[:-10], np.zeros(10)])
    found = difference(stored(a * scale, DType.F64), stored(b * scale, DType.F64))
    assert found.rel_l2 == pytest.approx(np.linalg.norm(a[-10:]) / np.linalg.norm(a), rel=1e-9)


def test_the_standard_deviation_survives_a_large_mean():
    array = np.random.default_rng(0).normal(1e9, 1e-3, 200_000)
    assert values_of(stored(array, DType.F64)).stats["std"] == pytest.approx(array.std(), rel=1e-6)


def test_one_changed_element_is_found_wherever_it_lies(tmp_path):
    ones = np.ones(300_001, np.float32)
    original = stored(ones, path=tmp_path / "a")
    for index in (0, 2**17 - 1, 2**17, 300_000):
        changed = ones.copy()
        changed[index] = 4
        assert difference(original, stored(changed, path=tmp_path / str(index)))[:3] == (False, 3, 0.75)


def test_a_cast_differs_from_its_source_by_its_rounding():
    array = np.random.default_rng(0).normal(size=400_000).astype(np.float32)
    found = difference(stored(array), cast(stored(array), DType.F16))
    assert found.max_abs == np.abs(array.astype(np.float64) - array.astype(np.float16)).max()
