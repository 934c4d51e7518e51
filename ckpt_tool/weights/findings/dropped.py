"""Say which trained values a file is written without."""

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.names import is_index, prefixes
from ckpt_tool.core.wording import plural, some
from ckpt_tool.rules.applied import Applied
from ckpt_tool.suggest.match.buffers import is_buffer, is_training_state
from ckpt_tool.suggest.plan.patterns import skeleton

_MOST_NAMES = 6


def dropped_notes(original: Checkpoint, applied: Applied) -> list[str]:
    """A note that names each dropped module once. Buffers and training state are no loss to the model."""
    trained = [
        name
        for name in applied.dropped
        if name in original.tensors and not is_buffer(name, original.tensors[name]) and not is_training_state(name)
    ]
    if not trained:
        return []
    kept = {path for name in original.tensors if name not in applied.dropped for path in prefixes(name)}
    modules = dict.fromkeys(next((path for path in prefixes(name) if path not in kept), name) for name in trained)
    alike: dict[str, list[str]] = {}
    for module in modules:
        alike.setdefault(skeleton(module), []).append(_in_words(module))
    names = [group[0] if len(group) == 1 else f"{group[0]} and {len(group) - 1:,} like it" for group in alike.values()]
    return [f"Dropped trained weights ({plural(len(trained), 'tensor')}): {some(names, _MOST_NAMES)}."]


def _in_words(module: str) -> str:
    """A Sequential's layers have only numbers for names."""
    return f"layer {module}" if is_index(module) else module or "everything"
