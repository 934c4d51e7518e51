"""Random chains of rules give what plain NumPy gives."""

import random

import numpy as np
import pytest

import ckpt_tool
from ckpt_tool.rules.parsing import parse_rules
from ckpt_tool.rules.printing import to_toml
from ckpt_tool.rules.verbs import VERBS
from tests.properties import files
from tests.properties.chains import Chain

VERB_NAMES = [verb.name for verb in VERBS.values() if verb.name != "fold"]  # PyTorch itself judges that one
SEEDS = range(120)
LARGE_EVERY = 10  # large enough to be streamed in several pieces


def random_arrays(rng, large):
    numbers = np.random.default_rng(rng.getrandbits(32))
    names = [f"blocks.{index}.{leaf}" for index in rng.sample(range(12), 2) for leaf in ("weight", "bias")]
    arrays = {}
    for name in ["head.weight", "head.bias"] if large else [*names, "head.weight", "head.inner.bias"]:
        shape = rng.choices([2, 3, 6], k=rng.choice([0, 1, 2, 2, 2, 3, 4]))
        shape = rng.choice([[600, 516], [6, 200_002], [70, 66, 60]]) if large else shape
        label = rng.choice(["F32"] * 6 + ["F64", "F16", "BF16", "I64", "U8", "BOOL"])
        values = (
            numbers.normal(size=shape)
            if label in files.FLOATS
            else numbers.integers(0, 3 + 97 * (label != "BOOL"), shape)
        )
        arrays[name] = np.asarray(values).astype(files.TYPES[label])
    return arrays


def random_chain(seed):
    rng = random.Random(seed)
    arrays = random_arrays(rng, large=seed % LARGE_EVERY == 0)
    chain = Chain(rng, arrays)
    ids = dict(chain.ids)
    for _ in range(rng.randint(2, 20)):
        chain.extend(rng.choice([*VERB_NAMES, "concat"]))  # twice, since it seldom finds parts that agree
    return arrays, ids, chain


@pytest.mark.parametrize("seed", SEEDS)
def test_a_chain_of_rules_agrees_with_numpy(seed, tmp_path):
    arrays, ids, chain = random_chain(seed)
    (rules := tmp_path / "rules.toml").write_text(chain.toml())
    out = tmp_path / ("out.bpk" if seed % 3 else "out.safetensors")
    result = ckpt_tool.remap(files.write(tmp_path / "in.bpk", arrays, ids), out, rules=rules)
    assert result.ok, (result.findings, chain.toml())
    found = files.read(out)
    assert sorted(found) == sorted(chain.arrays), chain.toml()
    for name, expected in chain.arrays.items():
        assert (found[name].dtype, found[name].shape) == (expected.dtype, expected.shape), (name, chain.toml())
        # A mean may add its terms in another order, which shows in 64 bits only.
        difference = np.abs(found[name].astype(np.float64) - expected.astype(np.float64))
        assert (difference < 1e-12).all(), (name, chain.toml())
    if out.suffix == ".bpk":
        written = files.ids_in(out)
        assert {name: each for name, each in written.items() if each in ids.values()} == chain.ids
        assert len(set(written.values()) - {None}) == len(written)


def test_the_chains_use_every_verb_often():
    texts = [random_chain(seed)[2].toml() for seed in SEEDS if seed % LARGE_EVERY]
    assert all(sum(f"[[rule]]\n{verb}" in text for text in texts) >= 10 for verb in VERB_NAMES)


def test_printed_rules_read_back_as_the_same_rules():
    for seed in SEEDS[1::2]:
        rule_set = parse_rules(random_chain(seed)[2].toml(), "rules.toml")
        assert parse_rules(to_toml(rule_set), "rules.toml") == rule_set
