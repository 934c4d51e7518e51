"""Each parameter's state is made a function of its values, so that a misplaced element shows."""

import json

import numpy as np
import pytest

import ckpt_tool
from ckpt_tool.formats.detect import open_checkpoint
from tests.formats.records.records import array_of, data, encode, param, root

IDS = ["0400000000000", "0800000000000", "0c00000000000"]
OBLONG, SQUARE = np.arange(1.0, 25).reshape(4, 6), np.arange(1.0, 17).reshape(4, 4)


def adam(values, time=7):
    moments = {"time": time, "moment_1": data(values * 2), "moment_2": data(values * 3)}
    return {"V1": {f"Rank{values.ndim}": {"momentum": moments}}}


@pytest.fixture
def remap(tmp_path):
    """Converts a run whose layers have these weights. `columns` are column-layout before, and `target` lists after."""

    def run(weights, rules="", *, columns=(), target=None, version="0.21.0", ids=IDS, states=None, **options):
        layers = dict(zip(weights, ids, strict=False))
        model = {name: {"weight": param(weights[name], id=id)} for name, id in layers.items()}
        optimizer = {id: adam(weights[name].T if name in columns else weights[name]) for name, id in layers.items()}
        folder = tmp_path / "run/checkpoint"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "model-1.mpk").write_bytes(encode(root(model, version)))
        (folder / "optim-1.mpk").write_bytes(encode(root(optimizer if states is None else states, version)))
        (tmp_path / "rules.toml").write_text(
            "version = 1\n" + "".join(f"[[rule]]\n{r}\n" for r in rules.split("|") if r)
        )
        if target:
            tensors = {f"{name}.weight": {"shape": shape, "layer": "Linear"} for name, (shape, _) in target.items()}
            settings = {name: {"layout": layout} for name, (_, layout) in target.items()}
            manifest = {"ckpt": 1, "convention": "burn", "tensors": tensors, "settings": settings}
            (tmp_path / "target.json").write_text(json.dumps(manifest))
            options["against"] = tmp_path / "target.json"
        return ckpt_tool.remap(tmp_path / "run", tmp_path / "new", rules=[tmp_path / "rules.toml"], **options)

    return run


@pytest.fixture
def written(tmp_path):
    """Each layer's new weight and its first moment, or None if it has no state."""

    def read():
        model, optimizer = (open_checkpoint(str(tmp_path / f"new/checkpoint/{p}-1.bpk")) for p in ("model", "optim"))
        found = {}
        for name, tensor in model.tensors.items():
            state = optimizer.tensors.get(f"{tensor.param_id}.momentum.moment_1")
            found[name.removesuffix(".weight")] = array_of(tensor), state and array_of(state)
            if state:
                assert state.param_id == tensor.param_id
                assert (
                    array_of(optimizer.tensors[f"{tensor.param_id}.momentum.moment_2"]) == 1.5 * array_of(state)
                ).all()
                assert optimizer.scalars[f"{tensor.param_id}.momentum.time"] == ("UInt", 7)
                assert optimizer.scalars[f"{tensor.param_id}.__rank"] == ("UInt", len(tensor.shape))
                assert optimizer.metadata[str(tensor.param_id)] == name
        assert len(optimizer.tensors) == 2 * sum(state is not None for _, state in found.values())
        return found

    return read


def codes(result):
    return [(each.code, each.level) for each in result.findings]


SPLIT = 'split = "a.weight"\ninto = ["p.weight", "q.weight"]\naxis = 1'
TRANSPOSE = 'transpose = "a"'
VERBS = {
    "rename": ('rename.a = "b"\nrename.b = "a"', ["b", "a"]),
    "regex": ("regex = '^a\\.'\nto = 'c.'", ["c", "b"]),
    "transpose": (TRANSPOSE, ["a", "b"]),
    "split": (SPLIT, ["p", "q", "b"]),
    "concat": ('concat = ["a.weight", "b.weight"]\nto = "c.weight"\naxis = 1', ["c"]),
    "copy": ('copy = "a"\nto = "c"', ["a", "c", "b"]),
    "drop": ('drop = "a"', ["b"]),
    "keep": ('keep = "a"', ["a"]),
    "cast": ('cast = "a"\nto = "f16"', ["a", "b"]),
    "chain": (f'{TRANSPOSE}|cast = "**"\nto = "f64"|{SPLIT}|rename.q = "r"', ["p", "r", "b"]),
}


@pytest.mark.parametrize("verb", VERBS)
@pytest.mark.parametrize("columns", [(), ("a", "b")], ids=["rows", "columns"])
def test_state_follows_its_parameter(remap, written, verb, columns):
    rules, layers = VERBS[verb]
    assert codes(remap({"a": OBLONG, "b": OBLONG + 50}, rules, columns=columns)) == []
    assert list(written()) == layers
    for weight, state in written().values():
        assert state.dtype == weight.dtype
        np.testing.assert_array_equal(state, 2 * (weight.T if columns else weight))


def test_state_takes_the_rank_of_a_reshape(remap, written):
    remap({"a": OBLONG}, 'reshape = "a"\nshape = [2, 3, -1]')
    np.testing.assert_array_equal(written()["a"][1], 2 * OBLONG.reshape(2, 3, 4))


@pytest.mark.parametrize("columns", [(), ("a",)], ids=["rows", "columns"])
def test_grown_entries_have_no_history(remap, written, columns):
    remap({"a": OBLONG}, 'grow = "a"\naxis = 0\nsize = 5\ninit = "mean"', columns=columns)
    expected = np.vstack([2 * OBLONG, np.zeros(6)])
    np.testing.assert_array_equal(written()["a"][1], expected.T if columns else expected)


def test_a_filled_tensor_has_no_state_and_adds_zeros_to_a_concat(remap, written):
    fill = 'fill = "{}.weight"\nshape = [4, 1]\nvalue = 9'
    remap({"a": OBLONG}, f'{fill.format("x")}|{fill.format("y")}|concat = ["a", "x"]\nto = "c"\naxis = 1')
    assert written()["y"][1] is None
    np.testing.assert_array_equal(written()["c"][1], np.hstack([2 * OBLONG, np.zeros((4, 1))]))


def test_dropped_state_is_named(remap):
    assert any("dropped too: a.weight" in note for note in remap({"a": OBLONG, "b": OBLONG}, 'drop = "a"').notes)


def test_a_weight_transposed_into_column_layout_keeps_its_state(remap, written):
    assert remap({"a": OBLONG}, TRANSPOSE, target={"a": ([6, 4], "Col")}).ok
    np.testing.assert_array_equal(written()["a"][1], 2 * OBLONG)


@pytest.mark.parametrize("rules", [SPLIT, TRANSPOSE])
def test_a_square_weight_of_unknown_layout_is_refused(remap, tmp_path, rules):
    assert codes(remap({"a": SQUARE, "b": OBLONG}, rules)) == [("unchecked", "error")]
    assert sorted(each.name for each in tmp_path.iterdir()) == ["rules.toml", "run"]


def test_a_square_weight_may_be_renamed_whatever_its_layout(remap, written):
    assert remap({"a": SQUARE}, 'rename.a = "b"', columns=["a"]).ok
    np.testing.assert_array_equal(written()["b"][1], 2 * SQUARE.T)


@pytest.mark.parametrize(
    ("columns", "how"),
    [
        ((), {"target": dict.fromkeys("pq", ([4, 2], "Row"))}),
        (("a",), {"target": dict.fromkeys("pq", ([4, 2], "Col"))}),
        ((), {"allow": ["unchecked"]}),
        ((), {"version": "0.18.0"}),
    ],
)
def test_a_square_weight_is_split_once_its_layout_is_known(remap, written, columns, how):
    assert remap({"a": SQUARE}, SPLIT, columns=columns, **how).ok
    for weight, state in written().values():
        np.testing.assert_array_equal(state, 2 * (weight.T if columns else weight))


@pytest.mark.parametrize(("layout", "expected"), [("Col", SQUARE), ("Row", SQUARE.T)])
def test_a_transposed_square_weight_goes_by_the_other_weights_and_says_so(remap, written, layout, expected):
    result = remap({"a": SQUARE, "b": OBLONG}, TRANSPOSE, target={"a": ([4, 4], layout), "b": ([4, 6], "Row")})
    assert any("default layout" in note for note in result.notes)
    np.testing.assert_array_equal(written()["a"][1], 2 * expected)


def test_tied_parameters_keep_one_state(remap, tmp_path):
    assert remap({"a": OBLONG, "b": OBLONG}, 'transpose = "*"', ids=[IDS[0]] * 2).ok
    assert [t.shape for t in open_checkpoint(str(tmp_path / "new/checkpoint/optim-1.bpk")).tensors.values()] == [
        (6, 4)
    ] * 2


def test_tied_parameters_cannot_part_ways(remap):
    assert codes(remap({"a": OBLONG, "b": OBLONG}, TRANSPOSE, ids=[IDS[0]] * 2)) == [("orphaned-state", "error")]


def test_factored_state_starts_afresh_only_when_allowed(remap, written):
    factored = {"time": 7, "second_moment": data(np.ones((4, 1))), "column_second_moment": data(np.ones((1, 6)))}
    states = {IDS[0]: {"V1": {"Rank2": factored}}}
    assert codes(remap({"a": OBLONG}, SPLIT, states=states)) == [("orphaned-state", "error")]
    assert remap({"a": OBLONG}, SPLIT, states=states, allow=["orphaned-state"]).written
    assert written()["p"][1] is None


def test_one_state_for_the_whole_model_follows_only_renames(remap):
    lbfgs = {"history_s": [data(np.ones(24))], "g_iter": 1}
    assert codes(remap({"a": OBLONG}, TRANSPOSE, states=lbfgs)) == [("orphaned-state", "error")]
    assert remap({"a": OBLONG}, 'rename.a = "b"', states=lbfgs).written


def test_state_of_no_parameter_is_kept_and_reported(remap, tmp_path):
    assert codes(remap({"a": OBLONG}, states={IDS[1]: adam(OBLONG)})) == [("orphaned-state", "warning")]
    assert len(open_checkpoint(str(tmp_path / "new/checkpoint/optim-1.bpk")).tensors) == 2


def test_state_stays_when_a_constant_is_added(remap, written):
    assert remap({"fc": SQUARE}, 'add = "fc"\nvalue = 1').ok
    weight, moment = written()["fc"]
    assert (weight == SQUARE + 1).all() and (moment == 2 * SQUARE).all()


@pytest.mark.parametrize(
    "rules",
    [
        'add = "fc"\nvalue = 1|rotary = "fc"\nhead_size = 4',
        'split = "fc.weight"\ninto = ["a.weight", "b.weight"]\ngroups = 2',
    ],
)
def test_state_follows_a_reordering(remap, written, rules):
    assert remap({"fc": OBLONG}, rules).ok
    for weight, moment in written().values():
        assert (moment == 2 * (weight - rules.count("add"))).all()


def test_state_does_not_follow_new_values(remap, written):
    rules = 'scale = "fc"\nby = 2|transpose = "head"'
    assert [found.code for found in remap({"fc": OBLONG, "head": OBLONG}, rules).findings] == ["orphaned-state"]
    assert remap({"fc": OBLONG, "head": OBLONG}, rules, allow="orphaned-state").ok
    assert written()["fc"][1] is None
    assert (written()["head"][1] == 2 * OBLONG.T).all()


def test_state_of_no_parameter_is_left_out_if_that_is_allowed(remap, tmp_path):
    assert remap({"fc": OBLONG}, states={IDS[0]: adam(OBLONG), IDS[1]: adam(OBLONG)}, allow="orphaned-state").ok
    optimizer = open_checkpoint(str(tmp_path / "new/checkpoint/optim-1.bpk"))
    assert len({name.partition(".")[0] for name in (*optimizer.tensors, *optimizer.scalars)}) == 1
    old, alone = tmp_path / "run/checkpoint", tmp_path / "alone.bpk"
    assert ckpt_tool.remap(old / "optim-1.mpk", alone, against=old / "model-1.mpk", allow="orphaned-state").ok
    assert open_checkpoint(str(alone)).tensors.keys() == optimizer.tensors.keys()
