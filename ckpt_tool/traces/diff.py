"""Compare two traces, and report the first point at which they part."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.finding import Code, Finding, finding
from ckpt_tool.core.pattern import PatternSet
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.core.wording import plural, shape_text, some
from ckpt_tool.rules.apply import apply_rules
from ckpt_tool.rules.model import Regex, Rename, RuleSet
from ckpt_tool.traces.comparing.divergence import Divergence, first_divergence
from ckpt_tool.traces.comparing.endings import Result, holds_no_evidence, results_of
from ckpt_tool.traces.comparing.judging import Judged, judge, without_other_boundaries
from ckpt_tool.traces.comparing.pairing import pair_calls
from ckpt_tool.traces.comparing.points import Measurer, Point
from ckpt_tool.traces.comparing.weights import WeightMatch
from ckpt_tool.traces.inspect import why_it_ends_early
from ckpt_tool.traces.results import TraceDiff
from ckpt_tool.traces.trace import Call, Ending, Trace, Value
from ckpt_tool.weights.options import VerdictOptions


def diff_traces(source: Trace, target: Trace, rule_sets: list[RuleSet], options: VerdictOptions) -> TraceDiff:
    """The rules only help to pair modules whose weights do not."""
    renamed = _renamed(source, rule_sets)
    with np.errstate(all="ignore"):  # a trace may hold NaN, and that is reported
        match = WeightMatch(source.weights, target.weights, renamed)
        pairs = pair_calls(source, target, match, renamed)
        measurer = Measurer(source, target)
        ignored = options.ignored
        points = [point for point in measurer.points(pairs) if not _is_ignored(point, measurer, ignored)]
        judged = judge(points, source, target, match.roundoff, options.rtol)
        report = TraceDiff(source=source, target=target, points=without_other_boundaries(judged, target))
        report.first_divergence = first_divergence(report.points, measurer, match)
    report.unpaired = _unpaired_layers(target, pairs.keys())
    if report.first_divergence:
        report.findings.append(_outputs_differ(report.first_divergence))
        return report
    results = results_of(source, target, [entry.point for entry in report.points], ignored)
    report.findings += _reasons_for_doubt(report) or _unproven_results(results)
    if report.ok:
        report.notes += [*_last_steps(report), *_lone_results(results, target)]
        report.notes += [*_lone_layers(report), *_harmless(judged, target), *_precision(report)]
    return report


def _renamed(source: Trace, rule_sets: list[RuleSet]) -> Mapping[str, str]:
    """What the rules call SOURCE's weights and modules. A trace has no weights for other rules to work on."""
    if not rule_sets:
        return {}
    names = [weight.name for weight in source.weights] + [f"{call.module}.call" for call in source.calls if call.module]
    stand_in = Checkpoint(source.location, None, dict.fromkeys(names, Tensor((1,), DType.F32)), has_data=False)
    renames = tuple(rule for rule_set in rule_sets for rule in rule_set.rules if isinstance(rule, Rename | Regex))
    origins = apply_rules(stand_in, [RuleSet(renames)]).origins
    return {origin.sources[0].removesuffix(".call"): name.removesuffix(".call") for name, origin in origins.items()}


def _unpaired_layers(target: Trace, paired: Iterable[int]) -> list[Call]:
    """A layer that is merely called more often than its counterpart is not among them."""
    known = {target.calls[position].weights for position in paired}
    return [target.calls[position] for position in target.layers() if target.calls[position].weights not in known]


def _is_ignored(point: Point, measurer: Measurer, patterns: PatternSet) -> bool:
    calls = measurer.source.calls[point.source_call], measurer.target.calls[point.call]
    return any(call.module in patterns for call in calls)


def _outputs_differ(divergence: Divergence) -> Finding:
    call = divergence.call
    amount = "" if divergence.error is None else f" by {divergence.error:.1e}"
    if divergence.is_models_input:
        message = f"The two models were given different inputs: that of {_both_names(divergence)} differs{amount}"
    else:
        message = f"The {divergence.side} of {_both_names(divergence)} differs{amount}"
    lines = [_where_to_look(divergence)]
    if divergence.cause:
        lines.append(divergence.cause.message)
    if divergence.other_input and not divergence.is_models_input:
        lines.append(f"The model's argument {divergence.other_input} is not the same on both sides. Check that first.")
    found = finding(Code.OUTPUTS_DIFFER, message, names=[call.module], place=call.place, hint="\n".join(lines))
    return found._replace(tabled=True)


def _both_names(divergence: Divergence) -> str:
    name, source_name = divergence.call.name, divergence.source_call.name
    return name if name == source_name else f"{name} ({source_name})"


def _where_to_look(divergence: Divergence) -> str:
    if divergence.is_models_input:
        return "Give both the same input, and record them again."
    if divergence.after is None:
        return "Nothing before it could be compared."
    last, side = divergence.after
    agreement = f"All before it agrees to {divergence.noise:.1e}" if divergence.noise else "All before it is identical"
    if last is divergence.call:
        return f"{agreement}, its input too, so look inside {last.name}."
    step = f"after {last.name}" if side == "output" else f"at the start of {last.name}"
    if divergence.is_inside and side == "output":
        return f"{agreement}, so look inside {divergence.call.name}, at what happens {step}."
    return f"{agreement}, so look at what happens {step}."


def _reasons_for_doubt(report: TraceDiff) -> list[Finding]:
    """No divergence is a pass only if the models were compared to their ends."""
    findings = []
    for trace in (report.source, report.target):
        if trace.ending is not Ending.COMPLETE:
            what, advice = why_it_ends_early(trace)
            findings.append(finding(Code.UNCHECKED, what, hint=advice))
    if not any(entry.point.side == "output" for entry in report.points) and not findings:
        hint = "Check that both load the same weights. If they do not, pair the modules with --rename or a rules file."
        findings.append(finding(Code.UNCHECKED, "no call's output could be compared", hint=hint))
    return findings


def _unproven_results(results: list[Result]) -> list[Finding]:
    """Whatever agrees on the way, the models are proven alike only by what they give in the end."""
    hint = "Call each model as a whole and equally often, and have both return the same thing."
    if missed := next((result for result in results if not result.is_compared), None):
        message = f"{_described(missed, missed.call.outputs or ())} could not be compared"
        return [finding(Code.UNCHECKED, message, place=missed.call.place, hint=hint)]
    partly = [result for result in results if result.left_over]
    if partly and partly[0].trace is not partly[-1].trace:
        first, last = (_described(result, result.left_over) for result in (partly[0], partly[-1]))
        return [finding(Code.UNCHECKED, f"{first} could not be compared with {last}", hint=hint)]
    if empty := next(filter(holds_no_evidence, results), None):
        message = f"the result of {empty.call.name} has NaN or no finite value on both sides, which proves nothing"
        hint = "Find where that begins with `ckpt inspect --values`, or use another input."
        return [finding(Code.UNCHECKED, message, place=empty.call.place, hint=hint)]
    return []


def _described(result: Result, values: Sequence[Value]) -> str:
    shapes = some([shape_text(result.trace.tensors[value.tensor].shape) for value in values]) if values else "no tensor"
    return f"the result of {result.call.name} in {result.trace.location} ({shapes})"


def _lone_results(results: list[Result], target: Trace) -> Iterator[str]:
    """SOURCE's further results go unsaid: a port seldom needs all that a library's model returns."""
    for result in results:
        outputs = result.call.outputs or ()
        if result.left_over and (result.trace is target or outputs[0] in result.left_over):
            yield f"Nothing was compared with {_described(result, result.left_over)}."
            return


def _last_steps(report: TraceDiff) -> Iterator[str]:
    last = report.target.calls[report.points[-1].point.call]
    if last.module:
        yield (
            f"What happens after {last.name} was not compared. "
            "For that, call each model as a whole, and have both return the same thing."
        )


def _lone_layers(report: TraceDiff) -> Iterator[str]:
    if names := list(dict.fromkeys(call.name for call in report.unpaired)):
        yield f"{report.source.location} has no counterpart of {plural(len(names), 'layer')}: {some(names)}."


def _harmless(judged: list[Judged], target: Trace) -> Iterator[str]:
    points = (entry.point for entry in judged if not entry.agrees and entry.point.side == "output")
    if point := next((point for point in points if point.is_main and point.counterpart.is_same_layer), None):
        name = target.calls[point.call].name
        yield f"The output of {name} differs, and what follows agrees again. Check that a later step makes up for it."


def _precision(report: TraceDiff) -> Iterator[str]:
    for trace in (report.source, report.target):
        dtypes = (tensor.dtype for tensor in trace.tensors.values())
        if narrow := next((dtype for dtype in dtypes if dtype.kind == "float" and dtype.bits < 32), None):
            yield f"{trace.location} was computed in {narrow}, whose rounding hides small faults. F32 shows more."
            return
