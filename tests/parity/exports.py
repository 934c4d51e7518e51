"""The ways back to PyTorch, as the tests with and without it take them."""

import shlex
from pathlib import Path

from tests.kit import run
from tests.parity.families import CRATE, RECORDED

LAYERS = RECORDED / "layers"
LLAMA_NAMES = {
    "tokens": "model.embed_tokens",
    "norm": "model.norm",
    "output": "lm_head",
    **{f"blocks.{{i}}.attention.w{role}": f"model.layers.{{i}}.self_attn.{role}_proj" for role in "qkvo"},
    **{f"blocks.{{i}}.feed_forward.{role}": f"model.layers.{{i}}.mlp.{role}_proj" for role in ("gate", "up", "down")},
    "blocks.{i}.attention.query_norm": "model.layers.{i}.self_attn.q_norm",
    "blocks.{i}.attention.key_norm": "model.layers.{i}.self_attn.k_norm",
    "blocks.{i}.attention_norm": "model.layers.{i}.input_layernorm",
    "blocks.{i}.ffn_norm": "model.layers.{i}.post_attention_layernorm",
}
"""What transformers calls the fields of the crate's Llama."""


def to_burn(original, crate, scratch, *flags):
    """Port a file, with no edits."""
    rules, out = scratch / "port.toml", scratch / "model.bpk"
    run("diff", original, crate, *flags, "--save-rules", rules, exits=1)
    run("remap", original, "-r", rules, "--against", crate, *flags, "-o", out)
    return out


def back_by_types(weights, crate, *flags):
    out = weights.with_name("exported.safetensors")
    run("remap", weights, "--against", crate, *flags, "--to", "pytorch", "-o", out)
    return out


def back_by_diff(weights, original, *flags):
    """Run the command that `diff` prints. Returns the file that it writes."""
    printed = run("diff", weights, original, *flags, "--save-rules", weights.with_name("back.toml"), exits=1).out
    assert "  ckpt remap " in printed, printed
    _, *command = shlex.split(printed[printed.rindex("  ckpt remap ") :].replace("\\\n", " "))
    run(*command)
    return Path(command[command.index("-o") + 1])


def llama_back_by_types(weights, folder):
    """`--to pytorch`, and then only the modules' names."""
    exported = back_by_types(weights, CRATE, "--module", "Llama", "--config", folder / "config.json")
    renames = (word for old, new in LLAMA_NAMES.items() for word in ("--rename", f"{old}={new}"))
    out = weights.with_name("renamed.safetensors")
    run("remap", exported, *renames, "--allow", "dead-rule", "-o", out)
    return out
