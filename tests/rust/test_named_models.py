"""With --module or --init, only the files that the model reaches are parsed. No search may miss one for that."""

import pytest

from ckpt_tool.rust.model.load_builds import session_for
from ckpt_tool.rust.model.request import Request
from tests.kit import run
from tests.rust.crates import cargo, read, shapes, write
from tests.rust.test_large_projects import OPEN_NET, SCATTERED
from tests.rust.test_loads import FC, NET, PROJ, REMAPPED, checked, in_a_folder, save  # noqa: F401

OTHER = "#[derive(Module, Debug)] pub struct Other { proj: Linear }"
CONFIG = """
#[derive(Config, Debug)] pub struct Sizes { pub width: usize }
impl Sizes { pub fn init(&self, d: &Device) -> crate::net::Net { crate::net::Net::new(self.width, d) } }
"""
STORE = f'burn_store::SafetensorsStore::from_file("m.safetensors"){REMAPPED}'


def library(**modules):
    files = {f"src/{name}.rs": text for name, text in modules.items()}
    root = "".join(f"pub mod {name};" for name in modules)
    return write(".", {"Cargo.toml": cargo(), "src/lib.rs": root, **files})


@pytest.mark.parametrize("flags", [{"module": "Net"}, {"init": "Net::new(7, device)"}])
def test_another_model_is_not_parsed(flags):
    location = library(net=OPEN_NET, other=OTHER)
    assert list(shapes(read(location, **flags))) == ["fc.weight"]
    assert [found.name for found in session_for(Request(location, **flags)).project.own_types()] == ["Net"]


@pytest.mark.parametrize("kind", SCATTERED)
def test_what_the_model_needs_is_reached(kind):
    assert shapes(read(library(**SCATTERED[kind]), module="Net")) == {"fc.weight": [7, 2]}


@pytest.mark.parametrize(
    "preset", ["pub fn small() -> Sizes { Sizes { width: 7 } }", "pub const SMALL: Sizes = Sizes { width: 7 };"]
)
def test_a_preset_in_a_file_that_names_only_the_config_is_found(preset):
    net = OPEN_NET.replace("width: usize", "sizes: &crate::sizes::Sizes").replace("(width,", "(sizes.width,")
    sizes = "pub struct Sizes { pub width: usize }"
    location = library(net=net, sizes=sizes, presets=f"use crate::sizes::Sizes; {preset}")
    assert shapes(read(location, module="Net")) == {"fc.weight": [7, 2]}


def test_a_load_counts_though_init_names_only_the_config(tmp_path):
    fill = f"pub fn fill<M: Module>(model: &mut M) {{ model.load_from(&mut {STORE}); }}"
    start = "pub fn start(d: &Device) { crate::store::fill(&mut crate::net::Net::new(8, d)); }"
    library(net=NET, sizes=CONFIG, store=fill, start=start)
    result = checked(save(tmp_path, "m.safetensors", PROJ), "--init", "Sizes::new(8).init(device)")
    assert (result["applied"], result["loaded_at"]["file"]) == (list(FC), "src/store.rs")


def test_a_generic_load_that_only_another_model_uses_does_not_count(tmp_path):
    fill = f"pub fn fill<M: Module>(model: &mut M) {{ model.load_from(&mut {STORE}); }}"
    start = "pub fn start(mut other: crate::other::Other) { crate::store::fill(&mut other); }"
    library(net=NET, other=OTHER, store=fill, start=start)
    result = checked(save(tmp_path, "m.safetensors", PROJ), "--module", "Net", exits=1)
    assert result.get("loaded_at") is None


def test_a_generic_load_that_both_models_use_counts(tmp_path):
    fill = f"pub fn fill<M: Module>(model: &mut M) {{ model.load_from(&mut {STORE}); }}"
    start = "pub fn start(mut other: crate::other::Other) { crate::store::fill(&mut other); }"
    serve = "pub fn serve(d: &Device) { crate::store::fill(&mut crate::net::Net::new(8, d)); }"
    library(net=NET, other=OTHER, store=fill, start=start, serve=serve)
    assert checked(save(tmp_path, "m.safetensors", PROJ), "--module", "Net")["applied"] == list(FC)


def test_a_load_that_is_left_to_a_path_dependency_counts(tmp_path, monkeypatch):
    loader = f"pub fn load(d: &Device) -> Net {{ let mut net = Net::new(8, d); net.load_from(&mut {STORE}); net }}"
    files = {
        "model/Cargo.toml": cargo("model"),
        "model/src/lib.rs": NET + loader,
        "app/Cargo.toml": cargo("app", more='weights = { package = "model", path = "../model" }\n'),
        "app/src/main.rs": "mod start; pub use weights::Net; fn main() {}",
        "app/src/start.rs": "pub fn start(d: &Device) { weights::load(d); }",
    }
    write(".", files)
    monkeypatch.chdir(tmp_path / "app")
    result = checked(save(tmp_path / "app", "m.safetensors", PROJ), "--module", "Net")
    assert (result["applied"], result["loaded_at"]["file"]) == (list(FC), "../model/src/lib.rs")


def test_a_rotary_helper_in_a_file_of_its_own_is_seen():
    assert read(library(net=OPEN_NET, rope="pub fn rotate_half() {}"), module="Net").has_rotate_half


@pytest.mark.parametrize(
    ("flags", "advice"),
    [(["--module", "Sizes"], "It has Net, Other"), (["--init", "Othre::from(Sizes::new(1))"], "Other")],
)
def test_a_wrong_name_is_answered_from_all_the_models(flags, advice):
    library(net=OPEN_NET, other=OTHER, sizes="pub struct Sizes;")
    assert advice in run("inspect", ".", *flags, exits=2).said


def test_the_release_is_that_of_the_member_with_the_model_though_init_names_only_a_config():
    sizes = "pub struct Sizes; impl Sizes { pub fn init(&self, d: &Device) -> crate::net::Net { crate::net::make(d) } }"
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["a", "b"]\n',
        "a/Cargo.toml": cargo("a", burn='"=0.21.0"'),
        "a/src/lib.rs": "",
        "b/Cargo.toml": cargo("b", burn='"=0.22.1"'),
        "b/src/lib.rs": "pub mod net; pub mod sizes;",
        "b/src/net.rs": OPEN_NET + "pub fn make(d: &Device) -> Net { Net::new(7, d) }",
        "b/src/sizes.rs": sizes,
    }
    assert read(write(".", files), init="Sizes.init(device)").writer == "0.22.1"
