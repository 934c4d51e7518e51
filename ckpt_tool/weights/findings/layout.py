"""Square Linear weights that would load the wrong way round. Their shape fits, so no loader objects."""

from collections.abc import Mapping

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.finding import Code, Finding, Level, finding
from ckpt_tool.core.tensor import Shape
from ckpt_tool.core.wording import plural, some
from ckpt_tool.rules.apply import Applied
from ckpt_tool.rules.folds.norms import as_plain_weights
from ckpt_tool.suggest.match.conventions import Side, is_oblong, is_square, lay_out
from ckpt_tool.suggest.match.recurrent import is_stacked_gates
from ckpt_tool.suggest.match.units import Kind, Unit, units_of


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

    wrong, unknown, turned_burn, unstated = [], [], [], []
    for name, wanted in linears.items():
        origin = origins[name]
        source, turned = by_weight.get(counterparts[name]), origin.transposed != adapter
        if source is None or not _is_square_layer(source, applied.checkpoint.tensors[pairs[name]].shape):
            continue
        if _is_a_piece_laid_right(source, turned, wanted):
            continue
        if conventions.same_layouts and not source.weight.layer:
            if turned and adapter:
                wrong.append(name)
            elif turned and wanted.outputs_first is False:
                turned_burn.append(name)
        elif source.outputs_first is None and wanted.weight.layer:
            unknown += [] if origin.transposed or applied.checkpoint.convention else [name]
        elif source.outputs_first is None or wanted.outputs_first is None:
            one_is_pytorch = source.outputs_first or wanted.outputs_first
            # Burn marks the files that it writes, and PyTorch does not.
            unmarked = source.outputs_first is None and not applied.checkpoint.convention and target.convention
            unstated += [name] if (one_is_pytorch or unmarked) and not turned and "bias" in wanted.names else []
        elif source.layout_is_sure and (source.outputs_first != turned) != wanted.outputs_first:
            wrong.append(name)
    findings = _wrong(wrong, target, linears, adapter) + _unknown(unknown, original, "error")
    silent_side = original if conventions.found.convention is None else target
    return findings + _turned_burn(turned_burn) + _unknown(unstated, silent_side, "warning", silent_side is target)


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
        layers = "a column-layout Linear's too" if linears[names[0]].outputs_first else "whichever way it lies"
        hint = f"This loader transposes every Linear weight, {layers}. Convert to .bpk with the rules of `ckpt diff`."
    else:
        hint = "`ckpt diff --save-rules` writes the transposes. If the file's convention was misjudged, pass --from."
    return [finding(Code.WRONG_LAYOUT, message, names=names, place=target.tensors[names[0]].place, hint=hint)]


def _turned_burn(names: list[str]) -> list[Finding]:
    if not names:
        return []
    message = f"the rules transpose square weights that already seem to lie Burn's way: {some(names)}"
    hint = "That is right only if these layers had a column layout when the file was saved."
    return [finding(Code.WRONG_LAYOUT, message, level="warning", names=names, hint=hint)]


def _unknown(names: list[str], side: Checkpoint, level: Level, is_target: bool = False) -> list[Finding]:
    if not names:
        return []
    message = f"nothing in {side.location} shows which way round its square weights lie: {some(names)}"
    hint = 'Use the crate, or a manifest with a "convention".' if is_target else "Pass --from pytorch or --from burn."
    return [finding(Code.UNCHECKED, message, level=level, names=names, hint=hint)]
