"""The text of `ckpt inspect` and `ckpt remap` for a training run."""

import os
from collections.abc import Callable, Iterator
from itertools import groupby

from ckpt_tool.core.checkpoint import BINCODE_FORMATS, LEGACY_FORMATS
from ckpt_tool.core.names import in_reading_order
from ckpt_tool.core.wording import as_path, command, listed, location_text, plural, size_text, some
from ckpt_tool.render import manifest
from ckpt_tool.render.page import Cell, Page
from ckpt_tool.render.verdict import draw_failure, draw_refusal, draw_verdict
from ckpt_tool.runs.epochs import Epoch, Run
from ckpt_tool.runs.metrics import Best, best_epoch
from ckpt_tool.runs.results import RunListing, RunRemap, Saved
from ckpt_tool.storage.free_names import free_folder_name

_MOST_EPOCHS = 12
_MOST_METRICS = 4


def draw(report: RunListing | RunRemap, page: Page) -> None:
    if isinstance(report, RunListing) and report.chosen:
        manifest.draw(report.chosen._replace(findings=report.findings, notes=report.notes), page)
    elif isinstance(report, RunListing):
        _draw_listing(report, page)
    else:
        _draw_remap(report, page)


def _draw_listing(report: RunListing, page: Page) -> None:
    run = report.run
    draw_failure(report, page)
    page.prose(_headline(report), lead=(f"{location_text(run.folder)}: ", "bold"), indent="  ")
    page.blank()
    rows = [_row(epoch, report) for epoch in run.epochs]
    if len(rows) > _MOST_EPOCHS and not page.everything:
        rows[3:-6] = [[("…", "dim"), (f"{len(rows) - 9:,} more; --all shows them", "dim")]]
    page.table([[(title, "dim") for title in ("epoch", "parameters", "optimizer", "scheduler")], *rows], right=[0])
    _draw_metrics(report, page)
    _draw_other_files(run, page)
    page.findings(report.findings)
    page.notes(report.notes)
    page.blank()
    _draw_next_steps(report, page)


def _headline(report: RunListing) -> str:
    saved = report.saved.values()
    facts = ["a training run"]
    if formats := dict.fromkeys(str(file.format) for file in saved):
        facts.append(" and ".join(formats))
    if writers := dict.fromkeys(file.writer for file in saved if file.writer):
        facts.append(f"written by Burn {' and '.join(writers)}")
    return ", ".join([*facts, _epochs(report.run.epochs)])


def _draw_metrics(report: RunListing, page: Page) -> None:
    metrics = report.metrics
    if not metrics:
        return
    best = best_epoch(metrics)
    columns = {(split, name) for splits in metrics.values() for split, values in splits.items() for name in values}
    ordered = sorted(columns, key=lambda column: (column[1].lower() != "loss", column[1], column[0]))
    if not page.everything:
        ordered = ordered[:_MOST_METRICS]
    saved = {epoch.number for epoch in report.run.numbered_epochs}
    rows: list[list[Cell]] = [[("epoch", "dim"), *((f"{split} {name}", "dim") for split, name in ordered)]]
    for number in _epochs_worth_showing(list(metrics), best, page):
        if number is None:
            rows.append([("…", "dim")])
            continue
        values = [metrics[number].get(split, {}).get(name) for split, name in ordered]
        rows.append([str(number), *("-" if value is None else f"{value:.4g}" for value in values)])
        if best and number == best.epoch:
            rows[-1].append(("best" if number in saved else "best, not kept", "green"))
    page.blank()
    page.table(rows, right=range(len(ordered) + 1))
    if len(ordered) < len(columns):
        page.line((f"  … and {plural(len(columns) - len(ordered), 'more metric')}; --all shows them", "dim"))


def _epochs_worth_showing(numbers: list[int], best: Best | None, page: Page) -> Iterator[int | None]:
    """The first, the last and the best, with None for each gap."""
    kept = set(numbers)
    if len(numbers) > _MOST_EPOCHS and not page.everything:
        kept = {*numbers[:3], *numbers[-6:]}
    if best:
        kept.add(best.epoch)
    for is_kept, group in groupby(numbers, kept.__contains__):
        yield from group if is_kept else [None]


def _draw_other_files(run: Run, page: Page) -> None:
    others = [run.config, *run.others] if run.config else list(run.others)
    if not page.everything:
        others = list(dict.fromkeys("".join(file.partition(os.sep)[:2]) for file in others))
    if others:
        page.blank()
        page.prose(some(others, len(others) if page.everything else 8), lead=("Also: ", "dim"), indent="      ")


def _draw_next_steps(report: RunListing, page: Page) -> None:
    run = report.run
    models = [report.saved[epoch.model] for epoch in run.epochs if epoch.model and epoch.model in report.saved]
    if models:
        page.hint(f"To see the tensors:\n{command('ckpt', 'inspect', as_path(run.path(models[-1].file)))}")
    flags = []
    of_epochs = {epoch.model for epoch in run.numbered_epochs}
    if any(model.format in BINCODE_FORMATS and model.file in of_epochs for model in models):
        flags += ["--against", "path/to/crate"]
    is_old = any(file.format in LEGACY_FORMATS for file in report.saved.values())
    if is_old:  # or a crate around the run would keep it on that crate's release
        flags += ["--burn", "0.22"]
    damage = dict.fromkeys(found.code.value for found in report.findings if found.level == "error")
    for code in damage:
        flags += ["--allow", code]
    convert = command("ckpt", "remap", as_path(run.folder), *flags, "-o", free_folder_name(run.folder))
    has_whole_epoch = any(report.saved.keys() >= set(epoch.files.values()) for epoch in run.epochs)
    if has_whole_epoch and is_old:
        page.hint(f"Burn 0.22 does not read these files. To convert the run:\n{convert}")
    elif has_whole_epoch and damage:
        page.hint(f"To carry over the whole epochs:\n{convert}")


def _row(epoch: Epoch, report: RunListing) -> list[Cell]:
    def cell(part: str, describe: Callable[[Saved], str]) -> Cell:
        file = epoch.files.get(part)
        if file is None:
            return ("absent", "yellow")
        return describe(report.saved[file]) if file in report.saved else ("damaged", "red")

    if epoch.number is None:
        return ["final", cell("model", _model)]
    return [str(epoch.number), cell("model", _model), cell("optimizer", _optimizer), cell("scheduler", _scheduler)]


def _model(saved: Saved) -> str:
    return f"{saved.parameters:,} {'/'.join(saved.dtypes)}"


def _optimizer(saved: Saved) -> str:
    kind = saved.kind or (plural(saved.tensors, "tensor") if saved.tensors else "no state")
    return kind if saved.steps is None else f"{kind}, step {saved.steps:,}"


def _scheduler(saved: Saved) -> str:
    def number(value: float) -> str:
        return f"{int(value):,}" if value == int(value) else f"{value:.4g}"

    scalars = {name.removeprefix("0."): value for name, value in saved.scalars.items()}
    if "current_iter" in scalars and "remaining_iters" in scalars:  # an old count, which names no scheduler
        return f"count {number(scalars['current_iter'])}"
    if len(scalars) > 1:
        return plural(len(scalars), "value")
    return next((f"{name} {number(value)}" for name, value in scalars.items()), "constant")


def _epochs(epochs: tuple[Epoch, ...]) -> str:
    numbers = [epoch.number for epoch in epochs if epoch.number is not None]
    stretches = [[n for _, n in group] for _, group in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    if len(stretches) > 3:
        return plural(len(numbers), "epoch")
    spans: list[str] = []
    for stretch in stretches:
        spans += [f"{stretch[0]} to {stretch[-1]}"] if len(stretch) > 2 else map(str, stretch)
    return f"{'epochs' if len(numbers) > 1 else 'epoch'} {listed(spans)}"


def _draw_remap(report: RunRemap, page: Page) -> None:
    from ckpt_tool.render import remap
    from ckpt_tool.render.diff import draw_notes_and_fix

    model = report.model
    fit = model.fit if model else None
    if report.ok:
        text = f"{remap.wrote(report.written)} {report.out}: {_contents(report)}."
        if model:
            text += f" The model has {remap.tally(model.applied)}."
        draw_verdict(True, text + remap.fits_text(fit, report.findings), page)
    else:
        draw_refusal(report, page, dry_run=report.dry_run)
    if model and (report.dry_run or page.everything):
        remap.draw_plan(model.applied, page)
    remap.draw_findings(report.findings, fit, page)
    if report.ok:
        _draw_changed_files(report, page)
    draw_notes_and_fix(report.notes, remap.needed_fix(fit), page)


def _contents(report: RunRemap) -> str:
    """Such as `epochs 1 and 2 in 6 .bpk files, 22.5 KiB; 5 other files copied`."""
    text = _epochs(report.run.epochs)
    if any(epoch.number is None and epoch.model in report.files.values() for epoch in report.run.epochs):
        text += ", with the final model,"
    if report.records_for:
        text += f" in {plural(len(report.files), 'record')} for Burn {report.records_for}"
    else:
        text += f" in {plural(len(report.files), '.bpk file')}"
    if report.size is not None:
        text += f", {size_text(report.size)}"
    if report.copied:
        text += f"; {plural(len(report.copied), 'other file')} copied"
    return text


def _draw_changed_files(report: RunRemap, page: Page) -> None:
    if report.config_changes:
        page.heading(str(report.run.config))
        page.table(
            [[change.action, change.path, change.detail, (change.reason, "dim")] for change in report.config_changes]
        )
    if page.everything:
        page.heading("Files")
        converted = [[old, f"→ {new}"] for new, old in report.files.items()]
        page.table([*converted, *([file] for file in in_reading_order(report.copied))])
