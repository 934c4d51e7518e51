"""Real PyTorch, in the Python that TORCH_PYTHON names. Importing it is slow, so each call does many jobs."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np

from tests.parity.families import model_input

HERE = Path(__file__).parent


def run_script(script, *arguments):
    """Run a script of this folder with PyTorch, and return what it printed."""
    python = os.environ.get("TORCH_PYTHON")
    if not python:
        raise RuntimeError("Set TORCH_PYTHON to a Python that has torch and transformers.")
    command = [python, HERE / script, *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def make_tiny_models(model_types, out):
    """Returns each model's folder."""
    run_script("in_pytorch.py", "tiny", out, *model_types)
    return {model_type: out / model_type for model_type in model_types}


def download(repository):
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(repository, allow_patterns=["config.json", "model.safetensors"]))


def pytorch_outputs(folders, scratch):
    """`folders` and the result have the same keys."""
    jobs = {}
    for number, (name, folder) in enumerate(folders.items()):
        inputs = scratch / f"input{number}.json"
        inputs.write_text(json.dumps(model_input(json.loads((folder / "config.json").read_text()))))
        jobs[name] = folder, inputs, scratch / f"output{number}.npy"
    run_script("in_pytorch.py", "run", *(path for job in jobs.values() for path in job))
    return {name: np.load(saved) for name, (_, _, saved) in jobs.items()}
