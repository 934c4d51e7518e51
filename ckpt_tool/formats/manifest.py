"""The manifest: a checkpoint or a model as JSON, without bytes."""

import json
import math
from collections.abc import Collection, Mapping
from typing import Any, NoReturn, TypeVar

from ckpt_tool.burn import releases
from ckpt_tool.core import limits
from ckpt_tool.core.checkpoint import Checkpoint, Incompatibility, Scalar, Unchecked
from ckpt_tool.core.dtype import BY_BOOL_STORE, BY_LABEL, DType, parse_dtype
from ckpt_tool.core.errors import VerdictError, foreign, over_limit
from ckpt_tool.core.finding import Code, Place
from ckpt_tool.core.forward import Forward
from ckpt_tool.core.tensor import Tensor, Values
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.core.wording import did_you_mean
from ckpt_tool.formats import manifest_forward
from ckpt_tool.formats.entries import require_text

T = TypeVar("T")

_KEYS = {
    *("ckpt", "type", "format", "role", "writer", "convention", "order", "metadata", "scalars", "tensors"),
    *("settings", "modules", "variants", "forward", "unchecked", "unreadable", "unreadable_by_import"),
    *("notes", "findings"),
}
_TENSOR_KEYS = {"shape", "dtype", "kind", "bool_store", "scheme", "layer", "param_id", "stats", "hash"}
_BY_KIND = {None: DType.ANY, "float": DType.ANY_FLOAT, "int": DType.ANY_INT, "bool": DType.BOOL, "complex": DType.C64}
_JSON_TYPES: dict[type, str] = {dict: "an object", list: "a list", str: "a string", int: "a whole number"}


def to_json(checkpoint: Checkpoint) -> dict[str, Any]:
    """The manifest of a checkpoint or a model."""
    of_import = [found for found in checkpoint.incompatibilities if _concerns_burn_import(found, checkpoint)]
    others = [found for found in checkpoint.incompatibilities if found not in of_import]
    content: dict[str, Any] = {
        "format": checkpoint.format,
        "role": checkpoint.role,
        "writer": checkpoint.writer,
        "convention": checkpoint.convention,
        "order": checkpoint.order,
        "metadata": dict(checkpoint.metadata),
        "scalars": {name: value if math.isfinite(value) else None for name, (_, value) in checkpoint.scalars.items()},
        "tensors": {name: _tensor_json(tensor) for name, tensor in checkpoint.tensors.items()},
        "settings": {path: dict(settings) for path, settings in checkpoint.settings.items()},
        "unchecked": [unchecked_json(part) for part in checkpoint.unchecked],
        "unreadable": [_incompatibility_json(found) for found in others],
    }
    if of_import:
        content["unreadable_by_import"] = [_incompatibility_json(found) for found in of_import]
    if checkpoint.modules:
        content |= {"modules": dict(checkpoint.modules), "variants": sorted(checkpoint.variants)}
    if checkpoint.forward:
        content["forward"] = manifest_forward.to_json(checkpoint.forward)
    return content


def _concerns_burn_import(found: Incompatibility, checkpoint: Checkpoint) -> bool:
    """Its PyTorch recorder refuses much, which must not look like a fault to a reader who uses a store."""
    return checkpoint.format == "pytorch" and found.before == releases.STORES.since


def unchecked_json(part: Unchecked) -> dict[str, Any]:
    """A part of a model that is not known, as manifests and reports spell it."""
    file, line = part.place or (None, None)
    return {"path": part.path, "reason": part.reason, "file": file, "line": line, "assumed": part.assumed}


def _incompatibility_json(found: Incompatibility) -> dict[str, Any]:
    since, before = (version and str(version) for version in (found.since, found.before))
    return {"reason": found.reason, "since": since, "before": before, "names": list(found.names), "hint": found.hint}


def _tensor_json(tensor: Tensor) -> dict[str, Any]:
    dtype = tensor.dtype
    content: dict[str, Any] = {
        "shape": list(tensor.shape),
        "dtype": dtype.label if dtype.known else None,
        "kind": dtype.kind,
        "layer": tensor.layer,
        "param_id": None if tensor.param_id is None else str(tensor.param_id),  # JavaScript would round a number
    }
    if dtype.bool_store:
        content["bool_store"] = dtype.bool_store
    if tensor.scheme:
        content["scheme"] = tensor.scheme
    if tensor.values:
        content |= {"stats": tensor.values.stats and dict(tensor.values.stats), "hash": tensor.values.hash}
    return content


def read(content: dict[str, Any], file: str, text: str) -> Checkpoint:
    """Read a parsed manifest. Its `text` gives the line of each mistake."""
    top = _Object(content, "the manifest", "ckpt", file, text)
    if content.get("type", "manifest") != "manifest":
        message = f"this is ckpt's report of type {content['type']!r}, not a manifest"
        raise foreign(file, message, "A manifest is the output of `ckpt inspect CHECKPOINT --format json`.")
    if content.get("ckpt") is None:
        top.fail('"ckpt" is missing', 'Add "ckpt": 1.')
    if top.get("ckpt", int) != 1:
        raise foreign(file, f"this is a version {content['ckpt']} manifest, and ckpt reads 1", "Upgrade ckpt-tool.")
    top.refuse_misspellings(_KEYS)
    if top.get("tensors", dict) is None:
        top.fail('"tensors" is missing', 'Add "tensors": {"fc.weight": {"shape": [4, 2]}}.')
    if len(content["tensors"]) > limits.TENSORS:
        raise over_limit(file, "the number of tensors", len(content["tensors"]), limits.TENSORS)
    require_text(file, content["tensors"], "a tensor's name")
    return Checkpoint(
        file,
        top.get("format", str),
        {name: _tensor(top.child(name, entry)) for name, entry in content["tensors"].items()},
        has_data=False,
        role=top.choice("role", ("weights", "optimizer", "scheduler")) or "weights",
        writer=top.get("writer", str),
        convention=top.choice("convention", ("burn", "pytorch")),
        order=top.choice("order", ("declaration", "file")) or "file",
        metadata=top.map_of("metadata", str),
        scalars={name: _scalar(top, name, value) for name, value in (top.get("scalars", dict) or {}).items()},
        incompatibilities=tuple(
            map(_incompatibility, [*top.children("unreadable"), *top.children("unreadable_by_import")])
        ),
        modules=top.map_of("modules", str),
        variants=frozenset(top.list_of("variants", str)),
        settings=top.map_of("settings", dict),
        forward={path: _forward(top, path, calls) for path, calls in top.map_of("forward", list).items()},
        unchecked=tuple(map(_unchecked, top.children("unchecked"))),
    )


class _Object:
    """A JSON object whose mistakes are reported at the line of `key`."""

    def __init__(self, content: Any, title: str, key: str, file: str, text: str) -> None:
        self.content, self.title, self._key, self.file, self._text = content, title, key, file, text
        if not isinstance(content, dict):
            self.fail("it must be an object", 'For a tensor, write {"shape": [4, 2]}.')

    def child(self, key: str, content: Any) -> "_Object":
        return _Object(content, key, key, self.file, self._text)

    def children(self, key: str) -> "list[_Object]":
        return [self.child(key, item) for item in self.list_of(key, dict)]

    def fail(self, problem: str, hint: str = "Correct it, or make the manifest again with `ckpt inspect`.") -> NoReturn:
        position = self._text.find(json.dumps(self._key, ensure_ascii=False))
        place = Place(self.file, self._text.count("\n", 0, position) + 1 if position >= 0 else None)
        raise VerdictError(f"{self.title}: {problem}", hint=hint, place=place, code=Code.CORRUPT_FILE)

    def refuse_misspellings(self, keys: set[str]) -> None:
        """Other keys are the author's own notes, but a misspelt one would turn a check off."""
        for key in self.content.keys() - keys:
            if len(key) < 40 and (hint := did_you_mean(key, keys - self.content.keys(), cutoff=0.8)):
                self.fail(f"unknown key {key!r}", hint)

    def get(self, key: str, kind: type[T]) -> T | None:
        value: T | None = self.content.get(key)
        if value is not None and type(value) is not kind:
            self.fail(f'"{key}" must be {_JSON_TYPES[kind]}')
        return value

    def choice(self, key: str, choices: Collection[str]) -> Any:
        value = self.get(key, str)
        if value is not None and value not in choices:
            self.fail(f"unknown {key} {value!r}", f"Choose from {', '.join(choices)}.")
        return value

    def list_of(self, key: str, kind: type[T]) -> list[T]:
        items = self.get(key, list) or []
        if not all(type(item) is kind for item in items):
            self.fail(f'each item of "{key}" must be {_JSON_TYPES[kind]}')
        return items

    def map_of(self, key: str, kind: type[T]) -> Mapping[str, T]:
        items = self.get(key, dict) or {}
        if not all(type(item) is kind for item in items.values()):
            self.fail(f'each value of "{key}" must be {_JSON_TYPES[kind]}')
        return items


def _tensor(entry: _Object) -> Tensor:
    entry.refuse_misspellings(_TENSOR_KEYS)
    shape = entry.get("shape", list)
    if shape is None or not all(size is None or (type(size) is int and 0 <= size < 2**63) for size in shape):
        entry.fail('"shape" must be a list of sizes', "For example [4, 2], with null for a size that is not known.")
    if len(shape) > limits.RANK:
        raise over_limit(entry.file, f"the rank of {entry.title}", len(shape), limits.RANK)
    param_id = str(entry.content.get("param_id") or "0")
    if not (param_id.isascii() and param_id.isdigit() and len(param_id) <= 20):
        entry.fail('"param_id" must be a number, or one in quotes')
    digest, stats = entry.get("hash", str), entry.get("stats", dict)
    if stats and not all(
        value is None or (type(value) in (int, float) and abs(value) < math.inf) for value in stats.values()
    ):
        entry.fail('"stats" must hold numbers')
    return Tensor(
        tuple(shape),
        _dtype(entry),
        param_id=None if entry.content.get("param_id") is None else int(param_id),
        scheme=entry.get("scheme", dict),
        layer=entry.get("layer", str),
        values=Values(digest, stats) if digest or stats else None,
    )


def _dtype(entry: _Object) -> DType:
    label, kind = entry.get("dtype", str), entry.choice("kind", ("float", "int", "bool", "complex"))
    dtype = _BY_KIND[kind] if label is None else parse_dtype(label)
    if dtype is None:
        entry.fail(f"unknown dtype {label!r}", f"Choose from {', '.join(BY_LABEL)}.")
    if kind and kind != dtype.kind:
        entry.fail(f"the dtype {dtype} is not of the kind {kind}")
    if dtype is DType.BOOL:
        return BY_BOOL_STORE[entry.choice("bool_store", BY_BOOL_STORE) or "Native"]
    return dtype


def _scalar(top: _Object, name: str, value: Any) -> Scalar:
    if value is None or type(value) is float:
        return Scalar("Float", math.nan if value is None else value)
    if not isinstance(value, int) or abs(value) >= 2**64:
        top.fail(f"the scalar {name} must be a number or a bool")
    if isinstance(value, bool):
        return Scalar("Bool", value)
    return Scalar("Int" if value < 0 else "UInt", value)


def _forward(top: _Object, path: str, calls: list[Any]) -> Forward:
    forward = manifest_forward.from_json(calls)
    if forward is None:
        top.child("forward", {}).fail(f'the calls of {path!r} must be like {{"layer": "fc"}} or {{"function": "relu"}}')
    return forward


def _unchecked(entry: _Object) -> Unchecked:
    file = entry.get("file", str)
    place = Place(file, entry.get("line", int)) if file else None
    reason = entry.get("reason", str) or "the manifest says so"
    return Unchecked(entry.get("path", str) or "", reason, place, assumed=entry.content.get("assumed") is True)


def _incompatibility(entry: _Object) -> Incompatibility:
    since, before = (BurnVersion.parse(entry.get(key, str) or "") for key in ("since", "before"))
    names = tuple(entry.list_of("names", str))
    return Incompatibility(entry.get("reason", str) or "", since, before, names, entry.get("hint", str))
