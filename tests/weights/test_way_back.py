"""`diff BURN_FILE PYTORCH_FILE`, and the command that it prints."""

import shutil

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from tests.kit import FIXTURES, read_bpk, run, write_bpk
from tests.parity.exports import LAYERS, back_by_diff, to_burn
from tests.parity.families import RECORDED, TINY, port_unedited

RANDOM = np.random.default_rng(0)


def noise(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def assert_same(file, original, atol=0):
    got, wanted = load_file(file), load_file(original)
    assert got.keys() == wanted.keys()
    for name in wanted:
        assert got[name].dtype == wanted[name].dtype
        np.testing.assert_allclose(got[name], wanted[name], rtol=0, atol=atol, err_msg=name)


def ported(family, module, scratch):
    return port_unedited(RECORDED / family, module, scratch), RECORDED / family / "model.safetensors"


def retrained(weights, change):
    arrays = {name: change(array) for name, array in read_bpk(weights)[1].items()}
    return write_bpk(weights.with_name("trained.bpk"), arrays)


def saved_rules(weights, original):
    rules = weights.with_name("saved.toml")
    said = run("diff", weights, original, "--save-rules", rules, exits=1).said
    return rules.read_text(), said


def without_config(original, scratch):
    (scratch / "alone").mkdir()
    return shutil.copy(original, scratch / "alone")


@pytest.mark.parametrize("port", TINY, ids=str)
def test_a_family_comes_back_exactly(port, tmp_path):
    weights, original = ported(*port, tmp_path)
    back = back_by_diff(weights, original)
    assert back.suffix == ".safetensors"
    assert_same(back, original, atol=2**-23 if port.checkpoint == "gemma" else 0)  # 1 + weight was rounded
    assert safe_open(back, "numpy").metadata()["format"] == "pt"


@pytest.mark.parametrize("flags", [(), ("--values",)])
def test_every_layer_of_torch_nn_comes_back_exactly(flags, tmp_path):
    original = LAYERS / "model.safetensors"
    assert_same(back_by_diff(to_burn(original, LAYERS / "layers.rs", tmp_path), original, *flags), original)


def test_a_burn_file_that_does_not_say_so(tmp_path):
    weights, original = ported("llama", "Llama", tmp_path)
    save_file(read_bpk(weights)[1], tmp_path / "unmarked.safetensors")
    assert_same(back_by_diff(tmp_path / "unmarked.safetensors", original), original)


def test_the_report_does_not_say_that_burn_loads_it(tmp_path):
    weights, original = ported("gptj", "GptJ", tmp_path)
    saved_rules(weights, original)
    said = run(
        "remap", weights, "-r", tmp_path / "saved.toml", "--against", original, "-o", tmp_path / "o.safetensors"
    ).said
    assert "PyTorch file's names and shapes" in said
    assert "Burn" not in said


def test_both_rules_files_serve_for_a_second_trip(tmp_path):
    weights, original = ported("llama", "Llama", tmp_path)
    run("remap", back_by_diff(weights, original), "-r", tmp_path / "port.toml", "-o", tmp_path / "again.bpk")
    run("remap", tmp_path / "again.bpk", "-r", tmp_path / "back.toml", "-o", tmp_path / "again.safetensors")
    assert_same(tmp_path / "again.safetensors", original)


@pytest.mark.parametrize(("family", "module"), [("llama", "Llama"), ("gpt2", "Gpt2"), ("bert", "Bert")])
def test_fine_tuned_values_show_the_orders_without_a_config(family, module, tmp_path):
    weights, original = ported(family, module, tmp_path)
    trained = retrained(weights, lambda array: array + 0.005 * noise(*array.shape))
    assert_same(back_by_diff(trained, without_config(original, tmp_path)), original, atol=0.05)


@pytest.mark.parametrize(
    ("family", "module", "doubt"),
    [("llama", "Llama", "rotary order"), ("gemma", "Llama", "how its norms scale"), ("gpt2", "Gpt2", "norm_first")],
)
def test_weights_trained_from_scratch_leave_it_undecided(family, module, doubt, tmp_path):
    weights, original = ported(family, module, tmp_path)
    if family == "gpt2":
        original = without_config(original, tmp_path)
    rules, said = saved_rules(retrained(weights, lambda array: noise(*array.shape)), original)
    assert "undecided = true" in rules
    assert doubt in said
    assert "ckpt remap" not in said


@pytest.mark.parametrize(("family", "module", "swaps"), [("gpt2", "Gpt2", True), ("bert", "Bert", False)])
def test_the_config_shows_the_order_of_norms(family, module, swaps, tmp_path):
    weights, original = ported(family, module, tmp_path)
    rules, _ = saved_rules(retrained(weights, lambda array: noise(*array.shape)), original)
    assert "undecided" not in rules
    assert ("With norm_first" in rules) == swaps


@pytest.mark.parametrize(
    ("family", "module", "cause"), [("qwen2", "Llama", "come apart"), ("whisper", "Whisper", "no place")]
)
def test_a_tied_head_or_a_zero_bias_that_has_been_trained_is_not_dropped(family, module, cause, tmp_path):
    weights, original = ported(family, module, tmp_path)
    rules, said = saved_rules(retrained(weights, lambda array: array + 0.005 * noise(*array.shape)), original)
    assert "undecided = true" in rules
    assert cause in said


def test_a_tied_head_comes_from_the_trained_embedding(tmp_path):
    table = noise(5, 3)
    weights = write_bpk(tmp_path / "model.bpk", {"embed.weight": table})
    back = load_file(back_by_diff(weights, FIXTURES / "torch/tied.pt"))
    np.testing.assert_array_equal(back["head.weight"], table)
    np.testing.assert_array_equal(back["embed.weight"], table)


def test_a_layer_without_a_bias_gets_zeros_and_the_files_dtype(tmp_path):
    original = tmp_path / "torch.safetensors"
    save_file({"fc.weight": noise(3, 2).astype("f2"), "fc.bias": noise(3).astype("f2")}, original)
    weight = noise(2, 3)
    back = load_file(back_by_diff(write_bpk(tmp_path / "model.bpk", {"dense.weight": weight}), original))
    np.testing.assert_array_equal(back["fc.weight"], weight.T.astype("f2"))
    np.testing.assert_array_equal(back["fc.bias"], np.zeros(3))


@pytest.mark.parametrize("is_related", [True, False])
def test_a_square_weight_beside_a_column_layout(is_related, tmp_path):
    arrays = {"head.weight": noise(5, 4), "head.bias": noise(5), "fc.weight": noise(4, 4), "fc.bias": noise(4)}
    original = tmp_path / "torch.safetensors"
    save_file(arrays, original, {"format": "pt"})
    square = arrays["fc.weight"].T if is_related else noise(4, 4)
    weights = write_bpk(tmp_path / "model.bpk", arrays | {"fc.weight": square})
    if is_related:
        assert_same(back_by_diff(weights, original), original)
    else:
        assert "undecided = true" in saved_rules(weights, original)[0]


@pytest.mark.parametrize("classes", [2, 9])
def test_a_head_with_new_classes_is_written_in_pytorchs_layout(classes, tmp_path):
    body = {"conv.weight": noise(5, 3, 2), "conv.bias": noise(5)}
    original = tmp_path / "torch.safetensors"
    save_file(body | {"head.weight": noise(7, 5), "head.bias": noise(7)}, original, {"format": "pt"})
    head = {"head.weight": noise(5, classes), "head.bias": noise(classes)}
    weights = write_bpk(tmp_path / "model.bpk", body | head)
    assert "--ignore it" in saved_rules(weights, original)[1]
    rules, out = tmp_path / "saved.toml", tmp_path / "out.safetensors"
    rules.write_text(rules.read_text().replace("undecided = true", ""))
    run("remap", weights, "-r", rules, "--against", original, "--ignore", "head", "-o", out)
    np.testing.assert_array_equal(load_file(out)["head.weight"], head["head.weight"].T)


def test_weights_in_parts_get_no_rules(tmp_path):
    original = tmp_path / "torch.safetensors"
    save_file({"conv.weight_g": noise(3, 1, 1), "conv.weight_v": noise(3, 2, 4)}, original, {"format": "pt"})
    said = run("diff", write_bpk(tmp_path / "model.bpk", {"conv.weight": noise(3, 2, 4)}), original, exits=1).said
    assert "stores weights in parts" in said
    assert "ckpt remap" not in said
