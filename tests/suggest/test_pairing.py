import random

import pytest

from ckpt_tool.core.checkpoint import Unchecked
from ckpt_tool.core.pattern import Pattern, PatternSet
from ckpt_tool.core.tensor import Values
from ckpt_tool.suggest.propose import propose
from tests.suggest.sketches import Sketch, hedged, lines, model, origins, torch


def with_ids(checkpoint, ids):
    tensors = {
        name: tensor._replace(param_id=id_) for (name, tensor), id_ in zip(checkpoint.tensors.items(), ids, strict=True)
    }
    return checkpoint._replace(tensors=tensors)


def with_bytes(checkpoint, hashes, least=0):
    pairs = zip(checkpoint.tensors.items(), hashes, strict=True)
    tensors = {
        name: tensor._replace(values=Values(digest, {"min": least, "max": 1})) for (name, tensor), digest in pairs
    }
    return checkpoint._replace(tensors=tensors)


def test_a_renamed_field_takes_one_rule_and_one_sentence():
    old = Sketch().linear("fc", 4, 2).linear("head", 2, 3).done()
    proposal = propose(old, model().linear("encoder", 4, 2).linear("head", 2, 3).done())
    assert lines(proposal) == ['rename."fc" = "encoder"']
    assert (proposal.summary, proposal.notes) == ("fc became encoder.", ())
    assert proposal.closes and proposal.rule_set.convention is None
    assert proposal.suggestions["encoder.bias"] == ("rename", ("fc.bias",), False, "likely", ())


def test_equal_models_get_no_suggestion():
    proposal = propose(Sketch().encoder_layers("a").done(), model().encoder_layers("a").done())
    assert proposal.closes and not proposal.suggestions and not proposal.rule_set.rules and not proposal.notes


def test_a_like_name_with_another_shape_is_not_suggested():
    proposal = propose(Sketch().linear("encoder1", 4, 2).done(), model().linear("encoder", 5, 3).done())
    assert not proposal.suggestions and not proposal.closes


def test_synonyms_outrank_the_order_of_declaration():
    old = Sketch().linear("attn.wv attn.wo attn.wk attn.wq").done()
    proposal = propose(old, model().attention("mha").done())
    assert origins(proposal) == {
        "mha.query": "attn.wq",
        "mha.key": "attn.wk",
        "mha.value": "attn.wv",
        "mha.output": "attn.wo",
    }
    assert not hedged(proposal)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("query key", "proj_a proj_b"),
        ("fc1 fc2", "style content"),
        ("left right", "towers.0 towers.1"),
        ("fc1 fc2", "output_scale gate"),
    ],
)
def test_rivals_that_only_order_tells_apart_are_named_and_left_undecided(old, new):
    proposal = propose(Sketch().linear(old).done(), model().linear(new).done())
    assert hedged(proposal) == set(new.split())
    suggestion = proposal.suggestions[f"{new.split()[0]}.weight"]
    assert {*suggestion.sources, *suggestion.rivals} == {f"{name}.weight" for name in old.split()}
    (rule,) = proposal.rule_set.rules
    assert rule.undecided and all(name in rule.comment for name in old.split())


def test_a_guess_is_followed_through_and_kept_apart_from_what_is_known():
    old = Sketch().encoder_layers("fast.0 fast.1 slow.0 slow.1").linear("fc", 8, 2).done()
    proposal = propose(old, model().encoder_layers("a.0 a.1 b.0 b.1").linear("head", 8, 2).done())
    assert lines(proposal) == ['rename."fast" = "a"', 'rename."slow" = "b"', 'rename."fc" = "head"']
    assert [rule.undecided for rule in proposal.rule_set.rules] == [True, False]
    assert proposal.suggestions["a.1.norm_2.beta"].rivals == ("slow.1.norm_2.beta",)


@pytest.mark.parametrize(("old", "new"), [("itm usr", "item user"), ("down up", "encoder decoder")])
def test_abbreviations_and_related_words_decide(old, new):
    proposal = propose(Sketch().linear(" ".join(reversed(old.split()))).done(), model().linear(new).done())
    assert origins(proposal) == dict(zip(new.split(), old.split(), strict=True)) and not hedged(proposal)


def test_two_names_of_one_sublayer_are_in_no_order():
    proposal = propose(torch().norm("pre_ffn_norm post_ffn_norm").done(), model().norm("mlp_norm mlp_scale").done())
    assert hedged(proposal) == {"mlp_norm", "mlp_scale"}


def test_the_rest_of_a_guessed_module_is_a_guess_too():
    def block(sketch, name):
        return sketch.linear(f"{name}.fc1", 8, 16).linear(f"{name}.fc2", 16, 8).norm(f"{name}.norm")

    proposal = propose(block(block(Sketch(), "aux"), "main").done(), block(model(), "branch").done())
    assert hedged(proposal) == {"branch.fc1", "branch.fc2", "branch.norm"}


def test_one_source_with_two_possible_homes_is_ambiguous():
    proposal = propose(Sketch().linear("fc").done(), model().linear("style content").done())
    assert len(origins(proposal)) == 1 and hedged(proposal) == origins(proposal).keys()


def test_the_last_pair_left_is_doubted_when_its_names_contradict():
    assert hedged(propose(Sketch().linear("query").done(), model().linear("key").done())) == {"key"}


def test_a_layer_from_an_otherwise_unused_head_is_only_a_guess():
    old = Sketch().linear("body", 4, 8).linear("pretraining.transform").linear("pretraining.words", 8, 99).done()
    assert hedged(propose(old, model().linear("body", 4, 8).linear("adapter").done())) == {"adapter"}


def test_neighbours_tell_equal_layers_apart():
    old = Sketch().embedding("user.table", 90).linear("user.mix").embedding("item.table", 70).linear("item.mix")
    new = model().embedding("a.table", 70).linear("a.mix").embedding("b.table", 90).linear("b.mix")
    proposal = propose(old.done(), new.done())
    assert lines(proposal) == ['rename."item" = "a"', 'rename."user" = "b"'] and not hedged(proposal)


def test_a_norm_follows_its_convolution_out_of_a_sequential():
    old = torch().conv("0", 4, 8, 1).norm("1").conv("3", 1, 8).norm("4")
    new = model().conv("dw_conv", 1, 8).norm("dw_bn").conv("pw_conv", 4, 8, 1).norm("pw_bn")
    proposal = propose(old.done(), new.done())
    assert origins(proposal) == {"pw_conv": "0", "pw_bn": "1", "dw_conv": "3", "dw_bn": "4"} and not hedged(proposal)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("layers.0 layers.2 layers.4", "layers.0 layers.1 layers.2"),
        ("layers.0 layers.1 layers.2", "layers.0.Dense layers.1.Dense layers.2.Dense"),
        ("layers.0 layers.1 layers.2 layers.3", "frozen.0 frozen.1 layers.0 layers.1"),
        ("layers.0 layers.1 layers.2 layers.3", "layers.0 layers.1 extra.0 extra.1"),
        ("layers.0 layers.1 layers.2", "first layers.0 layers.1"),
        (
            "layers.0 layers.1 layers.2 layers.3",
            "stages.0.blocks.0 stages.0.blocks.1 stages.1.blocks.0 stages.1.blocks.1",
        ),
        ("layer1.0 layer1.1 layer2.0", "blocks.0 blocks.1 blocks.2"),
        ("block1 block2 block3", "block0 block1 block2"),
    ],
)
def test_blocks_keep_their_order_however_their_list_is_rebuilt(old, new):
    proposal = propose(Sketch().encoder_layers(old).done(), model().encoder_layers(new).done())
    moved = {after: before for before, after in zip(old.split(), new.split(), strict=True) if before != after}
    assert {after: origins(proposal)[f"{after}.mha.key"].removesuffix(".mha.key") for after in moved} == moved
    assert len(proposal.suggestions) == 16 * len(moved) and proposal.closes and not hedged(proposal)


def test_a_split_list_is_ambiguous_when_its_names_and_its_order_disagree():
    old = Sketch().encoder_layers("layers.0 layers.1 layers.2 layers.3").done()
    proposal = propose(old, model().encoder_layers("other.0 other.1 layers.0 layers.1").done())
    assert {"other.0.norm_1", "layers.1.norm_1"} <= hedged(proposal)


def test_a_shorter_model_keeps_the_first_blocks():
    old = Sketch().encoder_layers("layers.0 layers.1 layers.2").done()
    assert lines(propose(old, model().encoder_layers("layers.0 layers.1").done())) == ['drop = "layers.2"']


IDS = [2**60 + i for i in range(4)]


def test_ids_show_a_swap_that_every_name_hides():
    layers = Sketch().linear("query key").done()
    proposal = propose(with_ids(layers, IDS), with_ids(layers, IDS[2:] + IDS[:2]))
    assert origins(proposal) == {"query": "key", "key": "query"} and proposal.closes
    assert {each.confidence for each in proposal.suggestions.values()} == {"proven"}


def test_ids_from_separate_runs_say_nothing():
    layers = Sketch().linear("query key").done()
    assert not propose(with_ids(layers, IDS), with_ids(layers, [id_ + 9 for id_ in IDS])).suggestions


def test_ids_that_were_merely_counted_off_say_nothing():
    old, new = Sketch().linear("a b").linear("c", 8, 2).done(), Sketch().linear("c", 8, 2).linear("a b").done()
    assert not propose(with_ids(old, range(6)), with_ids(new, range(6))).suggestions


def test_counted_ids_do_not_swap_layers_that_were_declared_in_another_order():
    old, new = Sketch().linear("a b").done(), Sketch().linear("b a").done()
    assert not propose(with_ids(old, range(4)), with_ids(new, range(4))).suggestions


def test_distinctive_bytes_prove_a_pair_and_constant_ones_do_not():
    old, new = Sketch().linear("a b").done(), Sketch().linear("x y").done()
    proposal = propose(with_bytes(old, "ABCD"), with_bytes(new, "CDAB"))
    assert origins(proposal) == {"x": "b", "y": "a"} and proposal.suggestions["x.weight"].confidence == "proven"
    assert hedged(propose(with_bytes(old, "ABCD", least=1), with_bytes(new, "CDAB", least=1))) == {"x", "y"}


def test_ignored_names_are_neither_suggested_nor_dropped():
    old, new = Sketch().linear("fc", 4, 2).linear("aux").done(), model().linear("encoder", 4, 2).linear("fresh").done()
    proposal = propose(old, new, PatternSet([Pattern("aux"), Pattern("fresh")]))
    assert lines(proposal) == ['rename."fc" = "encoder"'] and proposal.closes


def test_nothing_is_taken_from_a_part_of_the_model_that_is_unknown():
    new = model().linear("head").done(unchecked=(Unchecked("body", "its type is not in the crate"),))
    proposal = propose(Sketch().linear("body.fc").done(), new)
    assert not proposal.suggestions and not proposal.rule_set.rules


def test_unknown_sizes_fit_any():
    new = model().linear("encoder", None, 2).done()
    assert origins(propose(Sketch().linear("fc", 4, 2).done(), new)) == {"encoder": "fc"}


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_a_files_header_changes_nothing(seed):
    old = Sketch().encoder_layers(" ".join(f"h.{i}" for i in range(11))).linear("left right")
    new = model().encoder_layers(" ".join(f"blocks.{i}" for i in range(11))).linear("a b").done()
    expected = propose(old.done(order="file"), new).suggestions
    old.tensors = dict(random.Random(seed).sample(list(old.tensors.items()), len(old.tensors)))
    assert propose(old.done(order="file"), new).suggestions == expected


def test_a_crowd_of_equal_layers_is_paired_by_its_words():
    words = ["".join(random.Random(seed).choices("abcdefghij", k=12)) for seed in range(400)]
    old = Sketch().linear(" ".join(f"heads.{word}.dense" for word in words))
    proposal = propose(old.done(), model().linear(" ".join(f"{word}_fc" for word in reversed(words))).done())
    assert origins(proposal) == {f"{word}_fc": f"heads.{word}.dense" for word in words} and not hedged(proposal)


def test_names_with_enum_variants_that_still_match_are_left_alone():
    old, new = (
        Sketch().linear("a.Dense b.Dense").linear("fc", 8, 2),
        model().linear("b.Dense a.Dense").linear("out", 8, 2),
    )
    assert lines(propose(old.done(), new.done(variants=frozenset({"a.Dense", "b.Dense"})))) == ['rename."fc" = "out"']


def test_optimizer_state_is_no_rival_to_the_weight_that_it_shadows():
    old = torch().conv("state_dict.0", 2, 4).add("optimizer.state.0.exp_avg", 4, 2, 3, 3).done()
    proposal = propose(old, model().conv("conv", 2, 4).done())
    assert origins(proposal) == {"conv": "state_dict.0"} and proposal.closes and not hedged(proposal)


def test_a_grown_tensor_does_not_take_the_place_of_one_that_has_its_old_size():
    old, new = Sketch().embedding("a", 4).embedding("b", 3).done(), Sketch().embedding("a", 5).embedding("b", 4).done()
    assert not propose(with_ids(old, IDS[:2]), with_ids(new, IDS[:2])).rule_set.rules
    assert hedged(propose(old, new)) == {"b"}


def test_a_guess_from_a_file_without_order_follows_the_customary_one():
    proposal = propose(torch().linear("k o q v").done(order="file"), model().linear("aa bb cc dd").done())
    assert origins(proposal) == {"aa": "q", "bb": "k", "cc": "v", "dd": "o"} and len(hedged(proposal)) == 4
