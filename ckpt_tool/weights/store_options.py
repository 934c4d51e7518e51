"""Name the one option of a store that explains many missing tensors."""

from ckpt_tool.burn.stores.load import IMPORTERS, Load
from ckpt_tool.compare.tensors import Comparison, compare
from ckpt_tool.core.wording import plural
from ckpt_tool.weights.inputs import Inputs
from ckpt_tool.weights.loading import keys_under, view_under

_CAUSES = {
    (
        "map_indices_contiguous",
        False,
    ): "The store renumbers the file's lists to close their gaps, and the model keeps them",
    ("map_indices_contiguous", True): "The file's lists have gaps, and the model's have none",
    ("skip_enum_variants", True): "The model's paths hold enum variants, and the file's do not",
    ("skip_enum_variants", False): "The store leaves enum variants out of the model's paths, and the file has them",
}


def option_notes(inputs: Inputs, load: Load, comparison: Comparison) -> list[str]:
    """Try each option the other way, and tell of those that find more of the model's tensors."""
    source, target, burn = inputs.source, inputs.target, inputs.burn
    is_foreign = source.format in ("pytorch", "safetensors") and inputs.destination is None
    if target is None or not comparison.missing or not is_foreign or load.reader in IMPORTERS:
        return []
    notes = []
    for (option, value), cause in _CAUSES.items():
        if getattr(load, option) == value:
            continue
        if option == "skip_enum_variants":
            other = load._replace(skip_enum_variants=value)
        else:
            other = load._replace(map_indices_contiguous=value)
        view = view_under(source, target, other, keys_under(source, other, burn), burn)
        after = compare(view.source, view.target, inputs.request.verdict.ignored)
        gained = len(after.applied) - len(comparison.applied)
        if gained > 0:
            notes.append(f"{cause}. With .{option}({str(value).lower()}) it finds {plural(gained, 'more tensor')}.")
    return notes
