import errno
import os
import signal
import stat
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Place
from ckpt_tool.storage import system
from ckpt_tool.storage.atomic import new_file, require_free, write_text
from ckpt_tool.storage.folders import new_folder

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes, links or signals")


def unsupported(*args, **kwargs):
    raise OSError(errno.ENOTSUP, "Operation not supported")


@pytest.fixture(params=["as it is", "links refused", "without Linux's calls", "without links or owners"])
def any_system(request, monkeypatch):
    if "links" in request.param:
        monkeypatch.setattr(os, "link", unsupported)
    if "without" in request.param:
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
        monkeypatch.setattr(system, "exchange", lambda a, b: False)
    if request.param == "without links or owners":
        monkeypatch.delattr(os, "chown", raising=False)
        monkeypatch.setitem(sys.modules, "fcntl", None)
        monkeypatch.setattr(system, "OPEN_FILES_ARE_LOCKED", True)


@pytest.fixture
def out(tmp_path, any_system):
    return tmp_path / "out"


def listing(folder):
    return {path.name: listing(path) if path.is_dir() else path.read_bytes() for path in folder.iterdir()}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_text_is_written_as_utf8_with_its_own_line_ends(out):
    write_text(str(out), "重\n", force=False)
    assert listing(out.parent) == {"out": "重\n".encode()}


def test_an_existing_file_needs_force(out):
    out.write_text("old")
    with pytest.raises(CkptError, match="--force"):
        write_text(str(out), "new", force=False)
    assert listing(out.parent) == {"out": b"old"}
    write_text(str(out), "new", force=True)
    assert listing(out.parent) == {"out": b"new"}


def test_a_file_that_appears_meanwhile_is_not_replaced(out):
    with pytest.raises(CkptError, match="--force"), new_file(str(out), force=False):
        out.write_text("theirs")
    assert listing(out.parent) == {"out": b"theirs"}


def test_a_failure_leaves_the_old_file_and_nothing_else(out):
    out.write_text("old")
    with pytest.raises(KeyboardInterrupt), new_file(str(out), force=True) as temporary:
        Path(temporary).write_text("half")
        raise KeyboardInterrupt
    assert listing(out.parent) == {"out": b"old"}


def test_a_failed_sync_leaves_the_old_file(out, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    out.write_text("old")
    monkeypatch.setattr(system, "sync", fail)
    with pytest.raises(CkptError, match="No space"):
        write_text(str(out), "new", force=True)
    assert listing(out.parent) == {"out": b"old"}


@posix
@pytest.mark.parametrize("old_mode", [0o600, 0o444, 0o775])
def test_a_replaced_file_keeps_its_mode_and_is_private_until_then(out, old_mode):
    out.touch()
    out.chmod(old_mode)
    with new_file(str(out), force=True) as temporary:
        assert mode(Path(temporary)) == 0o600
    assert mode(out) == old_mode


@posix
def test_new_files_and_folders_honour_the_umask(out):
    before = os.umask(0o027)
    try:
        with new_folder(str(out), force=False) as folder:
            write_text(os.path.join(folder, "file"), "", force=False)
    finally:
        os.umask(before)
    assert (mode(out), mode(out / "file")) == (0o750, 0o640)


@posix
@pytest.mark.parametrize("dangling", [False, True])
def test_a_symbolic_link_is_written_through(out, dangling):
    out.symlink_to("real")
    if not dangling:
        out.write_text("old")
    with pytest.raises(CkptError, match="--force"):
        require_free(str(out), force=False)
    write_text(str(out), "new", force=True)
    assert out.is_symlink() and listing(out.parent) == {"out": b"new", "real": b"new"}


@posix
def test_what_is_no_file_is_never_replaced_by_one(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to("loop")
    cases = {"pipe": "a pipe", ".": "a folder", "new/": "a folder", "loop": "cannot write", "no/out": "no folder"}
    for name, message in cases.items():
        with pytest.raises(CkptError, match=message):
            write_text(os.path.join(tmp_path, name), "", force=True)
    assert sorted(os.listdir(tmp_path)) == ["loop", "pipe"]


@posix
def test_the_longest_name_can_be_written(out):
    write_text(str(out.with_name("n" * 255)), "x", force=True)
    assert listing(out.parent) == {"n" * 255: b"x"}


def test_writing_works_outside_the_main_thread(out):
    thread = threading.Thread(target=write_text, args=(str(out), "x"), kwargs={"force": False})
    thread.start()
    thread.join()
    assert out.read_text() == "x"


@posix
def test_macos_is_asked_to_empty_the_drives_cache(tmp_path, monkeypatch):
    import fcntl

    asked = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, command: asked.append(command))
    write_text(str(tmp_path / "out"), "x", force=False)
    assert asked == [51]


def test_a_folder_is_replaced_whole_or_not_at_all(out):
    out.mkdir()
    (out / "old").write_text("1")
    with pytest.raises(ValueError), new_folder(str(out), force=True) as folder:
        Path(folder, "new").write_text("2")
        raise ValueError
    assert listing(out.parent) == {"out": {"old": b"1"}}
    with new_folder(str(out), force=True) as folder:
        Path(folder, "old").write_text("2")
        Path(folder, "new").write_text("2")
    assert listing(out.parent) == {"out": {"old": b"2", "new": b"2"}}


def test_a_folder_that_gains_a_file_meanwhile_is_not_replaced(out):
    out.mkdir()
    with pytest.raises(CkptError, match="something else: theirs"), new_folder(str(out), force=True) as folder:
        Path(folder, "new").write_text("2")
        (out / "theirs").write_text("1")
    assert listing(out.parent) == {"out": {"theirs": b"1"}}


def test_an_error_inside_a_new_folder_names_the_folder_that_was_asked_for(out):
    with pytest.raises(CkptError) as caught, new_folder(str(out), force=False) as folder:
        write_text(os.path.join(folder, "absent", "file"), "", force=False)
    assert caught.value.place.file == str(out / "absent" / "file")
    assert ".ckpt-" not in str(caught.value)


def test_a_folder_that_appears_meanwhile_is_not_replaced(out):
    with pytest.raises(CkptError, match="--force"), new_folder(str(out), force=False):
        out.mkdir()
        (out / "theirs").touch()
    assert listing(out.parent) == {"out": {"theirs": b""}}


def test_the_old_folder_comes_back_if_the_new_one_cannot_take_its_place(tmp_path, monkeypatch):
    out, rename = tmp_path / "out", os.rename
    out.mkdir()
    (out / "old").touch()
    monkeypatch.setattr(system, "exchange", lambda a, b: False)
    with pytest.raises(CkptError, match="cannot write"), new_folder(str(out), force=True) as folder:
        Path(folder, "old").write_text("new")
        monkeypatch.setattr(os, "rename", lambda a, b: unsupported() if a == folder else rename(a, b))
    assert listing(tmp_path) == {"out": {"old": b""}}


def test_the_working_folder_is_never_replaced(tmp_path, monkeypatch):
    (tmp_path / "a" / "b").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "a" / "b")
    for path in (".", ".."):
        with pytest.raises(CkptError, match="working folder"), new_folder(path, force=True):
            pass
    assert listing(tmp_path) == {"a": {"b": {}}}


HALF_WAY = """
import os, signal, sys, time
from ckpt_tool.storage.atomic import new_file
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
if sys.argv[2] == "named" and hasattr(os, "O_TMPFILE"):
    del os.O_TMPFILE
with new_file(sys.argv[1], force=True) as temporary, open(temporary, "wb", buffering=0) as file:
    file.write(b"half")
    print(temporary, flush=True)
    for _ in range(600):
        time.sleep(0.1)
"""


@posix
@pytest.mark.parametrize("way", ["best", "named"])
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_leaves_the_old_file_and_still_ends_the_process(tmp_path, name, way):
    out = tmp_path / "out"
    out.write_text("old")
    out.chmod(0o640)
    command = [sys.executable, "-c", HALF_WAY, out, way]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as child:
        named = not child.stdout.readline().startswith(system.OPEN_FILES)
        child.send_signal(signal.Signals[name])
    assert child.returncode == -signal.Signals[name]
    assert (out.read_text(), mode(out)) == ("old", 0o640)
    assert len(os.listdir(tmp_path)) == (2 if named and name == "SIGKILL" else 1)


@pytest.mark.parametrize("path", ["", "a\0b"])
def test_what_cannot_be_a_name_is_refused(path):
    with pytest.raises(CkptError, match="not a file name"):
        require_free(path, force=True)


@posix
def test_a_replaced_file_is_given_the_old_group_and_owner(tmp_path, monkeypatch):
    (tmp_path / "out").write_text("old")
    old, given = os.stat(tmp_path / "out"), []
    monkeypatch.setattr(os, "chown", lambda _, owner, group: given.append((owner, group)))
    write_text(str(tmp_path / "out"), "new", force=True)
    assert given[:2] == [(-1, old.st_gid), (old.st_uid, -1)]


@posix
def test_a_new_folders_files_reach_the_disk_before_it_is_named(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(
        system, "sync", lambda file: synced.append((os.fstat(file).st_ino, (tmp_path / "out").exists()))
    )
    with new_folder(str(tmp_path / "out"), force=False) as made:
        os.mkdir(f"{made}/logs")
        Path(made, "logs/copied").write_text("a copy")
    assert (os.stat(tmp_path / "out/logs/copied").st_ino, False) in synced


def test_an_error_about_an_input_keeps_its_place(tmp_path):
    with pytest.raises(CkptError) as caught, new_folder(str(tmp_path / "out"), force=False):
        raise CkptError("cut", place=Place("run/model-1.bpk"))
    assert caught.value.place == Place("run/model-1.bpk")


def test_a_folder_that_appears_meanwhile_is_not_replaced_without_force(tmp_path):
    with pytest.raises(CkptError), new_folder(str(tmp_path / "out"), force=False) as made:
        Path(made, "a").write_text("new")
        (tmp_path / "out").mkdir()
        (tmp_path / "out/a").write_text("mine")
    assert (tmp_path / "out/a").read_text() == "mine"


def test_a_full_disk_is_not_taken_for_a_name_in_use(tmp_path):
    with pytest.raises(CkptError, match="No space left"), new_file(str(tmp_path / "out"), force=False):
        raise OSError(errno.ENOSPC, "No space left on device")
