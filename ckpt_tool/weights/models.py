"""A model, read from its Rust source."""

from ckpt_tool.compare.binding import Names, bind, closeness
from ckpt_tool.core.checkpoint import LEGACY_FORMATS, Checkpoint, Unchecked
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.schema import Schema, is_settled, open_settings
from ckpt_tool.core.wording import some
from ckpt_tool.rust.interpreter.session import reading
from ckpt_tool.rust.model.building import Request
from ckpt_tool.rust.model.reader import Model, read_model
from ckpt_tool.storage.config_files import open_document
from ckpt_tool.weights.request import Crate

_ANY_WIDTH = {DType.F32: DType.ANY_FLOAT, DType.I32: DType.ANY_INT}


def load_model(crate: Crate, fit: Checkpoint | None = None, *, needs_settings: bool = False) -> Checkpoint:
    """The tensors that the crate's model asks for.

    `fit` chooses among several models, and settles the lengths and options that the source leaves open.
    `needs_settings` is for a comparison with training, where a setting that is not known is unchecked.
    """
    location, options = crate.location, crate.options
    if options.config_type and not options.config:
        raise CkptError("--config-type says how to read a config, but none is given", hint="Add --config FILE.")
    config = open_document(options.config) if options.config else None
    request = Request(location, options.module, options.init, config, options.config_type, options.features, crate.burn)
    names = Names(fit.tensors) if fit else None

    def score(schema: Schema) -> float:
        return closeness(bind(schema, location, None, names), fit) if fit else 0

    with reading(location):
        model = read_model(request, score if fit else None)
        # The stores of Burn 0.19 give the items of a tuple no index.
        burn = crate.burn or model.burn
        is_flat = fit is not None and fit.format not in LEGACY_FORMATS and burn is not None and burn[:2] == (0, 19)
        bound = bind(model.schema, location, model.place, names, model.hint, numbers_tuples=not is_flat)
    tensors = bound.tensors
    if model.sets_dtype:
        tensors = {
            name: tensor._replace(dtype=_ANY_WIDTH.get(tensor.dtype, tensor.dtype)) for name, tensor in tensors.items()
        }
    writer = str(model.burn) if model.burn else None
    bound = bound._replace(tensors=tensors, writer=writer, notes=model.notes, ignores_config=model.ignores_config)
    bound = bound._replace(outline=model.outline)
    return _with_open_settings(bound, model, needs_settings)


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
