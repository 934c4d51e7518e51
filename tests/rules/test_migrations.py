"""`-r FOLDER`: each file only where the checkpoint still needs it."""

import json

import numpy as np
import pytest

from tests.kit import codes, read_bpk, report, run, write_bpk, write_manifest

SQUARE = np.arange(4, dtype="<f4").reshape(2, 2)
CHAIN = {
    "1-encoder": ['rename.fc = "encoder"', 'transpose = "encoder"'],
    "2-vocab8": ['grow = "embed"\nsize = 8\ninit = "mean"'],
    "10-vocab12": ['grow = "embed"\nsize = 12'],
}
AGAINST = ["--against", "model.json"]


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(chain, arrays, model):
        (tmp_path / "migrations").mkdir()
        for name, rules in chain.items():
            (tmp_path / f"migrations/{name}.toml").write_text("".join(f"[[rule]]\n{rule}\n" for rule in rules))
        write_bpk(tmp_path / "old.bpk", arrays)
        write_manifest(tmp_path / "model.json", model)

    return write


def needed(result):
    notes = [note for note in result["notes"] if note.startswith("It needs")]
    return [name.removeprefix("migrations/") for note in notes for name in note[9:-1].replace(".toml", "").split(", ")]


def migrate(*flags, exits=0):
    return report("remap", "old.bpk", "-r", "migrations", "-o", "new.bpk", *flags, exits=exits)


@pytest.mark.parametrize("against", [[], AGAINST])
@pytest.mark.parametrize("age", range(4))
def test_a_checkpoint_of_any_age_ends_the_same(project, tmp_path, age, against):
    embed = np.r_[np.ones(8), np.zeros(4)].astype("<f4")
    layer = {"fc": SQUARE} if age == 0 else {"encoder": SQUARE.T.copy()}
    project(CHAIN, layer | {"embed": embed[: [4, 4, 8, 12][age]]}, {"encoder": [2, 2], "embed": [12]})
    assert needed(migrate(*against)) == list(CHAIN)[age:]
    arrays = read_bpk(tmp_path / "new.bpk")[1]
    assert np.array_equal(arrays["encoder"], SQUARE.T) and np.array_equal(arrays["embed"], embed)

    assert needed(report("check", "old.bpk", "-r", "migrations", *AGAINST)["results"][0]) == list(CHAIN)[age:]
    (tmp_path / "ckpt.toml").write_text(
        '[[check]]\ncheckpoints = "old.bpk"\nagainst = "model.json"\nrules = "migrations"'
    )
    assert needed(report("check")["results"][0]) == list(CHAIN)[age:]


@pytest.mark.parametrize(("name", "count"), [("w", 2), ("model.w", 1), ("model.v", 0)])
def test_a_new_prefix_is_added_once(project, name, count):
    project({"1": ['rename."" = "model"'], "2": ['rename."model.w" = "model.v"']}, {name: SQUARE}, {"model.v": [2, 2]})
    assert len(needed(migrate(*AGAINST))) == count
    assert len(needed(migrate("--force"))) == count


def test_a_name_that_came_back_is_not_dropped_again(project):
    project(
        {"1": ['drop = "head"'], "2": ['rename.next = "head"']},
        {"head": SQUARE, "w": SQUARE},
        {"head": [2, 2], "w": [2, 2]},
    )
    assert codes(migrate(exits=1)) == ["dead-rule"]  # without the model, nothing tells this from a mistyped name
    assert needed(migrate(*AGAINST)) == []


@pytest.mark.parametrize(("against", "swapped"), [([], True), (AGAINST, False)])
def test_a_swap_that_nothing_shows_is_a_warning(project, tmp_path, against, swapped):
    project({"swap": ['rename.a = "b"\nrename.b = "a"']}, {"a": SQUARE, "b": -SQUARE}, {"a": [2, 2], "b": [2, 2]})
    (warning,) = migrate(*against)["findings"]
    assert (warning["code"], warning["level"]) == ("already-applied", "warning")
    assert np.array_equal(read_bpk(tmp_path / "new.bpk")[1]["b"], SQUARE) == swapped


def test_a_swap_that_the_metadata_records_is_skipped(project, tmp_path):
    project({"swap": ['rename.a = "b"\nrename.b = "a"']}, {"a": SQUARE, "b": -SQUARE}, {"a": [2, 2]})
    run("remap", "old.bpk", "-r", "migrations/swap.toml", "-o", "old.bpk", "--force")
    assert migrate()["findings"] == []
    assert np.array_equal(read_bpk(tmp_path / "new.bpk")[1]["b"], SQUARE)


@pytest.mark.parametrize(
    ("rule", "code"),
    [('reshape = "w"\nshape = [3]', "shape-mismatch"), ('rename.w = "v"\nundecided = true', "undecided-rule")],
)
def test_a_faulty_last_migration_is_not_passed_over(project, rule, code):
    project({"1": [rule]}, {"w": SQUARE}, {"v": [2, 2]})
    assert code in codes(migrate(exits=1))
    assert code in codes(migrate(*AGAINST, exits=1))


def test_an_empty_folder_is_an_error(project):
    project({}, {"w": SQUARE}, {"w": [2, 2]})
    assert "holds no rules files" in run("inspect", "old.bpk", "-r", "migrations", exits=2).said


@pytest.mark.parametrize("config", [{"width": 4, "rate": 1}, {"size": 4, "rate": 2}])
def test_a_config_takes_the_migrations_that_it_needs(project, tmp_path, config):
    project({"2-weights": ['drop = "aux"']}, {"w": SQUARE}, {"w": [2, 2]})
    (tmp_path / "migrations/1.toml").write_text("[[config]]\nset.rate = 0")
    (tmp_path / "migrations/3.toml").write_text('[[config]]\nrename.width = "size"')
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "lib.rs").write_text("#[derive(Config)] pub struct NetConfig { size: usize, rate: usize }")
    run("remap", "config.json", "-r", "migrations", "-o", "new.json", "--against", "lib.rs")
    assert json.loads((tmp_path / "new.json").read_text()) == {"size": 4, "rate": 0 if "width" in config else 2}


def test_a_model_of_unknown_size_does_not_excuse_a_migration(project):
    project(CHAIN, {"encoder": SQUARE, "embed": np.ones(8, "<f4")}, {"encoder": [2, 2], "embed": [None]})
    assert needed(migrate(*AGAINST, "--allow", "unchecked")) == ["10-vocab12"]


NEW_HEAD = ['drop = "head"', 'fill = "head"\nshape = [2, 2]']
RENAME = {"9": ['rename.fc = "enc"']}


@pytest.mark.parametrize("against", [[], AGAINST])
@pytest.mark.parametrize(
    "earlier",
    [
        {"1": NEW_HEAD},
        {"1": NEW_HEAD[:1], "2": NEW_HEAD[1:]},
        {"1": ['cast = "**"\nto = "f16"'], "2": ['cast = "**"\nto = "f32"']},
    ],
)
def test_trained_values_are_not_replaced_where_nothing_shows_the_need(project, tmp_path, earlier, against):
    trained = SQUARE + np.float32(0.1)
    project(earlier | RENAME, {"head": trained, "fc": SQUARE}, {"head": [2, 2], "enc": [2, 2]})
    result = migrate(*against)
    assert (needed(result), codes(result)) == (["9"], ["already-applied"])
    assert np.array_equal(read_bpk(tmp_path / "new.bpk")[1]["head"], trained)


@pytest.mark.parametrize(
    ("first", "head"),
    [({}, np.ones([2, 3], "<f4")), ({"0": ['rename.out = "head"']}, SQUARE)],
)
def test_a_new_head_is_made_where_the_age_shows(project, tmp_path, first, head):
    arrays = {"out" if first else "head": head, "fc": SQUARE}
    project(first | {"1": NEW_HEAD} | RENAME, arrays, {"head": [2, 2], "enc": [2, 2]})
    assert migrate(*AGAINST)["findings"] == []
    assert not read_bpk(tmp_path / "new.bpk")[1]["head"].any()


def test_a_file_that_is_partly_dead_does_not_scale_again(project, tmp_path):
    chain = {"1": ['rename.fc = "enc"', 'scale = "enc"\nby = 0.5', 'rename.head = "out"']}
    project(chain, {"enc": SQUARE, "head": SQUARE}, {"enc": [2, 2], "out": [2, 2]})
    assert "taken as done already" in " ".join(migrate(*AGAINST, exits=1)["notes"])
    assert not (tmp_path / "new.bpk").exists()


def test_the_next_migration_repeats_none_before_it(project, tmp_path):
    chain = {"1": ['rename.fc = "enc"', 'scale = "enc"\nby = 0.5']}
    project(chain, {"fc": SQUARE, "head": np.ones(3, "<f4")}, {"enc": [2, 2], "head2": [3]})
    flags = ["-r", "migrations/", "--save-rules", "migrations/2.toml"]
    (printed,) = report("diff", "old.bpk", "model.json", *flags, exits=1)["commands"]
    assert "scale" not in (tmp_path / "migrations/2.toml").read_text()
    run(*printed.split()[1:])
    assert np.array_equal(read_bpk(tmp_path / "old.new.bpk")[1]["enc"], SQUARE / 2)


def test_a_copy_that_no_migration_touched_says_so(project):
    project({"1": ['rename.fcc = "enc"']}, {"fc": SQUARE}, {"enc": [2, 2]})
    assert "No migration was applied" in " ".join(migrate()["notes"])
