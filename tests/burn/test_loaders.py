"""Each release's loaders, where the recorded verdicts of tests/recorded do not reach."""

import json

import pytest

import ckpt_tool
from ckpt_tool.burn.files.burnpack import exceeded_limits
from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.core.version import BurnVersion
from tests.kit import run
from tests.recorded import files, old_records
from tests.recorded.agreement import errors
from tests.recorded.fixtures import TORCH
from tests.rust.crates import crate

IMPORT = "burn_import::pytorch"
COMPAT = '"record-backward-compat"'


def model(folder, burn, fields, items=""):
    """A crate whose model has these fields, each with its type and its value."""
    declared = ", ".join(f"{name}: {of}" for name, (of, _) in fields.items())
    built = ", ".join(f"{name}: {value}" for name, (_, value) in fields.items())
    source = f"""{items}
    #[derive(Module, Debug)]
    pub struct Net<B: Backend> {{ {declared} }}
    impl<B: Backend> Net<B> {{ pub fn new(device: &B::Device) -> Self {{ Self {{ {built} }} }} }}"""
    return crate(folder, source, burn=f'"{burn}"')


def weights(folder, name, **shapes):
    tensors = {key.replace("__", "."): files.zeros("F32", shape) for key, shape in shapes.items()}
    if name.endswith(".pt"):
        files.write_pytorch(folder / name, tensors)
    else:
        files.write_safetensors(folder / name, tensors, {"format": "pt"})
    return folder / name


LINEAR = ("Linear<B>", "LinearConfig::new(2, 3).with_bias(false).init(device)")


@pytest.mark.parametrize(
    ("burn", "finds_it"), [("0.18", False), ("0.21", False), ("0.22", True), ("0.23.0-pre.1", True)]
)
def test_an_rms_norm_is_found_under_pytorchs_name_from_0_22(tmp_path, burn, finds_it):
    against = model(tmp_path, burn, {"norm": ("RmsNorm<B>", "RmsNormConfig::new(2).init(device)")})
    result = ckpt_tool.check(weights(tmp_path, "w.pt", norm__weight=[2]), against=against)
    assert errors(result) == (set() if finds_it else {"missing-tensor"})


@pytest.mark.parametrize(
    ("burn", "shape", "expected"), [("0.17", [2, 3], {"unreadable-by-burn"}), ("0.18", [3, 2], set())]
)
def test_no_release_before_0_18_reads_safetensors(tmp_path, burn, shape, expected):
    file = weights(tmp_path, "w.safetensors", fc__weight=shape)
    assert errors(ckpt_tool.check(file, against=model(tmp_path, burn, {"fc": LINEAR}))) == expected


def test_a_recorder_is_named_for_a_release_that_has_no_stores(tmp_path):
    against = model(tmp_path, "0.18", {"fc": LINEAR})
    assert "PyTorchFileRecorder" in run("check", weights(tmp_path, "w.pt", fc__weight=[3, 2]), "--against", against).out


def test_a_module_without_tensors_stops_the_recorder_and_is_named(tmp_path):
    rotary = ("RotaryEncoding<B>", "RotaryEncodingConfig::new(8, 2).init(device)")
    against = model(tmp_path, "0.16", {"fc": LINEAR, "rope": rotary})
    result = ckpt_tool.check(weights(tmp_path, "w.pt", fc__weight=[3, 2]), against=against)
    assert [(found.code, found.names) for found in result.findings] == [("unreadable-by-burn", ["rope"])]


@pytest.mark.parametrize(("field", "expected"), [("gamma", set()), ("weight", {"unreadable-by-burn"})])
def test_the_recorders_adapter_treats_a_users_own_layer_norm(tmp_path, field, expected):
    own = f"""mod own {{
        use burn::{{module::Param, prelude::*}};
        #[derive(Module, Debug)]
        pub struct LayerNorm<B: Backend> {{ pub {field}: Param<Tensor<B, 1>>, pub beta: Param<Tensor<B, 1>> }}
    }}"""
    vector = "Param::from_tensor(Tensor::ones([2], device))"
    norm = ("own::LayerNorm<B>", f"own::LayerNorm {{ {field}: {vector}, beta: {vector} }}")
    against = model(tmp_path, "0.18", {"norm": norm}, own)
    file = weights(tmp_path, "w.pt", norm__weight=[2], norm__bias=[2])
    assert errors(ckpt_tool.check(file, against=against, module="Net")) == expected


@pytest.mark.parametrize(("burn", "expected"), [("0.13", {"unreadable-by-burn"}), ("0.14", set())])
def test_0_13_drops_an_optional_layer_that_has_no_tensors(tmp_path, burn, expected):
    pool = ("Option<pool::MaxPool1d>", "Some(pool::MaxPool1dConfig::new(2).init())")
    against = model(tmp_path, burn, {"fc": LINEAR, "pool": pool})
    assert errors(ckpt_tool.check(weights(tmp_path, "w.pt", fc__weight=[3, 2]), against=against)) == expected


@pytest.mark.parametrize(
    ("option", "burn", "is_seen"),
    [
        ('with_top_level_key("model")', "0.18", True),
        (r'with_key_remap("^model\\.", "")', "0.18", False),
        (r'with_key_remap("^model\\.", "")', "0.19", True),
    ],
)
def test_up_to_0_18_a_nested_dict_takes_a_top_level_key(tmp_path, option, burn, is_seen):
    program = f"""
    use burn::record::{{FullPrecisionSettings, Recorder}};
    pub fn load<B: Backend>(device: &B::Device) -> Net<B> {{
        let arguments = {IMPORT}::LoadArgs::new("dict_twice.pt".into()).{option};
        let record = {IMPORT}::PyTorchFileRecorder::<FullPrecisionSettings>::new().load(arguments, device);
        Net::new(device).load_record(record.unwrap())
    }}"""
    file = TORCH / "unusual/dict_twice.pt"
    shape = ckpt_tool.inspect(file).tensors["model.w"]["shape"]
    field = (f"Param<Tensor<B, {len(shape)}>>", f"Param::from_tensor(Tensor::ones({shape}, device))")
    result = ckpt_tool.check(file, against=model(tmp_path, burn, {"w": field}, program))
    assert errors(result) == (set() if is_seen else {"unreadable-by-burn"})


@pytest.mark.parametrize(("file", "names"), [("unusual/offsets.pt", ["tail"]), ("views_before_zip.pth", [])])
def test_0_18_misreads_a_view_at_an_offset_and_refuses_the_old_format(file, names):
    result = ckpt_tool.check(TORCH / file, burn="0.18")
    assert [(found.code, found.names) for found in result.findings] == [("unreadable-by-burn", names)]


def test_a_record_without_its_marker_field_is_refused(tmp_path):
    path = old_records.write_case({"writer": 18, "model": "dense", "recorder": "json", "precision": "full"}, tmp_path)
    assert ckpt_tool.check(path, burn="0.18").ok
    record = json.loads(path.read_text())
    del record["_b"]
    path.write_text(json.dumps(record))
    assert errors(ckpt_tool.check(path, burn="0.18")) == {"unreadable-by-burn"}


@pytest.mark.parametrize(
    ("burn", "features", "loads"), [("0.16", "", False), ("0.16", COMPAT, True), ("0.17", COMPAT, False)]
)
def test_a_feature_lets_0_14_to_0_16_read_the_records_of_0_13(tmp_path, burn, features, loads):
    crate(tmp_path, "", burn=f'{{ version = "{burn}", features = [{features}] }}')
    path = old_records.write_case({"writer": 13, "model": "dense", "recorder": "json", "precision": "full"}, tmp_path)
    assert ckpt_tool.check(path).ok == loads


@pytest.mark.parametrize(("gib", "burn", "is_over"), [(104, "0.22", True), (496, "0.23", False), (504, "0.23", True)])
def test_0_23_opens_larger_files(gib, burn, is_over):
    tensors = {str(index): Tensor((2**31,), DType.F32) for index in range(gib // 8)}
    assert bool(list(exceeded_limits(Checkpoint("m.bpk", "burnpack", tensors), BurnVersion.parse(burn)))) == is_over
