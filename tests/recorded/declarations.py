"""Burn's configs and layers as lines of text, so that its source and the catalogue compare in a readable diff."""

import json
import re

from ckpt_tool.burn.configs.catalogue import burn_types
from ckpt_tool.burn.stub import groups
from ckpt_tool.rust.interpreter.session import reading
from ckpt_tool.rust.opening import open_session
from ckpt_tool.serde.types import Known, SameAs, Struct, spelling
from tests.recorded.fixtures import CRATE, recorded

HOLDERS = {"Param", "RunningState"}


def of_configs(configs):
    """A struct's fields with their types and defaults, or an enum's variants."""
    return {
        config.name: list(
            map(field_line, config.fields) if isinstance(config, Struct) else map(variant_line, config.variants)
        )
        for config in configs
    }


def field_line(field):
    line = f"{field.name}: {spelling(field.type)}"
    if field.default is None:
        return line
    # The first weights change no checkpoint, and their defaults call functions.
    if spelling(field.type) == "Initializer":
        return f"{line} = .."
    if isinstance(field.default, SameAs):
        return f"{line} = {field.default.field}"
    return (
        f"{line} = {json.dumps(field.default.value) if isinstance(field.default, Known) else field.default.expression}"
    )


def variant_line(variant):
    if variant.has_named_fields:
        return f"{variant.name} {{ {', '.join(map(field_line, variant.payload.fields))} }}"
    return f"{variant.name}({spelling(variant.payload)})" if variant.payload else variant.name


def of_layers(types):
    """For each module, the fields or variants that can hold saved tensors, in order."""
    members = {definition.name: dict(members_of(definition)) for definition in types if "Module" in definition.derives}
    holders = set(HOLDERS)
    while more := {name for name in members.keys() - holders if any(holds(t, holders) for t in members[name].values())}:
        holders |= more
    return {
        name: [f"{member}: {written}" for member, written in found.items() if holds(written, holders)]
        for name, found in members.items()
    }


def members_of(definition):
    for variant in definition.variants.values():
        for field in variant.fields.values():
            if "skip" not in field.attributes.options("module"):
                # Without paths, the backend, or a BatchNorm's number of axes.
                yield variant.name or field.name, re.sub(r"\w+::|<B>|(?<=BatchNorm)<B, \d>|\bB, ", "", field.type.text)


def holds(written, holders):
    return bool(holders & set(re.findall(r"\w+", written))) and "<Flag>" not in written


def in_catalogue(burn):
    """What `ckpt` believes this release to declare."""
    with reading(str(CRATE)):
        scope = open_session(str(CRATE), (), burn).project.burn_scope
        assert all(group in scope.types for group in groups(burn))  # asking for each declares it
    layers = scope.crate.types
    return of_layers(layers) | of_configs(burn_types(burn).values())


def recorded_for(burn):
    """What this release's source declared. The file has a line for each form of a type: `"Linear 13-22": [..]`."""
    found = {}
    for key, lines in recorded("declarations").items():
        name, first, last = re.split("[ -]", key)
        if int(first) <= burn.minor <= int(last):
            found[name] = lines
    return found
