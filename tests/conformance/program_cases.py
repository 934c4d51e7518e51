"""Real Burn runs every seeded program of tests/recorded/programs.py, compiled as one binary."""

import json
import tempfile
from pathlib import Path

from tests.conformance.referee import run_rust
from tests.recorded.programs import COUNT, MODEL, program

# A store stops at the first class of problem, so the lists of names come from a second, lenient load.
_REPORTING = """
fn sorted(mut names: Vec<String>) -> Vec<String> { names.sort(); names }
fn report(seed: usize, loaded: bool, lenient: Option<(ApplyResult, Net)>) {
    let mut reply = serde_json::json!({ "loaded": loaded });
    if let Some((result, net)) = lenient {
        let errors = result.errors.into_iter().map(|error| match error {
            ApplyError::ShapeMismatch { path, .. } | ApplyError::DTypeMismatch { path, .. }
            | ApplyError::AdapterError { path, .. } | ApplyError::LoadError { path, .. } => path,
        });
        reply["errors"] = sorted(errors.collect()).into();
        reply["applied"] = sorted(result.applied).into();
        reply["skipped"] = sorted(result.skipped).into();
        reply["missing"] = sorted(result.missing.into_iter().map(|entry| entry.0).collect()).into();
        reply["unused"] = sorted(result.unused).into();
        reply["other_dtypes"] = net.collect(None, None, false).iter().filter(|t| t.dtype != DType::F32).count().into();
    }
    println!("{seed} {reply}");
}
fn leniently<S: ModuleStore>(mut net: Net, mut store: S) -> Option<(ApplyResult, Net)> {
    net.load_from(&mut store).ok().map(|result| (result, net))
}
"""


def answers():
    """Burn's answer for each seed."""
    programs = [program(seed) for seed in range(COUNT)]
    modules, calls = [], []
    for seed, case in enumerate(programs):
        modules.append(f"mod p{seed} {{ use super::*;\n{case.source}}}")
        lenient = f"leniently(p{seed}::build(&device), p{seed}::store().validate(false).allow_partial(true))"
        lenient = lenient if "fn store" in case.source else "None"
        calls.append(f"report({seed}, p{seed}::load(&device).is_ok(), {lenient});")
    main = "\n".join(["fn main() { let device = Device::default();", *calls, "}"])
    with tempfile.TemporaryDirectory() as folder:
        for case in programs:
            case.write_file(Path(folder))
        printed = run_rust("\n".join([MODEL, _REPORTING, *modules, main]), Path(folder))
    replies = dict(line.split(" ", 1) for line in printed.splitlines())
    return {seed: {"digest": programs[int(seed)].digest, **json.loads(reply)} for seed, reply in replies.items()}
