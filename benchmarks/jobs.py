"""Each job beside its peer, with the limits that it is held to."""

import math
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import cargo
from benchmarks.inputs import WIDTHS, Inputs, stack
from benchmarks.tables import Row, job_row, other_row
from benchmarks.timing import MIB, Words, ckpt, in_turns, program, run, then_sync

RENAME = ("--rename", "layers=blocks")
COPY = "`cp`, `sync`"
QUICK = 5
"""A job that takes milliseconds gets this many times the turns."""

LISTING_SCRIPT = """
import sys
from safetensors import safe_open
with safe_open(sys.argv[1], "np") as file:
    for name in file.keys():
        tensor = file.get_slice(name)
        print(name, tensor.get_shape(), tensor.get_dtype())
"""
RENAME_SCRIPT = """
import sys
from safetensors.numpy import load_file, save_file
save_file({name.replace("layers.", "blocks."): x for name, x in load_file(sys.argv[1]).items()}, sys.argv[2])
"""


def inspect(inputs: Inputs, turns: int) -> Iterator[Row]:
    few, many = inputs.listing(300, 256), inputs.listing(100_000)
    script: Words = [sys.executable, inputs.text("listing.py", LISTING_SCRIPT)]
    for source, count, repeats, times, mib in ((few, 300, QUICK, 1.1, 40), (many, 100_000, 1, 1.5, 200)):
        commands = [ckpt("inspect", source, "--all"), ckpt("inspect", inputs.burnpack(source), "--all")]
        *ours, theirs = in_turns([*commands, [*script, source]], turns * repeats, inputs.reset)
        for extension, figure in zip((".safetensors", ".bpk"), ours, strict=True):
            job = f"`inspect --all`, {count:,} tensors, {extension}"
            yield job_row(job, figure, "a `safe_open` script", theirs, times, mib)
    commands = [ckpt("inspect", inputs.mpk(inputs.mib // 2)), ckpt("inspect", few, "--all")]
    record, listing = in_turns(commands, turns * QUICK, inputs.reset)
    yield job_row(f"`inspect`, .mpk of {inputs.mib // 2:,} MiB", record, "ckpt on 300 tensors", listing, 1.5, 50)


def copy(inputs: Inputs, source: Path) -> Words:
    return then_sync("cp", source, inputs.out("copy"))


def _beside_copying(
    inputs: Inputs, turns: int, job: str, source: Path, flags: Words, times: float, mib: float, out: str = "bpk"
) -> Row:
    ours = ckpt("remap", source, *flags, "-o", inputs.out(out))
    remap, copying = in_turns([ours, copy(inputs, source)], turns, inputs.reset)
    return job_row(job, remap, COPY, copying, times, mib)


def rename(inputs: Inputs, turns: int) -> Iterator[Row]:
    yield _beside_copying(inputs, turns, "rename", inputs.burnpack(inputs.safetensors()), RENAME, 1.25, 64)


def upgrade(inputs: Inputs, turns: int) -> Iterator[Row]:
    yield _beside_copying(inputs, turns, ".mpk to .bpk", inputs.mpk(inputs.mib), (), 1.25, 100)
    yield _beside_copying(inputs, turns, "rename in an .mpk", inputs.mpk(inputs.mib), RENAME, 1.25, 100, "mpk")


def cast(inputs: Inputs, turns: int) -> Iterator[Row]:
    source = inputs.burnpack(inputs.safetensors())
    for dtype in ("f16", "bf16"):
        yield _beside_copying(inputs, turns, f"cast f32 to {dtype}", source, ("--cast", dtype), 1.5, 100)


def transpose(inputs: Inputs, turns: int) -> Iterator[Row]:
    rules = inputs.text("transpose.toml", 'version = 1\n[[rule]]\ntranspose = "**.weight"\n')
    largest = max(map(math.prod, stack(inputs.mib).values())) * 4 / MIB
    source = inputs.burnpack(inputs.safetensors())
    yield _beside_copying(inputs, turns, "transpose every weight", source, ("-r", rules), 2.5, largest + 100)


def diff_values(inputs: Inputs, turns: int) -> Iterator[Row]:
    a = inputs.burnpack(inputs.safetensors())
    b = inputs.twin(a)
    ours, theirs = in_turns([ckpt("diff", a, b, "--values"), ["cmp", a, b]], turns, inputs.reset)
    b.unlink()
    yield job_row("`diff --values`, equal files", ours, "`cmp`", theirs, 1.0, 100)


def check_values(inputs: Inputs, turns: int) -> Iterator[Row]:
    sft = program("sft")
    for dtype in WIDTHS:
        source = inputs.safetensors(dtype)
        commands: list[Words] = [ckpt("check", source, "--values"), [sft, "check", source]]
        ours, theirs = in_turns(commands, (turns + 1) // 2, inputs.reset)
        peer = "`sft check`" if _sft_finds_a_nan(inputs, dtype) else "`sft check`, which misses its NaNs"
        if dtype != "F32":
            source.unlink()
        yield job_row(f"`check --values`, {dtype}", ours, peer, theirs, 0.25, 100)


def _sft_finds_a_nan(inputs: Inputs, dtype: str) -> bool:
    source = Inputs(inputs.folder, 8).safetensors(dtype)
    content = source.read_bytes()
    source.unlink()
    poisoned = inputs.out("safetensors")
    poisoned.write_bytes(content[:-8] + b"\xff" * 8)  # all ones is a NaN in every float type
    return subprocess.run([program("sft"), "check", poisoned], capture_output=True, check=False).returncode == 1


def _other_ways(inputs: Inputs, turns: int, job: str, ours: Words, ways: dict[str, Words]) -> Iterator[Row]:
    figures = in_turns([ours, *ways.values()], (turns + 1) // 2, inputs.reset)
    for way, figure in zip(["`ckpt remap`", *ways], figures, strict=True):
        yield other_row(job, way, figure, figures[0])


def python_peers(inputs: Inputs, turns: int) -> Iterator[Row]:
    source, out, sft = inputs.safetensors(), inputs.out("safetensors"), program("sft")
    script = inputs.text("rename.py", RENAME_SCRIPT)
    ways = {
        "a load, rename and save script": then_sync(sys.executable, script, source, out),
        "`sft rename`": then_sync(sft, "rename", source, "--sub", r"^layers\.", "--sub", "blocks.", "-o", out),
    }
    yield from _other_ways(inputs, turns, "rename, .safetensors", ckpt("remap", source, *RENAME, "-o", out), ways)
    for ours, theirs in (("f16", "fp16"), ("bf16", "bf16")):
        ways = {"`sft cast`": then_sync(sft, "cast", source, "--dtype", theirs, "-o", out)}
        remap = ckpt("remap", source, "--cast", ours, "-o", out)
        yield from _other_ways(inputs, turns, f"cast to {ours}, .safetensors", remap, ways)


def burn_peer(inputs: Inputs, turns: int) -> Iterator[Row]:
    source, out, shapes = inputs.burnpack(inputs.safetensors()), inputs.out("bpk"), stack(inputs.mib)
    sizes = str(shapes["embedding.weight"][0]), str(len(shapes) // 2)
    ways = {"Burn's load, remap and save": then_sync(cargo.optimised_peer(), "rename", source, out, *sizes)}
    yield from _other_ways(inputs, turns, "rename, .bpk", ckpt("remap", source, *RENAME, "-o", out), ways)


def _minilm(inputs: Inputs) -> tuple[Path, Path, Path, Words]:
    """The peer's crate, the model's file, weights that Burn saved, and the check."""
    peer, models = cargo.working_copy(inputs.folder)
    weights = inputs.folder / "minilm.bpk"
    if not weights.exists():
        run(cargo.command("run", peer, cargo.kept_target(), "--", "save", weights))
    check = ckpt("check", weights, "--against", models, "--init", "MiniLmConfig::new().init(device)")
    return peer, models / "src" / "ports" / "minilm.rs", weights, check


def warm_build(inputs: Inputs, turns: int) -> Iterator[Row]:
    peer, model, weights, check = _minilm(inputs)
    load = cargo.command("run", peer, cargo.kept_target(), "--", "load", weights)
    ours, theirs = in_turns([check, load], turns * QUICK, model.touch)
    yield job_row("`check` MiniLM against its source", ours, "`cargo run`, warm", theirs, 0.1, None)


def trace(inputs: Inputs, turns: int) -> Iterator[Row]:
    peer, model, weights, _ = _minilm(inputs)
    arguments: Words = ["--quiet", "--locked", "--target-dir", cargo.kept_target(), "--", "infer", weights]
    traced = ckpt("trace", peer, "-o", inputs.folder / "trace.safetensors", "--", "run", *arguments)
    plain = cargo.command("run", peer, cargo.kept_target(), "--", "infer", weights)
    ours, theirs = in_turns([traced, plain], turns, model.touch)
    yield job_row("`trace` MiniLM after an edit", ours, "`cargo run`, warm", theirs, 2.0, None)


def cold_build(inputs: Inputs, _turns: int) -> Iterator[Row]:
    peer, _, weights, check = _minilm(inputs)
    run(check)
    target = inputs.folder / "target"
    ours, theirs = run(check), run(cargo.command("run", peer, target, "--", "load", weights))
    shutil.rmtree(target)
    yield job_row("`check` MiniLM against its source", ours, "`cargo run`, cold", theirs, 0.01, None)
