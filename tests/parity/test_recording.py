"""`ckpt trace` with real cargo and Burn, on a workspace that calls its modules in every way; and `trace_torch`."""

import json
import os
import shutil
import subprocess

import pytest

from tests.conformance.referee import target_folder
from tests.kit import report, spawn
from tests.parity.traced import TRACES, run_with_ckpt, trace_cargo

INFER = ("run", "--example", "infer")


@pytest.fixture(scope="module")
def crate(tmp_path_factory):
    copy = tmp_path_factory.mktemp("recording") / "my crate"
    return shutil.copytree(TRACES / "constructs", copy, copy_function=shutil.copy)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "burn.safetensors"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def calls_of(trace):
    return report("inspect", trace)["calls"]


def outline(trace):
    """Each call's module, with the labels of its inputs and of its outputs."""

    def labels(values):
        return [value["label"] for value in values]

    return [(call["module"], labels(call["inputs"]), labels(call["outputs"])) for call in calls_of(trace)]


def test_every_way_of_calling_is_recorded_and_nothing_is_left(crate, out):
    before = contents(crate)
    done = trace_cargo(crate, out, *INFER)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("[2, 3]\n[4, 3]\n[6, 3]\n")
    assert outline(out) == [
        ("", ["0"], ["logits", "extra.0"]),
        ("layers.0", ["0"], [""]),
        ("layers.1", ["0"], [""]),
        ("relu", ["0"], [""]),
        ("optional", ["0"], [""]),
        ("relu", ["0"], [""]),
        ("layers.1", ["0"], [""]),
        ("cell", ["0", "1"], ["0"]),
        ("cell.linear", ["0"], [""]),
        ("counters", ["0"], [""]),
        ("head", ["0"], ["logits", "extra.0"]),
        ("head.linear", ["0"], [""]),
    ]
    for call in calls_of(out):
        assert "forward(" in (crate / call["file"]).read_text().splitlines()[call["line"] - 1]
    assert contents(crate) == before


def test_calls_that_cannot_be_wrapped_are_named_even_when_nothing_is_compiled(crate, out):
    lines = (crate / "src/lib.rs").read_text().splitlines()
    for _ in range(2):
        done = trace_cargo(crate, out, *INFER, flags=["--format", "json"])
        skipped = sorted(lines[call["line"] - 1].strip() for call in json.loads(done.stdout)["skipped"])
        assert skipped == ["$layer.forward($x)", "let x = counters[cache.pop_back().unwrap() - 1].forward(x);"]
    assert "Compiling" not in done.stderr and "warning: ckpt trace: src/lib.rs" in done.stderr


def test_the_users_own_build_is_never_the_wrapped_one(crate, out):
    def plain_run():
        environment = os.environ | {"CARGO_TARGET_DIR": str(target_folder())}
        return subprocess.run(["cargo", *INFER], cwd=crate, env=environment, capture_output=True, text=True, check=True)

    plain_run()
    (crate / "src/lib.rs").touch()
    plain_run()
    done = trace_cargo(crate, out, *INFER)
    assert [line.split()[1] for line in done.stderr.splitlines() if "Compiling" in line] == ["constructs"]
    assert b"CKPT_TRACE_SPOOL" not in (target_folder() / "debug/examples/infer").read_bytes()
    assert "Compiling" not in plain_run().stderr


def test_a_test_is_traced(crate, out):
    assert trace_cargo(crate, out, "test").returncode == 0
    assert calls_of(out)[0]["file"] == "tests/shapes.rs"


def test_a_model_that_is_entered_by_another_method_is_recorded_for_one_pass(crate, out):
    trace_cargo(crate, out, *INFER, "--", "encode")
    assert [call["module"] for call in calls_of(out)] == ["optional", "layers.0"]


def test_more_calls_can_be_asked_for(crate, out):
    trace_cargo(crate, out, *INFER, flags=["--calls", "2"])
    assert [call["inputs"][0]["shape"] for call in calls_of(out) if call["depth"] == 0] == [[1, 4], [2, 4]]


def test_the_cap_ends_the_trace_and_not_the_program(crate, out):
    done = trace_cargo(crate, out, *INFER, flags=["--max-mib", "0.003"])
    assert done.returncode == 0 and "[6, 3]" in done.stdout and "--max-mib" in done.stdout
    assert report("inspect", out)["ending"] == "full"


def test_a_panic_keeps_the_calls_so_far(crate, out):
    done = trace_cargo(crate, out, *INFER, "--", "panic")
    assert done.returncode == 1 and "stopped inside layers.0, called at src/lib.rs" in done.stdout
    assert [(call["module"], call["outputs"]) for call in calls_of(out)] == [("", None), ("layers.0", None)]


def test_a_program_that_calls_no_module_is_an_error(crate, out):
    done = trace_cargo(crate, out, *INFER, "--", "nothing")
    assert done.returncode == 2 and "no module was called" in done.stderr and not out.exists()


def test_a_crate_that_does_not_build_gets_cargos_own_message(crate, out):
    source = crate / "src/lib.rs"
    text = source.read_text()
    line = text[: text.index("self.head.forward(x)")].count("\n") + 1
    source.write_text(text.replace("self.head.forward(x)", "self.head.forward(7)"))
    try:
        done = trace_cargo(crate, out, *INFER)
    finally:
        source.write_text(text)
    assert done.returncode == 2 and not out.exists()
    assert f"--> src/lib.rs:{line}:27" in done.stderr and "ckpt_trace" not in done.stderr


def test_a_lock_file_is_not_left_either(crate, out):
    lock = crate / "Cargo.lock"
    saved = lock.read_text()
    outdated = saved.replace(' "layers",\n', "")
    lock.write_text(outdated)
    try:
        assert trace_cargo(crate, out, *INFER).returncode == 0
        assert lock.read_text() == outdated != saved
    finally:
        lock.write_text(saved)


def project_without_a_model(project, main):
    """Its `burn` is an empty crate. It has never been built, so it has no target folder and no lock file."""
    files = {
        "Cargo.toml": '[package]\nname = "app"\nedition = "2021"\n[dependencies]\nburn = { path = "burn" }',
        "src/main.rs": main,
        "burn/Cargo.toml": '[package]\nname = "burn"\nedition = "2021"',
        "burn/src/lib.rs": "",
    }
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    return project


def trace_with_own_cache(project, out):
    environment = {name: value for name, value in os.environ.items() if name != "CARGO_TARGET_DIR"}
    environment["XDG_CACHE_HOME"] = str(project.parent / "cache")
    return spawn("trace", project, "-o", out, "--", "run", "--release", env=environment, text=True)


def test_a_lock_file_that_is_changed_during_the_run_stays(tmp_path, out):
    main = 'fn main() { std::fs::write("Cargo.lock", "edited").unwrap() }'
    project = project_without_a_model(tmp_path / "project", main)
    trace_with_own_cache(project, out)
    assert (project / "Cargo.lock").read_text() == "edited"


def test_a_project_that_cannot_be_wrapped_still_builds_and_is_left_as_it_was(tmp_path, out):
    main = 'fn main() { println!("ran in {}", env!("CARGO_MANIFEST_DIR")) }'
    project = project_without_a_model(tmp_path / "project", main)
    before = sorted(project.rglob("*"))
    done = trace_with_own_cache(project, out)
    assert (done.returncode, done.stdout) == (2, f"ran in {project}\n")
    assert "src/main.rs: this crate's Burn cannot be traced" in done.stderr
    assert sorted(project.rglob("*")) == before


def test_pytorch_hooks(tmp_path):
    """The assertions are in the script, since only it has PyTorch."""
    assert run_with_ckpt("in_pytorch_hooks.py", tmp_path).strip() == "all passed"
