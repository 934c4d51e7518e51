"""Second moments that half precision has flushed to zero.

Adam divides the first moment by the root of the second. The second is a square, so F16 loses it long before it loses
the first, and the first step after resuming is then `moment / epsilon` instead of about one learning rate.
"""

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.finding import Code, Finding, Place, finding
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.runs.optimizer.state import states_by_id

# Adam and AdamW, Lamb, and Adan.
_MOMENT_PAIRS = (
    ("momentum.moment_1", "momentum.moment_2"),
    ("moment_1", "moment_2"),
    ("momentum.exp_avg", "momentum.exp_avg_sq"),
)
_SMALLEST_F16 = 2.0**-24
"""A first moment below this did not come through F16. In F32 it has a zero beside it only once both have decayed."""
_BLOCK_ELEMENTS = 2**17


def flushed_moments(optimizer: Checkpoint) -> list[Finding]:
    """Reads the moments of every parameter. The damage stays when a file is widened, so any dtype can show it."""
    if optimizer.role != "optimizer" or not optimizer.has_data:
        return []
    flushed = total = 0
    slots = set()
    for state in states_by_id(optimizer).values():
        for first_slot, second_slot in _MOMENT_PAIRS:
            first, second = state.tensors.get(first_slot), state.tensors.get(second_slot)
            if first and second and first.shape == second.shape and first.dtype.kind == second.dtype.kind == "float":
                flushed += _count_flushed(first, second)
                total += first.elements or 0
                slots.add(second_slot)
    if not flushed:
        return []
    share = f"{flushed / total:.0%}" if flushed * 100 >= total else "under 1%"
    message = (
        f"{flushed:,} of {total:,} second moments ({share}) are zero where the first is not, as half precision "
        "leaves them: training resumes, and its first steps are far too large"
    )
    hint = "Start a fresh optimizer, or warm the learning rate up again. Save optimizer state in full precision."
    place = Place(optimizer.location)
    return [finding(Code.SILENT_CHANGE, message, level="warning", names=sorted(slots), place=place, hint=hint)]


def _count_flushed(first: Tensor, second: Tensor) -> int:
    from ckpt_tool.tensors.numeric import is_plain, numbers
    from ckpt_tool.tensors.stream import blocks

    if not (is_plain(first.dtype) and is_plain(second.dtype)):
        return 0
    first_blocks = blocks(first, _BLOCK_ELEMENTS * first.dtype.bits // 8)
    second_blocks = blocks(second, _BLOCK_ELEMENTS * second.dtype.bits // 8)
    count = 0
    for first_block, second_block in zip(first_blocks, second_blocks, strict=True):
        is_moving = abs(numbers(first_block, first.dtype)) >= _SMALLEST_F16
        is_zero = numbers(second_block, second.dtype) == 0
        count += int((is_moving & is_zero).sum())
    return count
