import shutil

import pytest

from tests.kit import FIXTURES, report, run


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(FIXTURES / "burn/0.22/learner/checkpoint", tmp_path / "checkpoint")
    return tmp_path


def log(folder, split, epoch, name, text):
    (folder / split / f"epoch-{epoch}").mkdir(parents=True, exist_ok=True)
    (folder / split / f"epoch-{epoch}/{name}.log").write_bytes(text.encode())


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1\n3\n", 2),
        ("1,3\r\n5,1\r\n", 2),
        ("1,3\n5,1\n7,final\n", 7),
        ("1,2\n3,2\n90", 2),
        ("NaN,1\n", None),
    ],
    ids=["values", "batches", "final", "killed", "diverged"],
)
def test_an_epochs_value_is_the_learners(folder, text, value):
    log(folder, "train", 1, "Loss", text)
    log(folder, "train", 1, "CUDA", "GPU #0 - Memory 1/2 Gb\n")
    assert report("inspect", folder)["metrics"] == [{"epoch": 1, "train": {"Loss": value}}]


def test_the_best_epoch_is_by_validation_even_if_its_checkpoint_is_gone(folder):
    for epoch in range(1, 31):
        log(folder, "train", epoch, "Loss", f"{1 / epoch}\n")
        log(folder, "valid", epoch, "Loss", "NaN\n" if epoch == 1 else f"{abs(epoch - 10) + 0.5}\n")
    assert report("inspect", folder)["best"] == {"epoch": 10, "split": "valid", "metric": "Loss"}
    assert "10 0.1 0.5 best, not kept" in run("inspect", folder).said


def test_accuracy_is_better_when_higher_and_an_unknown_metric_chooses_nothing(folder):
    for epoch, score in ((1, 90), (2, 80)):
        log(folder, "valid", epoch, "Mine", f"{score}\n")
    assert report("inspect", folder)["best"] is None
    for epoch, score in ((1, 90), (2, 80)):
        log(folder, "valid", epoch, "Accuracy", f"{score}\n")
    assert report("inspect", folder)["best"]["epoch"] == 1


@pytest.mark.parametrize("flags", [[], ["--all"], ["--values"]])
def test_an_old_optimizers_tensors_go_by_their_parameters_names(flags):
    text = run("inspect", FIXTURES / "burn/0.21/learner/checkpoint/optim-2.mpk", "head", *flags).out
    assert "head" in text and "4 of 20 tensors" in text
