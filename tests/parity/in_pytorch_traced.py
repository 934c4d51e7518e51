"""Run by TORCH_PYTHON: `in_pytorch_traced.py (MODEL FOLDER INPUT OUT)...` traces each model on its input.

MODEL is one of traced.py's, or `family:DTYPE` for one of families.py's.
"""

import json
import sys
from pathlib import Path

import torch
import transformers
from in_pytorch import model_class
from safetensors.torch import load_file
from torch import nn

import ckpt_tool


class ResidualBlock(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.relu = nn.ReLU(inplace=True)
        self.downsample = None
        if stride > 1:
            self.downsample = nn.Sequential(nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs))

    def forward(self, x):
        out = self.bn2(self.conv2(self.relu(self.bn1(self.conv1(x)))))
        out += self.downsample(x) if self.downsample else x
        return self.relu(out)


class ResNet18(nn.Module):
    """With the names that timm and torchvision give it."""

    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.relu = nn.ReLU(inplace=True)
        self.maxpool = nn.MaxPool2d(3, 2, 1)
        for number, (inputs, outputs) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], 1):
            stage = nn.Sequential(ResidualBlock(inputs, outputs), ResidualBlock(outputs, outputs))
            self.add_module(f"layer{number}", stage)
        self.fc = nn.Linear(512, 1000)

    def forward(self, x):
        x = self.maxpool(self.relu(self.bn1(self.conv1(x))))
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(x.mean((2, 3)))


def load(name, folder):
    if name == "resnet":
        model = ResNet18()
        model.load_state_dict(load_file(folder / "model.safetensors"))
        return model.eval()
    kind = transformers.AutoModelForCausalLM if name == "gpt2" else transformers.AutoModel
    return kind.from_pretrained(folder, dtype=torch.float32).eval()


def load_family(folder, dtype, given):
    model_type = transformers.AutoConfig.from_pretrained(folder).model_type
    model = model_class(model_type).from_pretrained(folder, dtype=dtype).eval()
    ids = torch.tensor([given["ids"]])
    if "features" in given:
        return model, {"input_features": torch.tensor([given["features"]], dtype=dtype), "decoder_input_ids": ids}
    return model, {"input_ids": ids, "attention_mask": torch.ones_like(ids)}


def main(arguments):
    torch.set_grad_enabled(False)
    for start in range(0, len(arguments), 4):
        name, folder, inputs, out = arguments[start : start + 4]
        given = json.loads(Path(inputs).read_text())
        if name.startswith("family:"):
            model, keywords = load_family(folder, getattr(torch, name.removeprefix("family:")), given)
            with ckpt_tool.trace_torch(model, out):
                model(**keywords)
        else:
            model = load(name, Path(folder))
            with ckpt_tool.trace_torch(model, out):
                model(torch.tensor(given["values"]).reshape(given["shape"]))


if __name__ == "__main__":
    main(sys.argv[1:])
