"""Cases for the loaders of Burn 0.13 to 0.21 that go by names, and each release's verdict on them."""

import random

from tests.conformance import load_cases
from tests.recorded import old_loads
from tests.recorded.damage import damaged
from tests.recorded.old_loads import LOADERS, MODELS

RANDOM_CASES = 30
FITTING_MODELS = ["vision", "stack", "other_norms", "typed", "first_variant"]
DAMAGES = [
    ("other_norms", ["rename", "rms.gamma", "rms.weight"]),
    ("other_norms", ["rename", "instance.gamma", "instance.weight"]),
    ("other_norms", ["rename", "prelu.alpha", "prelu.weight"]),
    ("vision", ["rename", "layer.weight", "layer.gamma"]),
    ("vision", ["add", "batch.num_batches_tracked", "I64", []]),
    ("vision", ["add", "mask", "BOOL", [2]]),
    ("vision", ["drop", "fc.bias"]),
    ("stack", ["rename", "blocks.2", "blocks.7"]),
    ("stack", ["drop", "blocks.2"]),
    ("stack", ["add", "blocks.3.weight", "F32", [2, 2]]),
    ("stack", ["drop", "present"]),
    ("stack", ["add", "absent.weight", "F32", [2, 2]]),
    ("typed", ["dtype", "scale", "BF16"]),
    ("typed", ["dtype", "positions", "I32"]),
    ("typed", ["dtype", "positions", "I16"]),
    ("typed", ["kind", "scale", "I64"]),
]


def cases():
    for loader, (_, flag, _) in LOADERS.items():
        for model in MODELS:
            yield {"model": model, "loader": loader, "damages": []}
        if flag != "store":
            for model, damage in DAMAGES:
                if damage[0] == "add" or any(name.startswith(damage[1]) for name in old_loads.intact(model, loader)):
                    yield {"model": model, "loader": loader, "damages": [damage]}
    for seed in range(RANDOM_CASES):
        yield random_case(random.Random(seed))


def random_case(rng):
    model, loader = rng.choice(FITTING_MODELS), rng.choice(list(LOADERS))
    tensors = old_loads.intact(model, loader)
    while True:
        damage = load_cases.random_damage(rng, tensors, "pt")
        if damaged(tensors, damage) and (LOADERS[loader][0] != "bpk" or "BOOL" not in damage):
            return {"model": model, "loader": loader, "damages": [damage]}


def shapes(tensors):
    return {tensor["name"]: tensor["shape"] for tensor in tensors}


def load(burn, case, minor, folder):
    return burn.read(model=case["model"], loader=case["loader"], file=old_loads.write_case(case, minor, folder))


def outcome(burn, case, minor, folder):
    """Whether a refusal is an error or a panic can depend on the order of a HashMap, so both count as one."""
    loaded = load(burn, case, minor, folder)
    if loaded is None:
        return "refused"
    built = burn("schema", model=case["model"])["tensors"]
    return "loaded" if shapes(loaded) == shapes(built) else "altered"


def models(burn):
    """The tensors of each model, which the cases' files are made from."""
    return {
        model: {t["name"]: {"shape": t["shape"], "dtype": t["dtype"]} for t in burn("schema", model=model)["tensors"]}
        for model in MODELS
    }
