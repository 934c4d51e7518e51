"""Random rules, each with what it does written in plain NumPy.

A maker changes `Chain.arrays` and returns the rule's fields, or returns None if the rule does not suit the arrays.
"""

import json
import math
import re

import numpy as np

from tests.properties.files import FLOATS, INTS, TYPES

MOST_ELEMENTS = 2_000_000


class Chain:
    def __init__(self, rng, arrays):
        self.rng = rng
        self.arrays = dict(arrays)
        self.ids = {name: rng.getrandbits(64) for name in arrays}
        """Of the tensors that must still have the id they started with."""
        self.rules = []

    def extend(self, verb):
        fields = getattr(self, verb)(self.rng.choice(list(self.arrays)), f"new{len(self.rules)}")
        self.ids = {name: each for name, each in self.ids.items() if name in self.arrays}
        self.rules += [fields] if fields else []
        return bool(fields)

    def toml(self):
        tables = ("".join(f"{key} = {json.dumps(value)}\n" for key, value in rule.items()) for rule in self.rules)
        return "version = 1\n" + "".join(f"\n[[rule]]\n{table}" for table in tables)

    def select(self, name):
        """A pattern that matches `name`, and all the names that it matches."""
        parts = name.split(".")
        if self.rng.random() < 0.25:
            return f"**.{parts[-1]}", [each for each in self.arrays if parts[-1] in each.split(".")]
        pattern = [part if self.rng.random() < 0.8 else "*" for part in parts[: self.rng.randint(1, len(parts))]]
        names = [each for each in self.arrays if each.count(".") + 1 >= len(pattern)]
        names = [each for each in names if all(a in ("*", b) for a, b in zip(pattern, each.split("."), strict=False))]
        return ".".join(pattern), names

    def move(self, new_name):
        self.arrays = {new_name(name): array for name, array in self.arrays.items()}
        self.ids = {new_name(name): each for name, each in self.ids.items()}

    def some_axis(self, name):
        rank = self.arrays[name].ndim
        return self.rng.randrange(-rank, rank) if rank else None

    def rename(self, name, new):
        first, second = name.split(".")[0], self.rng.choice(list(self.arrays)).split(".")[0]
        pairs = {first: new} if first == second else {first: second, second: first}
        self.move(lambda each: re.sub(r"^[^.]+", lambda top: pairs.get(top[0], top[0]), each))
        return {f'rename."{old}"': to for old, to in pairs.items()}

    def regex(self, name, new):
        leaf = name.split(".")[-1]
        self.move(lambda each: re.sub(rf"^(.+)\.{leaf}$", rf"\1.{new}_{leaf}", each))
        return {"regex": rf"^(?<path>.+)\.({leaf})$", "to": f"${{path}}.{new}_$2"}

    def renumber(self, name, new):
        top = name.split(".")[0]
        indexed = re.compile(rf"^{top}\.(\d+)\.")
        old = sorted({int(found[1]) for found in map(indexed.match, self.arrays) if found})
        if not old:
            return None
        shift = self.rng.choice([None, 1, 9, -old[0]])
        numbers = {index: old.index(index) if shift is None else index + shift for index in old}
        self.move(lambda each: indexed.sub(lambda found: f"{top}.{numbers[int(found[1])]}.", each))
        return {"renumber": top} | ({} if shift is None else {"shift": shift})

    def copy(self, name, new):
        parent = name.rpartition(".")[0] + "."
        self.arrays |= {f"{new}.{n.removeprefix(parent)}": a for n, a in self.arrays.items() if n.startswith(parent)}
        return {"copy": parent[:-1], "to": new}

    def drop(self, name, new):
        pattern, names = self.select(name)
        if len(names) > len(self.arrays) / 2:
            return None
        self.arrays = {each: array for each, array in self.arrays.items() if each not in names}
        return {"drop": pattern}

    def keep(self, name, new):
        kept = dict(map(self.select, [name, self.rng.choice(list(self.arrays))]))
        self.arrays = {n: array for n, array in self.arrays.items() if any(n in names for names in kept.values())}
        return {"keep": list(kept)}

    def cast(self, name, new):
        pattern, names = self.select(name)
        for family, choices in ((FLOATS, list(FLOATS)), (INTS, ["I8", "I16", "I32", "I64"])):
            if self.arrays[name].dtype.type in family.values():
                to = self.rng.choice(choices)
                castable = [each for each in names if self.arrays[each].dtype.type in family.values()]
                self.arrays |= {each: self.arrays[each].astype(TYPES[to]) for each in castable}
                return {"cast": pattern, "to": to.lower()}
        return None

    def transpose(self, name, new):
        pattern, names = self.select(name)
        names, rank = [each for each in names if self.arrays[each].ndim > 1], self.arrays[name].ndim
        if rank < 2:
            return None
        if any(self.arrays[each].ndim != rank for each in names):
            pattern, names = name, [name]
        axes = self.rng.sample(range(rank), rank) if rank > 2 else [1, 0]
        self.arrays |= {each: self.arrays[each].transpose(axes) for each in names}
        return {"transpose": pattern} | ({"axes": axes} if rank > 2 else {})

    def reshape(self, name, new):
        left, shape = self.arrays[name].size, [-1]
        for size in self.rng.choices([1, 2, 3, 4, 5], k=3):
            if left % size == 0:
                left //= size
                shape.insert(self.rng.randint(0, len(shape)), size)
        self.arrays[name] = self.arrays[name].reshape(shape)
        return {"reshape": name, "shape": shape}

    def split(self, name, new):
        if (axis := self.some_axis(name)) is None:
            return None
        array, count = self.arrays.pop(name), self.rng.randint(2, 3)
        into, length = [f"{new}.part{number}" for number in range(count)], array.shape[axis]
        if length % count == 0 and self.rng.random() < 0.5:
            self.arrays |= zip(into, np.split(array, count, axis), strict=True)
            return {"split": name, "into": into, "axis": axis}
        cuts = sorted(self.rng.randint(0, length) for _ in into[1:])
        self.arrays |= zip(into, np.split(array, cuts, axis), strict=True)
        return {"split": name, "into": into, "axis": axis, "sizes": np.diff([0, *cuts, length]).tolist()}

    def concat(self, name, new):
        def outline(array):
            return array.dtype, array.ndim, np.delete(array.shape, axis).tolist()

        axis, first = self.some_axis(name), self.arrays[name]
        same_rank = [each for each, array in self.arrays.items() if axis is not None and array.ndim == first.ndim]
        names = [each for each in same_rank if outline(self.arrays[each]) == outline(first)]
        if len(names) < 2:
            return None
        names = self.rng.sample(names, min(3, len(names)))
        self.arrays[f"{new}.whole"] = np.concatenate([self.arrays.pop(each) for each in names], axis)
        return {"concat": names, "to": f"{new}.whole", "axis": axis}

    def rotary(self, name, new):
        array, axis = self.arrays[name], self.some_axis(name)
        if axis is None or array.shape[axis] % 6 or not array.size:
            return None
        channels, to = self.rng.choice([4, 6]), self.rng.choice(["pairs", "halves"])
        halves = np.arange(channels).reshape((2, -1) if to == "pairs" else (-1, 2))
        order = np.arange(0, array.shape[axis], 6)[:, None] + np.r_[halves.T.ravel(), channels:6]
        self.arrays[name] = array.take(order.ravel(), axis)
        return {"rotary": name, "head_size": 6, "channels": channels, "to": to, "axis": axis}

    def add(self, name, new):
        if self.arrays[name].dtype not in (np.float32, np.float64):  # halves are rounded once, at the very end
            return None
        self.arrays[name] = np.asarray(self.arrays[name] + 0.3)
        return {"add": name, "value": 0.3}

    def scale(self, name, new):
        if self.arrays[name].dtype not in (np.float32, np.float64):
            return None
        self.arrays[name] = np.asarray(self.arrays[name] * -0.7)
        return {"scale": name, "by": -0.7}

    def fill(self, name, new):
        shape, label = self.rng.choices([1, 2, 3, 6], k=self.rng.randrange(4)), self.rng.choice([*FLOATS, *INTS])
        value = self.rng.uniform(-9, 9) if label in FLOATS else self.rng.randrange(100)
        self.arrays[f"{new}.filled"] = np.full(shape, value).astype(TYPES[label])
        return {"fill": f"{new}.filled", "shape": shape, "dtype": label.lower(), "value": value}

    def grow(self, name, new):
        array, axis = self.arrays[name], self.some_axis(name)
        if axis is None:
            return None
        extra, shape = self.rng.randint(1, 4), list(array.shape)
        shape[axis] = extra
        if math.prod(shape) > MOST_ELEMENTS:
            return None
        has_mean = array.dtype.type in FLOATS.values() and array.shape[axis] > 0
        init = self.rng.choice(["zeros", "mean"]) if has_mean else "zeros"
        entry = array.astype(np.float64).mean(axis, keepdims=True) if init == "mean" else 0
        self.arrays[name] = np.concatenate([array, np.broadcast_to(entry, shape).astype(array.dtype)], axis)
        return {"grow": name, "axis": axis, "size": array.shape[axis] + extra, "init": init}
