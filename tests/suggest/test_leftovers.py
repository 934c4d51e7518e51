"""Trained values are never dropped silently."""

import shutil

import numpy as np
import pytest
from safetensors.numpy import save_file

from ckpt_tool.core.checkpoint import ModuleFacts
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.finding import Place
from ckpt_tool.suggest.propose import propose
from tests.kit import FIXTURES, read_bpk, report, run, write_manifest
from tests.suggest.sketches import Sketch, hub, model, rules, torch


def drops(proposal):
    """Each dropped pattern, with whether its rule is undecided."""
    return {pattern.text: rule.undecided for rule in rules(proposal, "drop") for pattern in rule.patterns}


def body(sketch, blocks=2):
    for block in range(blocks):
        sketch.linear(f"blocks.{block}.fc", 8, 4).norm(f"blocks.{block}.norm")
    return sketch.embedding("tokens", 50)


@pytest.mark.parametrize(
    "extra",
    [
        lambda old: old.linear("pooler.dense"),
        lambda old: old.linear("classifier", 8, 3),
        lambda old: old.linear("cls.transform", 8, 5).norm("cls.norm", 5).add("cls.bias", 50),
        lambda old: old.add("position_ids", 1, 16),
        lambda old: old.add("optimizer.state.0.exp_avg", 3).add("best_loss"),
    ],
)
def test_a_spare_module_a_buffer_and_training_state_are_dropped(extra):
    found = drops(propose(extra(body(torch())).done(), body(model()).done()))
    assert found and not any(found.values())


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        (lambda old: old.add("blocks.0.fc.weight_shift", 4), "part of the layer that becomes blocks.0.fc"),
        (lambda old: old.linear("blocks.1.adapter", 8, 3), "part of a block"),
        (lambda old: old.add("blocks.1.layer_scale", 3), "part of a block"),
        (lambda old: body(old, 4), "blocks has 4 items, and the model's blocks has 2"),
        (lambda old: old.norm("final_norm"), "no place for final_norm"),
        (lambda old: old.embedding("position_embeddings", 16), "no place for position_embeddings"),
        (lambda old: old.embedding("step_embedding", 16), "no place for step_embedding"),
        (lambda old: old.conv("stem", 3, 8), "no place for stem"),
        (lambda old: old.add("cls_token", 1, 1, 8), "no place for cls_token"),
    ],
)
def test_any_other_drop_is_undecided_and_says_why(extra, cause):
    proposal = propose(extra(body(torch())).done(), body(model()).done())
    assert list(set(drops(proposal).values())) == [True]
    assert cause in proposal.notes[0] and cause in " ".join(rules(proposal, "drop")[0].comment.split())


def test_a_lost_bias_is_told_once_with_its_line():
    new = model().linear("b.0.fc b.1.fc", 8, 4, bias=False)
    new.tensors = {name: tensor._replace(place=Place("model.rs", 7)) for name, tensor in new.tensors.items()}
    (note,) = propose(torch().linear("h.0.fc h.1.fc", 8, 4).done(), new.done()).notes
    assert "b.0.fc (model.rs:7)" in note and "with_bias(false)" in note


@pytest.mark.parametrize(
    "build",
    [
        "LinearConfig::new(8, 4)\n.with_bias(false)\n.with_initializer(Initializer::Zeros)\n.init(device)",
        "{ let config = LinearConfig::new(8, 4)\n.with_bias(1 > 2);\nconfig.clone().init(device) }",
    ],
)
def test_a_lost_bias_points_at_the_call_that_removes_it(tmp_path, build):
    source = write_manifest(tmp_path / "a.json", {"fc.weight": [4, 8], "fc.bias": [4]})
    (tmp_path / "model.rs").write_text(
        "use burn::{nn::*, prelude::*};\n#[derive(Module, Debug)] pub struct Net<B: Backend> { fc: Linear<B> }\n"
        f"impl<B: Backend> Net<B> {{ pub fn new(device: &B::Device) -> Self {{ Self {{ fc: {build} }} }} }}"
    )
    assert "model.rs:4) has none" in " ".join(report("diff", source, tmp_path / "model.rs", exits=1)["notes"])


def test_a_module_that_may_hold_the_scales_of_quantized_weights_is_not_dropped():
    old = body(torch()).add("quant.a.w_scale", 8).add("quant.b.w_scale", 8)
    assert drops(propose(old.done(), body(model()).done())) == {"quant": False}
    old.tensors = {name: tensor._replace(dtype=DType.F8_E4M3) for name, tensor in old.tensors.items()}
    assert drops(propose(old.done(), body(model()).done())) == {"quant": True}


def test_a_bare_tensor_field_is_the_cause():
    facts = {"": ModuleFacts(True, (("position_table", Place("model.rs", 3)),))}
    proposal = propose(body(torch()).embedding("pos_embed", 16).done(), body(model()).done(facts=facts))
    assert "position_table (model.rs:3) is a bare Tensor" in proposal.notes[0]


def test_bare_tensors_in_a_layer_of_the_users_own_are_the_cause():
    facts = {"fc": ModuleFacts(True, (("weight", Place("model.rs", 3)), ("bias", Place("model.rs", 4))))}
    whole = propose(body(torch()).linear("fc", 8, 3).done(), body(model()).done(facts=facts))
    assert "fc.weight (model.rs:3) is a bare Tensor" in whole.notes[0]
    facts = {"norm": ModuleFacts(True, (("beta", Place("model.rs", 4)),))}
    part = propose(torch().norm("norm").done(), model().add("norm.gamma", 8, layer="Norm").done(facts=facts))
    assert "norm.beta (model.rs:4) is a bare Tensor" in part.notes[0]


def test_a_head_that_the_config_unties_is_not_dropped():
    old, new = body(torch()).linear("lm_head", 8, 50, bias=False).done(), body(model()).done()
    assert drops(propose(old, new, evidence=hub("bert", tie_word_embeddings=False))) == {"lm_head": True}
    assert drops(propose(old, new, evidence=hub("bert"))) == {"lm_head": False}


def test_a_layer_that_its_own_author_removed_may_be_dropped():
    assert drops(propose(body(Sketch()).norm("final_norm").done(), body(model()).done())) == {"final_norm": False}


def test_a_piece_of_a_fused_layer_is_not_dropped_silently():
    old = torch().add("weight_ih_l0", 32, 8).add("weight_hh_l0", 32, 8)
    new = model()
    for gate in ("input", "cell", "output"):
        new.linear(f"lstm.{gate}_gate.input_transform lstm.{gate}_gate.hidden_transform", bias=False)
    assert set(drops(propose(old.done(), new.done())).values()) == {True}


def test_zeros_stand_in_for_a_bias_only_if_nothing_could_be_it():
    def is_undecided(old):
        (fill,) = rules(propose(old.done(), model().linear("block.fc", 8, 4).done()), "fill")
        return fill.undecided

    assert not is_undecided(torch().linear("block.fc", 8, 4, bias=False).linear("pooler", 3, 4))
    assert is_undecided(torch().linear("block.fc", 8, 4, bias=False).add("shift", 1, 4))
    assert is_undecided(torch().linear("block.fc", 8, 4, bias=False).add("block.biases", 12))


def test_with_sizes_unknown_nothing_is_decided_that_they_could_overturn():
    old = torch().linear("mlp.gate_proj mlp.up_proj", 8, 16, bias=False).linear("mlp.down_proj", 16, 8, bias=False)
    numbered = propose(old.done(), model().linear("mlp.w1 mlp.w2 mlp.w3", None, None, bias=False).done())
    assert {suggestion.confidence for suggestion in numbered.suggestions.values()} == {"ambiguous"}
    named = model().linear("mlp.gate_proj mlp.up_proj mlp.down_proj", None, None, bias=False)
    proposal = propose(old.linear("pooler", 8, 3).done(), named.done())
    assert [rule.verb for rule in proposal.rule_set.rules if rule.undecided] == ["drop"]


@pytest.mark.parametrize("chosen", ["model", "ema"])
def test_either_of_two_copies_can_be_chosen(tmp_path, chosen):
    arrays = {}
    for value, copy in enumerate(("model", "ema")):
        for layer, shape in (("stem", (4, 3)), ("classifier", (2, 4))):
            arrays[f"{copy}.{layer}.weight"] = np.full(shape, value, np.float32)
    source, saved = tmp_path / "a.safetensors", tmp_path / "port.toml"
    save_file(arrays, source, {"format": "pt"})
    layers = {"input.weight": [3, 4], "head.weight": [4, 2]}
    entries = {name: {"shape": shape, "layer": "Linear"} for name, shape in layers.items()}
    target = write_manifest(tmp_path / "model.json", entries, convention="burn")
    run("diff", source, target, "--save-rules", saved, exits=1)
    text = saved.read_text().replace("undecided = true", "")
    saved.write_text(text.replace('rename."model"', f'rename."{chosen}"').replace('rename."ema"', f'rename."{chosen}"'))
    run("remap", source, "-r", saved, "--against", target, "-o", tmp_path / "out.bpk")
    written = read_bpk(tmp_path / "out.bpk")[1]
    assert np.array_equal(written["head.weight"], arrays[f"{chosen}.classifier.weight"].T)


def test_remap_names_the_trained_modules_that_it_drops(tmp_path):
    source = shutil.copy(FIXTURES / "parity/bert/model.safetensors", tmp_path)
    said = run("remap", source, "--drop", "pooler", "--drop", "**.key.bias", "-o", tmp_path / "out.bpk").said
    assert "Dropped trained weights (4 tensors)" in said
    assert "pooler" in said and "encoder.layer.0.attention.self.key.bias and 1 like it" in said
