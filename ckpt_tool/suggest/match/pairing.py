"""From two checkpoints to pairs of layers: proofs first, then names that still hold, then everything else."""

from collections.abc import Mapping, Sequence

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.names import leaf
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.suggest.evidence import Evidence
from ckpt_tool.suggest.match.buffers import is_buffer
from ckpt_tool.suggest.match.conventions import Conventions, Side, lay_out
from ckpt_tool.suggest.match.fused import unfuse
from ckpt_tool.suggest.match.namesakes import link_namesakes, link_trusted_namesakes
from ckpt_tool.suggest.match.norm_first import number_norms_by_use
from ckpt_tool.suggest.match.proofs import find_proofs
from ckpt_tool.suggest.match.scopes import Matcher, unlinked
from ckpt_tool.suggest.match.signatures import Fit, Signatures
from ckpt_tool.suggest.match.units import Unit, units_of
from ckpt_tool.suggest.match.unmatched import Link


class Task(NamedTuple):
    """What there is to pair, and what is known beforehand."""

    source: Checkpoint
    target: Checkpoint
    have: Mapping[str, Tensor]
    want: Mapping[str, Tensor]
    """The tensors of each side that take part."""
    transposed: frozenset[str]
    """The source's tensors that the user's rules have transposed."""
    evidence: Evidence


class Pair(NamedTuple):
    source: Unit
    target: Unit
    fit: Fit
    doubt: str | None
    rivals: Sequence[Unit]
    alternative_targets: Sequence[Unit]


class Pairing(NamedTuple):
    task: Task
    pairs: list[Pair]
    sources: list[Unit]
    targets: list[Unit]
    proven: Mapping[str, str]
    """Source names by target name, for tensors of one size."""
    resized: list[tuple[Unit, Unit]]
    """Layers that their ids show to be the same, at another size. They are in neither list above."""
    conventions: Conventions
    norm_first: set[bool | None]
    """The settings met in Burn's transformer layers, if only one side has such layers. None is an unknown one."""
    signatures: Signatures


def pair_modules(task: Task) -> Pairing:
    """Give each of the target's layers the source's layer that fits it best, if any does."""
    source, target, have, want = task.source, task.target, task.have, task.want
    variants = source.variants | target.variants
    sources = units_of(source, _without_unwanted_buffers(have, want), variants)
    targets = units_of(target, want, variants)

    namesakes = {name: name for name in want if name in have}
    conventions = lay_out(Side(source, sources), Side(target, targets), namesakes, task.transposed)
    signatures = Signatures(conventions, sizes_known=all(None not in unit.shape for unit in sources + targets))
    norm_first = number_norms_by_use(Side(source, sources), Side(target, targets))
    if len(namesakes) < len(want):
        sources, targets = unfuse(sources, targets, task.evidence), unfuse(targets, sources, Evidence())

    proofs = find_proofs(have, want)
    resized = [(sources[link.source], targets[link.target]) for link in _proven_links(sources, targets, proofs.resized)]
    if proofs.resized:
        origins = set(proofs.resized.values())
        sources = [unit for unit in sources if unit.weight_name not in origins]
        targets = [unit for unit in targets if unit.weight_name not in proofs.resized]
    pairs = _pair_units(sources, targets, proofs.pairs, signatures, task.transposed)
    return Pairing(task, pairs, sources, targets, proofs.pairs, resized, conventions, norm_first, signatures)


def _without_unwanted_buffers(have: Mapping[str, Tensor], want: Mapping[str, Tensor]) -> dict[str, Tensor]:
    wanted = {leaf(name) for name, tensor in want.items() if is_buffer(name, tensor)}
    return {name: tensor for name, tensor in have.items() if not is_buffer(name, tensor) or leaf(name) in wanted}


def _pair_units(
    sources: list[Unit],
    targets: list[Unit],
    proven: Mapping[str, str],
    signatures: Signatures,
    transposed: frozenset[str],
) -> list[Pair]:
    source_parts, target_parts = signatures.parts(sources), signatures.parts(targets)
    links = _proven_links(sources, targets, proven)
    links += link_trusted_namesakes(source_parts, target_parts, links, signatures)
    links += Matcher(signatures).pair(*unlinked(source_parts, target_parts, links))
    links += link_namesakes(*unlinked(source_parts, target_parts, links), signatures)

    pairs = []
    for link in sorted(links, key=lambda link: link.target):
        source, target = sources[link.source], targets[link.target]
        fit = signatures.fit(source_parts[link.source].signature, target_parts[link.target].signature)
        if source.weight_name in transposed and source.shape == target.shape:
            fit = Fit(0)
        elif fit is None:  # a proof outranks the filter
            fit = Fit(0, transpose=source.shape != target.shape)
        rivals = [sources[rival] for rival in link.rivals]
        alternatives = [targets[other] for other in link.alternative_targets]
        pairs.append(Pair(source, target, fit, link.doubt, rivals, alternatives))
    return pairs


def _proven_links(sources: list[Unit], targets: list[Unit], proven: Mapping[str, str]) -> list[Link]:
    """A proven weight takes its layer along: a running mean has no lasting id, and a zero bias no telling bytes."""
    if not proven:
        return []
    owners = {unit.weight_name: position for position, unit in enumerate(sources) if unit.piece is None}
    links = []
    for position, unit in enumerate(targets):
        origin = proven.get(unit.weight_name)
        if unit.piece is None and origin in owners:
            links.append(Link(owners[origin], position))
    return links
