"""Writing a checkpoint and reading it back changes nothing."""

import json
import math
import random

import numpy as np
import pytest

import ckpt_tool
from tests.formats.pytorch import building
from tests.properties import files

SEGMENTS = ["fc", "weight", "0", "10", "r#type", "größe", "层", "😀", "a b", '"', "\\", "*", "{i}", "\n", "x" * 300, ""]
SEEDS = range(40)


def random_text(rng):
    return ".".join([*rng.choices(SEGMENTS, k=rng.randrange(3)), rng.choice(SEGMENTS[:-1])])


def random_arrays(rng):
    arrays = {}
    for _ in range(rng.randint(1, 12)):
        kind = np.dtype(rng.choice(list(files.TYPES.values())))
        shape = rng.choices([0, 1, 2, 3, 7, 16], [1, 4, 4, 4, 2, 1], k=rng.randrange(5))
        raw = np.frombuffer(rng.randbytes(math.prod(shape) * kind.itemsize), np.uint8)
        arrays[random_text(rng)] = (raw & 1 if kind == np.bool_ else raw).view(kind).reshape(shape)
    return arrays


def converted(source, name, **flags):
    out = source.with_name(name)
    result = ckpt_tool.remap(source, out, **flags)
    assert result.ok, result.findings
    return out


@pytest.mark.parametrize("seed", SEEDS)
def test_a_burnpack_file_is_copied_byte_for_byte(seed, tmp_path):
    rng = random.Random(seed)
    arrays = random_arrays(rng)
    ids = {name: rng.choice([0, 2**64 - 1, rng.getrandbits(64)]) for name in arrays}
    metadata = dict(sorted((random_text(rng), random_text(rng)) for _ in range(rng.randrange(3))))
    source = files.write(tmp_path / "a.bpk", arrays, ids, metadata)
    assert converted(source, "b.bpk").read_bytes() == source.read_bytes()


@pytest.mark.parametrize("seed", SEEDS)
def test_tensors_and_metadata_survive_any_chain_of_formats(seed, tmp_path):
    rng = random.Random(seed)
    arrays, metadata = random_arrays(rng), {random_text(rng): random_text(rng)}
    path = files.write(tmp_path / rng.choice(["a.bpk", "a.safetensors"]), arrays, metadata=metadata)
    for step in range(3):
        path = converted(path, f"{step}.bpk", burn=rng.choice(["0.19", "0.20", "0.21", "0.22"]))
        path = converted(path, f"{step}.safetensors")
        assert files.exactly(files.read(path)) == files.exactly(arrays)
        assert metadata.items() <= files.header_of(path)["metadata"].items()


@pytest.mark.parametrize("seed", SEEDS[:15])
def test_a_manifest_stands_for_its_file(seed, tmp_path):
    rng = random.Random(seed)
    arrays = random_arrays(rng)
    source = files.write(tmp_path / "a.bpk", arrays, {name: rng.getrandbits(64) for name in arrays})
    first = ckpt_tool.inspect(source, values=True)
    (manifest := tmp_path / "a.json").write_text(json.dumps(first.to_json(), allow_nan=False))
    assert ckpt_tool.inspect(manifest).tensors == first.tensors
    assert {name: tuple(each["shape"]) for name, each in first.tensors.items()} == {
        n: a.shape for n, a in arrays.items()
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_any_view_of_a_pytorch_storage_is_written_in_row_major_order(seed, tmp_path):
    rng = random.Random(seed)
    storage = np.arange(5000, dtype="<f4")
    views, entries = {}, {}
    for name in "abcdef":
        shape = tuple(rng.choices([1, 2, 3, 9], k=rng.randrange(5)))
        strides, offset = tuple(rng.choices([0, 1, 2, 3, 9, 27, 100], k=len(shape))), rng.randrange(100)
        views[name] = np.lib.stride_tricks.as_strided(storage[offset:], shape, [4 * step for step in strides])
        entries[name] = building.tensor(shape, strides, offset, count=storage.size)
    order, compression = rng.choice(["little", "big"]), rng.choice([0, 8])
    data = (storage.byteswap() if order == "big" else storage).tobytes()
    (source := tmp_path / "a.pt").write_bytes(
        building.saved(building.mapping(**entries), data, compression, byteorder=order)
    )
    assert files.exactly(files.read(converted(source, "b.bpk"))) == files.exactly(views)
