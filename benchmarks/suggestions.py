"""How long suggestions take, against scoring every pair of names with Jaro as Burn's "Did you mean" does.

The time is that of `propose`: pairing, writing the rules, applying them and comparing again. Each run has a process
of its own, so its caches are empty. The two sizes take turns, so that a busy machine slows both alike, and each figure
is the median processor time.
"""

import gc
import json
import os
import random
import string
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path
from statistics import median

from rapidfuzz.distance import Jaro
from rapidfuzz.process import cdist

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.suggest.propose import propose

SMALL, LARGE = 5_000, 50_000
RUNS = 2
SMALL_RUNS_TO_A_LARGE = 3

Key = tuple[str, tuple[int, ...], str, tuple[int, ...], str]
"""The old name and shape, the new name and shape, and the layer type."""


def linear(old: str, new: str, inputs: int, outputs: int) -> Iterator[Key]:
    yield f"{old}.weight", (outputs, inputs), f"{new}.weight", (inputs, outputs), "Linear"
    yield f"{old}.bias", (outputs,), f"{new}.bias", (outputs,), "Linear"


def deep_port(count: int) -> Iterator[Key]:
    for i in range(count // 16 + 1):
        old, new = f"bert.encoder.layer.{i}", f"encoder.layers.{i}"
        for role in ("query", "key", "value"):
            yield from linear(f"{old}.attention.self.{role}", f"{new}.mha.{role}", 64, 64)
        yield from linear(f"{old}.attention.output.dense", f"{new}.mha.output", 64, 64)
        yield from linear(f"{old}.intermediate.dense", f"{new}.pwff.linear_inner", 64, 256)
        yield from linear(f"{old}.output.dense", f"{new}.pwff.linear_outer", 256, 64)
        for place, norm in (("attention.output", "norm_1"), ("output", "norm_2")):
            for leaf, burn_leaf in (("weight", "gamma"), ("bias", "beta")):
                yield f"{old}.{place}.LayerNorm.{leaf}", (64,), f"{new}.{norm}.{burn_leaf}", (64,), "LayerNorm"


def many_experts(count: int) -> Iterator[Key]:
    for i in range(count // 300 + 1):
        for j in range(50):
            old, new = f"model.layers.{i}.mlp.experts.{j}", f"blocks.{i}.moe.experts.{j}"
            yield from linear(f"{old}.gate_proj", f"{new}.w1", 64, 96)
            yield from linear(f"{old}.down_proj", f"{new}.w2", 96, 64)
            yield from linear(f"{old}.up_proj", f"{new}.w3", 64, 96)


def nothing_repeats(count: int) -> Iterator[Key]:
    letters = random.Random(0)
    for _ in range(count // 2):
        word = "".join(letters.choices(string.ascii_lowercase, k=12))
        yield from linear(f"model.task_heads.{word}.dense", f"tasks.{word}.linear", 64, 32)


MODELS: dict[str, Callable[[int], Iterator[Key]]] = {
    "A deep transformer": deep_port,
    "Layers of 50 experts": many_experts,
    "No repeated block, one shape": nothing_repeats,
}


def time_suggestions(model: str, count: int) -> float:
    keys = list(MODELS[model](count))
    have = {old: Tensor(shape, DType.F32) for old, shape, _, _, _ in sorted(keys)}
    want = {new: Tensor(shape, DType.F32, layer=layer) for _, _, new, shape, layer in keys}
    source = Checkpoint("source", "safetensors", have, has_data=False, convention="pytorch")
    target = Checkpoint("target", "rust", want, has_data=False, convention="burn", order="declaration")
    gc.disable()  # as the command does
    start = time.process_time()
    proposal = propose(source, target)
    seconds = time.process_time() - start
    if not proposal.closes or any(proposal.suggestions[new].sources != (old,) for old, _, new, _, _ in keys):
        raise SystemExit(f"{model}: the suggestions for {count:,} keys are wrong")
    return seconds


def time_jaro(model: str, count: int) -> float:
    keys = list(MODELS[model](count))
    start = time.process_time()
    cdist([key[2] for key in keys], [key[0] for key in keys], scorer=Jaro.similarity)
    return time.process_time() - start


def experts_manifest(path: Path, name: str) -> Path:
    """60 layers of 256 experts, with three weights each."""
    shapes = {"gate": [4, 2], "up": [4, 2], "down": [2, 4]}
    places = product(range(60), range(256), shapes)
    tensors = {name.format(layer, expert, part): {"shape": shapes[part]} for layer, expert, part in places}
    path.write_text(json.dumps({"ckpt": 1, "tensors": tensors}))
    return path


def time_diff(source: Path, target: Path) -> float:
    """The processor time of the whole command."""
    before = os.times()
    done = subprocess.run([sys.executable, "-m", "ckpt_tool", "diff", source, target], capture_output=True, text=True)
    after = os.times()
    if source != target and "all 46,080 tensors fit" not in " ".join(done.stdout.split()):
        raise SystemExit(f"the experts were not paired:\n{done.stdout}{done.stderr}")
    return after.children_user + after.children_system - before.children_user - before.children_system


def experts_table() -> str:
    with tempfile.TemporaryDirectory() as folder:
        old = experts_manifest(Path(folder, "old.json"), "model.layers.{}.mlp.experts.{}.{}_proj.weight")
        new = experts_manifest(Path(folder, "new.json"), "blocks.{}.moe.experts.{}.{}.weight")
        turns = [(time_diff(old, old), time_diff(old, new)) for _ in range(3)]
    plain, renamed = map(median, zip(*turns, strict=True))
    return (
        "| `ckpt diff` | With nothing to suggest | With every name changed | Ratio |\n|---|--:|--:|--:|\n"
        f"| 46,080 expert weights | {plain:.2f} s | {renamed:.2f} s | {renamed / plain:.1f}× |"
    )


def main() -> None:
    print(f"| Model | Jaro on all pairs, {SMALL:,} keys | Suggestions, {SMALL:,} keys | {LARGE:,} keys | Growth |")
    print("|---|--:|--:|--:|--:|")
    counts = ([SMALL] * SMALL_RUNS_TO_A_LARGE + [LARGE]) * RUNS
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for model in MODELS:
            jaro = pool.submit(time_jaro, model, SMALL).result()
            times = list(zip(counts, pool.map(time_suggestions, [model] * len(counts), counts), strict=True))
            small, large = (median(seconds for count, seconds in times if count == size) for size in (SMALL, LARGE))
            print(f"| {model} | {jaro:.2f} s | {small:.2f} s | {large:.2f} s | {large / small:.1f}× |", flush=True)
    print(f"\n{experts_table()}")


if __name__ == "__main__":
    main()
