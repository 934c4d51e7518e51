"""Bring a value to the shape that its type reads today. What cannot be known is left for the verdict to name."""

from decimal import Decimal

from ckpt_tool.burn.configs import history
from ckpt_tool.core.names import join
from ckpt_tool.serde import types
from ckpt_tool.serde.changes import Change
from ckpt_tool.serde.types import Enum, Field, Json, Known, SameAs, Struct, Type
from ckpt_tool.serde.values import JsonNode, Number, Object, copied, emptied, refilled, same
from ckpt_tool.serde.verdict import item_types, keys_of, variant_named


def mend(node: JsonNode, of: Type, *, own_defaults: bool = True) -> tuple[Json, list[Change]]:
    """The value as `of` reads it, and the changes made. `own_defaults` also fills in the fields of the user's types."""
    migration = _Migration(own_defaults)
    return migration.value(node, of), migration.changes


def without_equal_repeats(root: JsonNode) -> list[Change]:
    """Forget, in place, each key's earlier appearances that say the same as its last."""
    changes = []
    for node in root.walk():
        found = node.value
        if not isinstance(found, Object):
            continue
        equal = [repeat for repeat in found.repeats if repeat.key in found and same(repeat[1], found[repeat.key])]
        found.repeats = [repeat for repeat in found.repeats if repeat not in equal]
        for key, _, line in equal:
            changes.append(Change("repair", join(node.path, key), "given twice, with the same value", line=line))
    return changes


class _Migration:
    def __init__(self, own_defaults: bool) -> None:
        self.own_defaults = own_defaults
        self.changes: list[Change] = []

    def value(self, node: JsonNode, of: Type) -> Json:
        value = node.value
        match of:
            case types.Option(item) if value is not None:
                return self.value(node, item)
            case types.Int() if (whole := _whole_number(value, of)) is not None:
                return self._set(node, whole, f"{of.name} takes only digits")
            case types.Vec() | types.Array() | types.Tuple() if (items := item_types(of, value)) is not None:
                return refilled(value, [self.value(node.child(index), item) for index, item in enumerate(items)])
            case types.Map(_, item) if isinstance(value, dict):
                made = emptied(value)
                made.update((key, self.value(node.child(key), item)) for key in value)
                return made
            case Struct() if isinstance(value, dict):
                return self._struct(node, of)
            case Enum() if isinstance(value, dict) and not of.untagged:
                return self._enum(node, of)
        return value

    def _set(self, node: JsonNode, new: Json, reason: str) -> Json:
        self.changes.append(Change("set", node.path, reason, node.value, new, node.line))
        return new

    def _struct(self, node: JsonNode, struct: Struct) -> Object:
        made = emptied(node.value)
        rest = dict(node.value)
        added = history.additions(struct.name) if struct.is_burns else {}
        for key, field in keys_of(struct).items():
            addition = added.get(key)
            if key in rest:
                made[key] = self.value(node.child(key), field.type)
                del rest[key]
            elif addition and addition.was and addition.was in rest:
                made[key] = rest.pop(addition.was)
                old = node.child(addition.was)
                reason = f"renamed in Burn 0.{addition.since}"
                self.changes.append(Change("rename", join(node.path, key), reason, old.path, line=old.line))
            elif key == field.key and not any(alias in node.value for alias in field.aliases):
                change = _filling(node, struct, field, added)
                if change and (self.own_defaults or struct.is_burns):
                    made[key] = copied(change.new)
                    self.changes.append(change)
        made.update(rest)  # Burn ignores them, but they are the user's
        return made

    def _enum(self, node: JsonNode, of: Enum) -> Json:
        value = node.value
        if of.tag is None and len(value) != 1:
            return value
        name = next(iter(value)) if of.tag is None else value.get(of.tag)
        variant = variant_named(of, name)
        if variant is None or variant.payload is None:
            return value
        made = emptied(value)
        if of.tag is not None and of.content is None:
            made[of.tag] = name
            made.update(self.value(node, variant.payload))
            return made
        made.update(value)
        key = of.content or name
        if key in value:
            made[key] = self._payload(node.child(key), variant.payload, of)
        return made

    def _payload(self, node: JsonNode, payload: Type, enum: Enum) -> Json:
        length = len(payload.items) if isinstance(payload, types.Tuple) else 1
        sides = history.repadded(enum.name, node.value, length) if enum.is_burns else None
        if sides is None:
            return self.value(node, payload)
        return self._set(node, sides, f"padding names every side from Burn 0.{history.FOUR_SIDED_PADDING} on")


def _whole_number(value: Json, of: types.Int) -> int | None:
    """A float such as `3.0` as the integer that it spells, if the type holds that."""
    if not isinstance(value, float) or not value.is_integer() or abs(value) >= 2.0**128:
        return None
    exact = Decimal(value.text if isinstance(value, Number) and value else value)
    lowest, highest = of.bounds
    return int(exact) if exact == int(exact) and lowest <= exact <= highest else None


def _filling(node: JsonNode, struct: Struct, field: Field, added: dict[str, history.Addition]) -> Change | None:
    """The value for an absent field, if there is one that is not an invention."""
    path = join(node.path, field.key)
    if not field.is_required:
        # Never the default: the file loads as it is, and must go on meaning what it meant.
        return Change("add", path, "Burn reads an absent Option as None") if struct.is_config else None
    if addition := added.get(field.name):
        is_older = not any(added[key].since >= addition.since for key in node.value if key in added)
        if is_older and addition.old_value is not None:
            reason = f"new in Burn 0.{addition.since}; this is what earlier releases did"
            return Change("add", path, reason, new=addition.old_value, caveat=_caveat(struct, addition.since))
    reason = f"the default in {field.place or struct.name}"
    match field.default:
        case Known(value):
            is_whole_float = isinstance(field.type, types.Float) and type(value) is int
            return Change("add", path, reason, new=float(value) if is_whole_float else value)
        case SameAs(other) if other in node.value:
            return Change("add", path, f"{reason}, which is {other}", new=node.value[other])
    return None


def _caveat(struct: Struct, since: int) -> str | None:
    for rewrite in history.REWRITES:
        if rewrite.since == since and struct.name.removesuffix("Config") in rewrite.layers:
            return f"{rewrite}, and no setting brings that back"
    return None
