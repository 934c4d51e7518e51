"""TOML and YAML. The YAML values are those that serde_yaml 0.9 reads."""

import pytest

from ckpt_tool.core.errors import CkptError, VerdictError
from ckpt_tool.serde.formats import parse_toml, parse_yaml
from ckpt_tool.serde.values import same


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-3", 0.001),
        ("0x10", 16),
        ("010", "010"),
        ("1_000", "1_000"),
        ("no", "no"),
        ("True", True),
        ("'8'", "8"),
        ("", None),
        ("!Wide 3", {"Wide": 3}),
        ("!Small", "Small"),
        ("[&first 1, *first]", [1, 1]),
    ],
)
def test_yaml_is_read_as_version_1_2(text, value):
    assert same(parse_yaml(f"key: {text}", "c.yaml"), {"key": value})


def test_yaml_keeps_its_lines():
    assert parse_yaml("# top\na: 1\n\nb:\n  c: 2\n", "c.yaml")["b"].lines == {"c": 5}


@pytest.mark.parametrize(
    ("parse", "text"),
    [(parse_yaml, "a: [1"), (parse_yaml, "a: 1\n---\na: 2"), (parse_yaml, "a: \0"), (parse_toml, "a = = 1")],
)
def test_bad_syntax_is_a_verdict(parse, text):
    with pytest.raises(VerdictError, match="this is not"):
        parse(text, "c")


DOUBLING = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("parse", "text"),
    [(parse_yaml, "[" * 100_000), (parse_yaml, DOUBLING), (parse_toml, "a = " + "[" * 100_000)],
    ids=["deep YAML", "aliases", "deep TOML"],
)
def test_a_file_that_would_take_for_ever_is_refused(parse, text):
    with pytest.raises(CkptError, match=r"limit|nesting"):
        parse(text, "c")
