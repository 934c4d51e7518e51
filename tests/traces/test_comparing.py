"""What counts as a divergence, and what does not."""

import numpy as np
import pytest

from tests.kit import codes, report
from tests.traces.sketches import Sketch, compare, random

X = random(0, 2, 5, 8)
FIRST, SECOND = random(1, 8, 12), random(2, 12, 8)
ORDER = np.random.default_rng(3).permutation(12)


def mlp(between=np.tanh, first=FIRST, second=SECOND, names=("fc1", "fc2"), last=lambda y: y):
    def model(sketch, x, *_):
        return last(sketch.linear(names[1], between(sketch.linear(names[0], x, first)), second))

    return model


@pytest.fixture
def agree(tmp_path):
    def check(target, *flags, source=None, inputs=(X,), **options):
        result = compare(tmp_path, source or mlp(), target, *flags, inputs=inputs, exits=0, **options)
        assert result["first_divergence"] is None and result["findings"] == []
        return result

    return check


@pytest.fixture
def differ(tmp_path):
    def check(target, *flags, source=None, inputs=(X,), **options):
        result = compare(tmp_path, source or mlp(), target, *flags, inputs=inputs, exits=1, **options)
        assert codes(result) == ["outputs-differ"]
        found, (finding,) = result["first_divergence"], result["findings"]
        return (found["module"], found["side"], found["cause"]), f"{finding['message']}\n{finding['hint']}"

    return check


def test_modules_pair_by_their_weights_and_not_by_their_names(agree):
    result = agree(mlp(names=("fc2", "fc1")))
    assert result["compared"] == 3 and result["notes"] == []
    assert ("fc2", "fc1") in {(point["module"], point["source_module"]) for point in result["points"]}


def test_reordered_channels_are_no_divergence(agree):
    result = agree(mlp(first=FIRST[:, ORDER], second=SECOND[ORDER]))
    assert [point["layout"] for point in result["points"]].count("reordered") == 2


def test_another_batch_axis_is_no_divergence(agree):
    result = agree(mlp(), target_inputs=[X.swapaxes(0, 1)])
    assert {point["layout"] for point in result["points"]} == {"transposed"}


def test_another_batch_axis_and_reordered_channels_may_come_together_in_half_precision(agree):
    halves = {"first": FIRST[:, ORDER].astype(np.float16), "second": SECOND[ORDER].astype(np.float16)}
    assert agree(mlp(**halves), target_inputs=[X.swapaxes(0, 1).astype(np.float16)])["compared"] == 3


def test_reordered_values_that_the_next_layer_does_not_expect_are_placed_at_its_input(differ):
    assert differ(mlp(lambda h: np.tanh(h)[..., ORDER]))[0] == ("fc2", "input", "order")


def test_a_reordered_result_is_a_divergence(differ):
    assert differ(mlp(last=lambda y: y[..., ::-1]))[0] == ("", "output", "order")


def test_a_split_layer_pairs_with_the_fused_one_however_its_channels_interleave(agree, differ):
    def split(spoil):
        def model(sketch, x):
            hidden = np.empty((2, 5, 12), np.float32)
            for part, name in enumerate("qkv"):
                weight = FIRST[:, part::3]
                hidden[..., part::3] = sketch.layer(name, x, x @ weight * (spoil if name == "k" else 1), weight=weight)
            return sketch.linear("out", np.tanh(hidden), SECOND)

        return model

    assert agree(split(1))["compared"] == 5
    assert agree(mlp(), source=split(1))["compared"] == 3
    assert differ(split(1.01))[0] == ("k", "output", "factor")


@pytest.mark.parametrize(
    ("between", "cause", "words"),
    [
        (lambda h: np.maximum(h, 0), "activation", "PyTorch applies tanh, and Burn ReLU."),
        (lambda h: np.tanh(h) / 8, "factor", "0.125, or 1/8, times"),
        (lambda h: np.tanh(h) + 0.5, "shift", "off by 0.5"),
        (lambda h: np.tanh(h) + h, "residual", "Burn adds the output of fc1 here, and PyTorch does not."),
        (lambda h: np.where(h > 5, np.inf, np.tanh(h)), "non-finite", "In Burn it has NaN or infinite"),
        (lambda h: np.tanh(h)[:, :3], "shape", "[2, 5, 12] in PyTorch, and [2, 3, 12] in Burn"),
        (lambda h: np.sin(h), None, "look at what happens after fc1"),
    ],
)
def test_the_cause_is_named_where_the_numbers_show_it(differ, between, cause, words):
    with np.errstate(all="ignore"):
        found, said = differ(mlp(between))
    assert found == ("fc2", "input", cause) and words in said


def test_a_weight_that_was_not_loaded_is_paired_and_named(differ):
    found, said = differ(mlp(second=random(9, 12, 8), names=("a", "b")))
    assert found == ("b", "output", "weights") and "b.weight" in said


def test_another_branch_that_agrees_does_not_excuse_a_wrong_layer(differ):
    def branches(weight):
        def model(sketch, x):
            left = mlp(lambda h: h, first=weight, names=("left.0", "left.1"))(sketch, x)
            return left + mlp(first=random(7, 8, 12), second=random(8, 12, 8))(sketch, x)

        return model

    assert differ(branches(random(9, 8, 12)), source=branches(FIRST))[0] == ("left.0", "output", "weights")


def test_rules_pair_what_weights_cannot(agree, differ):
    def folded(sketch, x):
        sketch.linear("extra", x, random(8, 8, 12))
        return mlp(lambda h: np.tanh(h / 2), first=2 * FIRST, names=("up", "fc2"))(sketch, x)

    assert agree(folded)["unpaired"] == ["up"]
    assert agree(folded, "--rename", "fc1=up")["unpaired"] == ["extra"]


def test_an_epsilon_is_found_below_the_noise(agree, differ):
    def normed(epsilon, noise):
        def model(sketch, x):
            hidden = sketch.layer("fc", x, x @ FIRST * (1 + noise * random(5, 2, 5, 12)), weight=FIRST)
            gain = random(6, 12)
            output = hidden / np.sqrt((hidden**2).mean(-1, keepdims=True) + epsilon) * gain
            return sketch.layer("norm", hidden, output, weight=gain)

        return model

    agree(normed(1e-5, 1.5e-6), source=normed(1e-5, 0))
    found, said = differ(normed(1e-4, 1.5e-6), source=normed(1e-5, 0))
    assert found == ("norm", "output", "epsilon") and "about 1e-05 in PyTorch, and about 1e-04 in Burn" in said
    agree(normed(1e-4, 1.5e-6), "--rtol", "1e-4", source=normed(1e-5, 0))


def chain(errors):
    def model(sketch, x):
        for number, error in enumerate(errors):
            x = sketch.layer(f"layers.{number}", x, X * (number + 2) * (1 + error), weight=random(number, 3))
        return x

    return model


def test_a_jump_is_a_divergence_where_slow_growth_is_none(agree, differ):
    exact = chain([0] * 4)
    agree(chain([1e-6, 4e-6, 1.5e-5, 5e-5]), source=exact)
    assert differ(chain([0, 0, 8e-6, 8e-6]), source=exact)[0][:2] == ("layers.2", "output")


def test_no_growth_makes_a_large_error_into_noise(differ):
    assert differ(chain([1e-6 * 4**step for step in range(9)]), source=chain([0] * 9))[0][0] == "layers.7"


def test_rtol_overrides_either_way(agree, differ):
    exact = chain([0] * 3)
    agree(chain([0, 1e-3, 1e-3]), "--rtol", "2e-3", source=exact)
    assert differ(chain([1e-6, 4e-6, 1.5e-5]), "--rtol", "1e-5", source=exact)[0][0] == "layers.2"


def test_half_precision_is_judged_by_its_own_rounding(agree, differ):
    halves = {"first": FIRST.astype(np.float16), "second": SECOND.astype(np.float16), "names": ("a", "b")}
    result = agree(mlp(**halves), target_inputs=[X.astype(np.float16)])
    assert result["compared"] == 3 and "computed in F16" in result["notes"][0]
    assert agree(mlp(**halves))["compared"] == 3  # only the weights were cast
    assert differ(mlp(lambda h: np.tanh(h) * 1.05, **halves))[0] == ("b", "input", "factor")


def test_a_module_that_ends_at_another_step_is_no_divergence(agree):
    def with_block(includes_activation):
        def model(sketch, x):
            with sketch.call("block", x) as outputs:
                hidden = sketch.linear("block.fc2", sketch.linear("block.fc1", x, FIRST), SECOND)
                outputs.append(np.tanh(hidden) if includes_activation else hidden)
            return sketch.linear("head", np.tanh(hidden), random(7, 8, 3))

        return model

    assert agree(with_block(True), source=with_block(False))["notes"] == []


def test_a_layer_whose_extra_step_changes_no_result_is_a_note(agree):
    def doubling(sketch, x):
        hidden = sketch.layer("fc1", x, 2 * x @ FIRST, weight=FIRST)
        return sketch.linear("fc2", np.tanh(hidden / 2), SECOND)

    assert "The output of fc1 differs" in agree(doubling)["notes"][0]


def test_padding_by_hand_is_no_divergence(agree):
    def padding(sketch, x):
        hidden = sketch.layer("fc1", np.pad(x, [(0, 0), (2, 0), (0, 0)]), x @ FIRST, weight=FIRST)
        return sketch.linear("fc2", np.tanh(hidden), SECOND)

    assert agree(padding)["notes"] == []


def test_different_inputs_are_called_that(differ):
    found, said = differ(mlp(), target_inputs=[X + 1e-3])
    assert found[:2] == ("", "input") and "were given different inputs" in said
    assert "were given different inputs" in differ(mlp(), target_inputs=[X[:, :3]])[1]


def test_a_second_input_that_differs_is_pointed_out_unless_it_is_the_same_mask_inverted(differ):
    keep = np.array([[1, 1, 0]])
    wrong = mlp(np.sin)
    assert "argument 1 is not the same" in differ(wrong, inputs=[X, keep], target_inputs=[X, keep[:, ::-1]])[1]
    assert "argument" not in differ(wrong, inputs=[X, keep], target_inputs=[X, keep == 0])[1]


def test_a_second_result_counts(differ):
    def two(factor):
        return mlp(last=lambda y: (y, y.sum(-1) * factor))

    assert differ(two(2), source=two(1))[0] == ("", "output", "factor")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (lambda y: y, lambda y: y.mean(1)[:, :3]),
        (lambda y: y, lambda y: y.argmax(-1)),
        (lambda y: y, lambda y: ()),
        (lambda y: (y, y.sum(1)), lambda y: (y, y.sum(2))),
        (lambda y: y * np.nan, lambda y: -y * np.nan),
    ],
    ids=["shape", "kind", "nothing", "second", "nan"],
)
def test_results_that_prove_nothing_are_no_pass(one, other, tmp_path):
    for source, target in ((one, other), (other, one)):
        result = compare(tmp_path, mlp(last=source), mlp(last=target), inputs=[X], exits=1)
        assert (result["first_divergence"], codes(result)) == (None, ["unchecked"])


def test_a_further_result_on_one_side_is_a_note(agree):
    assert "([2, 8])" in agree(mlp(last=lambda y: (y, y.sum(1))))["notes"][0]


def test_a_last_step_that_the_port_lacks_is_not_excused_by_an_inner_module(differ, tmp_path):
    def with_body(last):
        def model(sketch, x):
            with sketch.call("body", x) as outputs:
                outputs.append(mlp(names=("body.fc1", "body.fc2"))(sketch, x))
            return last(outputs[0])

        return model

    assert differ(mlp(), source=with_body(np.tanh))[0] == ("", "output", "activation")
    with_head = with_body(lambda y: y @ random(4, 8, 3))
    assert codes(compare(tmp_path, with_head, mlp(), inputs=[X], exits=1)) == ["unchecked"]


def test_a_result_with_its_axes_mixed_up_is_a_divergence(agree, differ):
    square = {"inputs": [random(0, 8, 8)]}
    assert differ(mlp(last=np.transpose), **square)[0] == ("", "output", "order")
    assert differ(mlp(last=lambda y: y.reshape(2, 8, 5)))[0] == ("", "output", "shape")
    agree(mlp(last=lambda y: y.reshape(10, 8)))
    agree(mlp(last=lambda y: y.swapaxes(1, 2)))


def test_a_mask_fill_does_not_drown_the_rest(agree, differ):
    def masked(factor):
        return mlp(last=lambda y: np.where(X > 1, np.finfo(np.float32).min, y * factor))

    agree(masked(1), source=masked(1))
    assert differ(masked(2), source=masked(1))[0][:2] == ("", "output")


def test_a_model_that_is_called_part_by_part_ends_with_its_last_part(tmp_path):
    def parts(name, seconds):
        sketch = Sketch("burn")
        hidden = sketch.linear("encoder", X, FIRST)
        for second in seconds:
            sketch.linear("decoder", hidden, second)
        return sketch.save(tmp_path / f"{name}.safetensors")

    whole = parts("whole", [SECOND])
    assert "What happens after decoder was not compared" in report("diff", whole, whole)["notes"][0]
    assert codes(report("diff", whole, parts("cut", []), exits=1)) == ["unchecked"]
    assert codes(report("diff", whole, parts("mixed", [SECOND[:, ::-1]]), exits=1)) == ["outputs-differ"]


def test_ignored_modules_are_left_out(agree):
    points = agree(mlp(), "--ignore", "fc1")["points"]
    assert {point["module"] for point in points} == {"", "fc2"}


def test_nothing_compared_is_no_pass(tmp_path):
    files = []
    for seed, name in enumerate(["conv", "linear"]):
        sketch = Sketch("burn")
        sketch.linear(name, X, random(seed, 8, seed + 2))
        files.append(sketch.save(tmp_path / f"{name}.safetensors"))
    result = report("diff", *files, exits=1)
    assert (result["compared"], result["first_divergence"], codes(result)) == (0, None, ["unchecked"])
