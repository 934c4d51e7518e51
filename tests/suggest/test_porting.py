"""PyTorch's conventions: layouts, fused layers, ties and norm order."""

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from ckpt_tool.core.pattern import Pattern, PatternSet
from ckpt_tool.rules.apply import apply_rules
from ckpt_tool.rules.model import RuleSet, Transpose
from ckpt_tool.suggest.propose import propose
from ckpt_tool.weights.findings.layout import wrong_layout
from tests.kit import FIXTURES, read_bpk, run, write_manifest
from tests.suggest.sketches import Sketch, hedged, lines, model, origins, torch, transposed

COL = {"fc": {"layout": "Col"}}


def test_a_square_linear_is_transposed_and_a_square_embedding_is_not():
    proposal = propose(
        torch().linear("fc").add("table.weight", 8, 8).done(), model().linear("fc").embedding("table", 8).done()
    )
    assert lines(proposal) == ['transpose = "fc.weight"'] and proposal.rule_set.convention == "burn"


def test_a_column_layout_linear_is_not_transposed():
    assert not propose(torch().linear("fc").done(), model().linear("fc", turned=True).done(settings=COL)).suggestions


def test_a_square_weight_follows_oblong_neighbours_that_lie_burns_way():
    old = torch().linear("h.0.attn.c_proj", turned=True).linear("h.0.mlp.c_fc", 8, 16, turned=True)
    proposal = propose(old.done(), model().linear("b.0.attn.out").linear("b.0.mlp.up", 8, 16).done())
    assert proposal.closes and not transposed(proposal) and not hedged(proposal)


def test_a_square_weight_between_contrary_signs_is_left_undecided():
    old = torch().linear("h.0.fc", 8, 16, turned=True).linear("pooler.dense")
    proposal = propose(old.done(), model().linear("h.0.fc", 8, 16).linear("pooler.dense").done())
    assert hedged(proposal) == {"pooler.dense"} and proposal.rule_set.rules[-1].undecided


@pytest.mark.parametrize("bias", [True, False])
def test_an_unstated_convention_is_worked_out_and_said(bias):
    old = torch().linear("a", bias=bias).linear("b", 8, 2, bias=bias).done(convention=None)
    proposal = propose(old, model().linear("a", bias=bias).linear("b", 8, 2, bias=bias).done())
    assert transposed(proposal) == {"a", "b"} and not hedged(proposal)
    assert "The file follows PyTorch's convention: its non-square weights are [out, in]." in proposal.notes


def test_from_is_asked_for_only_when_a_transpose_hangs_on_it():
    assert "--from" in propose(torch().linear("old").done(convention=None), model().linear("fc").done()).notes[-1]
    convolution = propose(torch().conv("a", 2, 2).done(convention=None), model().conv("b", 2, 2).done())
    assert (convolution.summary, convolution.notes) == ("a became b.", ())


def test_a_burn_file_is_never_transposed_on_shape_alone():
    old, new = Sketch().linear("fc", 2, 4, bias=False).done(), model().linear("fc", 4, 2, bias=False).done()
    assert not propose(old, new).rule_set.rules


def test_a_manifest_that_looks_like_the_file_is_not_taken_for_a_port():
    layers = Sketch().linear("fc").add("scale.weight", 8)
    assert not propose(layers.done(), layers.done(convention=None)).suggestions


def test_what_a_rule_has_transposed_is_not_transposed_again():
    proposal = propose(torch().linear("a b").done(), model().linear("a b").done(), transposed=frozenset({"a.weight"}))
    assert transposed(proposal) == {"b"}


@pytest.mark.parametrize(("norm_first", "order"), [(False, "123"), (True, "231")])
def test_a_decoders_norms_follow_norm_first(norm_first, order):
    old = torch().linear("l.0.linear1", 8, 16).norm("l.0.norm1 l.0.norm2 l.0.norm3")
    new = model().linear("l.0.pwff.linear_inner", 8, 16).norm("l.0.norm_1 l.0.norm_2 l.0.norm_3")
    found = origins(propose(old.done(), new.done(settings={"": {"norm_first": norm_first}})))
    assert [found[f"l.0.norm_{i}"] for i in "123"] == [f"l.0.norm{i}" for i in order]


def test_norms_named_by_their_place_get_burns_numbers():
    old = torch().linear("l.0.intermediate", 8, 16).norm("l.0.output.LayerNorm l.0.attention.output.LayerNorm")
    proposal = propose(old.done(), model().linear("l.0.pwff.linear_inner", 8, 16).norm("l.0.norm_1 l.0.norm_2").done())
    assert origins(proposal)["l.0.norm_1"] == "l.0.attention.output.LayerNorm" and not hedged(proposal)
    assert "norm_first" in proposal.notes[-1]


def test_fused_attention_with_fewer_key_heads_splits_unequally():
    new = model().linear("attn.wq", bias=False).linear("attn.wk attn.wv", 8, 2, bias=False).done()
    proposal = propose(torch().linear("attn.qkv_proj", 8, 12, bias=False).done(), new)
    assert proposal.closes and "sizes = [8, 2, 2]" in lines(proposal)


def test_separate_projections_are_joined_in_the_order_query_key_value():
    proposal = propose(
        torch().linear("attn.key attn.value attn.query").done(), model().linear("attn.qkv", 8, 24).done()
    )
    sources = ("attn.query.weight", "attn.key.weight", "attn.value.weight")
    assert proposal.closes and proposal.suggestions["attn.qkv.weight"][:3] == ("concat", sources, True)


def test_a_layer_that_may_interleave_its_heads_is_not_split_with_confidence():
    proposal = propose(
        torch().linear("attn.query_key_value", 8, 24).linear("attn.dense").done(), model().attention("attn").done()
    )
    assert hedged(proposal) == {"attn.query", "attn.key", "attn.value"}


def test_a_tied_head_is_copied_and_finds_its_bias_outside_the_layer():
    old = torch().embedding("wte", 50).add("lm_head.bias", 50).done()
    proposal = propose(old, model().embedding("tokens", 50).linear("lm_head.decoder", 8, 50).done())
    assert proposal.suggestions["lm_head.decoder.weight"] == ("copy", ("wte.weight",), True, "likely", ())
    assert proposal.suggestions["lm_head.decoder.bias"].sources == ("lm_head.bias",) and proposal.closes


def test_a_bias_that_pytorch_left_out_is_zeros_and_one_that_burn_lacks_is_undecided():
    new = model().linear("fc", 8, 2).done()
    for old, undecided in ((torch(), False), (Sketch(), True)):
        proposal = propose(old.linear("fc", 8, 2, bias=False).done(), new)
        assert 'fill = "fc.bias"' in lines(proposal) and proposal.rule_set.rules[-1].undecided == undecided


def test_a_parameter_is_reshaped_only_by_axes_of_one():
    proposal = propose(torch().add("cls_token", 1, 1, 8).done(), model().add("class_token", 8).done())
    assert proposal.closes and "shape = [8]" in lines(proposal)
    assert not propose(torch().add("cls_token", 2, 4).done(), model().add("class_token", 8).done()).suggestions


def test_a_rotary_model_is_told_of_the_permutation():
    new = model().linear("attn.wq attn.wk").done(modules={"rope": "RotaryEncoding"})
    assert "rotary rule is a guess" in propose(torch().linear("attn.q_proj attn.k_proj").done(), new).notes[-1]


def ported(folder, source, sketch, *flags):
    """The arrays that the two commands of a port give."""
    entries = {name: {"shape": tensor.shape, "layer": tensor.layer} for name, tensor in sketch.tensors.items()}
    target = write_manifest(folder / "model.json", entries, convention="burn")
    run("diff", source, target, *flags, "--save-rules", folder / "port.toml", exits=1)
    run("remap", source, "-r", folder / "port.toml", "--against", target, "-o", folder / "model.bpk")
    run("diff", folder / "model.bpk", target)
    return read_bpk(folder / "model.bpk")[1]


@pytest.mark.parametrize(
    ("layer", "directions", "gates"),
    [
        ("lstm", {"": ""}, "input forget cell output"),
        ("bilstm", {"forward.": "", "reverse.": "_reverse"}, "input forget cell output"),
        ("gru", {"": ""}, "reset update new"),
    ],
)
def test_recurrent_gates_are_cut_in_pytorchs_order(tmp_path, layer, directions, gates):
    source, sketch, expected = FIXTURES / f"torch/{layer}.safetensors", model(), {}
    for prefix, suffix in directions.items():
        for position, gate in sorted(enumerate(gates.split()), key=lambda each: each[1]):
            for transform, kind in (("input", "ih"), ("hidden", "hh")):
                name = f"{prefix}{gate}_gate.{transform}_transform"
                sketch.linear(name)
                for leaf in ("weight", "bias"):
                    expected[f"{name}.{leaf}"] = load_file(source)[f"{leaf}_{kind}_l0{suffix}"][8 * position :][:8].T
    arrays = ported(tmp_path, source, sketch)
    assert arrays.keys() == expected.keys() and all(np.array_equal(arrays[name], expected[name]) for name in arrays)


def test_pytorchs_encoder_is_cut_into_query_key_and_value(tmp_path):
    source = FIXTURES / "torch/encoder_post_norm.safetensors"
    arrays, old = ported(tmp_path, source, model().encoder_layers("layers.0 layers.1")), load_file(source)
    assert np.array_equal(arrays["layers.1.mha.key.weight"], old["layers.1.self_attn.in_proj_weight"][8:16].T)
    assert np.array_equal(arrays["layers.1.mha.output.weight"], old["layers.1.self_attn.out_proj.weight"].T)
    assert np.array_equal(arrays["layers.0.norm_2.gamma"], old["layers.0.norm2.weight"])


def test_a_sequential_with_a_prelu_fills_named_fields(tmp_path):
    source = FIXTURES / "torch/square_mlp.safetensors"
    arrays = ported(tmp_path, source, model().linear("fc1").add("act.alpha", 1, layer="PRelu").linear("fc2"))
    assert np.array_equal(arrays["fc2.weight"], load_file(source)["2.weight"].T)
    assert np.array_equal(arrays["act.alpha"], load_file(source)["1.weight"])


def test_nothing_is_written_while_a_rule_is_undecided(tmp_path):
    source, rules = tmp_path / "old.safetensors", tmp_path / "fix.toml"
    save_file({"left.weight": np.ones((2, 3), np.float32), "right.weight": np.ones((2, 3), np.float32)}, source)
    target = write_manifest(tmp_path / "model.json", {"a.weight": [2, 3], "b.weight": [2, 3]})
    run("diff", source, target, "--save-rules", rules, exits=1)
    assert "undecided" in run("remap", source, "-r", rules, "-o", tmp_path / "new.bpk", exits=1).said
    assert not (tmp_path / "new.bpk").exists()
    rules.write_text(rules.read_text().replace("undecided = true", ""))
    run("remap", source, "-r", rules, "--against", target, "-o", tmp_path / "new.bpk")


@pytest.mark.parametrize(
    ("convention", "turns", "adapter", "column", "codes"),
    [
        ("pytorch", 0, False, False, ["wrong-layout"]),
        ("pytorch", 1, False, False, []),
        ("pytorch", 2, False, False, ["wrong-layout"]),
        ("pytorch", 0, True, False, []),
        ("pytorch", 1, True, False, ["wrong-layout"]),
        ("pytorch", 0, False, True, []),
        ("pytorch", 0, True, True, ["wrong-layout"]),
        ("burn", 0, False, False, []),
        ("burn", 0, False, True, []),
        ("burn", 1, False, False, ["wrong-layout"]),
        ("burn", 1, False, True, []),
        ("burn", 0, True, False, ["wrong-layout"]),
        (None, 0, False, False, ["unchecked"]),
        (None, 1, False, False, []),
    ],
)
def test_a_square_weight_must_end_up_as_its_layer_wants_it(convention, turns, adapter, column, codes):
    old, new = (
        torch().linear("fc").done(convention=convention),
        model().linear("fc").done(settings=COL if column else {}),
    )
    applied = apply_rules(old, [RuleSet((Transpose((Pattern("fc"),)),) * turns)])
    findings = wrong_layout(old, applied, new, {name: name for name in new.tensors}, adapter)
    assert [(each.code, each.names) for each in findings] == [(code, ("fc.weight",)) for code in codes]


OLD_ROTARY_RECIPE = """version = 1
[[rule]]
reshape = "model.layers.*.self_attn.*.weight"
shape = [-1, 2, 32, 576]
[[rule]]
transpose = "model.layers.*.self_attn.*.weight"
axes = [0, 2, 1, 3]
[[rule]]
reshape = "model.layers.*.self_attn.*.weight"
shape = [-1, 576]
"""


def test_what_the_old_rotary_recipe_has_reordered_is_not_reordered_again(tmp_path):
    (tmp_path / "rotary.toml").write_text(OLD_ROTARY_RECIPE)
    (tmp_path / "config.json").write_text('{"model_type": "llama", "hidden_size": 576, "num_attention_heads": 9}')
    rows = {"q": 576, "k": 192}
    weights = {role: np.random.default_rng(0).random((count, 576), np.float32) for role, count in rows.items()}
    source = tmp_path / "hf.safetensors"
    save_file({f"model.layers.0.self_attn.{role}_proj.weight": each for role, each in weights.items()}, source)
    sketch = model().linear("wq", 576, 576, bias=False).linear("wk", 576, 192, bias=False)
    arrays = ported(tmp_path, source, sketch, "-r", tmp_path / "rotary.toml")
    for role, count in rows.items():
        order = [head + half + i for head in range(0, count, 64) for i in range(32) for half in (0, 32)]
        assert np.array_equal(arrays[f"w{role}.weight"], weights[role][order].T)


def test_the_direction_of_a_weight_norm_is_not_passed_off_as_the_weight():
    old = torch().add("conv.weight_v", 4, 2, 3, 3).done()
    assert hedged(propose(old, model().conv("conv", 2, 4).done())) == {"conv"}


def test_transposing_a_weight_leaves_the_adapter_below_it_as_it_was():
    old, new = (each.linear("fc", 8, 4).add("fc.weight.lora.a", 8, 2).done() for each in (torch(), model()))
    proposal = propose(old, new)
    assert proposal.closes and transposed(proposal) == {"fc"}


def test_an_ignored_square_weight_is_transposed_with_the_rest_but_not_suggested():
    proposal = propose(torch().linear("a b").done(), model().linear("a b").done(), PatternSet([Pattern("b")]))
    assert lines(proposal) == ['transpose = ["a.weight", "b.weight"]'] and transposed(proposal) == {"a"}


@pytest.mark.parametrize(("convention", "levels"), [("pytorch", ["warning"]), ("burn", []), (None, [])])
def test_a_target_that_states_nothing_is_a_warning_only_for_a_pytorch_file(convention, levels):
    old, new = (Sketch().linear("fc").done(convention=each) for each in (convention, None))
    findings = wrong_layout(old, apply_rules(old, []), new, {"fc.weight": "fc.weight"}, adapter=False)
    assert [each.level for each in findings] == levels
