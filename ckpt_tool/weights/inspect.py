"""`ckpt inspect` of one checkpoint or model."""

from collections.abc import Sequence

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.names import prefixes
from ckpt_tool.core.pattern import Pattern, PatternSet, nearest
from ckpt_tool.weights.describing import tensors_of
from ckpt_tool.weights.request import Request, Weights
from ckpt_tool.weights.results import Manifest


def inspect_weights(source: Weights, patterns: Sequence[str], request: Request) -> Manifest:
    """List the tensors that match a pattern, or all of them, as they are after the rules."""
    result = _listing(source, request)
    result.labels = request.labels
    if patterns:
        _keep_matches(result, patterns)
    if request.verdict.values:
        _add_values(result, request)
        _add_numbers(result, patterns)
        if request.state:
            result.findings += request.state.scan(result.checkpoint)
    return result


def _listing(source: Weights, request: Request) -> Manifest:
    if not (request.against or request.extras or request.rules.from_ or request.rules.has_rules):
        checkpoint = tensors_of(source)  # a plain listing need not load the rule engine
        return Manifest(checkpoint=checkpoint, total=len(checkpoint.tensors), notes=list(checkpoint.notes))
    from ckpt_tool.compare.tensors import compare
    from ckpt_tool.weights.inputs import open_inputs

    inputs = open_inputs(source, request)
    result = Manifest(checkpoint=inputs.source, total=len(inputs.source.tensors), notes=inputs.notes)
    result.findings = inputs.applied.findings
    if inputs.target is None:
        return result
    result.checkpoint = _described_by(inputs.source, inputs.target)
    comparison = compare(inputs.source, inputs.target)
    if not comparison.fits:
        result.notes.append("It does not fit the model, so these settings may not be its own. See `ckpt diff`.")
    elif comparison.unchecked:
        note = "Part of the model is not known, so settings may be missing. `ckpt diff` says what would settle it."
        result.notes.append(note)
    return result


def _described_by(checkpoint: Checkpoint, model: Checkpoint) -> Checkpoint:
    """A release manifest: the file's tensors with the model's layers and settings."""
    tensors = dict(checkpoint.tensors)
    for name in tensors.keys() & model.tensors.keys():
        tensors[name] = tensors[name]._replace(layer=model.tensors[name].layer)
    return checkpoint._replace(
        tensors=tensors,
        writer=checkpoint.writer or model.writer,
        settings=model.settings,
        modules=model.modules,
        variants=model.variants,
        forward=model.forward,
    )


def _keep_matches(result: Manifest, texts: Sequence[str]) -> None:
    checkpoint = result.checkpoint
    patterns = PatternSet(map(Pattern, texts))
    matches = {}
    for name in checkpoint.tensors:
        found = list(patterns.matches(name))
        if name in result.labels:
            found += patterns.matches(result.labels[name])
        if found:
            matches[name] = found
    used = {position for found in matches.values() for position, _ in found}
    for position, text in enumerate(texts):
        if position not in used:
            result.notes.append(f"'{text}' matches nothing. {nearest(text, checkpoint.tensors) or ''}".strip())
    paths = {path for name in matches for path in prefixes(name)}
    result.checkpoint = checkpoint._replace(
        tensors={name: checkpoint.tensors[name] for name in matches},
        settings={
            path: settings for path, settings in checkpoint.settings.items() if path in paths or path in patterns
        },
    )


def _add_values(result: Manifest, request: Request) -> None:
    from ckpt_tool.weights.findings.values import oddities
    from ckpt_tool.weights.values import measured

    checkpoint = measured(result.checkpoint, request.progress, histogram=True)
    result.checkpoint = checkpoint
    result.notes += oddities(checkpoint, result.labels)
    if not checkpoint.has_data and not any(tensor.values for tensor in checkpoint.tensors.values()):
        result.notes.append("There are no values to read: this holds descriptions only.")


def _add_numbers(result: Manifest, patterns: Sequence[str]) -> None:
    from ckpt_tool.tensors.numeric import is_plain
    from ckpt_tool.weights.arrays import array_of

    numbers = {}
    for name, tensor in result.checkpoint.tensors.items():
        label = result.labels.get(name, name)
        if (name in patterns or label in patterns) and tensor.data is not None and is_plain(tensor.dtype):
            numbers[label] = array_of(tensor)
    result.numbers = numbers
