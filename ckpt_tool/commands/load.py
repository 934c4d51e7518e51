"""`ckpt_tool.load`: the values of a checkpoint, seen through the rules."""

from collections.abc import Sequence

from ckpt_tool.commands.options import Options
from ckpt_tool.commands.requests import request_for
from ckpt_tool.commands.sources import open_weights
from ckpt_tool.core.errors import CkptError, VerdictError
from ckpt_tool.core.finding import Place
from ckpt_tool.core.grading import failures, lowered
from ckpt_tool.weights.arrays import Arrays
from ckpt_tool.weights.inspect import inspect_weights
from ckpt_tool.weights.request import Crate


def load(location: str, patterns: Sequence[str], options: Options) -> Arrays:
    """A rule that fails is an error here, since there is no report to tell of it."""
    source = open_weights(location, options)
    if isinstance(source, Crate) or not source.has_data:
        hint = "Name the checkpoint itself."
        raise CkptError("this describes tensors, but holds no values", hint=hint, place=Place(source.location))
    listing = inspect_weights(source, patterns, request_for(source, options.files.against, options))
    for found in failures(lowered(listing.findings, options.verdict.allow)):
        place = Place(found.file, found.line) if found.file else None
        raise VerdictError(found.message, code=found.code, hint=found.hint, place=place, names=found.names)
    tensors = listing.checkpoint.tensors
    return Arrays(tensors, {label: name for name, label in listing.labels.items() if name in tensors})
