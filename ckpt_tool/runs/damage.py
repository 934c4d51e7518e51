"""Files of a run that cannot be read, as when training was killed while it saved."""

import os
from collections.abc import Collection
from contextlib import suppress

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.errors import VerdictError
from ckpt_tool.core.finding import Finding
from ckpt_tool.core.grading import lowered
from ckpt_tool.core.wording import some
from ckpt_tool.formats.damage import StrayBytesError
from ckpt_tool.runs.epochs import Epoch, Run
from ckpt_tool.runs.folder import open_part


def open_epoch(run: Run, epoch: Epoch) -> tuple[dict[str, Checkpoint], list[VerdictError]]:
    """The parts whose tensors are whole, and what is wrong with any of the files."""
    parts: dict[str, Checkpoint] = {}
    damage: list[VerdictError] = []
    for part, file in epoch.files.items():
        try:
            parts[part] = open_part(run, file, part)
        except StrayBytesError as error:
            damage.append(error)
            with suppress(VerdictError):  # it may not be this part at all
                parts[part] = open_part(run._replace(skips_stray_bytes=True), file, part)
        except VerdictError as error:
            damage.append(error)
    return parts, damage


def whole_epochs(run: Run, allow: Collection[str]) -> tuple[Run, list[Finding], list[str]]:
    """The run without the epochs that have lost something, with findings and notes. Damage must be allowed."""
    whole: list[Epoch] = []
    damaged: list[Epoch] = []
    errors: list[VerdictError] = []
    too_long: list[str] = []
    for epoch in run.epochs:
        parts, damage = open_epoch(run, epoch)
        errors += damage
        if len(parts) < len(epoch.files):
            damaged.append(epoch)
        else:
            whole.append(epoch)
            too_long += [epoch.label] if damage else []
    errors.sort(key=lambda error: isinstance(error, StrayBytesError))  # a loss is told first
    for error in errors:
        if not whole:
            raise error
        if error.code not in allow:
            if damaged:
                error.hint = f"To carry over the whole epochs and leave out the rest, add --allow {error.code}."
            raise error
    notes = []
    if damaged:
        left_out = [file for epoch in damaged for file in epoch.files.values()]
        left_out += _links_to(left_out, run)
        run = run._replace(others=tuple(file for file in run.others if file not in left_out))
        notes.append(f"Left out, being damaged: {some([epoch.label for epoch in damaged])} ({some(left_out, 6)}).")
    if too_long:
        notes.append(f"Carried over whole, without the stray bytes: {some(too_long)}.")
    findings = [found._replace(hint=None) for error in errors for found in error.findings]
    return run._replace(epochs=tuple(whole), skips_stray_bytes=bool(too_long)), lowered(findings, allow), notes


def _links_to(files: list[str], run: Run) -> list[str]:
    """Such as `best.mpk`, which would lead nowhere in a run without those files."""
    targets = {os.path.realpath(run.path(file)) for file in files}
    links = [file for file in run.others if os.path.islink(run.path(file))]
    return [link for link in links if os.path.realpath(run.path(link)) in targets]
