"""Which of Burn's layers a model has gained, lost or exchanged since training, where no tensor shows it."""

from collections.abc import Iterator, Mapping
from typing import TypeVar

from ckpt_tool.burn.configs.catalogue import entries
from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.names import is_below, join, leaf, parent, prefixes

T = TypeVar("T")

_WRAPPERS = frozenset({"Activation", "Normalization"})
_IDLE_AT_INFERENCE = frozenset({"Dropout", "GaussianNoise", "Identity"})
_WITHOUT_CONFIG = _IDLE_AT_INFERENCE | {"Gelu", "GLU", "HardSwish", "LogSigmoid", "Mish", "Relu", "Selu", "Sigmoid"}
_WITHOUT_CONFIG |= {"SiLU", "Softsign", "Tanh"}


def is_burns(layer: str) -> bool:
    """Whether Burn has a layer of this name."""
    return layer in _WITHOUT_CONFIG or layer + "Config" in entries()


def changed_layers(trained: Checkpoint, model: Checkpoint) -> list[tuple[str, str | None, str | None]]:
    """The path, the layer in training and the layer now. None stands for no layer."""
    exchanged = list(_exchanged(trained, model))
    told = {path for path, _, _ in exchanged}
    lost = [(path, was, None) for path, was in _only_in(trained, model).items()]
    gained = [(path, None, now) for path, now in _only_in(model, trained).items()]
    others = [(path, was, now) for path, was, now in (*lost, *gained) if told.isdisjoint(prefixes(path))]
    return [*exchanged, *others]


def follow_renamed_layers(trained: Checkpoint, model: Checkpoint) -> Checkpoint:
    """A field without tensors can be renamed or moved with no rule, so a layer lost and one gained are taken as one."""
    lost, gained, moves = _only_in(trained, model), _only_in(model, trained), {}
    for exactly in (True, False):
        waiting: dict[str, list[str]] = {}
        for path in reversed(gained):
            waiting.setdefault(_likeness(model, path, gained[path], exactly), []).append(path)
        for path in list(lost):
            if alike := waiting.get(_likeness(trained, path, lost[path], exactly)):
                moves[path] = alike.pop()
                del lost[path], gained[moves[path]]

    def rekeyed(by_path: Mapping[str, T]) -> dict[str, T]:
        return {_moved(path, moves): value for path, value in by_path.items()}

    variants = frozenset(_moved(path, moves) for path in trained.variants)
    return trained._replace(settings=rekeyed(trained.settings), modules=rekeyed(trained.modules), variants=variants)


def _likeness(side: Checkpoint, path: str, layer: str, with_settings: bool) -> str:
    return f"{layer} {sorted(side.settings.get(path, {}).items())}" if with_settings else layer


def _moved(path: str, moves: Mapping[str, str]) -> str:
    for prefix in prefixes(path):
        if prefix in moves:
            return moves[prefix] + path[len(prefix) :]
    return path


def _exchanged(trained: Checkpoint, model: Checkpoint) -> Iterator[tuple[str, str, str]]:
    """A ReLU that became a GELU, or a LayerNorm a GroupNorm. A user's struct may change its name freely."""
    holds_tensors = _holding_tensors(trained) | _holding_tensors(model)
    old, new = _kinds(trained), _kinds(model)
    for path, now in new.items():
        was = old.get(path, now)
        if was == now or {was, now} <= _IDLE_AT_INFERENCE:
            continue
        if join(path, was) in trained.variants and join(path, now) in model.variants:
            is_silent = join(path, was) not in holds_tensors and join(path, now) not in holds_tensors
        else:
            is_silent = is_burns(was) and is_burns(now) and _WRAPPERS.isdisjoint((was, now))
        if is_silent:
            yield path, was, now


def _only_in(side: Checkpoint, other: Checkpoint) -> dict[str, str]:
    """The layers without tensors that compute something, and that the other side is known not to have."""
    if "" not in side.modules or "" not in other.modules:
        return {}
    holds_tensors, kinds = _holding_tensors(side), _kinds(side)
    shared = {path for name in (*other.tensors, *other.modules) for path in prefixes(name)}
    doubted = {part.path for part in (*side.unchecked, *other.unchecked)}
    found = {}
    for path, layer in side.modules.items():
        if path in shared or not is_burns(layer) or kinds[path] in _IDLE_AT_INFERENCE or "Loss" in layer:
            continue
        above = list(prefixes(parent(path)))
        # A block that came or went with its tensors is not silent, and what Burn's layers hold is Burn's affair.
        fork = next(prefix for prefix in prefixes(path) if prefix not in shared)
        is_inner = any(owner and is_burns(side.modules.get(owner, "")) for owner in above)
        if fork not in holds_tensors and not is_inner and not any(is_below(path, unknown) for unknown in doubted):
            found[path] = kinds[path]
    return found


def _holding_tensors(side: Checkpoint) -> set[str]:
    return {path for name in side.tensors for path in prefixes(name)}


def _kinds(side: Checkpoint) -> dict[str, str]:
    """Each module's type; for an enum its variant, so that `Relu` may become `Activation::Relu`."""
    return {**side.modules, **{parent(path): leaf(path) for path in sorted(side.variants)}}
