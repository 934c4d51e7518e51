"""What is in the reader's folder when each page of the manual begins."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

import ckpt_tool
from tests.kit import FIXTURES, ROOT

_PROJECTS = Path(__file__).parent / "projects"


def prepare(page, folder):
    """Fill `folder` for the page of this name. Most begin in the example project, as it is."""
    _STARTS.get(page, _reviews)(folder)


def _reviews(folder):
    shutil.copytree(ROOT / "docs/examples/reviews", folder, dirs_exist_ok=True)


def _after_a_rename(folder):
    _reviews(folder)
    model = folder / "src/model.rs"
    model.write_text(model.read_text("utf-8").replace("fc", "head"), "utf-8")


def _repository(folder):
    _reviews(folder)
    identity = (["config", "user.name", "Reader"], ["config", "user.email", "reader@example.com"])
    for arguments in (["init"], *identity, ["add", "."], ["commit", "-m", "Train the first model"]):
        subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True)


def _on_burn_0_21(folder):
    shutil.copytree(_PROJECTS / "forecast", folder, dirs_exist_ok=True)
    shutil.copytree(FIXTURES / "burn/0.21/learner", folder / "run")
    shutil.copy(folder / "run/checkpoint/model-2.mpk", folder / "model.mpk")


def _port(folder):
    shutil.copytree(_PROJECTS / "chat", folder, dirs_exist_ok=True)
    shutil.copytree(FIXTURES / "parity/llama", folder / "llama")
    for name in ("attention.rs", "llama.rs"):
        shutil.copy(FIXTURES / "parity/models/src" / name, folder / "src")
    shutil.copy(FIXTURES / "traces/gpt2.torch.safetensors", folder / "torch.safetensors")
    shutil.copy(FIXTURES / "traces/gpt2.gelu.safetensors", folder / "burn.safetensors")


def _fine_tuning(folder):
    _reviews(folder)
    shutil.copytree(FIXTURES / "parity/llama", folder / "llama")
    _write_adapter(folder / "llama/model.safetensors", folder / "adapter")
    _write_fresh_model(folder)


def _write_adapter(base, adapter):
    """A LoRA of rank 2 on the queries and values, as peft saves it."""
    factors = {}
    for name, weight in load_file(base).items():
        if name.endswith(("q_proj.weight", "v_proj.weight")):
            layer = "base_model.model." + name.removesuffix(".weight")
            factors[f"{layer}.lora_A.weight"] = weight[:2]
            factors[f"{layer}.lora_B.weight"] = np.ascontiguousarray(weight[:, :2])
    adapter.mkdir()
    save_file(factors, adapter / "adapter_model.safetensors", {"format": "pt"})
    (adapter / "adapter_config.json").write_text(json.dumps({"peft_type": "LORA", "r": 2, "lora_alpha": 4}))


def _write_fresh_model(folder):
    """What the model saves once it has five tokens and five classes."""
    shapes = {name: array.shape for name, array in ckpt_tool.load(folder / "model.bpk").items()}
    shapes |= {"embedding.weight": (5, 8), "fc.weight": (6, 5), "fc.bias": (5,)}
    start = folder / "fresh.safetensors"
    save_file({name: np.full(shape, 0.1, np.float32) for name, shape in shapes.items()}, start)
    ckpt_tool.remap(start, folder / "fresh.bpk", from_="burn")
    start.unlink()


def _with_configs(folder):
    shutil.copytree(_PROJECTS / "head", folder, dirs_exist_ok=True)
    shutil.copy(FIXTURES / "burn/0.22/head.bpk", folder / "model.bpk")
    for name, scale in (("old.json", 1.0), ("new.json", 0.5)):
        (folder / name).write_text(json.dumps({"d_model": 3, "scale": scale}))


_STARTS = {
    "README": _after_a_rename,
    "ci": _repository,
    "configs": _with_configs,
    "fine-tuning": _fine_tuning,
    "porting": _port,
    "runs": _on_burn_0_21,
    "silent-changes": _with_configs,
    "source": _with_configs,
    "upgrading": _on_burn_0_21,
}
