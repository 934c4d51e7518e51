import pytest

from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.text import decode_text
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.core.wording import command, printable


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_text_reads_the_same_however_it_was_saved(encoding, newline):
    text = 'version = 1\nname = "é层"\n'
    assert decode_text(text.replace("\n", newline).encode(encoding), "f") == text


def test_bytes_that_are_no_text_are_refused_at_their_line():
    with pytest.raises(CkptError) as caught:
        decode_text(b"a\nb = '\xe9'\n", "f")
    assert caught.value.place.line == 2


def test_control_characters_are_spelt_out_and_the_rest_is_kept():
    assert printable("层\x1b[2J\n\u202e") == "层\\x1b[2J\\n\\u202e"


def test_a_command_is_quoted_for_the_shell():
    assert command("ckpt", "a=b", "it's {i}") == "  ckpt a=b 'it'\\''s {i}'"


def test_a_release_sorts_after_its_pre_releases():
    versions = [BurnVersion.parse(text) for text in ["0.19.1", "0.20.0-pre.4", "v0.20.0-pre.5", "0.20", "0.20.1"]]
    assert versions == sorted(set(versions))
    assert versions[1].series == (0, 20)
    assert BurnVersion.parse("latest") is None
