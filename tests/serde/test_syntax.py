import json

import pytest

from ckpt_tool.core.errors import CkptError
from ckpt_tool.serde.document import parse_config
from ckpt_tool.serde.values import pretty
from ckpt_tool.storage.config_files import open_document


def read(text, section=""):
    return parse_config(text.encode() if isinstance(text, str) else text, "c.json", section)


@pytest.mark.parametrize(
    ("text", "value", "flaw", "line"),
    [
        ('\ufeff{"a": 1}', 1, "a byte-order mark", 1),
        ('{"a": 1}'.encode("utf-16"), 1, "text in UTF-16", 1),
        ('{\r\n// why\r\n"a": 1}', 1, "a comment", 2),
        ('{\n"a": 1 # why\n}', 1, "a comment", 2),
        ('/* x\ny */ {"a": "//"}', "//", "a comment", 1),
        ('{\n"a": [1,\n]}', [1], "a trailing comma", 2),
        ('{"b": 1\n"a": 2}', 2, "a missing comma", 1),
        ('{"a": \'it\\\'s "x"\'}', 'it\'s "x"', "single quotes", 1),
        ("{“a”: 1}", 1, "curly quotes", 1),
        ('{"a": 1}\n```', 1, "a Markdown fence", 2),
        ("{a: 1}", 1, "a field name without quotes", 1),
        ('{"a":\u00a01}', 1, "an invisible character (U+00A0)", 1),
        ('{"a": "x\ty"}', "x\ty", "a tab or control character inside a string", 1),
        ('{"a": True}', True, "True for true", 1),
        ('{"a": None}', None, "None for null", 1),
        ('{"a": 10_000}', 10000, "10_000 for 10000", 1),
        ('{"a": .5}', 0.5, ".5 for 0.5", 1),
        ('{"a": 1.}', 1.0, "1. for 1.0", 1),
    ],
)
def test_what_serde_refuses_but_is_clear_is_read_and_named_with_its_line(text, value, flaw, line):
    document = read(text)
    assert document.flaws == ((flaw, line),)
    assert document.value["a"] == value
    assert json.loads(pretty(document.value))["a"] == value


@pytest.mark.parametrize(
    ("text", "words", "line"),
    [
        ("", "the file ends", 1),
        ('{\n"a": 1,\n', "the file ends", 2),
        ('{"a": 1}\n{"a": 2}', "more text", 2),
        ('{\n"a": gelu}', "expected a value", 2),
        ('{"a": "C:\\data"}', "backslash", 1),
        ('{"a": "open\n}', "not closed", 1),
        ('{"a": 0,5}', "comma in it", 1),
        ('{"a": [1 2]}', "expected ',' or ']'", 1),
        (b'{\n"a": "caf\xe9"}', "not UTF-8", 2),
    ],
)
def test_what_has_no_clear_meaning_is_an_invalid_config_with_its_line(text, words, line):
    with pytest.raises(CkptError, match=words) as raised:
        read(text)
    assert (raised.value.code, raised.value.place.line) == ("invalid-config", line)


def test_deep_nesting_is_refused_without_a_recursion_error():
    with pytest.raises(CkptError, match="nesting"):
        read("[" * 100_000)


def test_numbers_and_text_are_written_back_as_they_were():
    text = '{\n  "a": 1.1920929e-7,\n  "b": 18446744073709551615,\n  "c": "é😀",\n  "d": [],\n  "e": [\n    -0\n  ]\n}'
    assert pretty(read(text).value) == text


@pytest.mark.parametrize(("value", "text"), [(1e-5, "0.00001"), (1e-7, "1e-7"), (-1e4, "-10000.0"), (0.25, "0.25")])
def test_a_new_float_is_spelt_as_serde_spells_it(value, text):
    assert pretty(value) == text


def test_a_section_is_found_through_objects_and_lists():
    node = read('{"a": [\n0,\n{"b": 1}]}', "a.1").node
    assert node == ({"b": 1}, "a.1", 3)


def test_a_misspelt_section_gets_a_suggestion():
    with pytest.raises(CkptError, match="Did you mean: 'model'"):
        _ = read('{"model": {}}', "modle").value


def test_a_file_whose_name_has_a_hash_is_read_whole(tmp_path):
    (tmp_path / "run#2").write_text('{"a": {"b": 1}}')
    assert open_document(f"{tmp_path}/run#2").value == {"a": {"b": 1}}
    assert open_document(f"{tmp_path}/run#2#a").value == {"b": 1}
