"""Run by TORCH_PYTHON: `in_pytorch.py tiny OUT MODEL_TYPE...` saves tiny random models, and
`in_pytorch.py run FOLDER INPUT OUTPUT...` saves each folder's output for an input.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
import transformers

COMMON = {"vocab_size": 30, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
COMMON |= {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
LLAMA = COMMON | {"intermediate_size": 24, "num_key_value_heads": 1, "rope_theta": 500.0}
WHISPER_STACK = {"layers": 2, "attention_heads": 2, "ffn_dim": 24}
CONFIGS = {
    "llama": LLAMA,
    "qwen2": LLAMA | {"tie_word_embeddings": True},
    "qwen3": LLAMA | {"head_dim": 12},
    "gemma": LLAMA | {"head_dim": 8},
    "phi3": LLAMA,
    "gpt_neox": COMMON | {"intermediate_size": 24, "rotary_pct": 0.5},
    "gptj": COMMON | {"rotary_dim": 4, "n_positions": 8},
    "falcon": COMMON | {"num_attention_heads": 4, "num_kv_heads": 2, "new_decoder_architecture": True},
    "gpt2": COMMON | {"n_positions": 8},
    "bert": COMMON | {"intermediate_size": 24, "max_position_embeddings": 8},
    "whisper": {name: value for name, value in COMMON.items() if name.endswith(("_id", "vocab_size"))}
    | {f"{stack}_{name}": value for stack in ("encoder", "decoder") for name, value in WHISPER_STACK.items()}
    | {"d_model": 16, "num_mel_bins": 4, "max_source_positions": 10, "max_target_positions": 8}
    | {"decoder_start_token_id": 1, "begin_suppress_tokens": None},
}


def model_class(model_type):
    special = {"bert": transformers.AutoModel, "whisper": transformers.AutoModelForSpeechSeq2Seq}
    return special.get(model_type, transformers.AutoModelForCausalLM)


def save_tiny(model_type, folder):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(model_type, **CONFIGS[model_type])
    model = model_class(model_type).from_config(config)
    # Fresh norms are all ones and fresh biases all zeros, which would hide a swap.
    for parameter in model.parameters():
        parameter.add_(0.3 * torch.randn_like(parameter))
    model.save_pretrained(folder)
    (folder / "generation_config.json").unlink(missing_ok=True)


def output(folder, inputs):
    model_type = transformers.AutoConfig.from_pretrained(folder).model_type
    model = model_class(model_type).from_pretrained(folder, dtype=torch.float32).eval()
    ids = torch.tensor([inputs["ids"]])
    if "features" in inputs:
        return model(torch.tensor([inputs["features"]]), decoder_input_ids=ids)[0]
    return model(ids, attention_mask=torch.ones_like(ids))[0]


def main(job, *arguments):
    torch.set_grad_enabled(False)
    if job == "tiny":
        for model_type in arguments[1:]:
            save_tiny(model_type, Path(arguments[0], model_type))
        return
    for start in range(0, len(arguments), 3):
        folder, inputs, saved = arguments[start : start + 3]
        np.save(saved, output(folder, json.loads(Path(inputs).read_text())).numpy())


if __name__ == "__main__":
    main(*sys.argv[1:])
