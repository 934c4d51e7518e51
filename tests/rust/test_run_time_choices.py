"""Presets that a program looks up by name, and what `inspect` lists of them."""

import pytest

from tests.kit import report, run
from tests.rust.crates import cargo, write
from tests.rust.test_loads import CRITIC, FC, NET, checked, in_a_folder, program, save  # noqa: F401

NAME = "let name = std::env::args().nth(1).unwrap();"
LOOK_UPS = [
    '*std::collections::HashMap::from([("small", 8), ("large", 16)]).get(name.as_str()).unwrap()',
    '[("small", 8), ("large", 16)].iter().find(|row| row.0 == name).unwrap().1',
]
CONFIG = """#[derive(Config, Debug)] pub struct NetConfig { n: usize }
impl NetConfig { pub fn init(&self, d: &Device) -> Net { Net::new(self.n, d) } }
"""


def listed():
    return report("inspect", ".")["models"]


@pytest.mark.parametrize("width", LOOK_UPS)
def test_a_table_of_presets_is_a_choice(tmp_path, width):
    program(f'{NAME} let n = {width}; Net::new(n, &d).load_file("m");')
    assert [model["parameters"] for model in listed()] == [40, 80]
    assert checked(save(tmp_path, "m.bpk", FC))["applied"] == list(FC)
    assert checked(save(tmp_path, "m.bpk", {"fc.weight": [4, 9], "fc.bias": [9]}), exits=1)["mismatched"]


@pytest.mark.parametrize("width", LOOK_UPS)
def test_a_name_that_is_only_not_understood_picks_no_preset(tmp_path, width):
    program(f'let name: String = other::name(); let n = {width}; Net::new(n, &d).load_file("m");')
    assert report("inspect", ".")["tensors"]["fc.bias"]["shape"] == [None]


def test_each_file_that_a_choice_names_is_listed():
    pick = f'{NAME} let (n, file) = match name.as_str() {{ "s" => (8, "small"), _ => (16, "large") }};'
    program(pick + 'Net::new(n, &d).load_file(format!("{}/{file}", std::env::args().nth(2).unwrap()));')
    said = run("check", exits=1).said
    assert "*/small.bpk" in said and "*/large.bpk" in said


def test_a_model_that_is_only_passed_on_after_loading_keeps_its_callers_sizes():
    items = """#[derive(Module, Debug)] pub struct Pair { net: Net, head: Linear }
    fn convert(n: usize, d: &Device) {
        let pair = Pair { net: Net::new(n, d), head: LinearConfig::new(2, 3).init(d) };
        pair.load_file("m").clone().save_file("out");
    }"""
    program("convert(8, &d);", items)
    assert report("inspect", ".")["tensors"]["net.fc.bias"]["shape"] == [8]


def test_presets_are_listed_though_a_part_has_no_source():
    model = """#[derive(Module, Debug)] pub struct Net { trunk: vision::Trunk, fc: Linear }
    impl Net { fn new(n: usize, d: &Device) -> Self {
        Self { trunk: vision::Trunk::new(d), fc: LinearConfig::new(4, n).init(d) }
    } }"""
    program(f'{NAME} let n = if name == "s" {{ 8 }} else {{ 16 }}; Net::new(n, &d).load_file("m");', model=model)
    assert [model["init"] for model in listed()] == ["Net::new(8, device)", "Net::new(16, device)"]


def test_presets_of_one_name_are_spelt_so_that_init_takes_them():
    files = {"Cargo.toml": cargo(), "src/lib.rs": NET + CONFIG}
    for width in (8, 16):
        preset = f"fn config() -> demo::NetConfig {{ demo::NetConfig::new({width}) }}"
        files[f"examples/w{width}.rs"] = preset + "fn main() {}"
    write(".", files)
    found = [report("inspect", ".", "--init", model["init"]) for model in listed()]
    assert sorted(model["tensors"]["fc.bias"]["shape"] for model in found) == [[8], [16]]


def test_a_list_of_models_has_the_one_that_an_example_loads():
    example = """#[derive(Module, Debug)] struct Probe { out: Linear }
    fn main() { Probe { out: LinearConfig::new(2, 3).init(&Device::default()) }.load_file("m"); }"""
    write(".", {"Cargo.toml": cargo(), "src/lib.rs": NET + CRITIC, "examples/probe.rs": example})
    assert [model["module"] for model in listed()] == ["Net", "Critic", "Probe"]


@pytest.mark.parametrize(
    "size",
    [
        'match KEY.as_str() { "small" => 4, _ => 8 }',
        '*std::collections::HashMap::from([("small", 4), ("large", 8)]).get(KEY.as_str()).unwrap()',
        '[("small", 4), ("large", 8)].iter().find(|row| row.0 == KEY).unwrap().1',
    ],
)
def test_two_fields_of_one_argument_need_not_pick_the_same_preset(tmp_path, size):
    rows, columns = size.replace("KEY", "names.rows"), size.replace("KEY", "names.columns")
    library = f"""{NET} pub struct Names {{ rows: String, columns: String }}
    pub fn load(names: &Names, d: &Device) {{
        Net {{ fc: LinearConfig::new({rows}, {columns}).init(d) }}.load_file("m");
    }}"""
    write(".", {"Cargo.toml": cargo(), "src/lib.rs": library})
    assert checked(save(tmp_path, "m.bpk", FC), "--allow", "unchecked")["mismatched"] == []


@pytest.mark.parametrize("fallback", ["unwrap_or(tiny())", "unwrap_or_else(|| { log(); NetConfig::new(2) })"])
def test_a_fallback_tells_which_config_a_generic_reader_loads(tmp_path, fallback):
    items = (
        CONFIG
        + """fn tiny() -> NetConfig { NetConfig::new(2) }
    fn saved<C: Config>(path: &str) -> Option<C> { C::load(path).ok() }"""
    )
    program(f'let config = saved("c.json").{fallback}; config.init(&d).load_file("m");', items)
    write(".", {"c.json": '{"n": 8}'})
    assert report("inspect", ".")["tensors"]["fc.bias"]["shape"] == [8]


def test_the_file_that_stands_in_for_an_optional_argument_is_checked(tmp_path):
    items = "#[derive(clap::Parser)] struct Args { #[arg(long)] weights: Option<String> }"
    program('Net::new(8, &d).load_file(Args::parse().weights.unwrap_or_else(|| "m".to_string()));', items)
    save(tmp_path, "m.bpk", FC)
    assert [result["applied"] for result in report("check")["results"]] == [list(FC)]
