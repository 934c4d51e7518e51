"""A run's model: the weights that stand for the run, and the source that they are held against."""

import os

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.errors import CkptError, VerdictError
from ckpt_tool.core.finding import Place
from ckpt_tool.core.wording import as_path, command
from ckpt_tool.runs.epochs import Run
from ckpt_tool.runs.folder import open_part
from ckpt_tool.weights.describing import tensors_of
from ckpt_tool.weights.request import Crate, Request


def newest_model(run: Run) -> Checkpoint:
    """What stands for a run where one set of weights is wanted."""
    file = run.newest_model
    if file is None:
        raise CkptError("this training run holds no model", hint="Name the model's file.", place=Place(run.folder))
    try:
        model = open_part(run, file, "model")
    except VerdictError as error:
        if sum(1 for epoch in run.epochs if epoch.model) > 1:
            listing = command("ckpt", "inspect", as_path(run.folder))
            error.hint = f"Name another epoch's model in place of the run. To see which are whole:\n{listing}"
        raise
    return model._replace(location=run.folder, notes=(f"The run's newest model stands for it: {file}.", *model.notes))


def with_its_config(run: Run, request: Request) -> tuple[Request, list[str]]:
    """Build the model from the run's own config, if inference loads that, or if it settles what is left open."""
    crate = request.against
    if not run.config or not isinstance(crate, Crate) or crate.options.config:
        return request, []
    configured = crate.with_config(run.path(run.config))

    def model_of(candidate: Crate) -> Checkpoint:
        return tensors_of(candidate, weights, needs_settings=request.trained_with is not None)

    try:
        weights = newest_model(run)
        plain = model_of(crate)
        is_loaded = run.config in map(os.path.basename, plain.files_read)
        if is_loaded or (plain.unchecked and len(model_of(configured).unchecked) < len(plain.unchecked)):
            return request._replace(against=configured), [f"The model is built from the run's {run.config}."]
    except CkptError:  # If it is the source that is at fault, the check itself says so.
        pass
    return request, []
