"""The text of `ckpt inspect` on a source that has several models or presets."""

from ckpt_tool.core.wording import as_path, command, location_text, plural
from ckpt_tool.render.page import Page
from ckpt_tool.weights.results import ListedModel, Models


def draw(report: Models, page: Page) -> None:
    source = f"{location_text(report.source)}: "
    page.prose(f"{plural(len(report.models), 'model')}, from Rust source", lead=(source, "bold"), indent="  ")
    page.blank()
    name_width = max(len(model.module) for model in report.models)
    size_width = max(len(_size(model)) for model in report.models)
    for model in report.models:
        name, size = model.module.ljust(name_width), _size(model).ljust(size_width)
        page.table([[(name, "bold"), size, (str(model.place or ""), "dim")]])
        if model.init or model.choice:
            page.prose(model.init or model.choice, indent="    ", style="dim")
    page.notes(report.notes)
    page.blank()
    first = next((model for model in report.models if model.init), None)
    flags = ["--init", first.init] if first and first.init else ["--module", report.models[0].module]
    page.hint(
        "To see the tensors of one, name it with --module or --init:\n"
        + command("ckpt", "inspect", as_path(report.source), *flags),
        "",
    )


def _size(model: ListedModel) -> str:
    parameters = "sizes not all known" if model.unchecked else plural(model.parameters, "parameter")
    return f"{plural(model.tensors, 'tensor')}, {parameters}"
