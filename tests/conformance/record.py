"""Write fixtures/burn again with real Burn: `python -m tests.conformance.record`."""

import json
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.conformance import (
    config_cases,
    load_cases,
    nn_source,
    old_load_cases,
    old_record_cases,
    program_cases,
    regex_cases,
)
from tests.conformance.record_written import written_by
from tests.conformance.referee import Burn
from tests.recorded import old_loads
from tests.recorded.fixtures import BURN, RUNS, fingerprints, recorded, small_models

RECORD_FORMATS = ["mpk", "mpk.gz", "json", "json.gz", "bin", "bin.gz"]
SUITES = {"verdicts": load_cases, "configs": config_cases, "remaps": regex_cases}


def keep(name, entries):
    """Save a mapping with one entry a line, so that a change reads well in a diff."""
    lines = (f"{json.dumps(key)}:{json.dumps(value, separators=(',', ':'))}" for key, value in entries.items())
    (BURN / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    recorded.cache_clear()


def schema(burn, model):
    return [{key: value for key, value in t.items() if key != "id"} for t in burn("schema", model=model)]


def models(burn):
    listed = burn("models")
    return {m["name"]: {"module": m["module"], "init": m["init"], "tensors": schema(burn, m["name"])} for m in listed}


def changes_in_23(burn):
    """The models and the load verdicts of 0.23 that are new, or are not those of 0.22."""
    added = {"module": "Additions", "init": "Additions::new(device)", "tensors": schema(burn, "additions")}
    found = {"models": models(burn) | {"additions": added}, "verdicts": answers(burn, load_cases)}
    return {
        f"{name}_0.23": {key: entry for key, entry in entries.items() if entry != recorded(name).get(key)}
        for name, entries in found.items()
    }


def files_of_22(burn):
    files = [("net", "record", "net.bpk")]
    files += [(model, "record", f"0.22/{model}.bpk") for model in small_models()]
    files += [(model, "burnpack-store", f"0.22/{model}.store.bpk") for model in ["net", "kinds", "quantized"]]
    files += [(m, "safetensors-store", f"0.22/{m}.safetensors") for m in ["net", "kinds", "precisions", "columns"]]
    for model, writer, file in files:
        tensors = burn("save", model=model, writer=writer, file=BURN / file)["tensors"]
        yield file, fingerprints(tensors, ids=writer != "safetensors-store")
    for config in ["HeadConfig", "TrainingConfig", "StockConfig"]:
        burn("sample_config", type=config, file=BURN / f"0.22/{config}.json")
    burn("adam", model="net", file=BURN / "0.22/net.adam.bpk")
    burn("learner", folder=BURN / "0.22/learner", optimizer="adam", scheduler="cosine", epochs=2)
    for optimizer, scheduler, precision in RUNS:
        if precision == "full":
            folder = BURN / f"0.22/runs/{optimizer}-{scheduler}"
            burn("train", folder=folder, optimizer=optimizer, scheduler=scheduler)


def files_of_21(burn):
    for precision in ["full", "half"]:
        for extension in RECORD_FORMATS:
            stem = f"0.21/zoo-{precision}"
            reply = burn("save_record", stem=BURN / stem, format=extension, precision=precision)
            yield f"{stem}.{extension}", fingerprints(reply["tensors"])
    burn("sample_config", file=BURN / "0.21/StockConfig.json")
    burn("learner", folder=BURN / "0.21/learner", epochs=2)
    for optimizer, scheduler, precision in RUNS:
        folder = BURN / f"0.21/runs/{optimizer}-{scheduler}"
        burn("train", folder=folder, optimizer=optimizer, scheduler=scheduler, precision=precision)


def old_burnpacks(burn, release):
    for model in ["net", "zoo"]:
        file = f"{release}/{model}.bpk"
        yield file, fingerprints(burn("save", model=model, file=BURN / file)["tensors"])


def answers(burn, suite):
    """Each case of a suite by its number, with Burn's answer."""
    with tempfile.TemporaryDirectory() as folder:
        cases = enumerate(suite.cases())
        return {str(number): case | {"burn": suite.verdict(burn, case, Path(folder))} for number, case in cases}


def by_outcome(cases, minors_of, outcome):
    """Each case by its number, with the minor releases that gave each outcome."""
    entries = {}
    for number, case in enumerate(cases):
        outcomes = {}
        for minor in minors_of(case):
            outcomes.setdefault(outcome(case, minor), []).append(minor)
        entries[str(number)] = case | {"burn": outcomes}
    return entries


def answers_of_old_series(burns, folder):
    """`burns` has the referee of each minor release from 13 to 21."""

    def load(case, minor):
        return old_load_cases.outcome(burns[minor], case, minor, folder)

    def load_record(case, minor):
        return old_record_cases.outcome(burns[minor], case, folder)

    keep("old_models", old_load_cases.models(burns[18]))
    keep("old_loads", by_outcome(old_load_cases.cases(), old_loads.series_of, load))
    cases = list(old_record_cases.cases())
    old_record_cases.archive([old_record_cases.write(burns[case["writer"]], case, folder) for case in cases])
    keep("old_records", by_outcome(cases, old_record_cases.readers_of, load_record))


def main():
    with Burn("0.22") as burn, Burn("0.21") as burn_21, Burn("0.19") as burn_19:
        for release in ["0.22", "0.21", "0.19"]:
            shutil.rmtree(BURN / release, ignore_errors=True)
            (BURN / release).mkdir()
        keep("models", models(burn))
        written = [files_of_22(burn), files_of_21(burn_21), old_burnpacks(burn_21, "0.21")]
        keep("values", dict(entry for files in [*written, old_burnpacks(burn_19, "0.19")] for entry in files))
        for name, suite in SUITES.items():
            keep(name, answers(burn, suite))
    with ExitStack() as stack:
        burns = {minor: stack.enter_context(Burn(f"0.{minor}")) for minor in old_record_cases.MINORS}
        answers_of_old_series(burns, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        keep("written", {f"0.{minor}": written_by(burn, f"0.{minor}") for minor, burn in burns.items()})
        for name, entries in changes_in_23(stack.enter_context(Burn("0.23"))).items():
            keep(name, entries)
    keep("programs", program_cases.answers())
    keep("declarations", nn_source.history())


if __name__ == "__main__":
    main()
