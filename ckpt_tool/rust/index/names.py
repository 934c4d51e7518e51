"""Name resolution: `use`, globs, `crate`, `self`, `super` and other crates. A bare name is never matched by guess."""

from pathlib import Path

from ckpt_tool.core.finding import Place
from ckpt_tool.rust.index.cargo.toml import shown
from ckpt_tool.rust.index.items import AMBIGUOUS, External, Import, Item, Names, Scope, TypeDef, VariantOf
from ckpt_tool.rust.index.unread import over_limit

INTEGER_TYPES = frozenset(f"{sign}{bits}" for sign in "ui" for bits in (8, 16, 32, 64, 128, "size"))
_RUST_PRELUDE = INTEGER_TYPES | {
    *("f32", "f64", "bool", "char", "str", "String", "Vec", "Box", "Option", "Result", "Some", "None", "Ok", "Err"),
    *("Default", "From", "Into", "TryFrom", "Clone", "Iterator", "IntoIterator", "drop"),
}
_TENSOR_NAMES = {"Tensor", "TensorData", "Data", "Shape", "Device", "Int", "Float", "Bool", "Backend"}
_BURN_GLOBS = {
    "burn": {"nn", "module", "tensor", "prelude", "config", "optim", "record", "backend", "Tensor"},
    "prelude": _TENSOR_NAMES | {"nn", "Module", "Config"},
    "tensor": _TENSOR_NAMES | {"DType", "FloatDType", "IntDType", "Distribution", "activation"},
    "module": {"Module", "Param", "ParamId", "RunningState", "Ignored", "Initializer", "Flag", "Lora", "Quantizer"},
}
_LIBRARY_GLOBS: dict[Names, set[str]] = {
    ("std", "collections"): {"HashMap", "HashSet", "BTreeMap", "BTreeSet", "VecDeque"},
    ("std", "path"): {"Path", "PathBuf"},
    ("std", "fs"): {"File", "read", "read_to_string"},
    ("std", "io"): {"BufReader", "Read"},
    ("std", "sync"): {"Arc", "Mutex", "RwLock", "LazyLock", "OnceLock"},
    ("std", "cmp"): {"max", "min", "Ordering"},
    ("std", "marker"): {"PhantomData"},
}
_RECORDERS = ("Bin", "BinGz", "Default", "JsonGz", "NamedMpk", "NamedMpkGz", "PrettyJson")
_LOADING_GLOBS = {
    "store": {
        *("BurnpackStore", "PytorchStore", "SafetensorsStore", "KeyRemapper", "PathFilter", "ModuleSnapshot"),
        *("BurnToPyTorchAdapter", "PyTorchToBurnAdapter", "ChainAdapter", "FloatCastAdapter", "HalfPrecisionAdapter"),
        *("IdentityAdapter", "ModuleAdapter", "ModuleStore"),
    },
    "record": {
        *(f"{kind}FileRecorder" for kind in _RECORDERS),
        *(f"{kind}PrecisionSettings" for kind in ("Half", "Full", "Double")),
        *("BinBytesRecorder", "NamedMpkBytesRecorder", "CompactRecorder", "SensitiveCompactRecorder"),
        *("DefaultRecorder", "NoStdInferenceRecorder", "NoStdTrainingRecorder", "Recorder"),
    },
    "pytorch": {"PyTorchFileRecorder", "PytorchStore", "LoadArgs"},
    "safetensors": {"SafetensorsFileRecorder", "LoadArgs", "AdapterType"},
}
_NN_MODULES = {"conv", "pool", "attention", "transformer", "loss", "lstm", "gru", "norm", "activation", "interpolate"}
BURN_NAMES = frozenset().union(*_BURN_GLOBS.values())

_LONGEST_IMPORT_CHAIN = 16

_Trail = set[tuple[Scope, str]]
"""The imports that are being followed, so that a circle of them ends."""


def resolve(scope: Scope, path: Names, *, value: bool = False) -> tuple[Item | None, Names]:
    """The item that a path leads to, and the segments left over, such as `new` in `Net::new`."""
    return _resolve(scope, path, value, set())


def _resolve(scope: Scope, path: Names, value: bool, trail: _Trail) -> tuple[Item | None, Names]:
    item = _visible(scope, path[0], value and len(path) == 1, trail)
    if item is None and len(path) > 1:
        item = External(path[:1])
    for position, name in enumerate(path[1:], 1):
        if isinstance(item, Scope):
            is_value = value and position == len(path) - 1
            item = _module(item).parent if name == "super" else _member(item, name, is_value, trail)
        elif isinstance(item, External):
            item = _external(scope, (*item.path, name))
        elif isinstance(item, TypeDef) and name in item.variants:
            item = VariantOf(item, name)
        else:
            return item, path[position:]
    return item, ()


def _module(scope: Scope) -> Scope:
    """The `mod` around a block."""
    while scope.name is None and scope.parent is not None:
        scope = scope.parent
    return scope


def _visible(scope: Scope, name: str, value: bool, trail: _Trail) -> Item | None:
    """What the first segment of a path means here."""
    if name == "crate":
        return scope.crate.root.parent or scope.crate.root
    if name == "self":
        return _module(scope)
    if name == "super":
        return _module(scope).parent
    if (name, value) in scope.resolved:
        return scope.resolved[name, value]
    item = _member(scope, name, value, trail)
    if item is None and scope.name is None and scope.parent:
        item = _visible(scope.parent, name, value, trail)
    if item is None:
        item = _without_import(scope, name, value)
    if not trail:  # an answer found while breaking a cycle of imports may be incomplete
        scope.resolved[name, value] = item
    return item


def _without_import(scope: Scope, name: str, value: bool) -> Item | None:
    """The names that need no `use`: Rust's prelude, and other crates."""
    if name in _RUST_PRELUDE:
        return External(("std", name))
    if not value and (other_crate := scope.crate.project.extern(scope.crate, name)):
        return other_crate
    if scope.crate.file is None and name in BURN_NAMES:
        return External(("burn", name))
    if _is_snippet(scope) and (name in BURN_NAMES or _burn_exports(scope, ("nn",), name)):
        return _external(scope, ("burn", name))
    return None


def _is_snippet(scope: Scope) -> bool:
    """A lone file with no `use` at all was cut from its imports, so it can only mean Burn's names."""
    crate = scope.crate
    return scope is crate.root and bool(crate.file) and not (crate.package or scope.imports or scope.globs)


def _member(scope: Scope, name: str, value: bool, trail: _Trail) -> Item | None:
    return _named(scope, name, value, True, trail) or _from_globs(scope, name, value, trail)


def _named(scope: Scope, name: str, value: bool, sees_private: bool, trail: _Trail) -> Item | None:
    """What the scope declares, or imports by name."""
    scope.fill()
    own = scope.types.get(name)
    if value:
        own = scope.values.get(name, own)
    if own and not (value and isinstance(own, Scope)):
        return own if sees_private or name not in scope.private else None
    if name not in scope.imports or (scope, name) in trail:
        return None
    if len(trail) > _LONGEST_IMPORT_CHAIN:
        _report_long_chain(scope, name)
        return None
    trail = trail | {(scope, name)}
    entries = [entry for entry in scope.imports[name] if sees_private or entry.is_public]
    items = [_imported(scope, entry, value, trail) for entry in entries]
    return _only({item for item in items if item})


def _report_long_chain(scope: Scope, name: str) -> None:
    place = Place(shown(scope.crate.file or Path()))
    problem = over_limit(place, f"imports in a chain, for `{name}`", _LONGEST_IMPORT_CHAIN)
    if problem not in scope.crate.project.unreadable:
        scope.crate.project.unreadable.append(problem)


def _imported(scope: Scope, entry: Import, value: bool, trail: _Trail) -> Item | None:
    item, rest = _resolve(scope, entry.path, value, trail)
    return None if rest else item


def _from_globs(scope: Scope, name: str, value: bool, trail: _Trail) -> Item | None:
    """What `use path::*` brings, also through the globs of the modules that it names."""
    found: set[Item] = set()
    waiting = [(scope, True)]
    seen = set(waiting)
    while waiting:
        importer, sees_private = waiting.pop()
        sources = [source for source, is_public in _glob_sources(importer) if sees_private or is_public]
        for source in sources:
            if not isinstance(source, Scope):
                found.update(_from_enum_or_burn(scope, source, name))
                continue
            is_inside = importer.is_within(source) and scope.is_within(source)
            if (source, is_inside) in seen:
                continue
            seen.add((source, is_inside))
            if item := _named(source, name, value, is_inside, trail):
                found.add(item)
            else:
                waiting.append((source, is_inside))
    return _only(found)


def _from_enum_or_burn(scope: Scope, source: Item, name: str) -> list[Item]:
    if isinstance(source, TypeDef) and name in source.variants:
        return [VariantOf(source, name)]
    if isinstance(source, External) and _exports(scope, source.path, name):
        return [_external(scope, (*source.path, name))]
    return []


def _glob_sources(scope: Scope) -> list[tuple[Item, bool]]:
    """What each `use path::*` of the scope names, and whether it is `pub`."""
    if scope.glob_sources is None:
        scope.glob_sources = []
        waiting = [glob for glob in scope.globs if glob.path]
        for _ in range(2):  # a glob's path may start with a name that another glob brings
            sources = [(glob, _imported(scope, glob, False, {(scope, "*")})) for glob in waiting]
            waiting = [glob for glob, item in sources if not _is_found(item)]
            scope.glob_sources += [(item, glob.is_public) for glob, item in sources if item and _is_found(item)]
    return scope.glob_sources


def _is_found(item: Item | None) -> bool:
    return item is not None and (not isinstance(item, External) or item.path[0] in ("burn", "std"))


def _only(found: set[Item]) -> Item | None:
    """Burn exports one thing under several paths, so those count as one."""
    distinct = {(item.path[0], item.path[-1]) if isinstance(item, External) else item for item in found}
    return AMBIGUOUS if len(distinct) > 1 else next(iter(found), None)


def _exports(scope: Scope, module: Names, name: str) -> bool:
    """Whether a module of Rust's or Burn's, whose source is not read, is known to have this name."""
    if module[0] == "std":
        return name in _LIBRARY_GLOBS.get(module, ())
    return name in _LOADING_GLOBS.get(module[-1], ()) or _burn_exports(scope, module, name)


def _burn_exports(scope: Scope, module: Names, name: str) -> bool:
    last = module[-1]
    if last == "nn" and name in _NN_MODULES:
        return True
    if last == "optim" or ("nn" in module and last != "prelude"):
        return name in scope.crate.project.burn_scope.types
    return name in _BURN_GLOBS.get(last, ())


def _external(scope: Scope, path: Names) -> Item:
    if path[0] == "burn" and (known := scope.crate.project.burn_scope.types.get(path[-1])):
        return known
    return External(path)
