"""Make optimizer state follow its parameter through the rules.

Each kind of state, such as Adam's first moment, is put in the parameters' places and run through the same rules.
State lies as the weight does in memory, and a column-layout Linear is stored transposed, so that is undone first.
Where a rule computes new values, as `scale` and `fold` do, the old gradients say nothing, and state is refused.
"""

from collections.abc import Mapping, Sequence

from ckpt_tool.core.checkpoint import Checkpoint, Scalar
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Code, Finding, Place, finding
from ckpt_tool.core.tensor import Cast, Data, Elementwise, Fill, Tensor
from ckpt_tool.core.wording import some
from ckpt_tool.rules.applied import Applied, Origin
from ckpt_tool.rules.apply import apply_rules
from ckpt_tool.rules.model import Cast as CastRule
from ckpt_tool.rules.model import RuleSet
from ckpt_tool.rules.tensors import cast_tensor, permuted
from ckpt_tool.rules.verbs import VERBS
from ckpt_tool.runs.optimizer.layouts import Layouts
from ckpt_tool.runs.optimizer.state import RANK, State, names_by_id, owner_of, states_by_id, without_owners

_REMAP_THE_RUN = "Remap the run's folder instead: there the state follows its parameter."
_RESTART = "With --allow orphaned-state, the optimizer starts afresh for these parameters."
_HALF_STATE = (
    "The optimizer state is cast with the weights. F16 rounds values under 3e-8 to zero, and squared gradients "
    "are often that small. To resume training, leave out the cast."
)


class Followed(NamedTuple):
    """An optimizer after the rules."""

    optimizer: Checkpoint
    findings: list[Finding]
    notes: list[str]


def follow(
    optimizer: Checkpoint,
    model: Checkpoint,
    applied: Applied,
    rule_sets: Sequence[RuleSet],
    target: Checkpoint | None = None,
) -> Followed:
    """`applied` is `model` after `rule_sets`. State that belongs to no parameter of `model` stays as it is."""
    return _Follower(optimizer, model, applied, rule_sets, target).run()


def apply_to_optimizer(optimizer: Checkpoint, rule_sets: Sequence[RuleSet], may_overflow: bool) -> Applied:
    """Rules for an optimizer's file alone. They address parameters by the paths that a file of Burn 0.22 holds."""
    by_id = apply_rules(optimizer, rule_sets, may_overflow=may_overflow)
    if all(isinstance(rule, CastRule) for rule_set in rule_sets for rule in rule_set.rules):
        return by_id
    states = states_by_id(optimizer)
    owners = {path: owner for owner in states if (path := optimizer.metadata.get(str(owner)))}
    if not owners:
        return by_id._replace(findings=[_with_hint_about_ids(found) for found in by_id.findings])

    stand_ins = {path: _stand_in(states[owner], owner) for path, owner in owners.items()}
    model = Checkpoint(optimizer.location, None, stand_ins)
    applied = apply_rules(model, rule_sets, may_overflow=may_overflow)
    follower = _Follower(optimizer, model, applied, rule_sets, None)
    if rearranged := [name for name in follower.rearranged() if applied.origins[name].sources]:
        message = f"the state of {some(rearranged)} cannot follow a change of shape without the model's file"
        raise CkptError(message, hint=_REMAP_THE_RUN, place=Place(optimizer.location))
    result, findings, notes = follower.run()

    by_owner = {tensor.param_id: applied.origins[path] for path, tensor in applied.checkpoint.tensors.items()}
    origins = {}
    for name in result.tensors:
        of_parameter = by_owner.get(owner_of(name), Origin(()))
        origins[name] = Origin((name,), of_parameter.rules, verbs=of_parameter.verbs)
    dropped_by_owner = {owners[path]: label for path, label in applied.dropped.items()}
    dropped = {
        name: dropped_by_owner[owner] for name in optimizer.tensors if (owner := owner_of(name)) in dropped_by_owner
    }
    return Applied(result._replace(notes=(*result.notes, *notes)), origins, dropped, applied.findings + findings)


def _with_hint_about_ids(found: Finding) -> Finding:
    if found.code is not Code.DEAD_RULE:
        return found
    return found._replace(hint=f"State is keyed by id, so a rename leaves it as it is. {_REMAP_THE_RUN}")


def _stand_in(state: State, owner: int) -> Tensor:
    """For a parameter whose model is not at hand."""
    like_parameter = next(iter(state.tensors.values()), Tensor((), DType.F32, Fill(0)))
    return like_parameter._replace(param_id=owner)


class _Follower:
    def __init__(
        self,
        optimizer: Checkpoint,
        model: Checkpoint,
        applied: Applied,
        rule_sets: Sequence[RuleSet],
        target: Checkpoint | None,
    ) -> None:
        self.optimizer = optimizer
        self.model = model
        self.applied = applied
        self.target = target
        self.rules = [rule for rule_set in rule_sets for rule in rule_set.rules]
        self.states = states_by_id(optimizer)
        self.old_states = {
            name: self.states[tensor.param_id]
            for name, tensor in model.tensors.items()
            if tensor.param_id in self.states
        }
        self.new_tensors = applied.checkpoint.tensors
        self.findings: list[Finding] = []
        self.notes: list[str] = []

    def rearranged(self) -> list[str]:
        """The tensors whose elements lie otherwise than their source's."""
        return [name for name in self.new_tensors if self._is_rearranged(name)]

    def run(self) -> Followed:
        if not self.states:
            return self._follow_as_a_whole()
        trained = self._without_recomputed([name for name in self.new_tensors if self._trained_sources(name)])
        rearranged = set(self.rearranged())
        states = self._rearrange([name for name in trained if name in rearranged])
        states |= {name: self.old_states[self._trained_sources(name)[0]] for name in trained if name not in rearranged}
        if gone := [name for name in self.applied.dropped if name in self.old_states]:
            self.notes.append(f"The optimizer state of dropped parameters is dropped too: {some(gone)}.")
        by_name = {name: self._in_dtype_of(name, states[name]) for name in trained if name in states}
        return Followed(self._assemble(by_name), self.findings, self.notes)

    def _follow_as_a_whole(self) -> Followed:
        """LBFGS keeps one state for all the parameters, end to end."""
        has_changed = (
            self.rearranged()
            or self.applied.dropped
            or len(self.new_tensors) != len(self.model.tensors)
            or any(origin.recomputed for origin in self.applied.origins.values())
        )
        if not (self.optimizer.tensors and has_changed):
            return Followed(self.optimizer, self.findings, self.notes)
        message = "this optimizer keeps one state for the whole model, which cannot follow a change of tensors"
        self._refuse(message, [], "With --allow orphaned-state, it starts afresh.")
        return Followed(self.optimizer._replace(tensors={}, scalars={}), self.findings, self.notes)

    def _trained_sources(self, name: str) -> list[str]:
        return [source for source in self.applied.origins[name].sources if source in self.old_states]

    def _is_rearranged(self, name: str) -> bool:
        sources = self.applied.origins[name].sources
        if len(sources) != 1 or sources[0] not in self.model.tensors:
            return True
        old, new = self.model.tensors[sources[0]], self.new_tensors[name]
        return old.shape != new.shape or _arrangement(old) is not _arrangement(new)

    def _without_recomputed(self, names: list[str]) -> list[str]:
        if recomputed := [name for name in names if self.applied.origins[name].recomputed]:
            message = f"the rules compute new values for {some(recomputed)}, and the optimizer's state is for the old"
            self._refuse(message, recomputed, _RESTART)
        return [name for name in names if not self.applied.origins[name].recomputed]

    def _rearrange(self, names: list[str]) -> dict[str, State]:
        names = self._without_misfits(names)
        layouts = self._layouts(names)
        used = sorted({source for name in names for source in self._trained_sources(name)})
        slots = {slot: tensor.dtype for source in used for slot, tensor in self.old_states[source].tensors.items()}
        results = {name: State({}, self._scalars(name)) for name in names}
        for slot, dtype in slots.items():
            followed = self._run_rules(slot, dtype, used, layouts)
            for name in names:
                if any(slot in self.old_states[source].tensors for source in self._trained_sources(name)):
                    results[name].tensors[slot] = _flipped_if(name in layouts.new_columns, followed[name])
        return results

    def _run_rules(self, slot: str, dtype: DType, sources: list[str], layouts: Layouts) -> Mapping[str, Tensor]:
        """The rules over one kind of state, with zeros in the place of every other parameter."""
        stand_ins = {name: Tensor(tensor.shape, dtype, Fill(0)) for name, tensor in self.model.tensors.items()}
        for source in sources:
            if tensor := self.old_states[source].tensors.get(slot):
                stand_ins[source] = cast_tensor(_flipped_if(source in layouts.old_columns, tensor), dtype)
        rules = filter(None, (VERBS[type(rule)].for_state(rule, dtype) for rule in self.rules))
        checkpoint = Checkpoint(self.optimizer.location, None, stand_ins, borrowed=self.model.borrowed)
        return apply_rules(checkpoint, [RuleSet(tuple(rules))]).checkpoint.tensors

    def _without_misfits(self, names: list[str]) -> list[str]:
        """Only state with one element for each of the parameter's can follow it."""
        misfits = {name: None for name in names if not all(map(self._has_its_shape, self._trained_sources(name)))}
        if misfits:
            message = f"the state of {some(list(misfits))} does not have its parameter's shape, so it cannot follow it"
            self._refuse(message, list(misfits), _RESTART)
        return [name for name in names if name not in misfits]

    def _has_its_shape(self, source: str) -> bool:
        shape = self.model.tensors[source].shape
        state_shapes = {tensor.shape for tensor in self.old_states[source].tensors.values()}
        return state_shapes <= {shape} or (len(shape) == 2 and state_shapes == {shape[::-1]})

    def _layouts(self, names: list[str]) -> Layouts:
        layouts = Layouts(self.model, self.old_states, self.target)
        for name in names:
            is_matrix = len(self.new_tensors[name].shape) == 2
            transposed = self.applied.origins[name].transposed
            layouts.add(name, self._trained_sources(name), is_matrix=is_matrix, transposed=transposed)
        self.findings += layouts.findings(Place(self.optimizer.location))
        self.notes += layouts.notes()
        return layouts

    def _scalars(self, name: str) -> dict[str, Scalar]:
        first, *others = (self.old_states[source].scalars for source in self._trained_sources(name))
        if any(scalars != first for scalars in others):
            self.notes.append(f"The parts of {name} had taken different numbers of steps; the first's count is kept.")
        return first | {RANK: Scalar("UInt", len(self.new_tensors[name].shape))}

    def _in_dtype_of(self, name: str, state: State) -> State:
        """Burn keeps a file's dtypes, and an optimizer step mixes a parameter with its state."""
        parameter = self.new_tensors[name]
        dtype = parameter.dtype
        if dtype is self.model.tensors[self._trained_sources(name)[0]].dtype or not dtype.bits:
            return state
        becomes_half = dtype is DType.F16 and any(
            _uncast(tensor).dtype is not dtype for tensor in state.tensors.values()
        )
        if becomes_half and _HALF_STATE not in self.notes:
            self.notes.append(_HALF_STATE)
        may_overflow = isinstance(parameter.data, Cast) and parameter.data.may_overflow
        tensors = {slot: cast_tensor(tensor, dtype, may_overflow) for slot, tensor in state.tensors.items()}
        return state._replace(tensors=tensors)

    def _assemble(self, by_name: Mapping[str, State]) -> Checkpoint:
        orphans = without_owners(self.optimizer, names_by_id(self.model.tensors))
        tensors, scalars, paths = dict(orphans.tensors), dict(orphans.scalars), dict(orphans.metadata)
        first_names: dict[int | None, str] = {}
        for name, state in by_name.items():
            owner = self.new_tensors[name].param_id
            twin = first_names.setdefault(owner, name)
            if twin == name:
                tensors |= {
                    f"{owner}.{slot}": tensor._replace(param_id=owner) for slot, tensor in state.tensors.items()
                }
                scalars |= {f"{owner}.{slot}": scalar for slot, scalar in state.scalars.items()}
                paths[str(owner)] = name  # Burn picks a parameter's group by this
            elif by_name[twin] != state:
                message = (
                    f"{twin} and {name} are one tied parameter with one state, but the rules treat them differently"
                )
                self._refuse(message, [twin, name], "Apply the same rules to both.")
        return self.optimizer._replace(tensors=tensors, scalars=scalars, metadata=paths)

    def _refuse(self, message: str, names: list[str], hint: str) -> None:
        place = Place(self.optimizer.location)
        self.findings.append(finding(Code.ORPHANED_STATE, message, names=names, place=place, hint=hint))


def _flipped_if(is_column: bool, matrix: Tensor) -> Tensor:
    return permuted(matrix, 1, 0) if is_column else matrix


def _uncast(tensor: Tensor) -> Tensor:
    while isinstance(tensor.data, Cast):
        tensor = tensor.data.source
    return tensor


def _arrangement(tensor: Tensor) -> Data | None:
    """The topmost node that does more than change each element where it lies."""
    while isinstance(tensor.data, Cast | Elementwise):
        tensor = tensor.data.source
    return tensor.data
