"""`ckpt diff` of weights, and the rules file that `--save-rules` asks for."""

import os

from ckpt_tool.burn import releases
from ckpt_tool.burn.loaders import stand_in
from ckpt_tool.burn.stores.load import IMPORTERS, Load
from ckpt_tool.core.checkpoint import LEGACY_FORMATS
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Place
from ckpt_tool.rules.model import RuleSet, Transpose
from ckpt_tool.storage.atomic import require_free, write_text
from ckpt_tool.weights.diff import diff_weights
from ckpt_tool.weights.inputs import Inputs, open_inputs
from ckpt_tool.weights.output import program_loads
from ckpt_tool.weights.request import Request, Weights
from ckpt_tool.weights.results import Diff


def diff_and_save(source: Weights, request: Request, rules_file: str | None, *, force: bool) -> Diff:
    """The file gets the user's own rules, then the suggested ones. A new migration repeats none before it."""
    if rules_file is not None:
        _require_usable(rules_file, force)
    inputs = open_inputs(source, request)._replace(rules_file=rules_file)
    result = diff_weights(inputs)
    if rules_file and result.suggested_rules:
        text, notes = _text(rules_file, [*_rules_to_repeat(rules_file, inputs), result.suggested_rules], inputs)
        write_text(rules_file, text, force=force)
        result.notes += [*notes, f"Saved the rules to {rules_file}."]
    return result


def _rules_to_repeat(rules_file: str, inputs: Inputs) -> list[RuleSet]:
    if inputs.extended_folder is None:
        return inputs.rule_sets
    names = set(os.listdir(inputs.extended_folder)) - {os.path.basename(rules_file)}
    beside = {os.path.join(inputs.extended_folder, name) for name in names}
    return [rules for rules in inputs.rule_sets if rules.file not in beside]


def _require_usable(path: str, force: bool) -> None:
    if not path.endswith((".toml", ".rs")):
        hint = "Give the file one of those endings."
        raise CkptError("rules are saved as .toml or .rs", hint=hint, place=Place(path))
    require_free(path, force=force)


def _text(path: str, rule_sets: list[RuleSet], inputs: Inputs) -> tuple[str, list[str]]:
    """With notes on the rules that Rust cannot express."""
    if path.endswith(".rs"):
        return _rust(path, rule_sets, inputs)
    from ckpt_tool.rules.printing import to_toml

    return to_toml(_joined(rule_sets)), []


def _rust(path: str, rule_sets: list[RuleSet], inputs: Inputs) -> tuple[str, list[str]]:
    """For the recorder of burn-import where the program uses that or has nothing else, and otherwise for a store."""
    from ckpt_tool.burn.stores.importers import keys_asked_for
    from ckpt_tool.rules.remapper import Importer, to_rust

    format = inputs.original.format or ""
    load = next((load for load in program_loads(inputs) if load.reader in IMPORTERS and load.opens(format)), None)
    advice = []
    if load is None and inputs.burn not in releases.STORES:
        load = _only_importer(path, rule_sets, inputs)
        if not load.adapters:
            advice.append("The file has Burn's layouts, so add .with_adapter_type(AdapterType::NoAdapter).")
    importer = None
    if load:
        importer = Importer(format, keys_asked_for(inputs.target, load) if inputs.target else {})
    text, notes = to_rust(rule_sets, inputs.original.tensors, importer)
    if format in LEGACY_FORMATS:
        advice.append("Only a store takes a KeyRemapper, so the record must become a .bpk file first.")
    return text, notes + advice


def _only_importer(path: str, rule_sets: list[RuleSet], inputs: Inputs) -> Load:
    """The load for this file in a release that has no stores."""
    from ckpt_tool.burn.files.opening import why_no_loader

    format, burn = inputs.original.format, inputs.burn
    if format not in ("pytorch", "safetensors") or why_no_loader(format, burn):
        message = f"Burn {burn} has no way to rename the tensors of this file as it loads them"
        raise CkptError(message, hint="Save the rules as .toml, and run `ckpt remap`.", place=Place(path))
    if format == "pytorch":
        return stand_in("pytorch-store", format, burn)
    transposes = any(isinstance(rule, Transpose) for rule in _joined(rule_sets).rules)
    needs_adapter = transposes or inputs.original.convention == "pytorch"
    return stand_in("adapter-store" if needs_adapter else "store", format, burn)


def _joined(rule_sets: list[RuleSet]) -> RuleSet:
    rules = tuple(rule for rule_set in rule_sets for rule in rule_set.rules)
    config_rules = tuple(rule for rule_set in rule_sets for rule in rule_set.config_rules)
    conventions = [rule_set.convention for rule_set in rule_sets if rule_set.convention]
    return RuleSet(rules, conventions[-1] if conventions else None, config_rules)
