"""Small crates for the tests to read."""

from pathlib import Path

from ckpt_tool.commands.options import options_from
from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.weights.models import load_model
from ckpt_tool.weights.request import Crate

USES = "use burn::{module::*, nn::{*, conv::*, attention::*, pool::*, transformer::*}, prelude::*, tensor::DType};\n"

NET = """
#[derive(Module, Debug)]
pub struct Net { fc: Linear }
impl Net {
    pub fn new(device: &Device) -> Self { Self { fc: LinearConfig::new(WIDTH, 2).with_bias(false).init(device) } }
}
"""


def cargo(name="demo", burn='"0.22"', more=""):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\n[dependencies]\nburn = {burn}\n{more}'


def write(folder, files):
    """Rust files get Burn's usual imports, unless they start with a comment."""
    for name, text in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(USES + text if name.endswith(".rs") and not text.startswith("//") else text, "utf-8")
    return str(folder)


def crate(folder, lib, **cargo_options):
    return write(folder, {"Cargo.toml": cargo(**cargo_options), "src/lib.rs": lib})


def read(location, fit=None, **flags):
    """`fit` is a checkpoint's shapes, by name."""
    saved = fit and Checkpoint("saved", "burnpack", {name: Tensor(tuple(s), DType.F32) for name, s in fit.items()})
    options = options_from(flags)
    crate = Crate(str(location), options.model, options.verdict.burn_version)
    return load_model(crate, saved, needs_settings="trained_with" in flags)


def shapes(model):
    return {name: list(tensor.shape) for name, tensor in model.tensors.items()}
