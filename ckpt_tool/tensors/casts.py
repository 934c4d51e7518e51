"""One block of elements in another dtype, bit for bit as NumPy and ml_dtypes give it, or a refusal."""

import numpy as np

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import CkptError, VerdictError
from ckpt_tool.core.finding import Code
from ckpt_tool.tensors import kernels
from ckpt_tool.tensors.numeric import Array, all_finite, as_bytes, is_plain, numbers, numpy_type

_WITHIN_SINGLE = (DType.F32, DType.FLEX32, DType.F16, DType.BF16)
_QUICK_SOURCES = (*_WITHIN_SINGLE, DType.F8_E4M3, DType.F8_E5M2)
_QUICK_TARGETS = (*_WITHIN_SINGLE, DType.F64)


def require_castable(source: DType, target: DType) -> None:
    """Refuse packed elements, and complex ones that would lose their imaginary part."""
    if not is_plain(source) or not is_plain(target) or (source.kind == "complex" and target.kind != "complex"):
        raise CkptError(f"{source} cannot be cast to {target}", hint="Leave this tensor out of the cast's pattern.")


def cast(block: memoryview, source: DType, target: DType, may_overflow: bool = False) -> memoryview:
    """`may_overflow` lets a float become infinite. An integer type has no such value, so it is refused either way."""
    with np.errstate(all="ignore"):
        if target.kind == "bool":
            return as_bytes((numbers(block, source) != 0).astype(numpy_type(target)))
        if target.kind == "int":
            return _to_integers(numbers(block, source), target)
        if source in _QUICK_SOURCES and target in _QUICK_TARGETS:
            # Only NaNs come out differently on the quick way; rounding one to BF16 can even carry it round to zero.
            singles = numbers(block, source)
            result = _from_singles(singles, target)
            if all_finite(result, target) and not (target is DType.BF16 and np.isnan(singles.max(initial=0))):
                return result
        return _to_floats(block, source, target, may_overflow)


def encode(values: Array, target: DType) -> memoryview:
    """Computed values of double precision as `target`. An integer type takes the nearest whole number."""
    if target.kind == "complex":
        return as_bytes(values.astype(np.complex64))
    if target.kind != "float":
        values = np.rint(values)
    if target is DType.BF16 and np.abs(values).max(initial=0) < 2.0**127:
        return _from_singles(_rounded_to_odd(values), target)
    return cast(as_bytes(values), DType.F64, target)


def _rounded_to_odd(values: Array) -> Array:
    """F32 values that round to a narrower type just as the F64 ones do: no inexact one lands on a tie."""
    singles = values.astype(np.float32)
    inexact, too_far = singles != values, np.abs(singles) > np.abs(values)
    bits = singles.view(np.uint32)
    bits -= too_far
    bits |= inexact
    return singles


def _from_singles(singles: Array, target: DType) -> memoryview:
    if target in (DType.F16, DType.BF16):
        return as_bytes(kernels.narrow(singles, target))
    return as_bytes(singles.astype(numpy_type(target), copy=False))


def _to_floats(block: memoryview, source: DType, target: DType, may_overflow: bool) -> memoryview:
    values = numbers(block, source) if source.kind == "bool" else np.frombuffer(block, numpy_type(source))
    if not np.can_cast(values.dtype, numpy_type(target), "unsafe"):  # ml_dtypes lacks some pairs of its own types
        values = numbers(block, source)
    result = as_bytes(values.astype(numpy_type(target)))
    if not may_overflow and not all_finite(result, target):
        before = numbers(block, source)
        lost = np.isfinite(before) & ~np.isfinite(numbers(result, target))
        if lost.any():
            raise overflow(before[lost][np.abs(before[lost]).argmax()], target)
    return result


def _to_integers(values: Array, target: DType) -> memoryview:
    limits = np.iinfo(numpy_type(target))
    for extreme in (values.max(), values.min()):
        if not np.isfinite(extreme) or not limits.min <= int(extreme) <= limits.max:
            raise overflow(extreme, target)
    return as_bytes(values.astype(numpy_type(target)))


def overflow(value: object, target: DType) -> CkptError:
    """The error for a value that `target` cannot hold."""
    instead = "bf16 has the range of f32" if target is DType.F16 else "choose a wider type"
    return VerdictError(
        f"the value {value!s} does not fit in {target}",
        hint=f"Leave this tensor as it is, or cast it to another type: {instead}.",
        code=Code.CAST_OVERFLOW,
    )
