"""`remap --to pytorch`."""

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file

import ckpt_tool
from tests.kit import FIXTURES, MODELS, NET, codes, read_bpk, report, run, write_bpk
from tests.parity.exports import LAYERS, back_by_types, llama_back_by_types, to_burn
from tests.parity.families import CRATE, RECORDED, port_unedited

ATTENTION = """
#[derive(Module, Debug)] pub struct Attention { wq: Linear, wk: Linear, n_heads: usize }
#[derive(Module, Debug)] pub struct Headless { wq: Linear, wk: Linear }
#[derive(Module, Debug)] pub struct Rope { theta: f64 }
fn dense(d: &Device) -> Linear { LinearConfig::new(2, 12).init(d) }
"""
TWO_HEADS = ("Attention", "Attention { wq: dense(d), wk: dense(d), n_heads: 2 }")


class Net:
    """A model of these fields, each a type and an expression, and a checkpoint of random weights for it."""

    def __init__(self, folder, arguments="", **fields):
        self.source, self.out = folder / "net.rs", folder / "out.safetensors"
        declared = ", ".join(f"{name}: {type_name}" for name, (type_name, _) in fields.items())
        built = ", ".join(f"{name}: {value}" for name, (_, value) in fields.items())
        self.source.write_text(
            f"{ATTENTION}#[derive(Module, Debug)] pub struct Net {{ {declared} }}\n"
            f"impl Net {{ pub fn new({arguments}d: &Device) -> Net {{ Net {{ {built} }} }} }}"
        )
        random = np.random.default_rng(0)
        tensors = report("inspect", self.source, "--module", "Net")["tensors"]
        self.arrays = {name: random.normal(size=entry["shape"]).astype("f4") for name, entry in tensors.items()}

    def export(self, *flags, exits=0, ids=None):
        weights = write_bpk(self.source.with_name("net.bpk"), self.arrays, ids)
        against = ["--against", self.source, "--module", "Net"]
        outcome = run("remap", weights, *against, "--to", "pytorch", "-o", self.out, *flags, exits=exits)
        assert self.out.exists() == (exits == 0)
        return outcome.said if exits else load_file(self.out)


def assert_same(got, wanted):
    assert got.keys() == wanted.keys()
    for name in wanted:
        np.testing.assert_array_equal(got[name], wanted[name], name, strict=True)


def test_every_layer_of_torch_nn_comes_back_exactly(tmp_path):
    weights = to_burn(LAYERS / "model.safetensors", LAYERS / "layers.rs", tmp_path)
    wanted = load_file(LAYERS / "model.safetensors") | {"batch_norm.num_batches_tracked": np.array(0)}
    assert_same(load_file(back_by_types(weights, LAYERS / "layers.rs")), wanted)


@pytest.mark.parametrize(
    ("file", "type_name", "config"),
    [
        ("lstm", "Lstm", "LstmConfig::new(8, 8, true)"),
        ("bilstm", "BiLstm", "BiLstmConfig::new(8, 8, true)"),
        ("gru", "Gru", "GruConfig::new(8, 8, true)"),
        ("encoder_post_norm", "TransformerEncoder", "TransformerEncoderConfig::new(8, 16, 2, 2)"),
        ("encoder_pre_norm", "TransformerEncoder", "TransformerEncoderConfig::new(8, 16, 2, 2).with_norm_first(true)"),
    ],
)
def test_one_of_burns_layers_as_the_whole_model(file, type_name, config, tmp_path):
    original, source = (
        FIXTURES / f"torch/{file}.safetensors",
        Net(tmp_path, layer=(type_name, f"{config}.init(d)")).source,
    )
    flags = ["--init", f"{config}.init(device)"]
    assert_same(
        load_file(back_by_types(to_burn(original, source, tmp_path, *flags), source, *flags)), load_file(original)
    )


@pytest.mark.parametrize("family", ["llama", "qwen2", "qwen3"])
def test_rotary_order_is_undone(family, tmp_path):
    folder = RECORDED / family
    got = load_file(llama_back_by_types(port_unedited(folder, "Llama", tmp_path), folder))
    wanted = load_file(folder / "model.safetensors")
    assert_same(got, {"lm_head.weight": wanted["model.embed_tokens.weight"]} | wanted)


def test_only_the_turned_part_of_a_head_is_reordered(tmp_path):
    net = Net(tmp_path, attn=TWO_HEADS, rope=("RotaryEncoding", "RotaryEncodingConfig::new(9, 4).init(d)"))
    order = [0, 2, 1, 3, 4, 5, 6, 8, 7, 9, 10, 11]
    got = net.export()
    np.testing.assert_array_equal(got["attn.wk.weight"], net.arrays["attn.wk.weight"].T[order])
    np.testing.assert_array_equal(got["attn.wq.bias"], net.arrays["attn.wq.bias"][order])


def test_the_users_own_rotary_rule_settles_an_unknown_head_size(tmp_path):
    headless = ("Headless", "Headless { wq: dense(d), wk: dense(d) }")
    net = Net(tmp_path, attn=headless, rope=("RotaryEncoding", "RotaryEncodingConfig::new(9, 4).init(d)"))
    assert "the size of a head" in net.export(exits=1)
    rules = tmp_path / "rotary.toml"
    rules.write_text('version = 1\n[[rule]]\nrotary = "attn"\nhead_size = 4\nto = "halves"\naxis = 1\n')
    order = [0, 2, 1, 3, 4, 6, 5, 7, 8, 10, 9, 11]
    np.testing.assert_array_equal(net.export("-r", rules)["attn.wq.weight"], net.arrays["attn.wq.weight"].T[order])


@pytest.mark.parametrize(
    "other",
    [("Rope", "Rope { theta: 1e4 }"), ("Embedding", "EmbeddingConfig::new(5, 2).init(d)")],
    ids=["own", "outside"],
)
def test_a_rotary_layer_that_is_not_burns_or_not_held_is_unchecked(other, tmp_path):
    net = Net(tmp_path, attn=TWO_HEADS, other=other)
    assert "holds no RotaryEncoding" in net.export(exits=1)
    np.testing.assert_array_equal(net.export("--allow", "unchecked")["attn.wq.weight"], net.arrays["attn.wq.weight"].T)


def test_a_fused_rotary_layer_is_unchecked(tmp_path):
    folder = RECORDED / "phi3"
    flags = ["--against", CRATE, "--module", "FusedLlama", "--config", folder / "config.json", "--to", "pytorch"]
    weights = port_unedited(folder, "FusedLlama", tmp_path)
    assert codes(report("remap", weights, *flags, "-o", tmp_path / "out.safetensors", exits=1)) == ["unchecked"]


@pytest.mark.parametrize(
    ("argument", "layer", "cause"),
    [
        ("bool", ("TransformerEncoder", "TransformerEncoderConfig::new(4, 6, 2, 1).with_norm_first(x)"), "norm_first"),
        ("LinearLayout", ("Linear", "LinearConfig::new(3, 3).with_layout(x)"), "row or column"),
    ],
)
def test_an_open_setting_stops_it_whatever_is_allowed(argument, layer, cause, tmp_path):
    net = Net(tmp_path, f"x: {argument}, ", layer=(layer[0], f"{layer[1]}.init(d)"))
    assert cause in net.export("--allow", "unchecked", exits=1)


@pytest.mark.parametrize(
    ("type_name", "config", "cause"),
    [
        ("Gru", "GruConfig::new(2, 3, true).with_reset_after(false)", "reset_after = false"),
        ("BiLstm", "BiLstmConfig::new(2, 3, true).with_clip(Some(1.0))", "clip = 1"),
        ("Lstm", "LstmConfig::new(2, 3, true).with_cell_activation(ActivationConfig::Relu)", "cell_activation = Relu"),
        ("MultiHeadAttention", "MultiHeadAttentionConfig::new(4, 2).with_quiet_softmax(true)", "quiet_softmax = true"),
    ],
)
def test_a_setting_that_pytorch_lacks_stops_it_unless_allowed(type_name, config, cause, tmp_path):
    net = Net(tmp_path, layer=(type_name, f"{config}.init(d)"))
    assert cause in net.export(exits=1)
    assert net.export("--allow", "silent-change")


def test_lora_factors_stop_it(tmp_path):
    net = Net(tmp_path, fc=("Linear", "dense(d)"))
    net.arrays |= {"fc.weight.lora.a": np.ones((2, 1), "f4"), "fc.weight.lora.b": np.ones((1, 12), "f4")}
    assert "Merge the adapters" in net.export("--allow", "unused-tensor", exits=1)


@pytest.mark.parametrize(
    ("module", "cause"), [("Quantized", "quantized"), ("Adapted", "LoRA"), ("Recurrent", "needs a forget gate")]
)
def test_burns_own_files_with_no_counterpart(module, cause, tmp_path):
    flags = ["--against", MODELS, "--module", module, "--to", "pytorch", "-o", tmp_path / "out.safetensors"]
    assert cause in run("remap", FIXTURES / f"burn/0.22/{module.lower()}.bpk", *flags, exits=1).said


def test_an_ignored_tensor_is_not_passed_off_as_pytorchs(tmp_path):
    net = Net(tmp_path, fc=("Linear", "dense(d)"))
    net.arrays["aux.weight"] = np.ones((2, 2), "f4")
    assert "no layer type" in net.export("--ignore", "aux", exits=1)
    assert net.export("--drop", "aux").keys() == {"fc.weight", "fc.bias"}


def test_cross_attention_has_separate_projections(tmp_path):
    net = Net(tmp_path, cross=("CrossAttention", "CrossAttentionConfig::new(4, 6, 2, 2, 2).init(d)"))
    shapes = {name.removeprefix("cross."): array.shape for name, array in net.export().items()}
    assert shapes == {
        "q_proj_weight": (4, 4),
        "k_proj_weight": (4, 6),
        "v_proj_weight": (4, 6),
        "in_proj_bias": (12,),
        "out_proj.weight": (4, 4),
        "out_proj.bias": (4,),
    }


def test_an_attention_without_one_bias_gets_zeros_for_it(tmp_path):
    net = Net(tmp_path, mha=("MultiHeadAttention", "MultiHeadAttentionConfig::new(4, 2).with_key_bias(false).init(d)"))
    wanted = [net.arrays["mha.query.bias"], np.zeros(4), net.arrays["mha.value.bias"]]
    np.testing.assert_array_equal(net.export()["mha.in_proj_bias"], np.concatenate(wanted))


def test_a_tied_weight_goes_under_both_names(tmp_path):
    head = "Linear { weight: Param::from_tensor(Tensor::zeros([2, 5], d)), bias: None }"
    net = Net(tmp_path, embed=("Embedding", "EmbeddingConfig::new(5, 2).init(d)"), head=("Linear", head))
    table = net.arrays["embed.weight"]
    net.arrays["head.weight"] = table.T.copy()
    assert_same(net.export(ids=dict.fromkeys(net.arrays, 77)), {"embed.weight": table, "head.weight": table})


def test_the_users_rules_run_first_and_the_file_is_pytorchs(tmp_path):
    net = Net(tmp_path, fc=("Linear", "dense(d)"))
    weights = write_bpk(tmp_path / "old.bpk", {name.replace("fc", "old"): array for name, array in net.arrays.items()})
    flags = {"against": net.source, "module": "Net", "to": "pytorch"}
    failed = ckpt_tool.remap(weights, net.out, **flags)
    assert not failed.written
    assert "--to pytorch" in failed.to_json()["against"]["commands"][-1]

    result = ckpt_tool.remap(weights, net.out, rename={"old": "fc"}, cast="f16", **flags).to_json()
    assert result["tensors"]["fc.weight"]["from"] == ["old.weight"]
    assert (result["against"], result["findings"], result["notes"]) == (None, [], [])
    np.testing.assert_array_equal(load_file(net.out)["fc.weight"], read_bpk(weights)[1]["old.weight"].T.astype("f2"))
    assert safe_open(net.out, "numpy").metadata() == {"format": "pt", "ckpt.convention": "pytorch"}
    again = ["--against", net.source, "--module", "Net", "--to", "pytorch", "-o", tmp_path / "twice.safetensors"]
    assert "already has PyTorch's" in run("remap", net.out, *again, exits=2).said


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["-o", "out.safetensors"], "--against CRATE"),
        (["--against", NET, "-o", "out.safetensors"], "--against CRATE"),
        (["--against", CRATE, "-o", "out.bpk"], ".safetensors"),
        (["--against", CRATE, "--loader", "store", "-o", "out.safetensors"], "Leave it out"),
    ],
)
def test_flags_that_do_not_go_with_it(flags, advice, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert advice in run("remap", NET, "--to", "pytorch", *flags, exits=2).said
