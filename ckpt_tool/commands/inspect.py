"""`ckpt inspect`."""

from collections.abc import Sequence

from ckpt_tool.commands.sources import Reference, open_reference
from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.finding import Finding
from ckpt_tool.core.names import prefixes
from ckpt_tool.core.pattern import Pattern, PatternSet, nearest
from ckpt_tool.weights.options import Options
from ckpt_tool.weights.results import Manifest, Report


def inspect(location: str, patterns: Sequence[str], options: Options) -> Report:
    source = open_reference(location)
    if source.kind == "config":
        from ckpt_tool.configs.operations import inspect_config

        return inspect_config(location, options, patterns)
    if source.kind == "run":
        from ckpt_tool.runs.check import inspect_run

        return inspect_run(location, options)
    checkpoint, findings, notes = _seen(source, options)
    total = len(checkpoint.tensors)
    if patterns:
        checkpoint = _chosen(checkpoint, patterns, notes)
    if options.values:
        from ckpt_tool.weights.findings.values import oddities
        from ckpt_tool.weights.values import measured

        checkpoint = measured(checkpoint, options, histogram=True)
        notes += oddities(checkpoint)
        if not any(tensor.values for tensor in checkpoint.tensors.values()) and not checkpoint.has_data:
            notes.append("There are no values to read: this holds descriptions only.")
    return Manifest(checkpoint=checkpoint, total=total, findings=findings, notes=notes)


def _seen(source: Reference, options: Options) -> tuple[Checkpoint, list[Finding], list[str]]:
    if not (options.against or options.from_ or options.has_rules):  # a plain listing need not load the rule engine
        checkpoint = source.tensors(options)
        return checkpoint, [], list(checkpoint.notes)
    from ckpt_tool.compare.tensors import compare
    from ckpt_tool.weights.inputs import open_inputs

    sides = open_inputs(source, options)
    if sides.target is None:
        return sides.source, sides.applied.findings, sides.notes
    notes, comparison = sides.notes, compare(sides.source, sides.target)
    if not comparison.fits:
        notes.append(f"It does not fit {sides.target.location}, so these settings may not be its own. See `ckpt diff`.")
    elif comparison.unchecked:
        notes.append(
            "Part of the model is not known, so settings may be missing. `ckpt diff` says what would settle it."
        )
    return _described_by(sides.source, sides.target), sides.applied.findings, notes


def _described_by(checkpoint: Checkpoint, model: Checkpoint) -> Checkpoint:
    """A release manifest: the file's tensors with the model's layers and settings."""
    tensors = {
        name: tensor._replace(layer=model.tensors[name].layer) if name in model.tensors else tensor
        for name, tensor in checkpoint.tensors.items()
    }
    described = checkpoint._replace(settings=model.settings, modules=model.modules, variants=model.variants)
    return described._replace(tensors=tensors, writer=checkpoint.writer or model.writer)


def _chosen(checkpoint: Checkpoint, texts: Sequence[str], notes: list[str]) -> Checkpoint:
    index = PatternSet(map(Pattern, texts))
    matches = {name: found for name in checkpoint.tensors if (found := list(index.matches(name)))}
    used = {position for found in matches.values() for position, _ in found}
    for position, text in enumerate(texts):
        if position not in used:
            notes.append(f"'{text}' matches nothing. {nearest(text, checkpoint.tensors) or ''}".strip())
    paths = {path for name in matches for path in prefixes(name)}
    return checkpoint._replace(
        tensors={name: checkpoint.tensors[name] for name in matches},
        settings={path: each for path, each in checkpoint.settings.items() if path in paths or path in index},
    )
