"""What `PytorchStore` did with each file in Burn 0.19.1, 0.20.1, 0.21.0 and 0.22.1."""

import json
from pathlib import Path

import pytest

import ckpt_tool
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.formats.detect import open_checkpoint
from tests.formats.pytorch.building import read, saved, state_dict

FIXTURES = Path(__file__).parents[3] / "fixtures/torch"
RELEASES = [BurnVersion(0, 19, 1), BurnVersion(0, 20, 1), BurnVersion(0, 21), BurnVersion(0, 22, 1)]

# The first release that reads the file right, or None.
FIRST_TO_READ = {
    19: "pytorch_model.bin tied.pt training.ckpt unusual/offsets.pt",
    21: "unusual/offsets_before_zip.pt",
    22: """channels_last.pt lists.pt views.pt views_before_zip.pth whole_module.pt unusual/unsigned.pt
        unusual/empty_and_scalar.pt unusual/protocol_1.pt unusual/protocol_4.pt unusual/subclass.pt unusual/meta.pt
        unusual/numpy_beside.pt unusual/objects_beside.pt unusual/lone_int_key.pt unusual/state_dict_twice.pt
        unusual/module.pt unusual/module_in_dict.pt""",
    None: """unusual/float8.pt unusual/complex.pt unusual/sparse.pt unusual/quantized.pt unusual/odd_keys.pt
        unusual/namespace.pt unusual/named_tuple.pt unusual/dict_subclass.pt unusual/default_dict.pt unusual/list.pt
        unusual/dict_twice.pt unusual/same_name.pt unusual/lone_tensor.pt unusual/module_before_zip.pt
        unusual/dumped_tensors.pkl unusual/arrays_2.pkl unusual/negated.pt unusual/script.pt""",
}


def stopping(file, burn):
    return [each for each in open_checkpoint(str(FIXTURES / file)).incompatibilities if each.stops(burn)]


@pytest.mark.parametrize(
    ("file", "first"), [(f, first) for first, files in FIRST_TO_READ.items() for f in files.split()]
)
def test_a_file_has_an_obstacle_for_just_the_releases_that_fail_on_it(file, first):
    assert [bool(stopping(file, burn)) for burn in RELEASES] == [not first or burn.minor < first for burn in RELEASES]


def test_a_file_name_of_one_length_trips_the_zip_reader_of_the_newest_release_alone():
    assert [bool(stopping("unusual/a_stem_of_21_letters_.pt", burn)) for burn in RELEASES] == [False] * 3 + [True]


@pytest.mark.parametrize(("count", "too_many"), [(1_000, False), (60_000, True)])
def test_the_newest_release_gives_up_on_tens_of_thousands_of_tensors(count, too_many):
    obstacles = read(saved(state_dict(count))).incompatibilities
    assert ["this many entries" in each.reason for each in obstacles] == [True] * too_many


@pytest.mark.parametrize(
    ("file", "names"),
    [
        ("channels_last.pt", ("weight",)),
        ("lists.pt", ("blocks.0.w", "blocks.1.0")),
        ("unusual/dict_twice.pt", ("ema.w",)),
        ("unusual/empty_and_scalar.pt", ("empty",)),
        ("whole_module.pt", ()),
    ],
)
def test_an_obstacle_names_its_tensors_unless_it_stops_the_whole_file(file, names):
    assert [each.names for each in stopping(file, BurnVersion(0, 21))] == [names]


def test_a_manifest_keeps_what_only_burn_import_refuses_apart(tmp_path):
    manifest = ckpt_tool.inspect(FIXTURES / "training.ckpt").to_json()
    assert manifest["unreadable"] == [] and manifest["unreadable_by_import"]
    (tmp_path / "m.json").write_text(json.dumps(manifest))
    assert [ckpt_tool.check(tmp_path / "m.json", burn=burn).ok for burn in ("0.18", "0.22")] == [False, True]
