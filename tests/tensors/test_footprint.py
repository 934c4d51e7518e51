"""Peak memory and imports, each in a process of its own."""

import json
import os
import subprocess
import sys

import pytest

from ckpt_tool.core.limits import MIB

pytestmark = pytest.mark.skipif(not os.path.exists("/proc/self/status"), reason="reads Linux's figure for peak memory")

SIDE = 6000
LARGEST_MIB = 4 * SIDE * SIDE / MIB
"""Over 100, so that one copy too many shows."""

SCRIPT = """
import json, re, sys
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.tensor import *
from ckpt_tool.rules.tensors import combined, for_arithmetic, matrix_product, with_norms
from ckpt_tool.storage.stores import LocalFile
from ckpt_tool.tensors.stream import blocks

store, n = LocalFile(sys.argv[1]), int(sys.argv[2])
w = Tensor((n, n), DType.F32, Span(store, 0, 4 * n * n))
half = Tensor((n, n), DType.BF16, Span(store, 0, 2 * n * n))

def drain(data, shape=(n, n), dtype=DType.F32):
    tensor = Tensor(shape, dtype, data)
    assert sum(map(len, blocks(tensor))) == tensor.nbytes

def thin(*shape):
    return Tensor(shape, DType.F32, Fill(1))

def turned(tensor, *shape):
    return Tensor((n, n), DType.F32, Permute(tensor._replace(shape=shape or (n, n)), (1, 0)))

exec(sys.argv[3])
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
print(json.dumps([peak, list(sys.modules)]))
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    path = tmp_path_factory.mktemp("footprint") / "zeros"
    with path.open("wb") as file:
        file.truncate(4 * SIDE * SIDE)  # sparse, so it costs no disk

    def run(code):
        return json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT, path, str(SIDE), code]))

    return run


@pytest.mark.parametrize(
    "code",
    [
        "drain(Cast(w), dtype=DType.F16)",
        "drain(Cast(w), dtype=DType.BF16)",
        "drain(Cast(half), dtype=DType.F64)",
        "drain(Fill(1.5), dtype=DType.BF16)",
        "drain(Concat((w,) * 3, 1), (n, 3 * n))",
        "drain(Slice(w, 1, 1, n), (n, n - 1))",
        "drain(Mean(half, 0, n), dtype=DType.BF16)",
        "drain(Reorder(w._replace(shape=(n // 4, 4, n)), 1, (0, 2, 1, 3)))",
        "drain(with_norms(w, Tensor((n,), DType.F32, Fill(1)), 1).data)",
        "drain(combined(w, 'add', matrix_product(thin(n, 16), thin(16, n))).data)",
        "drain(combined(for_arithmetic(w._replace(dtype=DType.F8_E4M3, data=Span(store, 0, n * n))), "
        "'multiply', thin(47, 47), (128, 128)).data)",
        "drain(Strided(w.data, (n, 10), (n, 1)), (n, 10))",
        "from ckpt_tool.tensors.values import measure; measure({'w': w, 'h': half}, histogram=True)",
        "from ckpt_tool.tensors.values import count_non_finite; count_non_finite({'w': w, 'h': half})",
        "from ckpt_tool.tensors.difference import differences; differences({'w': (w, half)})",
    ],
)
def test_streaming_takes_under_100_mib_and_not_the_slow_import(run, code):
    peak, modules = run(code)
    assert peak < 100
    assert "ml_dtypes" not in modules


@pytest.mark.parametrize(
    "code",
    [
        "drain(turned(w).data)",
        "drain(Strided(w.data, (n, n), (1, n)))",
        "drain(turned(turned(turned(w), n // 2, 2 * n), 2 * n, n // 2).data)",
        "drain(Concat((Tensor((n, 1), DType.F32, Slice(turned(w, n // 2, 2 * n), 1, 0, 1)),) * 2, 1), (n, 2))",
        "from ckpt_tool.tensors.difference import differences; differences({i: (turned(w), turned(w)) for i in 'ab'})",
    ],
)
def test_rearranging_takes_the_largest_tensor_plus_100_mib(run, code):
    assert run(code)[0] < LARGEST_MIB + 100


@pytest.mark.parametrize(
    "code",
    [
        "from ckpt_tool.tensors.difference import differences; assert differences({'w': (w, w)})['w'].equal",
        "from ckpt_tool.formats.layout import *; from ckpt_tool.formats.writer import write_layout\n"
        "part = Tensor((n // 2, n), DType.F32, Slice(w, 0, 0, n // 2))\n"
        "layout = Layout('test', b'', [Piece('w', part, 0, part.nbytes)], part.nbytes)\n"
        "write_layout(layout, store.name + '.out', force=True, verify=len); import os; os.unlink(store.name + '.out')",
    ],
    ids=["comparing equal tensors", "writing a split"],
)
def test_untouched_bytes_never_reach_numpy(run, code):
    peak, modules = run(code)
    assert peak < 40
    assert "numpy" not in modules


def test_computing_reuses_its_memory_from_chunk_to_chunk(run):
    """Fresh pages for every chunk cost more than merging a LoRA does."""
    code = """
import resource
import ckpt_tool.tensors.nodes
weight = for_arithmetic(Tensor((8192, 4096), DType.BF16, Span(store, 0, 2 * 8192 * 4096)))
merged = combined(weight, 'add', matrix_product(thin(8192, 16), thin(16, 4096)))
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
drain(Cast(merged), merged.shape, DType.BF16)
faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before
assert faults * resource.getpagesize() < 16 * 2**20, faults
"""
    assert run(code)[0] < 100
