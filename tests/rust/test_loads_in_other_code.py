"""Loads are followed through `async`, helpers and other crates' idioms, and none is made up on the way."""

import pytest

from ckpt_tool.rust.model.survey import Survey
from ckpt_tool.rust.opening import open_session
from tests.kit import report, run
from tests.rust.crates import cargo, write
from tests.rust.test_loads import FC, NET, PROJ, checked, in_a_folder, program, save, with_store  # noqa: F401

LOAD = 'Net::new(8, &d).load_file("m")'
FROM_PYTORCH = ".with_from_adapter(PyTorchToBurnAdapter)"


@pytest.mark.parametrize(
    ("main", "items"),
    [
        (f"tokio::spawn(async move {{ {LOAD}; }});", ""),
        ('let n = runtime().block_on(async { return 7; }); Net::new(n + 1, &d).load_file("m");', ""),
        (
            "spawn_local(async move { get(8, &d).await; });",
            'async fn get(n: usize, d: &Device) { Net::new(n, d).load_file("m"); }',
        ),
        (f"with_stack(move || {LOAD});", "fn with_stack<R>(f: impl FnOnce() -> R) -> R { stacker::grow(1, f) }"),
    ],
)
def test_a_load_in_code_that_runs_later_is_judged(tmp_path, main, items):
    program(main, items)
    save(tmp_path, "m.bpk", FC)
    found = report("check")
    assert (len(found["results"]), found["findings"]) == (1, [])
    assert checked(save(tmp_path, "m.bpk", {"fc.weight": [4, 9], "fc.bias": [9]}), exits=1)["mismatched"]


@pytest.mark.parametrize(
    "remapper",
    [
        '[("^proj", "head"), ("^head", "fc")].iter()'
        ".try_fold(KeyRemapper::new(), |r, (a, b)| r.add_pattern(a, *b)).unwrap()",
        'KeyRemapper { patterns: vec![(regex::Regex::new("^proj").unwrap(), "fc".to_string())] }',
        'KeyRemapper { patterns: [("^proj", "fc")].iter()'
        ".map(|(a, b)| (regex::Regex::new(a).unwrap(), b.to_string())).collect() }",
    ],
)
def test_a_remapper_is_followed_however_it_is_made(tmp_path, remapper):
    with_store(f"{FROM_PYTORCH}.remap({remapper})")
    assert checked(save(tmp_path, "m.safetensors", PROJ))["applied"] == list(FC)


def test_another_crates_error_handling_keeps_the_models_type():
    items = """#[derive(Config, Debug)] struct Saved { n: usize }
    impl Saved { fn init(&self, d: &Device) -> Net { Net::new(self.n, d) } }
    fn run(d: &Device) -> miette::Result<()> {
        Saved::load("c.json").into_diagnostic()?.init(d).load_file("m");
        Ok(())
    }"""
    program("run(&d);", items)
    write(".", {"c.json": '{"n": 8}'})
    assert report("inspect", ".")["tensors"]["fc.bias"]["shape"] == [8]


def test_a_program_that_reads_data_and_touches_no_parameter_has_no_load():
    program(f"{LOAD};", "fn scale(net: &Net) { net.fc.weight.val(); }")
    write(
        ".", {"src/bin/data.rs": 'fn main() { safetensors::SafeTensors::deserialize(&std::fs::read("x").unwrap()); }'}
    )
    said = run("check", exits=1).said
    assert "src/main.rs" in said and "data.rs" not in said


def test_data_that_is_read_first_neither_is_a_load_nor_hides_one():
    read = 'safetensors::SafeTensors::deserialize(&std::fs::read("{}.safetensors").unwrap());'
    library = f"{NET}pub fn by_hand(net: &mut Net) {{ {read.format('weights')} net.fc.weight = todo!(); }}"
    library += "pub fn load(path: &str, d: &Device) -> Net { Net::new(8, d).load_file(path) }"
    main = f'fn main() {{ {read.format("inputs")} app::load("m", &Device::default()); }}'
    write(".", {"Cargo.toml": cargo(name="app"), "src/lib.rs": library, "src/main.rs": main})
    said = run("check", exits=1).said
    assert "m.bpk" in said and "weights.safetensors" in said and "inputs" not in said


def test_a_look_into_the_file_does_not_hide_the_store_that_loads_it(tmp_path):
    items = """fn peek(net: &Net) { net.fc.weight.val(); }
    fn list() -> usize { PytorchReader::new("m.pt").unwrap().len() }
    fn store() -> PytorchStore { PytorchStore::from_file("m.pt").with_key_remapping("^proj", "fc") }"""
    program("let mut net = Net::new(8, &d); list(); net.load_from(&mut store());", items)
    assert checked(save(tmp_path, "m.pt", PROJ))["applied"] == list(FC)


def test_an_absent_embedded_file_is_named_from_the_project():
    program('Net::new(8, &d).load_from(&mut BurnpackStore::from_static(include_bytes!("../m.bpk")));')
    assert "this loads m.bpk, which is not there" in str(report("check", exits=1)["findings"])


def test_the_switches_of_an_unknown_config_are_no_presets():
    model = """
    pub struct Sizes { width: usize, bias: bool }
    #[derive(Module, Debug)] pub struct Net { table: Embedding, extra: Option<Embedding> }
    fn table(s: &Sizes, d: &Device) -> Embedding { EmbeddingConfig::new(s.width, s.width).init(d) }
    impl Net {
        pub fn new(s: &Sizes, d: &Device) -> Self {
            Self { table: table(s, d), extra: if s.bias { Some(table(s, d)) } else { None } }
        }
    }
    pub fn load(s: &Sizes, d: &Device) -> Net { Net::new(s, d).load_file("m") }
    pub fn small(d: &Device) -> Net { Net::new(&Sizes { width: 3, bias: false }, d) }
    """
    program("", model=model)
    assert report("inspect", ".")["tensors"]["table.weight"]["shape"] == [3, 3]


def test_the_callers_of_a_loader_that_takes_its_sizes_from_the_file_are_not_run(monkeypatch):
    model = """#[derive(Module, Debug)] pub struct Net { w: Param<Tensor<2>> }
    fn read(d: &Device) -> Net {
        let file = safetensors::SafeTensors::deserialize(&[]).unwrap();
        Net { w: Param::from_tensor(Tensor::from_data(file.tensor("w"), d)) }
    }"""
    program("read(&d);", model=model)
    ran, run_function = [], Survey._run
    monkeypatch.setattr(
        Survey, "_run", lambda self, function: ran.append(function.name) or run_function(self, function)
    )
    assert report("inspect", ".")["tensors"]["w"]["shape"] == [None, None]
    assert ran == ["read"]


def test_a_load_in_a_loop_does_not_crowd_out_the_next():
    program('let mut net = Net::new(8, &d); for _ in 0..70 { net = net.load_file("m"); } net.load_file("last");')
    assert "last.bpk" in run("check", exits=1).said


def test_work_between_two_loads_of_a_helper_does_not_hide_the_second():
    helper = """fn both<M: Module>(model: M) {
        let model = model.load_record(ModuleRecord::load("m").unwrap());
        let mut x = 0; for _ in 0..1500 { x += 1; }
        model.load_record(ModuleRecord::load("last").unwrap());
    }"""
    program("both(Net::new(8, &d));", helper)
    assert "last.bpk" in run("check", exits=1).said


def test_a_load_is_still_listed_when_no_steps_are_left_to_learn_its_model(monkeypatch):
    monkeypatch.setattr("ckpt_tool.rust.model.load_search._STEPS_FOR_CALLERS", 0)
    helper = "fn restore<M: Module>(model: M, path: &str) { model.load_record(ModuleRecord::load(path).unwrap()); }"
    program('restore(Net::new(8, &d), "m");', helper)
    assert "file unknown" in run("check", exits=1).said


TRAINING = "let mut x = 0; for _ in 0..4000 { for _ in 0..4000 { x += 1; } } " * 20


@pytest.mark.parametrize(
    "main",
    [
        f"{LOAD}; if false {{ {LOAD}; }}\nlet y = 1;\n{TRAINING}",
        'let mut net = Net::new(8, &d); loop { net = net.load_file("m"); for _ in 0..500 { other::step(); } }',
    ],
    ids=["a load that was passed by", "a load in an endless loop"],
)
def test_the_search_does_not_sit_through_a_programs_main_loop(main):
    program(main)
    assert list(report("inspect", ".")["tensors"]) == list(FC)
    assert open_session(".").steps_taken < 40_000


def test_squeeze_without_an_axis_drops_every_axis_of_size_one():
    model = """#[derive(Module, Debug)] pub struct Net { w: Param<Tensor<2>> }
    impl Net { fn new(d: &Device) -> Self {
        Self { w: Param::from_tensor(Tensor::<4>::ones([1, 3, 1, 5], d).squeeze::<2>()) }
    } }"""
    program("Net::new(&d);", model=model)
    assert report("inspect", ".")["tensors"]["w"]["shape"] == [3, 5]


@pytest.mark.parametrize("source", ["slot.lock().unwrap().clone()", "inbox.recv().unwrap()"])
@pytest.mark.parametrize(("sent", "is_load"), [("recorder().record(net.into_record(), ())", False), ("fetch()", True)])
def test_weights_that_one_thread_records_for_another_are_no_load(source, sent, is_load):
    library = f"""use burn::record::*; {NET}
    fn recorder() -> BinBytesRecorder<FullPrecisionSettings> {{ BinBytesRecorder::new() }}
    pub fn learn(net: Net, outbox: Sender<Vec<u8>>) {{ outbox.send({sent}.unwrap()); }}
    pub fn act(slot: &Mutex<Vec<u8>>, inbox: Receiver<Vec<u8>>, d: &Device) {{
        Net::new(8, d).load_record(recorder().load({source}, d).unwrap());
    }}"""
    write(".", {"Cargo.toml": cargo(burn='"0.20"'), "src/lib.rs": library})
    assert ("src/lib.rs" in run("check", exits=1 if is_load else 2).said) is is_load


@pytest.mark.parametrize(
    ("declared", "is_load"),
    [
        ("(path: &Path, d: &Device) -> Result<Tensor<2>>", False),
        ("(path: &Path) -> Result<Vec<String>>", False),
        ("(path: &Path, name: &str, d: &Device) -> Result<Tensor<2>>", True),
        ("(path: &Path, net: &mut Net) -> Result<Vec<String>>", True),
    ],
)
def test_a_reader_of_one_sample_or_of_names_is_no_load(declared, is_load):
    library = f"""{NET} pub fn set(net: &mut Net) {{ net.fc.weight = todo!(); }}
    pub fn read{declared} {{ convert(safetensors::SafeTensors::deserialize(&std::fs::read(path)?)?) }}"""
    write(".", {"Cargo.toml": cargo(), "src/lib.rs": library})
    assert ("src/lib.rs" in run("check", exits=1 if is_load else 2).said) is is_load


def test_a_load_behind_a_trait_gets_its_model_from_the_callers(tmp_path):
    items = """trait Source { fn fill<M: Module>(&self, model: M) -> M; }
    struct Disk;
    impl Source for Disk { fn fill<M: Module>(&self, model: M) -> M { model.load_file("m") } }
    fn trained<S: Source>(source: &S, n: usize, d: &Device) -> Net { source.fill(Net::new(n, d)) }"""
    program("trained(&Disk, 8, &d); Net::new(9, &d);", items)
    assert checked(save(tmp_path, "m.bpk", FC))["applied"] == list(FC)
    assert checked(save(tmp_path, "m.bpk", {"fc.weight": [4, 9], "fc.bias": [9]}), exits=1)["mismatched"]


@pytest.mark.parametrize("item", ["fn f<T>() where T:, {}", "fn f<T:>() {}", "fn f<T>() where T: Clone +, {}"])
def test_an_empty_bound_is_valid_rust(item):
    program(f"{LOAD.replace('8', 'other::width()')};", item)
    assert "does not parse" not in run("inspect", ".").said


@pytest.mark.parametrize(
    "model",
    [
        "Net::new(8, &d).clone().to_device(&d).no_grad().valid()",
        "Net::new(8, &d).fork(&d).map(&mut Half)",
        "Holder::new(Net::new(8, &d)).inner",
        "vec![Net::new(8, &d)].remove(0)",
        "maybe(&d).unwrap()",
    ],
)
def test_a_list_of_loads_knows_the_model_without_building_it(model):
    items = """#[derive(Module, Debug)] struct Holder<M: Module> { inner: M }
    impl<M: Module> Holder<M> { fn new(inner: M) -> Self { Self { inner } } }
    fn maybe(d: &Device) -> Option<Net> { Some(Net::new(8, d)) }"""
    program(f'{model}.load_record(ModuleRecord::load("m.bpk").unwrap());', items)
    assert "Net" in run("check", exits=1).said
