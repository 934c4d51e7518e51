"""Record a PyTorch module with forward hooks. PyTorch is the user's own, and is imported only in `record_torch`."""

import dataclasses
import hashlib
import inspect
import io
import os
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Any

import numpy as np

from ckpt_tool.core.dtype import parse_dtype
from ckpt_tool.core.errors import CkptError, from_os_error
from ckpt_tool.core.finding import Place
from ckpt_tool.storage.stores import LocalFile
from ckpt_tool.traces.recording.builder import Bounds, Stored, TraceBuilder, may_replace
from ckpt_tool.traces.trace import Weight

_SUMMED_AT_ONCE = 2**20
_DEEPEST_NESTING = 6
_CALL_BYTES = 256
"""About what a call's entry in the header takes. It counts, so that a loop over the same tensors ends too."""
_CALL_MACHINERY = frozenset({"__call__", "_call_impl", "_wrapped_call_impl", "inner"})
"""The functions between a module's caller and its hooks."""


@contextmanager
def record_torch(model: Any, out: str, bounds: Bounds, *, force: bool) -> Iterator[None]:
    """Write a trace of the calls of `model` inside the block. If the block raises, the calls so far are kept."""
    try:
        import torch
    except ImportError:
        raise CkptError("PyTorch is not installed here", hint="Install ckpt-tool where your model runs.") from None
    if not isinstance(model, torch.nn.Module) or isinstance(model, torch.jit.ScriptModule):
        hint = "Pass the torch.nn.Module itself, before it is scripted or compiled."
        raise CkptError(f"cannot put hooks on a {type(model).__name__}", hint=hint)
    force = may_replace(out, force)
    with tempfile.TemporaryFile(buffering=0) as data:
        recorder = _Recorder(torch, model, data, bounds.checked())
        try:
            with recorder.hooks():
                yield
        finally:
            if recorder.builder.calls:
                recorder.builder.write(LocalFile(out, io.FileIO(data.fileno(), closefd=False)), out, force=force)
    _report(recorder, out)


def _report(recorder: "_Recorder", out: str) -> None:
    cap = f"the cap of {recorder.bounds.max_mib:g} MiB"
    advice = "Use a smaller input, or raise max_mib."
    if recorder.builder.is_full and not recorder.builder.calls:
        raise CkptError(f"the model's input alone is over {cap}", hint=advice)
    if not recorder.builder.calls:
        raise CkptError("no module was called, so there is no trace", hint="Call the model inside the `with` block.")
    if recorder.builder.is_full:
        warnings.warn(f"{out} ends after {len(recorder.builder.calls)} calls, at {cap}. {advice}", stacklevel=4)
    if recorder.saw_dropout:
        warnings.warn("Dropout was on, so this trace is random. Call model.eval() first.", stacklevel=4)


class _Recorder:
    def __init__(self, torch: Any, model: Any, data: IO[bytes], bounds: Bounds) -> None:
        self.torch = torch
        self.bounds = bounds
        self.builder = TraceBuilder("pytorch")
        self.saw_dropout = False
        self._data = data
        self._offsets: dict[bytes, int] = {}
        # A parametrization computes a weight, and is no step of the model.
        self._paths = {module: path for path, module in model.named_modules() if ".parametrizations" not in f".{path}"}
        self._state = model.state_dict(keep_vars=True)
        self._summaries: dict[int, Weight] = {}
        self._under_way: list[Any] = []
        self._thread = threading.get_ident()
        self._model: Any = None
        """The first root call that holds weights. Each later call of it starts another pass."""
        self._passes = 1

    @contextmanager
    def hooks(self) -> Iterator[None]:
        with ExitStack() as stack:
            for module in self._paths:
                stack.callback(module.register_forward_pre_hook(self._enter, with_kwargs=True).remove)
                stack.callback(module.register_forward_hook(self._leave).remove)
            yield

    @property
    def _is_over(self) -> bool:
        return self.builder.is_full or self._passes > self.bounds.calls

    def _enter(self, module: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        if not self._under_way and not self._is_over:
            self._begin_root_call(module)
        if self._is_over or self._thread != threading.get_ident():
            return
        path = self._paths[module]
        weights = self._weights_of(path)
        if self._model is None and (weights or not path):
            self._model = module
        inputs = self._store({**dict(enumerate(arguments)), **_in_declared_order(module, keywords)})
        if self.builder.is_full:
            return
        if isinstance(module, self.torch.nn.Dropout) and module.training and module.p > 0:
            self.saw_dropout = True
        self._under_way.append(module)
        self.builder.enter(path, type(module).__name__, _caller(), weights, inputs)

    def _begin_root_call(self, module: Any) -> None:
        self._thread = threading.get_ident()
        if module is self._model:
            self._passes += 1
            self._summaries.clear()  # training changes the weights between passes

    def _leave(self, module: Any, _arguments: Any, result: Any) -> None:
        if self._is_over or self._thread != threading.get_ident() or module not in self._under_way:
            return
        while self._under_way.pop() is not module:
            self.builder.leave(None)  # it raised, and its caller went on
        outputs = self._store(result)
        self.builder.leave(None if self.builder.is_full else outputs)

    def _weights_of(self, path: str) -> list[Weight]:
        prefix = f"{path}." if path else ""
        weights = []
        for name, tensor in self._state.items():
            if name.startswith(prefix) and self._has_values(tensor) and tensor.is_floating_point():
                if id(tensor) not in self._summaries:
                    self._summaries[id(tensor)] = _summarise(tensor)
                weights.append(self._summaries[id(tensor)]._replace(name=name))
        return weights

    def _has_values(self, value: Any) -> bool:
        if not isinstance(value, self.torch.Tensor) or self.torch.nn.parameter.is_lazy(value):
            return False
        return value.layout is self.torch.strided and not (value.is_meta or value.is_nested or value.is_quantized)

    def _store(self, value: Any) -> list[Stored]:
        """Write the tensors in a value now, since a later step may change them in place."""
        stored = []
        for label, tensor in self._tensors_in(value, ()):
            dtype = parse_dtype(str(tensor.dtype).removeprefix("torch."))
            if dtype is None:
                continue
            flat = tensor.detach().cpu().reshape(-1).clone(memory_format=self.torch.contiguous_format)
            offset = self._write(flat.view(self.torch.uint8).numpy().data)
            stored.append(Stored(label, dtype, tuple(tensor.shape), offset))
        return stored

    def _write(self, content: memoryview) -> int:
        digest = hashlib.sha256(content).digest()
        new_bytes = 0 if digest in self._offsets else len(content)
        if self._data.tell() + new_bytes + _CALL_BYTES * len(self.builder.calls) > self.bounds.max_bytes:
            self.builder.is_full = True
            return 0
        if digest not in self._offsets:
            self._offsets[digest] = self._data.tell()
            try:
                while content:
                    content = content[self._data.write(content) :]
            except OSError as error:
                raise from_os_error(tempfile.gettempdir(), "write", error) from None
        return self._offsets[digest]

    def _tensors_in(self, value: Any, path: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
        if self._has_values(value):
            yield ".".join(path), value
        elif len(path) < _DEEPEST_NESTING:
            for key, part in _parts(value).items():
                yield from self._tensors_in(part, (*path, str(key)))


def _parts(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, tuple | list):
        return dict(enumerate(value))
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return {}


def _in_declared_order(module: Any, keywords: dict[str, Any]) -> dict[str, Any]:
    """A module's main input is the first that it declares, however the caller ordered the keywords."""
    declared: list[str] = []
    with suppress(TypeError, ValueError):
        declared = list(inspect.signature(module.forward).parameters)
    return {name: keywords[name] for name in declared if name in keywords} | keywords


def _caller() -> Place:
    frame = sys._getframe(2)
    while frame.f_back and frame.f_code.co_name in _CALL_MACHINERY:
        frame = frame.f_back
    return Place(_shortened(frame.f_code.co_filename), frame.f_lineno)


@cache
def _shortened(file: str) -> str:
    """As it is imported, such as `transformers/models/gpt2/modeling_gpt2.py`: traces are passed around."""
    path = Path(file)
    folders = [folder for folder in map(os.path.abspath, sys.path) if path.is_relative_to(folder)]
    return path.relative_to(max(folders, key=len)).as_posix() if folders else path.name


def _summarise(tensor: Any) -> Weight:
    """The same numbers as `summarise` in runtime/modules.rs."""
    flat = tensor.detach().reshape(-1)
    total = absolute = squares = 0.0
    pattern = 1 << 23
    for start in range(0, flat.numel(), _SUMMED_AT_ONCE):
        values = flat[start : start + _SUMMED_AT_ONCE].cpu().float().numpy()
        values = values[np.isfinite(values)]
        pattern |= int(np.bitwise_or.reduce(values.view(np.uint32)))
        wide = values.astype(np.float64)
        total += float(wide.sum())
        absolute += float(np.abs(wide).sum())
        squares += float(np.square(wide).sum())
    unused_bits = (pattern & -pattern).bit_length() - 1
    return Weight("", flat.numel(), total, absolute, squares, 24 - unused_bits)
