import json
import textwrap
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import ckpt_tool as ckpt

NET = {"embed.weight": [4, 8], "head.weight": [8, 3], "head.bias": [3]}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def manifest(shapes, name="net.json", **more):
    tensors = {key: {"shape": shape} for key, shape in shapes.items()}
    Path(name).write_text(json.dumps({"ckpt": 1, "tensors": tensors, **more}))
    return name


def column(*values):
    Path("data.csv").write_text("\n".join(map(str, ["value", *values])))
    return "data.csv"


def codes(result):
    return [each.code for each in result.findings]


@pytest.mark.parametrize(("flag", "size"), [("ids", 4), ("labels", 3)])
def test_the_last_index_fits_and_the_next_does_not(flag, size):
    assert ckpt.check(manifest(NET), **{flag: column(0, size - 1)}).ok
    assert ckpt.check(manifest(NET), **{flag: size}).ok
    assert codes(ckpt.check(manifest(NET), **{flag: column(0, size)})) == ["index-out-of-range"]
    assert codes(ckpt.check(manifest(NET), **{flag: size + 1})) == ["index-out-of-range"]


def test_a_finding_gives_the_range_the_count_and_the_first_places():
    [found] = ckpt.check(manifest(NET), labels=column(0, 7, -100, 2, -100)).findings
    assert (found.file, found.line, found.names) == ("data.csv", 3, ["head.weight"])
    assert found.message == (
        "3 of 5 labels (column value, -100 to 7) are outside the 3 outputs of head: "
        "7 (line 3), -100 (line 4), -100 (line 6). Negative: -100 (2 times)"
    )


@pytest.mark.parametrize(
    ("flag", "values", "cause"),
    [
        ("labels", (1, 2, 3), "counted from 1"),
        ("labels", (0, 1, 3), "classes were added"),
        ("labels", (0, -100), "ignore_index"),
        ("labels", (-1, 1), "-1 and 1"),
        ("labels", (0, 255), "pixels to ignore"),
        ("ids", (0, -1), "padding"),
        ("ids", (0, 900), "own tokenizer"),
    ],
)
def test_the_likely_cause_is_named_and_clamping_is_not(flag, values, cause):
    [found] = ckpt.check(manifest(NET), **{flag: column(*values)}).findings
    assert cause in found.hint
    assert "clamp" not in found.hint.lower()


@pytest.mark.parametrize(
    ("shapes", "more"),
    [
        ({"head.weight": [8, 3]}, {"convention": "burn"}),
        ({"head.weight": [3, 8]}, {"convention": "pytorch"}),
        ({"head.weight": [3, 8]}, {"convention": "burn", "settings": {"head": {"layout": "Col"}}}),
        ({"head.weight": [3, 8], "head.bias": [3]}, {"convention": "burn"}),
        ({"head.weight": [8, 3], "head.bias": [3]}, {}),
        ({"head.weight": [3, 8, 1, 1]}, {}),
    ],
)
def test_the_width_is_found_whichever_way_the_weight_lies(shapes, more):
    assert ckpt.check(manifest(shapes, **more), labels="head=3").ok
    assert codes(ckpt.check(manifest(shapes, **more), labels="head=4")) == ["index-out-of-range"]


@pytest.mark.parametrize(("count", "expected"), [(3, []), (4, ["unchecked"]), (9, ["index-out-of-range"])])
def test_a_weight_that_may_lie_either_way_is_not_guessed(count, expected):
    assert codes(ckpt.check(manifest({"head.weight": [8, 3]}), labels=count)) == expected


def test_a_size_that_the_model_leaves_open_comes_from_the_file():
    model = manifest(NET | {"embed.weight": [None, 8]}, "model.json")
    assert "index-out-of-range" in codes(ckpt.check(manifest(NET), against=model, ids=5))
    assert "unchecked" in codes(ckpt.check(model, ids=5))


def test_weights_that_the_model_has_outgrown_get_the_rule_too():
    result = ckpt.check(manifest(NET), against=manifest(NET | {"embed.weight": [16, 8]}, "model.json"), ids=5)
    assert codes(result) == ["shape-mismatch", "index-out-of-range"]
    assert "size = 16" in result.findings[1].hint


def test_the_model_knows_better_than_the_file_which_way_a_weight_lies():
    shapes = {"head.weight": [8, 3]}
    model = manifest(shapes, "model.json", convention="burn", settings={"head": {"layout": "Col"}})
    assert ckpt.check(manifest(shapes, convention="burn"), against=model, labels=8).ok


def test_positions_are_not_mistaken_for_tokens():
    shapes = {
        f"embeddings.{kind}_embeddings.weight": [n, 8] for kind, n in [("position", 2), ("word", 9), ("token_type", 2)]
    }
    [result] = ckpt.check(manifest(shapes), ids=9).results
    assert result.ok
    assert "9 rows of embeddings.word_embeddings" in result.notes[-1]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"ids": 4}, "not clear which embedding --ids is meant for: src_embed, tgt_embed"),
        ({"labels": 3}, "not clear which output layer --labels is meant for: head, aux_head"),
        ({"labels": "haed=3"}, "Did you mean: 'head'"),
        ({"ids": "src_embed=0"}, "not a count"),
    ],
)
def test_a_layer_that_is_in_doubt_must_be_named(flags, words):
    shapes = {f"{layer}.weight": [4, 4] for layer in ("src_embed", "tgt_embed", "head", "aux_head")}
    with pytest.raises(ckpt.CkptError) as caught:
        ckpt.check(manifest(shapes), **flags)
    assert words in str(caught.value)


@pytest.mark.parametrize(
    ("flag", "head", "grown"),
    [
        ("ids", [8, 3], {"embed.weight": (6, 8)}),
        ("labels", [8, 3], {"head.weight": (8, 6), "head.bias": (6,)}),
        ("labels", [3, 8], {"head.weight": (6, 8), "head.bias": (6,)}),
    ],
)
def test_the_printed_rule_makes_the_room(flag, head, grown):
    shapes = NET | {"head.weight": head}
    save_file({name: np.ones(shape, np.float32) for name, shape in shapes.items()}, "net.safetensors")
    [found] = ckpt.check("net.safetensors", **{flag: 6}).findings
    Path("grow.toml").write_text(textwrap.dedent(found.hint.partition(":\n")[2]))
    assert ckpt.remap("net.safetensors", "new.safetensors", rules="grow.toml").ok
    assert {name: load_file("new.safetensors")[name].shape for name in grown} == grown
    assert ckpt.check("new.safetensors", **{flag: 6}).ok
