import pytest

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.finding import Place
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.weights.findings.settings import silent_changes


def model(layer, weight=(4, 4, 3, 3), writer="0.22.1", **settings):
    tensors = {"a.weight": Tensor(shape=weight, dtype=DType.F32)} if weight else {}
    return Checkpoint("m", "rust", tensors, writer=writer, modules={"a": layer}, settings={"a": settings})


def codes(trained, now, **options):
    return [(each.code, each.level) for each in silent_changes(trained, now, **options)[0]]


CHANGED = [("silent-change", "error")]


def test_a_changed_stride_names_the_layer_both_values_and_the_field():
    now = model("Conv2d", stride=[1, 1])._replace(places={"a": Place("src/lib.rs", 7)})
    (found,), compared = silent_changes(model("Conv2d", stride=[2, 2]), now)
    assert (found.code, found.names, found.line, compared) == ("silent-change", ("a",), 7, 1)
    assert "stride [2, 2]" in found.message and "has [1, 1]" in found.message


def test_one_change_in_many_layers_is_one_finding():
    def stack(heads):
        return Checkpoint("m", "rust", {}, settings={f"layers.{i}.mha": {"n_heads": heads} for i in range(12)})

    (found,), compared = silent_changes(stack(4), stack(8))
    assert len(found.names) == compared == 12


@pytest.mark.parametrize("name", ["dropout", "initializer", "momentum", "drop_path_rate", "init_std", "max_seq_len"])
def test_what_shapes_only_training_or_capacity_is_no_change(name):
    assert codes(model("Block", **{name: 0.1}), model("Block", **{name: 0.2})) == []


@pytest.mark.parametrize(
    ("was", "now", "is_changed"),
    [
        ({"Explicit": [1, 2]}, {"Explicit": [1, 2, 1, 2]}, False),
        ({"Explicit": [1, 2]}, {"Explicit": [1, 1, 2, 2]}, True),
        ("Valid", {"Explicit": [0, 0, 0, 0]}, False),
        ("Same", {"Explicit": [1, 1, 1, 1]}, False),
        ("Same", {"Explicit": [2, 2, 2, 2]}, True),
        ("Same", "Valid", True),
    ],
)
def test_padding_is_compared_by_what_it_does(was, now, is_changed):
    assert codes(model("Conv2d", padding=was), model("Conv2d", padding=now)) == CHANGED * is_changed


def test_epsilon_is_compared_beyond_f32_rounding_only():
    assert codes(model("LayerNorm", epsilon=1e-5), model("LayerNorm", epsilon=9.999999747378752e-06)) == []
    assert codes(model("LayerNorm", epsilon=1e-12), model("LayerNorm", epsilon=1e-11)) == CHANGED


def test_a_square_layers_layout_counts_unless_a_rule_transposes_it():
    row, col = (model("Linear", (4, 4), layout=layout) for layout in ("Row", "Col"))
    assert codes(row, col) == CHANGED
    assert codes(row, col, transposed=frozenset({"a.weight"})) == []


def test_a_constant_that_follows_a_resized_tensor_is_no_silent_change():
    assert codes(model("Head", (8, 10), classes=10), model("Head", (8, 12), classes=12)) == []
    assert codes(model("Head", (8, 12), heads=10), model("Head", (8, 12), heads=12)) == CHANGED


def test_another_of_burns_layers_is_a_change_and_a_renamed_struct_is_not():
    assert codes(model("Relu", None), model("Gelu", None)) == CHANGED
    assert codes(model("Block"), model("BlockV2")) == []


def test_another_variant_without_tensors_is_a_change():
    relu, gelu = (Checkpoint("m", "rust", {}, variants=frozenset({f"act.{name}"})) for name in ("Relu", "Gelu"))
    assert codes(relu, gelu) == CHANGED


def test_a_setting_that_the_old_release_lacked_is_compared_with_what_it_did():
    old = model("MaxPool2d", None, "0.19.1", strides=[2, 2])
    assert codes(old, model("MaxPool2d", None, strides=[2, 2], ceil_mode=False)) == []
    assert codes(old, model("MaxPool2d", None, strides=[2, 2], ceil_mode=True)) == CHANGED


def test_layers_that_burn_itself_changed_are_reported_across_that_release_only():
    strided = {"padding": "Same", "stride": [2, 2]}
    assert codes(model("Conv2d", writer="0.20.1", **strided), model("Conv2d", **strided)) == CHANGED
    assert codes(model("Conv2d", writer="0.21.0", **strided), model("Conv2d", **strided)) == []
    assert codes(model("Conv2d", writer="0.20.1", padding="Same"), model("Conv2d", padding="Same")) == []
    assert codes(model("Gru", writer="0.16.1"), model("Gru", reset_after=False)) == CHANGED


@pytest.mark.parametrize(("dilation", "expected"), [([1, 2], CHANGED), ([1, 1], [])])
def test_a_dilated_max_pool_pads_more_from_0_23(dilation, expected):
    settings = {"padding": "Same", "dilation": dilation}
    old, new = model("MaxPool2d", writer="0.22.1", **settings), model("MaxPool2d", writer="0.23.0-pre.1", **settings)
    assert codes(old, new) == expected


def test_a_setting_that_the_source_leaves_open_is_unchecked():
    findings, compared = silent_changes(model("Conv2d", stride=[2, 2]), model("Conv2d"))
    assert ([(each.code, each.names) for each in findings], compared) == ([("unchecked", ("a.stride",))], 0)


def test_wrapping_an_activation_in_burns_enum_is_no_change():
    def wrapped(variant):
        return model("Activation", None)._replace(variants=frozenset({f"a.{variant}"}))

    assert codes(model("Relu", None), wrapped("Relu")) == []
    assert codes(model("Relu", None), wrapped("Gelu")) == CHANGED


def test_a_setting_that_a_layer_hands_down_is_told_once_for_the_outer_layer():
    def encoder(eps):
        settings = {"enc": {"layer_norm_eps": eps}, "enc.norm_1": {"epsilon": eps}}
        return Checkpoint("m", "rust", {}, settings=settings)

    (found,), _ = silent_changes(encoder(1e-5), encoder(1e-12))
    assert found.message.startswith("enc was trained with layer_norm_eps 0.00001")


def test_a_variant_that_a_rule_renamed_is_no_change():
    old, new = (
        model("Size", None, variant=name)._replace(variants=frozenset({"a.Tiny"})) for name in ("Small", "Tiny")
    )
    assert codes(old, new) == []


@pytest.mark.parametrize(("variant", "expected"), [("Sigmoid", []), ("Relu", CHANGED)])
def test_an_activation_that_became_a_layer_of_its_own_is_still_compared(variant, expected):
    old, new = model("Lstm", writer="0.19.1", gate_activation="Sigmoid"), model("Lstm")
    new = new._replace(settings={"a": {}, "a.gate_activation": {"variant": variant}})
    assert codes(old, new) == codes(new, old) == expected
