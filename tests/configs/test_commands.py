import json
from pathlib import Path

import pytest

import ckpt_tool
from tests.kit import run

SOURCE = """
use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::optim::AdamConfig;
use burn::prelude::*;

#[derive(Config, Debug)]
pub struct HeadConfig {
    d_model: usize,
    #[config(default = 1.0)]
    scale: f64,
    label: Option<String>,
}

#[derive(Config, Debug)]
pub struct TrainingConfig {
    model: NetConfig,
    optimizer: AdamConfig,
}

#[derive(Config, Debug)]
pub struct NetConfig {
    stride: usize,
    dropout: f64,
}

#[derive(Module, Debug)]
pub struct Net {
    conv: Conv2d,
    dropout: burn::nn::Dropout,
}

impl NetConfig {
    pub fn init(&self, device: &Device) -> Net {
        Net {
            conv: Conv2dConfig::new([1, 2], [3, 3]).with_stride([self.stride, self.stride]).init(device),
            dropout: burn::nn::DropoutConfig::new(self.dropout).init(),
        }
    }
}
"""
ADAM = {"weight_decay": None, "grad_clipping": None, "beta_1": 0.9, "beta_2": 0.999, "epsilon": 1e-5}
TRAINING = {"model": {"stride": 2, "dropout": 0.1}, "optimizer": ADAM}


@pytest.fixture(autouse=True)
def crate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("src").mkdir()
    Path("src/lib.rs").write_text(SOURCE)
    Path("Cargo.toml").write_text('[package]\nname = "net"\nversion = "0.1.0"\n[dependencies]\nburn = "0.22"\n')


def saved(value, name="old.json"):
    Path(name).write_text(value if isinstance(value, str) else json.dumps(value, indent=2), "utf-8")
    return name


def codes(result):
    return [(each.code, *each.names) for each in result.findings]


def test_inspect_gives_the_fields_and_names_burns_sections():
    result = ckpt_tool.inspect(saved(TRAINING))
    assert (result.type, result.config, result.sections) == ("config", TRAINING, {"optimizer": ["AdamConfig"]})
    assert result.fields["model.stride"] == 2


def test_check_finds_the_type_and_tells_syntax_and_fields_at_once():
    result = ckpt_tool.check(saved('{\n"d_model": 4,\n"colour": 0.1,\n}'), against=".")
    assert not result.ok
    assert sorted(codes(result)) == [("invalid-config",), ("missing-field", "scale"), ("unknown-field", "colour")]
    (verdict,) = result.results
    assert (verdict.config_type, verdict.applied, verdict.missing) == ("HeadConfig", ["d_model"], ["scale"])
    assert verdict.commands == ["ckpt remap old.json --against . -o old.new.json"]


def test_check_judges_burns_sections_for_the_release_asked_for():
    assert codes(ckpt_tool.check(saved(TRAINING))) == [("missing-field", "optimizer.amsgrad")]
    assert ckpt_tool.check("old.json", against=".", burn="0.20").ok


def test_a_section_is_checked_by_itself():
    assert ckpt_tool.check(saved(TRAINING) + "#model", against=".").ok


def test_remap_repairs_and_fills_in_burns_order():
    result = ckpt_tool.remap(saved('\ufeff{"d_model": 4, // wide\n}'), "new.json", against=".")
    assert Path("new.json").read_text() == '{\n  "d_model": 4,\n  "label": null,\n  "scale": 1.0\n}'
    assert [each.action for each in result.changes] == ["repair"] * 3 + ["add"] * 2
    assert ckpt_tool.check("new.json", against=".", strict=True).ok


def test_remap_writes_nothing_until_a_rule_gives_the_required_value():
    result = ckpt_tool.remap(saved({"scale": 2.0}), "new.json", against=".")
    assert (codes(result), Path("new.json").exists()) == ([("missing-field", "d_model")], False)
    rules = saved("version = 1\n[[config]]\ndefault.d_model = 8\n", "rules.toml")
    assert ckpt_tool.remap("old.json", "new.json", against=".", rules=rules).ok
    assert json.loads(Path("new.json").read_text()) == {"d_model": 8, "label": None, "scale": 2.0}


def test_a_misspelt_field_gets_a_rename_and_its_value_is_not_lost_in_silence():
    (verdict,) = ckpt_tool.check(saved({"d_model": 4, "scael": 2.0}), against=".").results
    assert verdict.commands == ["ckpt remap old.json --rename scael=scale --against . -o old.new.json"]
    assert not ckpt_tool.remap("old.json", "new.json", against=".", strict=True).ok
    assert ckpt_tool.remap("old.json", "new.json", against=".", strict=True, rename="scael=scale").ok
    assert json.loads(Path("new.json").read_text())["scale"] == 2.0


def test_remap_keeps_an_existing_file_and_a_dry_run_makes_none():
    with pytest.raises(ckpt_tool.CkptError, match="--force"):
        ckpt_tool.remap(saved(TRAINING), saved("mine", "new.json"))
    assert ckpt_tool.remap("old.json", "other.json", dry_run=True).ok
    assert (Path("new.json").read_text(), Path("other.json").exists()) == ("mine", False)


def test_a_collision_cannot_be_allowed():
    assert not ckpt_tool.remap(saved({"a": 1, "b": 2}), "new.json", rename="a=b", allow="key-collision").written


def test_diff_compares_field_by_field():
    old = saved({"a": 1, "b": [1, 2], "c": None, "gone": 1, "flag": 1, "seed": 1})
    new = saved({"a": 1.0, "b": [1, 3], "added": {"x": 1}, "flag": True, "seed": 2}, "new.json")
    result = ckpt_tool.diff(old, new, ignore="seed")
    assert (result.applied, result.skipped, result.missing, result.unused) == (
        ["a", "c"],
        ["seed"],
        ["added"],
        ["gone"],
    )
    assert [(each.name, each.found, each.expected) for each in result.mismatched] == [
        ("b", [1, 2], [1, 3]),
        ("flag", 1, True),
    ]
    assert not result.ok
    assert ckpt_tool.diff(old, old).ok


def test_the_config_of_the_training_shows_a_changed_stride_but_not_a_changed_dropout():
    tensors = {"conv.weight": {"shape": [2, 1, 3, 3]}, "conv.bias": {"shape": [2]}}
    weights, old = saved({"ckpt": 1, "tensors": tensors}, "weights.json"), saved(TRAINING)

    def check(**now):
        return codes(ckpt_tool.check(weights, against=".", config=saved(now, "now.json"), trained_with=old))

    assert check(stride=2, dropout=0.5) == []
    assert check(stride=1, dropout=0.1) == [("silent-change", "conv")]


def test_a_manifest_shows_an_edit_to_the_source():
    config = saved(TRAINING)
    manifest = saved(ckpt_tool.inspect(".", config=config).to_json(), "release.json")
    assert ckpt_tool.check(manifest, against=".", config=config).ok
    Path("edited.rs").write_text(SOURCE.replace(".with_stride(", ".with_dilation([2, 2]).with_stride("))
    assert codes(ckpt_tool.check(manifest, against="edited.rs", config=config)) == [("silent-change", "conv")]


def test_a_type_that_lacks_only_a_default_is_taken_before_one_that_lacks_a_value():
    result = ckpt_tool.check(saved({"d_model": 4, "dropout": 0.1}), against=".")
    assert codes(result) == [("missing-field", "scale"), ("unknown-field", "dropout")]


def released():
    """The manifest of the crate as it is now."""
    saved({"stride": 2, "dropout": 0.1}, "now.json")
    return saved(run("inspect", ".", "--config", "now.json", "--format", "json").out, "v1.manifest.json")


def with_layers(**layers):
    """Gives the model these fields, each with its type and the expression that builds it."""
    declared = "".join(f"    {name}: burn::nn::{layer},\n" for name, (layer, _) in layers.items())
    built = "".join(f"{name}: burn::nn::{value},\n" for name, (_, value) in layers.items())
    source = SOURCE.replace("    conv: Conv2d,\n", "    conv: Conv2d,\n" + declared)
    folder = Path(f"crate{len(list(Path().glob('crate*')))}")
    (folder / "src").mkdir(parents=True)
    (folder / "src/lib.rs").write_text(source.replace("        Net {\n", "        Net {\n" + built))
    (folder / "Cargo.toml").write_text(Path("Cargo.toml").read_text())
    return folder


def pool(size):
    return "pool::MaxPool2d", f"pool::MaxPool2dConfig::new([{size}, {size}]).init()"


RELU = ("Relu", "Relu::new()")
WRAPPED_RELU = ("activation::Activation", "activation::ActivationConfig::Relu.init(device)")
WRAPPED_GELU = ("activation::Activation", "activation::ActivationConfig::Gelu.init(device)")


@pytest.mark.parametrize(
    ("trained", "now", "changed"),
    [
        ({}, {"pool": pool(2)}, ["pool"]),
        ({"pool": pool(2)}, {}, ["pool"]),
        ({"act": RELU}, {"act": RELU, "again": WRAPPED_RELU}, ["again"]),
        ({"pool": pool(2)}, {"shrink": pool(3)}, ["shrink", "shrink"]),
        ({"act": RELU}, {"act": WRAPPED_GELU}, ["act"]),
        ({"a": pool(2), "b": pool(3), "act": RELU}, {"c": pool(3), "d": pool(2), "relu": WRAPPED_RELU}, []),
        ({"act": WRAPPED_RELU}, {"act": RELU}, []),
        ({}, {"more": ("Dropout", "DropoutConfig::new(0.1).init()")}, []),
    ],
)
def test_a_layer_without_tensors_may_be_renamed_but_not_added_or_removed(trained, now, changed):
    config = saved({"stride": 2, "dropout": 0.1})
    manifest = run("inspect", with_layers(**trained), "--config", config, "--format", "json").out
    result = ckpt_tool.check(saved(manifest, "v1.manifest.json"), against=with_layers(**now), config=config)
    assert codes(result) == [("silent-change", path) for path in changed]


def test_a_setting_that_the_old_config_lacks_is_unchecked_and_not_taken_for_the_same():
    result = ckpt_tool.check(released(), against=".", config="now.json", trained_with=saved({"dropout": 0.1}))
    assert (result.ok, codes(result)) == (False, [("unchecked", "conv.stride")])


def test_a_setting_that_a_manifest_was_made_without_is_a_warning():
    released()
    manifest = saved(run("inspect", ".", "--format", "json").out, "open.manifest.json")
    result = ckpt_tool.check(manifest, against=".", config="now.json")
    assert (result.ok, codes(result)) == (True, [("unchecked", "conv.stride")])


def test_a_long_default_is_not_spelt_out_in_pieces():
    source = SOURCE.replace("    optimizer:", '    #[config(default = "AdamConfig::new()")]\n    optimizer:')
    Path("src/lib.rs").write_text(source)
    [missing] = ckpt_tool.check(saved({"model": TRAINING["model"]}), against=".").findings
    assert missing.message.endswith("Its default applies to `new`, not to loading")
    assert missing.hint == "`ckpt remap` fills it in."


def test_a_padding_that_an_older_burn_saved_is_compared_with_todays():
    source = SOURCE.replace("    dropout: f64,", "    dropout: f64,\n    pad: burn::nn::PaddingConfig2d,")
    Path("src/lib.rs").write_text(source.replace("]).init(device)", "]).with_padding(self.pad.clone()).init(device)"))
    weights, old = released(), saved(TRAINING["model"] | {"pad": {"Explicit": [1, 2]}})
    for pad, expected in [({"Explicit": [1, 2, 1, 2]}, []), ("Valid", [("silent-change", "conv")])]:
        now = saved(TRAINING["model"] | {"pad": pad}, "now.json")
        assert codes(ckpt_tool.check(weights, against=".", config=now, trained_with=old)) == expected


def test_a_config_takes_no_second_checkpoint(tmp_path):
    config = tmp_path / "config.json"
    config.write_text('{"width": 8}')
    assert "--with is for checkpoints" in run("inspect", config, "--with", config, exits=2).said
