"""Loads by name in Burn 0.13 to 0.21. A case is a model of ported.rs, a loader and a list of damages."""

import math
import struct
from functools import reduce

import cbor2
import numpy as np

import ckpt_tool
from tests.recorded import agreement, files
from tests.recorded.damage import damaged
from tests.recorded.fixtures import recorded
from tests.recorded.old_crates import write_crate

MODELS = {
    "vision": "Vision::new",
    "stack": "Stack::new",
    "grid": "Grid::new",
    "blocks": "Blocks::new",
    "activated_blocks": "Blocks::activated",
    "other_norms": "OtherNorms::new",
    "typed": "Typed::new",
    "first_variant": "Choice::dense",
    "second_variant": "Choice::gated",
    "shadowed_variant": "Choice::convolution",
    "paired": "Paired::new",
    "arrayed": "Arrayed::new",
    "unscaled": "Unscaled::new",
    "listed_constants": "ListedConstants::new",
    "recurrent": "Recurrent::new",
}
# Each loader with the extension of its file, its name in `ckpt check --loader`, and the series that have it.
LOADERS = {
    "pytorch-recorder": ("pt", "pytorch-store", range(13, 21)),
    "safetensors-recorder": ("safetensors", "adapter-store", range(18, 21)),
    "plain-safetensors-recorder": ("safetensors", "store", range(18, 21)),
    "pytorch-store": ("pt", "pytorch-store", range(19, 22)),
    "adapter-store": ("safetensors", "adapter-store", range(19, 22)),
    "safetensors-store": ("safetensors", "store", range(19, 22)),
    "burnpack-store": ("bpk", "store", range(19, 22)),
}
# Where a release has both, only a loading call can say that the recorder is meant.
CALLS = {
    "pytorch-recorder": 'PyTorchFileRecorder::<FullPrecisionSettings>::new().load("model.pt".into(), device)',
    "safetensors-recorder": """SafetensorsFileRecorder::<FullPrecisionSettings>::new()
        .load("model.safetensors".into(), device)""",
    "plain-safetensors-recorder": """SafetensorsFileRecorder::<FullPrecisionSettings>::new()
        .load(LoadArgs::new("model.safetensors".into()).with_adapter_type(AdapterType::NoAdapter), device)""",
}
IMPORTS = """
use burn::record::{FullPrecisionSettings, Recorder};
use burn_import::pytorch::PyTorchFileRecorder;
use burn_import::safetensors::{AdapterType, LoadArgs, SafetensorsFileRecorder};
"""
RENAMED_NORMS = ("batch", "layer", "group")
EMBEDDINGS = ("embedding.weight", "pair.1.weight")


def series_of(case):
    """The minor releases in which a case is run. 0.15 to 0.17 changed no loader, so they get the intact files."""
    minors = [minor for minor in LOADERS[case["loader"]][2] if case["model"] != "arrayed" or minor >= 15]
    return [minor for minor in minors if not (case["damages"] and 15 <= minor <= 17)]


def values_of(name, tensor):
    """Numbers of its own for each tensor, in Burn's layout."""
    numbers = np.arange(math.prod(tensor["shape"])) + sum(name.encode())
    return numbers.astype("<i8" if tensor["dtype"] == "I32" else "<f4").reshape(tensor["shape"])


def intact(model, loader):
    """The model's tensors, in the names and the layout that this loader is made for."""
    is_pytorch = LOADERS[loader][1] != "store"
    has_variants = loader.endswith("-store") and loader != "pytorch-store"
    tensors = {}
    for name, tensor in recorded("old_models")[model].items():
        values, segments = values_of(name, tensor), name.split(".")
        if is_pytorch and segments[0] in RENAMED_NORMS:
            segments[-1] = {"gamma": "weight", "beta": "bias"}.get(segments[-1], segments[-1])
        if is_pytorch and values.ndim == 2 and name not in EMBEDDINGS:
            values = values.T
        key = ".".join(segment for segment in segments if has_variants or not segment[0].isupper())
        tensors[key] = files.Stored("F32" if values.dtype.kind == "f" else "I64", list(values.shape), values.tobytes())
    return tensors


def write_case(case, minor, folder):
    tensors = reduce(damaged, case["damages"], intact(case["model"], case["loader"]))
    extension, flag, _ = LOADERS[case["loader"]]
    path = folder / f"model.{extension}"
    if extension == "pt":
        files.write_pytorch(path, tensors)
    elif extension == "safetensors":
        files.write_safetensors(path, tensors, {"producer": "burn"} if flag == "store" else {"format": "pt"})
    elif minor == 19:
        write_unaligned_burnpack(path, tensors)
    else:
        files.write_burnpack(path, tensors)
    return path


def write_unaligned_burnpack(path, tensors):
    entries, data = {}, b""
    for name, tensor in tensors.items():
        offsets = [len(data), len(data) + len(tensor.data)]
        entries[name] = {"dtype": tensor.dtype, "shape": tensor.shape, "data_offsets": offsets}
        data += tensor.data
    header = cbor2.dumps({"tensors": entries})
    path.write_bytes(b"NRUB" + struct.pack("<HI", 1, len(header)) + header + data)


def check(case, minor, folder):
    """`ckpt check` of the case's file, against a crate of this series."""
    module, constructor = MODELS[case["model"]].split("::")
    flags = {"module": module, "init": f"{module}::{constructor}(device)", "loader": LOADERS[case["loader"]][1]}
    program = ""
    if minor >= 19 and case["loader"] in CALLS:
        flags = {}
        program = f"""{IMPORTS}
        pub fn load<B: Backend>(device: &B::Device) -> {module}<B> {{
            let record = {CALLS[case["loader"]]}.unwrap();
            {module}::{constructor}(device).load_record(record)
        }}"""
    crate = write_crate(folder, minor, "ported.rs", program)
    return ckpt_tool.check(write_case(case, minor, folder), against=crate, **flags)


def assert_same_verdict(case, minor, outcome, folder):
    """`outcome` is `loaded`, `refused`, or `altered` if Burn loads and leaves another model than was built."""
    result = check(case, minor, folder)
    errors = agreement.errors(result)
    assert "unchecked" not in errors
    if outcome == "loaded":
        assert errors <= stricter_on_purpose(case, minor)
    elif is_up_to_the_backend(case, minor):
        assert "dtype-changed" in {finding.code for finding in result.findings}
    else:
        assert errors


def stricter_on_purpose(case, minor):
    """The findings for what Burn loads wrongly, in ways that the model's tensors do not show."""
    if any(damage[0] == "kind" for damage in case["damages"]):
        return {"kind-mismatch"}
    shortens_lists = minor == 13 and case["model"] in ("listed_constants", "activated_blocks")
    return {"unreadable-by-burn"} if shortens_lists else set()


def is_up_to_the_backend(case, minor):
    """From 0.20 a store keeps the file's dtype, and the referees' NdArray has no half floats."""
    has_halves = any(damage[0] == "dtype" and damage[2] in ("F16", "BF16") for damage in case["damages"])
    return has_halves and minor >= 20 and case["loader"].endswith("-store")


def recorded_cases():
    """Each case with a series and Burn's outcome there."""
    for case in recorded("old_loads").values():
        for outcome, minors in case["burn"].items():
            for minor in minors:
                yield case, minor, outcome
