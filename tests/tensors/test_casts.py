import sys

import ml_dtypes
import numpy as np
import pytest

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Code
from ckpt_tool.core.tensor import Cast, Tensor
from ckpt_tool.tensors import casts, kernels
from ckpt_tool.tensors.values import measure
from tests.tensors.arrays import BOOLS, FLOATS, INTS, TYPES, cast, content, cut, loaded, stored

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def samples(dtype):
    """Every bit pattern of a narrow type. Of a wide one, every top 16 bits over tails that sit on and beside ties."""
    if dtype.bits <= 16:
        return np.arange(2**dtype.bits, dtype=f"u{dtype.bits // 8}").view(TYPES[dtype])
    tails = [0, 1, 0xFFF, 0x1000, 0x1001, 0x3000, 0x7FFF, 0x8000, 0x8001, 0xFFFF]
    if dtype.bits == 64:
        tails = [0, 1, 1 << 41, (1 << 41) + 1, 1 << 44, (1 << 44) + 1, 3 << 44, 1 << 28, 2**48 - 1]
    tops = np.arange(2**16, dtype=np.uint64)[:, None] << np.uint64(dtype.bits - 16)
    return (tops | np.array(tails, np.uint64)).ravel().astype(f"u{dtype.bits // 8}").view(TYPES[dtype])


def reference(values, target):
    direct = np.can_cast(values.dtype, TYPES[target], "unsafe")
    return (values if direct else values.astype(np.float32)).astype(TYPES[target])


@pytest.mark.parametrize("target", FLOATS, ids=lambda dtype: dtype.name)
@pytest.mark.parametrize("source", FLOATS | INTS, ids=lambda dtype: dtype.name)
def test_a_cast_to_floats_gives_the_bits_of_numpy_and_ml_dtypes_or_refuses(source, target):
    values = samples(source)
    finite, expected = np.isfinite(values), reference(values, target)
    lost = finite & ~np.isfinite(expected)
    for kept in (finite & ~lost, ~lost):  # without NaNs, a cast takes a quicker way
        assert content(cast(stored(values[kept], source), target)) == expected[kept].tobytes()
    if lost.any():
        nearest = values[lost][np.abs(values[lost].astype(np.float64)).argmin()]
        with pytest.raises(CkptError) as caught:
            content(cast(stored(np.full(5000, nearest), source), target))
        assert caught.value.code is Code.CAST_OVERFLOW


@pytest.mark.parametrize("target", [DType.F16, DType.BF16])
@pytest.mark.parametrize("nan", [0x7F800001, 0x7FFFFFFF, 0xFFFFFFFF, 0xFFFF8000, 0x7FC00000])
def test_a_lone_nan_stays_a_nan_whatever_its_payload(nan, target):
    values = np.ones(5000, np.float32)
    values.view(np.uint32)[77] = nan
    assert content(cast(stored(values), target)) == values.astype(TYPES[target]).tobytes()


@pytest.mark.parametrize("target", INTS, ids=lambda dtype: dtype.name)
@pytest.mark.parametrize("source", INTS, ids=lambda dtype: dtype.name)
def test_an_integer_is_kept_exactly_or_refused(source, target):
    have, want = np.iinfo(INTS[source]), np.iinfo(INTS[target])
    low, high = max(have.min, want.min), min(have.max, want.max)
    assert loaded(cast(stored([low, 0, high], source), target)).tolist() == [low, 0, high]
    for value in (low - 1, high + 1):
        if have.min <= value <= have.max:
            with pytest.raises(CkptError, match=f"{value} does not fit"):
                content(cast(stored([0, value], source), target))


def test_floats_become_integers_by_dropping_the_fraction():
    assert loaded(cast(stored([-0.9, 1.9, 255.5]), DType.U8)).tolist() == [0, 1, 255]


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 2.0**63])
def test_a_float_that_no_integer_holds_is_refused(value):
    with pytest.raises(CkptError, match="does not fit in I64"):
        content(cast(stored([1, value]), DType.I64))


@pytest.mark.parametrize("target", [*BOOLS, DType.I32, DType.BF16], ids=lambda dtype: dtype.name)
@pytest.mark.parametrize("source", BOOLS, ids=lambda dtype: dtype.name)
def test_truth_survives_between_bool_stores(source, target):
    true = 1 if source is target else 2 ** (source.bits - 1)
    assert loaded(cast(stored([0, 1, true], source), target)).tolist() == [0, 1, 1]


def test_complex_numbers_do_not_lose_their_imaginary_part():
    with pytest.raises(CkptError, match="C64 cannot be cast to F32"):
        content(cast(stored([1j], DType.C64), DType.F32))


def test_an_overflow_names_the_tensor_and_the_value():
    with pytest.raises(CkptError, match=r"^fc\.weight: the value -70000\.0 does not fit in F16") as caught:
        measure({"fc.weight": cast(stored([np.inf, 66000, -70000]), DType.F16)})
    assert caught.value.names == ("fc.weight",)


def test_an_allowed_overflow_gives_infinity_but_never_a_wrapped_integer():
    allowed = Cast(stored([1, 1e9, -1e9]), may_overflow=True)
    assert loaded(cut(Tensor((3,), DType.F16, allowed), 0, 1, 3)).tolist() == [np.inf, -np.inf]
    with pytest.raises(CkptError, match="does not fit in I16"):
        content(Tensor((3,), DType.I16, allowed))


def test_computed_values_are_rounded_to_bf16_once():
    just_over_a_tie, tie, just_under_a_tie = 1 + 2**-8 + 2**-40, 1 + 2**-8, 1 + 3 * 2**-8 - 2**-40
    encoded = casts.encode(np.array([just_over_a_tie, tie, just_under_a_tie, -just_over_a_tie]), DType.BF16)
    assert np.frombuffer(encoded, np.uint16).tolist() == [0x3F81, 0x3F80, 0x3F81, 0xBF81]


@pytest.mark.parametrize("dtype", [DType.F16, DType.BF16])
@pytest.mark.parametrize("numkong", ["absent", "flushing"])
def test_halves_are_right_where_numkong_is_absent_or_inexact(numkong, dtype, monkeypatch):
    smallest_normal = float(ml_dtypes.finfo(TYPES[dtype]).smallest_normal)
    exact_kernel = kernels._numkong_narrow

    def flushing_kernel(singles, dtype):
        return exact_kernel(np.where(np.abs(singles) < smallest_normal, np.float32(0), singles), dtype)

    if numkong == "absent":
        monkeypatch.setitem(sys.modules, "numkong", None)
    else:
        monkeypatch.setattr(kernels, "_numkong_narrow", flushing_kernel)
    monkeypatch.setattr(kernels, "is_trusted", kernels.is_trusted.__wrapped__)
    values = np.linspace(-2 * smallest_normal, 2 * smallest_normal, 10_000, dtype=np.float32)
    assert content(cast(stored(values), dtype)) == values.astype(TYPES[dtype]).tobytes()


@pytest.mark.parametrize("dtype", [DType.F8_E4M3, DType.F8_E5M2])
@pytest.mark.parametrize("repeats", [1, 64], ids=["NumPy", "numkong"])
def test_every_8_bit_float_widens_as_ml_dtypes_has_it(dtype, repeats):
    bits = np.tile(np.arange(256, dtype=np.uint8), repeats)
    assert np.array_equal(kernels.widen(bits, dtype), bits.view(TYPES[dtype]).astype(np.float32), equal_nan=True)
