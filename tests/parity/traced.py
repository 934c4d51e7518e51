"""The ports in fixtures/traces/ports, the faults that can be planted in them, and how both sides are traced.

Run it as a module to record fixtures/traces again.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from tests.conformance.referee import target_folder
from tests.kit import FIXTURES, ROOT, run
from tests.parity.pytorch import run_script

TRACES = FIXTURES / "traces"
CRATE = TRACES / "ports"
PUBLISHED = {
    "bert": "sentence-transformers/all-MiniLM-L6-v2",
    "gpt2": "distilbert/distilgpt2",
    "llama": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "resnet": "timm/resnet18.a1_in1k",
}


class Fault(NamedTuple):
    model: str
    name: str
    module: str
    side: str
    cause: str | None = None

    def __str__(self):
        return f"{self.model}-{self.name}"


FAULTS = [
    Fault("gpt2", "other-input", "", "input"),
    Fault("gpt2", "position-offset", "positions", "input"),
    Fault("gpt2", "head-count", "blocks.1.attention.output", "input", "positions"),
    Fault("gpt2", "score-scale", "blocks.1.attention.output", "input", "positions"),
    Fault("gpt2", "no-mask", "blocks.1.attention.output", "input", "positions"),
    Fault("gpt2", "softmax-axis", "blocks.1.attention.output", "input"),
    Fault("gpt2", "heads-not-merged", "blocks.1.attention.output", "input", "order"),
    Fault("gpt2", "transposed", "blocks.1.attention.output", "output", "weights"),
    Fault("gpt2", "epsilon", "blocks.1.norm_2", "output", "epsilon"),
    Fault("gpt2", "no-bias", "blocks.1.mlp.expand", "output", "weights"),
    Fault("gpt2", "gelu", "blocks.1.mlp.project", "input", "activation"),
    Fault("gpt2", "nan", "blocks.1.mlp.project", "input", "non-finite"),
    Fault("gpt2", "no-residual", "blocks.1", "output", "residual"),
    Fault("gpt2", "layer-order", "blocks.1", "input"),
    Fault("gpt2", "no-final-norm", "", "output", "missing-call"),
    Fault("bert", "no-segments", "norm", "input", "missing-call"),
    Fault("bert", "quiet-softmax", "layers.1.attention", "output"),
    Fault("bert", "query-for-key", "layers.1.attention", "output"),
    Fault("bert", "norm-before-residual", "layers.1.attention_norm", "input", "residual"),
    Fault("bert", "default-epsilon", "layers.1.attention_norm", "output", "epsilon"),
    Fault("bert", "relu", "layers.1.down", "input", "activation"),
    Fault("bert", "not-loaded", "layers.1.output_norm", "output", "weights"),
    Fault("llama", "embedding-scale", "blocks.0", "input", "factor"),
    Fault("llama", "rotary-base", "blocks.0.wo", "input", "positions"),
    Fault("llama", "shared-heads-order", "blocks.1.wo", "input"),
    Fault("llama", "gate-for-up", "blocks.1.down", "input"),
    Fault("resnet", "bgr", "stem.conv", "input", "order"),
    Fault("resnet", "pool-window", "pool", "output"),
    Fault("resnet", "no-activation", "blocks.1.second.conv", "input", "activation"),
    Fault("resnet", "no-padding", "blocks.1.second.conv", "output", "shape"),
    Fault("resnet", "dilation", "blocks.1.second.conv", "output", "weights"),
    Fault("resnet", "batch-norm-epsilon", "blocks.1.second.norm", "output", "channel-scale"),
    Fault("resnet", "no-statistics", "blocks.1.second.norm", "output", "weights"),
    Fault("resnet", "sum-for-mean", "head", "input", "factor"),
]

_RULES = {
    "bert": """
        transpose = ["encoder.**.dense.weight", "encoder.**.self.*.weight"]
    """,
    "gpt2": """
        split = "**.c_attn.{{p}}"
        into = ["query.{{p}}", "key.{{p}}", "value.{{p}}"]
        axis = -1
    """,
    "llama": """
        rotary = ["**.q_proj", "**.k_proj"]
        head_size = {head_size}
        [[rule]]
        concat = ["**.gate_proj.weight", "**.up_proj.weight"]
        to = "gate_up.weight"
        [[rule]]
        transpose = ["**.*_proj.weight", "**.gate_up.weight"]
    """,
    "resnet": """
        transpose = "fc.weight"
    """,
}


class Model(NamedTuple):
    name: str
    folder: Path
    """With config.json and model.safetensors."""
    scratch: Path

    def file(self, ending):
        return self.scratch / f"{self.name}.{ending}"


def prepare(models):
    """Write each model's input and its weights for Burn, and trace it in PyTorch."""
    for model in models:
        config = json.loads((model.folder / "config.json").read_text())
        model.file("input.json").write_text(json.dumps(_input(config)))
        head_size = config.get("hidden_size", 0) // config.get("num_attention_heads", 1)
        model.file("toml").write_text("[[rule]]" + _RULES[model.name].format(head_size=head_size))
        flags = ["-r", model.file("toml"), "--cast", "f32", "-o", model.file("weights.safetensors")]
        run("remap", model.folder / "model.safetensors", *flags)
    jobs = [(model.name, model.folder, model.file("input.json"), model.file("torch.safetensors")) for model in models]
    run_with_ckpt("in_pytorch_traced.py", *(word for job in jobs for word in job))


def run_with_ckpt(script, *arguments):
    """TORCH_PYTHON need not have ckpt installed: it imports this copy."""
    with mock.patch.dict(os.environ, PYTHONPATH=str(ROOT)):
        return run_script(script, *arguments)


def _input(config):
    if "vocab_size" in config:
        return {"shape": [1, 6], "values": [(7 * position + 3) * 101 % config["vocab_size"] for position in range(6)]}
    return {"shape": [1, 3, 64, 64], "values": [round(math.sin(pixel**1.3), 3) for pixel in range(3 * 64 * 64)]}


def trace_cargo(crate, out, *arguments, flags=()):
    """`ckpt trace` in a process of its own, with the build cache that all these tests share."""
    environment = os.environ | {"CARGO_TARGET_DIR": str(target_folder())}
    command = [sys.executable, "-m", "ckpt_tool", "trace", crate, "-o", out, *flags, "--", *arguments]
    return subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True)


def trace_burn(model, out, *fault):
    files = [model.folder / "config.json", model.file("weights.safetensors"), model.file("input.json")]
    done = trace_cargo(CRATE, out, "run", "--locked", "--", model.name, *files, *fault)
    assert out.exists(), done.stderr
    return done


def record_fixtures():
    with tempfile.TemporaryDirectory() as scratch:
        models = {name: Model(name, FIXTURES / "parity" / name, Path(scratch)) for name in ("gpt2", "bert", "llama")}
        prepare(models.values())
        for name, model in models.items():
            (TRACES / f"{name}.torch.safetensors").write_bytes(model.file("torch.safetensors").read_bytes())
            trace_burn(model, TRACES / f"{name}.burn.safetensors")
        for fault in ("gelu", "no-mask", "no-residual", "panic"):
            trace_burn(models["gpt2"], TRACES / f"gpt2.{fault}.safetensors", fault)


if __name__ == "__main__":
    record_fixtures()
