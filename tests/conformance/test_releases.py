"""Every series of Burn but 0.22: the recorded answers are still its own, and `ckpt` agrees with 0.23's."""

import pytest

import ckpt_tool
from ckpt_tool.burn.releases import LATEST, SERIES
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.formats.detect import open_checkpoint
from tests.conformance import config_cases, load_cases, nn_source, old_load_cases, old_record_cases, record
from tests.recorded import agreement, declarations, old_loads, old_records
from tests.recorded.fixtures import CRATE, TORCH, fingerprints, from_source, recorded

every_old_series = pytest.mark.parametrize("minor", old_record_cases.MINORS)
PYTORCH_FILES = sorted(path for path in TORCH.rglob("*") if path.suffix in {".pt", ".pth", ".ckpt", ".bin", ".pkl"})


@every_old_series
def test_the_recorded_verdicts_of_its_loaders_are_burns(burn_of, minor, tmp_path):
    burn = burn_of(f"0.{minor}")
    expected = [(case, outcome) for case, of, outcome in old_loads.recorded_cases() if of == minor]
    assert len(expected) == sum(minor in old_loads.series_of(case) for case in old_load_cases.cases())
    assert [(case, old_load_cases.outcome(burn, case, minor, tmp_path)) for case, _ in expected] == expected


@every_old_series
def test_a_file_that_passes_gives_the_model_its_values(burn_of, minor, tmp_path):
    """The verdicts show only shapes, and not that a weight was transposed or a norm found."""
    burn = burn_of(f"0.{minor}")
    compared = 0
    for case, of, outcome in old_loads.recorded_cases():
        if (of, outcome, case["damages"]) == (minor, "loaded", []):
            for tensor in old_load_cases.load(burn, case, minor, tmp_path):
                values = old_loads.values_of(tensor["name"], tensor)
                assert tensor["bytes"] == values.astype("<i4" if tensor["dtype"] == "I32" else "<f4").tobytes().hex()
                compared += 1
    assert compared


@every_old_series
def test_the_recorded_verdicts_on_other_releases_records_are_burns(burn_of, minor, tmp_path):
    burn = burn_of(f"0.{minor}")
    expected = [(case, outcome) for case, of, outcome in old_records.recorded_cases() if of == minor]
    assert expected
    assert [(case, old_record_cases.outcome(burn, case, tmp_path)) for case, _ in expected] == expected


@every_old_series
def test_the_archived_records_are_burns(burn_of, minor, tmp_path):
    burn = burn_of(f"0.{minor}")
    for case in old_record_cases.cases():
        if case["writer"] == minor:
            path = old_record_cases.write(burn, case, tmp_path)
            assert path.read_bytes() == old_records.archived()[path.name], path.name


def read_by_candle(burn, path, names):
    """What `PyTorchFileRecorder` can find in a file, with no top-level key or with any."""
    found = fingerprints(burn("read_pytorch", file=path), ids=False)
    for key in {name.partition(".")[0] for name in names}:
        try:
            below = fingerprints(burn("read_pytorch", file=path, key=key), ids=False)
        except RuntimeError:
            continue
        found |= {f"{key}.{name}": tensor for name, tensor in below.items()}
    return found


@pytest.mark.parametrize("path", PYTORCH_FILES, ids=lambda path: path.name)
def test_0_18_misreads_just_the_tensors_of_a_pytorch_file_that_check_names(burn_of, path):
    try:
        here = ckpt_tool.inspect(path, values=True).tensors
    except ckpt_tool.CkptError:
        return  # no release passes a file that ckpt cannot read
    try:
        there = read_by_candle(burn_of("0.18"), path, here)
    except RuntimeError:
        there = {}
    misread = {name for name, t in here.items() if there.get(name) != {k: t[k] for k in ["shape", "dtype", "hash"]}}
    faults = [fault for fault in open_checkpoint(str(path)).incompatibilities if fault.stops(BurnVersion(0, 18))]
    assert {name for fault in faults for name in fault.names or here} & here.keys() == misread


@pytest.mark.parametrize("case", (recorded("verdicts") | recorded("verdicts_0.23")).values(), ids=agreement.label)
def test_check_passes_exactly_when_0_23_loads(burn_of, case, tmp_path):
    target = {"against": CRATE, "burn": str(LATEST), **from_source(case["model"])}
    agreement.assert_same_verdict(case, load_cases.verdict(burn_of("0.23"), case, tmp_path), tmp_path, **target)


def test_0_23_differs_from_0_22_in_just_what_is_recorded(burn_of):
    for name, entries in record.changes_in_23(burn_of("0.23")).items():
        assert entries == recorded(name)
    assert record.answers(burn_of("0.23"), config_cases) == recorded("configs")


@pytest.mark.parametrize("release", SERIES, ids=str)
def test_the_recorded_declarations_are_those_of_burns_source(release):
    """This builds nothing, so it runs for every series."""
    assert nn_source.declared_in(nn_source.source_folder(f"0.{release.minor}")) == declarations.recorded_for(release)
