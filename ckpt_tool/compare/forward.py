"""How the calls that a model's `forward` makes differ from those that it made in training."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping
from difflib import SequenceMatcher

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Place
from ckpt_tool.core.forward import Call, Forward
from ckpt_tool.core.names import prefixes

_MOST_CALLS = 1_000_000
_MOST_ALIGNED = 2_000
"""Aligning two lists takes quadratic time, so longer ones that differ are one change."""

Label = tuple[bool, str]
"""Whether a call is of a function, and its name or path."""


class ForwardChange(NamedTuple):
    """Some calls in a row that became others. Either side may be empty."""

    module: str
    was: tuple[Call, ...]
    now: tuple[Call, ...]
    place: Place | None
    neighbour: Call | None = None
    """The call before these, which tells one `relu` from another."""
    is_reordering: bool = False


class ForwardComparison(NamedTuple):
    changes: list[ForwardChange]
    lost: list[str]
    """The modules whose `forward` is on record, and cannot be found or followed now."""
    unrecorded: list[str]
    """Those whose `forward` could not be followed when the record was made."""


def compare_forwards(trained: Checkpoint, model: Checkpoint) -> ForwardComparison:
    """Moving calls into a helper or a module, or swapping two that do not feed one another, is no change."""
    old = {path: forward for path, forward in trained.forward.items() if not forward.problem}
    new = {path: forward for path, forward in model.forward.items() if not forward.problem}
    shared = old.keys() & new.keys()
    sides = _Side(old, trained, model), _Side(new, model, trained)
    # What is not known on one side is not looked into on the other.
    closed = _called_blindly(old) | _called_blindly(new)
    closed_or_shared = closed | shared
    changes: list[ForwardChange] = []
    differing = [path for path in old if path in shared and _bare(old[path]) != _bare(new[path])]
    for top, paths in _by_outermost_caller(differing, old, new).items():
        if _are_equivalent(*(side.flattened(top, closed) for side in sides)):
            continue
        for path in paths:
            if not _awaits_a_rule(path, *sides):
                was, now = (side.flattened(path, closed_or_shared) for side in sides)
                changes += _changes(path, was, now, new[path].place)
    if any(side.only_here for side in sides):
        changes = [change._replace(neighbour=None) for change in changes]  # the real one may have been left out
    blind_spots = _called_blindly(old) | {""}
    unrecorded = [path for path in model.forward if path not in old and path in blind_spots and path in trained.modules]
    return ForwardComparison(changes, _lost(old, new, model), unrecorded)


def _called_blindly(forwards: Mapping[str, Forward]) -> set[str]:
    """The layers that are called, and whose own calls are not known."""
    calls = [call for forward in forwards.values() for call in forward.calls]
    return {call.layer for call in calls if call.layer and not call.function} - forwards.keys()


def _bare(forward: Forward) -> list[tuple[str | None, str | None]]:
    return [(call.layer, call.function) for call in forward.calls]


def _by_outermost_caller(
    paths: list[str], old: Mapping[str, Forward], new: Mapping[str, Forward]
) -> dict[str, list[str]]:
    """A module that no `forward` calls, such as a decoder that only `decode` uses, is its own outermost caller."""
    callers = {call.layer: path for side in (old, new) for path, forward in side.items() for call in forward.calls}
    groups: dict[str, list[str]] = {}
    for path in paths:
        top = current = path
        while current in callers and len(callers[current]) < len(current):
            current = callers[current]
            if current in old and current in new:
                top = current
        groups.setdefault(top, []).append(path)
    return groups


def _paths(side: Checkpoint) -> set[str]:
    names = (*side.modules, *side.tensors, *(part.path for part in side.unchecked))
    return {path for name in names for path in prefixes(name)}


def _lost(old: Mapping[str, Forward], new: Mapping[str, Forward], model: Checkpoint) -> list[str]:
    """A module that is no longer called as a whole has had its calls compared as part of its parent's."""
    called = {call.layer for forward in new.values() for call in forward.calls}
    absent = [path for path in old if path not in new and path in model.modules]
    return [path for path in absent if not path or path in called or path in model.forward]


class _Side:
    def __init__(self, forwards: Mapping[str, Forward], own: Checkpoint, other: Checkpoint) -> None:
        self._forwards = forwards
        self._others_paths = _paths(other)
        self.only_here = {path for name in own.tensors for path in prefixes(name)} - self._others_paths
        """A layer or block that only one side has is reported by its tensors."""

    def unmatched_calls(self, path: str) -> set[str]:
        """The layers that this module calls, and that the other side lacks."""
        return self.only_here.intersection(call.layer for call in self._forwards[path].calls)

    def has_forward(self, paths: set[str]) -> bool:
        return not paths.isdisjoint(self._forwards)

    def flattened(self, path: str, closed: Container[str]) -> list[Call]:
        """A module's calls, with those of its inner modules in their place, unless they are `closed`."""
        calls: list[Call] = []
        self._add(calls, path, set(), closed)
        return calls

    def _add(self, calls: list[Call], path: str, inputs: set[int], closed: Container[str]) -> set[int]:
        """Gives the positions of the calls that make the module's result."""
        own = self._forwards[path].calls
        results: list[set[int]] = []
        for call in own:
            feeding = {position for earlier in call.after for position in results[earlier]} if call.after else inputs
            layer = call.layer or ""
            if len(calls) >= _MOST_CALLS or layer in self.only_here:
                results.append(feeding)
            elif len(layer) > len(path) and layer in self._forwards and layer not in closed:
                results.append(self._add(calls, layer, feeding, closed))
            elif call.function or (layer and layer in self._others_paths):
                calls.append(call._replace(after=tuple(sorted(feeding))))
                results.append({len(calls) - 1})
            else:
                results.append(feeding)
        taken = {earlier for call in own for earlier in call.after}
        last = [result for position, result in enumerate(results) if position not in taken]
        return set().union(*last) if own else inputs


def _awaits_a_rule(path: str, old: _Side, new: _Side) -> bool:
    """Whether layers may have moved into an inner module or out of one, taking their activations along.

    The load then fails on their names, and once a rule renames them the comparison is exact.
    """
    lost, gained = old.unmatched_calls(path), new.unmatched_calls(path)
    return bool(lost and gained) and (old.has_forward(lost) or new.has_forward(gained))


def _label(call: Call) -> Label:
    return (True, call.function) if call.function else (False, call.layer or "")


def _computations(calls: list[Call], known: dict[tuple[Label, frozenset[int]], int]) -> set[int]:
    """A number for each call that is the same wherever it is fed by the same chain of calls."""
    numbers: list[int] = []
    for call in calls:
        key = (_label(call), frozenset(numbers[earlier] for earlier in call.after))
        numbers.append(known.setdefault(key, len(known)))
    return set(numbers)


def _are_equivalent(was: list[Call], now: list[Call]) -> bool:
    """Neither the order of independent calls counts, nor how many inputs are sent through the same layers."""
    if list(map(_label, was)) == list(map(_label, now)):
        return True
    known: dict[tuple[Label, frozenset[int]], int] = {}
    return _computations(was, known) == _computations(now, known)


def _changes(module: str, was: list[Call], now: list[Call], place: Place | None) -> Iterator[ForwardChange]:
    if _are_equivalent(was, now):
        return
    old_labels, new_labels = list(map(_label, was)), list(map(_label, now))
    is_reordering = Counter(old_labels) == Counter(new_labels)
    if is_reordering or max(len(was), len(now)) > _MOST_ALIGNED:
        spans = [_differing_span(old_labels, new_labels)]
    else:
        opcodes = SequenceMatcher(None, old_labels, new_labels, autojunk=False).get_opcodes()
        spans = [(slice(a, b), slice(c, d)) for kind, a, b, c, d in opcodes if kind != "equal"]
    # Beside a real change, a layer that has only moved is not worth a word.
    gone, come = Counter(old_labels) - Counter(new_labels), Counter(new_labels) - Counter(old_labels)
    for old_span, new_span in spans:
        removed, added = was[old_span], now[new_span]
        if not is_reordering:
            removed = [call for call in removed if call.function or _label(call) in gone]
            added = [call for call in added if call.function or _label(call) in come]
        neighbour = now[new_span.start - 1] if new_span.start else None
        where = next((call.place for call in (*added, neighbour) if call and call.place), place)
        if removed or added:
            yield ForwardChange(module, tuple(removed), tuple(added), where, neighbour, is_reordering)


def _differing_span(old: list[Label], new: list[Label]) -> tuple[slice, slice]:
    """What is left of each without the start and the end that they share."""
    shortest = min(len(old), len(new))
    start = next((position for position in range(shortest) if old[position] != new[position]), shortest)
    end = next((count for count in range(shortest - start) if old[-1 - count] != new[-1 - count]), shortest - start)
    return slice(start, len(old) - end), slice(start, len(new) - end)
