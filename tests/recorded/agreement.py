"""What it means for `ckpt` to agree with Burn. Live and recorded answers are held to the same assertions."""

import json

import numpy as np

import ckpt_tool
from ckpt_tool.rules.regex.translation import RustRegex
from tests.recorded import damage, edits, files
from tests.recorded.fixtures import CRATE, dtype_name, from_source, manifest


def errors(result):
    return {str(finding.code) for finding in result.findings if finding.level == "error"}


def remap(source, out, **flags):
    result = ckpt_tool.remap(source, out, **flags)
    assert result.ok, result.findings


def label(case):
    return "-".join(v if isinstance(v, str) else json.dumps(v) for key, v in case.items() if key != "burn")


def stricter_on_purpose(case, burn):
    """The findings for what Burn loads wrongly in silence. docs/conformance.md lists each."""
    expected = {"kind-mismatch"} if "wrong_kind" in burn else set()
    if case["model"] == "square_column" and case["loader"] in damage.PYTORCH_LOADERS:
        expected.add("wrong-layout")
    return expected


def assert_same_verdict(case, burn, folder, /, **target):
    """`target` defaults to the model's source, as a user would give it."""
    target = target or {"against": CRATE, **from_source(case["model"])}
    result = ckpt_tool.check(damage.write_case(case, folder), loader=damage.LOADERS[case["loader"]][1], **target)
    if burn["outcome"] == "loaded":
        assert errors(result) == stricter_on_purpose(case, burn)
        assert result.ok == (not errors(result))
    else:
        assert not result.ok
        assert "unchecked" not in errors(result)
    for names in {"missing", "unused"} & burn.keys():
        assert (names, sorted(getattr(result.results[0], names))) == (names, burn[names])
    if burn.get("errors"):
        misfits = [finding for finding in result.findings if finding.code in {"shape-mismatch", "kind-mismatch"}]
        assert sorted({name for finding in misfits for name in finding.names}) == burn["errors"]


def assert_same_config_verdict(case, burn, folder):
    result = ckpt_tool.check(edits.write_case(case, folder), against=CRATE, config_type=case["type"])
    assert result.ok == (burn["outcome"] == "loaded"), result.findings
    assert "unchecked" not in errors(result)


def assert_same_renames(case, burn):
    """Returns whether `ckpt` refused, by naming the construct, a pattern that Rust takes."""
    try:
        rule = RustRegex(case["regex"], case["to"])
        names = [rule.replace_all(name) for name in case["names"]]
    except ckpt_tool.CkptError as error:
        assert ("which Rust accepts" in str(error)) == (burn["names"] is not None)
        return burn["names"] is not None
    assert names == burn["names"]
    return False


def assert_same_schema(entry, crate=CRATE):
    """`entry` has a model's module, init and Burn's dump of its tensors."""
    result = ckpt_tool.inspect(crate, module=entry["module"], init=entry["init"]).to_json()
    found = [(name, t["shape"], t["kind"], t["dtype"], t["layer"]) for name, t in result["tensors"].items()]
    dumped = manifest(entry["tensors"])
    assert found == [(name, t["shape"], t["kind"], t["dtype"], t["layer"]) for name, t in dumped["tensors"].items()]
    columns = {path for path, settings in result["settings"].items() if settings.get("layout") == "Col"}
    assert dumped["settings"].keys() == {t.removesuffix(".weight") for t in result["tensors"]} & columns
    assert result["unchecked"] == []


def assert_reads_as(path, fingerprints):
    found = ckpt_tool.inspect(path, values=True).to_json()["tensors"]
    assert found.keys() == fingerprints.keys()
    assert {name: {key: found[name][key] for key in facts} for name, facts in fingerprints.items()} == fingerprints


def floats(tensor):
    """The numbers of an F32 tensor in a dump of Burn's, or in a file."""
    dtype, data = tensor[::2] if isinstance(tensor, files.Stored) else (tensor["dtype"], bytes.fromhex(tensor["bytes"]))
    assert dtype_name(dtype) == "F32"
    return np.frombuffer(data, "<f4")
