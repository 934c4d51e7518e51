"""Open what the flags name, and make of it the request that weights and runs take."""

from functools import partial
from typing import TYPE_CHECKING

from ckpt_tool.commands.options import Options
from ckpt_tool.commands.sources import open_file_or_crate, open_weights
from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.errors import CkptError
from ckpt_tool.runs.epochs import Run
from ckpt_tool.weights.options import as_flags, flag_words
from ckpt_tool.weights.request import Crate, Request, StateHandler, Weights

if TYPE_CHECKING:
    from ckpt_tool.weights.check import DataCheck


def request_for(source: Weights | Run, against: str | None, options: Options) -> Request:
    """`against` is `diff`'s TARGET, or the other commands' `--against`."""
    if against is None and not isinstance(source, Crate):
        _refuse_model_flags(options)
    trained_with = options.files.trained_with
    return Request(
        against=None if against is None else open_weights(against, options),
        trained_with=None if trained_with is None else open_file_or_crate(trained_with, options),
        rules=options.rules,
        verdict=options.verdict,
        progress=options.progress,
        state=_state_handler(source),
        extras=tuple(open_weights(location, options) for location in options.rules.with_),
    )


def data_check_for(options: Options) -> "DataCheck | None":
    """The check that `--ids` and `--labels` ask for."""
    if not (options.files.ids or options.files.labels):
        return None
    from ckpt_tool.token_ids.check import check_indices

    return partial(check_indices, ids=options.files.ids, labels=options.files.labels)


def _refuse_model_flags(options: Options) -> None:
    """Or the user would take a verdict on the file alone for one on the model."""
    given = as_flags(options.model) + flag_words("trained_with", options.files.trained_with)
    if given:
        raise CkptError(f"{given[0]} is about a model, but none is named", hint="Add --against with its source.")


def _state_handler(source: Weights | Run) -> StateHandler | None:
    if not isinstance(source, Checkpoint) or source.role == "weights":
        return None
    from ckpt_tool.runs.optimizer.alone import state_handler

    return state_handler(source)
