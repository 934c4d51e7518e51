"""The builds in which a load exists. A plain `cargo build` may leave one out, as with a feature called `pretrained`."""

from collections.abc import Iterator

from ckpt_tool.rust.interpreter.session import Session
from ckpt_tool.rust.loads.calls import LOADING_METHODS
from ckpt_tool.rust.model.expression import parse_init, telling_words
from ckpt_tool.rust.model.request import Request
from ckpt_tool.rust.model.roots import path_in
from ckpt_tool.rust.opening import open_session

_MOST_BUILDS = 8


def session_for(request: Request) -> Session:
    """The interpreter for the source as this request builds it."""
    return open_session(request.location, request.features, request.burn, _model_names(request), request.also_built)


def _model_names(request: Request) -> frozenset[str]:
    if request.module:
        return frozenset(path_in(request.module)[-1:])
    if request.init and not request.config:  # which section of a config counts may depend on any model
        return telling_words(parse_init(request.init))
    return frozenset()


def with_hidden_loads(request: Request) -> Iterator[Request]:
    """The request with each set of features that switches another load on. Features that the user gave stand."""
    if request.features:
        return
    for features in session_for(request).project.features_hiding(LOADING_METHODS)[:_MOST_BUILDS]:
        yield request._replace(features=features)
