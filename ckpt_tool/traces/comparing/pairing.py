"""Which call of SOURCE stands for each call of TARGET.

Calls pair if they hold the same weights. Two models rarely draw all their modules alike, so a call may have several
candidates: PyTorch's `intermediate` and its only layer `intermediate.dense` hold the same weights, and either may be
what a port computes.
"""

import re
from collections.abc import Mapping

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.grouping import group_by
from ckpt_tool.traces.comparing.weights import Side, WeightMatch, is_bias
from ckpt_tool.traces.trace import Trace

Key = frozenset[int]
Chain = list[int]
"""Calls inside one another that hold the same weights, outermost first."""


class Counterpart(NamedTuple):
    """Calls of SOURCE whose input, and whose output, a call of TARGET may be expected to share."""

    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    is_same_layer: bool = False
    """Both are single layers with the same weights. Anything else may just begin or end at another step."""
    is_part: bool = False
    """One is a fused layer, of which the other computes some channels."""


class _Calls:
    """One trace's calls, indexed by the weights that they hold."""

    def __init__(self, trace: Trace, side: Side) -> None:
        self.trace = trace
        self.keys = [_key(call.weights, side) for call in trace.calls]
        holders = (position for position, key in enumerate(self.keys) if key)
        containers = {ancestor for position in holders for ancestor in trace.ancestors(position)}
        self.layers = [position for position, key in enumerate(self.keys) if key and position not in containers]
        """The calls with weights that make no such calls themselves."""
        self.is_layer = frozenset(self.layers).__contains__
        self.chains: dict[Key, list[Chain]] = {}
        for position, key in enumerate(self.keys):
            if key:
                self._add_to_chain(position, self.chains.setdefault(key, []))

    def _add_to_chain(self, position: int, chains: list[Chain]) -> None:
        if chains and chains[-1][-1] in self.trace.ancestors(position):
            chains[-1].append(position)
        else:
            chains.append([position])

    def name_of(self, chain: Chain) -> str:
        return self.trace.calls[chain[-1]].module


def _key(weights: tuple[int, ...], side: Side) -> Key:
    """Biases are left out, so that a layer that has lost its bias is still known."""
    matched = [number for number in weights if number in side.groups]
    main = [number for number in matched if not is_bias(side.weights[number])]
    return frozenset(side.groups[number] for number in main or matched)


def pair_calls(source: Trace, target: Trace, match: WeightMatch, renamed: Mapping[str, str]) -> dict[int, Counterpart]:
    """By the position of TARGET's call. `renamed` gives what the rules make of SOURCE's modules."""
    sources, targets = _Calls(source, match.source), _Calls(target, match.target)
    pairs: dict[int, Counterpart] = {}
    for key, chains in targets.chains.items():
        if key not in sources.chains:
            pairs |= _pair_with_runs(key, chains, sources, targets)
        elif len(key) == 1 and (key & match.source_parts.keys() or key & match.target_parts.keys()):
            pairs |= _pair_parts(key, chains, sources, match)
        else:
            for chain, partner in _pair_chains(chains, sources.chains[key], sources, targets, renamed):
                candidates = tuple(reversed(partner))
                pairs |= dict.fromkeys(chain, Counterpart(candidates, candidates))
                if targets.is_layer(chain[-1]) and sources.is_layer(partner[-1]) and not key & match.different:
                    pairs[chain[-1]] = Counterpart(candidates, candidates, is_same_layer=True)
    pairs |= _pair_roots(source, target, pairs)
    return _pair_weightless(sources, targets, pairs, renamed) | pairs


def _pair_chains(
    chains: list[Chain], partners: list[Chain], sources: _Calls, targets: _Calls, renamed: Mapping[str, str]
) -> list[tuple[Chain, Chain]]:
    """Several calls with the same weights pair by name where they can, and otherwise in order."""
    by_name = group_by(partners, lambda partner: renamed.get(sources.name_of(partner), sources.name_of(partner)))
    named, nameless = [], []
    for chain in chains:
        if same_name := by_name.get(targets.name_of(chain)):
            named.append((chain, same_name.pop(0)))
        else:
            nameless.append(chain)
    left = sorted(partner for same_name in by_name.values() for partner in same_name)
    return [*named, *zip(nameless, left, strict=False)]


def _pair_parts(key: Key, chains: list[Chain], sources: _Calls, match: WeightMatch) -> dict[int, Counterpart]:
    """`query`, `key` and `value` each pair with `qkv`, or the reverse."""
    (group,) = key
    source_parts, target_parts = match.source_parts.get(group, 1), match.target_parts.get(group, 1)
    pairs = {}
    for number, chain in enumerate(chains):
        start = number // target_parts * source_parts
        partners = tuple(partner[-1] for partner in sources.chains[key][start : start + source_parts])
        if partners:
            pairs[chain[-1]] = Counterpart(partners, partners, is_part=True)
    return pairs


def _pair_with_runs(key: Key, chains: list[Chain], sources: _Calls, targets: _Calls) -> dict[int, Counterpart]:
    """A layer whose inside is not traced, such as Burn's attention, pairs with the run of layers that it stands for."""
    runs: list[list[int]] = []
    run: list[int] = []
    for position in sources.layers:
        if sources.keys[position] <= key:
            run.append(position)
            if frozenset().union(*(sources.keys[member] for member in run)) == key:
                runs.append(run)
                run = []
    pairs = zip(chains, runs, strict=False)
    return {chain[-1]: Counterpart((run[0],), (run[-1],)) for chain, run in pairs if targets.is_layer(chain[-1])}


def _pair_roots(source: Trace, target: Trace, pairs: dict[int, Counterpart]) -> dict[int, Counterpart]:
    """The two whole models stand for each other, whatever they hold."""
    wholes = ([position for position, call in enumerate(trace.calls) if not call.module] for trace in (source, target))
    roots = zip(*wholes, strict=False)
    return {position: Counterpart((partner,), (partner,)) for partner, position in roots if position not in pairs}


def _pair_weightless(
    sources: _Calls, targets: _Calls, pairs: dict[int, Counterpart], renamed: Mapping[str, str]
) -> dict[int, Counterpart]:
    """An activation or a pool pairs with one of its name or type that follows the same layer."""
    source_gaps = _weightless_after_layers(sources)
    found = {}
    for layer, positions in _weightless_after_layers(targets).items():
        if layer is not None and layer not in pairs:
            continue
        anchor = None if layer is None else pairs[layer].outputs[0]
        waiting = source_gaps.get(anchor, [])
        for position in positions:
            marks = _marks(targets.trace, position, {})
            partner = next((other for other in waiting if marks & _marks(sources.trace, other, renamed)), None)
            if partner is not None:
                waiting.remove(partner)
                found[position] = Counterpart((partner,), (partner,))
    return found


def _weightless_after_layers(calls: _Calls) -> dict[int | None, list[int]]:
    gaps: dict[int | None, list[int]] = {}
    layer = None
    for position, call in enumerate(calls.trace.calls):
        if calls.is_layer(position):
            layer = position
        elif not call.weights and call.module:
            gaps.setdefault(layer, []).append(position)
    return gaps


def _marks(trace: Trace, position: int, renamed: Mapping[str, str]) -> set[str]:
    """Its name and its type, so spelt that `ReLU` and `Relu`, or `GELUActivation` and `Gelu`, are one."""
    call = trace.calls[position]
    name = renamed.get(call.module, call.module).rpartition(".")[2]
    marks = {re.sub(r"(?<=.)activation$", "", call.type.lower())}
    return marks if name.isdigit() else marks | {name}
