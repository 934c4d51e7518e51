"""The records that `ckpt` writes are the bytes that each release of Burn wrote. `make fixtures` took the digests."""

import pytest

from tests.recorded.fixtures import BURN, recorded
from tests.recorded.records import KINDS, RELEASES, digest, is_comparable, rebuilt

EVERY_KIND = ("0.13", "0.16", "0.21")
"""Between them these have each layout of a tensor and each numbering of the dtypes. Reading a crate takes time."""


@pytest.mark.parametrize("model", KINDS)
@pytest.mark.parametrize("release", RELEASES)
def test_a_record_built_from_the_model_is_burns_own_bytes(release, model, tmp_path):
    kinds = [
        (precision, suffix)
        for precision, suffix in KINDS[model]
        if is_comparable(release, model, suffix)
        and (release in EVERY_KIND or not suffix.startswith("bin") or (precision, suffix) == ("full", "bin"))
    ]
    files = rebuilt(BURN / f"written/{model}-{release}.bin", release, model, tmp_path, kinds)
    ours = {f"{model}-{precision}.{suffix}": digest(file) for precision, suffix, file in files}
    assert ours == {name: recorded("written")[release][name] for name in ours}
