"""A Learner's folder as one SOURCE."""

from ckpt_tool.commands.sources import Reference
from ckpt_tool.core.checkpoint import LEGACY_FORMATS, Checkpoint
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Code, Finding, Place, finding, has_errors
from ckpt_tool.core.tensor import Shape
from ckpt_tool.core.wording import plural, some
from ckpt_tool.runs.epochs import Epoch, Run
from ckpt_tool.runs.folder import open_part, read_run
from ckpt_tool.runs.results import RunListing, Saved, gather
from ckpt_tool.weights.options import Options
from ckpt_tool.weights.results import Diff, Report

_Shapes = frozenset[tuple[str, Shape]]


def newest_model(folder: str) -> Checkpoint:
    """What stands for a run where one set of weights is wanted."""
    run = read_run(folder)
    file = next((epoch.model for epoch in reversed(run.epochs) if epoch.model), None)
    if file is None:
        raise CkptError("this training run holds no model", hint="Name the model's file.", place=Place(folder))
    model = open_part(run, file, "model")
    return model._replace(location=folder, notes=(f"The run's newest model stands for it: {file}.", *model.notes))


def inspect_run(folder: str, options: Options) -> Report:
    from ckpt_tool.runs.optimizer.findings import judge_state

    run = read_run(folder)
    result = RunListing(run=run, saved={})
    for epoch in run.epochs:
        parts = {part: open_part(run, file, part) for part, file in epoch.files.items()}
        if "model" in parts and "optimizer" in parts:
            gather(result, [each._replace(level="warning") for each in judge_state(parts["optimizer"], parts["model"])])
        for part, checkpoint in parts.items():
            result.saved[epoch.files[part]] = Saved.of(epoch.files[part], checkpoint)
            if options.values:
                from ckpt_tool.weights.values import scan

                gather(result, [each._replace(level="warning") for each in scan(checkpoint, options)])
    if options.values and not any(each.code == Code.NON_FINITE for each in result.findings):
        result.notes.append("No file holds a NaN or an infinity.")
    if options.has_rules or options.against:
        result.notes.append("The run is listed as it is. Rules and --against take effect on one of its files.")
    return result


def check_run(folder: str, options: Options) -> list[Diff]:
    """One verdict for the folder. It shows the newest model that fails, or else the newest."""
    from ckpt_tool.weights.inputs import burn_for

    run = read_run(folder)
    options, notes = with_its_config(run, options)
    shown: Diff | None = None
    rest = Diff(source=folder, target=options.against, burn=burn_for(options, None), notes=notes)
    failing = []
    indexed: set[_Shapes] = set()
    for epoch in reversed(run.epochs):
        result = _check_epoch(run, epoch, options, indexed)
        failing += [epoch] if has_errors(result.findings) else []
        if result.have and (shown is None or (len(failing) == 1 and failing[0] is epoch and result.comparison)):
            shown = result
        gather(rest, result.findings, result.notes)
    shown = shown or rest
    shown.findings, shown.notes = rest.findings, rest.notes
    if run.config:
        from ckpt_tool.runs.config import check_run_config

        gather(shown, check_run_config(run.path(run.config), options, shown.burn).findings)
    gather(shown, _unfit_to_resume(run, shown), resuming_notes(run))
    numbered = sum(epoch.number is not None for epoch in run.epochs)
    if 0 < len(failing) < len(run.epochs):
        names = ", ".join(
            "the final model" if each.number is None else f"epoch {each.number}" for each in failing[::-1]
        )
        shown.notes.append(f"Of {plural(numbered, 'epoch')}, the errors are only in: {names}.")
    else:
        shown.notes.append(
            f"Checked {plural(numbered, 'epoch')}{' and the final model' * (numbered < len(run.epochs))}."
        )
    return [shown]


def _unfit_to_resume(run: Run, result: Diff) -> list[Finding]:
    """A store of an older release opens each of these files, but its Learner looks for records."""
    packs = [file for epoch in run.epochs[-2:] if epoch.number is not None for file in epoch.files.values()]
    if not result.burn or result.burn.at_least(22) or not packs or not all(file.endswith(".bpk") for file in packs):
        return []
    message = f"a Learner of Burn {result.burn} cannot resume from .bpk files, which it reads from 0.22 on"
    hint = "Upgrade Burn. For the weights alone, check the model's file."
    return [finding(Code.UNREADABLE_BY_BURN, message, place=Place(run.folder), hint=hint)]


def resuming_notes(run: Run) -> list[str]:
    numbered = [epoch for epoch in run.epochs if epoch.number is not None]
    lacking = [
        f"epoch {epoch.number}" for epoch in numbered if not (epoch.model and epoch.optimizer and epoch.scheduler)
    ]
    if not lacking:
        return []
    return [f"To resume, a Learner needs an epoch's model, optimizer and scheduler. Incomplete: {some(lacking)}."]


def with_its_config(run: Run, options: Options) -> tuple[Options, list[str]]:
    """Build the model from the run's own config, if that settles what the source leaves open."""
    from ckpt_tool.commands.sources import open_reference

    if not (run.config and options.against) or options.config:
        return options, []
    against = open_reference(options.against)
    if against.kind != "model":
        return options, []
    configured = options._replace(config=run.path(run.config))
    try:
        fit = newest_model(run.folder)
        doubts = len(against.tensors(options, fit).unchecked)
        if doubts and len(against.tensors(configured, fit).unchecked) < doubts:
            return configured, [f"The model is built from the run's {run.config}."]
    except CkptError:  # If it is the source that is at fault, the check itself says so.
        pass
    return options, []


def _check_epoch(run: Run, epoch: Epoch, options: Options, indexed: set[_Shapes]) -> Diff:
    """`indexed` are the models that --ids and --labels have met, so that the data is not read for every epoch."""
    from ckpt_tool.commands.check import check_checkpoint
    from ckpt_tool.runs.optimizer.findings import judge_state

    parts: dict[str, Checkpoint] = {}
    findings: list[Finding] = []
    for part, file in epoch.files.items():
        try:
            parts[part] = open_part(run, file, part)
        except CkptError as error:
            if error.code is None:
                raise
            findings += error.findings

    def checked(checkpoint: Checkpoint, options: Options) -> Diff:
        # Under the folder's name, so that the commands in the report convert the whole run.
        result = check_checkpoint(
            Reference(run.folder, "checkpoint", checkpoint._replace(location=run.folder)), options
        )
        result.findings = [
            each._replace(file=checkpoint.location) if each.code == Code.NON_FINITE else each
            for each in result.findings
        ]
        return result

    if "model" in parts:
        shapes = frozenset((name, tensor.shape) for name, tensor in parts["model"].tensors.items())
        options = options._replace(ids=(), labels=()) if shapes in indexed else options
        indexed.add(shapes)
    result = checked(parts["model"], options) if "model" in parts else Diff(source=run.folder)
    alone = Options(burn=str(result.burn) if result.burn else options.burn, values=options.values)
    is_stranded = "model" in parts and parts["model"].format in LEGACY_FORMATS and not result.ok
    for part in [part for part in parts if part != "model"]:
        found = checked(parts[part], alone._replace(progress=options.progress)).findings
        findings += [each for each in found if not (is_stranded and each.code == Code.UNREADABLE_BY_BURN)]
    if "model" in parts and "optimizer" in parts:
        findings += judge_state(parts["optimizer"], parts["model"], None if options.has_rules else result.want)
    result.findings += findings
    return result


def remap_run(folder: str, out: str, options: Options) -> Report:
    from ckpt_tool.runs.remap import remap_folder

    run = read_run(folder)
    options, notes = with_its_config(run, options)
    return remap_folder(run, out, options, notes + resuming_notes(run))
