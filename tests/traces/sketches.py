"""Small NumPy models that record themselves, for cases that the recorded traces do not have."""

from contextlib import contextmanager

import numpy as np

from ckpt_tool.core.dtype import parse_dtype
from ckpt_tool.core.finding import Place
from ckpt_tool.storage.stores import InMemory
from ckpt_tool.traces.recording.builder import Stored, TraceBuilder
from ckpt_tool.traces.trace import Weight
from tests.kit import report


def random(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def summary(name, values):
    wide = values.astype(np.float64)
    pattern = int(np.bitwise_or.reduce(values.astype(np.float32).view(np.uint32), axis=None)) | 1 << 23
    bits = 25 - (pattern & -pattern).bit_length()
    return Weight(name, values.size, float(wide.sum()), float(abs(wide).sum()), float((wide**2).sum()), bits)


class Sketch:
    def __init__(self, framework):
        self.builder = TraceBuilder(framework)
        self.data = b""

    def stored(self, arrays):
        for number, array in enumerate(arrays):
            content = np.ascontiguousarray(array).tobytes()
            if content not in self.data:
                self.data += content
            yield Stored(str(number), parse_dtype(array.dtype.name), array.shape, self.data.index(content))

    @contextmanager
    def call(self, module, *inputs, weights=None, kind="Layer"):
        """Append the outputs to the list that this gives. A call holds the weights of the calls inside it too."""
        position = len(self.builder.calls)
        held = [summary(f"{module}.{name}", values) for name, values in (weights or {}).items()]
        self.builder.enter(module, kind, Place("model.rs", position + 1), held, list(self.stored(inputs)))
        outputs = []
        yield outputs
        self.builder.leave(list(self.stored(outputs)))
        inside = sorted({weight for call in self.builder.calls[position:] for weight in call.weights})
        self.builder.calls[position] = self.builder.calls[position]._replace(weights=tuple(inside))

    def layer(self, module, x, output, **weights):
        with self.call(module, x, weights=weights) as outputs:
            outputs.append(output)
        return output

    def linear(self, module, x, weight):
        return self.layer(module, x, x @ weight, weight=weight)

    def save(self, path):
        self.builder.write(InMemory(self.data, "data"), str(path), force=True)
        return path


def record(path, model, *inputs):
    """`model` takes a sketch and the inputs, and returns one array or a tuple of them."""
    sketch = Sketch("pytorch" if path.name.startswith("source") else "burn")
    with sketch.call("", *inputs, kind="Model") as outputs:
        result = model(sketch, *inputs)
        outputs += result if isinstance(result, tuple) else [result]
    return sketch.save(path)


def compare(folder, source, target, *flags, inputs, target_inputs=None, exits):
    files = [
        record(folder / "source.safetensors", source, *inputs),
        record(folder / "target.safetensors", target, *(target_inputs or inputs)),
    ]
    return report("diff", *files, *flags, exits=exits)
