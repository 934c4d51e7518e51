"""`ckpt remap` of a training run: every epoch under the same rules, into a folder that appears whole or not at all."""

import os
import shutil
from contextlib import nullcontext
from pathlib import Path

from ckpt_tool.commands.remap import plan
from ckpt_tool.commands.sources import Reference
from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.errors import CkptError, from_os_error
from ckpt_tool.core.finding import Code, Finding, Place
from ckpt_tool.core.grading import lowered
from ckpt_tool.core.version import NEWEST, BurnVersion
from ckpt_tool.core.wording import some
from ckpt_tool.runs.epochs import Epoch, Run
from ckpt_tool.runs.folder import converted_name, is_record, is_run, open_part
from ckpt_tool.runs.optimizer.findings import judge_state
from ckpt_tool.runs.optimizer.following import follow
from ckpt_tool.runs.results import RunRemap, gather
from ckpt_tool.storage.atomic import new_folder, require_free
from ckpt_tool.storage.stores import is_remote
from ckpt_tool.weights import records as legacy
from ckpt_tool.weights.inputs import Inputs, burn_for, load_rule_sets, open_inputs
from ckpt_tool.weights.options import Options
from ckpt_tool.weights.writing import output_for, write

_BURNPACK = output_for("model.bpk")
_WEIGHTS = (".bpk", ".safetensors")


class _Refused(Exception):
    """The report has an error, so the half-made folder is to be thrown away."""


def remap_folder(run: Run, out: str, options: Options, notes: list[str]) -> RunRemap:
    _require_usable(run, out, options)
    result = RunRemap(run=run, out=out, dry_run=options.dry_run, strict=options.strict, notes=notes)
    try:
        with nullcontext() if options.dry_run else new_folder(out, force=options.force) as made:
            _Converter(run, made, options, result).convert()
        result.written = not options.dry_run
    except _Refused:
        pass
    except CkptError as error:
        if error.code not in (Code.CAST_OVERFLOW, Code.UNREADABLE_BY_BURN, Code.KEY_COLLISION, Code.DEAD_RULE):
            raise
        result.findings += error.findings
    if options.dry_run:
        result.notes.append("This is a dry run: no values were read, so overflow was not checked.")
    return result


def _require_usable(run: Run, out: str, options: Options) -> None:
    if is_remote(out):
        raise CkptError("ckpt writes local files only", hint="Write a folder, then upload it.")
    if out.lower().endswith(_WEIGHTS):
        newest = next((epoch.model for epoch in reversed(run.epochs) if epoch.model), "checkpoint/model-1")
        hint = f"Name a folder after -o. For the weights alone, remap {run.path(newest)}."
        raise CkptError(f"{run.folder} is a training run, which is written as a folder", hint=hint, place=Place(out))
    if not burn_for(options, None).at_least(22):
        message = f"a Learner of Burn {options.burn} reads records, which ckpt does not write"
        raise CkptError(message, hint="Leave out --burn, or remap one model's file for a BurnpackStore.")
    if options.dry_run:
        return
    require_free(out, force=options.force)
    if not os.path.isdir(out):
        return
    source, target = Path(run.folder).resolve(), Path(out).resolve()
    saved = [Path(run.path(file)).resolve() for epoch in run.epochs for file in epoch.files.values()]
    if any(path.is_relative_to(target) for path in (source, *saved)):
        raise CkptError("replacing this folder would delete the run", hint="Name a new folder.", place=Place(out))
    if os.listdir(out) and not is_run(out):
        message = "--force replaces a training run, and this folder holds something else"
        raise CkptError(message, hint="Name a new folder, or remove this one yourself.", place=Place(out))


class _Converter:
    """Plans and writes one epoch at a time, so that few files are open at once. `made` is None in a dry run."""

    def __init__(self, run: Run, made: str | None, options: Options, result: RunRemap) -> None:
        self.run, self.made, self.options, self.result = run, made, options, result
        self.burn: BurnVersion = burn_for(options, None)
        self.others = list(run.others)

    def convert(self) -> None:
        # An optimizer whose own model is gone goes by a neighbour's: the ids last for the whole run.
        newest = next((epoch.model for epoch in reversed(self.run.epochs) if epoch.model), None)
        for epoch in reversed(self.run.epochs):
            newest = epoch.model or newest
            self._epoch(epoch, newest)
        self._config()
        self._copy_others()
        self.result.files = dict(reversed(self.result.files.items()))

    def _epoch(self, epoch: Epoch, model_file: str | None) -> None:
        sides = None
        if model_file:
            model = open_part(self.run, model_file, "model")
            if epoch.number is None and legacy.is_nameless(model) and not self.options.against:
                self.others.append(model_file)
                return
            sides = self._model(model, model_file, save=epoch.model is not None)
        elif self.options.has_rules:
            hint = "Put the model's files back beside the optimizer's, or leave out the rules."
            raise CkptError("this run has no model for the rules to change", hint=hint, place=Place(self.run.folder))
        if epoch.optimizer:
            self._optimizer(epoch.optimizer, sides)
        if epoch.scheduler:
            scheduler = open_part(self.run, epoch.scheduler, "scheduler")
            self._report([], scheduler.notes)
            self._save(scheduler, epoch.scheduler)

    def _model(self, model: Checkpoint, file: str, *, save: bool) -> Inputs:
        # Under the folder's name, so that the commands in the report convert the whole run.
        source = Reference(self.run.folder, "checkpoint", model._replace(location=self.run.folder))
        sides = open_inputs(source, self.options, widen=True)
        legacy.require_names(sides.source)
        if not sides.burn.at_least(22):
            self._report(
                [], [f"The crate uses Burn {sides.burn}. The new run is for {NEWEST}, whose Learner reads it."]
            )
            sides = sides._replace(burn=NEWEST)
        self.burn = sides.burn
        planned = plan(sides, os.path.join(self.result.out, converted_name(file)), _BURNPACK, self.options)
        if self.result.model is None or not planned.ok:
            self.result.model = planned
        if not planned.ok and self.result.files:
            self.result.notes.append(f"The newer models are in order. It is {file} that fails.")
        gather(self.result, planned.findings, planned.notes)
        self._report([])
        if save:
            self._save(sides.source, file)
        return sides

    def _optimizer(self, file: str, sides: Inputs | None) -> None:
        optimizer = legacy.widen(open_part(self.run, file, "optimizer"))
        self._report([], optimizer.notes)
        if sides:
            self._report([each._replace(level="warning") for each in judge_state(optimizer, sides.original)])
            optimizer, findings, notes = follow(optimizer, sides.original, sides.applied, sides.rule_sets, sides.target)
            self._report(findings, notes)
        self._save(optimizer, file)

    def _config(self) -> None:
        from ckpt_tool.runs.config import upgrade_run_config

        file, has_rules = self.run.config, any(each.config_rules for each in load_rule_sets(self.options))
        if file is None:
            self._report([], ["The run has no config.json, so the [[config]] rules are not used."] * has_rules)
            return
        try:
            upgraded = upgrade_run_config(self.run.path(file), self.made and self._new(file), self.options, self.burn)
            findings, changes = upgraded.findings, upgraded.changes if upgraded.ok else None
        except CkptError as error:
            if error.code is None:
                raise
            findings, changes = error.findings, None
        if changes is None and not has_rules:  # The weights need not wait for it.
            findings = [each._replace(level="warning") for each in findings]
        self._report(findings, [f"{file} is copied as it is."] * (changes is None and not has_rules))
        self.result.config_changes = [each for each in changes or () if each.action != "leave"]
        if not self.result.config_changes:
            self.others.append(file)

    def _copy_others(self) -> None:
        inner = os.path.relpath(os.path.realpath(self.result.out), os.path.realpath(self.run.folder))
        files = [file for file in self.others if not Path(file).is_relative_to(inner)]  # what --force replaces
        paths = {file: Path(self.run.path(file)) for file in files}
        copied = [file for file, path in paths.items() if path.is_symlink() or path.is_file() or path.is_dir()]
        self.result.copied = sorted(copied)
        if special := sorted(set(files) - set(copied)):
            self._report([], [f"Not copied, being pipes or devices: {some(special)}."])
        changed = self.options.has_rules
        if stale := [
            file for file in copied if is_record(self.run.folder, file) or (changed and file.endswith(_WEIGHTS))
        ]:
            self._report([], [f"Copied as they are, not converted: {some(stale)}. Remap each that you need."])
        for file in copied if self.made else ():
            if paths[file].is_file() and not os.access(paths[file], os.R_OK):
                raise from_os_error(str(paths[file]), "read", PermissionError("Permission denied"))
            if paths[file].is_dir() and not paths[file].is_symlink():
                os.makedirs(self._new(file), exist_ok=True)
            elif paths[file].is_symlink() and file != self.run.config:
                self._copy_link(file)
            else:
                shutil.copy2(paths[file], self._new(file))

    def _copy_link(self, file: str) -> None:
        """The link must lead to the same content from the new folder."""
        path, folder = self.run.path(file), os.path.realpath(self.run.folder)
        text, real = os.readlink(path), os.path.realpath(path)
        step = os.path.normpath(os.path.join(os.path.dirname(file), text))
        if step in self.result.files.values() or os.path.relpath(real, folder) in self.result.files.values():
            shutil.copy2(path, self._new(file))
        else:
            leaves_the_run = step.split(os.sep)[0] == os.pardir
            os.symlink(real if leaves_the_run else text, self._new(file))

    def _save(self, checkpoint: Checkpoint, file: str) -> None:
        layout, new = _BURNPACK.lay_out(checkpoint, self.burn), converted_name(file)
        self._report([], layout.notes)
        if self.made:
            write(layout, self._new(new), self.options)
        self.result.files[new] = file
        self.result.size += layout.size

    def _new(self, file: str) -> str:
        assert self.made
        path = os.path.join(self.made, file)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return path

    def _report(self, findings: list[Finding], notes: list[str] | tuple[str, ...] = ()) -> None:
        gather(self.result, lowered(findings, self.options.allow), notes)
        if not self.result.ok:
            raise _Refused
