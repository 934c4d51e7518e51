"""Each release with recorders loads the records that `ckpt` writes for it, and they are the bytes that it writes."""

import shutil
from itertools import permutations

import pytest

from ckpt_tool.burn.recorders import PRECISIONS, converts_numbers
from ckpt_tool.formats.records.ids import param_id
from tests.conformance.referee import HERE
from tests.kit import codes, report, run
from tests.recorded.records import KINDS, RELEASES, against, is_comparable, rebuilt, unpacked

PLAIN = ["mpk", "json", "bin"]
each_release = pytest.mark.parametrize("release", RELEASES)


def saved(burn, model, file, precision="full"):
    suffix = file.name.partition(".")[2]
    return burn("write", model=model, recorder=suffix, precision=precision, file=file)["tensors"]


def loaded(burn, model, file, precision="full"):
    reply = burn("read", model=model, loader=file.name.partition(".")[2], precision=precision, file=file)
    assert reply["tensors"], reply
    return reply["tensors"]


def values(tensors, ids=True):
    return {t["name"]: (t["shape"], t["bytes"], ids and param_id(t["id"])) for t in tensors}


@each_release
@pytest.mark.parametrize("model", KINDS)
def test_a_record_built_from_the_model_is_burns_own_bytes(release, model, burn_of, tmp_path):
    burn = burn_of(release)
    saved(burn, model, tmp_path / "source.bin")
    for precision, suffix, ours in rebuilt(tmp_path / "source.bin", release, model, tmp_path, KINDS[model]):
        theirs = tmp_path / f"{precision}.{suffix}"
        saved(burn, model, theirs, precision)
        assert unpacked(ours) == unpacked(theirs) or not is_comparable(release, model, suffix), ours.name
        assert loaded(burn, model, ours, precision) == loaded(burn, model, theirs, precision)


@each_release
def test_a_copy_and_a_rename_there_and_back_are_burns_own_bytes(release, burn_of, tmp_path):
    for precision, suffix in KINDS["mixed"]:
        first, there, back = (tmp_path / f"{name}-{precision}.{suffix}" for name in ("first", "there", "back"))
        saved(burn_of(release), "mixed", first, precision)
        is_named = not suffix.startswith("bin")
        run("remap", first, *(["--rename", "stem=deep.er"] if is_named else []), "-o", there)
        run("remap", there, *(["--rename", "deep.er=stem"] if is_named else []), "-o", back)
        assert unpacked(back) == unpacked(first), first.name


@each_release
@pytest.mark.parametrize("suffix", PLAIN)
def test_a_renamed_record_loads_into_the_renamed_model(release, suffix, burn_of, tmp_path):
    burn, out = burn_of(release), tmp_path / f"new.{suffix}"
    before = values(saved(burn, "mixed", tmp_path / "old.mpk"))
    model = against(release, "mixed_renamed") if suffix == "bin" else []
    run("remap", tmp_path / "old.mpk", "--rename", "fc=encoder", *model, "-o", out)
    expected = {name.replace("fc.", "encoder."): tensor for name, tensor in before.items()}
    assert values(loaded(burn, "mixed_renamed", out)) == expected


@each_release
@pytest.mark.parametrize("source", ["bpk", "safetensors"])
def test_a_record_from_a_newer_format_loads(release, source, burn_of, tmp_path):
    burn, between, has_ids = burn_of(release), tmp_path / f"between.{source}", source == "bpk"
    before = values(saved(burn, "layers", tmp_path / "old.mpk"), has_ids)
    run("remap", tmp_path / "old.mpk", "-o", between)
    for suffix in PLAIN:
        run("remap", between, *against(release, "layers"), "-o", tmp_path / f"new.{suffix}")
        tensors = loaded(burn, "layers", tmp_path / f"new.{suffix}")
        assert values(tensors, has_ids) == before
        assert len({tensor["id"] for tensor in tensors}) == len(tensors)


@each_release
@pytest.mark.parametrize("writer", ["0.18", "0.21"])
@pytest.mark.parametrize("suffix", PLAIN)
def test_a_record_is_carried_to_another_release(release, writer, suffix, burn_of, tmp_path):
    before = values(saved(burn_of(writer), "mixed", tmp_path / "old.mpk"))
    flags = ["--drop", "twins"] if release in ("0.13", "0.14") else []  # their modules cannot hold an array
    run("remap", tmp_path / "old.mpk", *flags, *against(release, "mixed"), "-o", tmp_path / f"new.{suffix}")
    after = values(loaded(burn_of(release), "mixed", tmp_path / f"new.{suffix}"))
    assert after == {name: tensor for name, tensor in before.items() if not (flags and name.startswith("twins"))}


@each_release
@pytest.mark.parametrize("writer", ["0.18", "0.21"])
@pytest.mark.parametrize("suffix", ["mpk", "bin"])
def test_check_knows_whether_another_releases_constants_load(release, writer, suffix, burn_of, tmp_path):
    if release in ("0.13", "0.14"):
        pytest.skip("the model has other tensors there")
    file = tmp_path / f"old.{suffix}"
    before = values(saved(burn_of(writer), "mixed", file))
    reply = burn_of(release)("read", model="mixed", loader=suffix, file=file)
    loads = bool(reply["tensors"]) and values(reply["tensors"]) == before
    if loads and suffix == "bin" and (writer, release) == ("0.18", "0.21"):
        loads = False  # it does, by luck: the store that 0.21 expects after Bool is the next constant's zero
    result = report("check", file, *against(release, "mixed"), exits=0 if loads else 1)
    assert loads or "unreadable-by-burn" in codes(result)


@pytest.mark.parametrize("suffix", PLAIN)
def test_burn_0_13_reads_another_precision_only_where_ckpt_says(suffix, burn_of, tmp_path):
    burn, file = burn_of("0.13"), tmp_path / f"mixed.{suffix}"
    for stored, wanted in permutations(PRECISIONS, 2):
        saved(burn, "mixed", file, stored)
        expected = loaded(burn, "mixed", file, stored)
        found = burn("read", model="mixed", loader=suffix, precision=wanted, file=file)["tensors"]
        encoding = "bincode" if suffix == "bin" else suffix
        assert (found == expected) == converts_numbers(PRECISIONS[stored], PRECISIONS[wanted], encoding)


@pytest.mark.parametrize("recorder", ["compact", "bin"])
def test_a_renamed_run_resumes_on_its_own_release(recorder, burn_of, tmp_path):
    burn, old, new = burn_of("0.18"), tmp_path / "old", tmp_path / "new"
    burn("learner", model="fc", recorder=recorder, epochs=2, folder=old)
    model = ["--against", HERE / "burn-0.18/src/training.rs", "--module", "TraineeRenamed", "--burn", "0.18"]
    run("remap", old, *(["--rename", "fc=encoder"] if recorder == "compact" else []), *model, "-o", new)
    run("check", new, *model)
    shutil.copytree(old, tmp_path / "unchanged")
    expected = burn("learner", model="fc", recorder=recorder, epochs=4, after=2, folder=tmp_path / "unchanged")
    resumed = burn("learner", model="encoder", recorder=recorder, epochs=4, after=2, folder=new)
    renamed = {name.replace("fc.", "encoder."): tensor for name, tensor in values(expected["tensors"]).items()}
    assert values(resumed["tensors"]) == renamed
