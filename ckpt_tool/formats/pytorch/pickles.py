"""Reads a pickle into an inert tree. Nothing that it names is imported, called or hashed.

The standard library's unpickler is not safe on hostile input even with every import refused: five bytes make it
allocate gigabytes, and a deep tuple as a key overflows the C stack.
"""

import re
import struct
from typing import Any

from ckpt_tool.core import limits
from ckpt_tool.core.errors import corrupt, over_limit
from ckpt_tool.core.tensor import Store
from ckpt_tool.formats.pytorch.objects import Global, Object, Persistent, Pickle

MOST_STEPS = 5_000_000
"""For all the pickles of one file. A tensor takes about 30."""

_STEPS_OF_A_RARE_OPCODE = 3  # they take that much longer
_FIRST_READ = 256 * 1024
_LONGEST_FIXED_STEP = 9
_LONGEST_LINE = 2**20
_U32 = struct.Struct("<I").unpack_from
_F64 = struct.Struct(">d").unpack_from
_I32 = struct.Struct("<i").unpack_from

# Opcodes with a length-prefixed operand: the prefix's width, and what the operand is.
_SIZED = {
    0x8C: (1, "text"),
    0x8D: (8, "text"),
    ord("U"): (1, "old text"),
    ord("T"): (4, "old text"),
    ord("C"): (1, "bytes"),
    ord("B"): (4, "bytes"),
    0x8E: (8, "bytes"),
    0x96: (8, "bytes"),
    0x8A: (1, "int"),
    0x8B: (4, "int"),
}
_SKIPPED_BYTES = {0x80: 1, 0x95: 8}  # PROTO, FRAME
_CONSTANTS = {ord("N"): None, 0x88: True, 0x89: False, ord(")"): ()}


class _RareSteps:
    """What the rare opcodes share with the main loop, and what they showed."""

    def __init__(
        self, outer: list[list[Any]], memo: dict[int, Any], objects: list[Object], references: list[Persistent]
    ) -> None:
        self.outer = outer
        self.memo = memo
        self.objects = objects
        self.references = references
        self.opcodes: set[int] = set()
        self.lone_int_key = False


class Unpickler:
    """Reads pickles that follow each other in a store, in few reads and on one budget of steps."""

    def __init__(self) -> None:
        self._steps_left = MOST_STEPS
        self._store: Store | None = None
        self._data = b""
        self._base = 0

    def load(self, store: Store, offset: int = 0, read_ahead: int = _FIRST_READ) -> Pickle:
        """Read the pickle that starts at `offset`."""
        if store is not self._store or not self._base <= offset < self._base + len(self._data):
            self._store, self._data, self._base = store, b"", offset
        self._start, self._read_ahead = offset - self._base, read_ahead
        try:
            return self._run(store)
        except (IndexError, KeyError, ValueError, struct.error):
            raise corrupt(store.name, "its pickle is damaged or cut short") from None

    def bytes_at(self, offset: int, length: int) -> bytes:
        """Raw bytes of the last store, which are often in the buffer already."""
        assert self._store
        found = self._data[at : at + length] if (at := offset - self._base) >= 0 else b""
        return found if len(found) == length else self._store.read(offset, length)

    def _fill(self, end: int) -> bytes:
        """The buffer, grown to `end` if the store is that long."""
        assert self._store
        have, left = len(self._data), self._store.size - self._base
        if have < end and have < left:
            most = self._start + limits.HEADER_BYTES + 2 * _LONGEST_FIXED_STEP
            if min(end, left) > most:
                raise over_limit(self._store.name, "the size of its pickle", None, limits.HEADER_BYTES)
            wanted = min(max(end, 4 * have, self._read_ahead), left, most)
            self._data += self._store.read(self._base + have, wanted - have)
        return self._data

    def _take(self, at: int, length: int) -> bytes:
        assert self._store
        if self._base + at + length > self._store.size:
            raise IndexError
        return self._fill(at + length)[at : at + length]

    def _line(self, at: int) -> tuple[bytes, int]:
        end = self._data.find(b"\n", at)
        if end < 0:
            end = self._fill(len(self._data) + _LONGEST_LINE).index(b"\n", at)
        return self._data[at:end], end + 1

    def _run(self, store: Store) -> Pickle:
        """The opcodes of a state dict, the commonest first. A method call for each would double the time."""
        stack: list[Any] = []
        outer: list[list[Any]] = []
        memo: dict[int, Any] = {}
        objects: list[Object] = []
        references: list[Persistent] = []
        rare = _RareSteps(outer, memo, objects, references)
        fetches = 0
        data, at, safe = self._data, self._start, -1
        steps_left = self._steps_left
        while steps_left > 0:
            steps_left -= 1
            if at > safe:
                data = self._fill(at + _LONGEST_FIXED_STEP)
                safe = len(data) - _LONGEST_FIXED_STEP
            op = data[at]
            at += 1
            if op == 0x72:  # LONG_BINPUT
                memo[_U32(data, at)[0]] = stack[-1]
                at += 4
            elif op == 0x68:  # BINGET
                stack.append(memo[data[at]])
                at += 1
                fetches += 1
            elif op == 0x4B:  # BININT1
                stack.append(data[at])
                at += 1
            elif op == 0x28:  # MARK
                outer.append(stack)
                stack = []
            elif op == 0x74:  # TUPLE
                outer[-1].append(tuple(stack))
                stack = outer.pop()
            elif op == 0x58:  # BINUNICODE
                length = _U32(data, at)[0]
                at += 4 + length
                raw = data[at - length : at] if at <= len(data) else self._take(at - length, length)
                stack.append(raw.decode("utf-8", "backslashreplace"))
            elif op == 0x52 or op == 0x81:  # REDUCE, NEWOBJ
                args = stack.pop()
                stack[-1] = Object(stack[-1], _checked(args, tuple), op == 0x52)
                objects.append(stack[-1])
            elif op in _CONSTANTS:
                stack.append(_CONSTANTS[op])
            elif 0x85 <= op <= 0x87:  # TUPLE1 to TUPLE3
                first = len(stack) + 0x84 - op
                if first < 0:
                    raise IndexError
                stack[first:] = [tuple(stack[first:])]
            elif op == 0x4D:  # BININT2
                stack.append(data[at] | data[at + 1] << 8)
                at += 2
            elif op == 0x51:  # BINPERSID
                stack[-1] = Persistent(stack[-1])
                references.append(stack[-1])
            elif op == 0x71:  # BINPUT
                memo[data[at]] = stack[-1]
                at += 1
            elif op == 0x4A:  # BININT
                stack.append(_I32(data, at)[0])
                at += 4
            elif op == 0x6A:  # LONG_BINGET
                stack.append(memo[_U32(data, at)[0]])
                at += 4
                fetches += 1
            elif op == 0x47:  # BINFLOAT
                stack.append(_F64(data, at)[0])
                at += 8
            elif op == 0x94:  # MEMOIZE
                memo[len(memo)] = stack[-1]
            elif op == 0x2E:  # STOP
                self._steps_left = steps_left
                return Pickle(
                    stack[-1], self._base + at, objects, references, memo, fetches, rare.opcodes, rare.lone_int_key
                )
            else:
                steps_left -= _STEPS_OF_A_RARE_OPCODE - 1
                at, stack = self._rare_step(op, at, stack, rare)
        raise over_limit(store.name, "the number of steps in its pickle", None, MOST_STEPS)

    def _rare_step(self, op: int, at: int, stack: list[Any], state: "_RareSteps") -> tuple[int, list[Any]]:
        """Run any other opcode. Gives the next offset, and the stack that is then on top."""
        state.opcodes.add(op)
        if op in b"eud\x90\x91l1oi":  # those that take all since the last MARK
            below = state.outer.pop()
            return self._use_marked(op, at, stack, below, state.objects), below
        if op == 0x30 and not stack:  # POP takes a bare mark too
            return at, state.outer.pop()
        if op in b"sab02}]\x8f\x92\x93\x98":  # those with no operand
            state.lone_int_key |= op == 0x73 and type(stack[-2]) is int
            _rearrange(op, stack, state.objects)
        elif op == 0x70:  # PUT
            line, at = self._line(at)
            state.memo[_index(line)] = stack[-1]
        elif op == 0x67:  # GET
            line, at = self._line(at)
            stack.append(state.memo[_index(line)])
        elif op in _SKIPPED_BYTES:
            at += _SKIPPED_BYTES[op]
        else:
            value, at = self._value(op, at)
            stack.append(value)
            if type(value) is Persistent:
                state.references.append(value)
        return at, stack

    def _use_marked(self, op: int, at: int, marked: list[Any], stack: list[Any], objects: list[Object]) -> int:
        if op in b"e\x90":  # APPENDS, ADDITEMS
            _append(stack[-1], marked)
        elif op in b"l\x91":  # LIST, FROZENSET
            stack.append(marked)
        elif op in b"ud":  # SETITEMS, DICT
            if op == 0x64:
                _rearrange(0x7D, stack, objects)
            _set(stack[-1], marked)
        elif op in b"oi":  # OBJ, INST
            maker, at = (marked.pop(0), at) if op == 0x6F else self._value(0x63, at)
            stack.append(Object(maker, tuple(marked), called=True))
            objects.append(stack[-1])
        return at

    def _value(self, op: int, at: int) -> tuple[Any, int]:
        if op in _SIZED:
            width, kind = _SIZED[op]
            length = int.from_bytes(self._data[at : at + width], "little")
            return _decode(self._take(at + width, length), kind), at + width + length
        if 0x82 <= op <= 0x84:  # EXT1 to EXT4
            return Global("copyreg", "extension"), at + 2 ** (op - 0x82)
        line, at = self._line(at)
        if op == 0x63:  # GLOBAL
            name, at = self._line(at)
            return Global(line.decode(), name.decode()), at
        return _text_value(op, line), at


def _text_value(op: int, line: bytes) -> Any:
    """The value that an opcode of protocol 0 spells on its line."""
    if op in b"IL":  # INT, LONG
        if line in (b"00", b"01"):
            return line == b"01"
        return int(line.removesuffix(b"L")) if len(line) < 40 else float("inf")
    if op == 0x46:  # FLOAT
        return float(line)
    if op == 0x56:  # UNICODE
        return line.decode("raw-unicode-escape").encode("utf-8", "backslashreplace").decode()
    if op == 0x53:  # STRING, with Python 2's escapes
        if not re.fullmatch(rb"""(['"])(?:(?!\1)[ -\[\]-~]|\\[\\'"tnr]|\\x[0-9a-f]{2})*+\1""", line):
            raise ValueError
        return _decode(line[1:-1].decode("unicode-escape").encode("latin-1"), "old text")
    if op == 0x50:  # PERSID
        return Persistent(line.decode())
    raise ValueError


def _rearrange(op: int, stack: list[Any], objects: list[Object]) -> None:
    if op == 0x7D:  # EMPTY_DICT
        stack.append(Object())
        objects.append(stack[-1])
    elif op in b"]\x8f":  # EMPTY_LIST, EMPTY_SET
        stack.append([])
    elif op == 0x32:  # DUP
        stack.append(stack[-1])
    elif op != 0x98:  # READONLY_BUFFER changes nothing, and POP only pops
        top = stack.pop()
        if op == 0x73:  # SETITEM
            key = stack.pop()
            _set(stack[-1], [key, top])
        elif op == 0x61:  # APPEND
            _append(stack[-1], [top])
        elif op == 0x62:  # BUILD
            _checked(stack[-1], Object).state = top
        elif op == 0x93:  # STACK_GLOBAL
            stack[-1] = Global(_checked(stack[-1], str), _checked(top, str))
        elif op == 0x92:  # NEWOBJ_EX
            args = _checked(stack.pop(), tuple)
            stack[-1] = Object(stack[-1], (args, top))
            objects.append(stack[-1])


def _checked(value: Any, expected: type) -> Any:
    if type(value) is not expected:
        raise ValueError
    return value


def _set(target: Any, pairs: list[Any]) -> None:
    if len(pairs) % 2:
        raise ValueError
    if _checked(target, Object).pairs:
        target.pairs += pairs
    else:
        target.pairs = pairs


def _append(target: Any, items: list[Any]) -> None:
    if type(target) is list:
        target += items
    elif _checked(target, Object).items:
        target.items += items
    else:
        target.items = items


def _index(line: bytes) -> int:
    if len(line) > 10:
        raise ValueError
    return int(line)


def _decode(raw: bytes, kind: str) -> Any:
    if kind == "int":  # a longer one is never a size, and would be slow to print
        return int.from_bytes(raw, "little", signed=True) if len(raw) <= 32 else float("inf")
    if kind == "text":
        return raw.decode("utf-8", "backslashreplace")
    try:
        return raw if kind == "bytes" else raw.decode()
    except UnicodeDecodeError:
        return raw
