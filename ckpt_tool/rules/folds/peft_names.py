"""What a tensor's name says in a file of peft's.

An adapter's file, and a whole wrapped model, spell one layer of the base model like this:

    base_model.model.fc.lora_A.weight           base_model.model.fc.lora_A.default.weight
    base_model.model.fc.lora_B.weight           base_model.model.fc.lora_B.default.weight
                                                base_model.model.fc.base_layer.weight
    base_model.model.head.weight                base_model.model.head.modules_to_save.default.weight
                                                base_model.model.head.original_module.weight
"""

import re
from collections.abc import Collection, Iterable

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.names import join

WRAPPER = "base_model.model."

_FACTOR = re.compile(
    r"(?:(?P<layer>.*)\.)?lora_(?P<role>A|B|embedding_A|embedding_B|magnitude_vector)"
    r"(?:\.(?!weight$|bias$)(?P<adapter>[^.]+))?(?:\.weight|(?P<bias>\.bias))?",
    re.DOTALL,
)
_WRAPPING = re.compile(r"(?<![^.])(?:base_layer|original_module|modules_to_save)\.")


class Factor(NamedTuple):
    """One of an adapter's own tensors."""

    layer: str
    """The path of the layer that it adapts, in the model that peft wrapped."""
    role: str
    """`A`, `B`, `B_bias`, `embedding_A`, `embedding_B` or `magnitude_vector`."""
    adapter: str | None


def as_factor(name: str) -> Factor | None:
    """None for any other tensor."""
    found = _FACTOR.fullmatch(name) if "lora_" in name else None
    if found is None:
        return None
    layer = unwrapped(f"{found['layer'] or ''}.").rstrip(".")
    return Factor(layer, found["role"] + ("_bias" if found["bias"] else ""), found["adapter"])


def unwrapped(name: str, adapter: str | None = None) -> str:
    """The name that a tensor has in the model that peft wrapped. Only a whole model's names hold the adapter's."""
    if adapter:
        name = name.replace(f".modules_to_save.{adapter}.", ".")
    return _WRAPPING.sub("", name.removeprefix(WRAPPER))


def precedence(name: str) -> int:
    """Of several tensors that unwrap to one name, the highest is the one that the adapted model uses."""
    if "modules_to_save" in name.split("."):
        return 3
    if unwrapped(name) == name:
        return 0
    return 1 if "original_module" in name.split(".") else 2


class Shift(NamedTuple):
    """transformers saves a model with or without its base's field, such as `bert`, and loads either into both."""

    removed: str = ""
    added: str = ""

    def of(self, name: str) -> str:
        """The name in the base model's file."""
        return join(self.added, name.removeprefix(f"{self.removed}.") if self.removed else name)


def find_shift(weights: Collection[str], base_names: Iterable[str]) -> Shift:
    """The one change of first segment that finds all these weights in the base model. None is tried first."""
    base = set(base_names)
    if base.issuperset(weights):
        return Shift()
    shifts = [Shift(removed=first) for first in {name.partition(".")[0] for name in weights}]
    shifts += [Shift(added=first) for first in {name.partition(".")[0] for name in base}]
    fitting = [shift for shift in shifts if all(shift.of(name) in base for name in weights)]
    return fitting[0] if len(fitting) == 1 else Shift()
