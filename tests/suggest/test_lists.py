"""Lists whose blocks do not simply keep their order."""

import pytest

from ckpt_tool.suggest.propose import propose
from tests.suggest.sketches import Sketch, hedged, model, origins, torch

WIDTHS = [(16, 16), (16, 16), (16, 8), (8, 4)]


def residual(sketch, name, inputs, outputs):
    return (
        sketch.conv(f"{name}.conv1", inputs, outputs)
        .norm(f"{name}.norm", outputs)
        .conv(f"{name}.conv2", outputs, outputs)
    )


def test_a_list_that_runs_backwards_is_seen_by_its_sizes():
    old, new = torch(), model()
    for i, widths in enumerate(WIDTHS):
        residual(old, f"up.{3 - i}", *widths)
        residual(new, f"blocks.{i}", *widths)
    proposal = propose(old.done(), new.done())
    assert [origins(proposal)[f"blocks.{i}.conv2"] for i in range(4)] == [f"up.{i}.conv2" for i in (3, 2, 1, 0)]
    assert proposal.closes and not hedged(proposal)


def test_one_block_that_moved_does_not_reverse_the_others():
    old, new = torch(), model()
    for i, width in enumerate((8, 8, 4)):
        residual(old, f"layers.{i}", width, width)
        residual(new, f"blocks.{(i + 1) % 3}", width, width)
    assert origins(propose(old.done(), new.done()))["blocks.1.conv1"] == "layers.0.conv1"


def mixed_and_sorted(stage_numbers):
    """One list of all kinds of block, against stages with a list of each kind."""
    old, new, truth, count = torch(), model(), {}, 0
    for stage, width in zip(stage_numbers, (4, 8, 8), strict=True):
        for i in range(2):
            residual(old, f"input.{count}.0", width, width).attention(f"input.{count}.1")
            residual(new, f"down.{stage}.resnets.{i}", width, width).attention(f"down.{stage}.attentions.{i}")
            truth[f"down.{stage}.resnets.{i}.conv2"] = f"input.{count}.0.conv2"
            truth[f"down.{stage}.attentions.{i}.key"] = f"input.{count}.1.key"
            count += 1
        old.conv(f"input.{count}.0.op", width, width)
        new.conv(f"down.{stage}.samplers.0.conv", width, width)
        truth[f"down.{stage}.samplers.0.conv"] = f"input.{count}.0.op"
        count += 1
    return propose(old.done(), new.done()), truth


def test_a_mixed_list_is_dealt_out_to_a_list_of_each_kind():
    proposal, truth = mixed_and_sorted((0, 1, 2))
    assert truth.items() <= origins(proposal).items() and proposal.closes and not hedged(proposal)


def test_a_regrouped_list_is_a_guess_when_its_sizes_come_in_another_order():
    proposal, truth = mixed_and_sorted((2, 1, 0))
    assert truth.keys() <= hedged(proposal)


def test_every_layer_of_a_list_cut_unevenly_is_a_guess():
    old = Sketch().linear("layers.0 layers.1 layers.2 layers.3 layers.4").done()
    new = "content.0 content.1 content.2 style.0 style.1"
    assert hedged(propose(old, model().linear(new).done())) == set(new.split())


def test_numbers_do_not_decide_when_one_layer_has_left_its_list():
    proposal = propose(torch().norm("net.1 net.4 net.7").done(), model().norm("extra norm1 norm2").done())
    assert hedged(proposal) == {"extra", "norm1", "norm2"}


@pytest.mark.parametrize("length", [2, 3])
@pytest.mark.parametrize("to_blocks", [True, False])
def test_parallel_lists_are_zipped_into_blocks_and_back(length, to_blocks):
    pairs = [(f"fcs{n}.{i}", f"units.{i}.fc{n}") for n in (1, 2) for i in range(length)]
    old, new = zip(*(pair if to_blocks else pair[::-1] for pair in pairs), strict=True)
    proposal = propose(Sketch().linear(" ".join(old)).done(), model().linear(" ".join(sorted(new))).done())
    assert origins(proposal) == dict(zip(new, old, strict=True)) and proposal.closes and not hedged(proposal)


def test_numbered_stages_are_not_parallel_lists():
    old = Sketch().linear("layer1.0 layer1.1 layer2.0 layer2.1").done()
    new = model().linear("stages.0.block1 stages.0.block2 stages.1.block1 stages.1.block2").done()
    assert origins(propose(old, new))["stages.0.block2"] == "layer1.1"
