"""`[[config]]` rules."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Protocol

from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Code, Finding, Place, RuleEntry, finding
from ckpt_tool.core.names import join
from ckpt_tool.core.pattern import Match, Pattern, Template
from ckpt_tool.core.wording import did_you_mean
from ckpt_tool.serde.changes import Change
from ckpt_tool.serde.types import Json
from ckpt_tool.serde.values import JsonNode, Object, copied, is_variant, key_in, same


class Rule(Protocol):
    """What is needed of `rules.model.ConfigRule`, which lies above this package."""

    @property
    def verb(self) -> str: ...
    @property
    def entries(self) -> Mapping[str, Json]: ...
    @property
    def optional(self) -> bool: ...
    @property
    def place(self) -> Place | None: ...


class Edited(NamedTuple):
    value: Json
    changes: list[Change]
    findings: list[Finding]


class _Slot(NamedTuple):
    container: Json
    key: str | int
    node: JsonNode
    match: Match


def apply_rules(value: Json, rules: Iterable[Rule]) -> Edited:
    edited = Edited(copied(value), [], [])
    for rule in rules:
        try:
            _Editor(edited, rule).run()
        except CkptError as error:
            error.place = error.place or rule.place
            raise
    return edited


class _Editor:
    def __init__(self, edited: Edited, rule: Rule) -> None:
        self.root, self.changes, self.findings = edited
        self.rule = rule
        self.reason = f"the rule at {rule.place}" if rule.place else f"--{rule.verb}"

    def run(self) -> None:
        if self.rule.verb == "rename":
            self._rename()
        elif self.rule.verb == "drop":
            self._drop()
        else:
            for path, value in self.rule.entries.items():
                _require_json(path, value)
                self._assign(path, value)

    def _slots(self, text: str) -> list[_Slot]:
        slots = list(_matching(JsonNode(self.root), Pattern(text)))
        if not slots:
            self._dead(text, "matches no field")
        return slots

    def _dead(self, text: str, why: str) -> None:
        if not self.rule.optional:
            close = did_you_mean(text, (node.path for node in JsonNode(self.root).walk()))
            hint = close or "Remove the rule, or give it `optional = true`."
            message = f"{self.rule.verb} {text!r} {why}"
            entry, place = RuleEntry(self.rule.verb, text), self.rule.place
            self.findings.append(finding(Code.DEAD_RULE, message, names=[text], place=place, hint=hint, rule=entry))

    def _drop(self) -> None:
        slots = {slot.node.path: slot for text in self.rule.entries for slot in self._slots(text)}
        self.changes += [Change("drop", path, self.reason, slot.node.value) for path, slot in slots.items()]
        _remove(slots.values())

    def _rename(self) -> None:
        moves: dict[str, tuple[_Slot, str]] = {}
        for text, to in self.rule.entries.items():
            template = Template(to)
            template.require_captures_of(Pattern(text))
            for slot in self._slots(text):
                if slot.node.path in moves:
                    raise CkptError(f"two renames of one rule match {slot.node.path}", hint="Give each its own rule.")
                moves[slot.node.path] = slot, template.fill(slot.match)
        repeats = {old: _repeats_of(slot) for old, (slot, _) in moves.items()}
        _remove(slot for slot, _ in moves.values())
        for old, (slot, new) in moves.items():
            if self._put(new, slot.node, repeats[old]):
                self.changes.append(Change("rename", new, self.reason, old, line=slot.node.line))
            else:
                message = f"{old} cannot become {new or 'the whole config'}: that place is taken"
                hint = "Drop or rename what is there first."
                place = self.rule.place
                self.findings.append(finding(Code.KEY_COLLISION, message, names=[new, old], place=place, hint=hint))

    def _put(self, path: str, node: JsonNode, repeats: list[Json]) -> bool:
        if not path:  # an empty side lifts a section's fields to the top
            lifted = [self._put(str(key), child, []) for key, child in node.children()]
            return isinstance(node.value, dict) and all(lifted)
        above, _, last = path.rpartition(".")
        container = self._section(above)
        if isinstance(container, list) and last == str(len(container)):
            container.append(node.value)
            getattr(container, "lines", []).append(node.line)
            return True
        if not isinstance(container, dict) or last in container:
            return False
        container[last] = node.value
        if isinstance(container, Object) and node.line:
            container.lines[last] = node.line
            container.repeats += [repeat._replace(key=last) for repeat in repeats]
        return True

    def _section(self, path: str) -> Json:
        """What lies at a plain path, with absent sections made on the way. None if a plain value is in the way."""
        found = self.root
        for segment in path.split(".") if path else ():
            if isinstance(found, dict):
                found.setdefault(segment, Object())
            key = key_in(found, segment)
            if key is None:
                return None
            found = found[key]
        return found

    def _assign(self, text: str, value: Json) -> None:
        above, _, last = text.rpartition(".")
        if Pattern(last).stem != last or above.endswith("**"):  # a wildcard can only name fields that exist
            for slot in self._slots(text):
                self._write(slot.container, slot.key, slot.node.path, value)
            return
        if Pattern(above).stem == above:
            sections = [JsonNode(self._section(above), above)]
        else:
            sections = [slot.node for slot in _matching(JsonNode(self.root), Pattern(above))]
        keys = [(node, last if isinstance(node.value, dict) else key_in(node.value, last)) for node in sections]
        for section, key in keys:
            if key is not None:
                self._write(section.value, key, join(section.path, last), value)
        if all(key is None for _, key in keys):
            self._dead(text, "has no section to go in")

    def _write(self, container: Json, key: str | int, path: str, value: Json) -> None:
        if isinstance(container, dict) and key not in container:
            container[key] = copied(value)
            self.changes.append(Change("add", path, self.reason, new=value))
            return
        old = container[key]
        if isinstance(old, dict) and isinstance(value, dict) and not is_variant(value):
            # TOML reads `set.model.scale = 2` as a table, which must not wipe the rest of `model`.
            for inner, item in value.items():
                self._write(old, inner, join(path, inner), item)
        elif self.rule.verb == "set":
            was_repeated = _forget_repeats(container, key)
            if was_repeated or not same(old, value) or isinstance(old, float) != isinstance(value, float):
                container[key] = copied(value)
                self.changes.append(Change("set", path, self.reason, old, value))


def _matching(node: JsonNode, pattern: Pattern) -> Iterator[_Slot]:
    """The outermost fields that match."""
    for key, child in node.children():
        if match := pattern.match(child.path):
            yield _Slot(node.value, key, child, match)
        else:
            yield from _matching(child, pattern)


def _repeats_of(slot: _Slot) -> list[Json]:
    return [repeat for repeat in getattr(slot.container, "repeats", ()) if repeat.key == slot.key]


def _forget_repeats(container: Json, key: str | int) -> bool:
    if not isinstance(container, Object) or all(repeat.key != key for repeat in container.repeats):
        return False
    container.repeats = [repeat for repeat in container.repeats if repeat.key != key]
    return True


def _remove(slots: Iterable[_Slot]) -> None:
    # A list's later items go first, so that the indices of the others hold.
    for slot in sorted(slots, key=lambda slot: -slot.key if isinstance(slot.key, int) else 0):
        del slot.container[slot.key]
        _forget_repeats(slot.container, slot.key)
        if isinstance(slot.key, int) and hasattr(slot.container, "lines"):
            del slot.container.lines[slot.key]


def _require_json(path: str, value: Json) -> None:
    for node in JsonNode(value).walk():
        is_json = isinstance(node.value, dict | list | str | int | float | None)
        if not is_json or (isinstance(node.value, float) and not math.isfinite(node.value)):
            hint = "Use a finite number, true or false, text in quotes, a list or a table."
            raise CkptError(f"{join(path, node.path)} cannot be {node.value}: JSON has no such value", hint=hint)
