"""Make optimizer state follow its parameter through the rules.

Each kind of state, such as Adam's first moment, is put in the parameters' places and run through the same rules.
State lies as the weight does in memory, and a column-layout Linear is stored transposed, so that is undone first.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ckpt_tool.core.checkpoint import Checkpoint, Scalar
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Code, Finding, Place, finding
from ckpt_tool.core.names import leaf, parent
from ckpt_tool.core.tensor import Cast, Fill, Permute, Tensor
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.core.wording import some
from ckpt_tool.rules import model as verbs
from ckpt_tool.rules.apply import Applied, Origin, apply_rules
from ckpt_tool.rules.tensors import cast_tensor
from ckpt_tool.runs.optimizer.state import RANK, State, names_by_id, owner_of, states_by_id

_COLUMNS_SINCE = 19
_RESTART = "With --allow orphaned-state, the optimizer starts afresh for these parameters."
_HALF_STATE = (
    "The optimizer state is cast with the weights. F16 rounds values under 3e-8 to zero, and squared gradients "
    "are often that small. To resume training, leave out the cast."
)


class Followed(NamedTuple):
    optimizer: Checkpoint
    findings: list[Finding]
    notes: list[str]


def follow(
    optimizer: Checkpoint,
    model: Checkpoint,
    applied: Applied,
    rule_sets: Sequence[verbs.RuleSet],
    target: Checkpoint | None = None,
) -> Followed:
    """`applied` is `model` after `rule_sets`. State that belongs to no parameter of `model` stays as it is."""
    return _Follower(optimizer, model, applied, rule_sets, target).run()


def apply_to_optimizer(
    optimizer: Checkpoint, rule_sets: Sequence[verbs.RuleSet], *, may_overflow: bool = False
) -> Applied:
    """Rules for an optimizer's file alone. They address parameters by the paths that a file of Burn 0.22 holds."""
    by_id = apply_rules(optimizer, rule_sets, may_overflow=may_overflow)
    if not any(type(rule) is not verbs.Cast for rule_set in rule_sets for rule in rule_set.rules):
        return by_id
    states = states_by_id(optimizer)
    paths = {path: owner for owner in states if (path := optimizer.metadata.get(str(owner)))}
    hint = "Remap the run's folder instead: there the state follows its parameter."
    if not paths:
        hint = f"State is keyed by id, so a rename leaves it as it is. {hint}"
        findings = [each._replace(hint=hint) if each.code == Code.DEAD_RULE else each for each in by_id.findings]
        return by_id._replace(findings=findings)
    stand_ins = {
        path: next(iter(states[owner].tensors.values()), Tensor((), DType.F32, Fill(0)))._replace(param_id=owner)
        for path, owner in paths.items()
    }
    model = Checkpoint(optimizer.location, None, stand_ins)
    applied = apply_rules(model, rule_sets, may_overflow=may_overflow)
    follower = _Follower(optimizer, model, applied, rule_sets, None)
    if moved := [name for name in follower.moved() if applied.origins[name].sources]:
        message = f"the state of {some(moved)} cannot follow a change of shape without the model's file"
        raise CkptError(message, hint=hint, place=Place(optimizer.location))
    result, findings, notes = follower.run()
    labels = {str(tensor.param_id): applied.origins[path].rules for path, tensor in applied.checkpoint.tensors.items()}
    origins = {name: Origin((name,), labels.get(name.partition(".")[0], ())) for name in result.tensors}
    gone = {paths[path]: rule for path, rule in applied.dropped.items()}
    dropped = {name: gone[owner] for name in optimizer.tensors if (owner := owner_of(name)) in gone}
    return Applied(result._replace(notes=(*result.notes, *notes)), origins, dropped, applied.findings + findings)


def column_layout(model: Checkpoint | None, name: str) -> bool | None:
    """Whether this is the weight of a column-layout Linear; None if the model does not say."""
    if leaf(name) != "weight":
        return False
    if model is None or name not in model.tensors:
        return None
    if layout := model.settings.get(parent(name), {}).get("layout"):
        return bool(layout == "Col")
    return None if model.tensors[name].layer in (None, "Linear") else False


class _Follower:
    def __init__(
        self,
        optimizer: Checkpoint,
        model: Checkpoint,
        applied: Applied,
        rule_sets: Sequence[verbs.RuleSet],
        target: Checkpoint | None,
    ) -> None:
        self.optimizer, self.model, self.applied, self.target = optimizer, model, applied, target
        self.rules = [rule for rule_set in rule_sets for rule in rule_set.rules]
        self.states = states_by_id(optimizer)
        self.before = {
            name: self.states[tensor.param_id]
            for name, tensor in model.tensors.items()
            if tensor.param_id in self.states
        }
        self.after = applied.checkpoint.tensors
        self.findings: list[Finding] = []
        self.notes: list[str] = []

    def moved(self) -> list[str]:
        return [name for name in self.after if self._is_moved(name)]

    def run(self) -> Followed:
        moved = self.moved()
        if not self.states:
            if self.optimizer.tensors and (moved or self.applied.dropped or len(self.after) != len(self.model.tensors)):
                message = "this optimizer keeps one state for the whole model, which cannot follow a change of tensors"
                self._refuse(Code.ORPHANED_STATE, message, [], "With --allow orphaned-state, it starts afresh.")
                return Followed(self.optimizer._replace(tensors={}, scalars={}), self.findings, self.notes)
            return Followed(self.optimizer, self.findings, self.notes)

        reshaped = self._reshape([name for name in moved if self._trained_sources(name)])
        unmoved = self.after.keys() - set(moved)
        by_name = {
            name: self._in_dtype_of(name, reshaped[name] if name in reshaped else self.before[sources[0]])
            for name in self.after
            if (sources := self._trained_sources(name)) and (name in reshaped or name in unmoved)
        }
        if gone := [name for name in self.applied.dropped if name in self.before]:
            self.notes.append(f"The optimizer state of dropped parameters is dropped too: {some(gone)}.")
        return Followed(self._assemble(by_name), self.findings, self.notes)

    def _trained_sources(self, name: str) -> list[str]:
        return [source for source in self.applied.origins[name].sources if source in self.before]

    def _is_moved(self, name: str) -> bool:
        """Whether its elements lie otherwise than its source's."""
        sources = self.applied.origins[name].sources
        if len(sources) != 1:
            return True
        old, new = self.model.tensors[sources[0]], self.after[name]
        return old.shape != new.shape or _uncast(old).data is not _uncast(new).data

    def _reshape(self, names: list[str]) -> dict[str, State]:
        names = self._without_misfits(names)
        old_columns, new_columns = self._layouts(names)
        used = {source for name in names for source in self._trained_sources(name)}
        slots = {slot: tensor.dtype for source in sorted(used) for slot, tensor in self.before[source].tensors.items()}
        results = {name: State({}, self._scalars(name)) for name in names}
        for slot, dtype in slots.items():
            stand_ins = {name: Tensor(tensor.shape, dtype, Fill(0)) for name, tensor in self.model.tensors.items()}
            for source in used:
                if tensor := self.before[source].tensors.get(slot):
                    stand_ins[source] = cast_tensor(_flipped(tensor) if source in old_columns else tensor, dtype)
            rules = verbs.RuleSet(tuple(_for_state(rule, dtype) for rule in self.rules if type(rule) is not verbs.Cast))
            followed = apply_rules(Checkpoint(self.optimizer.location, None, stand_ins), [rules]).checkpoint.tensors
            for name in names:
                if any(slot in self.before[source].tensors for source in self._trained_sources(name)):
                    results[name].tensors[slot] = _flipped(followed[name]) if name in new_columns else followed[name]
        return results

    def _without_misfits(self, names: list[str]) -> list[str]:
        """Only state with one element for each of the parameter's can follow it."""

        def fits(source: str) -> bool:
            shape, shapes = self.model.tensors[source].shape, {t.shape for t in self.before[source].tensors.values()}
            return shapes <= {shape} or (len(shape) == 2 and shapes == {shape[::-1]})

        misfits = {name: None for name in names if not all(map(fits, self._trained_sources(name)))}
        if misfits:
            message = f"the state of {some(list(misfits))} does not have its parameter's shape, so it cannot follow it"
            self._refuse(Code.ORPHANED_STATE, message, list(misfits), _RESTART)
        return [name for name in names if name not in misfits]

    def _layouts(self, names: list[str]) -> tuple[set[str], set[str]]:
        """The column-layout weights among the sources of these tensors, and among the tensors themselves."""
        shown = {name: self._shown_layout(name) for name in self.before}
        matrices = {
            shown[name] for name in shown if leaf(name) == "weight" and len(self.model.tensors[name].shape) == 2
        }
        only_rows = False in matrices and True not in matrices
        old_columns, new_columns, unknown, assumed = set(), set(), [], []
        for name in names:
            new = column_layout(self.target, name) if len(self.after[name].shape) == 2 else False
            transposed = self.applied.origins[name].transposed
            sources = self._trained_sources(name)
            for source in sources:
                old = shown[source]
                # A transpose is also how a weight changes layout, so then the new layout does not show the old.
                if old is None and new is not None and (not transposed or only_rows):
                    old = new and not transposed
                    assumed += [source] * transposed
                unknown += [source] * (old is None)
                old_columns.update([source] * bool(old))
            if new is None and transposed:
                assumed.append(name)
            if new or (new is None and sources[0] in old_columns):
                new_columns.add(name)
        self._report_layouts(list(dict.fromkeys(unknown)), [name for name in assumed if name not in unknown])
        return old_columns, new_columns

    def _shown_layout(self, name: str) -> bool | None:
        """Whether the files show this parameter to be in column layout. A square weight shows nothing."""
        shape, state = self.model.tensors[name].shape, self.before[name].shape
        if len(shape) != 2 or state is None:
            return False
        if shape[0] != shape[1]:
            return state != shape
        writer = BurnVersion.parse(self.model.writer or "")
        return None if leaf(name) == "weight" and (writer is None or writer.at_least(_COLUMNS_SINCE)) else False

    def _report_layouts(self, unknown: list[str], assumed: list[str]) -> None:
        if unknown:
            message = (
                f"cannot tell how the optimizer state of {some(unknown)} lies: "
                "a square weight does not show whether its Linear has LinearLayout::Col"
            )
            allow = "--allow unchecked if it has the default layout before and after."
            hint = f"Add {allow}" if self.target else f"Add --against with the model's source, or {allow}"
            self._refuse(Code.UNCHECKED, message, unknown, hint)
        if assumed and self.target and self.target.settings:
            self.notes.append(f"Taken to have had the default layout, like the run's other weights: {some(assumed)}.")
        elif assumed:
            self.notes.append(
                f"The optimizer state of {some(assumed)} is transposed with it. "
                "If the transpose is for a change of LinearLayout, add --against with the model's source."
            )

    def _scalars(self, name: str) -> dict[str, Scalar]:
        first, *others = (self.before[source].scalars for source in self._trained_sources(name))
        if any(scalars != first for scalars in others):
            self.notes.append(f"The parts of {name} had taken different numbers of steps; the first's count is kept.")
        return first | {RANK: Scalar("UInt", len(self.after[name].shape))}

    def _in_dtype_of(self, name: str, state: State) -> State:
        """Burn keeps a file's dtypes, and an optimizer step mixes a parameter with its state."""
        dtype, data = self.after[name].dtype, self.after[name].data
        if dtype is self.model.tensors[self._trained_sources(name)[0]].dtype or not dtype.bits:
            return state
        if dtype is DType.F16 and any(_uncast(each).dtype is not dtype for each in state.tensors.values()):
            self.notes += [_HALF_STATE] * (_HALF_STATE not in self.notes)
        lenient = isinstance(data, Cast) and data.may_overflow
        return state._replace(tensors={slot: cast_tensor(each, dtype, lenient) for slot, each in state.tensors.items()})

    def _assemble(self, by_name: Mapping[str, State]) -> Checkpoint:
        old_ids = names_by_id(self.model.tensors)
        tensors = {name: each for name, each in self.optimizer.tensors.items() if owner_of(name) not in old_ids}
        scalars = {name: each for name, each in self.optimizer.scalars.items() if owner_of(name) not in old_ids}
        paths = {key: path for key, path in self.optimizer.metadata.items() if owner_of(key) not in old_ids}
        owners: dict[int | None, str] = {}
        for name, state in by_name.items():
            owner = self.after[name].param_id
            twin = owners.setdefault(owner, name)
            if twin == name:
                tensors |= {f"{owner}.{slot}": each._replace(param_id=owner) for slot, each in state.tensors.items()}
                scalars |= {f"{owner}.{slot}": each for slot, each in state.scalars.items()}
                paths[str(owner)] = name  # Burn picks a parameter's group by this
            elif by_name[twin] != state:
                message = (
                    f"{twin} and {name} are one tied parameter with one state, but the rules treat them differently"
                )
                self._refuse(Code.ORPHANED_STATE, message, [twin, name], "Apply the same rules to both.")
        return self.optimizer._replace(tensors=tensors, scalars=scalars, metadata=paths)

    def _refuse(self, code: Code, message: str, names: list[str], hint: str) -> None:
        self.findings.append(finding(code, message, names=names, place=Place(self.optimizer.location), hint=hint))


def _for_state(rule: verbs.Rule, dtype: DType) -> verbs.Rule:
    """New entries have no history, whatever value the parameter gives them."""
    if isinstance(rule, verbs.Grow):
        return replace(rule, init="zeros")
    return replace(rule, value=0, dtype=dtype) if isinstance(rule, verbs.Fill) else rule


def _flipped(matrix: Tensor) -> Tensor:
    return matrix._replace(shape=matrix.shape[::-1], data=Permute(matrix, (1, 0)), values=None)


def _uncast(tensor: Tensor) -> Tensor:
    while isinstance(tensor.data, Cast):
        tensor = tensor.data.source
    return tensor
