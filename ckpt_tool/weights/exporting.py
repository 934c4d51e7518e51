"""`remap --to pytorch`: once SOURCE is found to fit the model, the model's layer types give the last rules."""

from ckpt_tool.burn import releases
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Code, Finding, Place
from ckpt_tool.core.grading import lowered
from ckpt_tool.core.names import join
from ckpt_tool.core.pattern import Pattern, PatternSet
from ckpt_tool.formats.registry import Format
from ckpt_tool.rules.applied import Applied, Origin
from ckpt_tool.rules.apply import apply_rules
from ckpt_tool.suggest.export.model import Model
from ckpt_tool.suggest.export.rules import export_rules
from ckpt_tool.weights.describing import tensors_of
from ckpt_tool.weights.findings.dropped import dropped_notes
from ckpt_tool.weights.inputs import Inputs
from ckpt_tool.weights.judging import compare_as_they_are
from ckpt_tool.weights.request import Crate, Request
from ckpt_tool.weights.results import Remap

_FAILED_RULE = (Code.KEY_COLLISION, Code.SHAPE_MISMATCH)


def require_exportable(request: Request, out: str, output: Format) -> None:
    """Refuse the flags that do not go with `--to pytorch`."""
    if not isinstance(request.against, Crate):
        hint = "Add --against CRATE. For the names of an existing PyTorch file, run `ckpt diff` against that file."
        raise CkptError("--to pytorch takes the layer types from the model's source", hint=hint)
    if output.name != "safetensors":
        raise CkptError("PyTorch does not read this format", hint="End -o with .safetensors.", place=Place(out))
    if request.verdict.loader:
        raise CkptError("--loader names one of Burn's loaders, and the new file is for PyTorch", hint="Leave it out.")


def plan_export(inputs: Inputs, out: str) -> tuple[Remap, Inputs]:
    """The plan, and the inputs as they are after the export's rules. Burn will not load the file, so no load counts."""
    _require_burn_weights(inputs)
    verdict = inputs.request.verdict
    result = Remap(source=inputs.source.location, out=out, format="safetensors", applied=inputs.applied)
    result.strict = verdict.strict
    result.notes = [*inputs.notes, *dropped_notes(inputs.original, inputs.applied)]
    if any(found.code in _FAILED_RULE for found in inputs.applied.findings):
        result.findings = inputs.applied.findings
        return result, inputs

    fit = compare_as_they_are(inputs)
    # `load_state_dict` converts dtypes.
    fit.findings = lowered([found for found in fit.findings if found.code is not Code.DTYPE_CHANGED], verdict.allow)
    fit.strict = verdict.strict
    result.findings = list(fit.findings)
    if not fit.ok:
        result.fit = fit
        return result, inputs

    assert inputs.target
    model = Model(inputs.source, inputs.target)
    rule_set, findings, notes = export_rules(model, inputs.evidence, _open_layouts(model, inputs))
    if rule_set is None:
        result.findings += findings
        return result, inputs
    exported = apply_rules(inputs.source, [rule_set])
    result.findings += [*lowered(findings, verdict.allow), *map(_at_the_model, exported.findings)]
    result.applied = _one_after_another(inputs.applied, exported)
    if result.ok:
        result.notes += notes
    return result, inputs._replace(applied=result.applied, rule_sets=[*inputs.rule_sets, rule_set])


def _require_burn_weights(inputs: Inputs) -> None:
    place = Place(inputs.source.location)
    if inputs.source.role != "weights":
        message = f"--to pytorch converts weights, and this is the state of a {inputs.source.role}"
        raise CkptError(message, hint="Name the model's file.", place=place)
    if inputs.source.convention == "pytorch":
        hint = "Name the file that Burn saved. If this is it, add --from burn."
        raise CkptError("this file already has PyTorch's layouts", hint=hint, place=place)


def _open_layouts(model: Model, inputs: Inputs) -> list[str]:
    """A Linear that is put together by hand has no layout setting either, and lies in rows."""
    unstated = [path for path in model.layers("Linear") if "layout" not in model.settings(path)]
    if not unstated or inputs.release.burn not in releases.COLUMN_LAYOUT:
        return []
    assert inputs.request.against
    unchecked = tensors_of(inputs.request.against, inputs.source, needs_settings=True).unchecked
    open_settings = PatternSet(Pattern(part.path) for part in unchecked)
    return [path for path in unstated if join(path, "layout") in open_settings]


def _at_the_model(found: Finding) -> Finding:
    """The user did not write these rules, so cannot be told to mend one."""
    return found._replace(hint="Give the layer's tensors one dtype with --cast, or rename the field that clashes.")


def _one_after_another(first: Applied, second: Applied) -> Applied:
    origins = {}
    for name, origin in second.origins.items():
        earlier = [first.origins[source] for source in origin.sources]
        origins[name] = Origin(
            tuple(dict.fromkeys(source for part in earlier for source in part.sources)),
            (*dict.fromkeys(rule for part in earlier for rule in part.rules), *origin.rules),
            origin.transposed != any(part.transposed for part in earlier),
            any(part.recomputed for part in earlier),
            origin.verbs.union(*(part.verbs for part in earlier)),
        )
    return Applied(second.checkpoint, origins, first.dropped, [*first.findings, *second.findings])
