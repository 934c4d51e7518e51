"""Past a limit of the source reader, the message names that limit."""

import pytest

from ckpt_tool.core.errors import CkptError
from tests.rust.crates import NET, crate, read


def net(width):
    return NET.replace("WIDTH", width)


def chain(link, count):
    return "".join(link.replace("THIS", str(n)).replace("NEXT", str(n + 1)) for n in range(count))


PAST_A_LIMIT = {
    "8 MiB": lambda: "//" + "x" * (9 << 20) + "\n" + net("3"),
    "16 imports": lambda: (
        chain("mod mTHIS { pub use crate::mNEXT::W; }", 20) + "mod m20 { pub const W: usize = 3; }" + net("m0::W")
    ),
    "40 types": lambda: (
        chain("type TTHIS = TNEXT;", 50) + "type T50 = Linear;" + "#[derive(Module)] struct Net { fc: T0 }"
    ),
    "64 calls": lambda: chain("fn fTHIS() -> usize { fNEXT() }", 70) + "fn f70() -> usize { 3 }" + net("f0()"),
    "20,000 steps": lambda: net("{ let mut n = 0; while n < 9999999 { n += 1; } n }"),
    "4,096 items": lambda: net("vec![1usize; 5000].iter().sum()"),
    "32 macros": lambda: chain("macro_rules! mTHIS { () => { mNEXT!() }; }", 40) + net("m0!()"),
    "20,000 characters": lambda: (
        "macro_rules! m { ($($x:expr),*) => { 0 $(+ $x + $x)* }; }" + net(f"m!({'1,' * 3000}1)")
    ),
    "4,000 stack frames": lambda: "mod a {" * 3000 + "}" * 3000 + net("3"),
}


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_the_limit_is_named(tmp_path, limit):
    try:
        model = read(crate(tmp_path, PAST_A_LIMIT[limit]()))
        told = " ".join([*(part.reason for part in model.unchecked), *model.notes])
    except CkptError as error:
        told = str(error)
    assert limit in told
    assert "does not parse" not in told
