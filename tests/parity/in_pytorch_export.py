"""Run by TORCH_PYTHON: `in_pytorch_export.py make FILE` saves one of each of torch.nn's layers, and
`in_pytorch_export.py compare JOBS` prints, for each job, how far an exported file's outputs are from the original's.
"""

import json
import sys
from pathlib import Path

import torch
from in_pytorch import model_class
from safetensors.torch import load_file, save_file
from torch import nn
from transformers import AutoConfig


def encoder(norm_first):
    layer = nn.TransformerEncoderLayer(4, 2, 6, 0.0, "gelu", batch_first=True, norm_first=norm_first)
    return nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)


def decoder(norm_first):
    layer = nn.TransformerDecoderLayer(4, 2, 6, 0.0, "gelu", batch_first=True, norm_first=norm_first)
    return nn.TransformerDecoder(layer, 1)


class Layers(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(4, 4)
        self.square, self.column = nn.Linear(4, 4), nn.Linear(4, 5)
        self.mixers = nn.ModuleList([nn.Linear(4, 3), nn.Conv1d(4, 4, 2)])
        self.upsample = nn.ConvTranspose1d(4, 3, 2)
        self.batch_norm, self.group_norm = nn.BatchNorm1d(4), nn.GroupNorm(2, 4)
        self.instance_norm = nn.InstanceNorm1d(4, affine=True)
        self.layer_norm, self.rms_norm, self.prelu = nn.LayerNorm(4), nn.RMSNorm(4), nn.PReLU()
        self.attention = nn.MultiheadAttention(4, 2, batch_first=True)
        self.pre_encoder, self.post_encoder = encoder(True), encoder(False)
        self.pre_decoder, self.post_decoder = decoder(True), decoder(False)
        self.lstm, self.bilstm = nn.LSTM(4, 4), nn.LSTM(4, 3, bidirectional=True)
        self.gru, self.bigru = nn.GRU(4, 5), nn.GRU(4, 2, bias=False, bidirectional=True)
        self.rnn = nn.RNN(4, 6)

    def forward(self, ids):
        x = self.embedding(ids)
        outputs = [self.attention(x, x, x)[0], self.pre_decoder(x, x), self.post_decoder(x, x)]
        outputs += [layer(x) for layer in self.mixers]
        for name, layer in self.named_children():
            if isinstance(layer, nn.RNNBase):
                outputs.append(layer(x)[0])
            elif name not in ("embedding", "attention", "pre_decoder", "post_decoder", "mixers"):
                outputs.append(layer(x))
        return [torch.cat([output.flatten() for output in outputs])]


def make(file):
    torch.manual_seed(0)
    model = Layers()
    for parameter in model.parameters():  # distinct everywhere, so that any swap shows
        nn.init.normal_(parameter, std=0.5)
    for _ in range(3):
        model.batch_norm(torch.randn(2, 4, 4))
    save_file(model.state_dict(), file, {"format": "pt"})


def output(model, weights, inputs):
    state = load_file(weights)
    if "embed_out.weight" in state and hasattr(model, "lm_head"):  # transformers 5 saves GPT-NeoX's under its old name
        state["lm_head.weight"] = state.pop("embed_out.weight")
    # As transformers does when it saves and loads, a tied weight goes under one name.
    names_by_parameter = {}
    for name, parameter in model.named_parameters(remove_duplicate=False):
        names_by_parameter.setdefault(parameter, []).append(name)
    for first, *others in names_by_parameter.values():
        state |= {name: state[first] for name in others if name not in state}
    model.load_state_dict(state, strict=True)
    ids = torch.tensor([inputs["ids"]])
    if "features" in inputs:
        return model.eval()(torch.tensor([inputs["features"]]), decoder_input_ids=ids)[0]
    return model.eval()(ids)[0]


def largest_difference(folder, exported, inputs):
    if (Path(folder) / "config.json").exists():
        config = AutoConfig.from_pretrained(folder)
        loader = model_class(config.model_type)
        original, fresh = loader.from_pretrained(folder), loader.from_config(config)
        saved = Path(exported).with_name("original.safetensors")
        save_file({name: tensor.clone() for name, tensor in original.state_dict().items()}, saved)
    else:
        original, fresh, saved = Layers(), Layers(), Path(folder) / "model.safetensors"
    return (output(fresh, exported, inputs) - output(original, saved, inputs)).abs().max().item()


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    job, argument = sys.argv[1:]
    if job == "make":
        make(argument)
    else:
        jobs = json.loads(Path(argument).read_text())
        print(json.dumps({name: largest_difference(*arguments) for name, arguments in jobs.items()}))
