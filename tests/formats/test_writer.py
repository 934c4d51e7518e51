import errno
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.tensor import Permute, Span, Tensor
from ckpt_tool.formats import writer
from ckpt_tool.formats.layout import Layout, Piece
from ckpt_tool.formats.sharing import suits_a_thread
from ckpt_tool.formats.writer import write_layout
from ckpt_tool.rules.tensors import combined, constant
from ckpt_tool.storage import system
from ckpt_tool.storage.stores import LocalFile
from tests.tensors.arrays import cast, concat, content, cut, permute, stored

PART = 200_000
kernel = pytest.mark.skipif(not hasattr(os, "copy_file_range"), reason="needs kernel copies")


def laid_out(tensors, gap=0):
    pieces, offset = [], 4
    for index, tensor in enumerate(tensors):
        pieces.append(Piece(f"t{index}", tensor, offset, tensor.nbytes))
        offset += tensor.nbytes + gap
    return Layout("test", b"head", pieces, offset)


def write(layout, path, **options):
    write_layout(layout, str(path), **{"force": True, "verify": lambda path: None} | options)


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source").write_bytes(np.random.default_rng(0).bytes(4 * PART))
    return LocalFile(str(tmp_path / "source"))


@pytest.fixture
def parts(source):
    return [Tensor((PART,), DType.U8, Span(source, index * PART, PART)) for index in range(4)]


@pytest.mark.parametrize("copying", ["as it is", "absent", "refused", "short", "given up half way"])
@pytest.mark.parametrize("gap", [0, 5])
def test_every_way_of_copying_writes_the_same_file(tmp_path, parts, copying, gap, monkeypatch):
    calls = []

    def copy(source, target, length, offset):
        calls.append(offset)
        if copying == "refused" or (copying == "given up half way" and len(calls) > 1):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        os.lseek(source, offset, os.SEEK_SET)
        return os.write(target, os.read(source, min(length, 70_001)))

    def splice(source, target, length, offset=None):
        """Trouble comes on the way out of the pipe, so that bytes are left in it."""
        if offset is not None:
            return os.write(target, os.pread(source, length, offset))
        calls.append(offset)
        if copying == "refused" or (copying == "given up half way" and len(calls) > 1):
            raise OSError(errno.EINVAL, "Invalid argument")
        return os.write(target, os.read(source, min(length, 70_001)))

    if copying == "absent":
        monkeypatch.setitem(sys.modules, "ctypes", None)
        for name in ("copy_file_range", "posix_fadvise", "preadv", "O_TMPFILE"):
            monkeypatch.delattr(os, name, raising=False)
    elif copying != "as it is":
        monkeypatch.setattr(os, "copy_file_range", copy, raising=False)
        monkeypatch.setattr(os, "splice", splice, raising=False)
    monkeypatch.setattr(writer, "STEP_BYTES", 2**18)
    square = stored([[1, 2], [3, 4]])
    tensors = [square, *parts[1:], stored([]), permute(square, 1, 0), concat(0, parts[2], cut(parts[0], 0, 1, 9))]
    done = []
    write(laid_out(tensors, gap), tmp_path / "out", progress=done.append)
    expected = b"head" + b"".join(content(tensor) + bytes(gap) for tensor in tensors)
    assert (tmp_path / "out").read_bytes() == expected
    assert sum(done) == len(expected)


@kernel
def test_neighbours_are_copied_by_the_kernel_together_and_never_read(tmp_path, source, parts, monkeypatch):
    calls, copy = [], system.kernel_copy
    monkeypatch.setattr(system, "kernel_copy", lambda *args: calls.append(args[1::2]) or copy(*args))
    monkeypatch.setattr(source, "read_into", None)
    write(laid_out([*parts[1:], parts[0]]), tmp_path / "out")
    assert calls == [(PART, 3 * PART), (0, PART)]


@kernel
def test_bytes_that_keep_their_place_are_offered_for_sharing(tmp_path, source, monkeypatch):
    monkeypatch.setattr(os, "splice", None)
    monkeypatch.setattr(source, "read_into", None)
    write(laid_out([Tensor((PART,), DType.U8, Span(source, 4, PART))]), tmp_path / "out")
    assert (tmp_path / "out").read_bytes()[4:] == Path(source.name).read_bytes()[4 : 4 + PART]


def test_the_whole_file_is_verified_before_it_takes_the_name(tmp_path, parts):
    def verify(path):
        assert Path(path).read_bytes() == b"head" + content(parts[0])
        raise CkptError("it does not reopen")

    with pytest.raises(CkptError, match="does not reopen"):
        write(laid_out(parts[:1]), tmp_path / "out", verify=verify)
    assert os.listdir(tmp_path) == ["source"]


def test_an_overflow_in_the_last_tensor_leaves_nothing(tmp_path, parts):
    with pytest.raises(CkptError, match="t4: the value") as caught:
        write(laid_out([*parts, cast(stored([1e9]), DType.F16)]), tmp_path / "out")
    assert caught.value.names == ("t4",)
    assert os.listdir(tmp_path) == ["source"]


@pytest.fixture
def weights(tmp_path, monkeypatch):
    """Eight matrices that are large enough to be computed side by side, and their values."""
    monkeypatch.setattr(os, "cpu_count", lambda: 4)
    values = np.random.default_rng(0).normal(size=(8, 700, 1000)).astype("<f4")
    values.tofile(tmp_path / "weights")
    store, length = LocalFile(str(tmp_path / "weights")), values[0].nbytes
    return [Tensor((700, 1000), DType.F32, Span(store, index * length, length)) for index in range(8)], values


@pytest.mark.parametrize("gap", [0, 5])
def test_tensors_computed_side_by_side_land_between_the_copied_ones(tmp_path, parts, weights, gap):
    tensors, expected = [], []
    for index, (weight, values) in enumerate(zip(*weights, strict=True)):
        small = cast(stored([index]), DType.F16)
        tensors += [parts[index % 4], small, combined(weight, "multiply", constant(3))]
        expected += [content(parts[index % 4]), np.float16(index).tobytes(), (values * 3).tobytes()]
    layout, done = laid_out(tensors, gap), []
    assert sum(map(suits_a_thread, layout.pieces)) == 8

    size = write_layout(layout, str(tmp_path / "out"), force=True, verify=len, progress=done.append)

    assert (tmp_path / "out").read_bytes() == b"head" + b"".join(part + bytes(gap) for part in expected)
    assert size == sum(done) == layout.size


@pytest.mark.parametrize("culprit", [0, 3, 7])
def test_an_overflow_on_any_thread_is_named_and_leaves_nothing(tmp_path, weights, culprit):
    factors = [3e38 if index == culprit else 2 for index in range(8)]
    tensors = [combined(weight, "multiply", constant(by)) for weight, by in zip(weights[0], factors, strict=True)]
    threads = threading.active_count()
    with pytest.raises(CkptError, match=f"t{culprit}: a computed value is too large"):
        write(laid_out(tensors), tmp_path / "out")
    assert os.listdir(tmp_path) == ["weights"]
    assert threading.active_count() == threads


def test_a_tensor_that_is_held_whole_or_is_not_local_is_computed_alone(weights):
    tensors, values = weights
    large = tensors[0]._replace(shape=(1400, 1000), data=tensors[0].data._replace(length=values[:2].nbytes))
    sources = [large, large._replace(shape=(1000, 1400), data=Permute(large, (1, 0))), stored(values[0])]
    layout = laid_out([combined(source, "multiply", constant(3)) for source in sources])
    assert [suits_a_thread(piece) for piece in layout.pieces] == [True, False, False]


def test_a_source_cut_short_meanwhile_is_blamed(tmp_path, source, parts):
    os.truncate(source.name, 3 * PART)
    with pytest.raises(CkptError, match="source: the file is truncated"):
        write(laid_out(parts), tmp_path / "out")
    assert os.listdir(tmp_path) == ["source"]


@pytest.mark.parametrize("change", [{"offset": 3}, {"length": PART + 1}])
def test_a_wrong_plan_is_not_written(tmp_path, parts, change):
    layout = laid_out(parts)
    layout.pieces[0] = layout.pieces[0]._replace(**change)
    with pytest.raises(CkptError, match="planned"):
        write(layout, tmp_path / "out")


@pytest.mark.parametrize("locked", [os.name == "nt", True])
def test_the_source_itself_can_be_replaced(source, parts, locked, monkeypatch):
    expected, replace = b"head" + content(parts[3]) + content(parts[0]), os.replace

    def replace_as_windows_does(old, new):
        with pytest.raises(ValueError, match="closed file"):
            source.fileno()
        replace(old, new)

    if locked:
        monkeypatch.setattr(system, "OPEN_FILES_ARE_LOCKED", True)
        monkeypatch.setattr(os, "replace", replace_as_windows_does)
    write(laid_out([parts[3], parts[0]]), source.name)
    assert Path(source.name).read_bytes() == expected


@pytest.mark.parametrize("free", [0, PART])
def test_a_file_too_large_for_the_disk_is_refused_before_any_of_it_is_claimed(tmp_path, parts, free, monkeypatch):
    monkeypatch.setattr(writer, "STEP_BYTES", PART)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=free))
    if free:
        monkeypatch.setattr(system, "reserve", None)
        with pytest.raises(CkptError, match=r"781\.3 KiB, and its disk has 195\.3 KiB free"):
            write(laid_out(parts), tmp_path / "out")
    else:  # the file system does not know
        write(laid_out(parts), tmp_path / "out")
    assert (tmp_path / "out").exists() == (not free)


NO_ROOM = """
import resource, sys
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.tensor import Span, Tensor
from ckpt_tool.storage.stores import LocalFile
from ckpt_tool.formats.layout import Layout, Piece
from ckpt_tool.formats.writer import write_layout
source = LocalFile(sys.argv[1])
piece = Piece("w", Tensor((source.size,), DType.U8, Span(source, 0, source.size)), 0, source.size)
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[3]),) * 2)
try:
    write_layout(Layout("test", b"", [piece], source.size), sys.argv[2], force=True, verify=print)
except CkptError as error:
    print(error)
"""


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on file size")
@pytest.mark.parametrize("room", [0, PART, 4 * PART - 1])
def test_running_out_of_room_leaves_the_old_file(tmp_path, source, room):
    out = tmp_path / "out"
    out.write_text("old")
    said = subprocess.check_output([sys.executable, "-c", NO_ROOM, source.name, out, str(room)], text=True)
    assert said.startswith(f"{out}: cannot write it") and "free space" in said
    assert out.read_text() == "old" and sorted(os.listdir(tmp_path)) == ["out", "source"]
