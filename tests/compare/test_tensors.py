"""What is not known on either side is reported, and is neither missing nor unused."""

import pytest

from ckpt_tool.compare.tensors import compare, kinds_agree
from ckpt_tool.core.checkpoint import Checkpoint, Unchecked
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.pattern import Pattern, PatternSet
from ckpt_tool.core.tensor import Tensor


def checkpoint(*names, unchecked=(), shape=(2,), dtype=DType.F32):
    tensors = {name: Tensor(shape, dtype) for name in names}
    return Checkpoint("sketch", None, tensors, has_data=False, unchecked=unchecked)


@pytest.mark.parametrize(("side", "absent"), [("source", "missing"), ("target", "unused")])
@pytest.mark.parametrize(("assumed", "expected"), [(False, ["other.w"]), (True, ["head.w", "other.w"])])
def test_an_unknown_part_hides_only_its_own_names(side, absent, assumed, expected):
    doubt = Unchecked("head", "its type is in another crate", assumed=assumed)
    sides = [checkpoint("w", unchecked=(doubt,)), checkpoint("w", "head.w", "other.w")]
    source, target = sides if side == "source" else reversed(sides)
    comparison = compare(source, target)
    assert comparison.unchecked == [doubt]
    assert getattr(comparison, absent) == expected
    assert compare(source, target, PatternSet([Pattern("head")])).unchecked == []


def test_an_unknown_size_on_either_side_is_unchecked():
    known, open_ended = checkpoint("w", shape=(2, 3)), checkpoint("w", shape=(None, 3))
    for source, target in ((known, open_ended), (open_ended, known)):
        (doubt,) = compare(source, target).unchecked
        assert (doubt.path, doubt.reason, doubt.assumed) == ("w", "a size is not known: [?, 3]", True)


@pytest.mark.parametrize(
    ("expected", "found", "agree"),
    [
        (DType.BOOL, DType.U8, True),
        (DType.BOOL, DType.U32, True),
        (DType.BOOL, DType.I32, False),
        (DType.BOOL, DType.F32, False),
        (DType.F32, DType.U8, False),
    ],
)
def test_only_a_bool_takes_the_integers_that_burn_saves_it_as(expected, found, agree):
    assert kinds_agree(expected, found) == agree


@pytest.mark.parametrize(
    ("expected", "found", "changed"),
    [(DType.F32, DType.F16, True), (DType.I32, DType.I64, True), (DType.BOOL, DType.U8, False)],
)
def test_another_width_fits_and_is_a_changed_dtype(expected, found, changed):
    comparison = compare(checkpoint("w", dtype=found), checkpoint("w", dtype=expected))
    assert (comparison.applied, bool(comparison.dtype_changed)) == (["w"], changed)
