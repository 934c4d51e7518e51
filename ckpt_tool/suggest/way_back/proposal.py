"""Propose the rules that lead from a Burn file back to a PyTorch file, and try them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from textwrap import fill

from ckpt_tool.compare.tensors import compare
from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.names import leaf
from ckpt_tool.core.pattern import PatternSet
from ckpt_tool.rules import model
from ckpt_tool.rules.applied import Applied, Origin
from ckpt_tool.suggest.evidence import Evidence
from ckpt_tool.suggest.hub.config import HubConfig
from ckpt_tool.suggest.match.conventions import Side, lay_out
from ckpt_tool.suggest.match.units import units_of
from ckpt_tool.suggest.plan.patterns import select
from ckpt_tool.suggest.propose import Proposal, propose
from ckpt_tool.suggest.solving import try_rules
from ckpt_tool.suggest.suggestions import Suggestion
from ckpt_tool.suggest.way_back import norm_order
from ckpt_tool.suggest.way_back.inverse import DECIDED_COMMENTS, inverse_rules, lossy_drop
from ckpt_tool.suggest.way_back.likeness import nearest_choice, queries_agree
from ckpt_tool.suggest.way_back.restoring import judge_drop, resized_transposes, restoring_rules
from ckpt_tool.suggest.way_back.squares import square_corrections

_COMMENT_WIDTH = 76
_NO_RULES = "No set of rules was found that leads back to the PyTorch file."
_RESIZED = "If a layer has a new size on purpose, --ignore it in `remap`, and give the PyTorch model that size."
_IN_PARTS = (
    "The PyTorch file stores weights in parts (scales, weight norm or an adapter), and no rule takes a weight apart. "
    "Compare with a file of plain weights, saved after merging or removing those in PyTorch."
)


class Files(NamedTuple):
    burn: Checkpoint
    pytorch: Checkpoint
    config: HubConfig | None
    """The config.json beside the PyTorch file."""
    ignore: PatternSet
    may_read: bool
    """Whether both files' values are at hand."""


class WayBack(NamedTuple):
    proposal: Proposal
    spare: frozenset[str] = frozenset()
    """The PyTorch file's buffers and heads that a port does without, and that can be taken from it as they are."""


def leads_to_pytorch(source: Checkpoint, target: Checkpoint) -> bool:
    """Whether SOURCE is Burn's and TARGET is PyTorch's, each by its own word or by its tensors."""
    if target.format in ("rust", "gguf"):
        return False
    # GPT-2's weights lie as Burn's do, so a file that does not say must have Burn's names as well.
    if source.convention is None and not any(leaf(name) == "gamma" for name in source.tensors):
        return False
    of_target, of_source, _ = lay_out(_side(target), _side(source), {})
    return (of_source.convention, of_target.convention) == ("burn", "pytorch")


def propose_way_back(files: Files) -> WayBack:
    """The inverse of the port from the PyTorch file to the Burn file."""
    burn, pytorch = files.burn, files.pytorch
    port = _port(files, burn)
    if any(isinstance(rule, model.Fold | model.Scale) for rule in port.rule_set.rules):
        return _without_rules(files, _IN_PARTS)
    rules = _undone(port, files)
    if rules is not None and files.may_read and files.config is None and not _rotary_rules(port.rule_set.rules):
        rules = _with_hidden_rotary(files) or rules
    applied = None if rules is None else try_rules(model.RuleSet(tuple(rules)), burn)
    if rules is None or applied is None:
        return _without_rules(files, _NO_RULES)

    rules = [*square_corrections(rules, _side(burn), _side(pytorch), may_read=files.may_read), *rules]
    compared = {name: tensor for name, tensor in pytorch.tensors.items() if name not in files.ignore}
    wanted = pytorch._replace(tensors=compared)
    rules += resized_transposes(applied.checkpoint.tensors, pytorch)
    rules += restoring_rules(applied.checkpoint.tensors, wanted, files.config, may_read=files.may_read)
    rule_set = model.RuleSet(tuple(map(_wrapped, rules)), "pytorch")
    applied = try_rules(rule_set, burn)
    if applied is None:
        return _without_rules(files, _NO_RULES)
    result = burn._replace(tensors=applied.checkpoint.tensors)
    after = compare(result, pytorch, files.ignore)
    notes = tuple(dict.fromkeys(rule.comment for rule in rules if rule.undecided and rule.comment))
    if after.mismatched:
        notes += (_RESIZED,)
    suggestions = dict(_suggestions(applied, wanted, port.suggestions))
    return WayBack(Proposal(suggestions, rule_set, result, after, notes), _spare(port, after.missing))


def _port(files: Files, burn: Checkpoint) -> Proposal:
    return propose(files.pytorch, burn, files.ignore, evidence=Evidence(files.config))


def _undone(port: Proposal, files: Files) -> list[model.Rule] | None:
    inverse = inverse_rules(port.rule_set.rules, files.pytorch)
    if inverse is None:
        return None
    drops = [lossy_drop(select(set(port.after.missing), files.burn.tensors))] if port.after.missing else []
    proven = [name for name, suggestion in port.suggestions.items() if suggestion.confidence == "proven"]
    norms = list(norm_order.norm_order_rules(_side(files.burn), _side(files.pytorch), proven))
    rules = [*norms, *drops, *inverse]
    ties = _ties(port)
    for position in reversed(range(len(rules))):
        if rules[position].undecided:
            choice = _settled(rules, position, files, ties, is_norm_order=position < len(norms))
            rules[position : position + 1] = [choice] if choice else []
    return rules


def _settled(
    rules: list[model.Rule], position: int, files: Files, ties: Mapping[str, str], *, is_norm_order: bool
) -> model.Rule | None:
    """The guess at `position` as the evidence leaves it: values first, then the config. None if it is not needed."""
    rule = rules[position]
    if isinstance(rule, model.Drop):
        so_far = try_rules(model.RuleSet(tuple(rules[:position])), files.burn)
        return judge_drop(rule, so_far.checkpoint.tensors, ties) if so_far and files.burn.has_data else rule
    if rule.optional:
        return None if files.may_read and queries_agree(rules, files.burn, files.pytorch) else rule
    comment = norm_order.NORM_FIRST if is_norm_order else DECIDED_COMMENTS.get(type(rule))
    if comment and files.may_read:
        is_size_open = files.config is None or files.config.head_size is None
        choice = nearest_choice(rules, position, files.burn, files.pytorch, tries_head_sizes=is_size_open)
        if choice is None or not choice.undecided:
            return choice and replace(choice, comment=f"{comment} The two files' values show it.")
    return norm_order.by_config(rule, files.config) if is_norm_order else rule


def _with_hidden_rotary(files: Files) -> list[model.Rule] | None:
    """Neither file's names need give rotary embeddings away. Suppose them, and see whether the values agree."""
    port = _port(files, files.burn._replace(modules={**files.burn.modules, "rope": "Rope"}))
    rules = _undone(port, files) if _rotary_rules(port.rule_set.rules) else None
    rotary = _rotary_rules(tuple(rules or ()))
    return rules if any(not rule.undecided for rule in rotary) else None


def _rotary_rules(rules: tuple[model.Rule, ...]) -> list[model.Rule]:
    return [rule for rule in rules if isinstance(rule, model.Rotary) and not rule.optional]


def _ties(port: Proposal) -> dict[str, str]:
    """Each of the Burn file's tensors that the port makes as a copy, with the one that it is a copy of."""
    copies = (rule for rule in port.rule_set.rules if isinstance(rule, model.Copy))
    return {rule.to.text: rule.pattern.text for rule in copies}


def _spare(port: Proposal, missing: list[str]) -> frozenset[str]:
    drops = (rule for rule in port.rule_set.rules if isinstance(rule, model.Drop) and not rule.undecided)
    dropped = PatternSet(pattern for rule in drops for pattern in rule.patterns)
    return frozenset(name for name in missing if name in dropped)


def _suggestions(
    applied: Applied, wanted: Checkpoint, of_port: Mapping[str, Suggestion]
) -> Iterator[tuple[str, Suggestion]]:
    for name in wanted.tensors:
        origin = applied.origins.get(name)
        if origin is None or not origin.sources or not origin.rules:
            continue
        confidences = {of_port[source].confidence for source in origin.sources if source in of_port}
        suggestion = _suggestion(origin)
        if "ambiguous" in confidences:
            suggestion = suggestion._replace(confidence="ambiguous")
        elif confidences == {"proven"}:
            suggestion = suggestion._replace(confidence="proven")
        yield name, suggestion


def _suggestion(origin: Origin) -> Suggestion:
    suggestion = Suggestion("rename", origin.sources, origin.transposed, "likely")
    if len(origin.sources) > 1:
        return suggestion._replace(op="concat")
    if "copy" in origin.verbs:
        return suggestion._replace(op="copy")
    is_a_piece = "split" in origin.verbs and "concat" not in origin.verbs
    return suggestion._replace(op="split") if is_a_piece else suggestion


def _without_rules(files: Files, note: str) -> WayBack:
    after = compare(files.burn, files.pytorch, files.ignore)
    return WayBack(Proposal({}, model.RuleSet(), files.burn, after, (note,)))


def _wrapped(rule: model.Rule) -> model.Rule:
    return replace(rule, comment="\n".join(fill(line, _COMMENT_WIDTH) for line in rule.comment.splitlines()))


def _side(checkpoint: Checkpoint) -> Side:
    return Side(checkpoint, units_of(checkpoint, checkpoint.tensors))
