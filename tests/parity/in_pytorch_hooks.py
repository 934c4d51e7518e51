"""Run by TORCH_PYTHON: `in_pytorch_hooks.py FOLDER` tries `trace_torch` on small models."""

import os
import sys
import warnings
from dataclasses import dataclass

import torch
from safetensors.torch import load_file
from torch import nn

import ckpt_tool

OUT = "trace.safetensors"


@dataclass
class Result:
    logits: torch.Tensor
    extras: dict


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(4, 4)
        self.relu = nn.ReLU(inplace=True)
        self.dropout = nn.Dropout()

    def forward(self, x, mask=None):
        return Result(self.dropout(self.relu(self.fc(x))), {"pair": (mask, None), "count": torch.tensor(3)})


def failure_of(model, *inputs, **options):
    try:
        with ckpt_tool.trace_torch(model, options.pop("out", OUT), **options):
            for given in inputs:
                model(given)
    except (ckpt_tool.CkptError, RuntimeError) as error:
        return str(error)
    return ""


def warning_of(model, *inputs, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert not failure_of(model, *inputs, **options)
    return " ".join(str(warning.message) for warning in caught)


def tensors_are_found_and_copied_at_once(net, x):
    with ckpt_tool.trace_torch(net, OUT):
        net(mask=x > 0, x=x.T.contiguous().T)
        net(x + 1)
    root, fc, _, _ = ckpt_tool.inspect(OUT).calls
    assert [value["label"] for value in root.inputs] == ["x", "mask"]
    assert [value["label"] for value in root.outputs] == ["logits", "extras.pair.0", "extras.count"]
    assert fc.file == "in_pytorch_hooks.py"
    stored = load_file(OUT)
    assert torch.equal(stored[root.inputs[0]["tensor"]], x)
    assert torch.allclose(stored[fc.outputs[0]["tensor"]], net.fc(x)), "the ReLU has since changed it in place"
    assert not any(module._forward_hooks or module._forward_pre_hooks for module in net.modules())


def it_is_bounded(net, x):
    assert not warning_of(net, x, x, x, calls=2)
    assert [call.depth for call in ckpt_tool.inspect(OUT).calls].count(0) == 2
    assert "raise max_mib" in warning_of(net, torch.randn(1000, 4), max_mib=0.035)
    assert ckpt_tool.inspect(OUT).ending == "full"
    assert "input alone" in failure_of(net, torch.randn(1000, 4), max_mib=0.001)


def a_cast_is_no_divergence(net, x):
    assert not failure_of(net, x, out="full.safetensors")
    assert not failure_of(net.bfloat16(), x.bfloat16())
    assert ckpt_tool.diff("full.safetensors", OUT).ok


def mistakes_are_named(net, x):
    assert "shapes cannot be multiplied" in failure_of(net, torch.ones(2, 5))
    assert ckpt_tool.inspect(OUT).ending == "stopped"
    assert "no module was called" in failure_of(net)
    assert "cannot put hooks on a builtin" in failure_of(print, x)
    assert "model.eval()" in warning_of(net.train(), x)


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    torch.manual_seed(0)
    for check in (tensors_are_found_and_copied_at_once, it_is_bounded, a_cast_is_no_divergence, mistakes_are_named):
        check(Net().eval(), torch.randn(3, 4))
    print("all passed")
