"""Which weights are in column layout, before the rules and after.

State lies as its weight does in memory, and a column-layout Linear is stored transposed. A square one does not show it.
"""

from collections.abc import Mapping

from ckpt_tool.burn import releases
from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.finding import Code, Finding, Place, finding
from ckpt_tool.core.names import leaf, parent
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.core.wording import some
from ckpt_tool.runs.optimizer.state import State


def column_layout(model: Checkpoint | None, name: str) -> bool | None:
    """Whether this is the weight of a column-layout Linear; None if the model does not say."""
    if leaf(name) != "weight":
        return False
    if model is None or name not in model.tensors:
        return None
    if layout := model.settings.get(parent(name), {}).get("layout"):
        return bool(layout == "Col")
    return None if model.tensors[name].layer in (None, "Linear") else False


class Layouts:
    """Gathers the layouts of the tensors that the rules rearrange, and of their sources."""

    def __init__(self, model: Checkpoint, states: Mapping[str, State], target: Checkpoint | None) -> None:
        self.old_columns: set[str] = set()
        self.new_columns: set[str] = set()
        self._target = target
        self._shown = {name: _shown_layout(model, name, state) for name, state in states.items()}
        matrices = [name for name in states if leaf(name) == "weight" and len(model.tensors[name].shape) == 2]
        self._has_only_rows = {self._shown[name] for name in matrices} - {None} == {False}
        self._unknown: dict[str, None] = {}
        self._assumed: list[str] = []

    def add(self, name: str, sources: list[str], *, is_matrix: bool, transposed: bool) -> None:
        """Take in one tensor of the result, which was made from `sources`."""
        is_column = column_layout(self._target, name) if is_matrix else False
        for source in sources:
            was_column = self._old_layout(source, is_column, transposed)
            if was_column is None:
                self._unknown[source] = None
            elif was_column:
                self.old_columns.add(source)
        if is_column is None:
            is_column = sources[0] in self.old_columns
            if transposed:
                self._assumed.append(name)
        if is_column:
            self.new_columns.add(name)

    def findings(self, place: Place) -> list[Finding]:
        """The layouts that could not be told."""
        if not self._unknown:
            return []
        message = (
            f"cannot tell whether the optimizer state of {some(list(self._unknown))} is [in, out] or [out, in]: "
            "a square weight does not show whether its Linear has LinearLayout::Col"
        )
        allow = "--allow unchecked if it has the default layout before and after."
        hint = f"Add {allow}" if self._target else f"Add --against with the model's source, or {allow}"
        return [finding(Code.UNCHECKED, message, names=self._unknown, place=place, hint=hint)]

    def notes(self) -> list[str]:
        """The layouts that were assumed."""
        assumed = [name for name in self._assumed if name not in self._unknown]
        if not assumed:
            return []
        if self._target and self._target.settings:
            return [f"Taken to have had the default layout, like the run's other weights: {some(assumed)}."]
        return [
            f"The optimizer state of {some(assumed)} is transposed with it. "
            "If the transpose is for a change of LinearLayout, add --against with the model's source."
        ]

    def _old_layout(self, source: str, is_column: bool | None, transposed: bool) -> bool | None:
        if self._shown[source] is not None or is_column is None:
            return self._shown[source]
        if not transposed:
            return is_column
        # A transpose is also how a weight changes layout, so then the new layout does not show the old.
        if self._has_only_rows:
            self._assumed.append(source)
            return False
        return None


def _shown_layout(model: Checkpoint, name: str, state: State) -> bool | None:
    """Whether the files show this parameter to be in column layout. A square weight shows nothing."""
    shape = model.tensors[name].shape
    if len(shape) != 2 or state.shape is None:
        return False
    if shape[0] != shape[1]:
        return state.shape != shape
    writer = BurnVersion.parse(model.writer or "")
    if leaf(name) == "weight" and (writer is None or writer in releases.COLUMN_LAYOUT):
        return None
    return False
