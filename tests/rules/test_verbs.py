import numpy as np
import pytest

from tests.kit import codes, read_bpk, report, run, write_bpk

GRID = np.arange(12, dtype="<f4").reshape(6, 2)


@pytest.fixture
def remapped(tmp_path):
    """Apply a rules file to arrays, and give the report with what was written."""

    def remap(arrays, rules, *flags, exits=0):
        if not isinstance(arrays, dict):
            arrays = {name: np.full(1, position, "<f4") for position, name in enumerate(arrays)}
        source = write_bpk(tmp_path / "in.bpk", arrays, {name: 10 + i for i, name in enumerate(arrays)})
        (tmp_path / "rules.toml").write_text("".join(f"[[rule]]\n{rule}\n" for rule in rules))
        out = tmp_path / "out.bpk"
        result = report("remap", source, "-r", tmp_path / "rules.toml", "-o", out, *flags, exits=exits)
        assert out.exists() == (exits == 0)
        return (result, *read_bpk(out)) if exits == 0 else result

    return remap


def ids(header):
    return {name: entry["param_id"] for name, entry in header["tensors"].items()}


def test_the_renames_of_one_rule_happen_at_once(remapped):
    _, header, arrays = remapped(["a.w", "b.w"], ['rename.a = "b"\nrename.b = "a"'])
    assert (arrays["a.w"], arrays["b.w"]) == (1, 0)
    assert ids(header) == {"b.w": 10, "a.w": 11}


def test_each_rule_sees_the_result_of_the_one_before(remapped):
    result, _, _ = remapped(["a.w"], ['rename.a = "b"', "regex = '^b\\.(.*)'\nto = 'c.${1}_x'"])
    assert result["tensors"]["c.w_x"]["from"] == ["a.w"]
    assert result["tensors"]["c.w_x"]["rules"] == ["rename a=b", "regex ^b\\.(.*)=>c.${1}_x"]


def test_flags_run_after_files_as_drops_renames_regexes_then_the_cast(remapped):
    flags = ["--cast", "f16", "--regex", "^c=>d", "--rename", "b=c", "--drop", "c"]
    _, _, arrays = remapped(["a", "c"], ['rename.a = "b"'], *flags)
    assert {name: (array.dtype, array.item()) for name, array in arrays.items()} == {"d": (np.float16, 0)}


def test_renumber_closes_the_gaps_of_each_list_alone(remapped):
    _, _, arrays = remapped(["a.l.0.w", "a.l.2.w", "a.l.10.w", "b.l.5.w"], ['renumber = "*.l"'])
    assert {name: array.item() for name, array in arrays.items()} == {
        "a.l.0.w": 0,
        "a.l.1.w": 1,
        "a.l.2.w": 2,
        "b.l.0.w": 3,
    }


def test_a_shift_moves_indices_but_never_below_zero(remapped):
    assert codes(remapped(["l.1.w"], ['renumber = "l"\nshift = -2'], exits=1)) == ["key-collision"]
    assert list(remapped(["l.2.w", "l.4.w"], ['renumber = "l"\nshift = -2'])[2]) == ["l.0.w", "l.2.w"]


def test_keep_and_drop_say_what_went(remapped):
    result, _, arrays = remapped(["a.w", "a.b", "ab.w"], ['keep = "a"', 'drop = ["**.b"]'])
    assert list(arrays) == ["a.w"]
    assert result["dropped"] == {"ab.w": "keep a", "a.b": "drop **.b"}


def test_a_new_tensor_gets_a_fresh_id_and_a_changed_one_keeps_its_own(remapped):
    rules = ['copy = "e"\nto = "h"', 'transpose = "e"', 'split = "q"\ninto = ["a", "b"]']
    _, header, arrays = remapped({"e": GRID, "q": GRID}, rules)
    assert ids(header)["e"] == 10
    assert len({*ids(header).values(), 11}) == 5
    assert np.array_equal(arrays["h"], GRID) and np.array_equal(arrays["e"], GRID.T)


def test_split_and_concat_undo_each_other(remapped):
    split = 'split = "qk.{p}"\ninto = ["q.{p}", "k.{p}"]\nsizes = [4, 2]'
    _, _, arrays = remapped({"qk.w": GRID}, [split, 'concat = ["k.{p}", "q.{p}"]\nto = "kq.{p}"'])
    assert np.array_equal(arrays["kq.w"], np.roll(GRID, 2, axis=0))


def test_grow_keeps_the_old_entries(remapped):
    _, _, arrays = remapped({"e": GRID}, ['grow = "e"\nsize = 8\ninit = "mean"', 'grow = "e"\naxis = -1\nsize = 3'])
    assert np.array_equal(arrays["e"], np.pad(np.vstack([GRID, [[5, 6]] * 2]), [(0, 0), (0, 1)]))


def test_fill_and_reshape(remapped):
    rules = ['fill = "n"\nshape = [2]\ndtype = "i64"\nvalue = 7', 'reshape = "e"\nshape = [3, -1]']
    _, _, arrays = remapped({"e": GRID}, rules)
    assert arrays["n"].tolist() == [7, 7] and arrays["n"].dtype == np.int64
    assert np.array_equal(arrays["e"], GRID.reshape(3, 4))


def test_a_cast_keeps_to_its_kind_unless_a_tensor_is_named_in_full(remapped):
    arrays = {"f": GRID, "i": np.array([3], "<i8"), "mask": np.array([0, 1], "u1")}
    rules = ['cast = "mask"\nto = "bool"', 'cast = "**"\nto = "f16"', 'cast = "**"\nto = "i32"']
    _, header, _ = remapped(arrays, rules)
    assert [entry["dtype"] for entry in header["tensors"].values()] == ["F16", "I32", {"Bool": "Native"}]


def test_a_cast_that_overflows_is_refused_unless_allowed(remapped):
    arrays, rules = {"w": np.array([1, 1e6], "<f4")}, ['cast = "w"\nto = "f16"']
    assert codes(remapped(arrays, rules, exits=1)) == ["cast-overflow"]
    assert remapped(arrays, rules, "--allow", "cast-overflow")[2]["w"].tolist() == [1, np.inf]


@pytest.mark.parametrize(
    ("rule", "code"),
    [
        ('rename.a = "b"', "key-collision"),
        ('rename.a = "x"\nrename."a.w" = "y"', "key-collision"),
        ('copy = "a"\nto = "b"', "key-collision"),
        ('fill = "a.w"\nshape = [1]', "key-collision"),
        ('split = "a.w"\ninto = ["p", "q", "r", "s"]', "shape-mismatch"),
        ('split = "a.w"\ninto = ["p", "q"]\naxis = 2', "shape-mismatch"),
        ('concat = ["a.w", "b.w"]\nto = "c"', "shape-mismatch"),
        ('reshape = "a.w"\nshape = [5, -1]', "shape-mismatch"),
        ('grow = "a.w"\nsize = 3', "shape-mismatch"),
        ('transpose = "a.w"\naxes = [0, 2, 1]', "shape-mismatch"),
    ],
)
def test_a_rule_that_cannot_be_carried_out_writes_nothing_even_if_allowed(remapped, rule, code):
    assert codes(remapped({"a.w": GRID, "b.w": GRID.T}, [rule], "--allow", code, exits=1)) == [code]


def test_each_pattern_of_a_rule_must_match_unless_it_is_optional(remapped):
    rule = 'rename.fc = "x"\nrename.haed = "y"'
    (dead,) = remapped(["fc.w", "head.w"], [rule], exits=1)["findings"]
    assert (dead["code"], dead["line"], dead["hint"]) == ("dead-rule", 3, "Did you mean: 'head'?")
    assert sorted(remapped(["fc.w", "head.w"], [rule + "\noptional = true"])[2]) == ["head.w", "x.w"]


def test_an_undecided_rule_writes_nothing(remapped):
    assert codes(remapped(["a"], ['rename.a = "b"\nundecided = true'], exits=1)) == ["undecided-rule"]


def test_a_careless_regex_is_a_warning(remapped):
    result, _, arrays = remapped(["fc.w", "fc2.w"], ["regex = '(f)c'\nto = 'e$1_x'"])
    assert codes(result) == ["unanchored-regex", "unknown-group"]
    assert result["findings"][0]["names"] == ["fc2.w"] and "${1}_x" in result["findings"][1]["hint"]
    assert sorted(arrays) == ["e.w", "e2.w"]


def test_rules_that_change_values_are_not_applied_twice(remapped, tmp_path):
    _, header, _ = remapped({"w": GRID[:2]}, ['transpose = "w"'])
    assert header["metadata"]["ckpt.applied"] == "0496f0df17d4980b"  # files in users' hands hold these digests
    (tmp_path / "same.toml").write_bytes(b'# saved again\r\n[[rule]]\r\ntranspose = ["w"]\r\n')
    again = "remap", tmp_path / "out.bpk", "-r", tmp_path / "same.toml", "-o", tmp_path / "twice.bpk"
    assert codes(report(*again, exits=1)) == ["already-applied"]
    run(*again, "--allow", "already-applied")
    assert np.array_equal(read_bpk(tmp_path / "twice.bpk")[1]["w"], GRID[:2])


@pytest.mark.parametrize(
    "rules",
    [
        ['rename.a = "b"\nrename.b = "a"'],
        ['rename."" = "model"'],
        ['renumber = "l"\nshift = 1'],
        ['drop = "a"', 'rename.b = "a"'],
        ["regex = 'w'\nto = 'ww'"],
    ],
)
def test_renames_that_would_do_harm_twice_are_not_applied_twice(remapped, rules, tmp_path):
    remapped(["a.w", "b.w", "l.0.w"], rules)
    again = "remap", tmp_path / "out.bpk", "-r", tmp_path / "rules.toml", "-o", tmp_path / "twice.bpk"
    assert "already-applied" in codes(report(*again, exits=1))


@pytest.mark.parametrize("rule", ['rename.a = "c"', 'renumber = "l"', 'keep = "a"', 'copy = "a"\nto = "c"'])
def test_harmless_renames_leave_no_mark(remapped, rule):
    assert "ckpt.applied" not in remapped(["a.w", "l.2.w"], [rule])[1].get("metadata", {})


def test_a_split_head_by_head_is_undone_by_a_concat(remapped):
    fused = np.arange(24, dtype="<f4").reshape(12, 2)
    split = 'split = "qkv"\ninto = ["q", "k", "v"]\nsizes = [8, 2, 2]\ngroups = 2'
    copies = [f'copy = "{part}"\nto = "{part}2"' for part in "qkv"]
    _, _, arrays = remapped({"qkv": fused}, [split, *copies, 'concat = ["q2", "k2", "v2"]\nto = "again"\ngroups = 2'])
    assert np.array_equal(arrays["q"], fused[[0, 1, 2, 3, 6, 7, 8, 9]])
    assert np.array_equal(arrays["k"], fused[[4, 10]])
    assert np.array_equal(arrays["again"], fused)


def test_an_absent_part_is_zeros_if_the_rule_says_so(remapped):
    biases = {"q.bias": np.array([1, 2], "<f4"), "v.bias": np.array([3, 4], "<f4")}
    rule = 'concat = ["q.{p}", "k.{p}", "v.{p}"]\nto = "qkv.{p}"'
    assert "shape-mismatch" in codes(remapped(biases, [rule], exits=1))
    assert remapped(biases, [rule + '\nabsent = "zeros"'])[2]["qkv.bias"].tolist() == [1, 2, 0, 0, 3, 4]


def test_rotary_moves_a_layers_weight_bias_and_norm_alike(remapped):
    arrays = {"q.weight": GRID.T.copy(), "q.bias": GRID[:, 0].copy(), "norm.gamma": GRID[:, 1].copy()}
    _, _, found = remapped(arrays, ['rotary = ["q", "norm"]\nhead_size = 6\nchannels = 4\naxis = 1'])
    for name, array in arrays.items():
        assert np.array_equal(found[name], array[..., [0, 2, 1, 3, 4, 5]])


def test_add_sums_two_tensors_and_passes_over_counters(remapped):
    arrays = {"rnn.bias_ih": GRID, "rnn.bias_hh": GRID * 2, "rnn.steps": np.array([3], "<i8")}
    _, _, found = remapped(arrays, ['add = "**.bias_ih"\nvalue = "bias_hh"', 'add = "rnn"\nvalue = -1'])
    assert np.array_equal(found.pop("rnn.bias_ih"), GRID * 3 - 1)
    assert {name: array.tolist() for name, array in found.items()} == {"rnn.steps": [3]}


def test_rules_that_go_through_the_index_keep_the_order_of_the_tensors(remapped):
    names = [f"layer_{index}.weight" for index in range(40)]
    rules = [f'rename."**.layer_{index}" = "block_{index}"' for index in reversed(range(40))]
    result, _, _ = remapped(names, [*rules, 'copy = "block_7"\nto = "twin"', 'drop = "**.block_8.weight"'])
    expected = [name.replace("layer", "block") for name in names]
    expected[8] = "twin.weight"
    assert list(result["tensors"]) == expected
