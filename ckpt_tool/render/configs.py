"""The text of `inspect`, `diff` and `remap` for a config."""

from ckpt_tool.configs.comparing import FieldPair
from ckpt_tool.configs.results import Config, ConfigDiff, ConfigRemap
from ckpt_tool.core.wording import plural
from ckpt_tool.render.diff import differences, draw_notes_and_fix
from ckpt_tool.render.page import Cell, Page
from ckpt_tool.render.verdict import draw_failure, draw_refusal, draw_verdict, sentence, what_is_wrong
from ckpt_tool.serde.values import JsonNode, brief, one_line

_MOST_FIELDS = 200


def draw(report: Config | ConfigDiff | ConfigRemap, page: Page) -> None:
    if isinstance(report, Config):
        _draw_config(report, page)
    elif isinstance(report, ConfigDiff):
        _draw_diff(report, page)
    else:
        _draw_remap(report, page)


def _value(node: JsonNode, page: Page) -> str:
    return one_line(node.value) if page.everything else brief(node.value)


def _draw_config(report: Config, page: Page) -> None:
    draw_failure(report, page)
    page.prose(f"a config, {plural(len(report.fields), 'field')}", lead=(f"{report.source}: ", "bold"), indent="  ")
    page.blank()
    page.rows([[node.path, (_value(node, page), "cyan")] for node in report.fields], _MOST_FIELDS)
    if report.sections:
        page.heading("Burn's own configs")
        page.rows([[path or "(all of it)", " or ".join(names)] for path, names in report.sections.items()], 10)
    page.findings(report.findings)
    page.notes(report.notes)


def _draw_diff(report: ConfigDiff, page: Page) -> None:
    if report.ok:
        skipped = len(report.named("skipped"))
        text = f"No differences in {plural(len(report.named('same')), 'field')}"
        draw_verdict(True, f"{text} ({skipped:,} skipped)." if skipped else f"{text}.", page)
    else:
        draw_verdict(False, sentence(what_is_wrong(differences(report), noun="field")), page)
    if report.config_type is None:
        hints = {found.names[0]: found.hint for found in report.findings if found.tabled and found.hint}
        _draw_pairs("Changed", "", report.named("changed"), hints, page)
        _draw_pairs("Missing", f"only in {report.target}", report.named("missing"), hints, page)
        _draw_pairs("Unused", f"only in {report.source}", report.named("unused"), hints, page)
    page.findings([found for found in report.findings if not found.tabled])
    draw_notes_and_fix(report.notes, report.fix, page)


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
    if report.ok:
        count = plural(len(changes), "change") if changes else "no changes"
        draw_verdict(True, f"{'Wrote' if report.written else 'Would write'} {report.out}: {count}.", page)
    else:
        draw_refusal(report, page, dry_run=report.dry_run)
    if report.ok or report.dry_run:
        page.blank()
        rows: list[list[Cell]] = [
            [(change.action, "bold"), change.path, (change.detail, "cyan"), (change.reason, "dim")]
            for change in changes
        ]
        page.table(rows)  # never cut: each is a value that the user did not write
    page.findings(report.findings)
    page.notes(report.notes)
