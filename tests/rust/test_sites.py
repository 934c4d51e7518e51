"""A crate may build its model in several places. Only some of them say what a checkpoint must fit."""

import pytest

from tests.rust.crates import cargo, read, shapes, write

MODEL = """
#[derive(Module, Debug)] pub struct Net { fc: Linear }
#[derive(Config, Debug)] pub struct NetConfig { #[config(default = 4)] width: usize }
fn head(n: usize) -> Linear { LinearConfig::new(n, 2).with_bias(false).init(&Default::default()) }
impl NetConfig { pub fn init(&self, d: &Device) -> Net { Net { fc: head(self.width) } } }
impl Net { pub fn with_head(mut self, n: usize) -> Self { self.fc = head(n); self } }
"""
FROM_FILE = 'NetConfig::load("c.json").unwrap().init(&dev())'
LOAD = '.load_file("m")'
UNKNOWN = {None}


def net(width):
    return f"NetConfig::new().with_width({width}).init(&dev())"


def widths(folder, file, code, model=MODEL):
    """What the model's width is taken to be, whichever checkpoint is at hand."""
    location = write(folder, {"Cargo.toml": cargo(), f"src/{file}.rs": model + code})
    fits = [None, *({"fc.weight": [width, 2]} for width in (4, 8, 16))]
    return {shapes(read(location, fit=fit))["fc.weight"][0] for fit in fits}


DEMO = f"pub fn demo() {{ {net(8)}; }}"


@pytest.mark.parametrize(
    ("file", "code"),
    [
        ("lib", f"{DEMO} pub fn run() {{ {FROM_FILE}{LOAD}; }}"),
        ("lib", f"{DEMO} pub fn run(n: usize) {{ {net('n')}; }}"),
        ("lib", f"pub fn run(n: usize) {{ {net('n')}; }}"),
        ("lib", f"pub fn pretrained() -> Net {{ {FROM_FILE}{LOAD} }}"),
        ("main", f"{DEMO} fn main() {{ if other::flag() {{ demo() }} else {{ {net('other::size()')}; }} }}"),
        ("main", f"fn main() {{ {net(8)}.with_head(other::size()){LOAD}; }}"),
        ("main", f"impl Default for Net {{ fn default() -> Self {{ {net(8)} }} }} fn main() {{ {FROM_FILE}; }}"),
        ("main", f"fn main() {{ other::with_backend!(B, {{ {net(8)}; }}); }}"),
        ("main", f"struct App(usize); impl other::App for App {{ fn go(&self) {{ {net('self.0')}; }} }}"),
    ],
)
def test_a_size_from_run_time_is_not_taken_from_a_demo_or_a_default(tmp_path, file, code):
    assert widths(tmp_path, file, code) == UNKNOWN


@pytest.mark.parametrize(
    "code",
    [
        f"fn train() {{ {net(8)}; }} fn infer() {{ {net(16)}{LOAD}; }} fn main() {{ train(); infer(); }}",
        f"fn main() {{ let mut net = {net(8)}; net.fc = head(16); net{LOAD}; }}",
        f"fn main() {{ let net = {net(8)}; let net = net.with_head(16); }}",
        f"fn old() {{ {net(8)}; }} fn main() {{ {net(16)}; }}",
        f"fn small() -> Net {{ {net(8)} }} fn large() -> Net {{ {net(16)} }} fn main() {{ large(); }}",
    ],
)
def test_a_checkpoint_cannot_choose_a_model_that_the_program_does_not_use(tmp_path, code):
    assert widths(tmp_path, "main", code) == {16}


def test_a_change_after_a_constructor_that_needs_no_values_is_seen(tmp_path):
    model = MODEL.replace("self.width", "8")
    assert widths(tmp_path, "main", f"fn main() {{ {net(4)}.with_head(16){LOAD}; }}", model) == {16}


def test_fine_tuning_has_a_model_before_and_one_after(tmp_path):
    code = f'fn main() {{ {net(8)}{LOAD}.with_head(16).save_file("tuned"); }}'
    assert widths(tmp_path, "main", code) == {None, 8, 16}


def test_a_sample_that_the_program_writes_and_reads_back_gives_no_false_mismatch(tmp_path):
    code = f"""pub fn sample() {{ serde_json::to_string(&8); {net(8)}; }}
    pub fn serve(text: &str) {{ {net("serde_json::from_str(text).unwrap()")}{LOAD}; }}"""
    assert widths(tmp_path, "lib", code) == UNKNOWN


@pytest.mark.parametrize("mark", ["test", "tokio::test", "rstest", "wasm_bindgen_test", "test_case(1)"])
def test_a_tests_values_are_not_the_models(tmp_path, mark):
    assert widths(tmp_path, "lib", f"#[{mark}] fn works() {{ {net(8)}; }}") == {4}


def test_a_model_that_grows_each_round_is_not_taken_at_its_first_size(tmp_path):
    training = "for step in 0..5000 { let loss = step * 2 + 1; }"
    code = f"fn main() {{ let mut n = 8; for _ in 0..5 {{ let net = {net('n')}; {training} n += other::gain(); }} }}"
    assert widths(tmp_path, "main", code) == UNKNOWN
