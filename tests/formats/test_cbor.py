"""cbor2 5, which Intel Macs get, refuses by a walk of our own what cbor2 6 refuses by itself."""

import cbor2
import pytest

from ckpt_tool.formats import cbor


@pytest.fixture(autouse=True, params=["as installed", "walked"])
def either_library(request, monkeypatch):
    if request.param == "walked":
        monkeypatch.setattr(cbor, "IS_STRICT", False)


def test_plain_values_come_back():
    value = {"a": [1, -2, 2**40, 0.5, None, True, b"x" * 300], "b": {"c": "d" * 30}}
    assert cbor.decode(cbor2.dumps(value)) == value
    assert cbor.decode(bytes.fromhex("bf61619f0102ff7f61626163ff01ff")) == {"a": [1, 2], "bc": 1}


@pytest.mark.parametrize(
    "spelt",
    [
        "a2616101616102",
        "a261610178016102",
        "a16161d8236161",
        "a16161d9ffff01",
        "a261610161",
        "a161619b7fffffffffffffff",
    ],
    ids=["a key twice", "in two spellings", "a known tag", "an unknown tag", "cut", "a huge count"],
)
def test_the_rest_is_refused(spelt):
    with pytest.raises(ValueError):
        cbor.decode(bytes.fromhex(spelt))


def test_nesting_is_bounded():
    with pytest.raises(cbor.TooDeep):
        cbor.decode(b"\x81" * 5000 + b"\0")
