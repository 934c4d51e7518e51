"""A record that one release wrote, loaded by another. A case is a writer, a model and a recorder."""

import tarfile
from functools import cache

import ckpt_tool
from tests.recorded import agreement
from tests.recorded.fixtures import BURN, recorded
from tests.recorded.old_crates import write_crate

ARCHIVE = BURN / "old_records.tar.xz"


def file_name(case):
    return f"{case['writer']}-{case.get('layer', case['model'])}-{case['precision']}.{case['recorder']}"


@cache
def archived():
    """The bytes of each record, by its file's name."""
    with tarfile.open(ARCHIVE) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def write_case(case, folder):
    path = folder / file_name(case)
    path.write_bytes(archived()[path.name])
    return path


def assert_same_verdict(case, minor, outcome, folder):
    """`outcome` is `loaded`, `refused`, or `altered` if Burn loads other tensors than the writer held."""
    module = case["model"].title()
    init = f'Single::new("{case["layer"]}", device)' if "layer" in case else f"{module}::new(device)"
    crate = write_crate(folder, minor, "layers.rs" if "layer" in case else "models.rs")
    result = ckpt_tool.check(write_case(case, folder), against=crate, module=module, init=init)
    errors = agreement.errors(result)
    assert "unchecked" not in errors
    if outcome == "loaded" and not loads_by_luck(case, minor):
        assert errors <= {"silent-change"}  # a layer that Burn rewrote loads all the same
    else:
        assert errors


def loads_by_luck(case, minor):
    """0.21 reads one byte too many after a Bool in bincode. In `Mixed` only zeros follow, so nothing shows."""
    return (case["model"], case["recorder"], minor) == ("mixed", "bin", 21) and case["writer"] < 21


def recorded_cases():
    """Each case with a series that was asked to read it, and the outcome there."""
    for case in recorded("old_records").values():
        for outcome, minors in case["burn"].items():
            for minor in minors:
                yield case, minor, outcome
