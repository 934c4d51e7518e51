"""`ckpt remap` of a training run: every epoch under the same rules, into a folder that appears whole or not at all."""

import os
from contextlib import nullcontext

from ckpt_tool.burn import releases
from ckpt_tool.core.checkpoint import is_nameless
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Place
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.formats.registry import SUFFIXES
from ckpt_tool.runs.converting import convert_run
from ckpt_tool.runs.copying import is_folder, require_apart
from ckpt_tool.runs.damage import whole_epochs
from ckpt_tool.runs.epochs import Run
from ckpt_tool.runs.folder import open_part
from ckpt_tool.runs.model import with_its_config
from ckpt_tool.runs.results import RunRemap, gather, resuming_notes
from ckpt_tool.storage.destination import leftover_notes, objections_to, replacement_notes
from ckpt_tool.storage.folders import files_replaced, new_folder, require_folder_path
from ckpt_tool.storage.locations import is_remote
from ckpt_tool.weights.describing import tensors_of
from ckpt_tool.weights.inputs import Destination
from ckpt_tool.weights.release import release_around, release_for, release_of_model
from ckpt_tool.weights.remap import dry_run_notes
from ckpt_tool.weights.request import Request


def remap_run(run: Run, destination: Destination, request: Request) -> RunRemap:
    """Write the run's models, optimizer state, schedulers and config as they are after the rules."""
    out, options = destination
    _require_usable(run, out)
    objections = objections_to(out, lambda: _require_place(run, out, options.force), dry_run=options.dry_run)
    notes = leftover_notes(out)
    run, damage, damage_notes = whole_epochs(run, request.verdict.allow)
    request, config_notes = with_its_config(run, request)
    notes += [*damage_notes, *config_notes, *resuming_notes(run)]
    records_for = _release_of_records(run, request)
    if records_for and not request.verdict.burn:
        notes.append(
            f"The run stays one of records, for the crate's Burn. To upgrade it, add --burn {releases.DEFAULT}."
        )

    def convert(*, writes: bool) -> RunRemap:
        result = RunRemap(run=run, out=out, dry_run=options.dry_run, strict=request.verdict.strict)
        result.records_for = records_for
        gather(result, damage, notes)
        convert_run(result, request, new_folder(out, force=options.force) if writes else nullcontext())
        result.written = writes and result.ok
        return result

    if options.dry_run:
        result = convert(writes=False)
        if result.ok and not objections and os.path.isdir(out):
            objections = objections_to(out, lambda: _note_replacements(result), dry_run=True)
        result.notes += objections
        if result.ok and result.model:
            result.notes += dry_run_notes(result.model)
        return result
    if os.path.isdir(out):  # find out what would be lost before the work, not after it
        planned = convert(writes=False)
        if not planned.ok:
            return planned
        _files_replaced(planned)
    return convert(writes=True)


def _require_usable(run: Run, out: str) -> None:
    if is_remote(out):
        raise CkptError("ckpt writes local files only", hint="Write a folder, then upload it.")
    if out.lower().endswith(SUFFIXES):
        newest = run.newest_model or "checkpoint/model-1"
        hint = f"Name a folder after -o. For the weights alone, remap {run.path(newest)}."
        raise CkptError(f"{run.folder} is a training run, which is written as a folder", hint=hint, place=Place(out))


def _release_of_records(run: Run, request: Request) -> BurnVersion | None:
    """The release whose Learner is to read the new run as records. None if the run is to be .bpk files."""
    files = [file for epoch in run.numbered_epochs for file in epoch.files.values()]
    has_burnpacks = any(file.endswith(".bpk") for file in files)
    burn = request.verdict.burn_version
    if burn and burn in releases.RECORDERS and has_burnpacks:
        message = f"a Learner of Burn {request.verdict.burn} reads records, and a run of .bpk files cannot go back"
        raise CkptError(message, hint="Leave out --burn, or remap one model's file.")
    if has_burnpacks:
        return None
    release = release_around(request.verdict, run.folder)
    if request.against and run.newest_model:
        model = open_part(run, run.newest_model, "model")
        target = tensors_of(request.against, None if is_nameless(model) else model)
        release = release_for(request.verdict, release_of_model(target))
    return release.burn if release.burn in releases.RECORDERS else None


def _require_place(run: Run, out: str, force: bool) -> None:
    require_folder_path(out, force=force)
    if os.path.isdir(out):
        require_apart(run, out)


def _files_replaced(planned: RunRemap) -> list[str]:
    run = planned.run
    folders = [file for file in planned.copied if is_folder(run, file)]
    files = [*planned.files, *(file for file in planned.copied if file not in folders)]
    if run.config:
        files.append(run.config)
    return files_replaced(planned.out, files, folders)


def _note_replacements(planned: RunRemap) -> None:
    planned.notes += replacement_notes(planned.out, _files_replaced(planned))
