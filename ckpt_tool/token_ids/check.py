"""`check --ids` and `--labels`: read each DATA, and hold it against its layer."""

import os
import re
from collections.abc import Sequence

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.errors import CkptError, VerdictError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Finding, Place
from ckpt_tool.core.tensor import Store
from ckpt_tool.core.wording import plural
from ckpt_tool.storage.locations import shown
from ckpt_tool.storage.stores import open_store
from ckpt_tool.token_ids import findings as indices
from ckpt_tool.token_ids.bounds import Bound, find_bound
from ckpt_tool.token_ids.readers.cells import Unreadable, Use, choose_name, find_name
from ckpt_tool.token_ids.readers.lines import Text
from ckpt_tool.token_ids.readers.tally import Tally
from ckpt_tool.token_ids.readers.texts import read_text_indices

_KINDS = "DATA is a tokenizer.json, vocab.txt, .npy, .safetensors, CSV, TSV or JSON Lines file, or a count."


class Request(NamedTuple):
    """`[LAYER=]DATA[#name]`, taken apart."""

    layer: str | None
    data: str
    part: str | None

    @classmethod
    def parse(cls, text: str, folder: str = "") -> "Request":
        """A file that is really there, in `folder`, may have `=` or `#` in its name."""

        def exists(path: str) -> bool:
            return os.path.isfile(os.path.join(folder, path))

        named = None if exists(text) or exists(text.rpartition("#")[0]) else re.fullmatch(r"([^/\\:=]*)=(.*)", text)
        layer, rest = named.groups() if named else (None, text)
        data, _, part = (rest, "", "") if "#" not in rest or exists(rest) else rest.rpartition("#")
        return cls(layer, data, part or None)

    @property
    def is_count(self) -> bool:
        return bool(re.fullmatch(r"[+-]?[0-9][0-9_]{0,24}", self.data))

    def __str__(self) -> str:
        return ("" if self.layer is None else f"{self.layer}=") + self.data + (f"#{self.part}" if self.part else "")


def check_indices(
    source: Checkpoint, target: Checkpoint | None, *, ids: Sequence[str], labels: Sequence[str]
) -> tuple[list[Finding], list[str]]:
    """`source` has been through the rules. The model's size counts where it is known, and otherwise the file's."""
    findings: list[Finding] = []
    notes: list[str] = []
    asked: dict[Use, Sequence[str]] = {"ids": ids, "labels": labels}
    for use, texts in asked.items():
        for text in texts:
            findings += _check(Request.parse(text), use, source, target or source, notes)
    return findings, notes


def _check(request: Request, use: Use, weights: Checkpoint, model: Checkpoint, notes: list[str]) -> list[Finding]:
    data = shown(request.data)
    bound = find_bound(model, request.layer, use, str(Request(None, data, request.part)))
    trained = _in_weights(weights, bound, use)
    if len(bound.sizes) != 1 and trained:
        bound = trained
    field = model.tensors[bound.weight].place

    def place_of(tally: Tally) -> Place | None:
        return field if request.is_count else Place(data, tally.examples[0].line)

    # Of two possible sizes, only what lies outside the larger is out for certain.
    tally = tally_of(request, use, max(bound.sizes, default=0))
    notes += tally.notes
    if tally.empty:
        notes.append(f"{data} has {plural(tally.empty, 'row')} with no {use.removesuffix('s')}.")
    if bound.sizes and tally.out_of_range:
        return [indices.out_of_range(tally, bound, use, place_of(tally), weights)]
    highest = tally.highest or 0
    if not bound.sizes or highest >= bound.sizes[0]:
        return [indices.size_unknown(bound, use, field)]
    if trained and highest >= trained.sizes[0]:
        tally = tally_of(request, use, trained.sizes[0])
        return [indices.outgrown(tally, bound, use, place_of(tally), weights)]
    notes.append(indices.in_range(tally, bound, use, None if request.is_count else data))
    return []


def _in_weights(weights: Checkpoint, bound: Bound, use: Use) -> Bound | None:
    """The same layer in the checkpoint, if that shows its size beyond doubt."""
    tensor = weights.tensors.get(bound.weight)
    if tensor is None or len(tensor.shape) < 2:
        return None
    found = find_bound(weights, bound.weight, use, "")
    # A file does not record a Linear's layout, so a weight that has the model's size on either axis is not too small.
    lies_otherwise = not bound.is_embedding and len(bound.sizes) == 1 and bound.sizes[0] in tensor.shape
    return found if len(found.sizes) == 1 and not lies_otherwise else None


def tally_of(request: Request, use: Use, size: int) -> Tally:
    tally = Tally(size)
    if not request.data:
        raise CkptError(f"--{use} names no data", hint=_KINDS)
    if request.is_count:
        count = int(request.data.replace("_", ""))
        if count < 1:
            raise CkptError(f"--{use} {request.data} is not a count", hint=f"Give how many {use} there are.")
        tally.add_count(count)
        return tally
    store = open_store(request.data)
    _read(store, request.part, use, tally)
    if not tally.count:
        where = f"its {tally.part}" if tally.part else "it"
        raise CkptError(f"{where} holds no {use}", hint="Check that this is the right data.", place=Place(store.name))
    # Read as indices, one-hot rows are 0 and 1, and would pass against any layer.
    if tally.count > (width := tally.one_hot_width or 0) > size > 0:
        message = f"its rows seem to be one-hot over {width:,} classes, and the layer has room for {size:,}"
        hint = f"If so, give the count: --{use} {width}. If they are indices, the count is 2."
        raise CkptError(message, hint=hint, place=Place(store.name))
    return tally


def _read(store: Store, part: str | None, use: Use, tally: Tally) -> None:
    head = store.read(0, min(store.size, 16))
    if head.startswith(b"\x93NUMPY"):
        from ckpt_tool.token_ids.readers.arrays import read_npy

        if part:
            message = f"a .npy file holds one array, so there is no {part!r} in it"
            raise CkptError(message, hint="Leave out the # and the name.", place=Place(store.name))
        read_npy(store, tally)
    elif head[4:9].endswith(b"\0\0\0{"):
        _read_safetensors(store, part, use, tally)
    elif (text := Text(store)).is_binary:
        raise CkptError(f"{use} cannot be read from this kind of file", hint=_KINDS, place=Place(store.name))
    else:
        read_text_indices(text, part, use, tally)


def _read_safetensors(store: Store, part: str | None, use: Use, tally: Tally) -> None:
    from ckpt_tool.formats.detect import read_checkpoint
    from ckpt_tool.token_ids.readers.arrays import read_tensor

    try:
        tensors = read_checkpoint(store).tensors
        names = list(tensors)
        name = names[find_name(part, names, "tensor") if part else choose_name(names, use, "tensor", store.name)]
    except Unreadable as fault:
        raise CkptError(fault.message, hint=fault.hint, place=Place(store.name)) from None
    except VerdictError as error:  # damaged data is no verdict on the checkpoint
        raise CkptError(error.message, hint=error.hint, place=error.place) from None
    tally.part = f"tensor {name}"
    read_tensor(tensors[name], store.name, tally)
