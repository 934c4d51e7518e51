"""Run by TORCH_PYTHON: `measure_families.py OUT MODEL_TYPE...` measures what no shape shows, in real transformers.

A model of one layer reads two tokens, and only the second one's output counts. Gradients then tell the rows of the
attention's projections apart: the first token's query has none, and with all queries at zero no key has one either.
With a single query channel set, only the key channels that rotary embeddings mix with it have a gradient.
"""

import json
import re
import sys
from itertools import groupby
from pathlib import Path

import torch
import transformers

HEADS = 4
SIZES = {"vocab_size": 20, "hidden_size": 64, "num_hidden_layers": 1, "num_attention_heads": HEADS}
SIZES |= {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
IF_IT_HAS_THEM = {"num_key_value_heads": 2, "head_dim": 16, "rotary_dim": 8, "intermediate_size": 8}
IF_IT_HAS_THEM |= {"moe_intermediate_size": 8, "shared_expert_intermediate_size": 8, "num_experts": 8}
IF_IT_HAS_THEM |= {"qk_layernorm": False, "cls_token_id": 1, "sep_token_id": 2}
VARIANTS = {
    "falcon": [{}, {"multi_query": False}, {"new_decoder_architecture": True, "num_kv_heads": 2}, {"alibi": True}],
    "gpt_bigcode": [{}, {"multi_query": False}],
    "codegen": [{"num_attention_heads": 8, "rotary_dim": 4}],
}
PROJECTION = re.compile(r"\.([qkv]_(proj|lin)|query|key|value|query_key_value|qkv_proj|Wqkv|c_attn)$")
CONFIG_KEYS = re.compile("model_type|head|hidden_size|n_embd|^d_model|^dim|rope|rotary|eps|multi_q|new_dec|alibi")


def build(model_type, changes):
    usual = transformers.AutoConfig.for_model(model_type).to_dict()
    sizes = SIZES | {name: value for name, value in IF_IT_HAS_THEM.items() if name in usual}
    config = transformers.AutoConfig.for_model(model_type, **sizes | changes)
    return transformers.AutoModel.from_config(config, attn_implementation="eager").eval()


def gradients(model, layers, values):
    """Give the projections these outputs, side by side, and return the gradient at the first token."""
    values = values.clone().requires_grad_()
    widths = [output_width(layer) for layer in layers]
    hooks = [
        layer.register_forward_hook(lambda _, __, output, part=part: part.reshape(output.shape).clone())
        for layer, part in zip(layers, values.split(widths, dim=1), strict=True)
    ]
    output = model(torch.tensor([[3, 4]]), use_cache=False)[0][0, 1]
    for hook in hooks:
        hook.remove()
    (output * torch.randn_like(output)).sum().backward()
    return values.grad[0]


def output_width(layer):
    return layer.out_features if isinstance(layer, torch.nn.Linear) else layer.nf


def attention_facts(model):
    names = [name for name, _ in model.named_modules() if PROJECTION.search(name)]
    layers = [model.get_submodule(name) for name in names]
    values = 0.3 * torch.randn(2, sum(map(output_width, layers)))
    is_query = gradients(model, layers, values) == 0
    values[:, is_query] = 0
    is_key = (gradients(model, layers, values) == 0) & ~is_query
    values[:, is_key] = 0

    queries, keys = is_query.nonzero()[:, 0], is_key.nonzero()[:, 0]
    head_size = len(queries) // model.config.num_attention_heads
    partners = []
    for channel in range(head_size):
        probe = values.clone()
        probe[:, queries[channel]] = 1
        mixed = gradients(model, layers, probe)[keys[:head_size]].nonzero()[:, 0].tolist()
        partners.append(next((other for other in mixed if other != channel), None))

    roles = ["value"] * len(is_query)
    for role, rows in (("query", queries), ("key", keys)):
        for row in rows:
            roles[row] = role
    rows = [[role, len(list(run))] for role, run in groupby(roles)]
    layer_names = [name.rpartition(".")[2] for name in names]
    return {"layers": layer_names, "fused_rows": rows if len(layers) == 1 else None, "rotary_partners": partners}


def norm_facts(model):
    offsets, epsilons, rms = set(), set(), set()
    for norm in model.modules():
        if "Norm" in type(norm).__name__ and getattr(norm, "weight", None) is not None:
            for parameter in norm.parameters():
                parameter.data.fill_(1)
            values = torch.randn(2, *norm.weight.shape)
            rms.add(not torch.allclose(norm(values), norm(values + 1), atol=1e-3))
            for parameter in norm.parameters():
                parameter.data.zero_()
            offsets.add(bool(norm(torch.randn(2, *norm.weight.shape)).any()))
            epsilons.add(getattr(norm, "eps", None) or norm.variance_epsilon)
    return {"norms_are_offsets": sorted(offsets), "epsilons": sorted(epsilons), "has_rms_norms": sorted(rms)}


def measure(model_type, changes):
    torch.manual_seed(0)
    model = build(model_type, changes)
    saved = json.loads(model.config.to_json_string())
    config = {name: value for name, value in saved.items() if CONFIG_KEYS.search(name)}
    return {"config": config, **attention_facts(model), **norm_facts(model)}


def main(out, *model_types):
    rows = [measure(model_type, changes) for model_type in model_types for changes in VARIANTS.get(model_type, [{}])]
    Path(out).write_text("[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
