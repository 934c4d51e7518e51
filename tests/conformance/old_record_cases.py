"""Which records of other releases each recorder takes."""

import io
import tarfile

from tests.recorded import old_records

MINORS = range(13, 22)
ALWAYS_BUILT = (18, 21)
CHANGED_LAYERS = ["up1", "rotary", "lstm", "gru"]
"""Some of those whose records gained or lost a field."""


def cases():
    for writer in MINORS:
        for model, recorder, precision in [
            ("dense", "json", "full"),
            ("mixed", "mpk", "full"),
            ("mixed", "bin", "half"),
        ]:
            yield {"writer": writer, "model": model, "recorder": recorder, "precision": precision}
        for layer in CHANGED_LAYERS if writer > 13 else ():
            for recorder in ["mpk", "bin"]:
                yield {"writer": writer, "model": "single", "layer": layer, "recorder": recorder, "precision": "full"}


def readers_of(case):
    """The neighbours of the writer, which show where a change lies. Whole models also go to the usual referees."""
    minors = {case["writer"] - 1, case["writer"] + 1}
    if "layer" not in case:
        minors.update(ALWAYS_BUILT)
    else:
        minors.discard(13)  # it reads no later tensors at all
    return sorted(minors.intersection(MINORS))


def arguments(case, path):
    return {"model": case["model"], "layer": case.get("layer"), "precision": case["precision"], "file": path}


def write(burn, case, folder):
    path = folder / old_records.file_name(case)
    burn("write", recorder=case["recorder"], **arguments(case, path))
    return path


def outcome(burn, case, folder):
    """Held against this release's own record of the model, whose seeded values are the same."""
    own = write(burn, case | {"writer": "own"}, folder)
    expected = burn.read(loader=case["recorder"], **arguments(case, own))
    loaded = burn.read(loader=case["recorder"], **arguments(case, old_records.write_case(case, folder)))
    if loaded is None:
        return "refused"
    return "loaded" if contents(loaded) == contents(expected) else "altered"


def contents(tensors):
    return {tensor["name"]: (tensor["shape"], tensor["bytes"]) for tensor in tensors}


def archive(paths):
    """Keep the records in one small file, which is the same from run to run."""
    with tarfile.open(old_records.ARCHIVE, "w:xz") as packed:
        for path in paths:
            member = tarfile.TarInfo(path.name)
            member.size = path.stat().st_size
            packed.addfile(member, io.BytesIO(path.read_bytes()))
    old_records.archived.cache_clear()
