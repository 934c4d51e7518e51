"""`ckpt diff` of one checkpoint or model. It writes nothing: the command saves the rules."""

from ckpt_tool.core.finding import Code
from ckpt_tool.weights.inputs import Inputs
from ckpt_tool.weights.judging import compare_as_they_are
from ckpt_tool.weights.results import Diff

_DIFFERENCES = (Code.VALUES_DIFFER, Code.SILENT_CHANGE)


def diff_weights(inputs: Inputs) -> Diff:
    """Here a difference that would load is still a difference."""
    result = compare_as_they_are(inputs, always_suggest=inputs.rules_file is not None)
    if comparison := result.comparison:
        tensors_differ = not comparison.fits or bool(comparison.dtype_changed or result.suggestions)
        result.differs = tensors_differ or any(found.code in _DIFFERENCES for found in result.findings)
    return result
