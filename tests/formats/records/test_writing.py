"""Records as `remap` writes them. tests/recorded and tests/conformance hold them against real Burn."""

import json
import shutil
import struct

import msgpack
import numpy as np
import pytest
from safetensors.numpy import save_file

from tests.formats.records.records import HALF, ID, UUID, bincode, data, encode, listed, param, root
from tests.kit import codes, report, run, write_bpk
from tests.recorded.fixtures import BURN
from tests.recorded.records import SUFFIXES, unpacked

CONV = {"weight": param(id="0000000000002"), "bias": None, "stride": [None, None]}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def save(item, name="in.mpk", **metadata):
    with open(name, "wb") as file:
        file.write(encode(root(item, **metadata) | {"_b": []}, name.partition(".")[2]))
    return name


def load(name="out.mpk"):
    with open(name, "rb") as file:
        return msgpack.unpackb(file.read())


def remapped(item, *flags):
    run("remap", save(item), *flags, "-o", "out.mpk", "--force")
    return load()["item"]


def rules(here, text):
    (here / "rules.toml").write_text(f"[[rule]]\n{text}")
    return ["-r", "rules.toml"]


@pytest.mark.parametrize("precision", ["full", "half"])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_copy_is_burns_own_bytes(precision, suffix, here):
    source = BURN / f"0.21/zoo-{precision}.{suffix}"
    result = report("remap", source, "-o", f"copy.{suffix}")
    assert unpacked(here / f"copy.{suffix}") == unpacked(source)
    assert result["size"] == (here / f"copy.{suffix}").stat().st_size


@pytest.mark.parametrize("rename", ["blocks=layers", "blocks=deep.er", "stem=blocks.2", "=model", "blocks.0=first"])
@pytest.mark.parametrize("suffix", ["mpk", "json"])
def test_a_rename_there_and_back_is_burns_own_bytes(rename, suffix, here):
    source, (old, new) = BURN / f"0.21/zoo-full.{suffix}", rename.split("=")
    run("remap", source, "--rename", rename, "-o", f"there.{suffix}")
    run("remap", f"there.{suffix}", "--rename", f"{new}={old}", "-o", f"back.{suffix}")
    if rename == "stem=blocks.2":  # a field that went into a list has lost its place among the others
        assert report("diff", source, f"back.{suffix}", "--values")["ok"]
    else:
        assert (here / f"back.{suffix}").read_bytes() == source.read_bytes()


@pytest.mark.parametrize(
    ("before", "flags", "after"),
    [
        ({"conv": CONV, "act": None}, ["--rename", "conv=stem"], {"stem": CONV, "act": None}),
        ({"conv": CONV, "act": None}, ["--rename", "conv=stem.conv"], {"stem": {"conv": CONV}, "act": None}),
        ({"conv": CONV}, ["--regex", r"^conv\.weight$=>stem.weight"], {"stem": CONV}),
        ({"conv": CONV}, ["--rename", "conv=r#type"], {"type": CONV}),
        ({"model": {"conv": CONV}, "epoch": 3}, ["--rename", "model="], {"conv": CONV, "epoch": 3}),
        ({"a": CONV, "b": CONV, "epoch": 3}, ["--rename", "=net"], {"net": {"a": CONV, "b": CONV}, "epoch": 3}),
        ({"a": CONV, "b": CONV}, ["--drop", "b"], {"a": CONV}),
        ({"all": [CONV, None, CONV]}, ["--drop", "all.0"], {"all": [None, None, CONV]}),
        ({"all": [CONV, CONV]}, ["--drop", "all.1"], {"all": [CONV]}),
        (
            {"fc": {"weight": param(), "bias": param()}},
            ["--drop", "fc.bias"],
            {"fc": {"weight": param(), "bias": None}},
        ),
        ({"s": {"Wide": CONV}, "n": [None]}, ["--rename", "s.Wide=s"], {"s": CONV, "n": [None]}),
    ],
)
def test_what_holds_no_tensor_goes_with_its_module(before, flags, after):
    assert msgpack.packb(remapped(before, *flags)) == msgpack.packb(after)


def test_a_copied_layer_has_the_constants_too_and_an_id_of_its_own(here):
    item = remapped({"a": CONV}, *rules(here, 'copy = "a"\nto = "b"'))
    assert item["b"]["stride"] == item["a"]["stride"] == [None, None]
    assert item["b"]["weight"]["id"] != item["a"]["weight"]["id"]


@pytest.mark.parametrize("suffix", ["mpk", "json"])
def test_a_custom_records_other_fields_keep_their_bytes(suffix, here):
    item = {"w": param(), "mean": data([2]), "epoch": 3, "name": "é\n", "rate": 1e-6, "loss": {"value": [0.1, 2.5]}}
    run("remap", save(item, f"in.{suffix}"), "-o", f"first.{suffix}")
    exact = (here / f"first.{suffix}").read_bytes().replace(b"1e-06", b"0.000001")
    exact = exact.replace(struct.pack(">Bd", 0xCB, 1e-6), struct.pack(">Bf", 0xCA, 1e-6))
    (here / f"first.{suffix}").write_bytes(exact)
    assert report("remap", f"first.{suffix}", "-o", f"second.{suffix}")["notes"] == []
    assert (here / f"second.{suffix}").read_bytes() == exact
    written = json.loads(exact) if suffix == "json" else msgpack.unpackb(exact)
    assert written["item"]["loss"] == item["loss"]


def test_floats_of_burn_0_13_are_spelled_as_serde_json_does(here):
    spellings = ["0.0", "-0.0", "1.0", "0.1", "0.000001", "1e-7", "0.00012345", "1000000.0", "1e13", "3.4028235e38"]
    run("remap", save({"w": listed([float(text) for text in spellings])}, version="0.13.2"), "-o", "out.json.gz")
    assert f'"value":[{",".join(spellings)}]'.encode() in unpacked(here / "out.json.gz")


@pytest.mark.parametrize("suffix", ["mpk", "json.gz", "mpk.gz"])
@pytest.mark.parametrize("version", ["0.13.2", "0.18.0"])
def test_a_tensor_of_many_chunks_keeps_its_values(suffix, version):
    values = np.random.default_rng(0).normal(size=70_000).astype(np.float32)
    save({"w": listed(values.tolist()) if version == "0.13.2" else param(values)}, version=version)
    run("remap", "in.mpk", "-o", f"out.{suffix}")
    assert report("diff", "in.mpk", f"out.{suffix}", "--values")["ok"]


@pytest.mark.parametrize(
    ("flags", "exits", "said"),
    [
        (["--rename", "a=0", "-o", "out.mpk"], 1, "both numbered and named"),
        (["--rename", "a=b.x", "-o", "out.mpk"], 1, "cannot hold"),
        (["--rename", "a=c.99999999999", "-o", "out.mpk"], 1, "no model has a path like this"),
        (["-o", "out.bin"], 2, "Add --against"),
        (["--burn", "0.18", "-o", "out.mpk"], 2, "Add --against"),
        (["--cast", "f16", "-o", "out.json"], 1, "cast-overflow"),
    ],
)
def test_what_cannot_be_written_leaves_nothing(flags, exits, said, here):
    assert said in run("remap", save({"a": param([1e6]), "b": param()}), *flags, exits=exits).said
    assert [file.name for file in here.iterdir()] == ["in.mpk"]


def test_json_of_burn_0_13_is_refused_a_number_that_it_would_lose():
    save({"w": listed([float("inf")])}, version="0.13.2")
    assert "NaN or infinity" in run("remap", "in.mpk", "-o", "out.json", exits=1).said


def test_rules_that_change_values_are_not_applied_twice(here):
    flags = rules(here, 'transpose = "w"')
    remapped({"w": param([[1, 2], [3, 4]])}, *flags)
    assert codes(report("remap", "out.mpk", *flags, "-o", "again.mpk", exits=1)) == ["already-applied"]


def crate(here, release="0.18", fields="", values="", loading=""):
    (here / "src").mkdir(exist_ok=True)
    (here / "Cargo.toml").write_text(f'[package]\nname = "net"\n[dependencies]\nburn = "={release}.0"\n')
    (here / "src/lib.rs").write_text(f"""
        use burn::{{nn::*, prelude::*, record::*}};
        #[derive(Module, Debug)]
        pub struct Net<B: Backend> {{ fc: Linear<B>, {fields} }}
        impl<B: Backend> Net<B> {{
            pub fn new(device: &B::Device) -> Self {{
                Self {{ fc: LinearConfig::new(1, 2).with_bias(false).init(device), {values} }}
            }}
        }}
        pub fn open<B: Backend>(device: &B::Device) -> Net<B> {{ Net::new(device){loading} }}""")


def loading(recorder):
    return f'.load_file("weights", &{recorder}::new(), device).unwrap()'


def printed(outcome):
    return next(line.split()[1:] for line in outcome.out.splitlines() if line.lstrip().startswith("ckpt remap"))


WEIGHT = np.array([[1, 2]], np.float32)
FC = {"weight": param(WEIGHT), "bias": None}


@pytest.mark.parametrize(
    ("release", "recorder", "out", "dtype"),
    [
        ("0.18", None, "old.mpk", "F32"),
        ("0.21", None, "old.new.bpk", "F32"),
        ("0.21", "CompactRecorder", "old.mpk", "F16"),
        ("0.18", "BinGzFileRecorder::<DoublePrecisionSettings>", "old.bin.gz", "F64"),
        ("0.13", "PrettyJsonFileRecorder::<HalfPrecisionSettings>", "old.json", "F16"),
    ],
)
def test_the_printed_fix_writes_what_the_program_loads(release, recorder, out, dtype, here):
    crate(here, release, loading=loading(recorder) if recorder else "")
    write_bpk(here / "old.bpk", {"dense.weight": WEIGHT})
    run(*printed(run("diff", "old.bpk", ".", exits=1)))
    run("check", out, "--against", ".")
    assert [tensor["dtype"] for tensor in report("inspect", out)["tensors"].values()] == [dtype]


def test_the_name_of_a_new_record_has_no_dot_that_a_recorder_would_cut_at(here):
    crate(here)
    assert printed(run("diff", save({"dense": FC}, version="0.18.0"), ".", exits=1))[-1] == "in-new.mpk"


@pytest.mark.parametrize(("release", "call"), [("0.18", ""), ("0.21", loading("DefaultRecorder"))])
def test_a_burnpack_that_the_crate_cannot_load_is_written_but_is_not_said_to_fit(release, call, here):
    crate(here, release, loading=call)
    outcome = run("remap", save({"fc": FC}), "--against", ".", "-o", "new.bpk")
    assert "cannot open the new file" in outcome.said
    assert "Wrote new.bpk" in outcome.said
    assert "It fits" not in outcome.said


@pytest.mark.parametrize(
    ("release", "suffix", "field", "value", "loads"),
    [
        ("0.18", "mpk", "usize", "1", True),
        ("0.18", "mpk", "Option<usize>", "Some(1)", True),
        ("0.18", "mpk", "[usize; 2]", "[1, 2]", False),
        ("0.18", "mpk", "Vec<Relu>", "vec![Relu::new()]", False),
        ("0.18", "mpk", "RotaryEncoding<B>", "RotaryEncodingConfig::new(2, 2).init(device)", False),
        ("0.21", "mpk", "[usize; 2]", "[1, 2]", True),
        ("0.18", "bin", "usize", "1", True),
        ("0.18", "bin", "Option<usize>", "None", False),
    ],
)
def test_a_new_field_without_tensors_fails_a_check_if_it_fails_the_load(release, suffix, field, value, loads, here):
    crate(here, release)
    run("remap", write_bpk(here / "w.bpk", {"fc.weight": WEIGHT}), "--against", ".", "-o", f"old.{suffix}")
    crate(here, release, f"extra: {field}", f"extra: {value}")
    outcome = run("check", f"old.{suffix}", "--against", ".", exits=0 if loads else 1)
    if not loads:
        assert "extra" in outcome.said
        run(*printed(outcome))
        run("check", f"old-new.{suffix}", "--against", ".")


def test_rules_do_not_excuse_a_field_without_tensors(here):
    crate(here, fields="extra: [usize; 2]", values="extra: [1, 2]")
    flags = ["--against", ".", "--rename", "dense=fc"]
    run("check", save({"dense": FC, "extra": [None, None]}, version="0.18.0"), *flags)
    outcome = run("check", save({"dense": FC}, version="0.18.0"), *flags, exits=1)
    assert "extra" in outcome.said
    run(*printed(outcome))
    run("check", "in-new.mpk", "--against", ".")


def test_a_layer_that_rules_move_or_fill_brings_its_other_fields(here):
    crate(here, fields="conv: conv::Conv2d<B>", values="conv: conv::Conv2dConfig::new([1, 1], [1, 1]).init(device)")
    fills = (
        'fill = "conv.weight"\nshape = [1, 1, 1, 1]\nvalue = 1\n[[rule]]\nfill = "conv.bias"\nshape = [1]\nvalue = 0'
    )
    flags = ["--against", ".", *rules(here, fills)]
    run("check", save({"fc": FC}, version="0.18.0"), *flags)
    run("remap", "in.mpk", *flags, "-o", "filled.mpk")
    run("remap", "filled.mpk", "--rename", "conv=stem", "-o", "moved.mpk")
    run("check", "moved.mpk", "--against", ".", "--rename", "stem=conv")
    save({"dense": FC}, version="0.18.0")
    run("check", "in.mpk", "--against", ".", "--rename", "dense=fc", "--with", "filled.mpk")


def test_saved_load_args_lead_to_the_keys_that_the_recorder_takes(here):
    fields = "norms: Vec<LayerNorm<B>>, rms: RmsNorm<B>, head: Head<B>"
    values = """norms: vec![LayerNormConfig::new(3).init(device), LayerNormConfig::new(4).init(device)],
        rms: RmsNormConfig::new(5).init(device),
        head: Head::Small(LinearConfig::new(2, 7).with_bias(false).init(device))"""
    recorder = "burn_import::safetensors::SafetensorsFileRecorder::<FullPrecisionSettings>::new()"
    arguments = 'remapped(LoadArgs::new("w.safetensors".into()))'
    head = "#[derive(Module, Debug)] pub enum Head<B: Backend> { Small(Linear<B>) }"
    shapes = {"dense.weight": [2, 1], "rms.weight": [5], "out.weight": [7, 2]}
    shapes |= {f"lns.{index}.{name}": [3 + index] for index in (0, 1) for name in ("weight", "bias")}
    save_file({name: np.ones(shape, np.float32) for name, shape in shapes.items()}, "w.safetensors", {"format": "pt"})
    source = here / "src/lib.rs"
    crate(here, "0.18", fields, values)
    source.write_text(source.read_text() + head)
    run("diff", "w.safetensors", ".", "--save-rules", "remap.rs", exits=1)
    crate(here, "0.18", fields, values, f".load_record({recorder}.load({arguments}, device).unwrap())")
    source.write_text(f"{source.read_text()}{head}\n{(here / 'remap.rs').read_text()}")
    run("check", "w.safetensors", "--against", ".")


def test_burn_0_13_is_given_the_precision_of_its_recorder(here):
    crate(here, "0.13", loading=loading("DefaultRecorder"))
    half = {"id": UUID, "param": {"value": [15360, 16384], "shape": [1, 2]}}
    save({"fc": {"weight": half, "bias": None}}, version="0.13.0", floats=HALF, ints="i16")
    run("check", "in.mpk", "--against", ".", "--regex", "^fc=>fc", exits=1)
    run("check", "in.mpk", "--against", ".", "--cast", "f32")
    run(*printed(run("check", "in.mpk", "--against", ".", exits=1)))
    run("check", "in-new.mpk", "--against", ".")
    assert load("in-new.mpk")["item"]["fc"]["weight"]["param"]["value"] == [1.0, 2.0]


def test_a_list_of_constants_whose_length_is_not_known_is_not_guessed(here):
    crate(here, "0.18", "widths: Vec<usize>", "widths: other::widths()")
    write_bpk(here / "w.bpk", {"fc.weight": WEIGHT})
    assert codes(report("remap", "w.bpk", "--against", ".", "-o", "new.mpk", exits=1)) == ["unchecked"]
    assert remapped({"fc": FC, "widths": [None] * 3}, "--against", ".")["widths"] == [None] * 3


def test_bincode_is_refused_a_tensor_for_which_it_has_no_place(here):
    crate(here)
    save({"fc": FC, "old": param()}, version="0.18.0")
    assert "no place for old" in run("remap", "in.mpk", "--against", ".", "-o", "new.bin", exits=1).said


def test_two_models_with_the_same_names_get_different_ids(here):
    crate(here)
    for name, weight in (("actor", WEIGHT), ("critic", WEIGHT + 1)):
        run("remap", write_bpk(here / f"{name}.bpk", {"fc.weight": weight}), "--against", ".", "-o", f"{name}.mpk")
    assert load("actor.mpk")["item"]["fc"]["weight"]["id"] != load("critic.mpk")["item"]["fc"]["weight"]["id"]


@pytest.mark.parametrize(("kind", "varints", "expected"), [("Int", [3, 4], [-2, 2]), ("Bool", [1, 0], [True, False])])
def test_the_model_tells_the_kind_of_a_tensor_in_bincode_of_burn_0_13(kind, varints, expected, here):
    crate(
        here,
        "0.13",
        f"ids: burn::module::Param<Tensor<B, 1, {kind}>>",
        "ids: Param::from_tensor(Tensor::zeros([2], device))",
    )
    parts = [UUID, 2, 15360, 16384, 2, 1, 2, 0, ID, 2, *varints, 1, 2]
    (here / "in.bin").write_bytes(bincode(*parts, version="0.13.2", floats=HALF, ints="i16"))
    run("remap", "in.bin", "--against", ".", "-o", "out.mpk")
    assert load()["item"]["ids"]["param"]["value"] == expected


def test_the_model_tells_integers_from_half_floats_in_a_named_record_of_burn_0_13(here):
    field = "ids: burn::module::Param<Tensor<B, 1, Int>>"
    crate(here, "0.13", field, "ids: Param::from_tensor(Tensor::zeros([2], device))")
    weight = {"id": ID, "param": {"value": [15360, 16384], "shape": [1, 2]}}
    save({"fc": {"weight": weight, "bias": None}, "ids": listed([1, 2])}, version="0.13.0", floats=HALF, ints="i16")
    run("check", "in.mpk", "--against", ".")
    run("remap", "in.mpk", "--against", ".", "--cast", "f32", "-o", "out.mpk")
    assert load()["item"]["ids"]["param"]["value"] == [1, 2]


def test_rules_are_saved_for_the_api_that_the_release_has(here):
    crate(here)
    run("remap", write_bpk(here / "w.bpk", {"dense.weight": WEIGHT}), "--burn", "0.22", "-o", "w.safetensors")
    run("diff", "w.safetensors", ".", "--save-rules", "remap.rs", exits=1)
    text = (here / "remap.rs").read_text()
    assert "use burn_import::safetensors::LoadArgs;" in text
    assert r'(r"^dense\.", "fc."),' in text
    assert "no way to rename" in run("diff", save({"dense": FC}), ".", "--save-rules", "other.rs", exits=2).said


@pytest.mark.parametrize(
    "folder", ["learner", *(f"runs/{path.name}" for path in sorted((BURN / "0.21/runs").iterdir()))]
)
def test_a_run_that_stays_on_its_release_changes_only_where_a_rule_says(folder, here):
    source = BURN / "0.21" / folder
    run("remap", source, "--burn", "0.21", "--rename", "fc=encoder", "-o", "new")
    for file in (source / "checkpoint").iterdir():
        expected = file.read_bytes().replace(b"\xa2fc", b"\xa7encoder")
        assert (here / "new/checkpoint" / file.name).read_bytes() == expected
    run("check", "new", "--burn", "0.21")


def test_optimizer_state_in_a_record_follows_a_split_and_a_drop(here):
    source = BURN / "0.21/runs/amsgrad-noam"
    (size,) = report("inspect", source / "checkpoint/model-1.mpk")["tensors"]["fc.bias"]["shape"]
    split = f'split = "fc.bias"\ninto = ["a", "b"]\naxis = 0\nsizes = [1, {size - 1}]'
    flags = [*rules(here, split), "--drop", "fc.weight"]
    run("remap", source, *flags, "--burn", "0.21", "-o", "records")
    run("remap", source, *flags, "-o", "burnpacks")
    assert report("diff", "records/checkpoint/optim-1.mpk", "burnpacks/checkpoint/optim-1.bpk", "--values")["ok"]
    assert "orphaned-state" not in codes(report("check", "records", "--burn", "0.21"))


def test_the_crate_around_a_run_keeps_it_on_its_release_unless_a_flag_says_otherwise(here):
    crate(here, "0.21")
    shutil.copytree(BURN / "0.21/learner", "old")
    assert report("remap", "old", "-o", "same")["format"] == "mpk"
    run(*printed(run("inspect", "old")))
    assert (here / "old-new/checkpoint/optim-2.bpk").is_file()


def test_a_run_of_burnpacks_cannot_go_back(here):
    assert "Leave out --burn" in run("remap", BURN / "0.22/learner", "--burn", "0.21", "-o", "out", exits=2).said
    assert not list(here.iterdir())


VECTOR = (4, struct.pack("<f", 1), 1, 1, 1)
"""Four bytes, rank 1, length 1, F32."""


@pytest.mark.parametrize(
    "item",
    [
        pytest.param([1, ID, 0, 1, 300, *VECTOR, *VECTOR, 0], id="Adam"),
        pytest.param([1, ID, 0, 1, 1, *VECTOR], id="SGD with momentum"),
        pytest.param([1, ID, 0, 2, 0], id="SGD without"),
        pytest.param([1, ID, 0, 1, *VECTOR, 0, *VECTOR, 1, *VECTOR], id="RmsProp"),
        pytest.param([0], id="no state"),
        pytest.param([300], id="a count"),
        pytest.param([0.01], id="a rate"),
        pytest.param([], id="a constant rate"),
    ],
)
def test_training_state_in_bincode_is_copied_byte_for_byte(item, here):
    (here / "in.bin").write_bytes(bincode(*item))
    run("remap", "in.bin", "-o", "out.bin")
    assert (here / "out.bin").read_bytes() == bincode(*item)


@pytest.mark.parametrize(
    ("recorder", "suffix", "content"),
    [
        ("CompactRecorder", ".mpk", ".mpk.gz"),
        ("CompactRecorder", ".mpk", ".json"),
        ("BinFileRecorder::<FullPrecisionSettings>", ".bin", ".mpk"),
        ("NamedMpkGzFileRecorder::<FullPrecisionSettings>", ".mpk.gz", ".mpk"),
    ],
)
def test_a_recorder_reads_only_its_own_format(recorder, suffix, content, here):
    crate(here, loading=loading(recorder))
    run("remap", save({"fc": FC}), "--against", ".", "-o", f"weights{suffix}")
    run("check")
    run("remap", "in.mpk", "-o", f"other{content}")
    (here / f"other{content}").replace(here / f"weights{suffix}")
    assert codes(report("check", exits=1)) == ["unreadable-by-burn"]
