"""A large project is parsed only as far as its models reach, and gives the answers that parsing it whole would."""

import pytest

from ckpt_tool.rust.index.reach_plan import FILES_PARSED_UP_FRONT
from ckpt_tool.rust.opening import open_session
from tests.rust.crates import NET, cargo, read, shapes, write

OPEN_NET = NET.replace("new(device:", "new(width: usize, device:").replace("WIDTH", "width")
FILLER = {f"src/filler/f{n}.rs": f"// unrelated\npub fn new{n}() {{ super::f0::new0() }}" for n in range(110)}
FILLER["src/filler/mod.rs"] = "// unrelated\n" + "".join(f"pub mod f{n};" for n in range(110))

SCATTERED = {
    "a constant": {"net": "use crate::sizes::WIDTH;" + NET, "sizes": "pub const WIDTH: usize = 7;"},
    "a glob": {"net": "use crate::all::*;" + NET, "all": "pub use crate::b::*;", "b": "pub const WIDTH: usize = 7;"},
    "callers of callers": {
        "net": OPEN_NET,
        "make": "pub fn make(n: usize) { let brain = crate::net::Net::new(n, &Default::default()); }",
        "start": "pub fn main() { crate::make::make(7) }",
    },
    "an impl elsewhere": {
        "net": NET.replace("WIDTH", "crate::sizes::Sizes.wide()"),
        "sizes": "pub struct Sizes;",
        "more": "impl crate::sizes::Sizes { pub fn wide(&self) -> usize { 7 } }",
    },
    "a trait's default": {
        "net": "use crate::ext::Wide;" + NET.replace("WIDTH", "crate::sizes::Sizes.wide()"),
        "ext": "pub trait Wide { fn wide(&self) -> usize { 7 } }",
        "sizes": "pub struct Sizes;",
        "more": "impl crate::ext::Wide for crate::sizes::Sizes {}",
    },
    "a macro": {"words": "macro_rules! wide { () => { 7 }; }", "net": NET.replace("WIDTH", "wide!()")},
}


def large_crate(folder, modules):
    files = {f"src/{name}.rs": text for name, text in modules.items()}
    root = "".join(f"pub mod {name};" for name in [*modules, "filler"])
    return write(folder, {"Cargo.toml": cargo(), "src/lib.rs": root, **files, **FILLER})


@pytest.mark.parametrize("flags", [{}, {"module": "Net"}])
@pytest.mark.parametrize("kind", SCATTERED)
def test_what_the_model_needs_is_reached_and_the_rest_is_not(tmp_path, kind, flags):
    assert len(FILLER) > FILES_PARSED_UP_FRONT
    location = large_crate(tmp_path, SCATTERED[kind])
    assert shapes(read(location, **flags)) == {"fc.weight": [7, 2]}
    functions = open_session(location, model_names=frozenset(flags.values())).project.crates[0].functions
    assert "new" in {function.name for function in functions}
    assert "new5" not in {function.name for function in functions}


def test_init_may_name_an_item_that_the_model_does_not_reach(tmp_path):
    location = large_crate(tmp_path, {"net": OPEN_NET, "sizes": "pub const LARGE: usize = 9;"})
    assert shapes(read(location, init="Net::new(LARGE, device)")) == {"fc.weight": [9, 2]}


def test_an_edit_to_a_file_that_was_not_parsed_is_seen_by_the_next_call(tmp_path):
    location = large_crate(tmp_path, {"net": OPEN_NET, "start": ""})
    assert shapes(read(location)) == {"fc.weight": [None, 2]}
    write(location, {"src/start.rs": "pub fn main() { let net = crate::net::Net::new(4, &Default::default()); }"})
    assert shapes(read(location)) == {"fc.weight": [4, 2]}
