"""The config.json beside Hub weights, and any config in --trained-with, held against the model."""

import json
import shutil

import pytest

from tests.kit import FIXTURES, report, run

CRATE = FIXTURES / "parity/models"


def copy_of(model_type, module, folder, **changes):
    """The arguments for a checkpoint whose config has changed, and for the model as the original config builds it."""
    original = FIXTURES / "parity" / model_type / "config.json"
    shutil.copy(original.with_name("model.safetensors"), folder)
    (folder / "config.json").write_text(json.dumps(json.loads(original.read_text()) | changes))
    return folder / "model.safetensors", ["--module", module, "--config", original]


def findings(result, code):
    return [found for found in result["findings"] if found["code"] == code]


@pytest.mark.parametrize(
    ("model_type", "module", "changes", "says"),
    [
        ("bert", "Bert", {"hidden_act": "relu"}, 'hidden_act "relu", and the model has "Gelu"'),
        ("gptj", "GptJ", {"activation_function": "gelu"}, 'the model has "GeluApproximate"'),
        ("bert", "Bert", {"layer_norm_eps": 1e-5}, "layer_norm_eps"),
        ("bert", "Bert", {"num_attention_heads": 4}, "num_attention_heads 4, and the model has 2"),
        ("llama", "Llama", {"rope_theta": 9.0, "rope_parameters": None}, "rope_theta 9.0, and the model has 500"),
        ("llama", "Llama", {"rope_scaling": {"rope_type": "llama3"}}, 'rope_scaling "llama3"'),
        ("gptj", "GptJ", {"rotary_dim": 8}, "rotary width 8, and the model has 4"),
    ],
)
def test_a_setting_that_differs_stops_the_port(tmp_path, model_type, module, changes, says):
    source, flags = copy_of(model_type, module, tmp_path, **changes)
    rules, out = tmp_path / "port.toml", tmp_path / "out.bpk"
    diff = report("diff", source, CRATE, *flags, "--save-rules", rules, exits=1)
    (found,) = findings(diff, "silent-change")
    assert says in found["message"] and found["line"] and diff["commands"] == []
    remap = ["remap", source, "-r", rules, "--against", CRATE, *flags, "-o", out]
    run(*remap, exits=1)
    assert not out.exists()
    run(*remap, "--allow", "silent-change")


def test_what_no_layer_has_as_a_setting_is_named(tmp_path):
    source, flags = copy_of("llama", "Llama", tmp_path, rope_scaling={"rope_type": "llama3"})
    crate = shutil.copytree(CRATE, tmp_path / "crate")
    text = (crate / "src/llama.rs").read_text()
    scaled = text.replace("(theta).init(device)", "(theta).init_with_frequency_scaling(|x| x / 8.0, device)")
    (crate / "src/llama.rs").write_text(scaled)
    said = run("diff", source, crate, *flags, exits=1).said
    assert 'hidden_act = "silu", rope_scaling' in said and "silent-change" not in said and "rope.theta" not in said


@pytest.mark.parametrize("content", [b"{", b"[]", b'{"model_type": "llama", "hidden_size": 999}', b"\xff\xfe\x00"])
def test_a_config_that_is_no_evidence_leaves_the_rotary_rule_undecided(tmp_path, content):
    source, flags = copy_of("llama", "Llama", tmp_path)
    (tmp_path / "config.json").write_bytes(content)
    assert "rotary rule is a guess" in run("diff", source, CRATE, *flags, exits=1).said


@pytest.mark.parametrize(("model_type", "verb"), [("llama", "rotary"), ("gemma", "add")])
def test_rules_that_leave_a_certain_conversion_out_are_refused(tmp_path, model_type, verb):
    source, flags = copy_of(model_type, "Llama", tmp_path)
    rules = tmp_path / "port.toml"
    run("diff", source, CRATE, *flags, "--save-rules", rules, exits=1)
    rules.write_text("\n\n".join(rule for rule in rules.read_text().split("\n\n") if f"\n{verb} = " not in rule))
    result = report("remap", source, "-r", rules, "--against", CRATE, *flags, "-o", tmp_path / "out.bpk", exits=1)
    assert len(findings(result, "wrong-layout")) == 1


def test_trained_with_names_the_fields_that_the_crate_never_reads(tmp_path):
    source, flags = copy_of("bert", "Bert", tmp_path)
    run("diff", source, CRATE, *flags, "--save-rules", tmp_path / "port.toml", exits=1)
    run("remap", source, "-r", tmp_path / "port.toml", "-o", tmp_path / "out.bpk")
    copy_of("bert", "Bert", tmp_path, hidden_act="relu", position_embedding_type="relative_key")
    trained_with = ["--trained-with", tmp_path / "config.json"]
    result = report("check", tmp_path / "out.bpk", "--against", CRATE, *flags, *trained_with, exits=1)
    assert "hidden_act" in findings(result, "silent-change")[0]["message"]
    (unchecked,) = findings(result, "unchecked")
    assert "position_embedding_type" in unchecked["names"]
    assert not {"hidden_size", "num_attention_heads", "pad_token_id", "hidden_dropout_prob"} & set(unchecked["names"])


@pytest.mark.parametrize("declared", ["", 'convention = "burn"\n'])
def test_the_users_own_transposes_lead_to_the_same_port(tmp_path, declared):
    source, flags = copy_of("llama", "Llama", tmp_path)
    own = tmp_path / "own.toml"
    own.write_text(f'{declared}[[rule]]\ntranspose = ["**.self_attn.*.weight", "**.mlp.*.weight", "lm_head"]')
    for name, given in (("plain", []), ("begun", ["-r", own])):
        rules = tmp_path / f"{name}.toml"
        run("diff", source, CRATE, *flags, *given, "--save-rules", rules, exits=1)
        run("remap", source, "-r", rules, "--against", CRATE, *flags, "-o", tmp_path / f"{name}.bpk")
    run("diff", tmp_path / "plain.bpk", tmp_path / "begun.bpk", "--values")
