"""Seeded programs that load one model in many ways, each with a file, and what it means to agree with Burn on one.

A seed gives the file some quirks, such as a prefix or PyTorch's layouts. The program then has the option that makes up
for each quirk, most of the time, and a few options that it does not need.
"""

import json
import random
import zlib
from typing import NamedTuple

import ckpt_tool
from tests.recorded import files

COUNT = 320

MODEL = """use burn::module::{Module, Param};
use burn::nn::{LayerNorm, LayerNormConfig, Linear, LinearConfig, RmsNorm, RmsNormConfig};
use burn::store::ModuleRecord;
use burn::tensor::{DType, Device, Tensor};
use burn_store::*;

#[derive(Module, Debug)]
pub enum Norm { Layer(LayerNorm), Rms(RmsNorm) }
#[derive(Module, Debug)]
pub struct Net { scale: Param<Tensor<1>>, layers: Vec<Option<Linear>>, norm: Norm, head: Linear }
impl Net {
    pub fn new(has_gap: bool, is_rms: bool, device: &Device) -> Self {
        let mut layers = vec![Some(LinearConfig::new(2, 3).init(device))];
        if has_gap { layers.push(None); }
        layers.push(Some(LinearConfig::new(3, 4).with_bias(false).init(device)));
        let norm = match is_rms {
            true => Norm::Rms(RmsNormConfig::new(4).init(device)),
            false => Norm::Layer(LayerNormConfig::new(4).init(device)),
        };
        let scale = Param::from_tensor(Tensor::ones([2], device));
        Self { scale, layers, norm, head: LinearConfig::new(4, 5).init(device) }
    }
}
"""

_SUFFIXES = {"BurnpackStore": "bpk", "SafetensorsStore": "safetensors", "PytorchStore": "pt", "ModuleRecord": "bpk"}
_TO_BURN = [
    "PyTorchToBurnAdapter",
    "PyTorchToBurnAdapter.chain(IdentityAdapter)",
    "ChainAdapter::new(FloatCastAdapter::to(DType::F32), PyTorchToBurnAdapter)",
    "HalfPrecisionAdapter::new().chain(PyTorchToBurnAdapter)",
]
_OTHER_ADAPTERS = [
    "BurnToPyTorchAdapter",
    "PyTorchToBurnAdapter.chain(BurnToPyTorchAdapter)",
    'HalfPrecisionAdapter::new().without_module("Linear")',
    "FloatCastAdapter::to(DType::F16)",
    "IdentityAdapter",
]
_FILTERS = [
    '.with_regex(r"^layers\\.")',
    '.with_regex("norm").with_full_path("head.weight")',
    '.with_full_path("scale").match_all()',
    '.filter(PathFilter::new().with_regexes([r"weight$", "^scale"]))',
    '.filter(PathFilter::from_paths(["head.bias"]).or(PathFilter::from_regex_patterns(["^layers"])))',
    '.filter(PathFilter::from_predicate(|path, _| !path.starts_with("head")))',
    ".filter(PathFilter::new())",
]
_RENAMINGS = [  # what the file has in place of a name, and the patterns that take it back
    (("", "model."), [(r"^model\.", "")]),
    (("head.", "classifier.1."), [(r"^classifier\.\d+\.(.+)", "head.$1")]),
    (("layers.", "features."), [("features", "blocks"), (r"blocks\.(?<n>\d+)", "layers.${n}")]),
    (("scale", "scale_v2"), [(r"(scale)_v2", "${1}")]),
]
_SLIPS = [(r"(head)\.", "$1_x."), (r"layers\.(\d)", "layers.1$1"), ("^nothing", "matches")]


class Program(NamedTuple):
    file: str
    source: str
    """It has `pub fn load(device) -> Result<Net, String>`, and with a store also `pub fn store()`."""
    tensors: dict
    top_level_key: str | None

    @property
    def digest(self):
        return zlib.crc32(repr(self).encode())

    def write_file(self, folder):
        path = folder / self.file
        if path.suffix == ".bpk":
            files.write_burnpack(path, self.tensors)
        elif path.suffix == ".pt":
            files.write_pytorch(path, self.tensors, self.top_level_key)
        else:
            files.write_safetensors(path, self.tensors, {})
        return path


class _Maker:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.reader = self.random.choices(list(_SUFFIXES), [3, 5, 5, 1])[0]
        self.file = f"case-{seed}.{_SUFFIXES[self.reader]}"
        self.has_gap, self.is_rms = self.chance(0.3), self.chance(0.3)
        self.options, self.remaps, self.top_level_key = [], [], None
        norm = ["norm.Rms.gamma"] if self.is_rms else ["norm.Layer.gamma", "norm.Layer.beta"]
        self.shapes = {"scale": [2], "layers.0.weight": [2, 3], "layers.0.bias": [3], **{name: [4] for name in norm}}
        self.shapes |= {f"layers.{1 + self.has_gap}.weight": [3, 4], "head.weight": [4, 5], "head.bias": [5]}

    def chance(self, share):
        return self.random.random() < share

    def switch(self, name, right):
        """Sets an option, usually to the value that the file needs."""
        self.options.append(f".{name}({json.dumps(right if self.chance(0.85) else not right)})")

    def rename(self, old, new):
        self.shapes = {name.replace(old, new, 1): shape for name, shape in self.shapes.items()}

    def convention(self):
        is_pytorch = self.chance(0.9 if self.reader == "PytorchStore" else 0.5)
        if is_pytorch:
            self.shapes = {name: shape[::-1] for name, shape in self.shapes.items()}
        if is_pytorch and self.chance(0.7):
            self.rename("gamma", "weight")
            self.rename("beta", "bias")
        if self.reader != "PytorchStore" and (is_pytorch or self.chance(0.4)):
            adapters = _TO_BURN if is_pytorch and self.chance(0.85) else _OTHER_ADAPTERS
            self.options.append(f".with_from_adapter({self.random.choice(adapters)})")

    def variants_and_indices(self):
        is_default = self.reader == "PytorchStore"
        lacks_variants = self.chance(0.6 if is_default else 0.3)
        if lacks_variants:
            self.rename("Layer.", "")
            self.rename("Rms.", "")
        if lacks_variants != is_default or self.chance(0.2):
            self.switch("skip_enum_variants", lacks_variants)
        needs_closing = not self.has_gap and self.chance(0.4)
        if needs_closing:
            self.rename("layers.1", "layers.3")
        if self.has_gap and self.chance(0.4):
            self.options.append('.map_indices_contiguous(true).map_indices_contiguous_except("^layers$")')
        elif needs_closing != is_default or self.chance(0.2):
            self.switch("map_indices_contiguous", needs_closing)

    def names(self):
        for (old, new), patterns in self.random.sample(_RENAMINGS, self.random.randint(0, 3)):
            self.rename(old, new)
            if self.chance(0.92):
                self.remaps[:0] = patterns
        if self.chance(0.1):
            self.remaps.append(self.random.choice(_SLIPS))
        if self.chance(0.1):
            self.random.shuffle(self.remaps)
        if self.reader == "PytorchStore" and self.chance(0.4):
            self.top_level_key = "state_dict"
            key = self.random.choices(["state_dict", "model", None], [8, 1, 1])[0]
            self.options += [f'.with_top_level_key("{key}")'] if key else []

    def damage(self):
        name = self.random.choice(list(self.shapes))
        kind = self.random.choices(["none", "drop", "resize", "extra"], [5, 2, 2, 2])[0]
        if kind == "drop":
            del self.shapes[name]
        elif kind == "resize":
            self.shapes[name] = [*self.shapes[name][:-1], 7]
        elif kind == "extra":
            self.shapes["steps"] = [1]
        if self.chance(0.6 if kind == "drop" else 0.2):
            self.switch("allow_partial", True)
        if self.chance(0.6 if kind == "resize" else 0.15):
            self.switch("validate", False)
        if self.reader == "ModuleRecord" and self.chance(0.5):
            self.switch("allow_unused", True)

    def store(self):
        """The body of `store()`, with the remapping in one of the styles that programs use."""
        method = "with_remap_pattern" if self.reader == "BurnpackStore" else "with_key_remapping"
        pairs = [f'(r"{pattern}", "{replacement}")' for pattern, replacement in self.remaps]
        table = f"let table: Vec<(&str, &str)> = vec![{', '.join(pairs)}];"
        self.random.shuffle(self.options)
        store = f'{self.reader}::from_file("{self.file}")' + "".join(self.options)
        styles = [
            store + "".join(f".{method}{pair}" for pair in pairs),
            f"{table} {store}.remap(KeyRemapper::from_patterns(table).unwrap())",
            f"{table} let mut store = {store}; for (from, to) in table {{ store = store.{method}(from, to); }} store",
            f"{table} table.into_iter().fold({store}, |store, (from, to)| store.{method}(from, to))",
            f'{store}.{method}("head", "overruled").remap(KeyRemapper::new()'
            + "".join(f'.add_pattern{pair}.expect("a regex")' for pair in pairs)
            + ")",
        ]
        return self.random.choice(styles)

    def source(self):
        build = f"Net::new({json.dumps(self.has_gap)}, {json.dumps(self.is_rms)}, device)"
        head = f"pub fn build(device: &Device) -> Net {{ {build} }}\n"
        head += "pub fn load(device: &Device) -> Result<Net, String> {\n"
        if self.reader == "ModuleRecord":
            record = f'ModuleRecord::load("{self.file}").unwrap()' + "".join(self.options)
            return f"{head}build(device).try_load_record({record}).map_err(|error| error.to_string())\n}}\n"
        call = self.random.choice(["net.load_from(&mut store())", "store().apply_to(&mut net)"])
        load = f"let mut net = build(device);\n{call}.map_err(|error| error.to_string())?;\nOk(net)\n}}\n"
        return f"{head}{load}pub fn store() -> {self.reader} {{\n{self.store()}\n}}\n"


def program(seed):
    maker = _Maker(seed)
    if maker.reader != "ModuleRecord":
        maker.convention()
        if maker.reader != "BurnpackStore":
            maker.variants_and_indices()
        maker.names()
        maker.options += [maker.random.choice(_FILTERS)] if maker.chance(0.3) else []
    maker.damage()
    dtype = "F16" if maker.chance(0.25) else "F32"
    tensors = {name: files.zeros(dtype, shape) for name, shape in maker.shapes.items()}
    return Program(maker.file, maker.source(), tensors, maker.top_level_key)


def assert_same_verdict(seed, burn, folder):
    """`burn` is what real Burn answered for this seed."""
    case = program(seed)
    assert case.digest == burn["digest"], "the program has changed: run `make fixtures`"
    (folder / "src").mkdir()
    (folder / "Cargo.toml").write_text('[package]\nname = "case"\n[dependencies]\nburn = "=0.22.1"\n')
    (folder / "src/lib.rs").write_text(MODEL + case.source)
    (result,) = ckpt_tool.check(case.write_file(folder), against=folder).results
    assert result.loaded_at and result.unchecked == []
    # A load that applies not one tensor is no success, whatever Burn says.
    assert result.ok == (burn["loaded"] and burn.get("applied") != []), result.findings
    for names in {"applied", "skipped", "missing", "unused"} & burn.keys():
        assert (names, sorted(result[names])) == (names, burn[names])
    if "errors" in burn:
        assert sorted(mismatch.name for mismatch in result.mismatched) == burn["errors"]
        changed = {name for finding in result.findings if finding.code == "dtype-changed" for name in finding.names}
        assert len(changed) == burn["other_dtypes"]
