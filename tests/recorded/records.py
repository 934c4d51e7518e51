"""Have `ckpt` write the records of the referees' models, for comparison with those that Burn writes."""

import atexit
import gzip
import hashlib
import shutil
import tempfile
from functools import cache
from pathlib import Path

from tests.kit import ROOT, run

RELEASES = [f"0.{minor}" for minor in range(13, 22)]
SUFFIXES = ["mpk", "mpk.gz", "json", "json.gz", "bin", "bin.gz"]
CASTS = {"full": [], "half": ["--cast", "f16"], "double": ["--cast", "f64"]}
KINDS = {
    "mixed": [(precision, suffix) for precision in CASTS for suffix in SUFFIXES],
    "layers": [("full", suffix) for suffix in ("mpk", "json", "bin")],
}
"""The precisions and formats in which the referees save each model."""
_LIBRARY = """
mod layers;
mod models;
#[cfg(not(feature = "since-19"))]
pub type BatchNorm2d<B> = burn::nn::BatchNorm<B, 2>;
#[cfg(feature = "since-19")]
pub type BatchNorm2d<B> = burn::nn::BatchNorm<B>;
"""


@cache
def _crate(release):
    """A referee's models without its many loading calls, which take seconds to follow. It goes with the process."""
    folder = tempfile.TemporaryDirectory()
    source = Path(folder.name, "src")
    source.mkdir()
    shutil.copy(ROOT / f"tests/conformance/burn-{release}/Cargo.toml", folder.name)
    for file in ("layers.rs", "models.rs"):
        shutil.copy(ROOT / "tests/conformance/shared/series" / file, source)
    (source / "lib.rs").write_text(_LIBRARY)
    atexit.register(folder.cleanup)
    return folder.name


def against(release, model):
    """The flags that name a referee's model: `mixed_renamed` is `MixedRenamed`."""
    return ["--against", _crate(release), "--module", model.title().replace("_", "")]


def is_comparable(release, model, suffix):
    """A referee seeds its model through a record, where 0.13 turns `Some(7)` into None. Only bincode shows that."""
    return not (release == "0.13" and model == "mixed" and suffix.startswith("bin"))


def unpacked(path):
    """Two gzip libraries pack the same bytes differently."""
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def digest(path):
    return hashlib.sha256(unpacked(path)).hexdigest()[:32]


def rebuilt(bincode, release, model, folder, kinds):
    """A file for each precision and format. Bincode has no field's name or type, so all that comes from the model."""
    named = folder / "named.mpk"
    run("remap", bincode, *against(release, model), "-o", named)
    for precision, suffix in kinds:
        out = folder / f"rebuilt-{precision}.{suffix}"
        flags = against(release, model) if suffix.startswith("bin") else []
        run("remap", named, *flags, *CASTS[precision], "-o", out)
        yield precision, suffix, out
