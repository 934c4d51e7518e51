import re

import pytest

from ckpt_tool.commands.explain.pages import pages
from ckpt_tool.core.finding import Code
from ckpt_tool.rules.parsing import parse_rules
from tests.commands.explain import manual
from tests.kit import run


def test_there_is_one_page_for_each_finding_and_no_other():
    assert [page.name for page in pages()] == list(Code)


def test_the_manual_says_what_the_pages_say():
    assert manual.FILE.read_text("utf-8") == manual.markdown(), "Run `python -m tests.commands.explain.manual`."


def test_every_rule_on_a_page_is_a_valid_rule():
    text = "\n\n".join(page.text for page in pages())
    examples = re.findall(r"^  \[\[.*(?:\n  .*)*", text, re.MULTILINE)
    rule_sets = [parse_rules(example, "page") for example in examples]
    assert rule_sets
    assert all(each.rules or each.config_rules for each in rule_sets)


def test_every_flag_on_a_page_exists(monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    helps = " ".join(run(command, "--help").out for command in ("inspect", "diff", "remap", "check"))
    flag = r"(?<![\w-])--[a-z][a-z-]+"
    assert set(re.findall(flag, " ".join(page.text for page in pages()))) <= set(re.findall(flag, helps))


@pytest.mark.parametrize("name", ["dead-rule", "DEAD_RULE"])
def test_explain_shows_a_page(name):
    assert "optional = true" in run("explain", name).said


def test_a_misspelt_name_gets_a_suggestion():
    assert "Did you mean: 'dead-rule'?" in run("explain", "dead-rules", exits=2).said
