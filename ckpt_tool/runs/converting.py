"""Convert a run file by file: each epoch's model, optimizer and scheduler, then its config and all else."""

import os
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

from ckpt_tool.burn import releases
from ckpt_tool.core.checkpoint import LEGACY_FORMATS, Checkpoint, is_nameless
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import CkptError, VerdictError
from ckpt_tool.core.finding import Code, Finding, Place, as_warnings
from ckpt_tool.core.grading import lowered
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.core.wording import some
from ckpt_tool.formats.layout import WriteRequest
from ckpt_tool.formats.registry import Format, format_named
from ckpt_tool.runs.config import upgrade_run_config
from ckpt_tool.runs.copying import can_copy, copy_file
from ckpt_tool.runs.epochs import Epoch, Run
from ckpt_tool.runs.folder import converted_name, is_record, open_part
from ckpt_tool.runs.optimizer.findings import judge_state
from ckpt_tool.runs.optimizer.following import follow
from ckpt_tool.runs.optimizer.moments import flushed_moments
from ckpt_tool.runs.optimizer.state import without_orphans
from ckpt_tool.runs.results import RunRemap, gather
from ckpt_tool.storage.atomic import write_text
from ckpt_tool.weights import records
from ckpt_tool.weights.inputs import Inputs
from ckpt_tool.weights.output import open_for_writing, write_request
from ckpt_tool.weights.release import release_for
from ckpt_tool.weights.remap import REFUSALS_WHILE_WRITING, plan
from ckpt_tool.weights.request import Request
from ckpt_tool.weights.rule_files import load_rule_sets
from ckpt_tool.weights.writing import write

_WEIGHT_SUFFIXES = (".bpk", ".safetensors")


class _Refused(Exception):
    """The report has an error, so the half-made folder is to be thrown away."""


def convert_run(result: RunRemap, request: Request, folder: AbstractContextManager[str | None]) -> None:
    """Fill in `result`, and write the files if `folder` gives a place for them."""
    try:
        with folder as made:
            _Converter(result.run, made, request, result).convert()
    except _Refused:
        pass
    except VerdictError as error:
        if error.code not in (*REFUSALS_WHILE_WRITING, Code.DEAD_RULE):
            raise
        result.findings += error.findings


class _Converter:
    """Plans and writes one epoch at a time, so that few files are open at once. `made` is None in a dry run."""

    def __init__(self, run: Run, made: str | None, request: Request, result: RunRemap) -> None:
        self.run = run
        self.made = made
        self.request = request
        self.result = result
        self.burn: BurnVersion = result.records_for or release_for(request.verdict, None).burn
        self.others = list(run.others)

    def convert(self) -> None:
        # An optimizer whose own model is gone goes by a neighbour's: the ids last for the whole run.
        nearest_model = self.run.newest_model
        for epoch in reversed(self.run.epochs):
            nearest_model = epoch.model or nearest_model
            self._epoch(epoch, nearest_model)
        self._config()
        self._copy_others()
        self.result.files = dict(reversed(self.result.files.items()))

    def _epoch(self, epoch: Epoch, model_file: str | None) -> None:
        inputs = None
        if model_file:
            model = open_part(self.run, model_file, "model")
            if epoch.number is None and is_nameless(model) and not self.request.against:
                self.others.append(model_file)
                return
            inputs = self._plan_model(model, model_file)
            if epoch.model:
                self._save(inputs.source, model_file, write_request(inputs, self._format_for(model).name))
        elif self.request.rules.has_rules:
            hint = "Put the model's files back beside the optimizer's, or leave out the rules."
            raise CkptError("this run has no model for the rules to change", hint=hint, place=Place(self.run.folder))
        if epoch.optimizer:
            self._optimizer(epoch.optimizer, inputs)
        if epoch.scheduler:
            scheduler = self._for_new_run(open_part(self.run, epoch.scheduler, "scheduler"))
            self._note(*scheduler.notes)
            self._save(scheduler, epoch.scheduler)

    def _plan_model(self, model: Checkpoint, file: str) -> Inputs:
        # Under the folder's name, so that the commands in the report convert the whole run.
        format = self._format_for(model)
        inputs = open_for_writing(model._replace(location=self.run.folder), self.request, format.name)
        if not self.result.records_for and inputs.burn not in releases.BURNPACK_RECORDS:
            self._note(
                f"The crate uses Burn {inputs.burn}. The new run is for {releases.DEFAULT}, whose Learner reads it."
            )
            inputs = inputs._replace(burn=releases.DEFAULT)
        self.burn = inputs.burn
        if self.result.records_for:
            self.result.records_for = inputs.burn
        planned = plan(inputs, os.path.join(self.result.out, self._new_name(file)), format)
        if self.result.model is None or not planned.ok:
            self.result.model = planned
        if not planned.ok and self.result.files:
            self._note(f"The newer models are in order. It is {file} that fails.")
        gather(self.result, planned.findings, planned.notes)
        self._stop_on_errors()
        return inputs

    def _optimizer(self, file: str, inputs: Inputs | None) -> None:
        stored = open_part(self.run, file, "optimizer")
        optimizer = self._for_new_run(stored)
        self._note(*optimizer.notes)
        if inputs:
            if Code.ORPHANED_STATE in self.request.verdict.allow:
                optimizer, notes = without_orphans(optimizer, inputs.original)
                self._note(*notes)
            self._report(as_warnings(judge_state(optimizer, inputs.original)))
            optimizer, findings, notes = follow(
                optimizer, inputs.original, inputs.applied, inputs.rule_sets, inputs.target
            )
            self._note(*notes)
            self._report(findings)
        tensors = (*stored.tensors.values(), *optimizer.tensors.values())
        if self.made and any(tensor.dtype is DType.F16 for tensor in tensors):
            self._report(flushed_moments(optimizer))
        self._save(optimizer, file)

    def _config(self) -> None:
        file = self.run.config
        has_rules = any(rule_set.config_rules for rule_set in load_rule_sets(self.request.rules))
        if file is None:
            if has_rules:
                self._note("The run has no config.json, so the [[config]] rules are not used.")
            return
        try:
            upgraded = upgrade_run_config(self.run.path(file), self.request, self.burn)
            findings = upgraded.findings
        except VerdictError as error:
            upgraded, findings = None, error.findings
        if upgraded and upgraded.ok:
            self.result.config_changes = [change for change in upgraded.changes if change.action != "leave"]
        elif not has_rules:  # The weights need not wait for it.
            findings = [found._replace(level="warning") for found in findings]
            self._note(f"{file} is copied as it is.")
        self._report(findings)
        if not (upgraded and self.result.config_changes):
            self.others.append(file)
        elif self.made:
            write_text(self._new_path(file), upgraded.text, force=False)

    def _copy_others(self) -> None:
        out_in_run = os.path.relpath(os.path.realpath(self.result.out), os.path.realpath(self.run.folder))
        files = [file for file in self.others if not Path(file).is_relative_to(out_in_run)]
        copied = [file for file in files if can_copy(self.run, file)]
        self.result.copied = sorted(copied)
        if special := sorted(set(files) - set(copied)):
            self._note(f"Not copied, being pipes or devices: {some(special)}.")
        if stale := [file for file in copied if self._is_stale(file)]:
            self._note(f"Copied as they are, not converted: {some(stale)}. Remap each that you need.")
        if self.made:
            for file in copied:
                copy_file(self.run, file, self._new_path(file), self.result.files.values())

    def _is_stale(self, file: str) -> bool:
        """Weights that lie in the run without being part of it."""
        if self.request.rules.has_rules and file.endswith(_WEIGHT_SUFFIXES):
            return True
        is_changed = self.request.rules.has_rules or not self.result.records_for
        return is_changed and is_record(self.run.folder, file)

    def _for_new_run(self, state: Checkpoint) -> Checkpoint:
        return records.staying_a_record(state) if self.result.records_for else records.widen(state)

    def _format_for(self, checkpoint: Checkpoint) -> Format:
        """A run of records keeps each file's format, which is the one that its Learner's recorder reads."""
        stays = self.result.records_for and checkpoint.format in LEGACY_FORMATS
        format = format_named(checkpoint.format if stays else "burnpack")
        assert format
        return format

    def _new_name(self, file: str) -> str:
        return file if self.result.records_for else converted_name(file)

    def _save(self, checkpoint: Checkpoint, file: str, request: WriteRequest | None = None) -> None:
        format = self._format_for(checkpoint)
        layout = format.writer.lay_out(checkpoint, request or WriteRequest(format.name, self.burn))
        new_file, size = self._new_name(file), layout.size
        self._note(*layout.notes)
        if self.made:
            size = write(layout, self._new_path(new_file), force=False, progress=self.request.progress)
        self.result.files[new_file] = file
        self.result.format = format.name
        if self.result.size is not None:
            self.result.size = None if layout.stream and not self.made else self.result.size + size

    def _new_path(self, file: str) -> str:
        assert self.made
        path = os.path.join(self.made, file)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return path

    def _note(self, *notes: str) -> None:
        gather(self.result, [], notes)

    def _report(self, findings: Iterable[Finding]) -> None:
        gather(self.result, lowered(findings, self.request.verdict.allow))
        self._stop_on_errors()

    def _stop_on_errors(self) -> None:
        if not self.result.ok:
            raise _Refused
