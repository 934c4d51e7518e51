import json
import re

import pytest

from ckpt_tool.core.pattern import Pattern, Template
from ckpt_tool.rules import model
from ckpt_tool.rules.regex.translation import RustRegex
from ckpt_tool.rules.remapper import to_rust


def rename(*pairs, **fields):
    return model.Rename(tuple((Pattern(old), Template(new)) for old, new in pairs), **fields)


def remapped(rules, names):
    """What Burn would make of the names, going by the text of the Rust file."""
    text, _ = to_rust([model.RuleSet(tuple(rules))], names)
    literal = r'r"[^"]*"|"(?:[^"\\]|\\.)*"'
    for pair in re.findall(rf"^ +\(({literal}), ({literal})\),$", text, re.MULTILINE):
        regex = RustRegex(*(each[2:-1] if each.startswith("r") else json.loads(each) for each in pair))
        names = [regex.replace_all(name) for name in names]
    return names


@pytest.mark.parametrize(
    ("rule", "old", "new"),
    [
        (rename(("fc", "encoder")), "fc.weight fc2.weight head.fc.bias", "encoder.weight fc2.weight head.fc.bias"),
        (rename(("a", "b"), ("b", "a")), "a.w b.w c.w", "b.w a.w c.w"),
        (rename(("h.{i}.ln{j}", "b{j}_x.{i}")), "h.10.ln2.w", "b2_x.10.w"),
        (
            rename(("**.norm.weight", "**.norm.gamma")),
            "norm.weight a.b.norm.weight xnorm.weight",
            "norm.gamma a.b.norm.gamma xnorm.weight",
        ),
        (rename(("module", "")), "module.fc.w", "fc.w"),
        (rename(("", "net")), "fc.w", "net.fc.w"),
        (rename(("{i}.{i}", "{i}")), "1.1.w 1.2.w", "1.w 1.2.w"),
        (rename(('a+"b', "c$1")), 'a+"b.w aab.w', "c$1.w aab.w"),
        (model.Renumber(Pattern("l"), 1), "l.0.w l.1.w l.10.w", "l.1.w l.2.w l.11.w"),
        (model.Regex(r"^f(\d)", "g$1"), "f1.w", "g1.w"),
    ],
)
def test_the_remapper_renames_as_the_rule_does(rule, old, new):
    assert remapped([rule], old.split()) == new.split()


def test_a_plain_rename_is_one_anchored_pattern():
    text, limits = to_rust([model.RuleSet((rename(("fc", "encoder")),))], ["fc.weight"])
    assert '(r"^fc\\.", "encoder."),' in text and not limits


def test_a_dropped_name_is_moved_out_of_the_way_of_its_successor():
    old_head, new_head = remapped([model.Drop((Pattern("head"),)), rename(("aux", "head"))], ["head.w", "aux.w"])
    assert new_head == "head.w" != old_head


def test_what_a_remapper_cannot_do_is_said_in_the_file_too():
    rules = (model.Transpose((Pattern("fc"),)), model.Split(Pattern("qk"), (Template("q"), Template("k"))))
    text, limits = to_rust([model.RuleSet(rules)], ["fc.weight", "qk"])
    assert "transpose" in limits[0] and "split" in limits[1] and all(f"// {limit}" in text for limit in limits)


def test_an_undecided_rename_does_not_run():
    assert remapped([rename(("a", "b"), undecided=True, comment="Or c.")], ["a.w"]) == ["a.w"]
