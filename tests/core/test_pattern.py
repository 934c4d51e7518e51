import random

import pytest

from ckpt_tool.core import wildcards
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.pattern import Pattern, PatternSet, Template, escape, nearest


@pytest.mark.parametrize(
    ("pattern", "matching", "others"),
    [
        ("fc", ["fc", "fc.weight", "fc.a.b"], ["fc2.weight", "head.fc.weight", "f"]),
        ("layers.*.bias", ["layers.0.bias", "layers.x.bias.y"], ["layers.0.a.bias", "layers.bias"]),
        ("weight_ih_l{n}", ["weight_ih_l0", "weight_ih_l12.x"], ["weight_ih_l", "a.weight_ih_l0"]),
        ("**.bias", ["bias", "a.bias", "a.b.bias.c"], ["a.bias2", "abias"]),
        ("a.**.z", ["a.z", "a.b.c.z"], ["a.b", "b.z"]),
        ("a.**", ["a", "a.b.c"], ["ab"]),
        ("**", ["a", "a.b", "line\nbreak"], []),
        ("{x}.{x}", ["a.a"], ["a.b"]),
        ("a+(b)", ["a+(b).c"], ["aab"]),
    ],
)
def test_a_pattern_matches_whole_segments_from_the_start(pattern, matching, others):
    assert [name for name in matching + others if Pattern(pattern).match(name)] == matching
    assert [name for name in matching + others if name in PatternSet([Pattern(pattern)])] == matching


@pytest.mark.parametrize(
    ("old", "new", "name", "renamed"),
    [
        ("fc", "encoder.inner", "fc.weight", "encoder.inner.weight"),
        ("module", "", "module.fc.weight", "fc.weight"),
        ("", "model", "fc.weight", "model.fc.weight"),
        ("**.gamma", "weight", "a.b.gamma", "a.b.weight"),
        ("**.gamma", "**.weight", "gamma", "weight"),
        ("h.{i}.ln_{n}", "blocks.{i}.norm{n}", "h.3.ln_2.bias", "blocks.3.norm2.bias"),
    ],
)
def test_a_template_keeps_what_is_above_and_below_the_match(old, new, name, renamed):
    assert Template(new).fill(Pattern(old).match(name)) == renamed


def test_an_escaped_name_matches_only_itself():
    name = "a*.{b}.c\\d"
    assert Template(escape(name)).fill(Pattern(escape(name)).match(name)) == name
    assert Pattern(escape(name)).match("ab.x.c\\d") is None


@pytest.mark.parametrize("text", ["a.{", "a}", "layers.{0..3}", "a\\", "*a" * 20])
def test_a_malformed_pattern_is_refused(text):
    with pytest.raises(CkptError, match="pattern"):
        Pattern(text)


def test_a_new_name_cannot_use_what_was_not_captured():
    with pytest.raises(CkptError, match="cannot hold a"):
        Template("blocks.*")
    with pytest.raises(CkptError, match="does not capture"):
        Template("blocks.{j}").require_captures_of(Pattern("layers.{i}"))


def test_advice_tells_a_typo_from_a_missing_prefix():
    assert "'encoder'" in nearest("encodr", ["encoder.weight"])
    assert "'**.norm'" in nearest("norm", ["block.norm.gamma"])


def test_the_search_for_hard_patterns_divides_a_name_as_the_regex_does():
    rng = random.Random(0)
    pieces = ["a", "_", ".", ".", "*", "**", "**.", "{x}", "{y}", "{z}"]
    matched = 0
    for _ in range(3000):
        pattern = Pattern("*" + "".join(rng.choices(pieces, k=rng.randint(0, 5))))
        name = "".join(rng.choices("aa_.", k=rng.randint(0, 7)))
        assert pattern._search(name) == pattern.match(name), (pattern, name)
        matched += pattern.match(name) is not None
    assert matched > 500


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("_".join(f"{{{letter}}}" for letter in "abcdefghijklmnop") + "_z", "_".join("x" * 100)),
        ("*x" * 16 + "z", "x" * 200),
        ("**.x." * 16 + "z", ".".join("x" * 100)),
        ("x**" * 16 + "z", ".".join("x" * 100)),
    ],
)
def test_sixteen_wildcards_match_or_fail_at_once(text, name):
    assert Pattern(text).match(name) is None
    assert Pattern(text).match(name + text[-2:].lstrip("*")) is not None


def test_captures_that_repeat_without_end_meet_a_named_limit(monkeypatch):
    monkeypatch.setattr(wildcards, "MOST_STEPS", 5000)
    with pytest.raises(CkptError, match="over the limit of"):
        Pattern("{a}{b}{c}{d}{e}{f}" * 2 + "z").match("x" * 200)
