"""The rules that compute, against what real PyTorch and peft computed: see fixtures/folds/make.py."""

import json
import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from tests.kit import codes, report, run, write_manifest

FOLDS = Path(__file__).parents[2] / "fixtures/folds"
LORA = '[[rule]]\nfold = "**"\nkind = "lora"\n'
MERGEABLE = ["lora", "lora-whole", "dora", "lora-bias", "lora-in-out", "pissa-whole", "lora-gpt2"]


def sources(case):
    adapter = ["--with", case / "adapter"] if (case / "adapter").exists() else []
    return [case / "stored.safetensors", *adapter]


def remap(case, rules, tmp_path, *flags, exits=0):
    (tmp_path / "rules.toml").write_text(rules)
    out = tmp_path / "out.safetensors"
    result = report("remap", *sources(case), "-r", tmp_path / "rules.toml", "-o", out, *flags, exits=exits)
    assert out.exists() == (exits == 0)
    return result


def assert_as_wanted(case, tmp_path):
    found, wanted = load_file(tmp_path / "out.safetensors"), load_file(case / "want.safetensors")
    assert sorted(found) == sorted(wanted)
    for name, values in wanted.items():
        np.testing.assert_allclose(found[name], values, rtol=1e-5, atol=1e-6, err_msg=name, strict=True)


def with_config(tmp_path, **changes):
    case = Path(shutil.copytree(FOLDS / "lora", tmp_path / "case"))
    file = case / "adapter/adapter_config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))
    return case


@pytest.mark.parametrize("name", ["weight-norm", "spectral-norm", "scales", *MERGEABLE])
def test_the_suggested_rules_give_pytorchs_weights(name, tmp_path):
    case, rules = FOLDS / name, tmp_path / "suggested.toml"
    source, *adapter = sources(case)
    run("diff", source, case / "want.safetensors", *adapter, "--save-rules", rules, exits=1)
    remap(case, rules.read_text(), tmp_path, "--against", case / "want.safetensors")
    assert_as_wanted(case, tmp_path)


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("weight-norm", "Weight norm is folded into 16 weights"),
        ("spectral-norm", "Spectral norm is folded into 12 weights"),
        ("scales", "Scales are multiplied into 6 quantized weights"),
        ("lora-whole", "A LoRA adapter is merged into 5 weights"),
    ],
)
def test_diff_names_what_it_recognises(name, said):
    outcome = run("diff", FOLDS / name / "stored.safetensors", FOLDS / name / "want.safetensors", exits=1)
    assert said in outcome.said
    assert "Misplaced" not in outcome.said


@pytest.mark.parametrize("name", ["weight-norm", "spectral-norm", "scales", "lora-whole"])
def test_parts_that_the_model_has_too_are_not_folded(name, tmp_path):
    stored = FOLDS / name / "stored.safetensors"
    listing = report("inspect", stored)["tensors"]
    moved = write_manifest(tmp_path / "m.json", {f"net.{key}": entry["shape"] for key, entry in listing.items()})
    run("diff", stored, moved, "--save-rules", tmp_path / "r.toml", exits=1)
    assert "fold =" not in (rules := (tmp_path / "r.toml").read_text()) and "scale =" not in rules


def test_a_spectral_norm_whose_axis_nothing_shows_is_not_guessed(tmp_path):
    (unfit,) = remap(FOLDS / "spectral-norm", '[[rule]]\nfold = "**"\nkind = "spectral_norm"', tmp_path, exits=1)[
        "findings"
    ]
    assert "axis 0 or 1" in unfit["message"]
    shapes = {"c.weight_orig": [6, 6, 3], "c.weight_u": [6], "c.weight_v": [18]}
    source = write_manifest(tmp_path / "source.json", shapes)
    for layer, line in [(None, "undecided = true"), ("Conv1d", "axis = 0"), ("ConvTranspose1d", "axis = 1")]:
        entry = {"shape": [6, 6, 3]} | ({"layer": layer} if layer else {})
        target = write_manifest(tmp_path / "target.json", {"c.weight": entry})
        run("diff", source, target, "--save-rules", tmp_path / "r.toml", "--force", exits=1)
        assert (tmp_path / "r.toml").read_text().strip().endswith(line)


def test_a_layers_type_does_not_settle_the_axis_of_values_that_show_none(tmp_path):
    shapes = {"c.weight_orig": (16, 16), "c.weight_u": 16, "c.weight_v": 16}
    random = np.random.default_rng(0)
    save_file({name: random.normal(size=shape) for name, shape in shapes.items()}, tmp_path / "a.safetensors")
    target = write_manifest(tmp_path / "target.json", {"c.weight": {"shape": [16, 16], "layer": "Linear"}})
    run("diff", tmp_path / "a.safetensors", target, "--save-rules", tmp_path / "r.toml", exits=1)
    assert "axis = 0\nundecided = true" in (tmp_path / "r.toml").read_text()


def test_scales_that_need_a_rule_of_their_own_get_one_for_all_blocks(tmp_path):
    stored, wanted = {}, {}
    for block in range(3):
        for layer, scales in (("up", [2, 2]), ("down", [1])):
            stored[f"h.{block}.{layer}.weight"] = {"shape": [192, 192], "dtype": "F8_E4M3"}
            stored[f"h.{block}.{layer}.weight_scale"] = scales
            wanted[f"h.{block}.{layer}.weight"] = [192, 192]
    sides = write_manifest(tmp_path / "a.json", stored), write_manifest(tmp_path / "b.json", wanted)
    run("diff", *sides, "--save-rules", tmp_path / "r.toml", exits=1)
    lines = [line for line in (tmp_path / "r.toml").read_text().splitlines() if line.startswith("scale =")]
    assert sorted(lines) == ['scale = "**.down.weight"', 'scale = "**.up.weight"']


@pytest.mark.parametrize(
    ("weight", "others", "reason"),
    [
        ({"shape": [192, 192], "dtype": "F8_E4M3"}, {"weight_scale_inv": [2, 2]}, "size of a block"),
        ({"shape": [4, 8], "dtype": "BF16"}, {"weight_scale": [4, 1]}, "scales already"),
        ({"shape": [4, 8], "dtype": "U8"}, {"weight_scale": [4, 1]}, "packed"),
        ({"shape": [4, 8], "dtype": "I8"}, {"weight_scale": [4, 2], "weight_g_idx": [8]}, "weight_g_idx"),
    ],
)
def test_scales_of_an_unfamiliar_scheme_are_undecided(weight, others, reason, tmp_path):
    source = write_manifest(tmp_path / "s.json", {"fc.weight": weight} | {f"fc.{k}": v for k, v in others.items()})
    target = write_manifest(tmp_path / "t.json", {"fc.weight": weight["shape"]})
    run("diff", source, target, "--save-rules", tmp_path / "r.toml", exits=1)
    first_rule = (tmp_path / "r.toml").read_text().split("\n\n")[1]
    assert reason in first_rule and "undecided = true" in first_rule


@pytest.mark.parametrize(
    ("name", "reason"),
    [("pissa", "changes the base weights"), ("ia3", "is for IA3"), ("lora-attention", "MultiheadAttention")],
)
def test_another_method_is_refused_by_name_even_once_confirmed(name, reason, tmp_path):
    case, rules = FOLDS / name, tmp_path / "suggested.toml"
    source, *adapter = sources(case)
    assert reason in run("diff", source, case / "want.safetensors", *adapter, "--save-rules", rules, exits=1).said
    result = remap(case, rules.read_text().replace("undecided = true", ""), tmp_path, exits=1)
    assert reason in result["findings"][0]["message"]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"alora_invocation_tokens": [1]}, "sets alora_invocation_tokens"),
        ({"use_next_years_variant": True}, "sets use_next_years_variant"),
        ({"r": 4}, "its rank is 2"),
        ({"lora_alpha": "8"}, "no number under lora_alpha"),
        ({"alpha_pattern": {"(": 1}}, "regex under alpha_pattern"),
        ({"rank_pattern": [1]}, "no object under rank_pattern"),
    ],
)
def test_a_config_that_cannot_be_followed_stops_the_merge(changes, reason, tmp_path):
    (found,) = remap(with_config(tmp_path, **changes), LORA, tmp_path, exits=1)["findings"]
    assert reason in found["message"]


def test_a_config_that_is_not_json_is_told_by_its_line(tmp_path):
    case = with_config(tmp_path)
    (case / "adapter/adapter_config.json").write_text('{\n"r": 2,\n// alpha\n}')
    (tmp_path / "rules.toml").write_text(LORA)
    said = run("remap", *sources(case), "-r", tmp_path / "rules.toml", "-o", tmp_path / "out.bpk", exits=2).said
    assert "adapter_config.json:3: this is not valid JSON" in said and "peft" not in said


def test_without_a_config_the_rule_must_give_alpha(tmp_path):
    case = Path(shutil.copytree(FOLDS / "dora", tmp_path / "case"))
    (case / "adapter/adapter_config.json").unlink()
    assert "`alpha`" in remap(case, LORA, tmp_path, exits=1)["findings"][0]["hint"]
    remap(case, LORA + "alpha = 6", tmp_path)
    assert_as_wanted(case, tmp_path)


def test_an_adapter_needs_its_own_base_model(tmp_path):
    case = Path(shutil.copytree(FOLDS / "lora", tmp_path / "case"))
    shutil.copy(FOLDS / "lora-gpt2/stored.safetensors", case)
    assert "there is no" in remap(case, LORA, tmp_path, exits=1)["findings"][0]["message"]


def test_an_adapter_that_no_rule_merges_is_said_to_be_unmerged(tmp_path):
    unmerged = report("remap", *sources(FOLDS / "lora"), "-o", tmp_path / "joined.safetensors")
    assert "not merged" in " ".join(unmerged["notes"])
    assert "not merged" not in " ".join(remap(FOLDS / "lora", LORA, tmp_path)["notes"])


def test_a_fold_that_finds_nothing_is_a_dead_rule(tmp_path):
    assert codes(remap(FOLDS / "weight-norm", LORA, tmp_path, exits=1)) == ["dead-rule"]


def test_a_half_precision_weight_keeps_its_dtype_and_is_rounded_once(tmp_path):
    (case := tmp_path / "case").mkdir()
    small = np.array([[2**-10, 3 * 2**-10, 0.5]], ml_dtypes.bfloat16)
    save_file({"w": small}, case / "stored.safetensors")
    rules = '[[rule]]\nadd = "w"\nvalue = 1\n[[rule]]\ntranspose = "w"\n'
    remap(case, rules, tmp_path)
    assert load_file(tmp_path / "out.safetensors")["w"].tobytes() == (small + small.dtype.type(1)).tobytes()
    remap(case, rules, tmp_path, "--cast", "f32", "--force")
    assert load_file(tmp_path / "out.safetensors")["w"].tolist() == [[1 + 2**-10], [1 + 3 * 2**-10], [1.5]]


def test_a_folded_square_weight_must_still_be_transposed(tmp_path):
    target = write_manifest(tmp_path / "t.json", {"fc.weight": {"shape": [4, 4], "layer": "Linear"}}, convention="burn")
    source = write_manifest(tmp_path / "s.json", {"fc.weight_v": [4, 4], "fc.weight_g": [4, 1]}, convention="pytorch")
    (rules := tmp_path / "r.toml").write_text('[[rule]]\nfold = "fc"\nkind = "weight_norm"\n')
    assert "wrong-layout" in codes(report("diff", source, target, "-r", rules, exits=1))


@pytest.mark.parametrize("has_tied_head", [False, True])
def test_an_adapted_embedding_that_a_head_is_tied_to_is_undecided(has_tied_head, tmp_path):
    case = FOLDS / "dora"
    shapes = {name: list(values.shape) for name, values in load_file(case / "want.safetensors").items()}
    if has_tied_head:
        shapes["lm_head.weight"] = shapes["embed.weight"]
    source, *adapter = sources(case)
    target = write_manifest(tmp_path / "t.json", shapes, convention="pytorch")
    run("diff", source, target, *adapter, "--save-rules", tmp_path / "r.toml", exits=1)
    assert ('kind = "lora"\nundecided = true' in (tmp_path / "r.toml").read_text()) == has_tied_head


def test_two_adapters_are_not_merged_as_one(tmp_path):
    second = FOLDS / "dora/adapter"
    said = run("inspect", *sources(FOLDS / "lora"), "--with", second, exits=2).said
    assert "both hold a LoRA adapter" in said
