import json

import pytest

from ckpt_tool.burn.configs.catalogue import MINORS, burn_types, of_minor
from ckpt_tool.burn.configs.migrate import mend
from ckpt_tool.burn.configs.upgrade import as_meant, upgrade
from ckpt_tool.burn.releases import DEFAULT, LATEST
from ckpt_tool.configs.editing import apply_rules
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.rules.model import ConfigRule
from ckpt_tool.serde import types
from ckpt_tool.serde.document import Document, parse_config
from ckpt_tool.serde.types import Enum, Field, Known, Struct
from ckpt_tool.serde.values import JsonNode, pretty
from ckpt_tool.serde.verdict import Kind, judge_untyped, loads

ADAM = {"weight_decay": None, "grad_clipping": {"Norm": 1.0}, "beta_1": 0.9, "beta_2": 0.999, "epsilon": 1e-5}
RECURRENT = {"d_input": 2, "d_hidden": 3, "bias": True, "initializer": "Zeros"}
NOW = burn_types(DEFAULT)


def upgraded(value, of):
    return mend(JsonNode(value), of)[0]


def through(value, *rules, burn=DEFAULT):
    """The document after the rules and Burn's own upgrades, and every change."""
    document = parse_config((value if isinstance(value, str) else json.dumps(value)).encode(), "c.json")
    edited = apply_rules(document.whole, rules)
    assert not edited.findings
    document, changes = upgrade(document._replace(whole=edited.value), None, burn)
    return document, [*edited.changes, *changes]


def without_source(value, *rules, burn=DEFAULT):
    document, changes = through(value, *rules, burn=burn)
    assert not judge_untyped(document.node)
    return json.loads(pretty(document.whole)), [(change.action, change.path) for change in changes]


def example(of):
    match of:
        case Struct():
            return {field.name: example(field.type) for field in of.written}
        case Enum():
            variant = of.variant("Explicit") or of.variants[0]
            return {variant.name: example(variant.payload)} if variant.payload else variant.name
        case types.Array(item, length):
            return [example(item)] * length
        case types.Tuple(items):
            return [example(item) for item in items]
        case types.Option(item):
            return example(item)
    return {types.Int: 1, types.Float: 0.5, types.Vec: []}.get(type(of), True)


@pytest.mark.parametrize("minor", MINORS)
def test_every_config_of_every_release_upgrades_to_one_that_loads_today(minor):
    for name, old in of_minor(minor).items():
        assert loads(example(old), old), name
        for catalogue in (burn_types(release) for release in (DEFAULT, LATEST) if release.minor >= minor):
            new = upgraded(example(old), catalogue[name])
            assert loads(new, catalogue[name]), name
            assert upgraded(new, catalogue[name]) == new, name


@pytest.mark.parametrize("minor", MINORS)
def test_every_default_in_the_catalogue_is_of_its_fields_type(minor):
    fields = [field for each in of_minor(minor).values() for field in getattr(each, "fields", ())]
    assert [f.name for f in fields if isinstance(f.default, Known) and not loads(f.default.value, f.type)] == []


def test_an_old_gru_keeps_resetting_before_although_the_default_is_after():
    assert upgraded(RECURRENT, NOW["GruConfig"])["reset_after"] is False
    assert upgraded(RECURRENT | {"gate_activation": "Sigmoid"}, NOW["GruConfig"])["reset_after"] is True


def test_padding_keeps_height_and_width_apart():
    assert upgraded({"Explicit": [1, 2]}, NOW["PaddingConfig2d"]) == {"Explicit": [1, 2, 1, 2]}
    assert upgraded({"Explicit": 3}, NOW["PaddingConfig1d"]) == {"Explicit": [3, 3]}
    assert upgraded({"Explicit": [1, 2]}, NOW["PaddingConfig1d"]) == {"Explicit": [1, 2]}


def test_padding_goes_back_to_an_old_release_only_if_it_is_symmetric():
    old = burn_types(BurnVersion(0, 20))["PaddingConfig2d"]
    assert upgraded({"Explicit": [1, 2, 1, 2]}, old) == {"Explicit": [1, 2]}
    assert not loads(upgraded({"Explicit": [1, 2, 0, 2]}, old), old)


def test_a_required_value_is_not_invented_and_an_absent_option_stays_none():
    usize = types.Int()
    of = Struct("C", (Field("a", usize, Known(7)), Field("b", usize), Field("c", types.Option(usize), Known(5))))
    assert list(upgraded({"extra": 1}, of).items()) == [("a", 7), ("c", None), ("extra", 1)]


def test_adam_is_recognised_inside_a_users_config_and_the_rest_is_left():
    value, changes = without_source({"seed": 1, "optimizer": ADAM})
    assert list(value["optimizer"].items()) == [*ADAM.items(), ("amsgrad", False)]
    assert changes == [("add", "optimizer.amsgrad")]


def test_adamw_is_told_from_adam_by_its_weight_decay():
    _, changes = without_source(ADAM | {"weight_decay": 0.01})
    assert changes == [("add", "cautious_weight_decay"), ("add", "amsgrad")]


def test_nothing_is_added_for_a_release_that_lacks_it():
    assert without_source(ADAM, burn=BurnVersion(0, 20)) == (ADAM, [])


def test_noams_rate_is_renamed():
    value, _ = without_source({"init_lr": 2.0, "warmup_steps": 10, "model_size": 8})
    assert value == {"factor": 2.0, "warmup_steps": 10, "model_size": 8}


@pytest.mark.parametrize("section", [RECURRENT, {"d_model": 4, "epsilon": 1e-5}, {"Explicit": [1, 1]}])
def test_a_section_that_could_be_either_of_two_configs_is_left_and_named(section):
    assert without_source({"pad": section}) == ({"pad": section}, [("leave", "pad")])


def test_a_variants_name_or_an_old_section_beside_it_settles_a_section():
    value, _ = without_source({"norm": {"Layer": {"d_model": 4, "epsilon": 1e-5}}, "padding": {"Explicit": [1, 2]}})
    assert (value["norm"]["Layer"]["bias"], value["padding"]) == (True, {"Explicit": [1, 2, 1, 2]})


@pytest.mark.parametrize("value", [{"seed": {"Explicit": 42}}, {"loss": {"beta": 1.0}}, ADAM | {"lr": 0.1}])
def test_a_users_look_alike_is_not_touched(value):
    assert without_source(value) == (value, [])


def test_a_repeated_field_is_repaired_only_if_its_value_is_not_in_doubt():
    assert without_source('{"a": 1, "a": 1}') == ({"a": 1}, [("repair", "a")])
    assert without_source('{"a": 1, "a": 2}', ConfigRule("set", {"a": 2})) == ({"a": 2}, [("set", "a")])
    for rules in ([], [ConfigRule("rename", {"a": "b"})]):
        document, _ = through('{"a": 1, "a": 2}', *rules)
        assert [each.kind for each in judge_untyped(document.node)] == [Kind.REPEATED]


@pytest.mark.parametrize(
    ("before", "verb", "entries", "after"),
    [
        ({"a": 1}, "default", {"a": 2, "b.c": 3}, {"a": 1, "b": {"c": 3}}),
        ({"a": 1}, "set", {"a": True}, {"a": True}),
        ({"m": {"a": 1, "b": 2}}, "set", {"m": {"a": 5}}, {"m": {"a": 5, "b": 2}}),
        ({"c": {"Norm": 1}}, "set", {"c": {"Value": 2}}, {"c": {"Value": 2}}),
        ({"l": [{"a": 1}, {}]}, "default", {"l.*.a": 0}, {"l": [{"a": 1}, {"a": 0}]}),
        ({"p": 1, "m": {"p": 2}}, "set", {"**.p": 0}, {"p": 0, "m": {"p": 0}}),
        ({"a": 1, "b": 2}, "rename", {"a": "b", "b": "a"}, {"b": 1, "a": 2}),
        ({"adam_lr": 1, "adam_eps": 2}, "rename", {"adam_{f}": "adam.{f}"}, {"adam": {"lr": 1, "eps": 2}}),
        ({"m": {"a": 1}, "b": 2}, "rename", {"m": ""}, {"a": 1, "b": 2}),
        ({"l": [0, 1, 2], "m": {"l": 1}}, "drop", {"l.0": None, "l.2": None, "m.l": None}, {"l": [1], "m": {}}),
    ],
)
def test_each_verb_edits_the_fields_that_it_names(before, verb, entries, after):
    assert without_source(before, ConfigRule(verb, entries))[0] == after


@pytest.mark.parametrize(
    ("rule", "code"),
    [
        (ConfigRule("drop", {"c": None}), "dead-rule"),
        (ConfigRule("default", {"b.nesterov": True}), "dead-rule"),
        (ConfigRule("rename", {"a": "b"}), "key-collision"),
        (ConfigRule("rename", {"b": "a.x"}), "key-collision"),
    ],
)
def test_a_rule_that_does_nothing_or_would_lose_a_value_is_an_error(rule, code):
    assert [each.code for each in apply_rules({"a": 1, "b": None}, [rule]).findings] == [code]


def test_a_rule_cannot_set_what_json_cannot_hold():
    with pytest.raises(CkptError):
        apply_rules({"a": 1}, [ConfigRule("set", {"a": float("nan")})])


def test_an_optional_rule_may_match_nothing():
    assert without_source({"a": 1}, ConfigRule("drop", {"c": None}, optional=True)) == ({"a": 1}, [])


def test_a_model_is_built_from_what_an_old_config_meant_and_not_from_the_users_defaults():
    fields = (Field("pad", NOW["PaddingConfig2d"]), Field("gru", NOW["GruConfig"]))
    own = Field("stride", types.Int("usize"), default=Known(1))
    old = {"pad": {"Explicit": [1, 2]}, "gru": RECURRENT}
    meant = as_meant(Document("c.json", old), Struct("Own", (*fields, own))).value
    assert (meant["pad"], meant["gru"]["reset_after"]) == ({"Explicit": [1, 2, 1, 2]}, False)
    assert "stride" not in meant
    assert old["pad"] == {"Explicit": [1, 2]}
