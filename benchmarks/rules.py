"""Rules that compute beside copying their output, and rules in great numbers."""

import json
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.inputs import LINEAR, Inputs
from benchmarks.jobs import COPY, RENAME, copy
from benchmarks.tables import Row, job_row
from benchmarks.timing import MIB, Words, ckpt, in_turns, run

RANK = 16
BLOCK = 128
_LABELS = {"float32": "F32", "uint16": "BF16", "uint8": "F8_E4M3"}


def lora(inputs: Inputs, turns: int) -> Iterator[Row]:
    """Every weight of a BF16 model is adapted, which is more than most adapters do."""
    layers = range(max(1, inputs.mib * MIB // (2 * math.prod(LINEAR))))
    weight = (_noise(*LINEAR).view("<u4") >> 16).astype("<u2")
    base = _write(inputs.folder / "base.safetensors", {f"layers.{index}.weight": weight for index in layers})
    factors = {"A": _noise(RANK, LINEAR[1]), "B": _noise(LINEAR[0], RANK)}
    names = {f"base_model.model.layers.{index}.lora_{role}.weight": role for index in layers for role in factors}
    adapter = _write(inputs.folder / "adapter.safetensors", {name: factors[role] for name, role in names.items()})
    inputs.text("adapter_config.json", json.dumps({"peft_type": "LORA", "r": RANK, "lora_alpha": 2 * RANK}))
    rules = inputs.text("lora.toml", '[[rule]]\nfold = "**"\nkind = "lora"\n')
    yield _beside_copying_output(
        inputs, turns, f"merge a LoRA of rank {RANK}, bf16", base, ["--with", adapter, "-r", rules]
    )


def fp8(inputs: Inputs, turns: int) -> Iterator[Row]:
    """The result is BF16, which is less to copy than F32 and more to compute."""
    weight = np.random.default_rng(0).integers(0, 0x7F, LINEAR, np.uint8)
    scales = np.abs(_noise(LINEAR[0] // BLOCK, LINEAR[1] // BLOCK))
    tensors = {}
    for index in range(max(1, inputs.mib * MIB // weight.nbytes)):
        tensors |= {f"layers.{index}.weight": weight, f"layers.{index}.weight_scale_inv": scales}
    source = _write(inputs.folder / "fp8.safetensors", tensors)
    rules = inputs.text("fp8.toml", '[[rule]]\nscale = "**.weight"\nby = "weight_scale_inv"\n')
    yield _beside_copying_output(inputs, turns, "scale FP8 by block, to bf16", source, ["-r", rules, "--cast", "bf16"])


def many_rules(inputs: Inputs, turns: int) -> Iterator[Row]:
    many, few = in_turns([_renames(inputs, 3000), _renames(inputs, 300)], turns, inputs.reset)
    yield job_row("3,000 rules", many, "300 rules", few, 6, 100)


def many_tensors(inputs: Inputs, turns: int) -> Iterator[Row]:
    source = inputs.burnpack(inputs.listing(100_000))
    commands = [ckpt("remap", source, *RENAME, "-o", inputs.out("bpk")), ckpt("inspect", source)]
    renaming, listing = in_turns(commands, (turns + 1) // 2, inputs.reset)
    yield job_row("rename, 100,000 tensors", renaming, "`inspect`", listing, 5, 160)


def _renames(inputs: Inputs, count: int) -> Words:
    tensors = {f"layer_{index}.weight": {"shape": [2, 2]} for index in range(count)}
    manifest = inputs.text(f"layers{count}.json", json.dumps({"ckpt": 1, "tensors": tensors}))
    rules = "".join(f'[[rule]]\nrename."**.layer_{index}" = "block_{index}"\n' for index in range(count))
    return ckpt("inspect", manifest, "-r", inputs.text(f"renames{count}.toml", rules))


def _beside_copying_output(inputs: Inputs, turns: int, job: str, source: Path, flags: Words) -> Row:
    output = inputs.folder / "computed.bpk"
    run(ckpt("remap", source, *flags, "-o", output))
    commands = [ckpt("remap", source, *flags, "-o", inputs.out("bpk")), copy(inputs, output)]
    computing, copying = in_turns(commands, turns, inputs.reset)
    output.unlink()
    source.unlink()
    return job_row(job, computing, f"{COPY} of the output", copying, 2, 100)


def _noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).normal(0, 0.02, shape).astype("<f4")


def _write(path: Path, tensors: dict[str, np.ndarray]) -> Path:
    """A safetensors file in which unsigned integers stand for the floats that NumPy lacks."""
    header, end = {}, 0
    for name, array in tensors.items():
        header[name] = {
            "dtype": _LABELS[array.dtype.name],
            "shape": array.shape,
            "data_offsets": [end, end + array.nbytes],
        }
        end += array.nbytes
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        file.writelines(tensors.values())
    return path
