"""`ckpt check` of a training run: every epoch, its optimizer state, and the config."""

from ckpt_tool.burn import releases
from ckpt_tool.core.checkpoint import LEGACY_FORMATS, Checkpoint
from ckpt_tool.core.finding import Code, Finding, Place, finding, has_errors
from ckpt_tool.core.tensor import Shape
from ckpt_tool.core.wording import plural
from ckpt_tool.runs.config import check_run_config
from ckpt_tool.runs.damage import open_epoch
from ckpt_tool.runs.epochs import Epoch, Run
from ckpt_tool.runs.model import with_its_config
from ckpt_tool.runs.optimizer.alone import state_handler
from ckpt_tool.runs.optimizer.findings import judge_state
from ckpt_tool.runs.results import gather, resuming_notes
from ckpt_tool.weights.check import DataCheck, check_weights
from ckpt_tool.weights.options import VerdictOptions
from ckpt_tool.weights.release import release_around
from ckpt_tool.weights.request import Request
from ckpt_tool.weights.results import Diff


def check_run(run: Run, request: Request, check_data: DataCheck | None) -> Diff:
    """One verdict for the folder. It shows the newest model that fails, or else the newest."""
    request, notes = with_its_config(run, request)
    checker = _EpochChecker(run, request, check_data)
    everything = Diff(
        source=run.folder, target=request.target_location, burn=release_around(request.verdict, run.folder).burn
    )
    everything.notes = notes
    shown: Diff | None = None
    failing: list[Epoch] = []
    for epoch in reversed(run.epochs):
        result = checker.check(epoch)
        fails = has_errors(result.findings)
        is_first_misfit = fails and not failing and result.comparison is not None
        if result.have and (shown is None or is_first_misfit):
            shown = result
        if fails:
            failing.insert(0, epoch)
        gather(everything, result.findings, result.notes)

    shown = shown or everything
    shown.findings, shown.notes = everything.findings, everything.notes
    if run.config:
        gather(shown, check_run_config(run.path(run.config), request, shown.burn))
    gather(shown, _unfit_to_resume(run, shown), resuming_notes(run))
    if len(failing) < len(run.epochs):
        shown.notes.append(_summary(run, failing))
    return shown


def _summary(run: Run, failing: list[Epoch]) -> str:
    epochs = plural(len(run.numbered_epochs), "epoch")
    if failing:
        return f"Of {epochs}, the errors are only in: {', '.join(epoch.label for epoch in failing)}."
    if len(run.numbered_epochs) < len(run.epochs):
        return f"Checked {epochs} and the final model."
    return f"Checked {epochs}."


def _unfit_to_resume(run: Run, result: Diff) -> list[Finding]:
    """A store of an older release opens each of these files, but its Learner looks for records."""
    if not result.burn or result.burn in releases.BURNPACK_RECORDS:
        return []
    files = [file for epoch in run.epochs[-2:] if epoch.number is not None for file in epoch.files.values()]
    if not files or not all(file.endswith(".bpk") for file in files):
        return []
    message = f"a Learner of Burn {result.burn} cannot resume from .bpk files, which it reads from 0.22 on"
    hint = "Upgrade Burn. For the weights alone, check the model's file."
    return [finding(Code.UNREADABLE_BY_BURN, message, place=Place(run.folder), hint=hint)]


class _EpochChecker:
    def __init__(self, run: Run, request: Request, check_data: DataCheck | None) -> None:
        self._run = run
        self._request = request
        self._check_data = check_data
        self._shapes_seen: set[frozenset[tuple[str, Shape]]] = set()

    def check(self, epoch: Epoch) -> Diff:
        """The model's result, with the findings of the epoch's other files."""
        parts, damage = open_epoch(self._run, epoch)
        findings = [found for error in damage for found in error.findings]
        model = parts.pop("model", None)
        result = Diff(source=self._run.folder)
        if model:
            result = self._check_file(model, self._request, self._data_check_for(model))
        # Of an old run, it is enough to say once that it must be converted.
        needs_conversion = model is not None and model.format in LEGACY_FORMATS and not result.ok
        for state in parts.values():
            for found in self._check_state(state, model, result).findings:
                if not (needs_conversion and found.code == Code.UNREADABLE_BY_BURN):
                    findings.append(found)
        if model and "optimizer" in parts:
            layouts = None if self._request.rules.has_rules else result.want
            findings += judge_state(parts["optimizer"], model, layouts)
        result.findings += findings
        return result

    def _data_check_for(self, model: Checkpoint) -> DataCheck | None:
        """Token ids are read once for each set of shapes, not for every epoch."""
        shapes = frozenset((name, tensor.shape) for name, tensor in model.tensors.items())
        if shapes in self._shapes_seen:
            return None
        self._shapes_seen.add(shapes)
        return self._check_data

    def _check_state(self, state: Checkpoint, model: Checkpoint | None, model_result: Diff) -> Diff:
        """On its own: whether the model's release can read it."""
        burn = str(model_result.burn) if model_result.burn else self._request.verdict.burn
        verdict = VerdictOptions(burn=burn, values=self._request.verdict.values)
        request = Request(verdict=verdict, progress=self._request.progress, state=state_handler(state, model))
        return self._check_file(state, request)

    def _check_file(self, checkpoint: Checkpoint, request: Request, check_data: DataCheck | None = None) -> Diff:
        # Under the folder's name, so that the commands in the report convert the whole run.
        result = check_weights(checkpoint._replace(location=self._run.folder), request, check_data)
        for position, found in enumerate(result.findings):
            if found.code == Code.NON_FINITE or (found.code == Code.SILENT_CHANGE and checkpoint.role == "optimizer"):
                result.findings[position] = found._replace(file=checkpoint.location)
        return result
