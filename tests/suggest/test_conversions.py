"""Rotary order, norm offsets, fused layouts and ties: decided with evidence, and undecided without."""

import numpy as np
import pytest
from safetensors.numpy import save_file

from ckpt_tool.core.checkpoint import ModuleFacts, Unchecked
from ckpt_tool.rules.applied import Origin
from ckpt_tool.suggest.propose import propose
from tests.kit import run
from tests.suggest.sketches import Sketch, hedged, hub, lines, model, rules, torch, transposed

BURNS_ROPE = {"modules": {"rope": "RotaryEncoding"}, "facts": {"rope": ModuleFacts(rotary_width=4)}}
OWN_ROPE = {"modules": {"rope": "RotaryEncoding"}, "facts": {"rope": ModuleFacts(is_custom=True)}}
ONE_NORM = """use burn::{nn::*, prelude::*};
#[derive(Module, Debug)]
pub struct Net { norm: RmsNorm }
impl Net { pub fn new(device: &Device) -> Self { Self { norm: RmsNormConfig::new(64).init(device) } } }
"""


def rotary(evidence=None, names="attn.q_proj attn.k_proj", **fields):
    """The head size, the channels and whether it is undecided, of each rotary rule."""
    old, new = torch().linear(names).embedding("embed", 50), model().linear("attn.wq attn.wk").embedding("embed", 50)
    proposal = propose(old.done(), new.done(**fields), evidence=evidence)
    assert proposal.closes
    return [(rule.head_size, rule.channels, rule.undecided) for rule in rules(proposal, "rotary")]


def test_rotary_order_is_decided_only_when_both_sides_are_known():
    assert rotary(hub("llama"), **BURNS_ROPE) == [(4, None, False)]
    assert rotary(hub("llama"), **OWN_ROPE) == [(4, None, True)]
    assert rotary(hub("llama")) == [(4, None, True)]
    assert rotary(hub("a_new_model", rope_theta=1e4), **BURNS_ROPE) == [(4, None, True)]
    assert rotary(**BURNS_ROPE) == [(4, None, True)]
    assert rotary() == [(8, None, True)]


def test_an_attention_of_the_models_own_may_be_rotary_whatever_it_is_called():
    modules = {"attn": "MultiHeadAttention"}
    assert rotary(modules=modules) == []
    assert rotary(modules=modules, facts={"attn": ModuleFacts(is_custom=True)}) == [(8, None, True)]


def test_a_vision_towers_positions_say_nothing_of_the_language_model():
    old, new = torch(), model()
    for sketch in (old, new):
        sketch.linear("text.q_proj text.k_proj vision.q_proj vision.k_proj")
        sketch.embedding("text.embed", 50).embedding("vision.position_embedding", 9)
    (rule,) = rules(propose(old.done(), new.done()), "rotary")
    assert rule.undecided and all(pattern.text.startswith("text.") for pattern in rule.patterns)


def test_nothing_is_reordered_without_halves():
    assert rotary(hub("cohere"), **BURNS_ROPE) == []
    assert rotary(hub("falcon", alibi=True)) == []
    assert rotary(hub("bart")) == []


@pytest.mark.parametrize(
    ("evidence", "names", "fields", "to"),
    [(hub("cohere"), "attn.q_proj attn.k_proj", OWN_ROPE, "halves"), (None, "attn.wq attn.wk", BURNS_ROPE, "pairs")],
)
def test_a_file_that_turns_pairs_stops_unless_both_sides_are_known_and_stays_as_it_is(evidence, names, fields, to):
    proposal = propose(
        torch().linear(names).done(), model().linear("attn.wq attn.wk").done(**fields), evidence=evidence
    )
    (rule,) = rules(proposal, "rotary")
    assert (rule.undecided, rule.optional, rule.to, rule.head_size) == (True, True, to, 4)
    assert [pattern.text for pattern in rule.patterns] == ["QUERY_AND_KEY_LAYERS"]


@pytest.mark.parametrize(
    ("evidence", "names", "layers", "to"),
    [
        (hub("qwen3"), "attn.q_proj attn.k_proj", ["QUERY_AND_KEY_LAYERS"], "pairs"),
        (hub("cohere"), "attn.q_proj attn.k_proj", ["QUERY_AND_KEY_LAYERS"], "halves"),
        (None, "attn.wq attn.wk", ["attn"], "halves"),
    ],
)
def test_a_model_with_rotate_half_is_taken_to_want_transformers_order(evidence, names, layers, to):
    new = model().linear("attn.wq attn.wk").done(has_rotate_half=True)
    (rule,) = rules(propose(torch().linear(names).done(), new, evidence=evidence), "rotary")
    assert ([pattern.text for pattern in rule.patterns], rule.to, rule.undecided) == (layers, to, True)


def test_a_guessed_head_holds_the_channels_that_the_model_turns():
    fields = BURNS_ROPE | {"facts": {"rope": ModuleFacts(rotary_width=6)}}
    assert rotary(**fields) == [(8, 6, True)]


def test_the_config_is_no_evidence_for_the_authors_own_file_beside_it():
    assert rotary(hub("mistral"), "attn.wq attn.wk", **BURNS_ROPE) == [(4, None, True)]


@pytest.mark.parametrize("fields", [{"rotary_pct": 0.5}, {"rope_parameters": {"partial_rotary_factor": 0.5}}])
def test_only_the_turned_channels_are_reordered(fields):
    assert rotary(hub("llama", num_attention_heads=1, **fields), **BURNS_ROPE) == [(8, 4, False)]


def test_what_the_users_rules_have_reordered_is_left_alone():
    origins = {"attn.q_proj.weight": Origin(("attn.q_proj.weight",), verbs=frozenset({"rotary"}))}
    assert rotary(hub("llama")._replace(origins=origins), **BURNS_ROPE) == []


def test_rotary_embeddings_on_layers_that_are_not_recognised_stop_the_port():
    old, new = (sketch.linear("attn.q_b_proj attn.kv_b_proj").done() for sketch in (torch(), model()))
    proposal = propose(old, new, evidence=hub("minicpm3", rope_theta=1e4))
    assert proposal.closes and [rule.undecided for rule in rules(proposal, "rotary")] == [True]


def test_biases_beside_a_fused_weight_go_to_its_pieces():
    old = torch().linear("attn.qkv", 8, 24, bias=False).add("attn.q_bias", 8).add("attn.v_bias", 8).linear("attn.proj")
    proposal = propose(old.done(), model().attention("attn").done())
    assert proposal.suggestions["attn.value.bias"].sources == ("attn.v_bias",) and 'fill = "attn.key.bias"' in lines(
        proposal
    )
    assert proposal.closes and not any(rule.undecided for rule in proposal.rule_set.rules)


def test_a_vision_tower_follows_its_own_config():
    text = {"model_type": "gemma3_text", "hidden_size": 8, "num_attention_heads": 2}
    evidence = hub("gemma3", text_config=text, vision_config={"model_type": "siglip_vision_model"})
    old, new = torch(), model()
    for sketch in (old, new):
        for tower in ("language_model", "vision_tower"):
            sketch.linear(f"{tower}.q_proj {tower}.k_proj").norm(f"{tower}.norm")
    proposal = propose(old.done(), new.done(**BURNS_ROPE), evidence=evidence)
    changed = [pattern.text for rule in rules(proposal, "rotary") + rules(proposal, "add") for pattern in rule.patterns]
    assert changed == ["language_model.q_proj", "language_model.k_proj", "language_model.norm.gamma"]


@pytest.mark.parametrize(
    ("model_type", "is_custom", "undecided"),
    [("gemma2", False, [False]), ("gemma2", True, [True]), ("recurrent_gemma", False, [True]), ("llama", False, [])],
)
def test_one_is_added_to_norms_that_are_stored_as_offsets(model_type, is_custom, undecided):
    new = model().add("norm.gamma", 8, layer="RmsNorm").done(facts={"norm": ModuleFacts(is_custom)})
    proposal = propose(torch().add("norm.weight", 8).done(), new, evidence=hub(model_type))
    assert [rule.undecided for rule in rules(proposal, "add")] == undecided


@pytest.mark.parametrize(
    ("norm", "centre", "spread", "is_offered"),
    [
        ("pre_feedforward_layernorm", 1, 0.2, True),
        ("input_layernorm", 0, 0.2, True),
        ("input_layernorm", 0, 0, True),
        ("input_layernorm", 1, 0.2, False),
        ("input_layernorm", 0.05, 0.02, False),
        ("norm", 0, 0.2, False),
    ],
)
def test_without_a_config_names_or_values_suggest_offsets(tmp_path, norm, centre, spread, is_offered):
    weight = np.random.default_rng(0).normal(centre, spread, 64).astype("f4")
    save_file({f"{norm}.weight": weight}, tmp_path / "a.safetensors", {"format": "pt"})
    (tmp_path / "model.rs").write_text(ONE_NORM)
    run("diff", tmp_path / "a.safetensors", tmp_path / "model.rs", "--save-rules", tmp_path / "r.toml", exits=1)
    assert ("value = 1\nundecided = true" in (tmp_path / "r.toml").read_text()) == is_offered


@pytest.mark.parametrize(
    ("name", "evidence", "groups", "undecided"),
    [
        ("qkv", None, None, False),
        ("c_attn", None, None, False),
        ("attn", None, None, True),
        ("query_key_value", None, None, True),
        ("query_key_value", hub("bloom"), 2, False),
        ("query_key_value", hub("a_new_model"), 2, True),
        ("wqkv", hub("internlm2"), None, True),
        ("c_attn", hub("gpt_bigcode", multi_query=False), 2, False),
    ],
)
def test_a_fused_layer_is_split_by_what_is_known_of_it(name, evidence, groups, undecided):
    old = torch().linear(f"attn.{name}", 8, 24).linear("attn.proj").done()
    splits = rules(propose(old, model().attention("attn").done(), evidence=evidence), "split")
    assert {(rule.groups, rule.undecided) for rule in splits} == {(groups, undecided)}


def test_a_layer_that_stays_fused_under_another_name_may_need_another_layout():
    old = torch().linear("attn.query_key_value", 8, 24).done()
    same = propose(old, model().linear("attn.query_key_value", 8, 24).done(), evidence=hub("bloom"))
    renamed = propose(old, model().linear("attn.qkv", 8, 24).done(), evidence=hub("bloom"))
    assert not rules(same, "split") and renamed.closes
    assert {(rule.groups, rule.undecided) for rule in rules(renamed, "split")} == {(2, True)}


@pytest.mark.parametrize(
    "old",
    [
        torch().linear("h.0.q_proj h.0.v_proj h.1.q_proj h.1.v_proj").linear("h.0.k_proj h.1.k_proj", bias=False),
        torch()
        .linear("h.0.qkv h.1.qkv", 8, 24, bias=False)
        .add("h.0.q_bias", 8)
        .add("h.0.v_bias", 8)
        .add("h.1.q_bias", 8)
        .add("h.1.v_bias", 8),
    ],
)
def test_a_fused_bias_is_joined_with_zeros_for_the_absent_key(old):
    proposal = propose(old.done(), model().linear("b.0.qkv b.1.qkv", 8, 24).done())
    (join,) = [rule for rule in rules(proposal, "concat") if rule.absent]
    assert [pattern.text.split(".")[2][0] for pattern in join.patterns] == ["q", "k", "v"]
    assert proposal.closes and not any(rule.undecided for rule in proposal.rule_set.rules)


def test_a_tie_is_copied_in_either_direction_unless_the_config_denies_it():
    new = model().embedding("tokens", 50).linear("lm_head", 8, 50, bias=False).done()
    for old in (torch().embedding("wte", 50).done(), torch().linear("lm_head", 8, 50, bias=False).done()):
        proposal = propose(old, new)
        assert proposal.closes and transposed(proposal) == {"lm_head"} and not hedged(proposal)
        untied = propose(old, new, evidence=hub("bert", tie_word_embeddings=False))
        assert not untied.closes and "not tied" in untied.notes[0]


def test_a_tied_head_grows_with_its_vocabulary():
    new = model().embedding("wte", 60).linear("lm_head", 8, 60, bias=False).done()
    proposal = propose(torch().embedding("wte", 50).done(), new)
    assert proposal.closes and [(rule.axis, rule.size) for rule in rules(proposal, "grow")] == [(0, 60), (1, 60)]


def test_a_size_that_was_taken_from_the_file_decides_no_pair():
    old, new = torch().linear("attn.o_proj", 8, 4).done(), model().linear("mlp.down", 8, 4)
    assert not hedged(propose(old, new.done()))
    assumed = Unchecked("mlp.down.weight", "a size is not known", assumed=True)
    assert hedged(propose(old, new.done(unchecked=(assumed,)))) == {"mlp.down"}


@pytest.mark.parametrize(("settings", "guessed"), [({}, {"b.norm_1", "b.norm_2"}), ({"norm_first": False}, set())])
def test_norms_are_undecided_where_the_source_leaves_norm_first_open(settings, guessed):
    old = torch().attention("b.self_attn").linear("b.linear1", 8, 16).linear("b.linear2", 16, 8).norm("b.norm1 b.norm2")
    new = model().encoder_layers("b").done(settings={"b": settings})._replace(format="rust")
    assert hedged(propose(old.done(), new)) == guessed


def test_a_widened_model_is_not_grown():
    def net(sketch, width):
        return sketch.linear("fc", 8, width).linear("head", width, 2).done()

    assert not propose(net(Sketch(), 4), net(model(), 6)).rule_set.rules


def test_a_layers_axes_of_one_are_reshaped():
    old = torch().add("norm.weight", 1, 8, 1, 1).add("norm.bias", 1, 8, 1, 1).add("conv.weight", 4, 2, 1, 3)
    proposal = propose(old.done(), model().norm("norm").add("conv.weight", 4, 2, 3, layer="Conv1d").done())
    assert proposal.closes and not hedged(proposal) and "shape = [4, 2, 3]" in lines(proposal)


def test_pytorchs_gates_are_transposed_in_a_file_of_burns():
    old = Sketch().add("gru.weight_ih_l0", 12, 3).add("gru.weight_hh_l0", 12, 4).linear("head", 4, 2)
    new = model().linear("head", 4, 2)
    for gate in ("update", "reset", "new"):
        new.linear(f"gru.{gate}_gate.input_transform", 3, 4, bias=False)
        new.linear(f"gru.{gate}_gate.hidden_transform", 4, 4, bias=False)
    assert len(transposed(propose(old.done(), new.done()))) == 6


def test_a_layer_that_only_the_first_block_has_is_named_once():
    old, new = torch().norm("b.0.ln0"), model()
    for block in range(3):
        old.norm(f"b.{block}.ln1 b.{block}.ln2")
        new.norm(f"b.{block}.ln0 b.{block}.ln1 b.{block}.ln2")
    proposal = propose(old.done(), new.done())
    assert all(name.split(".")[:3] == found.sources[0].split(".")[:3] for name, found in proposal.suggestions.items())
    (note,) = proposal.notes
    assert "ln0 only in b.0" in note and "Option" in note
