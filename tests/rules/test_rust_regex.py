"""Each expected value is what Rust's regex crate 1.13 gives."""

import pytest

from ckpt_tool import CkptError
from ckpt_tool.rules.regex.translation import RustRegex

REPLACEMENTS = [
    (r"^features\.(\d+)\.conv\.", "f.$1.dw.", "features.10.conv.weight", "f.10.dw.weight"),
    (r"(.*)", "p.$1", "a.b", "p.a.b"),
    (r"x*", "-", "éxb", "-é-b-"),
    (r"(a)", "$1_x|${1}_x|$$1|${+01}|$9|\\1|${1|$", "a", "|a_x|$1|a||\\1|${1|$"),
    (r"(?<n.0>a)|(?P<m>b)", "[${n.0}$m]", "ab", "[a][b]"),
    (r"a$", "x", "a\n", "a\n"),
    (r"(?m)^a$", "x", "a\na", "x\nx"),
    (r"\w+", "x", "größe٣.e\u0301", "x.x"),
    (r"(?-u:\w)+", "x", "größe", "xößx"),
    (r"\d\s", "x", "٣\u00a0²\x1c", "x²\x1c"),
    (r"\bé", "x", "é.aé", "x.aé"),
    (r"\B", "-", "aé.", "a-é.-"),
    (r"\<|\b{end}", "|", "fc.é", "|fc|.|é|"),
    (r"\b{start-half}\.", "_", ".a..", "_a._"),
    (r"[a-z&&[^b]]", "x", "abc", "xbx"),
    (r"[\w--\d~~[a.]]", "x", "ab1.", "ax1x"),
    (r"[]a-][[:^digit:]]", "x", "]b-1", "x-1"),
    (r"\p{Greek}\P{Lu}\pN", "x", "Ωa1", "x"),
    (r"(?i)k[^s]", "x", "\N{KELVIN SIGN}a.k\N{LATIN SMALL LETTER LONG S}", "x.k\N{LATIN SMALL LETTER LONG S}"),
    (r"(?:a(?i)b|c)d", "x", "Cd.CD", "x.CD"),
    (r"(?U)a+", "x", "aa", "xx"),
    ("(?x) a \\  [b c] {2} # note\n \\x 2E", "x", "a bc.", "x"),
    (r"(?R).", "x", "a\r\n", "x\r\n"),
    (r"a{2}{ 2 }+", "x", "aaaaa", "xa"),
    (r"\u00e9\U{1F600}\%", "x", "é😀%", "x"),
    (r"[a&&b]|c", "x", "abc", "abx"),
]
REFUSED_BY_RUST = [
    ("(?=a)", "look-around"),
    ("(?<!a)", "look-around"),
    (r"(a)\1", "backreference"),
    (r"\012", "octal"),
    (r"a\Z", "unknown escape"),
    (r"\Qa\E", "unknown escape"),
    (r"\C", "unknown escape"),
    ("a{,2}", "repetition"),
    ("layers.{i}", "repetition"),
    ("a{2,1}", "backwards"),
    ("*.weight", "nothing to repeat"),
    ("(?i)+", "nothing to repeat"),
    ("(?<a>.)(?<a>.)", "two groups named a"),
    ("(?P<1a>.)", "group name"),
    ("(?ii)", "flags"),
    ("(?>a)", "unknown group"),
    (r"[\w-a]", "range"),
    (r"[\b]", "inside a class"),
    (r"\x{D800}", "malformed escape"),
    ("(?-u).", "under (?-u)"),
    ("[a", "never closed"),
    ("(a", "never closed"),
    ("a)", "closes nothing"),
]


@pytest.mark.parametrize(("pattern", "replacement", "name", "expected"), REPLACEMENTS)
def test_a_regex_replaces_as_it_does_in_rust(pattern, replacement, name, expected):
    assert RustRegex(pattern, replacement).replace_all(name) == expected


@pytest.mark.parametrize(("pattern", "construct"), REFUSED_BY_RUST)
def test_what_rust_refuses_is_refused_by_name(pattern, construct):
    with pytest.raises(CkptError, match="Rust's regex crate refuses") as caught:
        RustRegex(pattern, "")
    assert construct in caught.value.message
    assert caught.value.hint


@pytest.mark.parametrize("pattern", ["(?mR)^", r"(?m)^\<", r"\b(?-u:\b)", "((a?)*)+", r"\p{Emoji}"])
def test_what_cannot_be_matched_exactly_is_refused_and_not_guessed(pattern):
    with pytest.raises(CkptError, match="ckpt does not"):
        RustRegex(pattern, "")


def test_a_character_that_this_python_cannot_classify_is_not_guessed_at():
    assert RustRegex("a", "b").replace_all("a\U000e0fff") == "b\U000e0fff"
    with pytest.raises(CkptError, match="E0FFF"):
        RustRegex(r"\w", "").replace_all("\U000e0fff")


def test_spans_count_characters():
    assert RustRegex(r"\d+", "").spans("é1.😀23") == [(1, 2), (4, 6)]


def test_references_to_no_group_are_listed():
    assert RustRegex("(?<a>.)", "$0 $1 $a $1_x $2 ${b} $2").unknown_groups == ["1_x", "2", "b"]


def test_a_regex_that_would_backtrack_for_ever_returns():
    assert RustRegex("(a+)+b", "").replace_all("a" * 5000) == "a" * 5000


@pytest.mark.parametrize("pattern", ["(a{40}){40}", r"\w{300}", r"\p{Nothing}"])
def test_a_refusal_logs_nothing(pattern, capfd):
    with pytest.raises(CkptError):
        RustRegex(pattern, "")
    assert capfd.readouterr() == ("", "")
