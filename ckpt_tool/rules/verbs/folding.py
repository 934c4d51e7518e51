"""The verb that puts a plain weight in place of the tensors that PyTorch or peft computes it from: fold."""

from collections.abc import Iterator
from dataclasses import replace

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.toml import Table
from ckpt_tool.rules import fields, model
from ckpt_tool.rules.step import Step, Verb
from ckpt_tool.rules.workspace import Change

_KINDS = ("weight_norm", "spectral_norm", "lora")
_WORDS = {"weight_norm": "weight norm", "spectral_norm": "spectral norm", "lora": "LoRA adapter"}


def _read_fold(table: Table) -> model.Rule:
    table.require("kind", str)
    kind = fields.choice(table, "kind", _KINDS)
    for key, its_kind in (("axis", "spectral_norm"), ("alpha", "lora")):
        if key in table and kind != its_kind:
            table.fail(key, f'{key} goes with kind = "{its_kind}"', f"Remove {key}.")
    alpha = fields.number(table, "alpha") if "alpha" in table else None
    return model.Fold(fields.patterns(table, "fold"), kind, table.get("axis", int), alpha)


def _fold(rule: model.Fold, step: Step) -> Iterator[Change]:
    from ckpt_tool.rules.folds import lora, norms

    matches = dict(step.select(rule.patterns))
    fold = {"weight_norm": norms.fold_weight_norms, "spectral_norm": norms.fold_spectral_norms, "lora": lora.merge}
    idle = {position for found in matches.values() for position, _ in found}
    for change in fold[rule.kind](rule, step, list(matches)):
        idle -= {position for source in change.sources for position, _ in matches.get(source, ())}
        yield change
    for position in sorted(idle):
        step.report_dead(rule.patterns[position].text, f"matches no {_WORDS[rule.kind]}")


def _fold_for_state(rule: model.Fold, dtype: DType) -> model.Rule:
    """No state follows a fold, but later rules need its names. The stand-ins have no adapter_config.json."""
    return replace(rule, alpha=1) if rule.kind == "lora" else rule


VERBS = [Verb(model.Fold, _read_fold, _fold, changes_values=True, for_state=_fold_for_state)]
