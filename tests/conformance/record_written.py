"""Keep a bincode record from each release with recorders, and a digest of each other file that it writes."""

import shutil
import tempfile
from pathlib import Path

from tests.recorded.fixtures import BURN
from tests.recorded.records import KINDS, digest


def written_by(burn, release):
    """Saves the release's sources in fixtures/burn/written, and gives the digests by file name."""
    (BURN / "written").mkdir(exist_ok=True)
    digests = {}
    with tempfile.TemporaryDirectory() as folder:
        for model, kinds in KINDS.items():
            for precision, suffix in kinds:
                file = Path(folder, f"{model}-{precision}.{suffix}")
                burn("write", model=model, recorder=suffix, precision=precision, file=file)
                digests[file.name] = digest(file)
            shutil.copy(Path(folder, f"{model}-full.bin"), BURN / f"written/{model}-{release}.bin")
    return digests
