"""Models sketched by their layers, as PyTorch or Burn would save them."""

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.names import parent
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.rules.printing import to_toml
from ckpt_tool.suggest.evidence import Evidence
from ckpt_tool.suggest.hub.config import HubConfig


class Sketch:
    """`typed` gives layer types, as a model's source does and a file does not."""

    def __init__(self, convention="burn", *, typed=False):
        self.convention, self.typed, self.tensors = convention, typed, {}

    def add(self, name, *shape, layer=None):
        self.tensors[name] = Tensor(shape, DType.F32, layer=layer if self.typed else None)
        return self

    def linear(self, names, inputs=8, outputs=8, *, bias=True, turned=False):
        shape = (inputs, outputs) if (self.convention == "burn") != turned else (outputs, inputs)
        for name in names.split():
            self.add(f"{name}.weight", *shape, layer="Linear")
            if bias:
                self.add(f"{name}.bias", outputs, layer="Linear")
        return self

    def norm(self, names, size=8):
        for name in names.split():
            for leaf in ("gamma", "beta") if self.convention == "burn" else ("weight", "bias"):
                self.add(f"{name}.{leaf}", size, layer="LayerNorm")
        return self

    def conv(self, name, inputs, outputs, kernel=3):
        return self.add(f"{name}.weight", outputs, inputs, kernel, kernel, layer="Conv2d")

    def embedding(self, name, rows, size=8):
        return self.add(f"{name}.weight", rows, size, layer="Embedding")

    def attention(self, name):
        return self.linear(" ".join(f"{name}.{role}" for role in ("query", "key", "value", "output")))

    def encoder_layers(self, names):
        for name in names.split():
            self.attention(f"{name}.mha").linear(f"{name}.pwff.linear_inner", 8, 16)
            self.linear(f"{name}.pwff.linear_outer", 16, 8).norm(f"{name}.norm_1 {name}.norm_2")
        return self

    def done(self, **fields):
        fields = {"convention": self.convention, "order": "declaration"} | fields
        return Checkpoint("sketch", None, self.tensors, has_data=False, **fields)


def torch():
    return Sketch("pytorch")


def model():
    return Sketch(typed=True)


def origins(proposal):
    """Each suggested module's source module."""
    return {parent(name): parent(each.sources[0]) for name, each in proposal.suggestions.items()}


def hedged(proposal):
    return {parent(name) for name, each in proposal.suggestions.items() if each.confidence == "ambiguous"}


def transposed(proposal):
    return {parent(name) for name, each in proposal.suggestions.items() if each.transpose}


def lines(proposal):
    """The rules as saved, without comments or headings."""
    return [line for line in to_toml(proposal.rule_set, bare=True).splitlines() if line and line != "[[rule]]"]


def rules(proposal, verb):
    return [rule for rule in proposal.rule_set.rules if rule.verb == verb]


def hub(model_type, **fields):
    """The evidence of a config.json, for sketches of the usual width."""
    values = {"model_type": model_type, "hidden_size": 8, "num_attention_heads": 2} | fields
    return Evidence(HubConfig("config.json", values))
