"""The models that are ported, and the steps that the tests with and without PyTorch share."""

import hashlib
import json
import math
import subprocess
from typing import NamedTuple

import numpy as np

from tests.conformance.referee import build_crate
from tests.kit import FIXTURES, read_bpk, run

RECORDED = FIXTURES / "parity"
CRATE = RECORDED / "models"
OUTPUTS = RECORDED / "outputs.json"
MEASURED = RECORDED / "families.json"
TOLERANCE = {"rtol": 0, "atol": 1e-3}


class Port(NamedTuple):
    checkpoint: str
    """A `model_type`, for a tiny random model, or a repository on the Hub."""
    module: str
    """The Burn model in `CRATE`."""

    def __str__(self):
        return f"{self.checkpoint.rpartition('/')[2]}-{self.module}"


TINY = [
    Port("llama", "Llama"),  # rotary halves, shared key heads
    Port("llama", "FusedLlama"),  # reordered, then joined
    Port("qwen2", "Llama"),  # biases that turn with their weights; a tied head
    Port("qwen3", "Llama"),  # norms of queries and keys; heads wider than the model
    Port("gemma", "Llama"),  # norms stored as offsets
    Port("phi3", "Llama"),  # split, then reordered
    Port("phi3", "FusedLlama"),  # reordered within a layer that stays fused
    Port("gpt_neox", "NeoX"),  # fused head by head; half of each head is turned
    Port("gptj", "GptJ"),  # rotary neighbours, which must stay as they are
    Port("falcon", "Falcon"),  # fused by groups of heads
    Port("gpt2", "Gpt2"),  # weights stored as [in, out]; norm_first
    Port("bert", "Bert"),  # a pooler to drop
    Port("whisper", "Whisper"),  # two stacks; keys without a bias
]
PUBLISHED = [Port("HuggingFaceTB/SmolLM2-135M-Instruct", "Llama"), Port("openai/whisper-tiny", "Whisper")]


def model_input(config):
    """The same for PyTorch and Burn. Features come from a formula, so that they need no file."""
    ids = [(7 * position + 3) * 101 % config["vocab_size"] for position in range(6)]
    if config["model_type"] != "whisper":
        return {"ids": ids}
    frames, bins = range(2 * config["max_source_positions"]), range(config["num_mel_bins"])
    features = [[round(math.sin(0.01 * (mel + 1) * frame), 4) for frame in frames] for mel in bins]
    return {"ids": ids, "features": features}


def port_unedited(hub_folder, module, scratch):
    """The README's two commands. Returns the file that they write."""
    source, rules, out = hub_folder / "model.safetensors", scratch / "port.toml", scratch / "model.bpk"
    flags = ["--module", module, "--config", hub_folder / "config.json"]
    run("diff", source, CRATE, *flags, "--save-rules", rules, exits=1)
    run("remap", source, "-r", rules, "--against", CRATE, *flags, "-o", out)
    return out


def burn_output(hub_folder, module, weights):
    """What real Burn computes from ported weights."""
    config, inputs = hub_folder / "config.json", weights.with_name("input.json")
    inputs.write_text(json.dumps(model_input(json.loads(config.read_text()))))
    command = [build_crate(CRATE, "parity"), module, config, weights, inputs]
    reply = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return np.reshape(reply["values"], reply["shape"])


def digest(weights):
    """Of a burnpack's names, shapes and values."""
    summary = hashlib.sha256()
    for name, array in sorted(read_bpk(weights)[1].items()):
        summary.update(f"{name} {array.shape}".encode() + array.tobytes())
    return summary.hexdigest()[:16]
