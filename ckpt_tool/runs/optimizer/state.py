"""An optimizer's state, parameter by parameter. Burn keys it by id: `ID.momentum.moment_1`, `ID.__rank`."""

from collections.abc import Container, Mapping

from ckpt_tool.core.checkpoint import Checkpoint, Scalar
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.tensor import Shape, Tensor
from ckpt_tool.core.wording import plural

RANK = "__rank"


class State(NamedTuple):
    """One parameter's, keyed by what follows the id."""

    tensors: dict[str, Tensor]
    scalars: dict[str, Scalar]

    @property
    def shape(self) -> Shape | None:
        """The shape of the parameter in memory. Adafactor keeps a mean for each row and each column instead."""
        if self.is_factored:
            return (*self.tensors["second_moment"].shape[:-1], *self.tensors["column_second_moment"].shape[-1:])
        return next((tensor.shape for tensor in self.tensors.values()), None)

    @property
    def is_factored(self) -> bool:
        return "second_moment" in self.tensors and "column_second_moment" in self.tensors


def states_by_id(optimizer: Checkpoint) -> dict[int, State]:
    """Empty for LBFGS, which keeps one state for the whole model."""
    states: dict[int, State] = {}
    for name, tensor in optimizer.tensors.items():
        if (owner := owner_of(name)) is not None:
            states.setdefault(owner, State({}, {})).tensors[name.partition(".")[2]] = tensor
    for name, scalar in optimizer.scalars.items():
        if (owner := owner_of(name)) is not None:
            states.setdefault(owner, State({}, {})).scalars[name.partition(".")[2]] = scalar
    return states


def without_owners(optimizer: Checkpoint, owners: Container[int | None]) -> Checkpoint:
    """The optimizer less all that it keeps for these parameter ids."""
    return optimizer._replace(
        tensors={name: tensor for name, tensor in optimizer.tensors.items() if owner_of(name) not in owners},
        scalars={name: scalar for name, scalar in optimizer.scalars.items() if owner_of(name) not in owners},
        metadata={key: path for key, path in optimizer.metadata.items() if owner_of(key) not in owners},
    )


def without_orphans(optimizer: Checkpoint, model: Checkpoint) -> tuple[Checkpoint, list[str]]:
    """The optimizer less the state that belongs to no parameter of the model, and a note if there was any."""
    orphans = states_by_id(optimizer).keys() - names_by_id(model.tensors).keys()
    if not orphans:
        return optimizer, []
    note = f"The state of {plural(len(orphans), 'parameter')} that the model does not have is left out."
    return without_owners(optimizer, orphans), [note]


def owner_of(name: str) -> int | None:
    """The id of the parameter that an entry of an optimizer's file is for."""
    first = name.partition(".")[0]
    return int(first) if first.isascii() and first.isdigit() and len(first) <= 20 else None


def names_by_id(tensors: Mapping[str, Tensor]) -> dict[int, str]:
    """A tied parameter goes by its first name."""
    return {tensor.param_id: name for name, tensor in reversed(list(tensors.items())) if tensor.param_id is not None}
