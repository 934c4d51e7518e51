"""Square Linear weights that would load the wrong way round. Their shape fits, so no loader objects."""

from collections.abc import Mapping
from enum import Enum, auto

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Code, Finding, Level, Listing, finding
from ckpt_tool.core.tensor import Shape
from ckpt_tool.core.wording import plural, some
from ckpt_tool.rules.applied import Applied, Origin
from ckpt_tool.rules.folds.norms import as_plain_weights
from ckpt_tool.suggest.match.conventions import Side, is_oblong, is_square, lay_out
from ckpt_tool.suggest.match.recurrent import is_stacked_gates
from ckpt_tool.suggest.match.units import Kind, Unit, units_of


class _Fault(Enum):
    WRONG = auto()
    """It would load transposed."""
    TRANSPOSED_AGAIN = auto()
    """The rules transpose a weight that already has Burn's layout."""
    UNKNOWN = auto()
    """The model is known to want one layout, and nothing shows the file's."""
    UNSTATED = auto()
    """One side seems to be PyTorch's, and the other does not say."""


class _Weight(NamedTuple):
    """One square weight of a Linear, on its way from the file into the model."""

    source: Unit
    wanted: Unit
    by_rules: bool
    by_adapter: bool
    """Whether each of the two transposes it."""

    @property
    def is_transposed(self) -> bool:
        return self.by_rules != self.by_adapter


def wrong_layout(
    original: Checkpoint, applied: Applied, target: Checkpoint, pairs: Mapping[str, str], adapter: bool
) -> list[Finding]:
    """`pairs` gives each target name's name in `applied`. With `adapter`, the loader transposes every Linear weight."""
    if not any(is_square(target.tensors[name].shape) for name in pairs):
        return []
    plain_names: dict[str, str] = {}
    if any(origin.recomputed for origin in applied.origins.values()):  # a folded weight lies as its first part did
        tensors, plain_names = as_plain_weights(original.tensors)
        original = original._replace(tensors=tensors)
    sources, targets = units_of(original, original.tensors), units_of(target, target.tensors)
    origins = {name: origin for name, now in pairs.items() if (origin := applied.origins[now]).sources}
    counterparts = {name: plain_names.get(origin.sources[0], origin.sources[0]) for name, origin in origins.items()}
    conventions = lay_out(Side(original, sources), Side(target, targets), counterparts)
    linears = {name: unit for unit in targets if unit.kind is Kind.LINEAR and (name := unit.names["weight"]) in origins}
    by_weight = {unit.names["weight"]: unit for unit in sources}

    faults: dict[_Fault, list[str]] = {fault: [] for fault in _Fault}
    for name, wanted in linears.items():
        source = by_weight.get(counterparts[name])
        if source is None or not _is_square_layer(source, applied.checkpoint.tensors[pairs[name]].shape):
            continue
        if original.convention == "burn" and not conventions.same_layouts and _rules_know_better(source, origins[name]):
            continue
        weight = _Weight(source, wanted, origins[name].transposed, adapter)
        if fault := _fault(weight, conventions.same_layouts, applied.checkpoint, target):
            faults[fault].append(name)
    silent_side = original if conventions.found.convention is None else target
    return [
        *_wrong(faults[_Fault.WRONG], target, linears, adapter),
        *_unknown(faults[_Fault.UNKNOWN], original, "error"),
        *_transposed_again(faults[_Fault.TRANSPOSED_AGAIN]),
        *_unknown(faults[_Fault.UNSTATED], silent_side, "warning", silent_side is target),
    ]


def _rules_know_better(source: Unit, origin: Origin) -> bool:
    """A Burn file does not record a column layout. Rules overrule a guess of one, or state one by transposing twice."""
    return "transpose" in origin.verbs and not source.weight.layer and origin.transposed == source.outputs_first


def _fault(weight: _Weight, same_layouts: bool, file: Checkpoint, target: Checkpoint) -> _Fault | None:
    source, wanted = weight.source, weight.wanted
    if _is_a_piece_laid_right(source, weight.is_transposed, wanted):
        return None
    if same_layouts and not source.weight.layer:
        return _fault_within_one_convention(weight)
    if source.outputs_first is None and wanted.weight.layer:
        return None if weight.by_rules or file.convention else _Fault.UNKNOWN
    if source.outputs_first is None or wanted.outputs_first is None:
        one_is_pytorch = source.outputs_first or wanted.outputs_first
        # Burn marks the files that it writes, and PyTorch does not.
        is_unmarked = source.outputs_first is None and not file.convention and target.convention
        is_in_doubt = (one_is_pytorch or is_unmarked) and not weight.is_transposed and "bias" in wanted.names
        return _Fault.UNSTATED if is_in_doubt else None
    arrives_outputs_first = source.outputs_first != weight.is_transposed
    return _Fault.WRONG if source.layout_is_sure and arrives_outputs_first != wanted.outputs_first else None


def _fault_within_one_convention(weight: _Weight) -> _Fault | None:
    if not weight.is_transposed:
        return None
    if weight.by_adapter:
        return _Fault.WRONG
    return _Fault.TRANSPOSED_AGAIN if weight.wanted.outputs_first is False else None


def _is_a_piece_laid_right(source: Unit, transposed: bool, wanted: Unit) -> bool:
    """A fused weight shows its pieces' layout by its name or its bias, whatever the file's convention."""
    if is_stacked_gates(source):
        return transposed != wanted.outputs_first
    if not is_oblong(source.shape) or "bias" not in source.names or source.outputs_first is None:
        return False
    return (source.outputs_first != transposed) == wanted.outputs_first


def _is_square_layer(source: Unit, shape: Shape) -> bool:
    return is_square(shape) and len(source.shape) == 2 and source.kind not in (Kind.BARE, Kind.CUSTOM)


def _wrong(names: list[str], target: Checkpoint, linears: Mapping[str, Unit], adapter: bool) -> list[Finding]:
    if not names:
        return []
    message = f"{plural(len(names), 'square weight')} would load transposed, without any error: {some(names)}"
    if adapter:
        layers = "a column-layout Linear's too" if linears[names[0]].outputs_first else "whatever its layout"
        hint = f"This loader transposes every Linear weight, {layers}. Convert to .bpk with the rules of `ckpt diff`."
    else:
        hint = "`ckpt diff --save-rules` writes the transposes. If the file's convention was misjudged, pass --from."
    return [finding(Code.WRONG_LAYOUT, message, names=names, place=target.tensors[names[0]].place, hint=hint)]


def _transposed_again(names: list[str]) -> list[Finding]:
    if not names:
        return []
    message = Listing("the rules transpose square weights that already seem to have Burn's layout: ")
    hint = "That is right only if these layers had a column layout when the file was saved."
    return [finding(Code.WRONG_LAYOUT, message, level="warning", names=names, hint=hint)]


def _unknown(names: list[str], side: Checkpoint, level: Level, is_target: bool = False) -> list[Finding]:
    if not names:
        return []
    message = Listing(f"nothing in {side.location} shows whether its square weights are [in, out] or [out, in]: ")
    hint = 'Use the crate, or a manifest with a "convention".' if is_target else "Pass --from pytorch or --from burn."
    return [finding(Code.UNCHECKED, message, level=level, names=names, hint=hint)]
