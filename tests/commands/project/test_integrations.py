import os
import shlex
import shutil
import subprocess
import sysconfig

import pytest
import yaml

from tests.kit import ROOT, run

CHECK = '[[check]]\ncheckpoints = "old weights.json"\nagainst = "model.json"'


def loaded(name):
    return yaml.safe_load((ROOT / name).read_text("utf-8"))


@pytest.fixture(autouse=True)
def broken_project(files):
    files({"ckpt.toml": CHECK, "old weights.json": ["a", "b"], "model.json": ["a"]})


@pytest.mark.skipif(not shutil.which("bash"), reason="the action's steps are bash")
@pytest.mark.parametrize(
    ("arguments", "code", "last_line"),
    [
        ("", 1, "ckpt: failed with 1 error"),
        ("'old weights.json' --against model.json --ignore '$(exit 3)' --ignore b", 0, "ckpt: passed"),
    ],
)
def test_the_action_passes_on_its_arguments_and_the_exit_code(arguments, code, last_line):
    step = loaded("action.yml")["runs"]["steps"][-1]
    variables = os.environ | step["env"] | {"BIN": sysconfig.get_path("scripts"), "ARGS": arguments}
    done = subprocess.run(["bash", "-ec", step["run"]], env=variables, capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (code, last_line)


def test_the_hook_runs_the_project_file():
    [hook] = loaded(".pre-commit-hooks.yaml")
    assert hook["pass_filenames"] is False
    assert "unused-tensor" in run(*shlex.split(hook["entry"])[1:], exits=1).said


@pytest.mark.parametrize("file", ["docs/examples/weights.yml", "fixtures/tagger/ckpt.toml"])
def test_the_manual_quotes_the_real_example(file):
    assert (ROOT / file).read_text("utf-8") in (ROOT / "docs/ci.md").read_text("utf-8")
