"""The ways that `torch.save` has laid a pickle and its storages in a file: zip, one stream, and tar."""

import struct
from collections import defaultdict
from contextlib import nullcontext, suppress
from typing import Any, Literal

from ckpt_tool.core import limits
from ckpt_tool.core.errors import VerdictError, corrupt, foreign, over_limit
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.tensor import Span, Store
from ckpt_tool.core.wording import some
from ckpt_tool.formats.damage import BrokenOffError, read_header
from ckpt_tool.formats.pytorch import zips
from ckpt_tool.formats.pytorch.members import Stored
from ckpt_tool.formats.pytorch.objects import Object, Persistent, Pickle
from ckpt_tool.formats.pytorch.pickles import Unpickler
from ckpt_tool.formats.pytorch.storages import Element, Storage, View, element_named, is_size, storage_element
from ckpt_tool.storage.locations import require_inside

MOST_TAR_ENTRIES = 100_000

_STREAM_VERSION = 1001
_TAR_BLOCK = 512
_TAR_PARTS = ("storages", "tensors", "pickle")
_SAVE_IT = "In PyTorch, write the weights with torch.save(model.state_dict(), path)."


class Saved(NamedTuple):
    container: Literal["zip", "stream", "tar", "pickle"]
    pickle: Pickle
    outside: dict[Persistent, Storage | View]
    """What the pickle's references stand for."""
    big_endian: bool = False
    """Whether it says that a big-endian machine wrote it."""
    script: bool = False
    script_constants: int = 0
    misleading_directory: bool = False
    checksums: bool = True
    end: int = 0
    """Where a stream's last storage ends, which is past the end of a file that was cut."""
    is_cut: bool = False
    """A zip or a tar breaks off among its storages. Those that are lost stand past the end of the file."""
    lacks_directory: bool = False


def read_zip(store: Store, unpickler: Unpickler) -> Saved:
    """What PyTorch has written since 1.6."""
    try:
        return _read_members(store, unpickler, zips.read_archive(store))
    except zips.NoDirectoryError:
        from ckpt_tool.formats.pytorch.cut_zips import remains_of

        remains = remains_of(store, _storage_sizes)
        if remains is None or not any(map(_is_main_pickle, remains.members)):
            raise
    saved = _read_members(store, unpickler, zips.Archive(remains.members, False), is_cut=not remains.has_all)
    return saved._replace(lacks_directory=True)


def _is_main_pickle(path: str) -> bool:
    return f"/{path}".endswith("/data.pkl")


def _storage_sizes(member: Stored) -> dict[str, int]:
    if not _is_main_pickle(member.path):
        return {}
    root = member.path.removesuffix("data.pkl")
    declared = (_declared(reference, member.name) for reference in _pickle_in(member, Unpickler()).references)
    return {f"{root}data/{key}": count * element.width for key, element, count in declared}


def _pickle_in(member: Stored, unpickler: Unpickler) -> Pickle:
    if member.size > limits.HEADER_BYTES:
        raise over_limit(member.name, "the size of its pickle", member.size, limits.HEADER_BYTES)
    return unpickler.load(member, read_ahead=member.size)


def _read_members(store: Store, unpickler: Unpickler, archive: zips.Archive, *, is_cut: bool = False) -> Saved:
    members, misleading = archive
    roots = [path.removesuffix("data.pkl") for path in members if _is_main_pickle(path)]
    if not roots:
        inside = f"holds {some([repr(path[:80]) for path in members])}" if members else "is empty"
        hint = f"If a checkpoint is inside, unpack it first. {_SAVE_IT}"
        raise foreign(store.name, f"this zip archive is not from torch.save: it has no data.pkl, and {inside}", hint)
    root = min(roots, key=len)
    require_inside(store, root + "data.pkl")
    big_endian = not is_cut and _is_big_endian(store, members.get(root + "byteorder"))
    source = members[root + "data.pkl"]
    pickle = _pickle_in(source, unpickler)
    outside: dict[Persistent, Storage | View] = {}
    for reference in pickle.references:
        key, element, count = _declared(reference, store.name)
        member = members.get(f"{root}data/{key}")
        if member is None and is_cut:
            outside[reference] = _lost_storage(store, element)
            continue
        if member is None:
            raise corrupt(store.name, f"its archive lacks the storage {key!r}")
        if member.size < count * element.width:
            message = (
                f"its storage {key!r} is cut short: expected {count * element.width:,} bytes, found {member.size:,}"
            )
            raise corrupt(store.name, message)
        outside[reference] = Storage(Span(member, 0, count * element.width), element, big_endian)
    script = root + "constants.pkl" in members
    constants = sum(path.startswith(root + "constants/") for path in members) if script else 0
    return Saved("zip", pickle, outside, big_endian, script, constants, misleading, bool(source.crc), is_cut=is_cut)


def _lost_storage(store: Store, element: Element) -> Storage:
    """Past the end of the file, and long enough for any view."""
    return Storage(Span(store, store.size, 2**62), element)


def _is_big_endian(store: Store, member: Store | None) -> bool:
    if member is None:
        return False
    order = member.read(0, member.size).strip() if member.size < 100 else b""
    if order not in (b"little", b"big"):
        raise corrupt(store.name, "its byte order is neither little nor big")
    return order == b"big"


def read_stream(store: Store, unpickler: Unpickler) -> Saved:
    """Before PyTorch 1.6: five pickles, then each storage after its length. These are little-endian on any machine."""
    magic = unpickler.load(store)
    version = unpickler.load(store, magic.end)
    if type(version.root) is not int or version.root != _STREAM_VERSION:
        raise corrupt(store.name, "its header has a version that PyTorch never wrote")
    system = unpickler.load(store, version.end)
    pickle = unpickler.load(store, system.end)
    pickle.rare_opcodes.update(magic.rare_opcodes)
    keys = unpickler.load(store, pickle.end)
    references = [reference for reference in pickle.references if not is_class_source(reference)]
    declared = {reference: _declared(reference, store.name) for reference in references}
    sizes = {key: count * element.width for key, element, count in reversed(declared.values())}
    order = [_key(key, store.name) for key in keys.root] if type(keys.root) is list else None
    if order is None or sorted(order) != sorted(sizes):
        raise corrupt(store.name, "its list of storages does not match its tensors")
    spans, end = {}, keys.end
    for key in order:
        spans[key] = Span(store, end + 8, sizes[key])
        end += 8 + sizes[key]
    if order and end <= store.size:  # a wrong size anywhere moves the last storage, so one read checks them all
        last = spans[order[-1]]
        counts = {count for key, _, count in declared.values() if key == order[-1]}
        if int.from_bytes(store.read(last.offset - 8, 8), "little") not in counts:
            raise corrupt(store.name, "its storages are not as long as its tensors say")
    outside: dict[Persistent, Storage | View] = {}
    for reference, (key, element, _) in declared.items():
        storage = Storage(spans[key], element)
        window = reference.id[5] if len(reference.id) > 5 else None
        outside[reference] = storage if window is None else storage.window(*_fields(window, 3, store.name)[1:])
    return Saved("stream", pickle, outside, _says_big_endian(system.root), end=end)


def read_plain(store: Store, unpickler: Unpickler) -> Saved:
    """What `pickle.dump` writes. Any storage is inside the pickle."""
    pickle = unpickler.load(store)
    if pickle.references:
        hint = "Name the whole .pt file, not the data.pkl from inside it."
        raise foreign(store.name, "this pickle refers to data that is not in it", hint)
    return Saved("pickle", pickle, {})


def read_tar(store: Store, unpickler: Unpickler) -> Saved:
    """Before PyTorch 0.1.10, as the first torchvision weights are: tables of storages and of tensors, and a pickle."""
    starts, is_cut = _tar_members(store)
    if not all(part in starts for part in _TAR_PARTS):
        if is_cut:
            raise BrokenOffError(store)
        hint = f"If a checkpoint is inside, unpack it first. {_SAVE_IT}"
        raise foreign(store.name, "this tar archive is not from torch.save", hint)
    storages: dict[str, Storage] = defaultdict(lambda: _lost_storage(store, element_named("uint8"))) if is_cut else {}
    try:
        with suppress(VerdictError) if is_cut else nullcontext():
            _add_tar_storages(storages, store, unpickler, starts["storages"])
        views = _tar_views(store, unpickler, starts["tensors"], storages)
        pickle = unpickler.load(store, starts["pickle"])
        outside: dict[Persistent, Storage | View] = {
            reference: views[_key(reference.id, store.name)]
            for reference in pickle.references
            if type(reference.id) is not tuple
        }
    except KeyError as error:
        raise corrupt(store.name, f"it refers to a storage or tensor {error} that it does not hold") from None
    big_endian = "sys_info" in starts and _says_big_endian(unpickler.load(store, starts["sys_info"]).root)
    return Saved("tar", pickle, outside, big_endian, is_cut=is_cut)


def is_class_source(reference: Persistent) -> bool:
    """Before 1.6, a whole module's pickle refers to the source of its class as it does to a storage."""
    return type(reference.id) is tuple and len(reference.id) > 1 and reference.id[0] == "module"


def _declared(reference: Persistent, file: str) -> tuple[str, Element, int]:
    fields = reference.id
    if type(fields) is not tuple or len(fields) < 5 or fields[0] != "storage" or not is_size(fields[4]):
        raise corrupt(file, "its pickle refers to something that is not a storage")
    return _key(fields[2], file), storage_element(fields[1], file), fields[4]


def _key(key: Any, file: str) -> str:
    if type(key) is int or (type(key) is str and len(key) < 256):
        return str(key)
    raise corrupt(file, "a storage in it has a malformed key")


def _fields(value: Any, count: int, file: str) -> tuple[Any, ...]:
    if type(value) is not tuple or len(value) != count:
        raise corrupt(file, "its table of storages or tensors is damaged")
    return value


def _says_big_endian(system: Any) -> bool:
    return type(system) is Object and any(key == "little_endian" and not value for key, value in system.entries())


def _tar_members(store: Store) -> tuple[dict[str, int], bool]:
    """Where each starts, and whether the file breaks off among the storages."""
    starts: dict[str, int] = {}
    at = 0
    for _ in range(32):  # PyTorch writes four members, each perhaps after an extended header
        if all(part in starts for part in _TAR_PARTS) or not any(header := read_header(store, at, _TAR_BLOCK)):
            break
        digits = header[124:136].strip(b" \0")
        if not digits.isdigit() or max(digits) > ord("7"):
            raise corrupt(store.name, "a header of its tar archive is damaged")
        size = int(digits, 8)
        name = header[:100].partition(b"\0")[0].decode("latin-1").removeprefix("./")
        if header[156] in b"0\0":
            starts[name] = at + _TAR_BLOCK
        if at + _TAR_BLOCK + size > store.size:
            if name != "storages":
                raise BrokenOffError(store)
            return starts, True
        at += _TAR_BLOCK + size + -size % _TAR_BLOCK
    return starts, False


def _tar_count(store: Store, unpickler: Unpickler, at: int) -> tuple[int, int]:
    count = unpickler.load(store, at, _TAR_BLOCK)
    if not is_size(count.root):
        raise corrupt(store.name, "its table of storages or tensors is damaged")
    if count.root > MOST_TAR_ENTRIES:
        raise over_limit(store.name, "the number of tensors in its tar archive", count.root, MOST_TAR_ENTRIES)
    return count.root, count.end


def _add_tar_storages(storages: dict[str, Storage], store: Store, unpickler: Unpickler, at: int) -> None:
    count, at = _tar_count(store, unpickler, at)
    for _ in range(count):
        entry = unpickler.load(store, at, _TAR_BLOCK)
        key, _, storage_type = _fields(entry.root, 3, store.name)
        element = storage_element(storage_type, store.name)
        length = int.from_bytes(unpickler.bytes_at(entry.end, 8), "little") * element.width
        storages[_key(key, store.name)] = Storage(Span(store, entry.end + 8, length), element)
        at = entry.end + 8 + length
        if at > store.size:
            raise BrokenOffError(store)
    windows = unpickler.load(store, at, _TAR_BLOCK).root
    for window in windows if type(windows) is list else [None]:
        key, whole, start, length = _fields(window, 4, store.name)
        storages[_key(key, store.name)] = storages[_key(whole, store.name)].window(start, length)


def _tar_views(store: Store, unpickler: Unpickler, at: int, storages: dict[str, Storage]) -> dict[str, View]:
    views = {}
    count, at = _tar_count(store, unpickler, at)
    for _ in range(count):
        entry = unpickler.load(store, at)
        key, storage_key, _ = _fields(entry.root, 3, store.name)
        rank = int.from_bytes(unpickler.bytes_at(entry.end, 4), "little")
        if rank > limits.RANK:
            raise over_limit(store.name, "the rank of a tensor", rank, limits.RANK)
        at = entry.end + 16 * (rank + 1)
        *sizes, offset = struct.unpack(f"<{2 * rank + 1}q", unpickler.bytes_at(entry.end + 8, 16 * rank + 8))
        storage = storages[_key(storage_key, store.name)]
        shape, strides = (sizes[:rank], sizes[rank:]) if rank else ([0], [1])  # no rank meant no elements then
        views[_key(key, store.name)] = View(storage, storage.element, offset, shape, strides)
    return views
