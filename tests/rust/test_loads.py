"""`check` judges a file under the loading call that the program has for it."""

import numpy as np
import pytest

from tests.kit import codes, report, run, write_bpk, write_manifest
from tests.recorded import files
from tests.rust.crates import cargo, write

NET = """
use burn_store::*;
#[derive(Module, Debug)] pub struct Net { fc: Linear }
impl Net {
    pub fn new(n: usize, d: &Device) -> Self { Self { fc: LinearConfig::new(4, n).init(d) } }
}
"""
CRITIC = """
#[derive(Module, Debug)] pub struct Critic { value: Linear }
impl Critic { pub fn new(d: &Device) -> Self { Self { value: LinearConfig::new(4, 1).init(d) } } }
"""
FC = {"fc.weight": [4, 8], "fc.bias": [8]}
VALUE = {"value.weight": [4, 1], "value.bias": [1]}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def program(main, items="", burn='"0.22"', model=NET):
    code = f"{model}{items}\nfn main() {{ let d = Device::default();\n{main} }}"
    write(".", {"Cargo.toml": cargo(burn=burn), "src/main.rs": code})


def save(folder, name, shapes):
    tensors = {key: files.zeros("F32", shape) for key, shape in shapes.items()}
    if name.endswith(".safetensors"):
        files.write_safetensors(folder / name, tensors, {})
    elif name.endswith(".pt"):
        files.write_pytorch(folder / name, tensors)
    else:
        write_bpk(folder / name, {key: np.zeros(shape, "f4") for key, shape in shapes.items()})
    return name


def checked(file, *flags, exits=0):
    return report("check", file, "--against", ".", *flags, exits=exits)["results"][0]


def with_store(options, items=""):
    program(f'Net::new(8, &d).load_from(&mut SafetensorsStore::from_file("m.safetensors"){options}).unwrap();', items)


REMAPPED = '.with_from_adapter(PyTorchToBurnAdapter).with_key_remapping("^proj", "fc")'
PROJ = {"proj.weight": [8, 4], "proj.bias": [8]}


def test_the_load_is_named_and_loader_overrides_it(tmp_path):
    with_store(REMAPPED)
    file = save(tmp_path, "m.safetensors", PROJ)
    assert checked(file)["loaded_at"] == {"file": "src/main.rs", "line": 10}
    overridden = checked(file, "--loader", "store", exits=1)
    assert (overridden["loaded_at"], overridden["missing"]) == (None, list(FC))


def test_diff_compares_as_they_are_and_says_that_the_load_bridges_them(tmp_path):
    with_store(REMAPPED)
    result = report("diff", save(tmp_path, "m.safetensors", PROJ), ".", exits=1)
    assert result["missing"] == list(FC) and "src/main.rs:10, already bridges" in " ".join(result["notes"])


def test_remap_is_judged_by_the_load_that_will_take_the_new_file(tmp_path):
    with_store(REMAPPED)
    file = save(tmp_path, "old.bpk", FC)
    assert report("remap", file, "--against", ".", "-o", "new.bpk")["against"]["loaded_at"] is None
    refused = report("remap", file, "--against", ".", "-o", "m.safetensors", exits=1)
    assert "shape-mismatch" in codes(refused) and not (tmp_path / "m.safetensors").exists()


def test_a_default_loader_is_called_one(tmp_path):
    with_store("")
    said = run("check", save(tmp_path, "m.bpk", FC), "--against", ".").said
    assert "assuming load_file" in said and "No load of the program opens burnpack files" in said


@pytest.mark.parametrize(
    ("options", "items"),
    [
        (".with_from_adapter(Mine)", "struct Mine; impl ModuleAdapter for Mine {}"),
        (".with_from_adapter(PyTorchToBurnAdapter.chain(other::Adapter))", ""),
        (".remap(other::remapper())", ""),
        ('.with_key_remapping(other::pattern(), "fc")', ""),
        ('.with_key_remapping("(", "fc")', ""),
        ('.with_predicate(|_, types| types.ends_with("Linear"))', ""),
        (".allow_partial(other::flag())", ""),
        (".from_a_later_release(true)", ""),
    ],
)
def test_an_option_that_cannot_be_worked_out_is_unchecked(tmp_path, options, items):
    with_store(options, items)
    assert set(codes(checked(save(tmp_path, "m.safetensors", FC), exits=1))) == {"unchecked"}


def test_a_store_inside_a_macro_that_is_not_expanded_is_unchecked(tmp_path):
    program('other::attempt! { Net::new(8, &d).load_from(&mut SafetensorsStore::from_file("m").remap(table())) };')
    assert set(codes(checked(save(tmp_path, "m.safetensors", PROJ), exits=1))) == {"unchecked"}


def test_a_lenient_load_passes_with_a_warning_unless_it_loads_nothing(tmp_path):
    with_store(".allow_partial(true)")
    (warning,) = checked(save(tmp_path, "m.safetensors", {"fc.bias": [8]}))["findings"]
    assert (warning["level"], warning["names"]) == ("warning", ["fc.weight"])
    checked("m.safetensors", "--strict", exits=1)
    checked(save(tmp_path, "m.safetensors", PROJ), exits=1)


def test_two_keys_that_the_load_makes_one_collide(tmp_path):
    with_store('.with_key_remapping("^ema.", "")')
    assert codes(checked(save(tmp_path, "m.safetensors", FC | {"ema.fc.bias": [8]}), exits=1)) == ["key-collision"]


def test_a_load_that_names_the_file_but_reads_another_format_fails(tmp_path):
    program('Net::new(8, &d).load_from(&mut SafetensorsStore::from_file("m.bpk")).unwrap();')
    assert codes(checked(save(tmp_path, "m.bpk", FC), exits=1)) == ["unreadable-by-burn"]


@pytest.mark.parametrize("burn", ['"0.16"', '"0.20"'])
def test_load_args_remap_keys(tmp_path, burn):
    model = (
        NET.replace("Net {", "Net<B: Backend> {").replace("impl", "impl<B: Backend>").replace("Linear }", "Linear<B> }")
    )
    model = model.replace("Net<B: Backend> {\n", "Net<B> {\n") + "use burn_import::pytorch::*;"
    load = """let args = LoadArgs::new("m.pt".into()).with_key_remap("proj", "fc");
    let record = PyTorchFileRecorder::<FullPrecisionSettings>::default().load(args, &d).unwrap();
    Net::new(8, &d).load_record(record);"""
    program(load, burn=burn, model=model)
    assert checked(save(tmp_path, "m.pt", PROJ))["applied"] == list(FC)


def test_each_file_is_held_against_the_model_that_it_is_loaded_into(tmp_path):
    program('Net::new(8, &d).load_file("net"); Critic::new(&d).load_file("critic");', CRITIC)
    checked(save(tmp_path, "critic.bpk", VALUE))
    assert checked(save(tmp_path, "net.bpk", VALUE), exits=1)["missing"] == list(FC)
    checked(save(tmp_path, "unnamed.bpk", VALUE))


@pytest.mark.parametrize(
    "main",
    [
        'Net::new(8, &d).fc.load_file("m");',
        'LinearConfig::new(4, 8).init(&d).load_file("m");',
        'restore(LinearConfig::new(4, 8).init(&d), "m");',
        'let mut net = Net::new(8, &d); BurnpackStore::from_static(include_bytes!("../m.bpk")).apply_to(&mut net.fc);',
    ],
)
def test_the_model_may_be_a_part_or_a_bare_layer(tmp_path, main):
    program(
        main, "fn restore<M: Module>(model: M, path: &str) -> M { model.load_file(path) }" if "restore" in main else ""
    )
    checked(save(tmp_path, "m.bpk", {"weight": [4, 8], "bias": [8]}))
    checked(save(tmp_path, "m.bpk", {"weight": [4, 9], "bias": [9]}), exits=1)


def test_a_module_that_is_only_trained_still_takes_its_own_checkpoint(tmp_path):
    program('Net::new(8, &d).load_file("net"); Critic::new(&d).save_file("critic");', CRITIC)
    assert checked(save(tmp_path, "critic.bpk", VALUE))["loaded_at"] is None


@pytest.mark.parametrize("main", ['Net::new(8, &d).load_file("net");', "Net::new(8, &d);"])
def test_a_module_that_nothing_builds_does_not_compete(tmp_path, main):
    program(main, CRITIC)
    assert list(report("inspect", ".")["tensors"]) == list(FC)
    checked(save(tmp_path, "other.bpk", VALUE), exits=1)


def test_an_optimizers_record_is_not_a_load_of_the_model(tmp_path):
    program('let record = CompactRecorder::new().load("optim".into(), &d).unwrap();'
            "burn::optim::AdamConfig::new().init().load_record(record);", burn='"0.21"')  # fmt: skip
    assert "no call that loads weights" in run("check", exits=2).said


TWO = """
#[derive(Module, Debug)] pub struct Net { a: Embedding, b: Embedding }
fn table(n: usize, d: &Device) -> Embedding { EmbeddingConfig::new(n, 2).init(d) }
impl Net { pub fn new(a: usize, b: usize, d: &Device) -> Self { Self { a: table(a, d), b: table(b, d) } } }
#[derive(Clone, Copy, clap::ValueEnum)] enum Size { Small, Large }
#[derive(clap::Parser)] struct Args { size: Size, name: String, large: bool }
"""
CHOICES = [
    "let a = match args.size { Size::Small => 3, Size::Large => 5 };"
    "let b = match args.size { Size::Small => 4, Size::Large => 6 };",
    'let (a, b) = match args.name.as_str() { "s" => (3, 4), "l" => (5, 6), _ => panic!() };',
    'let (a, b) = if args.name == "s" { (3, 4) } else if args.name == "l" { (5, 6) } else { return };',
    "let a = if args.large { 5 } else { 3 }; let b = if args.large { 6 } else { 4 };",
]


def two(folder, a, b):
    return save(folder, "m.bpk", {"a.weight": [a, 2], "b.weight": [b, 2]})


@pytest.mark.parametrize("choice", CHOICES)
def test_a_file_passes_if_it_fits_one_preset_but_not_a_mix_of_two(tmp_path, choice):
    program(f'let args = Args::parse(); {choice} Net::new(a, b, &d).load_file("m");', model=TWO)
    checked(two(tmp_path, 3, 4))
    assert " where `args." in checked(two(tmp_path, 5, 6))["notes"][0]
    assert codes(checked(two(tmp_path, 3, 6), exits=1)) == ["shape-mismatch"]


@pytest.mark.parametrize("condition", ["other::is_large()", 'Settings::load("s.json").unwrap().large'])
def test_a_condition_that_has_one_unknown_answer_is_no_preset(tmp_path, condition):
    settings = "#[derive(Config)] struct Settings { large: bool }"
    program(f'Net::new(if {condition} {{ 5 }} else {{ 3 }}, 4, &d).load_file("m");', settings, model=TWO)
    assert codes(checked(two(tmp_path, 3, 4), exits=1)) == ["unchecked"]


def test_inspect_lists_presets_and_each_init_works():
    program(f'let args = Args::parse(); {CHOICES[0]} Net::new(a, b, &d).load_file("m");', model=TWO)
    result = report("inspect", ".")
    listed = [(model["module"], model["init"], model["tensors"], model["parameters"]) for model in result["models"]]
    assert listed == [("Net", "Net::new(3, 4, device)", 2, 14), ("Net", "Net::new(5, 6, device)", 2, 22)]
    assert report("inspect", ".", "--init", listed[1][1])["tensors"]["b.weight"]["shape"] == [6, 2]


def test_an_open_number_is_solved_stays_unchecked_and_must_be_the_same_everywhere(tmp_path):
    model = TWO.replace("table(b, d)", "table(3 * a + b, d)")
    program('Net::new(other::size(), 1, &d).load_file("m");', model=model)
    (found,) = checked(two(tmp_path, 5, 16), exits=1)["findings"]
    assert found["code"] == "unchecked" and "--init 'Net::new(5, 1, device)'" in found["hint"]
    (mismatch,) = checked(two(tmp_path, 5, 19), "--allow", "unchecked", exits=1)["mismatched"]
    assert (mismatch["name"], mismatch["expected"]) == ("b.weight", [16, 2])


def test_a_small_helper_does_not_outrank_a_network_under_other_names(tmp_path):
    helper = "#[derive(Module, Debug)] pub struct Mean { mean: Embedding }"
    helper += "impl Mean { fn new(d: &Device) -> Self { Self { mean: EmbeddingConfig::new(7, 2).init(d) } } }"
    stack = "#[derive(Module, Debug)] pub struct Stack { layers: Vec<Embedding> }"
    write(".", {"lib.rs": helper + stack})
    saved = write_manifest(tmp_path / "m.json", {f"blocks.{n}.table": [7, 2] for n in range(6)})
    assert "taken to be Stack" in run("diff", saved, "lib.rs", exits=1).said


BY_HAND = """let bytes = std::fs::read("m.safetensors").unwrap();
let file = safetensors::SafeTensors::deserialize(&bytes).unwrap();
let mut net = Net::new(8, &d);
net.fc.weight = Param::from_tensor(Tensor::<2>::from_data(data(&file, "proj.weight"), &d).transpose());
net.to_device(&d);"""


def test_a_loader_written_by_hand_keeps_the_shapes_and_misses_nothing(tmp_path):
    program(BY_HAND)
    assert {name: tensor["shape"] for name, tensor in report("inspect", ".")["tensors"].items()} == FC
    assert codes(checked(save(tmp_path, "m.safetensors", PROJ), exits=1)) == ["unchecked"]


def test_a_load_that_is_tried_when_another_fails_counts(tmp_path):
    program('Net::new(16, &d).try_load_file("m").unwrap_or_else(|_| Net::new(8, &d).load_file("m"));')
    checked(save(tmp_path, "m.bpk", FC))


@pytest.mark.parametrize(
    "remapper",
    [
        'let mut r = KeyRemapper::new(); r.patterns.push((regex::Regex::new("proj").unwrap(), "fc".into())); r',
        'KeyRemapper::from_pattern_iter(["weight", "bias"].map(|p| (format!("proj.{p}"), format!("fc.{p}")))).unwrap()',
    ],
)
def test_a_remapper_may_be_computed(tmp_path, remapper):
    with_store(f".with_from_adapter(PyTorchToBurnAdapter).remap({{ {remapper} }})")
    checked(save(tmp_path, "m.safetensors", PROJ))


def test_a_load_that_comes_after_much_work_is_still_found(tmp_path):
    work = "let mut sum = 0; for a in 0..60 { for b in 0..60 { sum += a * b; } }"
    store = f'SafetensorsStore::from_file("m.safetensors"){REMAPPED}'
    program(f'let mut net = Net::new(8, &d).load_file("first"); {work} net.load_from(&mut {store});')
    checked(save(tmp_path, "m.safetensors", PROJ))


PRESETS = "pub fn small(d: &Device) -> Net { Net::new(4, d) } pub fn large(d: &Device) -> Net { Net::new(8, d) }"


def test_an_examples_load_does_not_hide_a_librarys_other_presets(tmp_path):
    example = 'fn main() { demo::small(&Device::default()).load_file("small"); }'
    write(".", {"Cargo.toml": cargo(), "src/lib.rs": NET + PRESETS, "examples/run.rs": example})
    checked(save(tmp_path, "mine.bpk", FC))
    checked(save(tmp_path, "small.bpk", FC), exits=1)
    assert [model["init"] for model in report("inspect", ".")["models"]] == ["small(device)", "large(device)"]


def test_a_converted_file_under_another_name_still_meets_the_programs_load(tmp_path):
    load = f'let mut net = large(d); net.load_from(&mut SafetensorsStore::from_file("m.safetensors"){REMAPPED}); net'
    write(".", {"Cargo.toml": cargo(), "src/lib.rs": f"{NET}{PRESETS} pub fn load(d: &Device) -> Net {{ {load} }}"})
    assert checked(save(tmp_path, "converted.safetensors", FC), exits=1)["loaded_at"]
