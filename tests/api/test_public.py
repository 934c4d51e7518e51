import pytest

import ckpt_tool
from tests.kit import FIXTURES, NET, report

V2 = FIXTURES / "burn/0.22/net_v2.bpk"


def test_the_public_surface_is_a_few_names():
    assert ckpt_tool.__all__ == ["CkptError", "check", "diff", "inspect", "load", "remap", "trace", "trace_torch"]


def test_a_result_is_the_commands_json_with_keys_as_attributes():
    result = ckpt_tool.diff(NET, V2)
    assert result.to_json() == report("diff", NET, V2, exits=1)
    assert not result and result.values is None and "missing" in result
    assert not result.ok and result.missing == ["encoder.weight", "encoder.bias"]
    assert result.suggestions["encoder.bias"].from_ == result["suggestions"]["encoder.bias"]["from"] == ["fc.bias"]
    assert result.findings[0].code == "missing-tensor"


def test_flags_are_keywords(tmp_path):
    assert list(ckpt_tool.inspect(NET, "fc", "**.bias").tensors) == ["fc.weight", "fc.bias", "head.bias"]
    assert ckpt_tool.inspect(NET, values=True).tensors["fc.bias"].stats.nan == 0
    for rename in ("fc=encoder", ["fc=encoder"], {"fc": "encoder"}):
        assert ckpt_tool.remap(NET, tmp_path / "new.bpk", rename=rename, against=V2, force=True).written
    assert ckpt_tool.check(tmp_path / "new.bpk", against=V2).ok
    assert [each.ok for each in ckpt_tool.check([NET, V2], against=V2).results] == [False, True]


def test_what_cannot_run_raises(tmp_path):
    with pytest.raises(ckpt_tool.CkptError, match="No such file"):
        ckpt_tool.inspect(tmp_path / "absent.bpk")
    with pytest.raises(ckpt_tool.CkptError, match="Did you mean: 'store'"):
        ckpt_tool.check(NET, loader="stor")
    with pytest.raises(ckpt_tool.CkptError, match="no checkpoint"):
        ckpt_tool.check([])
    with pytest.raises(TypeError, match="dry_run"):
        ckpt_tool.check(NET, dry_run=True)
