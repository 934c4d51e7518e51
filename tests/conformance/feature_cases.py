"""Seeded workspaces, and the features that `cargo tree` finds in them. They have only path dependencies.

`python -m tests.conformance.feature_cases` records cargo's answers for `make test`.
"""

import json
import random
import subprocess
import tempfile
from pathlib import Path

import tomlkit

from ckpt_tool.rust.index.cargo.package import Packages
from ckpt_tool.rust.index.cargo.selection import Selection

SEEDS = range(300)
ANSWERS = Path(__file__).parents[2] / "fixtures/cargo/features.json"

NAMES = ["a", "b", "c", "d", "e"]
FEATURES = ["x", "y", "z"]
# These hold or fail on every machine that runs the tests.
PLATFORMS = [
    "cfg(any(unix, windows))",
    'cfg(not(target_arch = "wasm32"))',
    'cfg(target_pointer_width = "64")',
    'cfg(target_arch = "wasm32")',
    'cfg(all(unix, target_os = "none"))',
    "thumbv7em-none-eabi",
]
TABLES = ["dependencies"] * 4 + ["dev-dependencies", "build-dependencies"]


def some(rng, choices, chance):
    return [choice for choice in choices if rng.random() < chance]


class Workspace:
    """Packages a to e, each of which may depend on the later ones. `a` may be the root."""

    def __init__(self, seed):
        rng = self.rng = random.Random(seed)
        is_virtual = rng.random() < 0.6
        self.folders = {name: f"crates/{name}" for name in NAMES} | ({} if is_virtual else {"a": "."})
        self.shared = {name: self.entry(self.folders[name]) for name in some(rng, NAMES[1:], 0.5)}
        self.manifests = {self.folders[name]: self.package(name) for name in NAMES}
        workspace = {"members": ["crates/*"], "dependencies": self.shared, "package": {"edition": "2021"}}
        if resolver := rng.choice([None, None, "1", "2", "2", "3"]):
            workspace["resolver"] = resolver
        if rng.random() < 0.2:
            workspace["default-members"] = [self.folders[name] for name in rng.sample(NAMES, 2)]
        self.manifests.setdefault(".", {})["workspace"] = workspace
        self.start = rng.choice([".", ".", self.folders["a"], self.folders["b"]])
        # Only as a dependency: for a selected proc macro, `cargo tree` mixes in the copies built for the compiler.
        if self.start != "." and rng.random() < 0.3:
            self.manifests["crates/d"]["lib"] = {"proc-macro": True}
        # Flags are given where cargo takes them for one package.
        takes_flags = self.start != "." and rng.random() < 0.6
        self.flags = some(rng, [*FEATURES, "no-default"], 0.3) if takes_flags else []

    def entry(self, path):
        entry = {"path": path, "features": some(self.rng, FEATURES, 0.15)}
        if self.rng.random() < 0.5:
            entry["default-features"] = False
        return entry

    def package(self, name):
        rng = self.rng
        edition = rng.choice(["2018", "2021", "2024", {"workspace": True}])
        manifest = {"package": {"name": name, "version": "0.1.0", "edition": edition}}
        switches = []
        for other in some(rng, NAMES[NAMES.index(name) + 1 :], 0.7):
            switches += self.depend(manifest, name, other)
        features = {"default": some(rng, [*FEATURES, *switches], 0.25)}
        for position, feature in enumerate(FEATURES):
            features[feature] = some(rng, [*FEATURES[position + 1 :], *switches], 0.2)
        entries = {entry for listed in features.values() for entry in listed}
        # After `dep:b` there is no feature `b`.
        manifest["features"] = {
            feature: [entry for entry in listed if f"dep:{entry}" not in entries]
            for feature, listed in features.items()
        }
        return manifest

    def depend(self, manifest, name, other):
        """Add one or two entries for `other`, and give what a feature may say about it."""
        rng = self.rng
        is_inherited = other in self.shared and rng.random() < 0.7
        key = other if is_inherited or rng.random() < 0.8 else f"my-{other}"
        is_optional = rng.random() < 0.4
        tables = [rng.choice(TABLES) for _ in range(rng.choice([1, 1, 2]))]
        for table in tables:
            if is_inherited:
                entry = {"workspace": True, "features": some(rng, FEATURES, 0.15)}
                entry |= {"default-features": True} if rng.random() < 0.2 else {}
            else:
                entry = self.entry(f"crates/{other}" if self.folders[name] == "." else f"../{other}")
                entry |= {"package": other}
            if is_optional and table != "dev-dependencies":
                entry["optional"] = True
            section = manifest
            if rng.random() < 0.35:
                section = manifest.setdefault("target", {}).setdefault(rng.choice(PLATFORMS), {})
            section.setdefault(table, {})[key] = entry
        switches = [f"{key}/{rng.choice(FEATURES)}"]
        if is_optional and set(tables) != {"dev-dependencies"}:
            switches += [f"{key}?/{rng.choice(FEATURES)}", rng.choice([key, f"dep:{key}"])]
        return switches

    def write(self, root):
        """The folder in which to ask."""
        for folder, manifest in self.manifests.items():
            (root / folder / "src").mkdir(parents=True, exist_ok=True)
            (root / folder / "Cargo.toml").write_text(tomlkit.dumps(manifest))
            if "package" in manifest:
                (root / folder / "src/lib.rs").touch()
        return (root / self.start).resolve()


def by_cargo(folder, flags):
    """The features of each package that is compiled into the program."""
    command = [
        "cargo",
        "tree",
        "--offline",
        "--edges",
        "normal,no-proc-macro",
        "--prefix",
        "none",
        "--format",
        "{p}|{f}",
    ]
    for flag in flags:
        command += ["--no-default-features"] if flag == "no-default" else ["--features", flag]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = {}
    for line in filter(None, done.stdout.splitlines()):
        package, _, features = line.removesuffix(" (*)").partition("|")
        found[package.split()[0]] = ",".join(sorted(features.split(",")))
    return found


def by_ckpt(folder, flags, names):
    nearest = Packages().around(folder)
    selection = Selection(nearest, folder)
    selection.resolve(flags)
    members = {member.name: member for member in nearest.workspace.members}
    return {name: ",".join(sorted(selection.features_of(members[name]))) for name in names}


def record():
    lines = []
    for seed in SEEDS:
        with tempfile.TemporaryDirectory() as scratch:
            workspace = Workspace(seed)
            answer = by_cargo(workspace.write(Path(scratch)), workspace.flags)
        lines.append(json.dumps(answer, separators=(",", ":"), sort_keys=True))
    ANSWERS.parent.mkdir(exist_ok=True)
    ANSWERS.write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    record()
