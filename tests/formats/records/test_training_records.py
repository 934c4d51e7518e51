import pytest

from ckpt_tool.formats.detect import open_checkpoint
from tests.formats.records.records import ID, ID_NUMBER, data, read_item
from tests.recorded.fixtures import BURN, RUNS

FULL_RUNS = [run for run in RUNS if run[2] == "full"]


def both(run, part):
    folder = f"runs/{run[0]}-{run[1]}/checkpoint"
    return [
        open_checkpoint(str(BURN / file)) for file in (f"0.21/{folder}/{part}-1.mpk", f"0.22/{folder}/{part}-1.bpk")
    ]


@pytest.mark.parametrize("run", FULL_RUNS, ids="-".join)
def test_an_optimizer_has_the_entries_that_burn_0_22_writes(run):
    def entries(optimizer):
        tensors = [(name.partition(".")[2], tensor.shape) for name, tensor in optimizer.tensors.items()]
        return sorted(tensors), sorted((name.partition(".")[2], each) for name, each in optimizer.scalars.items())

    old, new = both(run, "optim")
    assert old.role == "optimizer"
    assert entries(old) == entries(new)


@pytest.mark.parametrize("run", FULL_RUNS, ids="-".join)
def test_a_scheduler_has_every_scalar_that_burn_0_22_writes(run):
    old, new = both(run, "scheduler")
    assert old.role == "scheduler"
    assert old.scalars.items() >= new.scalars.items()


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        (None, {}),
        (5, {"0.current_iter": 5, "0.remaining_iters": 5, "0.step": 5, "0.iter_idx": 5}),
        (0.5, {"0.previous_lr": 0.5}),
        (-1, {"0.iter_idx": -1}),
        (2**64 - 1, {"0.current_iter": 2**64 - 1}),
        ([0.5, 0.9], {"0.previous_lr": 0.5}),
        ([0.5, -0.1, 4], {"0.remaining_iters": 4}),
        ([0.5, 0.0, 1.0, 10, 3], {"0.current_iter": 3}),
    ],
)
def test_a_scheduler_gets_each_key_that_it_could_stand_for(item, expected):
    record = read_item(item)
    assert {name: scalar.value for name, scalar in record.scalars.items()} == expected
    assert any("no longer restarts" in note for note in record.notes) == ("0.current_iter" in expected)


def test_state_that_burn_0_22_lacks_is_named():
    state = {"weight_decay": {"grad_last_step": data([1])}, "momentum": None}
    record = read_item({ID: {"V1": {"Rank1": state}}}, version="0.8.0")
    assert "no weight_decay.grad_last_step" in record.notes[0]
    assert record.scalars == {f"{ID_NUMBER}.__rank": ("UInt", 1)}


def test_lbfgs_keeps_its_names():
    record = read_item({"history_s": [data([1])], "history_y": [], "d": None, "t": 0.5, "g_iter": 2})
    assert (record.role, list(record.tensors)) == ("optimizer", ["history_s.0"])
    assert record.scalars == {"t": ("Float", 0.5), "g_iter": ("UInt", 2)}
