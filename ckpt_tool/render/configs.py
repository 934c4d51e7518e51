"""The text of `inspect`, `diff` and `remap` for a config."""

from ckpt_tool.configs.comparing import FieldPair
from ckpt_tool.configs.results import Config, ConfigDiff, ConfigRemap
from ckpt_tool.core.wording import plural
from ckpt_tool.render.page import Cell, Page
from ckpt_tool.serde.values import JsonNode, brief, one_line

_MOST_FIELDS = 200


def draw(report: Config | ConfigDiff | ConfigRemap, page: Page) -> None:
    if isinstance(report, Config):
        _draw_config(report, page)
    elif isinstance(report, ConfigDiff):
        _draw_diff(report, page)
    else:
        _draw_remap(report, page)


def _value(node: JsonNode | None, page: Page) -> str:
    return "" if node is None else one_line(node.value) if page.everything else brief(node.value)


def _draw_config(report: Config, page: Page) -> None:
    page.line((report.source, "bold"), (f"  config, {plural(len(report.fields), 'field')}", "dim"))
    page.blank()
    page.rows([[node.path, (_value(node, page), "cyan")] for node in report.fields], _MOST_FIELDS)
    page.findings(report.findings)
    sections = [f"{path or 'It'} is Burn's {' or '.join(names)}." for path, names in report.sections.items()]
    page.notes([*page.cut(sections, 10), *report.notes])


def _draw_diff(report: ConfigDiff, page: Page) -> None:
    is_typed = report.config_type is not None
    counts = [
        ("✓", "same", "fit" if is_typed else "same", "green"),
        ("⊘", "skipped", "skipped", "cyan"),
        ("✗", "missing", "missing", "red"),
        ("?", "unused", "unused", "yellow"),
        ("!", "changed", "errors" if is_typed else "changed", "red"),
    ]
    sized = [(sign, len(report.named(state)), word, style) for sign, state, word, style in counts]
    page.line(*((f"{sign} {count} {word}  ", style if count else "dim") for sign, count, word, style in sized))
    if not is_typed:
        hints = {found.names[0]: found.hint for found in report.findings if found.tabled and found.hint}
        _draw_pairs("Changed", "", report.named("changed"), hints, page)
        _draw_pairs("Missing", f"only in {report.target}", report.named("missing"), hints, page)
        _draw_pairs("Unused", f"only in {report.source}", report.named("unused"), hints, page)
    page.findings([found for found in report.findings if not found.tabled])
    page.notes(report.notes)
    page.blank()
    if report.fix:
        page.prose(report.fix.summary)
        page.hint("\n".join(report.fix.commands))
    elif report.ok:
        page.line(("No differences.", "green"))


def _draw_pairs(title: str, aside: str, pairs: list[FieldPair], hints: dict[str, str], page: Page) -> None:
    if pairs:
        page.heading(title, aside)
    rows: list[list[Cell]] = []
    for _, name, source, target in pairs:
        values = " → ".join(_value(side, page) for side in (source, target) if side)
        rows.append([name, (values, "cyan"), (hints.get(name, ""), "green")])
    page.rows(rows)


def _draw_remap(report: ConfigRemap, page: Page) -> None:
    changes = [change for change in report.changes if change.action != "leave"]
    # Never cut: each is a value that the user did not write.
    page.table(
        [[(change.action, "bold"), change.path, (change.detail, "cyan"), (change.reason, "dim")] for change in changes]
    )
    page.findings(report.findings)
    page.notes(report.notes)
    page.blank()
    if not report.ok:
        page.line(("✗ ", "bold red"), "Nothing would be written." if report.dry_run else "Nothing was written.")
        return
    count = plural(len(changes), "change") if changes else "no changes"
    text = f"{'Wrote' if report.written else 'Would write'} {report.out}: {count}."
    page.prose(text, lead=("✓ ", "bold green"), indent="  ")
