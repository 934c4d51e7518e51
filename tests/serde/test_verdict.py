import pytest

from ckpt_tool.burn.configs.catalogue import burn_types
from ckpt_tool.burn.configs.choosing import choose
from ckpt_tool.burn.configs.problems import problem_findings
from ckpt_tool.burn.releases import DEFAULT
from ckpt_tool.core.errors import CkptError
from ckpt_tool.serde import types
from ckpt_tool.serde.document import parse_config
from ckpt_tool.serde.types import PRIMITIVES, Enum, Field, Known, Struct, Variant
from ckpt_tool.serde.verdict import judge

USIZE, F32, F64, STRING = (PRIMITIVES[name] for name in ("usize", "f32", "f64", "String"))
HEAD = Struct("Head", (Field("d_model", USIZE), Field("scale", F64, Known(1.0)), Field("label", types.Option(STRING))))
POINT = Struct("Point", (Field("x", USIZE),), is_config=False)
SHAPES = (Variant("Dot"), Variant("At", POINT))


def findings(text, of):
    return problem_findings(judge(parse_config(text.encode(), "c.json").node, of), "c.json", DEFAULT)


def verdict(text, of):
    return [(each.code, each.level, *each.names) for each in findings(text, of)]


def passes(text, of):
    return all(each.level != "error" for each in findings(text, of))


def serde(*fields, **options):
    return Struct("Plain", fields, is_config=False, **options)


def test_an_option_may_be_absent_and_a_defaulted_field_may_not():
    assert verdict('{"d_model": 4}', HEAD) == [("missing-field", "error", "scale")]


def test_all_problems_are_told_at_once_each_on_its_line():
    found = findings('{\n"d_model": -1,\n"label": 3,\n"dropout": 0.1}', HEAD)
    assert [(each.code, each.line) for each in found] == [
        ("missing-field", 1),
        ("wrong-type", 2),
        ("wrong-type", 3),
        ("unknown-field", 4),
    ]


def test_a_misspelt_option_is_a_warning_with_a_suggestion():
    (found,) = findings('{"d_model": 4, "scale": 1, "lable": "x"}', HEAD)
    assert (found.code, found.level, found.hint) == ("unknown-field", "warning", "Did you mean: 'label'?")


def test_only_a_known_field_may_not_come_twice():
    assert verdict('{"x": 1, "x": 1}', POINT) == [("invalid-config", "error", "x")]
    assert passes('{"x": 1, "y": 1, "y": 2}', POINT)


def test_a_skipped_field_may_hold_a_huge_number_but_not_nan():
    assert passes('{"x": 1, "y": 1e999}', POINT)
    assert not passes('{"x": 1, "y": [NaN]}', POINT)


def test_an_f32_that_overflows_loads_with_a_warning():
    assert verdict("[1e60]", types.Vec(F32)) == [("wrong-type", "warning", "0")]
    assert verdict("[3.4028235e38]", types.Vec(F32)) == []


def test_an_absent_option_that_defaults_to_some_is_a_warning():
    of = Struct("Clip", (Field("limit", types.Option(F64), Known(5.0)),))
    assert verdict("{}", of) == [("missing-field", "warning", "limit")]


def test_a_type_with_its_own_reader_is_unchecked_and_never_passed():
    assert verdict('{"a": 1}', serde(Field("a", types.Unknown("Duration")))) == [("unchecked", "error", "a")]


@pytest.mark.parametrize(
    ("of", "good", "bad"),
    [
        (USIZE, ["0", "18446744073709551615"], ["4.0", "1e2", "-0", "-1", "true", '"4"', str(2**64), "9" * 5000]),
        (PRIMITIVES["i8"], ["-128", "127"], ["-129", "128"]),
        (F64, ["1", "-0", "1e60"], ["null", "1e999", "NaN", "true", "9" * 309]),
        (STRING, ['"\\ud83d\\ude00"'], ['"\\ud800"', "1"]),
        (PRIMITIVES["char"], ['"é"'], ['""', '"ab"']),
        (types.Array(USIZE, 2), ["[1, 2]"], ["[1]", "[1, 2, 3]", "1"]),
        (types.Map(USIZE, STRING), ['{"1": "a"}'], ['{"x": "a"}', '{"01": "a"}', '{"1": 1}']),
        (HEAD, ["[4, null, 1.0]"], ["[4, 1.0, null]", "[4]"]),
        (Enum("E", SHAPES), ['"Dot"', '{"Dot": null}', '{"At": {"x": 1}}'], ['"dot"', '"At"', '{"Dot": 1}', "{}"]),
        (Enum("E", SHAPES, tag="t"), ['{"t": "Dot"}', '{"t": "At", "x": 1}'], ['"Dot"', '{"x": 1}', '{"t": "At"}']),
        (Enum("E", SHAPES, tag="t", content="c"), ['{"t": "At", "c": {"x": 1}}', '{"t": "Dot"}'], ['{"t": "At"}']),
        (Enum("E", SHAPES, untagged=True), ["null", '{"x": 1}'], ['"Dot"', '{"x": -1}']),
        (serde(Field("a", USIZE, may_be_absent=True)), ["{}", "[]"], ['{"a": null}']),
        (
            serde(Field("a", USIZE, renamed="A", aliases=("b",))),
            ['{"A": 1}', '{"b": 1}'],
            ['{"a": 1}', '{"A":1,"b":1}'],
        ),
        (serde(Field("a", USIZE), denies_unknown=True), ['{"a": 1}'], ['{"a": 1, "b": 1}']),
        (serde(Field("p", POINT, flatten=True)), ['{"x": 1}'], ['{"p": {"x": 1}}']),
        (serde(Field("rest", types.Map(STRING, USIZE), flatten=True)), ['{"x": 1}'], ['{"x": "1"}']),
    ],
)
def test_each_type_takes_what_serde_takes(of, good, bad):
    assert [text for text in good + bad if passes(text, of)] == good


def test_a_variant_from_a_later_release_says_which():
    (found,) = findings('"Selu"', burn_types(DEFAULT._replace(minor=20))["ActivationConfig"])
    assert "from 0.21" in found.hint


def test_the_type_that_knows_the_fields_beats_one_that_would_ignore_them():
    small = Struct("Small", (Field("d_model", USIZE),))
    assert choose({"d_model": 4, "label": "x"}, [small, HEAD], DEFAULT) is HEAD


def test_two_types_that_fit_alike_and_judge_differently_need_a_flag():
    rivals = [Struct(name, (Field("x", USIZE), Field(name.lower(), USIZE))) for name in ("Left", "Right")]
    with pytest.raises(CkptError, match="--config-type: Left, Right"):
        choose({"x": 1}, rivals, DEFAULT)
    assert choose({"x": 1}, rivals, DEFAULT, "Right") is rivals[1]


def test_a_file_that_is_one_of_burns_configs_is_judged_as_that():
    adam = {"weight_decay": None, "grad_clipping": None, "beta_1": 0.9, "beta_2": 0.999, "epsilon": 1e-5}
    assert choose(adam, [HEAD, POINT], DEFAULT).name == "AdamConfig"


def test_types_that_each_know_another_half_of_the_file_need_a_flag():
    with pytest.raises(CkptError, match="equally well"):
        choose({"scale": 4, "x": 1}, [HEAD, Struct("Pair", (Field("x", USIZE), Field("y", USIZE)))], DEFAULT)


def test_a_file_of_which_only_a_section_fits_is_pointed_there():
    with pytest.raises(CkptError, match="#model"):
        choose({"model": {"d_model": 4, "scale": 1.0}, "epochs": 3}, [HEAD], DEFAULT)
