"""`ckpt inspect` of a config."""

from collections.abc import Sequence

from ckpt_tool.burn.configs.recognising import find_sections
from ckpt_tool.configs.reading import ConfigRequest, read
from ckpt_tool.configs.results import Config
from ckpt_tool.core.finding import as_warnings
from ckpt_tool.core.pattern import Pattern, PatternSet
from ckpt_tool.storage.config_files import open_document
from ckpt_tool.storage.locations import shown


def inspect_config(location: str, patterns: Sequence[str], request: ConfigRequest) -> Config:
    """List the fields that match a pattern, or all of them."""
    reading = read(open_document(location), request)
    node = reading.document.node
    fields = list(node.fields())
    if patterns:
        chosen = PatternSet(map(Pattern, patterns))
        fields = [field for field in fields if field.path in chosen]
    result = Config(source=shown(location), node=node, fields=fields, config_type=reading.type_name)
    result.sections = {section.node.path: section.names for section in find_sections(node, reading.burn)}
    result.findings = as_warnings(reading.findings(reading.problems()))
    result.notes = reading.notes
    if patterns and not fields:
        result.notes.append("No field matches the patterns.")
    return result
