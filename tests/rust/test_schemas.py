import pytest

from ckpt_tool.burn.configs.catalogue import MINORS
from ckpt_tool.burn.stub import groups, stub_source
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.rust.syntax import Origin, parse
from tests.rust.crates import crate, read, shapes


def layer(folder, of, built, burn="0.22", items="", fit=None):
    source = f"""{items}
    #[derive(Module, Debug)]
    pub struct Net<B: Backend> {{ x: {of} }}
    impl<B: Backend> Net<B> {{
        pub fn new(flag: bool, n: usize, device: &B::Device) -> Self {{ Self {{ x: {built} }} }}
    }}"""
    return read(crate(folder, source, burn=f'"{burn}"'), fit=fit, module="Net")


@pytest.mark.parametrize("minor", MINORS)
def test_the_catalogue_of_each_release_is_valid_syntax(minor):
    burn = BurnVersion(0, minor)
    assert not parse("".join(stub_source(group, burn) for group in groups(burn)), Origin(None)).is_broken


@pytest.mark.parametrize(("burn", "first"), [("0.13", "x.group_norm.gamma"), ("0.14", "x.gamma")])
def test_instance_norm_lost_a_prefix_in_0_14(tmp_path, burn, first):
    assert (
        next(iter(layer(tmp_path, "InstanceNorm<B>", "InstanceNormConfig::new(3).init(device)", burn).tensors)) == first
    )


@pytest.mark.parametrize(
    ("burn", "is_saved"), [("0.21.0-pre.3", True), ("0.21", False), ("0.22", False), ("0.23.0-pre.1", True)]
)
def test_a_feed_forward_layer_saves_its_activation_in_some_releases(tmp_path, burn, is_saved):
    activation = "activation::ActivationConfig::PRelu(PReluConfig::new())"
    built = f"transformer::PositionWiseFeedForwardConfig::new(2, 3).with_activation({activation}).init(device)"
    model = layer(tmp_path, "transformer::PositionWiseFeedForward<B>", built, f"={burn}")
    assert ("x.activation.PRelu.alpha" in model.tensors) == is_saved


@pytest.mark.parametrize(("burn", "has_gate"), [("0.21", True), ("0.22.0-pre.4", True), ("0.22", False)])
def test_a_coupled_lstm_has_no_forget_gate_from_0_22(tmp_path, burn, has_gate):
    model = layer(tmp_path, "Lstm<B>", "LstmConfig::new(2, 3, false).with_input_forget(true).init(device)", f"={burn}")
    assert ("x.forget_gate" in model.modules) == has_gate


@pytest.mark.parametrize(("burn", "strides"), [("0.16", [1, 1]), ("0.22", [3, 3])])
def test_a_pools_default_stride_follows_the_release(tmp_path, burn, strides):
    assert layer(tmp_path, "MaxPool2d", "MaxPool2dConfig::new([3, 3]).init()", burn).settings["x"]["strides"] == strides


@pytest.mark.parametrize(("burn", "sides"), [("0.20", "1, 2"), ("0.21", "1, 2, 1, 2")])
def test_settings_are_spelt_alike_in_every_release(tmp_path, burn, sides):
    built = "Conv2dConfig::new([4, 6], [3, 3]).with_stride([2, 2]).with_groups(2)"
    built += f".with_padding(PaddingConfig2d::Explicit({sides}))"
    model = layer(tmp_path, "Conv2d<B>", built + ".init(device)", burn)
    assert shapes(model) == {"x.weight": [6, 2, 3, 3], "x.bias": [6]}
    assert model.settings["x"] == {
        "stride": [2, 2],
        "dilation": [1, 1],
        "groups": 2,
        "padding": {"Explicit": [1, 2, 1, 2]},
    }


def test_an_unknown_setting_is_left_out_and_leaves_the_tensors_checked(tmp_path):
    model = layer(
        tmp_path, "MultiHeadAttention<B>", "MultiHeadAttentionConfig::new(4, n).with_dropout(rate()).init(device)"
    )
    assert model.unchecked == () and "n_heads" not in model.settings["x"] and "dropout" not in model.settings["x"]


@pytest.mark.parametrize(
    ("built", "shape", "settings"),
    [
        ("Row", [2, 3], {"layout": "Row"}),
        ("Col", [3, 2], {"layout": "Col"}),
        ("Row; if flag { layout = LinearLayout::Col; }", [None, None], None),
    ],
)
def test_a_linears_layout_decides_its_stored_shape(tmp_path, built, shape, settings):
    code = f"{{ let mut layout = LinearLayout::{built}; LinearConfig::new(2, 3).with_layout(layout).init(device) }}"
    model = layer(tmp_path, "Linear<B>", code)
    assert (shapes(model)["x.weight"], model.settings.get("x")) == (shape, settings)


def test_only_parameters_are_saved_and_own_constants_are_settings(tmp_path):
    items = """#[derive(Module, Debug)] pub struct Own<B: Backend> {
        table: Tensor<B, 2>, #[module(skip)] spare: Linear<B>, old: Ignored<Linear<B>>, name: String, scale: f32,
        r#type: RunningState<Tensor<B, 1>>, device: PhantomData<B> }"""
    built = """Own { table: t(), spare: t(), old: t(), name: t(), scale: 0.1,
        r#type: RunningState::new(Tensor::ones([2], device)), device: t() }"""
    model = layer(tmp_path, "Own<B>", built, items="use std::marker::PhantomData;" + items)
    assert (shapes(model), model.unchecked, model.settings) == ({"x.r#type": [2]}, (), {"x": {"scale": 0.1}})


def test_a_tensor_points_at_the_users_field_and_names_its_layer(tmp_path):
    tensor = layer(tmp_path, "SwiGlu<B>", "SwiGluConfig::new(2, 3).init(device)").tensors["x.linear_inner.weight"]
    assert (tensor.layer, tensor.place.line) == ("Linear", 4)


def test_a_const_generic_is_inferred_from_the_field_that_it_ends_up_in(tmp_path):
    items = """#[derive(Module, Debug)] pub struct Bank<B: Backend, const N: usize> { p: Param<Tensor<B, 1>> }
    fn bank<B: Backend, const N: usize>(d: &B::Device) -> Bank<B, N> {
        Bank { p: Initializer::Ones.init([N * 2], d) }
    }"""
    assert shapes(layer(tmp_path, "Bank<B, 3>", "{ let made = bank(device); made }", items=items)) == {"x.p": [6]}


def test_an_open_length_is_taken_from_the_checkpoint_and_its_items_are_still_checked(tmp_path):
    built = "{ let mut all = vec![]; for _ in 0..n { all.push(RmsNormConfig::new(4).init(device)); } all }"
    model = layer(tmp_path, "Vec<RmsNorm<B>>", built, fit={"x.0.gamma": [9], "x.2.gamma": [4], "x.99999999.gamma": [4]})
    assert shapes(model) == {f"x.{n}.gamma": [4] for n in range(3)}
    assert [(each.path, each.assumed) for each in model.unchecked] == [("x", True)]


def test_an_open_list_that_was_renamed_takes_the_length_of_the_list_that_nothing_claims(tmp_path):
    built = "(0..n).map(|_| LinearConfig::new(2, 3).with_bias(flag).init(device)).collect()"
    model = layer(tmp_path, "Vec<Linear<B>>", built, fit={f"old.{n}.dense.weight": [2, 3] for n in range(2)})
    assert list(model.tensors) == [f"x.{n}.{name}" for n in range(2) for name in ("weight", "bias")]
    assert "like the checkpoint's `old`" in model.unchecked[0].reason
    assert layer(tmp_path, "Vec<Linear<B>>", built, fit={"old.weight": [2, 3]}).tensors == {}


@pytest.mark.parametrize(("saved", "names"), [("x.gamma", 1), ("x.beta", 2), ("x.bias", 2)])
def test_an_open_option_is_taken_from_the_checkpoint(tmp_path, saved, names):
    model = layer(tmp_path, "LayerNorm<B>", "LayerNormConfig::new(4).with_bias(flag).init(device)", fit={saved: [4]})
    assert (len(model.tensors), [each.path for each in model.unchecked]) == (names, ["x.beta"])


def test_an_open_variant_is_taken_from_the_checkpoint(tmp_path):
    built = "if flag { NormalizationConfig::Rms(RmsNormConfig::new(0)) } else { LayerNormConfig::new(0).into() }"
    built = f"{{ let config: NormalizationConfig = {built}; config.with_num_features(4).init(device) }}"
    model = layer(tmp_path, "Normalization<B>", built, fit={"x.Rms.gamma": [4]})
    assert (shapes(model), model.variants, len(model.unchecked)) == ({"x.Rms.gamma": [4]}, {"x.Rms"}, 1)
    assert not layer(tmp_path, "Normalization<B>", built).unchecked[0].assumed


@pytest.mark.parametrize(
    ("of", "items"),
    [
        ("other::Block<B>", ""),
        ("burn::nn::FromTheFuture<B>", ""),
        ("ByHand<B>", "struct ByHand<B: Backend> { fc: Linear<B> } impl<B: Backend> Module<B> for ByHand<B> {}"),
        ("MadeByMacro<B>", "make!(MadeByMacro);"),
    ],
)
def test_a_part_that_cannot_be_read_is_a_hole(tmp_path, of, items):
    model = layer(tmp_path, of, "make(device)", items=items)
    assert (model.tensors, [(each.path, each.assumed) for each in model.unchecked]) == ({}, [("x", False)])


def test_a_type_that_contains_itself_ends(tmp_path):
    items = "#[derive(Module, Debug)] struct Tree<B: Backend> { norm: RmsNorm<B>, below: Vec<Tree<B>> }"
    assert "contains itself" in layer(tmp_path, "Tree<B>", "grow(n)", items=items).unchecked[-1].reason


@pytest.mark.parametrize(("burn", "name"), [("0.19", "x.gamma"), ("0.20", "x.1.gamma")])
def test_the_stores_of_0_19_do_not_number_a_tuples_items(tmp_path, burn, name):
    model = layer(tmp_path, "(Relu, RmsNorm<B>)", "(Relu, RmsNormConfig::new(4).init(device))", burn, fit={"y": [1]})
    assert list(model.tensors) == [name]


def test_a_model_too_large_to_list_is_an_error(tmp_path):
    with pytest.raises(CkptError, match="parts"):
        layer(tmp_path, "Vec<RmsNorm<B>>", "vec![RmsNormConfig::new(4).init(device); 1_000_000_000]")


def test_a_program_that_sets_its_devices_dtype_accepts_any_width(tmp_path):
    items = "fn main() { device.configure(DeviceConfig::default().float_dtype(DType::F16)); }"
    model = layer(tmp_path, "RmsNorm<B>", "RmsNormConfig::new(4).init(device)", items=items)
    assert not model.tensors["x.gamma"].dtype.known and "dtypes" in model.notes[-1]
