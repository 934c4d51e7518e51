"""The text of `ckpt inspect` on a source that has several models or presets."""

from ckpt_tool.core.wording import command, plural
from ckpt_tool.render.page import Cell, Page
from ckpt_tool.weights.results import ListedModel, Models


def draw(report: Models, page: Page) -> None:
    page.prose(f"{plural(len(report.models), 'model')}, from Rust source", lead=(f"{report.source}: ", "bold"))
    page.blank()
    for model in report.models:
        page.rows([_cells(model)])
        if model.init or model.choice:
            page.line((f"    {model.init or model.choice}", "dim"))
    page.blank()
    page.notes(report.notes)
    first = next((model for model in report.models if model.init), None)
    flags = ["--init", first.init] if first and first.init else ["--module", report.models[0].module]
    page.hint(
        "To see the tensors of one, name it with --module or --init:\n"
        + command("ckpt", "inspect", report.source, *flags),
        "",
    )


def _cells(model: ListedModel) -> list[Cell]:
    parameters = plural(model.parameters, "parameter")
    size = f"{plural(model.tensors, 'tensor')}, {'sizes not all known' if model.unchecked else parameters}"
    return [(model.module, "bold"), size, (str(model.place or ""), "dim")]
