"""What is fuzzed, and from which files it starts. `ckpt_tool` is imported late, so that atheris sees it load."""

import contextlib
import io
import json
import re
import tempfile
import zipfile
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from random import Random
from typing import NamedTuple

from tests.fuzz import mutators

HERE = Path(__file__).parent
FIXTURES = HERE.parents[1] / "fixtures"
MOST_BYTES_READ = 2**20
# A header's length or checksum would stop most mutations of it, so some seeds leave it to be filled in.
BETWEEN_HEADER_AND_DATA = b"\xfe<data>\xfe"


class Target(NamedTuple):
    run: Callable[[bytes], object]
    seeds: Callable[[], Iterable[bytes]]
    modules: tuple[str, ...]
    """Those whose coverage guides the search."""
    mutate: Callable[[bytes, Random], bytes] | None = None


def files(*patterns):
    found = (path.read_bytes() for pattern in patterns for path in sorted(FIXTURES.glob(pattern)))
    return [content for content in found if len(content) <= 16384]


def use(checkpoint):
    """What a reader accepts must be fit for all that follows."""
    from ckpt_tool.burn.releases import DEFAULT
    from ckpt_tool.core.errors import CkptError
    from ckpt_tool.formats.layout import WriteRequest
    from ckpt_tool.formats.registry import FORMATS
    from ckpt_tool.tensors.stream import chunks

    "".join([*checkpoint.tensors, *checkpoint.metadata, *checkpoint.metadata.values()]).encode()
    if not checkpoint.has_data:
        return
    left = MOST_BYTES_READ
    for name, tensor in list(checkpoint.tensors.items())[:40]:
        if tensor.nbytes <= left:
            left -= tensor.nbytes
            assert sum(chunk.nbytes for chunk in chunks(tensor)) == tensor.nbytes, name
    for format in (format for format in FORMATS if format.writer_module):
        with contextlib.suppress(CkptError):
            format.writer.lay_out(checkpoint, WriteRequest(format.name, DEFAULT))


def any_file(data):
    from ckpt_tool.formats.detect import read_checkpoint
    from ckpt_tool.storage.stores import InMemory

    use(read_checkpoint(InMemory(data)))


def burnpack(data):
    header, split, rest = data.partition(BETWEEN_HEADER_AND_DATA)
    head = b"NRUB\1\0" + len(header).to_bytes(4, "little") + header
    any_file(head + bytes(-len(head) % 256) + rest if split else data)


def burnpack_seeds():
    for data in files("burn/*/*.bpk", "burn/0.22/learner/checkpoint/*-1.bpk"):
        end = 10 + int.from_bytes(data[6:10], "little")
        yield from (data, data[10:end] + BETWEEN_HEADER_AND_DATA + data[end + -end % 256 :])


def safetensors(data):
    header, split, rest = data.partition(BETWEEN_HEADER_AND_DATA)
    any_file(len(header).to_bytes(8, "little") + header + rest if split else data)


def safetensors_seeds():
    for data in files("**/*.safetensors"):
        end = 8 + int.from_bytes(data[:8], "little")
        yield from (data, data[8:end] + BETWEEN_HEADER_AND_DATA + data[end:])


def pickle(data):
    if data.endswith(BETWEEN_HEADER_AND_DATA):
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            archive.writestr("m/data.pkl", data)
            for key in range(10):
                archive.writestr(f"m/data/{key}", bytes(128))
        data = file.getvalue()
    any_file(data)


def pickle_seeds():
    from tests.formats.pytorch.building import deflated, old_tar

    for data in files("torch/**/*.pt", "torch/**/*.pth", "torch/**/*.pkl", "torch/*.ckpt"):
        yield data
        if data.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                yield archive.read(archive.namelist()[0]) + BETWEEN_HEADER_AND_DATA
    yield from (old_tar(), deflated((FIXTURES / "torch/views.pt").read_bytes()))


@cache
def sample():
    from ckpt_tool.formats.detect import open_checkpoint

    return open_checkpoint(str(FIXTURES / "torch/whole_module.pt"))


def rules(data):
    from ckpt_tool.core.text import decode_text
    from ckpt_tool.rules.apply import apply_rules
    from ckpt_tool.rules.parsing import parse_rules
    from ckpt_tool.rules.printing import to_toml

    rule_set = parse_rules(decode_text(data, "rules.toml"), "rules.toml")
    printed = to_toml(rule_set)
    try:
        again = to_toml(parse_rules(printed, "rules.toml"))
    except Exception as error:
        raise AssertionError("printed rules cannot be read back") from error
    assert again == printed
    use(apply_rules(sample(), [rule_set]).checkpoint)


def rules_seeds():
    whole = (HERE / "every_verb.toml").read_bytes()
    head, *tables = whole.split(b"\n\n")
    return [whole, *(head + b"\n" + table for table in tables)]


def regex(data):
    from ckpt_tool.rules.regex.translation import RustRegex

    pattern, _, replacement = data[:300].decode(errors="replace").partition("=>")
    for name in ("layers.10.Fc_é.weight", ""):
        RustRegex(pattern, replacement).replace_all(name)


def regex_seeds():
    return [rb"^(?<a>\w+)\.(\d{1,2})\b=>$2.${a}", rb"(?ix) [a-z&&[^\p{Lu}[:digit:]]]+? \x2E | \b{end} (?-u:\s) =>$$"]


@cache
def scratch():
    return tempfile.TemporaryDirectory()


def rust(data):
    from ckpt_tool.weights.models import load_model
    from ckpt_tool.weights.request import Crate

    (source := Path(scratch().name, "model.rs")).write_bytes(data)
    json.dumps(dict(load_model(Crate(str(source)), sample()).settings), allow_nan=False)


def rust_seeds():
    """Each model on its own as well, since a whole file of them takes long."""
    for data in [*files("models/src/**/*.rs"), (HERE / "constructs.rs").read_bytes()]:
        head, *models = re.split(rb"(?=#\[derive\(Module)", data)
        yield from (data, *(head + model for model in models))


def manifest_seeds():
    tensor = {"shape": [4, None], "dtype": "F32", "kind": "float", "layer": "Linear", "param_id": "17"}
    tensor |= {"hash": "xxh3-128:00", "stats": {"min": 0, "max": 1, "mean": 0.5, "sum": 2, "nan": 0, "inf": 0}}
    manifest = {"ckpt": 1, "type": "manifest", "format": "burnpack", "writer": "0.20.1", "convention": "burn"}
    manifest |= {"order": "declaration", "metadata": {"a": "b"}, "scalars": {"n": 1}, "tensors": {"fc.weight": tensor}}
    manifest |= {
        "settings": {"fc": {"layout": "Row"}},
        "unchecked": [{"path": "a", "reason": "", "file": "", "line": 1}],
    }
    shortest = {"ckpt": 1, "tensors": {"w": {"shape": []}}}
    return [json.dumps(each).encode() for each in (manifest, shortest, {"weight_map": {"w": "a.safetensors"}})]


def config(data):
    from ckpt_tool.burn.configs.upgrade import upgrade
    from ckpt_tool.burn.releases import DEFAULT
    from ckpt_tool.serde.document import parse_config

    upgrade(parse_config(data, "config.json"), None, DEFAULT)


def record_seeds(*suffixes):
    return lambda: files(*(f"burn/0.21/{stem}.{suffix}" for suffix in suffixes for stem in ("zoo*", "runs/*/*/*")))


LEGACY = ("ckpt_tool.formats.records",)
TARGETS = {
    "burnpack": Target(
        burnpack, burnpack_seeds, ("ckpt_tool.formats.burnpack", "ckpt_tool.formats.detect"), mutators.cbor_tree
    ),
    "safetensors": Target(safetensors, safetensors_seeds, ("ckpt_tool.formats.detect",), mutators.json_tree),
    "records": Target(any_file, record_seeds("mpk", "mpk.gz", "json", "json.gz"), LEGACY, mutators.record_tree),
    "bincode": Target(any_file, record_seeds("bin", "bin.gz"), LEGACY),
    "pickle": Target(pickle, pickle_seeds, ("ckpt_tool.formats.pytorch",), mutators.opcodes),
    "rules": Target(rules, rules_seeds, ("ckpt_tool.rules",), mutators.toml_tree),
    "rust": Target(rust, rust_seeds, ("ckpt_tool.rust", "ckpt_tool.compare.binding"), mutators.tokens),
    "regex": Target(regex, regex_seeds, ("ckpt_tool.rules.regex",)),
    "manifest": Target(
        any_file, manifest_seeds, ("ckpt_tool.formats.detect", "ckpt_tool.formats.manifest"), mutators.json_tree
    ),
    "config": Target(config, lambda: files("burn/**/*onfig.json"), ("ckpt_tool.serde",), mutators.json_tree),
}


def outcome(name, data):
    """One input, without atheris. A bug raises."""
    from ckpt_tool.core.errors import CkptError

    try:
        TARGETS[name].run(data)
    except CkptError as error:
        return f"refused: {error}"
    return "read"
