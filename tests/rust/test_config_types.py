from ckpt_tool.burn.configs.catalogue import burn_types
from ckpt_tool.rust.configs import config_types
from ckpt_tool.serde import types
from tests.rust.crates import crate

SOURCE = """
const BASE: usize = 8;
#[derive(Config, Debug)]
pub struct Head {
    #[serde(rename = "dropped_by_the_derive")] d_model: usize,
    #[config(default = "BASE * 2")] width: usize,
    #[config(default = 0.1)] rate: f32,
    #[config(default = "Mode::Wide { by: 2 }")] mode: Mode,
    #[config(default = "other::seed()")] seed: u64,
    label: Option<String>,
    optimizer: burn::optim::AdamConfig,
}
#[derive(Config, Debug)]
pub enum Mode { Plain, Pair(u8, u8), Wide { by: usize } }
#[derive(serde::Deserialize)]
struct Width(usize);
#[derive(serde::Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
struct Foreign {
    #[serde(alias = "n")] hidden_size: Width,
    #[serde(default = "base")] layers: usize,
    #[serde(skip)] cache: Vec<u8>,
    #[serde(with = "custom")] when: u64,
    next: Option<Box<Foreign>>,
}
fn base() -> usize { BASE }
"""


def described(folder):
    found = config_types(crate(folder, SOURCE))
    return {each.name: each for each in found.types}, found.release and found.release.version


def test_a_configs_defaults_are_evaluated_or_left_as_text(tmp_path):
    found, burn = described(tmp_path)
    head = found["Head"]
    assert [field.default for field in head.fields[1:5]] == [
        types.Known(16),
        types.Known(0.1),
        types.Known({"Wide": {"by": 2}}),
        types.Unevaluated("other::seed()"),
    ]
    assert head.fields[0].key == "d_model"
    assert head.field("optimizer").type is burn_types(burn)["AdamConfig"]
    assert found["Mode"].variant("Pair").payload == types.Tuple((types.Int("u8"),) * 2)


def test_serde_attributes_count_on_a_plain_struct(tmp_path):
    foreign = described(tmp_path)[0]["Foreign"]
    size, layers, when, following = foreign.fields
    assert (size.key, size.aliases, size.type) == ("hidden-size", ("n",), types.Int())
    assert (layers.may_be_absent, layers.default) == (True, types.Known(8))
    assert isinstance(when.type, types.Unknown) and following.type.item is foreign and foreign.denies_unknown
