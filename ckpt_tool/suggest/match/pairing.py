"""From two checkpoints to pairs of modules: proofs first, then names that still hold, then everything else."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.suggest.match.buffers import is_buffer
from ckpt_tool.suggest.match.conventions import Conventions, Side, lay_out
from ckpt_tool.suggest.match.forms import Fit, Forms, Part
from ckpt_tool.suggest.match.fused import unfuse
from ckpt_tool.suggest.match.lists import Family
from ckpt_tool.suggest.match.norm_first import burn_layers, number_norms_by_use
from ckpt_tool.suggest.match.proofs import find_proofs
from ckpt_tool.suggest.match.scopes import Matcher
from ckpt_tool.suggest.match.units import Unit, units_of
from ckpt_tool.suggest.match.unmatched import Link
from ckpt_tool.suggest.names.segments import Segment


class Pair(NamedTuple):
    source: Unit
    target: Unit
    fit: Fit
    doubt: str | None
    rivals: Sequence[Unit]
    other_homes: Sequence[Unit]


class Pairing(NamedTuple):
    pairs: list[Pair]
    sources: list[Unit]
    targets: list[Unit]
    proven: Mapping[str, str]
    """Source names by target name, for tensors of one size."""
    resized: list[tuple[Unit, Unit]]
    """Modules that their ids show to be the same, at another size. They are in neither list above."""
    conventions: Conventions
    norm_first: set[bool | None]
    forms: Forms


def pair_modules(
    source: Checkpoint,
    target: Checkpoint,
    have: Mapping[str, Tensor],
    want: Mapping[str, Tensor],
    turned: frozenset[str],
) -> Pairing:
    """`have` and `want` are the tensors that take part. `turned` are those that the user's rules have transposed."""
    leaves = {name.rpartition(".")[2] for name, tensor in want.items() if is_buffer(name, tensor)}
    useful = {name: t for name, t in have.items() if not is_buffer(name, t) or name.rpartition(".")[2] in leaves}
    variants = source.variants | target.variants
    sources, targets = units_of(source, useful, variants), units_of(target, want, variants)

    namesakes = {name: name for name in want if name in have}
    conventions = lay_out(Side(source, sources), Side(target, targets), namesakes, turned)
    forms = Forms(conventions, sizes_known=all(None not in unit.shape for unit in sources + targets))

    layers = burn_layers(source, sources), burn_layers(target, targets)
    norm_first: set[bool | None] = set()
    if bool(layers[0]) != bool(layers[1]):
        norm_first = number_norms_by_use(source, sources, layers[0]) | number_norms_by_use(target, targets, layers[1])
    if not want.keys() <= have.keys():
        sources, targets = unfuse(sources, targets), unfuse(targets, sources)

    proven, resized = find_proofs(have, want)
    regrown = [(sources[link.source], targets[link.target]) for link in _proven_links(sources, targets, resized)]
    if resized:
        origins = set(resized.values())
        sources = [unit for unit in sources if unit.names["weight"] not in origins]
        targets = [unit for unit in targets if unit.names["weight"] not in resized]
    parts = [[Part(unit.path, forms.of(unit), at) for at, unit in enumerate(units)] for units in (sources, targets)]
    links = _proven_links(sources, targets, proven)
    links += _kept_links(*_unlinked(parts, links), forms, _shifted_lists(parts, links, forms))
    links += Matcher(forms).pair(*_unlinked(parts, links))
    links += _kept_links(*_unlinked(parts, links), forms, set())

    pairs = []
    for s, t, doubt, rivals, homes in sorted(links, key=lambda link: link.target):
        fit = forms.fit(parts[0][s].form, parts[1][t].form) or Fit(0, sources[s].shape != targets[t].shape)
        if sources[s].names["weight"] in turned and sources[s].shape == targets[t].shape:
            fit = Fit(0)
        pairs.append(
            Pair(sources[s], targets[t], fit, doubt, [sources[i] for i in rivals], [targets[i] for i in homes])
        )
    return Pairing(pairs, sources, targets, proven, regrown, conventions, norm_first, forms)


def _unlinked(parts: list[list[Part]], links: list[Link]) -> tuple[list[Part], list[Part]]:
    linked = {link.source for link in links}, {link.target for link in links}
    sources, targets = ([each for each in parts[side] if each.unit not in linked[side]] for side in (0, 1))
    return sources, targets


def _proven_links(sources: list[Unit], targets: list[Unit], proven: Mapping[str, str]) -> list[Link]:
    """A proven weight takes its module along: a running mean has no lasting id, and a zero bias no telling bytes."""
    if not proven:
        return []
    owners = {unit.names["weight"]: s for s, unit in enumerate(sources) if unit.piece is None}
    origins = ((proven.get(unit.names["weight"]), t) for t, unit in enumerate(targets) if unit.piece is None)
    return [Link(owners[origin], t) for origin, t in origins if origin in owners]


def _kept_links(sources: list[Part], targets: list[Part], forms: Forms, shifted: set[Family]) -> list[Link]:
    by_path = {part.path: part for part in sources}
    links = []
    for path, form, unit in targets:
        namesake = by_path.get(path)
        if namesake is None or not forms.fit(namesake.form, form):
            continue
        if not shifted or not any((path[:i], each.stem) in shifted for i, each in enumerate(path) if each.numbers):
            links.append(Link(by_path.pop(path).unit, unit))
    return links


def _shifted_lists(parts: list[list[Part]], links: list[Link], forms: Forms) -> set[Family]:
    """The lists that have gained or lost items, so that an old name in them may now mean another layer."""
    sources, targets = _unlinked(parts, links)
    kept = len(_kept_links(sources, targets, forms, set()))
    if kept in (0, len(sources), len(targets)):
        return set()
    indices: tuple[dict[Family, set[Segment]], ...] = ({}, {})
    for side, found in zip(parts, indices, strict=True):
        for path, _, _ in side:
            for depth, each in enumerate(path):
                if each.numbers:
                    found.setdefault((path[:depth], each.stem), set()).add(each)
    return {family for family, items in indices[0].items() if indices[1].get(family, items) != items}
