"""A model, read from its Rust source."""

from functools import partial

from ckpt_tool.compare.binding import bind
from ckpt_tool.core.checkpoint import Checkpoint, Unchecked
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.forward import Forward, LazyForwards
from ckpt_tool.core.schema import is_settled, open_settings
from ckpt_tool.core.wording import command, some
from ckpt_tool.rust.interpreter.session import reading
from ckpt_tool.rust.model.reader import Alternative, Model, SeveralModels, read_model, release_of
from ckpt_tool.rust.model.request import Request
from ckpt_tool.weights.fitting import Fitter
from ckpt_tool.weights.loading import with_usable_regexes
from ckpt_tool.weights.request import Crate
from ckpt_tool.weights.results import ListedModel

_ANY_WIDTH = {DType.F32: DType.ANY_FLOAT, DType.I32: DType.ANY_INT}


def load_model(crate: Crate, fit: Checkpoint | None = None, *, needs_settings: bool = False) -> Checkpoint:
    """The tensors that the crate's model asks for.

    `fit` chooses among several models and loads, and settles the lengths and options that the source leaves open.
    `needs_settings` is for a comparison with training, where a setting that is not known is unchecked.
    """
    request = _request(crate)
    fitter = Fitter(fit, crate, release_of(request)) if fit else None
    return _as_checkpoint(crate, read_model(request, fitter), fitter, needs_settings)


def model_or_list(crate: Crate) -> Checkpoint | list[ListedModel]:
    """The source's one model, or each of them if it has several models or presets."""
    try:
        model = read_model(_request(crate))
    except SeveralModels as error:
        return [_listed(alternative) for alternative in error.alternatives]
    if model.alternatives:
        return [_listed(alternative) for alternative in model.alternatives]
    return _as_checkpoint(crate, model, None, needs_settings=False)


def _listed(alternative: Alternative) -> ListedModel:
    bound = bind(alternative.schema, "", alternative.place, None)
    parameters = sum(tensor.elements or 0 for tensor in bound.tensors.values())
    module, init, place, _, choice = alternative
    return ListedModel(module, init, place, choice, len(bound.tensors), parameters, bound.unchecked)


def _request(crate: Crate) -> Request:
    options = crate.options
    if options.config_type and not options.config:
        raise CkptError("--config-type says how to read a config, but none is given", hint="Add --config FILE.")
    config = None
    if options.config:
        from ckpt_tool.storage.config_files import open_document

        config = open_document(options.config)
    return Request(
        crate.location,
        options.module,
        options.init,
        config,
        options.config_type,
        options.features,
        crate.burn,
        crate.loaded_at,
    )


def _as_checkpoint(crate: Crate, model: Model, fitter: Fitter | None, needs_settings: bool) -> Checkpoint:
    with reading(crate.location):
        bound = _bound_to(fitter, model) if fitter else bind(model.schema, "", model.place, None, model.hint)
    tensors = dict(bound.tensors)
    if model.sets_dtype:
        for name, tensor in tensors.items():
            tensors[name] = tensor._replace(dtype=_ANY_WIDTH.get(tensor.dtype, tensor.dtype))
    model.session.project.read_mentions(["rotate_half"])
    functions = model.root.scope.crate.functions if model.root else ()
    bound = bound._replace(
        location=crate.location,
        tensors=tensors,
        writer=str(model.burn) if model.burn else None,
        notes=(*model.notes, *bound.notes),
        ignores_config=model.ignores_config,
        files_read=model.files_read,
        refusals=model.refusals,
        outline=model.outline,
        release=model.session.project.release,
        load=model.load and with_usable_regexes(model.load),
        other_loads=model.other_loads,
        further_loads=model.further_loads,
        has_rotate_half=any(function.name == "rotate_half" for function in functions),
    )
    bound = bound._replace(forward=LazyForwards(partial(_forwards, model, bound)))
    return _with_open_settings(bound, model, needs_settings)


def _forwards(model: Model, bound: Checkpoint) -> dict[str, Forward]:
    from ckpt_tool.rust.forward.reader import read_forwards

    return read_forwards(model.session, model.root, bound)


def _bound_to(fitter: Fitter, model: Model) -> Checkpoint:
    """Solved sizes stay unchecked. They are put in only where they show a misfit, or help to find its fix."""
    bound = fitter.bind(model.schema, model.load, model.place, model.hint)
    solution = model.solution
    if solution is None:
        return bound
    with_its_sizes = "With the checkpoint's sizes, the model is:\n" + command("--init", solution.init)
    unchecked = [
        part if part.hint == model.hint else part._replace(hint=f"{part.hint}\n{with_its_sizes}")
        for part in bound.unchecked
    ]
    bound = bound._replace(unchecked=tuple(unchecked))
    may_fit_otherwise = fitter.fit(model.schema, model.load).is_whole and not solution.is_certain
    if may_fit_otherwise or fitter.fit(solution.schema, model.load).is_whole:
        return bound
    solved = fitter.bind(solution.schema, model.load).tensors
    tensors = {name: tensor._replace(shape=solved.get(name, tensor).shape) for name, tensor in bound.tensors.items()}
    if tensors == bound.tensors:
        return bound
    values = some([f"{name} = {str(value).lower()}" for name, value in solution.values.items()], 6)
    note = f"Sizes that the source leaves open are taken from the checkpoint: {values}."
    return bound._replace(tensors=tensors, notes=(note,))


def _with_open_settings(bound: Checkpoint, model: Model, needs_settings: bool) -> Checkpoint:
    """They do not stop a load. But whoever asks what changed since training must not be told that nothing did."""
    names = list(open_settings(model.schema)) if is_settled(model.schema) else []
    if not names:
        return bound
    hint = "Give the values with --config or --init."
    if needs_settings:
        reason = "this setting is not known, so a change since training would not show"
        unknown = (Unchecked(name, reason, model.place, hint, assumed=True) for name in names)
        return bound._replace(unchecked=(*bound.unchecked, *unknown))
    note = f"The source leaves these settings open, so they are neither recorded nor compared: {some(names)}. {hint}"
    return bound._replace(notes=(*bound.notes, note))
