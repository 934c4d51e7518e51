"""Layers that change their size or their form along with their name."""

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import ckpt_tool
from ckpt_tool.suggest.propose import propose
from tests.suggest.sketches import Sketch, hedged, lines, model, origins, torch, transposed


def test_a_grown_vocabulary_under_a_new_name_is_renamed_and_grown_once_confirmed():
    proposal = propose(torch().embedding("wte", 50).done(), model().embedding("tokens", 52).done())
    assert origins(proposal) == {"tokens": "wte"} and hedged(proposal) == {"tokens"} and proposal.closes
    assert {'grow = "tokens.weight"', "size = 52"} <= set(lines(proposal))
    assert all(rule.undecided for rule in proposal.rule_set.rules)


def test_a_head_grows_along_its_outputs_after_its_transpose():
    proposal = propose(torch().linear("fc", 8, 10).done(), model().linear("head", 8, 12).done())
    assert transposed(proposal) == {"head"} and proposal.closes


def test_a_smaller_head_is_named_with_the_way_to_train_it_anew():
    old, new = torch().conv("conv", 3, 8).linear("fc", 8, 1000), model().conv("conv", 3, 8).linear("head", 8, 10)
    proposal = propose(old.done(), new.done())
    assert hedged(proposal) == {"head"} and not proposal.closes
    assert any("where fc has 1,000" in note and "--drop fc --ignore head" in note for note in proposal.notes)


def test_an_id_proves_which_layer_was_resized():
    def with_ids(sketch, ids):
        tensors = {name: sketch.tensors[name]._replace(param_id=2**60 + id_) for name, id_ in ids.items()}
        return sketch.done()._replace(tensors=tensors)

    old = with_ids(Sketch().embedding("a", 4).embedding("b", 5), {"a.weight": 1, "b.weight": 2})
    new = with_ids(model().embedding("x", 6).embedding("y", 5), {"x.weight": 2, "y.weight": 1})
    proposal = propose(old, new)
    assert origins(proposal) == {"x": "b", "y": "a"} and proposal.closes
    assert {each.confidence for each in proposal.suggestions.values()} == {"proven"}


@pytest.mark.parametrize(
    "old", [torch().linear("pooler.dense"), torch().linear("style content", 8, 5)], ids=["square", "rivals"]
)
def test_a_new_head_is_not_made_from_whatever_is_left(old):
    assert not propose(old.done(), model().linear("head", 8, 3).done()).suggestions


def test_a_tied_layer_gets_the_bias_that_was_saved_alone():
    old = torch().embedding("word_embeddings", 90).add("vocab_projector.bias", 90)
    proposal = propose(old.done(), model().embedding("tokens", 90).linear("lm_head", 8, 90).done())
    assert proposal.suggestions["lm_head.bias"].sources == ("vocab_projector.bias",) and proposal.closes


def test_a_bare_matrix_fills_a_linear_layer_the_way_that_it_fits():
    old, new = torch().add("visual.proj", 8, 4), torch().linear("visual_projection", 8, 4, bias=False)
    proposal = propose(old.done(), new.done())
    assert transposed(proposal) == {"visual_projection"} and proposal.closes


@pytest.mark.parametrize("outputs", [3, 5])
@pytest.mark.parametrize("to_linear", [True, False])
def test_a_pointwise_convolution_and_a_linear_layer_fill_each_other(tmp_path, outputs, to_linear):
    matrix = np.arange(outputs * 3, dtype=np.float32).reshape(outputs, 3)
    forms = [("pytorch", "Conv2d", matrix[:, :, None, None]), ("burn", "Linear", matrix.T.copy())]
    (convention, _, old), (_, layer, new) = forms if to_linear else forms[::-1]
    source, target, rules, out = (
        str(tmp_path / name) for name in ("a.safetensors", "b.json", "r.toml", "c.safetensors")
    )
    save_file({"old.weight": old}, source)
    tensor = f'{{"shape": {list(new.shape)}, "layer": "{layer}"}}'
    (tmp_path / "b.json").write_text(f'{{"ckpt": 1, "convention": "burn", "tensors": {{"new.weight": {tensor}}}}}')
    ckpt_tool.diff(source, target, save_rules=rules, from_=convention)
    ckpt_tool.remap(source, out, rules=[rules], against=target, from_=convention)
    assert np.array_equal(load_file(out)["new.weight"], new)


@pytest.mark.parametrize(
    ("fused", "pieces"), [("mu_logvar", "mu logvar"), ("logvar_mu", "logvar mu"), ("qk", "query key")]
)
def test_a_fused_layer_is_cut_in_the_order_of_its_name(fused, pieces):
    proposal = propose(
        Sketch().linear(fused, 8, 6).done(), model().linear(" ".join(sorted(pieces.split())), 8, 3).done()
    )
    first, second = pieces.split()
    assert f'into = ["{first}.weight", "{second}.weight"]' in lines(proposal)
    assert proposal.closes and not hedged(proposal)


def test_a_split_that_only_the_size_suggests_is_a_guess():
    proposal = propose(torch().linear("mixer.pack", 8, 24).done(), model().linear("query key value").done())
    assert hedged(proposal) == {"query", "key", "value"} and proposal.closes
