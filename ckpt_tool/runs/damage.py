"""Files of a run that cannot be read, as when training was killed while it saved."""

from collections.abc import Collection

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.errors import VerdictError
from ckpt_tool.core.finding import Finding
from ckpt_tool.core.grading import lowered
from ckpt_tool.core.wording import some
from ckpt_tool.runs.epochs import Epoch, Run
from ckpt_tool.runs.folder import open_part


def open_epoch(run: Run, epoch: Epoch) -> tuple[dict[str, Checkpoint], list[VerdictError]]:
    """The parts that open, and what is wrong with the others."""
    parts: dict[str, Checkpoint] = {}
    damage: list[VerdictError] = []
    for part, file in epoch.files.items():
        try:
            parts[part] = open_part(run, file, part)
        except VerdictError as error:
            damage.append(error)
    return parts, damage


def whole_epochs(run: Run, allow: Collection[str]) -> tuple[Run, list[Finding], list[str]]:
    """The run without its damaged epochs, with their findings and a note. Damage that is not allowed is an error."""
    whole: list[Epoch] = []
    damaged: list[Epoch] = []
    errors: list[VerdictError] = []
    for epoch in run.epochs:
        _, damage = open_epoch(run, epoch)
        (damaged if damage else whole).append(epoch)
        errors += damage
    for error in errors:
        if not whole:
            raise error
        if error.code not in allow:
            error.hint = f"To carry over the whole epochs and leave out the rest, add --allow {error.code}."
            raise error
    if not errors:
        return run, [], []
    findings = [found._replace(hint=None) for error in errors for found in error.findings]
    left_out = [file for epoch in damaged for file in epoch.files.values()]
    note = f"Left out, being damaged: {some([epoch.label for epoch in damaged])} ({some(left_out, 6)})."
    return run._replace(epochs=tuple(whole)), lowered(findings, allow), [note]
