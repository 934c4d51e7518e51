"""The one writer: a layout of any format, streamed to a file that appears whole or not at all."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import BinaryIO

from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Place
from ckpt_tool.core.limits import MIB
from ckpt_tool.core.tensor import Span
from ckpt_tool.core.wording import size_text
from ckpt_tool.formats.layout import Layout, Piece
from ckpt_tool.formats.sharing import SHARED_CHUNK_BYTES, SharedFile, suits_a_thread
from ckpt_tool.storage import system
from ckpt_tool.storage.atomic import new_file
from ckpt_tool.storage.stores import LocalFile
from ckpt_tool.tensors import trees
from ckpt_tool.tensors.spans import CHUNK_BYTES, read_span
from ckpt_tool.tensors.stream import Progress, about, stream

STEP_BYTES = 16 * MIB
"""Between steps, progress is shown, Ctrl-C is heard and the disk is set to work."""
BUFFER_BYTES = MIB // 8
"""Anything shorter is gathered with its neighbours, which saves a system call each."""


def write_layout(
    layout: Layout, path: str, *, force: bool, verify: Callable[[str], None], progress: Progress | None = None
) -> int:
    """Write the file, and return its size.

    `verify` gets a path to the finished file before it becomes `path`. `progress` adds up to `layout.size`.
    """
    with new_file(path, force=force) as temporary:
        with io.BufferedWriter(io.FileIO(temporary, "r+"), BUFFER_BYTES) as file:
            if layout.stream:
                output = _Output(file, None)
                for chunk in layout.stream(progress or _unheeded):
                    output.write(chunk)
            else:
                if layout.size > STEP_BYTES:
                    _require_room(path, layout.size)
                    system.reserve(file.fileno(), layout.size)
                output = _Output(file, progress)
                _write_pieces(layout, output)
            output.step()
            size = file.tell()
        verify(temporary)
        if system.OPEN_FILES_ARE_LOCKED and os.path.exists(path):
            _close_sources_at(path, layout)
    return size


def _write_pieces(layout: Layout, output: "_Output") -> None:
    output.write(layout.head)
    put_off: dict[str, Piece] = {}
    for offset, content in _runs(layout.pieces):
        output.pad_to(offset)
        if isinstance(content, Span):
            output.copy(content)
        elif content.name not in put_off and suits_a_thread(content):
            put_off[content.name] = content
            output.skip(content.length)
        else:
            output.compute(content)
    output.pad_to(layout.size)
    if put_off:
        output.fill_in(put_off)


def _chunks_of(piece: Piece, size: int) -> Iterator[memoryview]:
    done = 0
    for chunk in stream(piece.tensor, size):
        done += len(chunk)
        yield chunk
    if done != piece.length:
        raise _bug(f"it gave {done:,} bytes, but {piece.length:,} were planned")


def _unheeded(count: int) -> None:
    pass


def _require_room(path: str, size: int) -> None:
    """Finding out by writing would fill the disk for every other program too, as one mistyped size could."""
    import shutil

    with suppress(OSError):
        free = shutil.disk_usage(os.path.dirname(os.path.realpath(path))).free
        if 0 < free < size:  # file systems that do not know say 0
            message = f"cannot write it: it would take {size_text(size)}, and its disk has {size_text(free)} free"
            hint = "Free some space, or write to another disk. If the size is a surprise, check the rules."
            raise CkptError(message, hint=hint, place=Place(path))


def _runs(pieces: list[Piece]) -> Iterator[tuple[int, Span | Piece]]:
    """What goes at each offset. Spans that are neighbours in both files become one."""
    start, run = 0, None
    for offset, content in _contents(pieces):
        if (
            run
            and isinstance(content, Span)
            and content.store is run.store
            and content.offset - run.offset == offset - start == run.length
        ):
            run = Span(run.store, run.offset, run.length + content.length)
            continue
        if run:
            yield start, run
        if isinstance(content, Span):
            start, run = offset, content
        else:
            run = None
            yield offset, content
    if run:
        yield start, run


def _contents(pieces: list[Piece]) -> Iterator[tuple[int, Span | Piece]]:
    for piece in pieces:
        data = piece.tensor.data
        if type(data) is Span and data.length == piece.length:
            yield piece.offset, data
            continue
        with about(piece.name):
            if (length := trees.byte_count(piece.tensor)) != piece.length:
                raise _bug(f"it has {length:,} bytes, but {piece.length:,} were planned")
            if not length:
                continue
            tensor = trees.simplify(piece.tensor)
            spans = trees.plain_spans(tensor)
        offset = piece.offset
        if spans is None:
            yield offset, piece._replace(tensor=tensor)
        for span in spans or ():
            yield offset, span
            offset += span.length


class _Output:
    def __init__(self, file: BinaryIO, progress: Progress | None) -> None:
        self._file = file
        self._progress = progress
        self._position = 0
        self._last_step = 0

    def write(self, content: bytes | memoryview) -> None:
        self._file.write(content)
        self._advance(len(content))

    def pad_to(self, offset: int) -> None:
        if offset < self._position:
            raise _bug(f"two things were planned for byte {offset:,}")
        if offset > self._position:
            self.write(bytes(offset - self._position))

    def copy(self, span: Span) -> None:
        store, offset, length = span
        if length >= BUFFER_BYTES and (source := store.fileno()) is not None:
            self._file.flush()
            while length:
                # Steps end on round offsets, where a file system that can share blocks will.
                wanted = min(length, STEP_BYTES - self._position % STEP_BYTES)
                if not (done := system.kernel_copy(source, offset, self._file.fileno(), wanted)):
                    break
                offset, length = offset + done, length - done
                self._advance(done)
            self._file.seek(self._position)
        for chunk in read_span(Span(store, offset, length)):
            self.write(chunk)

    def compute(self, piece: Piece) -> None:
        with about(piece.name):
            for chunk in _chunks_of(piece, CHUNK_BYTES):
                self.write(chunk)

    def skip(self, length: int) -> None:
        """Leave room for `fill_in`, which reports its own progress."""
        self.step()
        self._position += length
        self._last_step = self._position
        self._file.seek(self._position)

    def fill_in(self, pieces: dict[str, Piece]) -> None:
        """Compute the pieces that were skipped, side by side."""
        from ckpt_tool.tensors.scanning import in_threads

        shared = SharedFile(self._file)

        def compute(name: str, advance: Progress) -> None:
            piece = pieces[name]
            position = piece.offset
            for chunk in _chunks_of(piece, SHARED_CHUNK_BYTES):
                shared.write_at(position, chunk)
                position += len(chunk)
                advance(len(chunk))
            system.start_writeback(self._file.fileno(), piece.offset, piece.length)

        in_threads(list(pieces), compute, self._progress)
        self._file.seek(self._position)

    def _advance(self, count: int) -> None:
        self._position += count
        if self._position - self._last_step >= STEP_BYTES:
            self.step()

    def step(self) -> None:
        if count := self._position - self._last_step:
            system.start_writeback(self._file.fileno(), self._last_step, count)
            self._last_step = self._position
            if self._progress:
                self._progress(count)


def _close_sources_at(path: str, layout: Layout) -> None:
    """Windows will not replace a file that is open, as OUT is when it is also the source."""
    target = os.stat(path)
    for store in {store for piece in layout.pieces for store in trees.stores(piece.tensor)}:
        if isinstance(store, LocalFile) and os.path.samestat(os.fstat(store.fileno()), target):
            store.close()


def _bug(message: str) -> CkptError:
    return CkptError(message, hint="Nothing was written. This is a fault in ckpt: please report it.")
