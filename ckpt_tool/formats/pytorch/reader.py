"""PyTorch files: a pickle that describes the tensors, and flat storages that they are views of.

    zip     ROOT/data.pkl, ROOT/byteorder, and ROOT/data/KEY for each storage (PyTorch 1.6 on)
    stream  five pickles (magic number, version, system, the content, the keys), then each storage after its count
    tar     the members `storages`, `tensors` and `pickle` (before PyTorch 0.1.10)
    pickle  what `pickle.dump` writes, with the storages inside

`containers` finds the parts, `pickles` reads a pickle without running it, `naming` finds the tensors in that, and
`tensors` describes each. Recognising a file imports none of them.
"""

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.errors import foreign
from ckpt_tool.core.tensor import Store

# The number that opens the format from before PyTorch 1.6, as binary and as text pickles spell it.
_STREAM_MAGICS = (bytes.fromhex("8a0a6cfc9c46f9206aa85019"), b"L119547037146038801333356")
_HEAD = 262


def recognises(head: bytes) -> bool:
    """Whether the file starts as one of the four containers does."""
    return _container(head) is not None


def read(store: Store) -> Checkpoint:
    """Describe the tensors. Their storages are not read."""
    from ckpt_tool.formats.pytorch.contents import checkpoint_in

    container = _container(store.read(0, min(_HEAD, store.size)))
    if container is None:
        raise foreign(store.name, "this is not a PyTorch file", "Name a file that torch.save wrote.")
    return checkpoint_in(store, container)


def _container(head: bytes) -> str | None:
    if head[4:9] == b"\0\0\0\0{":  # a safetensors file begins with a length, which may look like anything
        return None
    if head.startswith((b"PK\3\4", b"PK\5\6")):
        return "zip"
    if head[257:262] == b"ustar" and head[99] == 0:
        return "tar"
    if any(head.startswith(magic, start) for magic in _STREAM_MAGICS for start in (0, 2, 11)):
        return "stream"
    if head[:1] == b"\x80" and head[1:2] in (b"\2", b"\3", b"\4", b"\5") and head[2:3].strip(b"\0"):
        return "pickle"
    return None
