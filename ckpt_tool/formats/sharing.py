"""Lets several threads compute tensors into one file, since arithmetic on one core is slower than a good disk."""

import threading
from typing import BinaryIO

from ckpt_tool.core.limits import MIB
from ckpt_tool.formats.layout import Piece
from ckpt_tool.tensors import trees

SHARED_CHUNK_BYTES = MIB
"""Threads take turns at the interpreter's lock between steps, so they gain from fewer, longer ones."""
_MOST_HELD_BYTES = 4 * MIB


def suits_a_thread(piece: Piece) -> bool:
    """Each thread adds what its tensor holds to the peak of memory, and a remote store need not be safe to share."""
    if piece.length < SHARED_CHUNK_BYTES or not trees.has_arithmetic(piece.tensor):
        return False
    is_local = all(store.fileno() is not None for store in trees.stores(piece.tensor))
    return is_local and trees.held_bytes(piece.tensor) <= _MOST_HELD_BYTES


class SharedFile:
    """One file in which each thread writes at offsets of its own."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._seeking = threading.Lock()

    def write_at(self, offset: int, content: bytes | memoryview) -> None:
        with self._seeking:
            self._file.seek(offset)
            self._file.write(content)
